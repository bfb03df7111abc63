"""`--by`, several responses and `rolling` give the library's numbers."""

import io

import polars as pl
import pytest
from numpy.testing import assert_allclose

import olskit as ok


def table(result):
    return pl.read_csv(io.StringIO(result.stdout))


def test_groups_are_fitted_saved_and_routed(olskit, panel):
    fits = ok.ols("y ~ x", panel, by="firm")
    found = table(olskit("fit data.csv 'y ~ x' --by firm --save m.json -o -"))
    assert_allclose(found[:, 2:], fits.tidy()[:, 2:])
    found = table(olskit("predict m.json data.csv --keep id --interval confidence"))
    assert_allclose(found.drop("id"), fits.predict(panel, "confidence"))


@pytest.mark.filterwarnings("default::olskit.OlskitWarning")
def test_many_groups_print_as_a_long_table_and_failures_are_named(olskit):
    result = olskit("fit data.csv 'y ~ x' --by year --where 'year < 2009'")
    assert "2008" in result.stdout and "year = 2009" in result.stderr


def test_each_response_has_a_column_of_predictions(olskit):
    assert "response = d" in olskit("fit data.csv 'c(y, d) ~ x' --save m.json").stdout
    assert table(olskit("predict m.json data.csv")).columns == ["y", "d"]


def test_rolling(olskit, panel):
    found = table(olskit("rolling data.csv 'y ~ x' --window 5 --time year --unit firm"))
    assert found.columns[:2] == ["firm", "year"]
    assert_allclose(found[:, 2:], ok.rolling("y ~ x", panel, window=5, time="year", unit="firm"))
    assert (
        "number of periods" in olskit("rolling data.csv 'y ~ x' --window a --row-order", 2).stderr
    )


@pytest.mark.filterwarnings("default::olskit.OlskitWarning")
@pytest.mark.parametrize(
    "model", ["'y ~ x + I(2*x)' --quantile 0.2,0.5", "'c (y, d) ~ x + I(2*x)'"]
)
def test_the_warnings_of_several_fits_are_shown(olskit, model):
    assert "aliased" in olskit(f"fit data.csv {model}").stderr


def test_a_bad_level_is_refused_though_no_interval_is_shown(olskit):
    assert "between 0 and 1" in olskit("fit data.csv 'y ~ x' --by firm --level 95", 2).stderr
