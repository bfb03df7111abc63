"""Every kind of fit, and the questions put to some, each as a function of the data alone."""

import numpy as np
import polars as pl

import olskit as ok
from tests.kinds import KINDS, ON_ANY_BACKEND, PANEL, faulty, fit


def _untidy():
    """The kinds' data, with what chunks can get wrong: gaps, drift, zero weights, a late level."""
    frame = faulty().filter(pl.col("t") < 15).fill_nan(None)
    row, count = pl.int_range(pl.len()), len(frame)
    return frame.with_columns(
        b=pl.when(row % 23 != 5).then(pl.col("b") + row / 60),
        w=pl.when(row % 31 != 7).then("w").otherwise(0),
        g=pl.when(row < count - 4).then("g").otherwise(pl.lit("o")),  # the reference, seen last
        twin=pl.col("twin") + pl.col("z2"),  # hard problems have a test of their own
        firm=pl.format("f{}", pl.col("firm") + 10),
        stamp=1.7e9 + 3600 * np.random.default_rng(0).permutation(count),
        part=row * 3 // count,
    ).filter(~row.is_in([20, 21, 100]))


UNTIDY = _untidy()


def _tables(data):
    fit = ok.ols("y ~ b * g + a + z", data)
    terms = [fit.anova(type)[:-1] for type in (1, 2)]  # the residuals' row has no test
    return fit.vif(), terms, fit.test("b = z, a = 0"), fit.press


def _instrument_tests(data):
    fit = ok.iv("y ~ a + g | x ~ z + z2", data, weights="w")
    return fit, fit.wu_hausman, fit.overidentification, fit.anderson_rubin()


def _asked_again(data):
    fit = ok.ols("y ~ a + b", data, vcov="classical")
    return fit.with_vcov(cluster="firm"), fit.refit("y ~ a + z"), fit.score(data)


def _prediction_intervals(data):
    weighted = ok.ols("I(y * a) ~ a + b + g", data, weights="w")
    absorbed = ok.ols("I(y * a) ~ a + b | firm", data)
    new = UNTIDY.filter(pl.col("w") > 0).drop_nulls()[:20]
    return [model.predict(new, "prediction") for model in (weighted, absorbed)]


def _formula_functions(data):
    terms = "impute(b) + lead(a, 2) + C(g, Sum, min_count=10) + i(f, z, ref=[0, 2]) + sin(pi * a)"
    return ok.ols(f"y ~ {terms}", data, where="z2 > -1 | g == 'q'", vcov="classical", **PANEL)


def _by_variable(data):
    fit = ok.ols(
        "y ~ lag(a) * z2 + g + impute(b) + I(z > 0)", data, weights="w", vcov="HC1", **PANEL
    )
    grouped = fit.effects(by="part", where="z2 > -1", at={"z": [-1, 1]})
    return grouped, fit.effects("g", kind="ratio", data=data), fit.means("z2")


FEATURES = {name: KINDS[name].fit for name in ON_ANY_BACKEND} | {
    "tables": _tables,
    "by variable": _by_variable,
    "formula functions": _formula_functions,
    "instrument tests": _instrument_tests,
    "prediction intervals": _prediction_intervals,
    "asked again": _asked_again,
    "fixed effects": lambda data: fit("absorbed twice", data).fixed_effects(),
    "nested factors": lambda data: ok.ols("y ~ b + firm + C(part) + stamp", data),
    "lag longer than a chunk": lambda data: ok.ols("y ~ lag(b, 9)", data, **PANEL),
    "knots of a learned column": lambda data: ok.ols("y ~ ns(scale(b), df=3)", data),
    "variance of two terms": lambda data: ok.gls("y ~ a + g", data, variance="b + log(a)"),
}
