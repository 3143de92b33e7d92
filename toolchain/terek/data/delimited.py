"""Text tables: comma, semicolon, tab, pipe or spaces between the cells."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from terek.data.cells import is_number
from terek.data.dataset import Dataset
from terek.data.layout import Row
from terek.data.table import HEAD_ROWS, read_table
from terek_sim.errors import TerekError

# A tie goes to the earlier one: commas are also found inside numbers and text.
_SEPARATORS = "\t;|,"
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\s]*', re.I)
_OTHER_FORMATS = re.compile(r'\s*(\{\s*("|$)|\[\s*([\[{]|$)|<[!?]|<html|<table|%PDF)', re.I)


def read_delimited(path: Path) -> Dataset:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return _read_lines(file, str(path))
    except UnicodeDecodeError:
        raise _not_text(str(path)) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise TerekError(f"{path} is damaged or is not a gzip file. Copy it again.") from None


def _read_lines(lines: Iterator[str], name: str) -> Dataset:
    head = list(islice(lines, HEAD_ROWS))
    if any("\0" in line for line in head):
        raise _not_text(name)
    if head and _OTHER_FORMATS.match(head[0]):
        raise TerekError(
            f"{name} is not a table: it starts with {head[0].strip()[:30]!r}. Save the data as CSV."
        )
    if head and (declared := _DECLARATION.fullmatch(head[0])):
        separator, head[0] = declared[1], "\n"
    else:
        separator = _find_separator(head)
    rows = _rows(chain(head, lines), separator, name)
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    data = read_table(rows, name, "line", usual_mark=None if separator == ";" else ".")
    if data.table.shape[1] == 1 and re.search("[,;\t].*[,;\t]", data.table.columns[0]):
        raise TerekError(
            f"{name} has each whole row in one cell. Split it into columns and save it again."
        )
    return data


def _not_text(name: str) -> TerekError:
    return TerekError(
        f'{name} is not UTF-8 text. If it is a table, save it as UTF-8 ("CSV UTF-8" in Excel).'
    )


def _find_separator(head: list[str]) -> str:
    """Return the separator that cuts the most lines into the same number of cells."""
    lines = [line for line in head if line.strip()]
    # Separators inside quotes do not count, nor does a line that is one quoted cell.
    bare = re.sub(r'"[^"]*"', "text", "".join(lines)).splitlines()

    def agreeing_lines(separator: str) -> int:
        counts = Counter(line.count(separator) for line in bare if separator in line)
        return max(counts.values(), default=0)

    best = max(_SEPARATORS, key=agreeing_lines)
    spaced = sum(len(line.split()) > 1 and any(map(is_number, line.split())) for line in bare)
    if 2 * agreeing_lines(best) < len(bare) <= 2 * spaced and 2 * agreeing_lines(best) < spaced:
        return " "
    return best if agreeing_lines(best) else ","


def _rows(lines: Iterable[str], separator: str, name: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.strip() for line in lines)
    else:
        # Strict reading catches a quote that is never closed, but would also refuse this padding.
        padding = re.compile(rf'" +(?={re.escape(separator)}|$)')
        lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield Row(number, cells)
            number = reader.line_num + 1
    except csv.Error:
        raise TerekError(
            f"In {name}, line {number} has a quote that is not closed at the end of its cell, or "
            f"a cell of over {csv.field_size_limit():,} characters. Mend or remove that cell."
        ) from None
