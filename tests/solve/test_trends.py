"""Absorbed trends are the regression on a dummy and a slope for each level."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import olskit as ok
from tests.oracles.stored import close

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")

WRITTEN_OUT = {
    "firm[year]": "C(firm) + C(firm):year",
    "firm[year] + year": "C(firm) + C(firm):year + C(year)",
    "firm + state[year] + year": "C(firm) + C(state):year + C(year)",
    "firm[year] + state:year": "C(firm) + C(firm):year + C(state):C(year)",
    "firm[year] + year[v]": "C(firm) + C(firm):year + C(year) + C(year):v",
}
each_model = pytest.mark.parametrize("absorbed", WRITTEN_OUT)


@cache
def panel():
    """Unbalanced. Firm 20 is seen in one year, and firm 21 in two, in one of them only once."""
    rng = np.random.default_rng(3)
    firm, year = np.divmod(np.flatnonzero(rng.random(160) < 0.85), 8)
    firm, year = np.append(firm, [20, 20, 20, 21, 21, 21]), np.append(year, [3, 3, 3, 2, 2, 5])
    n = len(firm)
    z, v, e = rng.normal(size=(3, n))
    x = z + e / 2 + np.sin(firm) * year / 3
    return pl.DataFrame(
        {"firm": firm, "year": year, "state": firm % 2, "x": x, "z": z, "v": v}
        | {
            "y": x + e + np.cos(firm) * year + np.sin(year),
            "treated": 1.0 * (firm == 4) * (year > 3),
        }
        | {"w": rng.uniform(0.3, 3, n), "f": rng.integers(1, 4, n), "shop": rng.integers(0, 15, n)}
    )


def both(absorbed, terms="x", **options):
    written = ok.ols(f"y ~ {terms} + {WRITTEN_OUT[absorbed]}", panel(), **options)
    return ok.ols(f"y ~ {terms} | {absorbed}", panel(), **options), written


def agree(fit, other, name="x"):
    close([fit.coef[name], fit.se[name]], [other.coef[name], other.se[name]], 1e-9)
    assert fit.df_resid == other.df_resid


@each_model
@pytest.mark.parametrize(
    "options",
    [
        {"vcov": "classical", "freq": "f"},
        {"vcov": "HC1"},
        {"vcov": "HC3", "weights": "w"},
        {"vcov": "CR2", "cluster": "firm"},
        {"cluster": "firm", "weights": "w"},
        {"cluster": "shop"},
    ],
    ids=str,
)
def test_errors_are_those_of_the_columns_written_out(absorbed, options):
    fit, written = both(absorbed, **options)
    agree(fit, written)
    close([fit.p["x"], fit.r2], [written.p["x"], written.r2], 1e-7)


@each_model
def test_leverage_and_saved_predictions_are_those_of_the_columns(absorbed, tmp_path):
    fit, written = both(absorbed, weights="w")
    close(fit.leverage, written.leverage, 1e-9)
    fit.save(tmp_path / "model")
    new = panel().with_columns(x=pl.col("z"))
    close(ok.load(tmp_path / "model").predict(new), written.predict(new), 0, 1e-9)


def test_instruments():
    options = {"weights": "w", "cluster": "firm"}
    fit = ok.iv("y ~ v | firm[year] + year | x ~ z", panel(), **options)
    agree(fit, ok.iv(f"y ~ v + {WRITTEN_OUT['firm[year] + year']} | x ~ z", panel(), **options))
    assert "firm[year] (22 levels)" in str(fit.first_stage("x"))


@pytest.mark.parametrize("absorbed", list(WRITTEN_OUT)[:3])
@pytest.mark.parametrize(
    "time", [pl.col("year") + 1e9, (pl.col("year") * 7 + 19000).cast(pl.Date)], ids=["far", "dates"]
)
def test_the_origin_and_unit_of_time_change_nothing(absorbed, time):
    moved = panel().with_columns(year=time)
    fit, plain = (ok.ols(f"y ~ x | {absorbed}", data) for data in (moved, panel()))
    agree(fit, plain)
    close(fit.predict(moved), plain.predict(panel()), 0, 1e-9)


@pytest.mark.parametrize("absorbed", list(WRITTEN_OUT)[:2])
def test_trends_that_dwarf_the_noise_and_regressors_that_they_absorb(absorbed):
    steep = panel().with_columns(pl.col("y") + 1e5 * pl.col("firm") * pl.col("year"))
    fit = ok.ols(f"y ~ x + year + year:state | {absorbed}", steep)
    agree(fit, ok.ols(f"y ~ x | {absorbed}", panel()))
    assert np.isnan(fit.coef["year"]) and np.isnan(fit.coef["year:state"])


def test_two_rows_that_a_line_fits_are_dropped_and_so_are_the_singletons_that_they_leave():
    more = panel()[:3].with_columns(firm=pl.Series([30, 30, 0]), year=pl.Series([1, 9, 9]))
    fit = ok.ols("y ~ x | firm[year] + year", pl.concat([panel(), more]))
    assert fit.dropped == {"singleton": 3}
    agree(fit, both("firm[year] + year", cluster="firm")[1])


def test_fixed_effects_are_each_firms_own_line():
    found = ok.ols("y ~ 1 | firm[year]", panel()).fixed_effects()
    own = panel().filter(firm=7)
    close([found["firm[year]"][7], found["firm"][7]], np.polyfit(own["year"], own["y"], 1))
    assert np.isnan(found["firm[year]"][20])


def test_a_prediction_that_the_rows_do_not_determine_is_unseen():
    new = {"x": [0.0, 0.0, 0.0], "firm": [20, 20, 1], "year": [3, 4, 12]}
    fit, written = both("firm[year]")
    close(fit.predict(new, unseen="nan"), np.asarray(written.predict(new)) * [1, np.nan, 1])
    with pytest.raises(ok.OlskitError, match="do not determine the trend"):
        fit.predict(new)
    # Two sets of firms that share one year: nothing says how their trends compare.
    early, year = pl.col("firm") < 10, pl.col("year")
    hinged = (
        panel()
        .filter(pl.col("firm") < 20)
        .with_columns(year=pl.when(early).then(year).otherwise(year + 7))
    )
    fit = ok.ols("y ~ x | firm[year] + year", hinged)
    new = {"x": [0.0, 0.0], "firm": [1, 1], "year": [7, 10]}
    assert np.isnan(fit.predict(new, unseen="nan")).tolist() == [False, True]


@pytest.mark.parametrize("absorbed", list(WRITTEN_OUT)[:3])
def test_resampling_is_that_of_the_columns_written_out(absorbed):
    options = {"cluster": "firm", "weights": "w"}
    fits = both(absorbed, "v + treated", **options)
    for call in (
        lambda fit: fit.bootstrap("v = 0", reps=199),
        lambda fit: fit.bootstrap("v = 0", reps=199, cluster="shop"),
        lambda fit: fit.placebo("treated", time="year"),
    ):
        found, expected = map(call, fits)
        close(
            [found.p, found.lower, found.upper], [expected.p, expected.lower, expected.upper], 1e-6
        )


def test_the_audit_takes_no_work_of_the_trends_for_dependence():
    rng = np.random.default_rng(0)
    (firm, year), (x, e) = np.divmod(np.arange(4000), 4), rng.normal(size=(2, 4000))
    data = {"firm": firm, "year": year, "x": x, "y": x + e + np.cos(firm) * year}
    fit = ok.ols("y ~ x | firm[year]", data, vcov="classical", time="year", unit="firm")
    assert fit.audit()["independence"].status in ("ok", "minor")


def test_a_changed_formula_keeps_its_trends():
    fit = ok.ols("y ~ x | firm + firm[year] + state:year", panel()).refit(". ~ . + v")
    assert fit.formula == "y ~ x + v | firm[year] + state:year"
    with pytest.raises(ok.OlskitError, match="nested"):
        fit.test(ok.ols("y ~ x | firm + state:year", panel()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: ok.poisson("f ~ x | firm[year]", d), "Only ols"),
        (lambda d: ok.ols("y ~ x | firm[year]", d, vcov="DK", time="shop"), "lags="),
        (lambda d: ok.ols("y ~ x | firm[log(year)]", d), "one column"),
        (lambda d: ok.ols("y ~ x | firm[year] + firm[v]", d), "one trend"),
        (lambda d: ok.ols("y ~ x | firm[y]", d), "both sides"),
        (lambda d: ok.ols("y ~ x | firm[year]", d, where="year < 2"), "two rows"),
        (lambda d: ok.ols("y ~ x | firm[v]", d.with_columns(v=1 / pl.col("year"))), "inf"),
        (lambda d: ok.ols("y ~ x * v | firm[v]", d).effects("v"), "absorbed effects"),
    ],
)
def test_refusals_name_their_cause(call, message):
    with pytest.raises(ok.OlskitError, match=message):
        call(panel())
