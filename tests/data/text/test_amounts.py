"""Cells as a spreadsheet shows them give the numbers that it holds."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import olskit as ok
from olskit.data.opening import Streamed
from tests.data.cells import notes_of, read, read_both_ways

SHOWN = {
    "$221,900|$538,000|$950": [221900, 538000, 950],
    "$1,234.50|-$3.00|$-4.25|($5.00)|$(6.00)| $ -   ": [1234.5, -3, -4.25, -5, -6, 0],
    "$1,200|350|(75)": [1200, 350, -75],
    "$3.459|$3.599": [3.459, 3.599],
    "1.234,50 €|-3,00\xa0€|(7,25 €)": [1234.5, -3, -7.25],
    "R$ 1.234,50|R$ 2,00": [1234.5, 2],
    "CHF 1'234.50|CHF 2.00": [1234.5, 2],
    "₹1,23,456|₹500": [123456, 500],
    "12.5|(3.5)|(1,200.00)": [12.5, -3.5, -1200],
    "12.3%|-0.7 %|(5%)|0|100%|0.0000001%": [0.123, -0.007, -0.05, 0, 1, 1e-9],
    "12,5 %|7 %": [0.125, 0.07],
    "$5|#DIV/0!|NA||$6": [5, None, None, None, 6],
}
REFUSED = {
    "$5|€6|$7": r"mixes \$ \('\$5' in row 1.*€ \('€6' in row 2",
    "US$5|C$6": r"mixes US\$ .* and C\$",
    "12%|15": "mixes % .* and bare numbers",
    "12%|$15": r"mixes % .* and \$",
    "1.234 €|2.500 €": "ambiguous",
    "1,234 €|2,500 €": "ambiguous",
    "R$ 1.234|R$ 2.500": "ambiguous",
    "$5|$6|-": "except for '-'",
    "$5|$6|($7": r"except for '\(\$7'",
    "$5|$6|-($7)": "except for",
    "$5|$6|$7k": "except for",
}


def table(cells):
    return "x,n\n" + "".join(f'"{cell}",1\n' for cell in cells.split("|"))


@pytest.mark.parametrize(("cells", "held"), SHOWN.items())
def test_amounts_are_the_same_numbers_in_files_and_frames(save, tmp_path, cells, held):
    frame = pl.DataFrame({"x": cells.split("|")})
    frame.write_parquet(tmp_path / "x.parquet")
    assert read_both_ways(save(table(cells)), "x")["x"] == held
    for data in (frame, frame.lazy(), frame.to_pandas(), tmp_path / "x.parquet"):
        assert read(data, "x")["x"] == held


@pytest.mark.parametrize(("cells", "cause"), REFUSED.items())
def test_mixed_or_unclear_amounts_are_refused(save, cells, cause):
    for data in (save(table(cells)), {"x": cells.split("|")}):
        with pytest.raises(ok.OlskitError, match=cause):
            read(data, "x")


def test_other_columns_show_the_decimal_mark_of_money(save):
    assert read(save("x;r\n1.234 €;2,5%\n2.500 €;3%\n"), "x")["x"] == [1234, 2500]


@pytest.mark.parametrize("cells", ["$|$$|$$$", "$0-$10|$10-$20|5%+", "a (1)|b (2)|(3)"])
def test_labels_with_signs_stay_labels(save, cells):
    assert read(save(table(cells)), "x") == read({"x": cells.split("|")}, "x")
    assert read({"x": cells.split("|")}, "x")["x"] == cells.split("|")


def test_a_factor_of_amounts_stays_one(save):
    cells = ["5%", "10%"]
    assert read(save(table("5%|10%")), labels="x")["x"] == cells
    for frame in (
        pd.DataFrame({"x": pd.Categorical(cells)}),
        pl.DataFrame({"x": cells}, {"x": pl.Categorical}),
    ):
        assert read(frame, "x")["x"] == cells


def test_late_blocks_agree_with_early_ones(save, small_blocks):
    assert read_both_ways(save(table("1.5|" * 60 + "(2.5)")), "x")["x"] == [1.5] * 60 + [-2.5]
    with pytest.raises(ok.OlskitError, match=r"mixes \$ .* £ \('£2' in row 61"):
        read(save(table("$1|" * 60 + "£2")), "x")
    with pytest.raises(ok.OlskitError, match=r"starts as numbers, but has '\$2'"):
        read(save(table("1|" * 60 + "$2")), "x")


def test_a_fit_says_how_it_read_them_and_reads_new_rows_alike(save):
    data = {"y": ["$1,100", "$1,200", "$1,400", "($100)"], "x": ["1%", "2%", "4%", "-11%"]}
    fit = ok.ols("y ~ x", data, vcov="classical")
    assert np.allclose(fit.coef, [1000, 10_000])
    assert "Column `y` was read as numbers: '$1,100' is 1100 and '($100)' is -100." in fit.notes
    for new in ({"x": "3%"}, {"x": 0.03}, save("x\n3%\n")):
        assert np.allclose(fit.predict(new), 1300)


def test_amounts_in_a_streamed_frame_do_not_become_a_factor():
    frame = pl.LazyFrame({"y": np.arange(20.0), "x": ["$1", "$2"] * 10})
    with pytest.raises(ok.OlskitError, match="holds amounts as text"):
        ok.ols("y ~ x", Streamed(frame, 7))


def test_error_cells_are_missing_in_any_column(save):
    path = save("x,g\n1.5,a\n#DIV/0!,#N/A\n#VALUE!,#REF!\n2,b\n")
    assert read_both_ways(path, "x g") == {"x": [1.5, None, None, 2], "g": ["a", None, None, "b"]}
    assert read(path, labels="g")["g"] == ["a", None, None, "b"]
    assert not notes_of(path, "x g")
