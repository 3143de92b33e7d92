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
    of numbers if the numbers alone would lose something, as they would for 007.
    """

    values: NDArray[Any]
    written: NDArray[np.object_] | None = None


class Notation:
    """How a column writes its numbers, as far as the cells added so far show."""

    def __init__(self, *parts: Cells) -> None:
        self._marks = ".,"
        self._has_numbers = self._has_words = self._has_worded_gaps = False
        for cells in parts:
            self.add(cells)

    def add(self, cells: Cells) -> None:
        if self._has_words:
            return
        if (values := _plain_numbers(cells)) is not None:
            self._has_numbers |= not np.isnan(values).all()
            with_point = np.flatnonzero(np.strings.find(cells, ".") >= 0)
            if not all(NUMBER_WITH_MARK[","].fullmatch(cells[row]) for row in with_point):
                self._marks = self._marks.replace(",", "")
            return
        distinct = set(cells.tolist()) - GAPS
        present = [cell for cell in distinct if not is_gap(cell)]
        self._has_words = any(map(is_word, present))
        self._has_numbers |= bool(present)
        self._has_worded_gaps |= len(present) < len(distinct)
        self._marks = "".join(
            mark for mark in self._marks if all(map(NUMBER_WITH_MARK[mark].fullmatch, present))
        )

    @property
    def marks(self) -> str:
        """The decimal marks with which every cell is a number; none for a column of text."""
        is_text = self._has_words or (self._has_worded_gaps and not self._has_numbers)
        return "" if is_text else self._marks

    @property
    def is_mixed(self) -> bool:
        """Whether every cell is a number, but no one mark fits them all."""
        return not self._marks and not self._has_words


def as_cells(texts: object) -> Cells:
    cells: Cells = np.strings.strip(np.asarray(texts, dtype=StringDType()))
    return cells


def read_column(cells: Cells, mark: str) -> Column:
    """Read stripped cells as numbers with this decimal mark, or as text if it is empty."""
    if mark == "." and (plain := _plain_numbers(cells)) is not None:
        return Column(plain)
    codes, found = pd.factorize(cells.astype(object))
    distinct: list[str] = list(found)
    written = np.array([None if cell in GAPS else cell for cell in distinct], dtype=object)
    if not mark:
        return Column(written[codes])
    to_plain = str.maketrans(mark + "\N{MINUS SIGN}", ".-", OTHER_MARK[mark] + GROUP_MARKS)
    values = np.array([np.nan if is_gap(c) else float(c.translate(to_plain)) for c in distinct])
    kept = _loses_meaning(as_cells(distinct)) | (np.isnan(values) & pd.notna(written))
    if not kept.any():
        return Column(values[codes])
    for index in np.flatnonzero(~kept & ~np.isnan(values)):
        written[index] = spell_number(float(values[index]))
    return Column(values[codes], written[codes])


def first_doubtful(cells: Cells) -> int | None:
    """Return the first row whose number depends on the decimal mark."""
    has_mark = (np.strings.find(cells, ".") >= 0) | (np.strings.find(cells, ",") >= 0)
    return next((int(row) for row in np.flatnonzero(has_mark) if not is_gap(cells[row])), None)


def _plain_numbers(cells: Cells) -> NDArray[np.float64] | None:
    """The common case, without a Python loop over the cells."""
    try:
        values = np.where(cells == "", "nan", cells).astype(np.float64)
    except ValueError:
        return None
    # Python also reads 1_2, +nan and the digits of other scripts.
    text = "".join(cells.tolist())
    is_plain = text.isascii() and "_" not in text and GAPS.issuperset(cells[np.isnan(values)])
    return values if is_plain and not _loses_meaning(cells).any() else None


def _loses_meaning(cells: Cells) -> NDArray[np.bool_]:
    length = np.strings.str_len(cells)
    padded = np.strings.startswith(cells, "0") & (length > 1)
    return np.asarray(np.strings.isdigit(cells) & (padded | (length > _EXACT_DIGITS)))
