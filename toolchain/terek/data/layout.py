"""Find the table among a file's rows: past the titles, with or without a header, before totals."""

import re
from collections import Counter
from statistics import median_high
from typing import NamedTuple

from terek.data.cells import fold, is_number, is_word
from terek_sim.errors import TerekError

_LABEL_NAMES = frozenset({"class", "label", "target", "y"})
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|median|count|min|max|std)\b\W*", re.I
)
_PANDAS_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")


class Row(NamedTuple):
    number: int
    cells: list[str]

    def stripped(self) -> "Row":
        return Row(self.number, [cell.strip() for cell in self.cells])

    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def extent(self) -> int:
        return max((index + 1 for index, cell in enumerate(self.cells) if cell), default=0)


class Layout:
    """The shape of a table, judged from its first rows that are not blank."""

    def __init__(self, head: list[Row], place: str) -> None:
        """`place` begins a reference to a row, as in "wine.csv, line"."""
        self._head = [row.stripped() for row in head]
        self._place = place
        # The later rows are the least likely to be titles, and the last few may be notes.
        later = self._head[len(head) // 3 :] if len(head) > 2 else self._head[-1:]
        self._typical_fill = median_high(len(row.filled()) for row in later)
        self._body = [row for row in later if len(row.filled()) >= self._typical_fill]
        self._numeric = _numeric_columns(self._body)
        header, self.first_data = self._find_start()
        #: One name a column, empty where there is none; None if the table has no header.
        self.names = None if header is None else self._names(header)
        self.header = header
        self.width = len(self.names) if self.names else max(row.extent() for row in self._body)

    def is_note(self, row: Row) -> bool:
        """Whether a row inside the table is a comment, or the header once more."""
        if self.header is not None and row.cells == self.header.cells:
            return True
        return row.cells[0].startswith("# ") and len(row.filled()) < self._typical_fill

    def count_footers(self, last_rows: list[Row]) -> int:
        """Return how many rows at the end are totals or notes."""
        rows = [row.stripped() for row in last_rows]
        kept = len(rows)
        while kept > 1 and self._is_footer(rows[kept - 1], rows[kept - 2]):
            kept -= 1
        return len(rows) - kept

    def _is_footer(self, row: Row, previous: Row) -> bool:
        first = row.filled()[0]
        column = row.cells.index(first)
        if not is_word(first) or (column and column == self.width - 1):
            return False
        earlier = (other for other in self._head[self.first_data :] if other.number < row.number)
        if any(other.cells[column : column + 1] == [first] for other in earlier):
            return False
        if _SUMMARY.fullmatch(first):
            return self.width > 1
        is_short = len(row.filled()) <= (2 if first.endswith(":") else 1)
        is_apart = row.number > previous.number + 1 or column in self._numeric or " " in first
        return is_short and is_apart and len(row.filled()) < self._typical_fill

    def _find_start(self) -> tuple[Row | None, int]:
        """Return the header, if there is one, and the position of the first data row."""
        head = self._head
        start = next((i for i, row in enumerate(head) if self._is_data(row)), len(head))
        if start < len(head) and self._has_numbers_for_names(head[start], is_first=start == 0):
            return head[start], start + 1
        width = max(len(row.filled()) for row in self._body)
        wide = [i for i in range(start) if 2 * len(head[i].filled()) >= width]
        wide = [i for i in wide if len(head[i].filled()) > 1] or wide
        if not wide:
            return None, start
        if not self._numeric:
            best = next(i for i in wide if len(head[i].filled()) >= self._typical_fill - 1)
            return (None, best) if self._recurs(head[best]) else (head[best], best + 1)
        best = wide[0]
        for index in wide[1:]:
            gain = min(len(head[index].filled()), width) - min(len(head[best].filled()), width)
            # Of two equally full rows the lower is a line of units, unless it stands apart.
            if gain > 0 or (gain == 0 and _is_title(head[best], head[index])):
                best = index
        return head[best], best + 1

    def _is_data(self, row: Row) -> bool:
        cells = [cell for column, cell in enumerate(row.cells) if column in self._numeric]
        numbers, words = sum(map(is_number, cells)), sum(map(is_word, cells))
        is_key_and_value = row.filled()[0].endswith(":") or row.cells[0].startswith("# ")
        return numbers > words and not is_key_and_value and len(row.cells) > max(self._numeric)

    def _has_numbers_for_names(self, row: Row, *, is_first: bool) -> bool:
        """Recognise pandas' 0, 1, 2, ... and headers such as 400, 410, 420, label."""
        last = row.filled()[-1]
        others = [other for other in self._head if other.number > row.number]
        if fold(last) in _LABEL_NAMES and not any(last in other.cells for other in others):
            return is_first
        numbers = [cell for cell in row.cells if is_number(cell)]
        if len(numbers) >= 3 and numbers == [str(count) for count in range(len(numbers))]:
            has_fractions = any(re.search(r"\d[.,]\d", c) for r in others for c in r.cells)
            if is_first and (len(numbers) >= 8 or has_fractions):
                return True
        words = [c for column, c in enumerate(row.cells) if column in self._numeric and is_word(c)]
        if words and is_first:
            raise TerekError(
                f"In {self._place} {row.number} could be a header or data: it has {words[0]!r} "
                "among numbers. Start the file with a header in which every name has a letter."
            )
        return False

    def _recurs(self, row: Row) -> bool:
        """Whether most of a row's cells turn up again in their columns, as names would not."""
        below = {
            entry
            for other in self._head
            if other.number > row.number and other.cells != row.cells
            for entry in enumerate(other.cells)
        }
        return 2 * len(below.intersection(enumerate(row.cells))) > len(row.cells)

    def _names(self, header: Row) -> list[str]:
        names = [" ".join(cell.splitlines()) for cell in header.cells[: header.extent()]]
        names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes a header
        rows = self._head[self.first_data :]
        has_row_names = all(
            len(row.cells) == len(header.cells) + 1 and row.cells[0] == str(count) and row.cells[-1]
            for count, row in enumerate(rows, 1)
        )
        if len(rows) > 1 and has_row_names:  # as R's write.table does
            names.insert(0, "")
        return ["" if _PANDAS_UNNAMED.fullmatch(name) else name for name in names]


def _is_title(row: Row, below: Row) -> bool:
    is_apart = below.number > row.number + 1
    return is_apart or row.extent() > below.extent() or row.filled()[0].endswith(":")


def _numeric_columns(rows: list[Row]) -> set[int]:
    votes: Counter[int] = Counter()
    for row in rows:
        for column, cell in enumerate(row.cells):
            votes[column] += is_number(cell) - is_word(cell)
    return {column for column, vote in votes.items() if vote > 0}
