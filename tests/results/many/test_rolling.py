"""Each window equals a fresh fit to its rows."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from statsmodels.regression.rolling import RollingOLS

import olskit as ok
from olskit.data.opening import Streamed
from olskit.results.many import rolling
from olskit.solve import windows

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


def series(rows=60, seed=0):
    rng, t = np.random.default_rng(seed), np.arange(rows)
    x, z, e = rng.normal(size=(3, rows))
    when = np.datetime64("2024-01-01", "us") + t.astype("m8[s]")
    data = {"t": t, "x": x, "z": z, "y": 1 + x + e, "w": np.exp(z), "when": when, "u": t * 0}
    return pl.DataFrame(data | {"f": rng.choice(list("abc"), rows), "on": (t % 40 > 30) * 1.0})


def panel():
    """Shuffled, with gaps in time and missing cells."""
    parts = [
        series(rows, u).with_columns(u=u, t=pl.col("t") + u) for u, rows in enumerate([70, 30, 3])
    ]
    data = pl.concat(parts).sample(fraction=0.85, shuffle=True, seed=1)
    return data.with_columns(x=pl.when(pl.col("t") % 13 > 1).then("x"))


def assert_fresh(formula, data, window, least, weights=None):
    options = {"window": window, "min_rows": least, "weights": weights}
    table = ok.rolling(formula, data, time="t", unit="u", **options)
    reach = np.inf if window == "expanding" else window
    for (t, u), row in zip(data.select("t", "u").rows(), table.rows(named=True), strict=True):
        rows = data.filter(pl.col("t").is_between(t - reach + 1, t), u=u).drop_nulls("x")
        expected = dict.fromkeys(row, np.nan) | {"nobs": len(rows)}
        if len(rows) >= least:
            fit = ok.ols(formula, rows, vcov="classical", weights=weights)
            expected |= {f"coef[{n}]": v for n, v in fit.coef.items()} | {"r2": fit.r2}
            expected |= {f"se[{n}]": v for n, v in fit.se.items()}
        assert_allclose([*row.values()], [*expected.values()], 1e-9, err_msg=f"{t} of {u}")


@pytest.mark.parametrize("window", [12, "expanding"])
@pytest.mark.parametrize(
    ("formula", "weights"),
    [("y ~ x + on", "w"), ("y ~ 0 + x + z", None), ("y ~ scale(x)", None), ("y ~ x + f", None)],
)
def test_windows_of_a_panel_with_gaps_and_nulls(formula, weights, window):
    assert_fresh(formula, panel(), window, 7, weights)


@pytest.mark.parametrize("window", [100, "expanding"])
def test_long_windows_are_taken_in_pieces(monkeypatch, window):
    monkeypatch.setattr(windows, "BATCH_CELLS", 1)
    monkeypatch.setattr(rolling, "_fit_window", None)
    assert_fresh("y ~ x", series(230).filter(pl.col("t") % 11 > 0), window, 5, "w")


@pytest.mark.parametrize("columns", ["x", "y", "xy"])
@pytest.mark.parametrize("row", [20, 25])
def test_a_huge_value_leaves_no_trace(columns, row):
    data = series()
    for column in columns:
        data[row, column] = 1e8
    assert_fresh("y ~ x + z", data, 10, 10)


def test_a_timestamp_keeps_its_digits(monkeypatch):
    monkeypatch.setattr(rolling, "_fit_window", None)
    assert_fresh("y ~ when + x", series(), 10, 6)


@pytest.mark.parametrize("window", [2, 3])
def test_the_shortest_windows(window):
    assert_fresh("y ~ x", series(20), window, window)


def test_warm_up_is_nan_as_in_statsmodels():
    data = series().to_pandas().set_index("when")
    ours = ok.rolling("y ~ x + z", data, window=8, time="when")
    theirs = RollingOLS.from_formula("y ~ x + z", data, window=8).fit()
    assert ours.index.equals(data.index) and ours.r2.isna().sum() == 7
    expected = np.column_stack([theirs.rsquared, theirs.params, theirs.bse])
    assert_allclose(ours.drop(columns="nobs"), expected, 1e-9)


def test_a_null_shortens_its_windows_and_lags_reach_before_them():
    data = series()
    data[20, "y"], data[30, "t"] = None, None
    table = ok.rolling("y ~ lag(x)", data, window=5, time="t")
    assert table["nobs"][19:26].to_list() == [5, 4, 4, 4, 4, 4, 5] and table["nobs"][30] == 0
    fit = ok.ols("y ~ lag(x)", data, time="t", where="t > 17 & t <= 22", vcov="classical")
    assert_allclose(table.row(22), [4, fit.r2, *fit.coef, *fit.se], 1e-9)


def test_a_streamed_file_gives_the_same(tmp_path):
    panel().write_parquet(path := tmp_path / "panel.parquet")
    options = {"window": 12, "time": "t", "unit": "u"}
    found = ok.rolling("y ~ x + f", Streamed(path, 17), **options)
    assert_allclose(found, ok.rolling("y ~ x + f", panel(), **options), 1e-9)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"window": "30d"}, "number of periods"),
        ("y ~ x", {"window": 2.5}, "whole"),
        ("y ~ x + z", {"window": 2}, "cannot fit 3"),
        ("y ~ x", {"min_rows": 11}, "min_rows"),
        ("y ~ x", {"time": None}, "needs time="),
        ("y ~ x | f", {}, "does not absorb"),
        ("c(y, z) ~ x", {}, "one response"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(ok.OlskitError, match=message):
        ok.rolling(formula, series(), **{"window": 10, "time": "t"} | options)
