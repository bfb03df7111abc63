"""Effects, means and functions of coefficients against marginaleffects, emmeans, car and fixest."""

import polars as pl
import pytest

import olskit as ok
from tests.oracles.stored import close, each_case, table

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")

CALLS = {
    "slope": lambda fit: fit.effects("x"),
    "size": lambda fit: fit.effects("size"),
    "factor": lambda fit: fit.effects("g"),
    "binary": lambda fit: fit.effects("late"),
    "by": lambda fit: fit.effects("x", by="g"),
    "means": lambda fit: fit.means("g"),
    "at": lambda fit: fit.means("x", at={"x": [-1, 0.5]}),
    "ratio": lambda fit: fit.effects("g", kind="ratio"),
    "unit_ratio": lambda fit: fit.effects("x", kind="ratio"),
    "elasticity": lambda fit: fit.effects("x", kind="elasticity"),
    "link": lambda fit: fit.effects("x", scale="link"),
}


def fitted(case):
    data = table("outcomes.csv").with_columns(late=1 * (pl.col("year") > 2), size=pl.col("z").exp())
    weights = "w" if case["weights"] else None
    return getattr(ok, case["estimator"])(case["formula"], data, weights=weights, vcov="classical")


@each_case("effects")
def test_effects_and_means_are_those_of_marginaleffects(case):
    fit = fitted(case)
    for name, expected in case["calls"].items():
        found = CALLS[name](fit)
        for column, values in expected.items():
            close(found[column], values, 1e-6)


@each_case("elasticities")
def test_weighted_elasticities_are_those_of_marginaleffects(case):
    found = fitted(case).effects("size", kind="elasticity")
    close(found["estimate"], [case["estimate"]], 1e-6)
    close(found["se"], [case["se"]], 1e-5)  # theirs is a difference of a difference


@each_case("pairs")
def test_pairs_of_means_are_those_of_emmeans(case):
    found = fitted(case).means("year", pairwise=True, scale="link")
    found = found[[found["contrast"].to_list().index(name) for name in case["contrast"]]]
    for column in ("estimate", "se", "p"):
        close(found[column], case[column], 1e-6)
    close(
        found["upper"] - found["lower"], pl.Series(case["upper"]) - pl.Series(case["lower"]), 1e-6
    )


@each_case("pairs")
def test_functions_of_coefficients_are_those_of_car(case):
    found = fitted(case).estimate(["-x / (2 * I(x^2))", "exp(Intercept + x) / sqrt(1 + I(x^2)^2)"])
    for column, values in case["delta"].items():
        close(found[column], values, 1e-6)


@each_case("staggered")
def test_cohorts_averaged_by_time_since_treatment_are_sunab(case):
    data, weights = table("staggered.csv"), "w" if case["weights"] else None
    formula = "y ~ i(since, ever, ref=-1):C(cohort) | firm + year"
    fit = ok.ols(formula, data, weights=weights, vcov="CR1")
    path = fit.effects("ever", by="since", where="ever == 1 & since != -1")
    close(path["estimate"], case["estimate"], 1e-6)
    close(path["se"], case["se"], 1e-6)
    close(fit.effects("ever", where="since >= 0").row(0)[2:4], case["overall"], 1e-6)


@each_case("staggered")
def test_the_periods_before_are_tested_as_by_fixest(case):
    data, weights = table("staggered.csv"), "w" if case["weights"] else None
    fit = ok.ols("y ~ i(since, ever, ref=-1) | firm + year", data, weights=weights, vcov="CR1")
    test = fit.pretrend_test()
    close([test.statistic, test.df], case["before"], 1e-6)


def test_an_elasticity_under_a_log_link_is_the_coefficient_times_the_mean():
    data = table("outcomes.csv")
    fit, mean = ok.poisson("count ~ z + g", data), data["z"].mean()
    found = fit.effects("z", kind="elasticity").row(0)[2:4]
    close(found, [fit.coef["z"] * mean, fit.se["z"] * abs(mean)])
