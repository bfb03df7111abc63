"""What the audit concludes where the truth is known."""

import numpy as np
import pandas as pd
import pytest

import olskit as ok
from simulations import audit as simulation
from simulations.audit import autoregression, mattering


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.mark.parametrize("design", simulation.CLEAN)
def test_clean_data_seldom_has_anything_that_matters_in_each_design(design):
    runs = {30: 60, 300: 30, 3_000: 10}
    alarms = sum(count * simulation.false_alarms(design, n, count) for n, count in runs.items())
    assert alarms <= 0.05 * sum(runs.values())


def test_planted_faults_are_found_blamed_rightly_and_mended():
    rates = np.array([simulation.outcomes(name, 6) for name in simulation.FAULTS])
    found, wrong, mended = rates.mean(axis=0)
    assert found >= 0.9 and wrong <= 0.1 and mended >= 0.8
    assert rates[:, [0, 2]].min() > 0.5


def test_a_certain_but_tiny_fault_is_minor(rng):
    x = rng.uniform(-1, 1, 90_000)
    y = x + 0.1 * x * x + (1 + 0.04 * x) * rng.normal(size=len(x))
    audit = ok.ols("y ~ x", {"x": x, "y": y}, vcov="classical").audit()
    assert audit["homoscedasticity"].tests["breusch_pagan"].p < 1e-10
    assert audit["linearity"].tests["reset"].p < 1e-10
    assert audit["homoscedasticity"].status == audit["linearity"].status == "minor"


def test_uneven_variance_matters_to_classical_errors_and_is_handled_by_robust_ones(rng):
    x = rng.uniform(1, 10, 500)
    data = {"x": x, "z": rng.normal(size=500), "y": x + x * x * rng.normal(size=500)}
    robust = ok.ols("y ~ z + x", data)
    assert robust.with_vcov("classical").audit()["homoscedasticity"].status == "matters"
    finding = robust.audit()["homoscedasticity"]
    assert (finding.status, finding.subject) == ("handled", "x")
    weighted = finding.remedies[0].apply()
    gain = np.median((weighted.se / robust.se)[1:])
    assert finding.measures["wls_se_ratio"] == pytest.approx(gain, abs=0.1) and gain < 0.5
    assert weighted.audit()["normality"].measures["coverage_lowest"] > 0.88


def test_a_cross_section_is_not_checked_for_order_but_its_columns_are_pointed_out(rng):
    data = pd.DataFrame({"x": np.sort(rng.normal(size=200)), "y": rng.normal(size=200)})
    data["sold"] = pd.date_range("2020-01-01", periods=200)
    data["shop"], data["storeId"] = rng.choice(list("abcdefgh"), 200), np.arange(200) // 10
    data["tags"] = [[1]] * 200
    finding = ok.ols("y ~ x", data).audit()["independence"]
    assert finding.status == "not_checked" and not finding.tests
    assert "`sold` looks like a time" in finding.message
    assert "`shop` and `storeId` look like groups" in finding.message


