"""A factor of zoned dates is named on its own clock, and matched by its instants."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import olskit as ok
from olskit.data.opening import open_table

DAYS = pd.date_range("2024-03-01", periods=4).repeat([9, 9, 9, 2])
NAIVE = pd.DataFrame({"d": DAYS, "y": np.random.default_rng(0).normal(size=len(DAYS))})
ZONED = NAIVE.assign(d=DAYS.tz_localize("Asia/Tokyo"))


def streamed(data, folder):
    data.to_parquet(folder / "rows.parquet")
    table = open_table(folder / "rows.parquet")
    table.chunk_rows = 7
    return table


@pytest.mark.parametrize("source", [lambda d, _: d, lambda d, _: pl.from_pandas(d), streamed])
@pytest.mark.parametrize(
    "term",
    [
        "C(d)",
        'C(d, ref="2024-03-02")',
        'C(d, levels=["2024-03-04", "2024-03-03", "2024-03-02", "2024-03-01"])',
        'C(d, min_count=5, ref="2024-03-03")',
    ],
)
def test_the_fit_is_that_of_the_local_dates(term, source, tmp_path):
    fit, naive = ok.ols(f"y ~ {term}", source(ZONED, tmp_path)), ok.ols(f"y ~ {term}", NAIVE)
    assert fit.names == naive.names
    assert_allclose(fit.coef, naive.coef)
    assert list(fit.effects()["contrast"]) == list(naive.effects()["contrast"])
    at = {"d": ["2024-03-02"]}
    assert list(fit.means("d", at=at)["d"]) == list(naive.means("d", at=at)["d"])


def test_a_saved_fit_keeps_its_names_and_matches_instants_in_any_zone(tmp_path):
    fit = ok.ols("y ~ C(d)", ZONED)
    fit.save(tmp_path / "fit")
    loaded, moved = ok.load(tmp_path / "fit"), ZONED.assign(d=ZONED.d.dt.tz_convert("UTC"))
    assert list(loaded.means("d", data=moved)["d"]) == list(DAYS.unique())
    assert_allclose(loaded.predict(moved), ZONED.groupby("d").y.transform("mean"))


def test_an_hour_that_comes_twice_is_two_levels():
    hours = pd.date_range("2024-10-27", periods=3, freq="h", tz="Europe/London").repeat(9)
    fit = ok.ols('y ~ C(d, ref="2024-10-26T23:00Z")', NAIVE[:27].assign(d=hours))
    assert [name[-23:-1] for name in fit.names[1:]] == [
        "2024-10-27T01:00+01:00",
        "2024-10-27T01:00+00:00",
    ]


def test_absorbed_effects_have_local_keys():
    fits = (ok.ols("y ~ x | d", data.assign(x=range(29)), vcov="HC1") for data in (ZONED, NAIVE))
    zoned, naive = (fit.fixed_effects() for fit in fits)
    assert zoned == naive
