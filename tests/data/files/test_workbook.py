"""A sheet is read as people see it."""

import io
import zipfile

import pytest
import xlsxwriter

from tests.data.cells import notes_of, read


@pytest.fixture
def sheet(save):
    """Cells start at B3, below a title that is merged across them."""

    def write(rows, merged=(), style=None):
        with xlsxwriter.Workbook(file := io.BytesIO()) as book:
            page = book.add_worksheet()
            page.merge_range("B1:D1", "Title")
            for cells in merged:
                page.merge_range(cells, "")
            for at, row in enumerate(rows):
                page.write_row(2 + at, 1, row, book.add_format({"num_format": style or "General"}))
        return save(file.getvalue(), "t.xlsx")

    return write


def test_a_cell_merged_down_is_in_each_of_its_rows(sheet):
    path = sheet([["g", "y"], ["a", 1], ["", 2], ["", 3], ["b", 4]], ["B4:B5"])
    assert read(path, "y g") == {"y": [1, 2, 3, 4], "g": ["a", "a", None, "b"]}
    assert "merged down" in notes_of(path, "y g")


def test_tall_headers_and_tall_rows_count_once(sheet):
    path = sheet([["x", "y"], [], [1, 2], [], [3, 5]], ["B3:B4", "C3:C4", "B5:B6", "C5:C6"])
    assert read(path, "x y") == {"x": [1, 3], "y": [2, 5]}


def test_a_header_of_two_rows_keeps_its_tall_cells(sheet):
    path = sheet([["g", "2020"], ["", "x", "y"], ["a", 1, 2]], ["B3:B4", "C3:D3"])
    assert read(path, "g x y") == {"g": ["a"], "x": [1], "y": [2]}
    assert not notes_of(path, "g x y")


def test_a_heading_merged_across_is_not_an_observation(sheet):
    path = sheet([["x", "y"], [2020], [1, 2]], ["B4:C4"])
    assert read(path, "x y") == {"x": [2020, 1], "y": [None, 2]}
    assert "merged across" in notes_of(path, "x y")


@pytest.mark.parametrize(("style", "days"), [("[h]:mm", 1.5), ("h:mm", 0.25), ("[mm]:ss", 70)])
def test_lengths_of_time_are_seconds(sheet, style, days):
    path = sheet([["t", "y"], [1 / 24, "a"], [days, "b"]], style=style)
    assert read(path, "t y")["t"] == [3600, days * 86400]


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#DIV/0!"])
def test_any_error_cell_is_missing(tmp_path, error):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        page = book.add_worksheet()
        page.write_column(0, 0, ["y", 1, 2, 0.1 + 2**-30])
        page.write_formula(2, 0, "=1/0", None, "#VALUE!")
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#VALUE!", error.encode()))
    assert read(tmp_path / "t.xlsx", "y") == {"y": [1, None, pytest.approx(0.1 + 2**-30, 1e-15)]}
