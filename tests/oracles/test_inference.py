import numpy as np
import polars as pl
import pytest

import olskit as ok
from tests.oracles.stored import answers, close, each_case, table

SURVEY = table("survey.csv")


def fitted(case, vcov="classical"):
    return ok.ols(case["formula"], SURVEY, vcov=vcov, **case["options"])


@each_case("inference")
def test_measures_of_fit_are_rs(case):
    fit = fitted(case)
    close([getattr(fit, name) for name in case["scalars"]], list(case["scalars"].values()))


@each_case("inference")
@pytest.mark.parametrize("vcov", ["classical", "HC3"])
def test_hypotheses_and_nested_models_are_tested_as_in_car_and_lmtest(case, vcov):
    fit = fitted(case, vcov)
    written = fit.test("g[T.b] = g[T.c], 2*x - h[T.v] = 0.5")
    nested = fit.test(fit.refit("y ~ x + g"))
    close([written.statistic, written.p], case[vcov]["hypothesis"])
    close([nested.statistic, nested.p], case[vcov]["nested"])


@each_case("inference")
@pytest.mark.parametrize("kind", [1, 2, 3])
def test_anova_is_cars(case, kind):
    found = fitted(case).anova(kind)[:-1]
    for column, expected in case["anova"][kind - 1].items():
        close(found[column], expected)


@each_case("inference")
def test_robust_anova_is_cars(case):
    close(fitted(case, "HC3").anova(3)["f"][:-1], case["robust_anova_3"]["f"])


@each_case("inference")
def test_generalised_vif_is_cars(case):
    close(list(fitted(case).vif().values()), case["vif"])


@each_case("inference")
def test_influence_is_rs(case):
    fit = fitted(case)
    found = fit.influence()[:6]
    for column, expected in case["influence"].items():
        close(found[column], expected)
    close(found[[f"dfbetas[{name}]" for name in fit.names]], case["dfbetas"], atol=1e-13)


@each_case("inference")
@pytest.mark.parametrize("interval", ["confidence", "prediction"])
def test_intervals_are_rs(case, interval):
    new = SURVEY[:6].with_columns(pl.col("x") + 1, pl.col("z") * 2)
    close(fitted(case).predict(new, interval, 0.9)["fit", "lower", "upper"], case[interval])


@pytest.mark.parametrize(("term", "case"), answers("bases").items(), ids=answers("bases"))
def test_bases_are_rs_inside_and_beyond_the_data(term, case):
    fit = ok.ols(f"y ~ {term}", SURVEY)
    new = {"x": [-4, -1, 0, 0.5, 4], "z": [0.1, 0.7, 1, 2, 6], "h": list("uvuvv")}
    close(np.array(fit.design_matrix()[:5]), case["rows"], atol=1e-13)
    close(fit.coef, case["coef"])
    close(fit.predict(new), case["predicted"])
