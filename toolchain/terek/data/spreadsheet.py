"""Excel workbooks."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from terek.data.dataset import Dataset
from terek.data.layout import Row
from terek.data.table import HEAD_ROWS, read_table
from terek_sim.errors import TerekError

# What openpyxl lets through from a broken workbook. XML errors are kinds of SyntaxError.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, SyntaxError, TypeError, ValueError)


def read_spreadsheet(path: Path) -> Dataset:
    import openpyxl  # type: ignore[import-untyped,unused-ignore]  # slow to import

    with path.open("rb") as file, warnings.catch_warnings():
        # It warns of styles and extensions that it skips, none of which bear on the values.
        warnings.filterwarnings("ignore", module="openpyxl")
        try:
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            rows = list(_rows(_find_sheet(workbook, path)))
        except (*_DAMAGE, OSError):
            raise TerekError(
                f"{path} is damaged, has a password or is not an .xlsx workbook. "
                "Save it again as .xlsx or CSV."
            ) from None
    # A sheet stores no cells after a row's last value.
    width = max((len(row.cells) for row in rows), default=0)
    for row in rows:
        row.cells.extend([""] * (width - len(row.cells)))
    return read_table(rows, str(path), "row", usual_mark=".")


def _find_sheet(workbook: Any, path: Path) -> Any:
    visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    tables = [sheet for sheet in visible if _count_rows(sheet, min_cells=2) > 1]
    tables = tables or [sheet for sheet in visible if _count_rows(sheet, min_cells=1)]
    if not tables:
        raise TerekError(f"{path} is empty. It needs a header and one row for each sample.")
    if len(tables) > 1:
        raise TerekError(
            f"{path} has tables on several sheets: {', '.join(sheet.title for sheet in tables)}. "
            "Hide the others, or save the one with the data as a file of its own."
        )
    return tables[0]


def _count_rows(sheet: Any, min_cells: int) -> int:
    return sum(len(row.filled()) >= min_cells for row in islice(_rows(sheet), HEAD_ROWS))


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if any(value is not None for value in values):
            yield Row(number, [_text(value) for value in values])


def _text(value: object) -> str:
    if isinstance(value, float) and "." in (text := repr(value)) and "e" not in text:
        return text + "0" if len(text.partition(".")[2]) == 3 else text  # so 1.234 is never 1234
    return "" if value is None else str(value)
