"""Build a Dataset from rows of text, whether a text file or a spreadsheet gave them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terek.data.cells import is_word
from terek.data.columns import Cells, Column, as_cells, first_doubtful, read_column
from terek.data.dataset import Dataset
from terek.data.layout import Layout
from terek.data.limits import check_width
from terek.data.rows import Row
from terek_sim.errors import TerekError

HEAD_ROWS = 120
_FOOTER_ROWS = 20
_CELLS_PER_BLOCK = 50_000


def read_table(rows: Iterable[Row], name: str, row_noun: str, usual_mark: str | None) -> Dataset:
    """Read the table in `rows`.

    `usual_mark` is the decimal mark that this kind of file has when nothing shows otherwise, or
    None if either is likely.
    """
    place = f"{name}, {row_noun}"
    rows = (row for row in rows if not row.is_blank())
    head = []
    for row in islice(rows, HEAD_ROWS):
        check_width(row.extent(), name)
        head.append(row)
    if not head:
        raise TerekError(f"{name} is empty. It needs a header and one row for each sample.")
    layout = Layout(head, place)
    body = chain(head[layout.first_data :], rows)
    row_numbers, cells = _gather(_blocks(body, layout), layout, place)
    if not len(row_numbers):
        raise TerekError(f"{name} has no rows of data. Add one row for each sample.")
    named = _name_columns(cells, layout, row_numbers, place)
    columns = _read_columns(named, usual_mark, row_numbers, place)
    return replace(
        Dataset.from_columns(columns, name),
        row_numbers=row_numbers,
        row_noun=row_noun,
        unnamed=len(columns) if layout.header is None else 0,
    )


def _blocks(rows: Iterator[Row], layout: Layout) -> Iterator[list[Row]]:
    """Yield the data rows a block at a time, holding the last ones back in case they are totals."""
    size = max(_FOOTER_ROWS, _CELLS_PER_BLOCK // layout.width)
    rows = (row for row in rows if not layout.is_note(row))
    held: list[Row] = []
    while block := list(islice(rows, size)):
        block = held + block
        held = block[-_FOOTER_ROWS:]
        yield block[:-_FOOTER_ROWS]
    yield held[: len(held) - layout.count_footers(held)]


def _gather(
    blocks: Iterable[list[Row]], layout: Layout, place: str
) -> tuple[NDArray[np.int64], list[Cells]]:
    width = layout.width
    numbers: list[NDArray[np.int64]] = []
    pieces: list[list[Cells]] = [[] for _ in range(width)]
    for block in blocks:
        rows = [
            row.cells if len(row.cells) == width else _fitted(row, width, place) for row in block
        ]
        cells = as_cells(rows).reshape(-1, width)
        numbers.append(np.array([row.number for row in block], dtype=np.int64))
        for column, piece in enumerate(pieces):
            piece.append(cells[:, column].copy())
    # Each column's pieces are freed as it is joined, so that the table is never held twice.
    columns: list[Any] = [np.concatenate(pieces.pop(0)) for _ in range(width)]
    return np.concatenate(numbers), columns


def _fitted(row: Row, width: int, place: str) -> list[str]:
    if len(row.cells) < width:
        raise TerekError(
            f"In {place} {row.number} has only {len(row.cells)} of the table's {width} cells. "
            "Complete the row, with an empty cell for each gap, or remove it."
        )
    if (extent := row.stripped().extent()) > width:
        raise TerekError(
            f"In {place} {row.number} has {extent} cells, but the table has {width} columns. "
            f"Remove {row.cells[extent - 1][:60]!r} or name its column, "
            "and put quotes round any cell that holds a separator."
        )
    return row.cells[:width]


def _name_columns(
    columns: list[Cells], layout: Layout, row_numbers: NDArray[np.int64], place: str
) -> dict[str, Cells]:
    """Pair columns with names, leaving out empty margins and row indexes. Empties `columns`."""
    named: dict[str, Cells] = {}
    for position, name in enumerate(layout.names or [""] * layout.width, 1):
        cells = columns.pop(0)
        if not name and (cells == "").all():
            continue
        if layout.header is None:
            name = f"x{len(named)}"
        elif name in named:
            raise TerekError(
                f"In {place} {layout.header.number} names two columns {name!r}. Rename one of them."
            )
        elif not name:
            if not named and _is_index(cells):
                continue
            row = int((cells != "").argmax())
            raise TerekError(
                f"In {place} {row_numbers[row]} has {cells[row][:60]!r} in column {position}, "
                f"which has no name in the header. Name the column or remove it."
            )
        named[name] = cells
    return named


def _is_index(cells: Cells) -> bool:
    if np.strings.isdigit(cells).all():
        return True
    return is_word(cells[0]) and len(set(cells)) == len(cells)


def _read_columns(
    named: dict[str, Cells], usual_mark: str | None, row_numbers: NDArray[np.int64], place: str
) -> dict[str, Column]:
    """Read each column, and settle numbers such as 1.234 by what the other columns show."""
    columns: dict[str, Column] = {}
    doubtful: dict[str, tuple[Cells, int]] = {}
    for name in list(named):
        cells = named.pop(name)
        columns[name] = read_column(cells)
        if len(columns[name].marks) == 2 and (row := first_doubtful(cells)) is not None:
            doubtful[name] = cells, row
    shown = {column.marks for column in columns.values() if len(column.marks) == 1}
    for name, (cells, row) in doubtful.items():
        cell = cells[row]
        if usual_mark and usual_mark in cell and (not shown or usual_mark in shown):
            mark = usual_mark
        elif len(shown) == 1:
            (mark,) = shown
        else:
            whole = cell.replace(",", "").replace(".", "")
            raise TerekError(
                f"In {place} {row_numbers[row]}, column {name!r}: {cell!r} could be a decimal "
                f"fraction or the whole number {whole}. Write {cell}0 for the fraction, or save "
                "the file without thousands separators."
            )
        columns[name] = read_column(cells, mark)
    return columns
