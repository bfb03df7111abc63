"""`compare` and `predict --scale` give what the library gives."""

import io

import polars as pl
import pytest
from numpy.testing import assert_allclose

import olskit as ok


@pytest.fixture
def fits(panel):
    fits = [ok.ols(formula, panel) for formula in ("y ~ x + firm", "asinh(y) ~ x")]
    for name, fit in zip("ab", fits, strict=True):
        fit.save(f"{name}.json")
    return fits


def test_the_flags_are_the_librarys_options(olskit, panel, fits):
    found = olskit(
        "compare a.json b.json --test data.csv --keep x,firm --label x=Size --digits 2 "
        "--star-levels .1,.05,.01 --rows nobs,r2 --row Controls=yes,no --format latex"
    )
    wanted = ok.compare(
        *fits,
        test=panel,
        keep=["x", "firm"],
        labels={"x": "Size"},
        digits=2,
        stars=(0.1, 0.05, 0.01),
        rows=[{"Controls": ["yes", "no"]}, "nobs", "r2"],
    )
    assert found.stdout == wanted.to_latex() + "\n"


def test_predict_says_which_scale_it_wrote(olskit, panel, fits):
    assert "mean of asinh(y). For y itself, add --scale" in olskit("predict b.json data.csv").stderr
    assert not olskit("predict a.json data.csv").stderr
    found = olskit("predict b.json data.csv --scale original")
    assert "`fit` is the mean of y." in found.stderr
    written = pl.read_csv(io.StringIO(found.stdout))["fit"]
    assert_allclose(written, fits[1].predict(panel, scale="original"))
