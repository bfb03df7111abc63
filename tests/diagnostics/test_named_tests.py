"""The named tests and the measures, against R, statsmodels and refitting."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx
from statsmodels.stats import diagnostic
from statsmodels.stats.stattools import durbin_watson, jarque_bera

import olskit as ok
from olskit.diagnostics.durbin_watson import _below_zero
from olskit.diagnostics.sensitivity import robustness_value
from tests.kinds import faulty

R = json.loads(Path(__file__).with_name("answers.json").read_text())


def named(audit):
    return {name: test for finding in audit for name, test in finding.tests.items()}


@pytest.mark.parametrize("formula", R["fits"]["short"])
@pytest.mark.parametrize("name", R["fits"])
def test_every_named_test_agrees_with_lmtest_and_car(name, formula):
    shuffled = pl.DataFrame(R["data"][name]).sample(fraction=1, shuffle=True, seed=0)
    audit, expected = ok.ols(formula, shuffled, time="t").audit(), R["fits"][name][formula]
    found = named(audit)
    assert found.keys() == expected["tests"].keys()
    for key, answer in expected["tests"].items():
        assert found[key].statistic == approx(answer["statistic"], rel=1e-8), key
        assert found[key].p == approx(answer["p"], rel=1e-6, abs=1e-14), key
    for term, value in expected["vif"].items():
        assert audit["collinearity"].measures[f"vif[{term}]"] == approx(value)
    for key in ("max_leverage", "max_cooks_d"):
        assert audit["influence"].measures[key] == approx(expected[key])


def test_a_tiny_durbin_watson_probability_keeps_its_digits():
    from scipy.special import fdtr

    weights = np.repeat([1.0, -0.01], [30, 20])  # P(χ²₃₀ < 0.01·χ²₂₀)
    assert _below_zero(weights) == approx(fdtr(30, 20, 0.01 * 20 / 30), rel=1e-9, abs=0)


def test_a_weighted_fit_is_tested_on_its_whitened_residuals():
    data = faulty().drop_nans().with_row_index("i")
    found = named(ok.ols("y ~ a + b", data, weights="w", time="i").audit())
    y, w, x = data["y"].to_numpy(), data["w"].to_numpy(), data.select(1, "a", "b").to_numpy()
    peer = sm.WLS(y, x, w).fit()
    wider = sm.WLS(y, np.column_stack([x, peer.fittedvalues**2, peer.fittedvalues**3]), w).fit()
    expected = {
        "breusch_pagan": diagnostic.het_breuschpagan(peer.wresid, x)[0],
        "white": diagnostic.het_white(peer.wresid, x)[0],
        "reset": wider.compare_f_test(peer)[0],
        "durbin_watson": durbin_watson(peer.wresid),
        "jarque_bera": jarque_bera(peer.wresid)[0],
    }
    assert {key: found[key].statistic for key in expected} == approx(expected, rel=1e-7)


def test_frequencies_give_the_tests_of_the_repeated_rows():
    data = faulty()
    repeated = data[np.repeat(np.arange(len(data)), data["f"])]
    found, expected = (
        ok.ols("y ~ a + b", data, freq="f").audit(),
        ok.ols("y ~ a + b", repeated).audit(),
    )
    for key, test in named(expected).items():
        assert named(found)[key].statistic == approx(test.statistic, rel=1e-8)
    for key in ("linearity", "homoscedasticity", "normality"):
        assert found[key].measures == approx(expected[key].measures, rel=1e-7)


def test_the_gain_from_a_curve_is_that_of_refitting_with_it():
    for formula in ("y ~ a + b", "y ~ a + b | firm"):
        fit = ok.ols(formula, faulty().with_columns(pl.col("y") - 40), weights="w")
        finding = fit.audit()["linearity"]
        assert finding.subject == "a"
        assert finding.measures["loo_gain"] == approx(
            1 - finding.remedies[0].apply().press / fit.press
        )


def test_the_ratios_are_those_of_the_other_covariances():
    fit = ok.ols("y ~ a + b", faulty(), time="t", unit="firm", vcov="classical")
    audit, plain = fit.audit(), fit.with_vcov("HC1").se["b"]
    robust = audit["homoscedasticity"].measures["se_ratio[b]"]
    assert robust == approx(fit.with_vcov("HC3").se["b"] / fit.se["b"])
    measures = audit["independence"].measures
    bartlett = fit.with_vcov("HAC", lags=int(measures["hac_lags"]))
    assert measures["hac_ratio[b]"] == approx(bartlett.se["b"] / plain)
    assert measures["cluster_ratio[b]"] == approx(
        fit.with_vcov("CR1", cluster="firm").se["b"] / plain
    )


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a + b", {}),
        ("y ~ a + b", {"weights": "w"}),
        ("y ~ a + b", {"freq": "f"}),
        ("y ~ a + b | firm", {}),
    ],
)
def test_the_shift_without_some_rows_is_that_of_refitting_without_them(formula, options):
    data = faulty().with_columns(pl.col("f") + 1)
    data[40, "y"], data[41, "y"], data[200, "y"] = 200, 190, -150
    finding = ok.ols(formula, data, **options).audit()["influence"]
    assert finding.status == "matters" and {40, 41, 200} <= set(finding.rows)
    without = finding.remedies[-1].apply()
    assert finding.measures["coef_without"] == approx(without.coef[finding.subject])


def test_coverage_is_that_of_predicting_each_row_from_the_others():
    data = faulty().drop_nans()[:60]
    x, y = data.select(1, "a").to_numpy(), data["y"].to_numpy()
    covered = []
    for row in range(len(y)):
        others = sm.OLS(np.delete(y, row), np.delete(x, row, axis=0)).fit()
        low, high = others.get_prediction(x[row]).conf_int(obs=True)[0]
        covered.append(low < y[row] < high)
    found = ok.ols("y ~ a", data).audit()["normality"].measures["coverage"]
    assert found == approx(np.mean(covered)) and found < 1


def test_the_robustness_value_is_that_of_cinelli_and_hazletts_darfur_example():
    from scipy.special import stdtrit

    f = np.array([4.18445 / np.sqrt(783)])
    assert robustness_value(f, 0) == approx(0.139, abs=5e-4)
    assert robustness_value(f, stdtrit(782, 0.975) / np.sqrt(782)) == approx(0.076, abs=5e-4)


def test_a_confounder_as_strong_as_the_robustness_value_would_explain_the_whole_estimate():
    fit = ok.ols("y ~ a + b", faulty(), vcov="classical")
    share = fit.audit("b")["exogeneity"].measures["robustness_value"]
    bias = fit.se["b"] * np.sqrt(fit.df_resid * share * share / (1 - share))
    assert bias == approx(abs(fit.coef["b"]))
