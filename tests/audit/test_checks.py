"""The kind of response, clumps, what is left out, shared shocks, designs and the other models."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import olskit as ok
from olskit.audit.auditing import untried
from olskit.data.opening import Streamed
from simulations import audit_trust
from simulations.audit import autoregression, mattering
from tests.reference import reference

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def verdict(fit, key, focus=None):
    return untried(fit._result, focus)[1][key]


@pytest.mark.parametrize(
    ("case", "draw", "estimator"),
    [
        ("binary", lambda rng, x: 1 * (rng.logistic(size=len(x)) < 2 * x - 2), "logit"),
        ("binary", lambda rng, x: 1 + (rng.logistic(size=len(x)) < 2 * x - 2), "logit"),
        ("count", lambda rng, x: rng.poisson(np.exp(x)), "poisson"),
        ("share", lambda rng, x: 1 / (1 + np.exp(1 - 2 * x - rng.normal(size=len(x)))), "logit"),
        ("pile", lambda rng, x: np.maximum(x + rng.normal(size=len(x)), 0), "poisson"),
    ],
)
def test_each_kind_of_response_gets_its_model_and_keeps_its_tail(rng, case, draw, estimator):
    x = rng.normal(size=600)
    found = untried(ok.ols("y ~ x", {"x": x, "y": draw(rng, x)})._result, None)[1]
    assert (found["response"].status, found["response"].case) == ("matters", case)
    assert found["response"].remedies[0].estimator == estimator
    assert found["influence"].status != "matters" and not found["influence"].remedies


def test_a_comparison_of_two_rates_needs_no_other_model(rng):
    data = {"t": np.arange(400) % 2, "y": 1 * (rng.random(400) < 0.1)}
    finding = ok.ols("y ~ t", data).audit()["response"]
    assert finding.status == "minor" and not finding.remedies


def test_rare_events_are_never_outliers(rng):
    for _ in range(10):
        x = rng.normal(size=200)
        y = 1 * (rng.logistic(size=200) < 0.5 * x - 3.5)
        found = verdict(ok.ols("y ~ x", {"x": x, "y": y}), "influence")
        assert found.status != "matters" and not found.remedies


def test_uneven_variance_under_a_logarithm_is_mended_by_poisson(rng):
    x = rng.uniform(0, 3, 3_000)
    y = np.exp(5 - x + rng.normal(size=3_000) * np.sqrt(0.2 + x) - (0.2 + x) / 2)
    audit = ok.ols("log(y) ~ x", {"x": x, "y": y}).audit()
    assert audit.fit.coef["x"] == approx(-1.5, abs=0.08) and "response" in mattering(audit)
    assert audit["response"].remedies[0].apply().coef["x"] == approx(-1, abs=0.15)
    assert "Poisson" in audit["homoscedasticity"].message


@pytest.mark.parametrize("name", audit_trust.CLUMPS)
def test_a_clump_of_bad_rows_is_found_whatever_its_size(name):
    cells = [(share, n) for share in audit_trust.SHARES for n in audit_trust.SIZES]
    assert np.mean([audit_trust.clump_found(name, *cell, runs=1) for cell in cells]) > 0.8


def test_a_code_for_missing_values_is_named_and_is_no_curve(rng):
    x, e = rng.normal(size=(2, 8_000))
    data = pl.DataFrame({"x": np.where(np.arange(8_000) % 50, x, -99), "y": x + e})
    audit = ok.ols("y ~ x", data).audit()
    finding = audit["influence"]
    assert mattering(audit) == {"influence"} and "-99 in `x` looks like a code" in finding.message
    assert finding.rows == tuple(range(0, 8_000, 50))
    assert finding.remedies[0].code == 'fit.refit(where="x != -99")'
    without = finding.remedies[0].apply().coef["x"]
    assert finding.measures["coef_without"] == approx(without) and without == approx(1, abs=0.05)
    streamed = verdict(ok.ols("y ~ x", Streamed(data.lazy(), 999)), "influence")
    assert streamed.rows == finding.rows


@pytest.mark.parametrize(
    ("file", "formula", "rows"),
    [
        ("hbk", "Y ~ X1 + X2 + X3", range(10)),
        ("wood", "y ~ x1 + x2 + x3 + x4 + x5", [3, 5, 7, 18]),
        ("Animals", "log(brain) ~ log(body)", [5, 15, 25]),
    ],
)
def test_rousseeuw_and_leroys_outliers_are_found_and_a_robust_fit_comes_first(file, formula, rows):
    finding = ok.ols(formula, reference(f"textbook/{file}.csv")).audit()["influence"]
    assert finding.status == "matters" and sorted(finding.rows) == list(rows)
    assert [remedy.changes_question for remedy in finding.remedies] == [False, True]


def test_species_reverses_the_penguins_slope():
    fit = ok.ols("bill_depth_mm ~ bill_length_mm", reference("textbook/penguins.csv"))
    finding = fit.audit()["omitted"]
    assert finding.status == "matters" and "your judgement" in finding.message
    assert finding.message.startswith("Adding `species` would reverse `bill_length_mm`")
    assert finding.remedies[0].changes_question
    assert finding.remedies[0].apply().coef["bill_length_mm"] == approx(0.2, abs=0.005)


def test_the_response_in_other_units_is_not_an_omitted_column(rng):
    x, e = rng.normal(size=(2, 300))
    data = {"x": x, "y": x + e, "exp": np.exp(x + e), "high": x + e > 0, "u": rng.normal(size=300)}
    assert verdict(ok.ols("y ~ x", data), "omitted").status == "ok"


def test_a_break_in_a_slope_is_dated_and_mended(rng):
    t, (x, e) = np.arange(600), rng.normal(size=(2, 600))
    fit = ok.ols("y ~ x", {"y": 2 * x * (t < 300) + e, "x": x, "t": t}, time="t")
    found = verdict(fit, "omitted")
    assert found.status == "matters" and int(found.remedies[0].about[0]) == approx(300, abs=8)
    assert fit.refit(found.remedies[0].formula).coef["x"] == approx(2, abs=0.15)


def test_dates_get_their_weekdays_and_the_day_of_a_break(rng):
    day = np.arange("2021-01-01", "2022-01-01", dtype="datetime64[D]")
    x, e = rng.normal(size=(2, 365))
    y = x + e + 3 * ~np.is_busday(day) + 8 * (day >= np.datetime64("2021-09-01"))
    fit = ok.ols("y ~ x", {"day": day, "x": x, "y": y}, time="day")
    formulas = {change.formula for change in verdict(fit, "omitted").remedies}
    assert formulas == {"y ~ x + weekday(day)", "y ~ x + I(day >= '2021-09-01')"}
    assert all(fit.refit(formula).rss < 0.9 * fit.rss for formula in formulas)


def test_persistent_errors_are_neither_a_break_nor_a_season(rng):
    for _ in range(10):
        data = {"x": rng.normal(size=150), "y": autoregression(rng, 150, 0.85), "t": np.arange(150)}
        assert verdict(ok.ols("y ~ x", data, time="t"), "omitted").status != "matters"


@pytest.mark.parametrize(
    ("data", "options", "cluster"),
    [
        (audit_trust.by_period, audit_trust.PANEL, ["unit", "time"]),
        (audit_trust.nested, {"cluster": "unit"}, "state"),
    ],
)
def test_clusters_are_not_enough_where_periods_or_coarser_groups_share_shocks(
    rng, data, options, cluster
):
    found = verdict(ok.ols("y ~ x", data(rng, 1), **options), "independence")
    assert found.status == "matters"
    assert found.remedies[0].options == {"vcov": "auto", "cluster": cluster}
    assert verdict(ok.ols("y ~ x", data(rng, 0), **options), "independence").status == "handled"


def test_effects_of_units_are_not_a_unit_root(rng):
    unit, t = np.divmod(np.arange(120), 12)
    x, y = 5 * rng.normal(size=(2, 10))[:, unit] + rng.normal(size=(2, 120))
    data = {"x": x, "y": y, "unit": unit, "t": t}
    assert (
        "spurious"
        not in ok.ols("y ~ x", data, unit="unit", time="t").audit()["independence"].message
    )


def test_overlapping_horizons_are_not_spurious_and_get_no_ar_errors(rng):
    s, e = rng.normal(size=(2, 212))
    data = {"s": s[:200], "y": np.convolve(s + e, np.ones(13), "valid"), "t": np.arange(200)}
    found = verdict(ok.ols("y ~ s", data, time="t"), "independence")
    assert found.status == "handled" and not found.remedies


def test_a_lagged_response_in_a_short_panel_is_biased(rng):
    fit = ok.ols("y ~ lag(y) | unit", audit_trust.short_panel(rng), **audit_trust.PANEL)
    finding = fit.audit()["exogeneity"]
    assert finding.status == "matters" and "short panel" in finding.message


@pytest.mark.parametrize(("growth", "status"), [(1, "matters"), (0, "minor")])
def test_staggered_adoption_matters_if_the_effect_grows(rng, growth, status):
    unit, t = np.divmod(np.arange(1_200), 12)
    start = np.array([2, 5, 8, 99])[unit % 4]
    effect = (t >= start) * (1 + growth * (t - start))
    data = {"unit": unit, "t": t, "on": t >= start, "y": effect + rng.normal(size=1_200)}
    found = verdict(ok.ols("y ~ on | unit + t", data), "exogeneity")
    assert (found.status, found.case) == (status, "staggered")
    assert found.measures["imputed_effect"] == approx(effect[t >= start].mean(), abs=0.3)
    at_once = data | {"on": (t >= 5) & (unit < 50)}
    assert verdict(ok.ols("y ~ on | unit + t", at_once), "exogeneity").status == "untestable"


def test_overdispersion_matters_to_classical_errors_alone(rng):
    x = rng.normal(size=800)
    fit = ok.poisson("y ~ x", {"x": x, "y": rng.poisson(np.exp(1 + x / 2) * rng.gamma(1, 1, 800))})
    finding = fit.with_vcov("classical").audit()["homoscedasticity"]
    pearson = (np.asarray(fit.residuals) ** 2 / np.asarray(fit.fitted)).sum() / 798
    assert finding.status == "matters" and finding.measures["dispersion"] == approx(pearson)
    assert finding.remedies[0].apply().audit()["homoscedasticity"].status == "handled"


def test_a_wrong_link_is_found_and_the_right_one_is_not(rng):
    x = rng.normal(size=(4_000, 8))
    y = 1 * (rng.random(4_000) < 1 - np.exp(-np.exp(0.4 * x.sum(axis=1))))
    found = verdict(ok.logit(x, y), "response")
    assert found.status != "ok" and found.tests["link"].p < 1e-3
    assert verdict(ok.glm(x, y, family="binomial", link="cloglog"), "response").status == "ok"


def test_a_logit_is_offered_its_missing_curve_and_a_poisson_its_wild_count(rng):
    x = rng.normal(size=1_500)
    y = 1 * (rng.logistic(size=1_500) < x * x - 1)
    finding = ok.logit("y ~ x", {"x": x, "y": y}).audit()["linearity"]
    assert finding.status == "matters" and finding.remedies[0].apply().r2 > 0.1
    counts = rng.poisson(np.exp(x / 2))
    counts[7] = 500
    found = verdict(ok.poisson("y ~ x", {"x": x, "y": counts}), "influence")
    assert (found.status, found.rows) == ("matters", (7,))


def test_far_rows_are_handled_by_mm_but_not_by_a_median(rng):
    x, e = rng.normal(size=(2, 300))
    y = x + e
    x[:30], y[:30] = 12 + 0.3 * x[:30], -10
    assert verdict(ok.robust("y ~ x", {"x": x, "y": y}), "influence").status == "handled"
    finding = ok.quantile("y ~ x", {"x": x, "y": y}).audit()["influence"]
    assert finding.status == "matters"
    assert finding.remedies[0].apply().coef["x"] == approx(1, abs=0.2)


def test_a_large_factor_is_audited_as_an_absorbed_one_and_stays_in_the_remedies(rng):
    x, g = rng.normal(size=1_500), np.arange(1_500) % 150
    data = {"x": x, "g": g, "y": x * x + np.sin(g) + rng.normal(size=1_500)}
    written, absorbed = (ok.ols(f, data, vcov="HC3") for f in ("y ~ x + C(g)", "y ~ x | g"))
    finding = written.audit()["linearity"]
    assert finding.measures["p"] == approx(verdict(absorbed, "linearity").measures["p"], abs=0)
    assert "C(g)" in finding.remedies[0].apply().formula
