"""Index levels, rows taken as a Series, and R's row names."""

import numpy as np
import pandas as pd
import pytest

import olskit as ok
from olskit.errors import OlskitError
from tests.data.cells import read_both_ways

X, Y = np.random.default_rng(0).normal(size=(2, 24))
FLAT = pd.DataFrame({"firm": list("abcd") * 6, "year": np.arange(24) // 4, "x": X, "y": Y})
PANEL = FLAT.set_index(["firm", "year"])


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x | firm + year", {}),
        ("y ~ x + year + firm", {"cluster": "firm"}),
        ("y ~ lag(x)", {"time": "year", "unit": "firm"}),
    ],
)
def test_index_levels_serve_as_columns(formula, options):
    flat, panel = (ok.ols(formula, data, **options) for data in (FLAT, PANEL))
    np.testing.assert_allclose(panel.se.values, flat.se.values)
    np.testing.assert_allclose(panel.predict(PANEL), flat.predict(FLAT))


def test_a_dot_leaves_the_index_out_and_a_column_wins_its_name():
    assert list(ok.ols("y ~ .", PANEL).names) == ["Intercept", "x"]
    assert ok.ols("y ~ year", PANEL.assign(year=Y)).coef["year"] == pytest.approx(1)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + firm + C(year)", None])
def test_a_row_taken_as_a_series_is_one_row(formula):
    fit = ok.ols(formula, FLAT) if formula else ok.ols(FLAT[["x", "year"]], FLAT.y)
    np.testing.assert_allclose(fit.predict(FLAT.iloc[5]), fit.predict(FLAT.iloc[[5]]))


def test_a_named_series_is_still_a_column():
    column = pd.Series([1.0, 2.0], ["x", "z"], name="x")
    assert len(ok.ols("y ~ x", FLAT).predict(column)) == 2


@pytest.mark.parametrize(
    "text", ['"x","y"\n"7",1,2\n"9",3,NA\n', "x\ty\nFiat 128\t1\t2\nValiant\t3\tNA\n"]
)
def test_row_names_without_a_header_are_left_out(save, text):
    assert read_both_ways(save(text), "x y") == {"x": [1, 3], "y": [2, None]}


def test_a_decimal_comma_is_not_taken_for_row_names(save):
    with pytest.raises(OlskitError, match=r"needs quotes.*row names"):
        read_both_ways(save("x,y\n1,2,5\n2,3,5\n"), "x y")
