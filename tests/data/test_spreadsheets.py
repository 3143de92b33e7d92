from pathlib import Path

import openpyxl
import pytest

from terek.data import load_data

ROWS = [["size", "mass", "kind"], [1.234, 20, "oak"], [2.5, None, "ash"], [3, "7", None]]
EXPECTED = {"size": [1.234, 2.5, 3], "mass": [20, None, 7], "kind": ["oak", "ash", None]}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def load(book):
    book.save("t.xlsx")
    return load_data("t.xlsx")


def test_a_sheet_is_a_table(contents):
    assert contents(load(workbook(trees=ROWS))) == EXPECTED


def test_the_table_is_found_past_notes_margins_and_a_merged_title(contents):
    book = workbook(notes=[["Read me"]], trees=[["Trees"], [], *([None, *row] for row in ROWS)])
    book["trees"].merge_cells("A1:D1")
    book["trees"]["XFD4"].number_format = "0.00"
    data = load(book)
    assert contents(data) == EXPECTED
    assert data.place(0) == "t.xlsx, row 4"


def test_numbers_are_never_taken_for_thousands(contents):
    book = workbook(trees=[["a", "b"], [1.234, "0,5"], [2.345, "1,5"]])
    assert contents(load(book)) == {"a": [1.234, 2.345], "b": [0.5, 1.5]}


def test_of_several_tables_all_but_one_must_be_hidden(contents, refusal):
    book = workbook(trees=ROWS, old=ROWS[:2])
    assert refusal(load, book) == (
        "t.xlsx has tables on several sheets: trees, old. "
        "Hide the others, or save the one with the data as a file of its own."
    )
    book["old"].sheet_state = "hidden"
    assert contents(load(book)) == EXPECTED


def test_merged_cells_are_not_taken_for_gaps(refusal):
    book = workbook(trees=ROWS)
    book["trees"].merge_cells("C3:C4")
    assert refusal(load, book) == (
        "In t.xlsx, C3:C4 is merged. Unmerge it and give each cell its own value."
    )


def test_a_formula_that_was_never_computed_is_not_taken_for_a_gap(refusal):
    book = workbook(trees=ROWS)
    book["trees"]["B3"] = "=A3*2"
    assert refusal(load, book) == (
        "In t.xlsx, B3 is a formula with no stored result. Open the workbook and save it again."
    )


def test_an_empty_workbook_is_refused(refusal):
    assert refusal(load, workbook(trees=[])) == (
        "t.xlsx is empty. It needs a header and one row for each sample."
    )


@pytest.mark.parametrize("length", [0, 1000])
def test_a_workbook_cut_short_is_refused(length, refusal):
    path = Path("t.xlsx")
    workbook(trees=ROWS).save(path)
    path.write_bytes(path.read_bytes()[:length])
    assert refusal(load_data, path) == (
        "t.xlsx is damaged, has a password or is not an .xlsx workbook. "
        "Save it again as .xlsx or CSV."
    )
