import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import olskit as ok
from tests.oracles.stored import close, table

SURVEY, PANEL = table("survey.csv"), table("panel.csv")


@pytest.mark.parametrize("formula", ["y ~ C(g, ref='c') * C(h, ref='v') * x", "y ~ 0 + g * h * x"])
@pytest.mark.parametrize("kind", [1, 2, 3])
def test_anova_does_not_depend_on_how_factors_are_coded(formula, kind):
    expected = ok.ols("y ~ g * h * x", SURVEY).anova(kind)
    close(ok.ols(formula, SURVEY).anova(kind).drop("term"), expected.drop("term"))


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
def test_an_empty_cell_costs_the_interaction_a_degree_of_freedom():
    fit = ok.ols("y ~ g * h", SURVEY.remove(g="c", h="v"), vcov="classical")
    rss = {right: fit.refit(f"y ~ {right}").rss for right in ("g", "h", "g + h")}
    expected = [rss["h"] - rss["g + h"], rss["g"] - rss["g + h"], rss["g + h"] - fit.rss]
    close(fit.anova(2)["sum_sq"][:3], expected)
    assert fit.anova(2)["df"][:3].to_list() == [2, 1, 1]
    with pytest.raises(ok.OlskitError, match="empty cell"):
        fit.anova(3)


@pytest.mark.parametrize(
    ("larger", "smaller"),
    [
        ("poly(x, 3) + z", "x"),
        ("x + z", "I(x + z)"),
        ("0 + g + x", "1"),
        ("x + z", "0 + I(x - z)"),
        ("ns(x, 3) + z | school", "x | school"),
        ("x + z | school + g", "I(x + z) | g + school"),
    ],
)
@pytest.mark.parametrize("weights", [None, "w"])
def test_nested_models_give_the_usual_f_whatever_their_names(larger, smaller, weights):
    fit = ok.ols(f"y ~ {larger}", SURVEY, vcov="classical", weights=weights)
    other = fit.refit(f"y ~ {smaller}")
    expected = (other.rss - fit.rss) / (other.df_resid - fit.df_resid) / fit.sigma**2
    close(fit.test(other).statistic, expected)


@pytest.mark.parametrize("other", ["y ~ e1", "y ~ log(z)", "y ~ x + z + e1", "e1 ~ x", "y ~ x | g"])
def test_models_that_are_not_nested_are_refused(other):
    with pytest.raises(ok.OlskitError, match="not nested"):
        ok.ols("y ~ x + z", SURVEY).test(ok.ols(other, SURVEY))


@pytest.mark.parametrize("options", [{}, {"sigma": SURVEY["w"]}])
def test_columns_that_only_share_a_name_are_not_taken_as_nested(options):
    x, y = SURVEY["x", "z", "e1"].to_numpy(), SURVEY["y"]
    estimator = ok.gls if options else ok.ols
    fit = estimator(x, y, **options)
    close(fit.test(estimator(x[:, :2], y, **options)).p, fit.p["x3"])
    with pytest.raises(ok.OlskitError, match="not nested"):
        fit.test(estimator(x[:, [0, 2]], y, **options))


@pytest.mark.parametrize("options", [{"variance": "x"}, {"ar": 1, "time": "t", "unit": "firm"}])
def test_nested_gls_models_are_tested_under_the_larger_ones_errors(options):
    fit = ok.gls("y ~ x + z", PANEL, **options)
    close(fit.test(fit.refit("y ~ x")).p, fit.p["z"])


def test_only_estimable_hypotheses_are_tested():
    with pytest.warns(ok.OlskitWarning):
        fit = ok.ols("y ~ x + z + total", SURVEY.with_columns(total=pl.col("x") + pl.col("z")))
    close(fit.test("x = z").p, ok.ols("y ~ x + z", SURVEY).test("x = z").p)
    for text in ("x = 0", "total = 0"):
        with pytest.raises(ok.OlskitError, match=r"not estimable, since total = x \+ z"):
            fit.test(text)


