"""Importance against fits that leave each variable out."""

import polars as pl
import pytest

import olskit as ok
from tests.oracles.stored import close
from tests.results.effects.test_averages import DATA

WITHOUT = {"x": "z + g", "z": "poly(x, 2) + g", "g": "poly(x, 2) * z"}
TERMS = "poly(x, 2) * z + g"


@pytest.mark.parametrize(
    ("estimator", "options"),
    [(ok.ols, {}), (ok.ols, {"vcov": "classical"}), (ok.poisson, {}), (ok.ridge, {"alpha": 3.0})],
)
def test_the_loss_is_that_of_a_fit_without_the_variable(estimator, options):
    fit = estimator(f"count ~ {TERMS}", DATA, weights="w", **options)
    found = fit.importance()
    assert found["r2_lost"].is_sorted(descending=True)
    for name, df, lost, _, p in found.rows():
        smaller = fit.refit(f"count ~ {WITHOUT[name]}")
        close(lost, fit.r2 - smaller.r2, 1e-6)
        assert df == len(fit.names) - len(smaller.names)
        if estimator is ok.ols:
            close(p, fit.test(smaller).p, 1e-7)


def test_a_quantile_fit_loses_a_share_of_its_objective():
    def objective(terms):
        return abs(ok.quantile(f"y ~ {terms}", DATA).residuals).sum()

    for name, lost in ok.quantile(f"y ~ {TERMS}", DATA).importance()["variable", "r2_lost"].rows():
        close(lost, (objective(WITHOUT[name]) - objective(TERMS)) / objective("1"))


def test_a_factor_that_stands_for_the_intercept_leaves_it_behind():
    first, second = (ok.ols(f"y ~ {t} + x", DATA).importance() for t in ("g", "0 + g"))
    close(first.drop("variable"), second.drop("variable"))


def test_a_single_hypothesis_shows_its_estimate_and_interval():
    fit = ok.ols("y ~ x + z", DATA)
    test, expected = fit.test("x - 2 * z = 0.1"), fit.estimate("x - 2 * z - 0.1")
    close([test.estimate, test.se, test.p, test.lower, test.upper], expected.row(0)[1:])
    assert f"estimate {test.estimate:.5g}, 95% interval {test.lower:.5g} to" in repr(test)
    assert "estimate" not in repr(fit.test("x = 0, z = 0"))


def test_calendar_periods_are_before_the_reference_unless_one_is_named():
    fit = ok.ols("y ~ t + i(firm, t, ref=3) + C(firm)", DATA)
    names = [name for name in fit.names if name.startswith("i(")]
    close(fit.pretrend_test().p, fit.test(names[:3]).p)
    close(fit.pretrend_test(before=6).p, fit.test(names[:5]).p)


def test_units_that_are_never_treated_are_at_no_period():
    data = DATA.with_columns(since=pl.when(pl.col("t") == 1).then(pl.col("firm") - 4))
    fit = ok.ols("y ~ i(since, ref=[-1, 'never'], missing='never')", data)
    close(fit.pretrend_test().p, fit.test([name for name in fit.names if "[-" in name[-4:]]).p)
