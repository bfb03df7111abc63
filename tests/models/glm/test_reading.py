"""What is asked of a fitted GLM is right for its family, or is refused."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import olskit as ok
from tests.models.glm.test_fitting import CLASSICAL, outcomes

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning", "error::RuntimeWarning")
MODELS = {
    "count": {"family": "poisson"},
    "spread": {"family": "negative_binomial"},
    "amount": {"family": "gamma"},
    "events": {"family": "binomial", "trials": "m"},
    "yes": {"family": "binomial"},
}


def test_a_nested_fit_is_tested_by_its_likelihood_ratio():
    large, small = (ok.logit(f"yes ~ {terms}", outcomes()) for terms in ("poly(x, 2) + z", "x"))
    ratio, test = 2 * (large.loglik - small.loglik), large.test(small)
    assert (test.statistic, test.df, test.p) == approx((ratio, 2, stats.chi2.sf(ratio, 2)))
    for other in (ok.logit("yes ~ I(x^3)", outcomes()), ok.logit("yes ~ x", outcomes()[1:])):
        with pytest.raises(ok.OlskitError, match="not nested"):
            large.test(other)


def test_repeating_the_rows_does_not_change_which_models_are_nested():
    data = pl.DataFrame(outcomes()).with_columns(n=10**9)
    large, inside, near = (
        ok.logit(f"yes ~ {terms}", data, freq="n")
        for terms in ("poly(x, 2)", "x", "I(x + x^3 / 1e4)")
    )
    assert large.lr_test(inside).statistic == approx(inside.deviance - large.deviance)
    with pytest.raises(ok.OlskitError, match="not nested"):
        large.lr_test(near)


def test_robust_errors_make_it_a_wald_test_unless_the_ratio_is_asked_for():
    large, small = (ok.poisson(f"spread ~ {terms}", outcomes()) for terms in ("x + z", "x"))
    assert large.test(small).p == approx(large.p["z"])
    assert large.lr_test(small).statistic == approx(small.deviance - large.deviance)
    table = large.anova()
    assert table["p"][1] == approx(large.p["z"])
    assert table["deviance"][1] == approx(small.deviance - large.deviance)
    for pair in (
        (large, ok.ols("spread ~ x", outcomes())),
        (ok.ols(large.formula, outcomes()), small),
    ):
        with pytest.raises(ok.OlskitError, match="not nested"):
            pair[0].test(pair[1])


def test_exponentiating_gives_a_tables_odds_ratio_and_woolfs_interval():
    data = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [30, 10, 15, 25]}
    row = ok.logit("y ~ x", data, freq="n", **CLASSICAL).tidy(exponentiate=True).row(1, named=True)
    half = stats.norm.isf(0.025) * np.sqrt(1 / 30 + 1 / 10 + 1 / 15 + 1 / 25)
    assert [row["coef"], row["lower"], row["upper"]] == approx(5 * np.exp([0, -half, half]))


@pytest.mark.parametrize("y", MODELS)
def test_prediction_intervals_stay_in_range_and_cover(y):
    data = outcomes(6_000)
    table = ok.glm(f"{y} ~ x + z", data[:3_000], **MODELS[y]).predict(data[3_000:], "prediction")
    seen = (data[y] / data["m"] if y == "events" else data[y].cast(float))[3_000:]
    covered = seen.is_between(table["lower"] - 1e-12, table["upper"] + 1e-12).mean()
    assert table["lower"].min() >= 0 and 0.935 < covered <= (0.965 if y == "amount" else 1)


def test_with_a_well_known_mean_they_are_the_familys_quantiles():
    data = outcomes().with_columns(n=10**9, many=pl.col("m") * 9)
    fit = ok.poisson("I(9 * count) ~ x", data, freq="n", **CLASSICAL)
    table = fit.predict(data, "prediction", 0.9)
    assert table["lower"].to_list() == stats.poisson.ppf(0.05, table["fit"]).tolist()
    assert table["upper"].to_list() == stats.poisson.ppf(0.95, table["fit"]).tolist()
    fit = ok.logit("events ~ x", data, trials="many", freq="n", **CLASSICAL)
    table = fit.predict(data, "prediction", 0.9)
    expected = stats.binom.ppf(0.95, data["many"], table["fit"])
    assert (table["upper"] * data["many"]).to_numpy() == approx(expected)


def test_a_poisson_interval_follows_overdispersed_counts():
    data = outcomes(6_000)
    table = ok.poisson("spread ~ x + z", data).predict(data, "prediction")
    assert (data["spread"] > table["upper"]).mean() < 0.025


@pytest.mark.parametrize("y", MODELS)
def test_quantile_residuals_are_normal_under_the_right_family(y):
    fit = ok.glm(f"{y} ~ x + z", outcomes(6_000), **MODELS[y])
    assert stats.kstest(fit.residuals_of("quantile"), "norm").pvalue > 0.01


def test_and_are_not_under_the_wrong_one():
    fit = ok.poisson("spread ~ x + z", outcomes(6_000))
    assert stats.kstest(fit.residuals_of("quantile"), "norm").pvalue < 1e-6


def test_no_formula_of_least_squares_is_inherited():
    fit = ok.poisson("amount ~ x + z", outcomes())
    assert np.isnan([fit.rss, fit.tss, fit.sigma, fit.r2_adj, fit.press]).all()
    for ask in (
        lambda: fit.projection,
        fit.pseudoinverse,
        lambda: fit.update(outcomes()),
        lambda: fit.predict(outcomes(), "prediction"),
        lambda: fit.residuals_of("quantile"),
        lambda: fit.plot("qq"),
        lambda: fit.plot("sensitivity"),
    ):
        with pytest.raises(ok.OlskitError):
            ask()


@pytest.mark.parametrize("formula", ["count ~ x + z", "count ~ x + z | a"])
def test_plots_show_pearson_residuals_against_the_linear_predictor(formula):
    fit = ok.poisson(formula, outcomes())
    points = max((c.get_offsets() for c in fit.plot("residuals").axes[0].collections), key=len)
    points = np.asarray(points)
    assert np.sort(points[:, 0]) == approx(np.sort(np.log(fit.fitted)))
    assert np.sort(points[:, 1]) == approx(np.sort(fit.residuals_of("pearson")))


@pytest.mark.parametrize(
    "kind", [None, "partial", "added_variable", "cooks", "coefficients", "vif"]
)
def test_a_logit_can_be_plotted(kind):
    assert ok.logit("yes ~ x + z", outcomes()).plot(kind).axes
