"""Generalised linear models give the answers of glm, glm.nb, sandwich and fixest."""

from functools import partial

import pytest

import olskit as ok
from tests.oracles import stored
from tests.oracles.stored import each_case, rows_of

pytestmark = pytest.mark.filterwarnings("ignore:The variance is")
close = partial(stored.close, rtol=1e-7)


def classical(case):
    return ok.glm(case["formula"], rows_of(case), vcov="classical", **case["options"])


@each_case("glm")
def test_estimates_and_measures_are_those_of_summary_glm(case):
    fit = classical(case)
    close(fit.coef, case["coef"])
    close(fit.p, case["p"], rtol=1e-5)
    for name, value in case["measures"].items():
        close(getattr(fit, name), value)
    if case["theta"]:
        close(fit.theta, case["theta"])


@each_case("glm")
def test_named_covariances_are_those_of_sandwich(case):
    fit = classical(case)
    for name, se in case["se"].items():
        close(fit.with_vcov(name).se, se)
    close(fit.with_vcov("CR1", cluster="firm").se, case["CR1"])
    close(fit.with_vcov("HAC", time=ok.ROW_ORDER, lags=3).se, case["HAC"])


@each_case("glm")
def test_predictions_residuals_and_influence_are_those_of_r(case):
    fit = classical(case)
    table = fit.predict(rows_of(case)[:8], "confidence")
    close(table["fit"], case["fit"])
    close(fit.fitted[:8], case["fit"])
    close(table["se"], case["fit_se"])
    close(fit.residuals[:8], case["residuals"]["response"])
    for kind, values in case["residuals"].items():
        close(fit.residuals_of(kind)[:8], values)
    for name, values in case["influence"].items():
        if name != "student_resid" or not case["theta"]:  # there R estimates a dispersion as well
            close(fit.influence()[name][:8], values)


@each_case("glm")
def test_the_analysis_of_deviance_is_that_of_r(case):
    table = classical(case).anova(1)[:-1]
    close(table["deviance"], case["anova"]["deviance"])
    close(table["p"], case["anova"]["p"], rtol=1e-5)


@each_case("glm_absorbed")
def test_absorbed_fits_are_those_of_fixest(case):
    fit = ok.glm(case["formula"], rows_of(case), family=case["family"], vcov="CR1")
    close(fit.coef, case["coef"])
    close(fit.se, case["CR1"])
    close([fit.deviance, fit.loglik], [case["deviance"], case["loglik"]])
    close(fit.fitted[:8], case["fit"])
    close(fit.predict(rows_of(case)[:8]), case["fit"])