def test_redundant_equations_count_once_and_contradictions_are_refused():
    fit = ok.ols("y ~ x + z", SURVEY)
    close(fit.test("x = 1, z = 1, x = z").p, fit.test("x = z = 1").p)
    with pytest.raises(ok.OlskitError, match="contradict"):
        fit.test("x = 1, x = 2")


def test_joint_test_with_too_few_clusters_is_nan_with_a_note():
    fit = ok.ols("y ~ x + z + e1", SURVEY, cluster="g")
    joint = fit.test("x, z, e1")
    assert np.isnan([joint.statistic, joint.p, fit.f_stat]).all()
    assert "3 clusters" in joint.note
    assert any(joint.note in note for note in fit.notes)


def test_cr2_joint_test_takes_the_fewest_degrees_of_freedom():
    fit = ok.ols("y ~ x + z + e1", SURVEY, cluster="school", vcov="CR2")
    assert fit.test("x, z").df_resid == min(fit.test(name).df_resid for name in "xz")


@pytest.mark.parametrize(("clustered", "plain"), [("CR1", "HC1"), ("CR2", "HC2")])
def test_clusters_of_one_weighted_row_give_the_heteroscedastic_errors(clustered, plain):
    fit = ok.ols("y ~ x + g", SURVEY, weights="w", vcov=plain)
    close(fit.with_vcov(clustered, cluster=np.arange(90)).cov, fit.cov)


def test_the_audits_bandwidth_is_andrews_rule_on_each_slopes_score():
    rng = np.random.default_rng(0)
    z, x, y = np.apply_along_axis(np.convolve, 1, rng.normal(size=(3, 500)), 0.8 ** np.arange(30))
    fit = ok.ols(np.column_stack([x, 1e6 * z]), y, vcov="HAC", time=ok.ROW_ORDER)
    scores = (fit.pseudoinverse() * fit.residuals)[1:]
    rho = np.array([sm.OLS(score[1:], score[:-1]).fit().params[0] for score in scores])
    alpha = np.average((2 * rho / (1 - rho**2)) ** 2, weights=(1 - rho) ** -4)
    lags = fit.audit()["independence"].measures["hac_lags"]
    assert lags == int(1.1447 * (alpha * len(y)) ** (1 / 3)) > 5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(({"vcov": v, "cluster": [1] * len(PANEL)}, "2 clusters") for v in ("CR1", "CR2", "CR3")),
        ({"vcov": "HAC", "time": "t"}, "repeated .* pass unit="),
        ({"vcov": "HAC", "time": "t", "unit": "g", "lags": 1}, "repeated within a `g`"),
        ({"vcov": "HAC"}, "time="),
        ({"vcov": "DK", "time": [1] * len(PANEL), "lags": 1}, "2 periods"),
        ({"vcov": "CR2", "cluster": ["firm", "t"]}, "one-way"),
        ({"vcov": "HC1", "cluster": "firm"}, "ignore clusters"),
        ({"vcov": "HAC", "time": "t", "lags": -1}, "whole number"),
    ],
)
def test_covariance_that_cannot_be_had_is_refused(options, words):
    with pytest.raises(ok.OlskitError, match=words):
        ok.ols("y ~ x", PANEL, **options)
    with pytest.raises(ok.OlskitError, match=words):
        ok.ols("y ~ x", PANEL).with_vcov(**options)


@pytest.mark.parametrize("column", ["y", "x", "w"])
def test_data_changed_since_the_fit_is_refused(column):
    data = {name: SURVEY[name].to_numpy().copy() for name in "yxw"}
    fit = ok.ols("y ~ x", data, weights="w")
    data[column][17] += 1e-3
    for ask in (lambda: fit.residuals, fit.influence, lambda: fit.with_vcov("HC1")):
        with pytest.raises(ok.OlskitError, match="changed since the fit"):
            ask()
