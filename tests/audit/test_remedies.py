"""Remedies are tried before they are offered, and `mend` takes those that prove themselves."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import olskit as ok
from olskit.audit.remedies import shapes, trial_rows
from olskit.data.opening import Streamed

pytestmark = pytest.mark.filterwarnings("error::olskit.OlskitWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def power_law(rng, n=400):
    x, z = rng.lognormal(0, 0.8, n), rng.normal(size=n)
    return {"x": x, "z": z, "y": x**2 * np.exp(0.3 * z + rng.normal(0, 0.2, n))}


def test_an_outcome_is_what_the_remedy_gives_when_it_is_applied(rng):
    x, z, e = rng.normal(size=(3, 300))
    fit = ok.ols("y ~ x + z", {"x": x, "z": z, "y": x * x + z + e})
    remedy = fit.audit()["linearity"].remedies[0]
    assert remedy.code == 'fit.refit("y ~ poly(x, 2) + z")' and not remedy.changes_question
    outcome = remedy.outcome
    assert (outcome["cleared"], outcome["rows"]) == (1, 300)
    assert outcome["error_before"] == approx(3**0.5, rel=0.15)  # the variance of x² is 2
    assert outcome["error_after"] == approx(e.std(), rel=0.03)
    assert outcome["effect_after"] in map(approx, remedy.apply().effects()["estimate"])
    assert f"{outcome['error_after']:.3g}" in remedy.description


def test_weights_that_move_an_effect_are_withheld_and_the_audit_says_why(rng):
    pre, t = rng.lognormal(3, 1, 8_000), rng.integers(0, 2, 8_000)
    y = pre * rng.lognormal(0, 0.5, 8_000) * (1 + 0.2 * t)
    finding = ok.ols("y ~ t + pre", {"y": y, "pre": pre, "t": t}).audit("t")["homoscedasticity"]
    assert not any("gls" in remedy.code for remedy in finding.remedies)
    assert "answers another question" in " ".join(str(finding).split())


def test_a_power_law_gets_logarithms_before_splines(rng):
    audit = ok.ols("y ~ x + z", power_law(rng)).audit()
    assert audit.findings[0].remedies[0].code == 'fit.refit("log(y) ~ log(x) + z")'


def test_a_whole_number_with_few_values_becomes_a_factor_and_keeps_its_product(rng):
    day, w = rng.integers(0, 7, 700), rng.normal(size=700)
    y = np.array([0, 3, -1, 2, 0, 6, 5])[day] + day * w + rng.normal(size=700)
    mended = ok.ols("y ~ day * w", {"day": day, "w": w, "y": y}).audit()["linearity"].remedies[0]
    assert mended.apply().formula == "y ~ C(day) + w + C(day):w"


def test_the_hours_of_working_days_and_others_get_a_mean_each(rng):
    hour, work = rng.integers(0, 24, 3_000), rng.integers(0, 2, 3_000)
    rush = 300 * np.isin(hour, (8, 17, 18)) * work + 200 * (abs(hour - 14) < 4) * (1 - work)
    data = {"hour": hour, "work": work, "y": rush + rng.normal(0, 30, 3_000)}
    assert ok.ols("y ~ hour + work", data).audit().mend().sigma == approx(30, rel=0.05)


def test_a_long_formula_is_shown_as_its_change(rng):
    data = {f"column_{at}": rng.normal(size=300) for at in range(8)}
    fit = ok.ols("y ~ .", data | {"y": data["column_3"] ** 2 + rng.normal(size=300)})
    remedy = fit.audit()["linearity"].remedies[0]
    assert remedy.code == 'fit.refit(". ~ . - column_3 + poly(column_3, 2)")'
    assert "column_4" not in remedy.description and len(remedy.apply().names) == 10


def test_a_date_is_never_logged_and_markers_are_not_spelt(rng):
    days, z, e = rng.integers(300, 15_000, 300), rng.normal(size=300), rng.normal(size=300)
    z[:20] = np.nan
    data = {"d": days.astype("datetime64[D]"), "z": z, "y": 5 * np.log(days) - 40 + e}
    (remedy,) = ok.ols("y ~ d + impute(z)", data).audit()["linearity"].remedies
    assert "ns(d, " in remedy.code and "missing" not in remedy.code


def test_a_term_in_a_product_is_not_dropped(rng):
    a, noise, e = rng.normal(size=(3, 1_000))
    data = {"a": a, "b": a + 0.05 * noise, "w": rng.integers(0, 2, 1_000)}
    fit = ok.ols("y ~ a + b + w + w:b", data | {"y": a + data["w"] * data["b"] + e})
    assert fit.audit()["collinearity"].remedies[0].code == 'fit.refit("y ~ b + w + w:b")'


def test_a_modest_first_stage_is_not_collinearity(rng):
    w, u, e, v = rng.normal(size=(4, 3_000))
    x = w + 0.1 * (w + v) + u
    fit = ok.iv("y ~ w | x ~ z", {"y": x + 2 * w + u + e, "x": x, "w": w, "z": w + v})
    finding = fit.audit()["collinearity"]
    assert finding.status == "ok" and not finding.remedies


def test_a_remedy_that_changes_the_question_says_so_and_comes_last(rng):
    a, b, noise, e = rng.normal(size=(4, 300))
    data = {"a": a, "b": b, "c": a + b + 0.1 * noise, "y": a + b + e}
    ridge, drop = ok.ols("y ~ a + b + c", data).audit()["collinearity"].remedies
    assert (ridge.changes_question, drop.changes_question) == (False, True)
    assert drop.description.startswith("This changes the question.")


@pytest.mark.parametrize(("bend", "first"), [(0.3, "homoscedasticity"), (30, "linearity")])
def test_the_costlier_finding_comes_first(rng, bend, first):
    x, z, e = rng.normal(size=(3, 3_000))
    data = {"x": x, "z": z, "y": bend * 2 * z * z + (0.2 + x * x) * e}
    audit = ok.ols("y ~ x + z", data, vcov="classical").audit()
    assert audit["linearity"].status == "matters" and audit.findings[0].key == first


def test_clean_data_is_ok_and_is_left_as_it_is(rng):
    x, z, e = rng.normal(size=(3, 500))
    fit = ok.ols("y ~ x + z", {"x": x, "z": z, "y": x + z + e})
    audit = fit.audit()
    for key in ("linearity", "collinearity", "homoscedasticity", "normality"):
        assert audit[key].status == "ok"
    mended = audit.mend()
    assert mended.rss == fit.rss and mended.notes[-1].startswith("No remedy")


def test_log_normal_errors_cost_precision_and_mislead_classical_prediction_intervals(rng):
    x = rng.normal(size=600)
    fit = ok.ols("y ~ x", {"x": x, "y": np.exp(0.1 * x + 0.8 * rng.normal(size=600))})
    assert "percentages" in fit.audit()["normality"].message
    finding = fit.with_vcov("classical").audit()["normality"]
    assert finding.status == "matters" and "Prediction intervals mislead" in finding.message


def test_errors_whose_spread_the_default_intervals_learn_are_handled(rng):
    x = rng.uniform(0, 1, 2_000)
    fit = ok.ols("y ~ x", {"x": x, "y": 10 * x + np.exp(2 * x) * rng.normal(size=2_000)})
    assert fit.audit()["normality"].status == "handled"


def test_mend_finds_the_power_and_its_notes_are_saved(rng, tmp_path):
    mended = ok.ols("y ~ x + z", power_law(rng)).audit().mend()
    assert mended.coef["log(x)"] == approx(2, abs=0.05)
    assert mended.notes[0].startswith("Mended, step 1") and "p-values" in mended.notes[-1]
    mended.save(tmp_path / "mended.json")
    assert ok.load(tmp_path / "mended.json").notes == mended.notes


def piled_at_zero(rng, zeros):
    x = rng.permutation(np.append(np.zeros(zeros), rng.uniform(0, 6, 150 - zeros)))
    return ok.ols("y ~ x", {"x": x, "y": 3 * np.sin(x) + rng.normal(0, 0.5, 150)})


@pytest.mark.parametrize("zeros", [40, 49, 52, 90])
def test_a_variable_with_a_pile_at_its_end_gets_a_spline_with_knots_clear_of_it(rng, zeros):
    outcome = piled_at_zero(rng, zeros).audit()["linearity"].remedies[0].outcome
    assert outcome["error_after"] == approx(0.5, rel=0.2)


def test_a_curve_is_not_offered_if_it_cannot_be_tried_on_held_out_rows(rng, monkeypatch):
    monkeypatch.setattr(shapes, "PILED", np.inf)  # so a knot falls on the pile in some folds
    finding = piled_at_zero(rng, 49).audit()["linearity"]
    assert finding.status == "matters" and not finding.remedies


def test_mend_keeps_every_row_and_adds_no_column(rng):
    x, hidden, e = rng.normal(size=(3, 200))
    y = x + 3 * hidden + e + 60 * (np.arange(200) == 5)
    mended = ok.ols("y ~ x", {"x": x + hidden, "hidden": hidden, "y": y}).audit().mend()
    assert (mended.nobs, mended.method) == (200, "OLS") and "hidden" not in mended.formula


@pytest.mark.parametrize("kind", ["frame", "stream", "arrays", "panel", "series"])
def test_large_data_is_tried_on_a_sample_and_mended_on_all_rows(rng, monkeypatch, kind):
    monkeypatch.setattr(trial_rows, "TRIAL_ROWS", 1_000)
    x, z, e = rng.normal(size=(3, 5_000))
    w, t = rng.uniform(1, 2, 5_000), np.arange(5_000)
    data = pl.DataFrame({"x1": x, "z": z, "y": x * x + z + e, "t": t, "g": t // 5})
    fit = {
        "frame": lambda: ok.ols("y ~ x1 + z", data, weights=w, cluster=t // 5, where="z > -2"),
        "stream": lambda: ok.ols("y ~ x1 + z", Streamed(data.lazy(), 700)),
        "arrays": lambda: ok.ols(np.column_stack([x, z]), data["y"].to_numpy(), weights=w),
        "panel": lambda: ok.ols("y ~ x1 + z | g", data),
        "series": lambda: ok.ols("y ~ x1 + z + lag(z)", data, time="t", drop_rows=[9, 4_000]),
    }[kind]()
    remedy = fit.audit()["linearity"].remedies[0]
    assert "poly(x1, 2)" in remedy.code and "of the rows" in remedy.description
    assert 200 < remedy.outcome["rows"] < 2_000 and remedy.outcome["error_ratio"] < 0.75
    assert remedy.apply().nobs == fit.nobs


@pytest.mark.parametrize(("low", "high"), [(0, 100), (-1, 1)])
def test_a_logit_of_recoded_values_is_compared_in_the_responses_own_units(rng, low, high):
    x = rng.normal(size=400)
    y = np.where(2 * x + rng.logistic(size=400) > 0, high, low)
    remedy = ok.ols("y ~ x", {"x": x, "y": y}).audit()["response"].remedies[0]
    after = remedy.outcome["effect_after"]
    assert after == approx((high - low) * remedy.apply().effects()["estimate"][0])
    assert after == approx(remedy.outcome["effect_before"], rel=0.1)
    assert f"multiply effects by {high - low} " in remedy.description


def repeated_measures(rng):
    unit = np.repeat(np.arange(60), 3)
    between, within = rng.normal(size=60)[unit], np.tile([-1.0, 0, 1], 60)
    y = between + within + 3 * rng.normal(size=60)[unit] + rng.normal(size=180)
    return {"y": y, "between": between, "within": within, "state": [f"s{at}" for at in unit]}


def test_clusters_quote_the_error_that_rises_though_another_falls_further(rng):
    fit = ok.ols("y ~ between + within", repeated_measures(rng))
    remedy = fit.audit()["independence"].remedies[0]
    clustered = remedy.apply()
    assert remedy.outcome["se_after"] == approx(clustered.se["within"])
    assert f"`between` went from {fit.se['between']:.3g} to " in remedy.description


def test_two_names_for_the_same_groups_make_one_remedy(rng):
    data = repeated_measures(rng) | {"state_id": np.repeat(rng.permutation(60), 3)}
    audit = ok.ols("y ~ between + within", data).audit()
    codes = [remedy.code for remedy in audit["independence"].remedies]
    assert codes == ['fit.with_vcov("auto", cluster="state")']
    assert "state_id" not in str(audit)