def test_a_repeated_time_is_explained_rather_than_raised(rng):
    data = {"x": rng.normal(size=50), "y": rng.normal(size=50), "t": np.arange(50) // 2}
    finding = ok.ols("y ~ x", data, time="t", vcov="HC3").audit()["independence"]
    assert finding.status == "not_checked" and "unit=" in finding.message


def test_a_lagged_response_is_not_excused_by_hac_errors(rng):
    data = {"y": autoregression(rng, 800, 1.2, -0.5)}
    fit = ok.ols("y ~ lag(y)", data, time=ok.ROW_ORDER, vcov="HAC")
    finding = fit.audit()["independence"]
    assert finding.status == "matters" and "lag(y, 2)" in finding.remedies[0].code
    assert finding.remedies[0].apply().audit()["independence"].status == "ok"


def test_a_confounded_estimate_is_never_passed(rng):
    hidden = rng.normal(size=2_000)
    data = {"x": hidden + rng.normal(size=2_000), "y": 2 * hidden + rng.normal(size=2_000)}
    finding = ok.ols("y ~ x", data).audit()["exogeneity"]
    assert finding.status == "untestable" and not finding.remedies
    assert 0.4 < finding.measures["robustness_value"] < 0.7


@pytest.mark.parametrize(("pull", "word"), [(0.03, "weak"), (1, "strong")])
def test_instrument_strength_is_reported(rng, pull, word):
    z, u, v = rng.normal(size=(3, 500))
    fit = ok.iv("y ~ 1 | x ~ z", {"z": z, "x": pull * z + u + v, "y": pull * z + 2 * u + v})
    finding = fit.audit()["exogeneity"]
    assert finding.message.startswith(f"The instruments are {word}")
    assert finding.measures["effective_f"] == fit.first_stage()["x"].effective_f


def test_instruments_that_move_two_columns_alike_are_weak(rng):
    z, w, u, v, e = rng.normal(size=(5, 1_000))
    data = {"z": z, "w": w, "a": z + w + u, "b": z + w + v, "y": u + v + e}
    finding = ok.iv("y ~ 1 | a + b ~ z + w", data).audit()["exogeneity"]
    assert finding.measures["effective_f"] > 100 and "are weak" in finding.message


@pytest.mark.parametrize(
    "terms", ["x + I(x^2)", "x + square", "x * z", "x + z + product", "C(g)", "g1 + g2 + z"]
)
def test_powers_products_and_dummies_of_one_thing_do_not_alarm(rng, terms):
    x, z = rng.uniform(20, 30, (2, 600))
    g = np.where(np.arange(600) < 6, 0, 1 + np.arange(600) % 2)
    data = {"x": x, "z": z, "g": g, "g1": g == 1, "g2": g == 2, "square": x * x, "product": x * z}
    fit = ok.ols(f"y ~ {terms}", data | {"y": rng.normal(size=600)})
    finding = fit.audit()["collinearity"]
    assert finding.status in ("ok", "minor") and finding.measures["max_vif"] < 1.1
    assert terms == "C(g)" or max(fit.vif().values()) > 10
    if terms in ("x + I(x^2)", "x * z"):
        centred = finding.remedies[0].apply()
        assert centred.rss == pytest.approx(fit.rss) and max(centred.vif().values()) < 1.1


def test_focus_judges_by_the_coefficients_that_are_asked_about(rng):
    treated, a, noise, e = rng.normal(size=(4, 2_000))
    data = {"treated": treated, "a": a, "b": a + 0.01 * noise, "y": treated + 0.5 * a * a + e}
    fit = ok.ols("y ~ treated + a + b", data)
    assert (
        mattering(fit.audit()) == mattering(fit.audit(["a", "b"])) == {"linearity", "collinearity"}
    )
    assert not mattering(fit.audit("treated"))
    assert fit.audit("b")["collinearity"].remedies[0].apply().names == ["Intercept", "treated", "b"]
    with pytest.raises(ok.OlskitError, match="Did you mean `treated`"):
        fit.audit("treatd")
    with pytest.raises(ok.OlskitError, match="focus is the name"):
        fit.audit(1)


def test_a_curve_in_a_control_matters_when_it_biases_the_coefficient_in_focus(rng):
    a, noise, e = rng.normal(size=(3, 2_000))
    data = {"treated": a * a + noise, "a": a, "y": a * a + e}
    finding = ok.ols("y ~ treated + a", data).audit("treated")["linearity"]
    assert finding.status == "matters" and "move `treated`" in finding.message
    assert abs(finding.remedies[0].apply().t["treated"]) < 3


def test_a_line_forced_through_the_origin_is_offered_an_intercept(rng):
    x = rng.uniform(1, 10, 200)
    finding = ok.ols("y ~ 0 + x", {"x": x, "y": 5 + x + rng.normal(size=200)}).audit()["linearity"]
    assert finding.status == "matters" and finding.remedies[0].code == 'fit.refit("y ~ x")'


X = [10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5]


@pytest.mark.parametrize(
    ("x", "y", "fault"),
    [
        (X, [8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68], set()),
        (X, [9.14, 8.14, 8.74, 8.77, 9.26, 8.1, 6.13, 3.1, 9.13, 7.26, 4.74], {"linearity"}),
        (X, [7.46, 6.77, 12.74, 7.11, 7.81, 8.84, 6.08, 5.39, 8.15, 6.42, 5.73], {"influence"}),
        (
            [8] * 7 + [19] + [8] * 3,
            [6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 12.5, 5.56, 7.91, 6.89],
            {"influence"},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
def test_anscombes_quartet_is_told_apart(x, y, fault):
    assert mattering(ok.ols("y ~ x", {"x": x, "y": y}).audit()) == fault


def test_rows_are_named_by_their_index_and_earlier_omissions_are_kept(rng):
    data = pd.DataFrame(rng.normal(size=(80, 2)), [f"site {i}" for i in range(80)], ["x", "y"])
    data.iloc[2], data.iloc[41] = np.nan, [6, 20]
    finding = ok.ols("y ~ x", data, drop_rows=[7]).audit()["influence"]
    assert "row 41 (site 41)" in finding.message and finding.rows == (41,)
    assert finding.remedies[-1].code == "fit.refit(drop_rows=[7, 41])"


@pytest.mark.parametrize("name", ["<script>$x$", "[red]\x1b[31m", 'a"); import os #', "it's `b`"])
def test_odd_column_names_stay_text(rng, name):
    x = rng.normal(size=200)
    fit = ok.ols("y ~ .", {name: x, "y": x * x + rng.normal(size=200)})
    audit = fit.audit()
    assert "\x1b" not in str(audit) and "<script>" not in audit._repr_html_()
    mended = eval(audit["linearity"].remedies[0].code, {"fit": fit, "ok": ok})
    assert mended.rss < fit.rss / 2
