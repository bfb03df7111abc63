import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import olskit as ok
from olskit.data.describing import profiles
from olskit.data.opening import Streamed, open_table

MESSY = """Sales report

Sale Price,rate,sold,district,new,area,note
"$221,900",5%,2024-03-01,west,true,12,
($50),#DIV/0!,2024-01-31,east,false,?,
"$538,000",7.5%,,west,true,14,
"""


def test_each_column_shows_its_name_kind_gaps_and_range(olskit):
    Path("messy.csv").write_text(MESSY)
    lines = olskit("describe messy.csv").stdout.splitlines()
    assert lines[0] == "3 rows, 7 columns"
    assert [re.split(" {2,}", line) for line in lines[3:10]] == [
        ["`Sale Price`", "numbers", "0", "-50 to 538000"],
        ["rate", "numbers", "1", "0.05 to 0.075"],
        ["sold", "dates", "1", "2024-01-31 to 2024-03-01"],
        ["district", "text", "0", "2 levels: 'east', 'west'"],
        ["new", "true or false", "0", "false to true"],
        ["area", "refused", "see below"],
        ["note", "empty", "3"],
    ]
    assert "- Column `area` is numeric except for '?' in row 2" in "\n".join(lines)
    assert "12 to 14" in olskit("describe messy.csv --na-values ?").stdout


def test_chunks_merge_to_the_profile_of_the_whole(panel):
    assert profiles(open_table(Streamed("data.csv", 7))) == profiles(open_table("data.csv"))


def test_a_broken_file_is_an_error_and_text_cannot_drive_the_terminal(olskit):
    Path("bad.csv").write_text("a,b\n1,2\n3,4\n5,6,7,8\n")
    assert "Row 3" in olskit("describe bad.csv", status=2).stderr
    Path("odd.csv").write_text("a\x1b[2J,b\nx\x1b[2J,1\ny,2\n")
    assert olskit("describe odd.csv").stdout.count(r"\x1b") == 2


def test_coefficients_and_predictions_are_written_as_workbooks(olskit, panel):
    pytest.importorskip("xlsxwriter")
    calamine = pytest.importorskip("python_calamine")
    olskit("fit data.csv 'y ~ x' --save m.json -o coef.xlsx")
    olskit("predict m.json data.csv -o new.xlsx")
    fit = ok.ols("y ~ x", panel)
    for path, name, expected in [("coef.xlsx", "coef", fit.coef), ("new.xlsx", "fit", fit.fitted)]:
        head, *rows = (
            calamine.load_workbook(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
        )
        np.testing.assert_allclose(pl.DataFrame(rows, head, orient="row")[name], expected)
