"""Turn columns of text into columns of numbers, where they are numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from terek.data.cells import (
    GAPS,
    GROUP_MARKS,
    NUMBER_WITH_MARK,
    OTHER_MARK,
    is_gap,
    is_word,
    spell_number,
)

# Packed strings take 16 bytes a cell, where Python's take about 60.
Cells = np.ndarray[Any, StringDType]

_EXACT_DIGITS = 15


@dataclass(frozen=True)
class Column:
    """A column as read.

    `values` is float64, uint8, or text with None for gaps. `written` holds the text of a column
    of numbers if the numbers alone would lose something, as they would for 007. `marks` are the
    decimal marks with which every cell is a number.
    """

    values: NDArray[Any]
    written: NDArray[np.object_] | None = None
    marks: str = ""


def as_cells(texts: object) -> Cells:
    cells: Cells = np.strings.strip(np.asarray(texts, dtype=StringDType()))
    return cells


def read_column(cells: Cells, preferred_mark: str = ".") -> Column:
    """Read stripped cells; `preferred_mark` settles a column of numbers such as 1.234."""
    if preferred_mark == "." and (column := _read_plain_numbers(cells)):
        return column
    codes, found = pd.factorize(cells.astype(object))
    distinct: list[str] = list(found)
    written = np.array([None if cell in GAPS else cell for cell in distinct], dtype=object)
    marks = _fitting_marks(distinct)
    if not marks:
        return Column(written[codes])
    mark = preferred_mark if preferred_mark in marks else marks
    to_plain = str.maketrans(mark + "\N{MINUS SIGN}", ".-", OTHER_MARK[mark] + GROUP_MARKS)
    values = np.array([np.nan if is_gap(c) else float(c.translate(to_plain)) for c in distinct])
    kept = _loses_meaning(as_cells(distinct)) | (np.isnan(values) & pd.notna(written))
    if not kept.any():
        return Column(values[codes], None, marks)
    for index in np.flatnonzero(~kept & ~np.isnan(values)):
        written[index] = spell_number(float(values[index]))
    return Column(values[codes], written[codes], marks)


def first_doubtful(cells: Cells) -> int | None:
    """Return the first row whose number depends on the decimal mark."""
    has_mark = (np.strings.find(cells, ".") >= 0) | (np.strings.find(cells, ",") >= 0)
    return next((int(row) for row in np.flatnonzero(has_mark) if not is_gap(cells[row])), None)


def _read_plain_numbers(cells: Cells) -> Column | None:
    """The common case, without a Python loop over the cells."""
    try:
        values = np.where(cells == "", "nan", cells).astype(np.float64)
    except ValueError:
        return None
    # Python reads 1_2 as twelve.
    if (np.strings.find(cells, "_") >= 0).any() or _loses_meaning(cells).any():
        return None
    with_point = np.flatnonzero(np.strings.find(cells, ".") >= 0)
    could_be_grouped = all(NUMBER_WITH_MARK[","].fullmatch(cells[row]) for row in with_point)
    return Column(values, None, ".," if could_be_grouped else ".")


def _fitting_marks(distinct: list[str]) -> str:
    if any(map(is_word, distinct)):
        return ""
    present = [cell for cell in distinct if not is_gap(cell)]
    if not present and not GAPS.issuperset(distinct):
        return ""
    return "".join(
        mark for mark, pattern in NUMBER_WITH_MARK.items() if all(map(pattern.fullmatch, present))
    )


def _loses_meaning(cells: Cells) -> NDArray[np.bool_]:
    length = np.strings.str_len(cells)
    padded = np.strings.startswith(cells, "0") & (length > 1)
    return np.asarray(np.strings.isdigit(cells) & (padded | (length > _EXACT_DIGITS)))
