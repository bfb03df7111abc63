import numpy as np
import polars as pl
import pytest
from sklearn import linear_model

import olskit as ok
from tests.oracles.stored import answers, close, each_case, rows_of, table

pytestmark = pytest.mark.filterwarnings("ignore:.*near a unit root")

SURVEY = table("survey.csv")
PENALTIES = answers("penalties")
RIDGE = PENALTIES.pop("ridge")
# nlme and arima difference their likelihoods, and so stop within about this of the maximum.
OPTIMISER = 2e-5


@each_case("autoregression")
def test_ar_errors_are_nlmes(case):
    data = rows_of(case)
    if "quarter" in data.columns:
        data = data.with_columns(t=4 * pl.col("year") + pl.col("quarter"))
    fit = ok.gls(case["formula"], data, **case["options"])
    close(fit.coef, case["coef"], OPTIMISER)
    close(fit.se, case["se"], OPTIMISER)
    # Under ML nlme's sigma divides by n, though its standard errors divide by n − k.
    divisor = fit.nobs if case["options"]["method"] == "ml" else fit.df_resid
    close(np.sqrt(fit.rss / divisor), case["sigma"], OPTIMISER)
    close(fit.ar_coef, case["ar_coef"], 0, OPTIMISER)
    close(fit.p, case["p"], 0, OPTIMISER)
    for name in ("loglik", "aic", "bic"):
        close(getattr(fit, name), case[name], 1e-10)


@pytest.mark.parametrize("order", [1, 2])
def test_forecasts_are_arimas(order):
    expected = answers("forecasts")[str(order)]
    fit = ok.gls("level ~ year", table("real/LakeHuron.csv"), ar=order, time="year")
    fit = fit.with_vcov("classical")
    years = {"year": np.arange(1973, 1979)}
    whole, mean = (fit.predict(years, interval) for interval in ("prediction", "confidence"))
    close(whole["fit"], expected["fit"], 0, OPTIMISER)
    # arima takes the coefficients as known, and divides the variance by n.
    noise = (whole["se"] ** 2 - mean["se"] ** 2) * fit.df_resid / fit.nobs
    close(noise.sqrt(), expected["se"], OPTIMISER)


def test_ridge_is_lm_ridge():
    path = ok.ridge(RIDGE["formula"], SURVEY, alpha=RIDGE["alpha"]).path
    close(path.drop("alpha", "df", "score"), RIDGE["coef"])


@pytest.mark.parametrize("case", PENALTIES.values(), ids=PENALTIES)
def test_lasso_path_and_its_cross_validation_are_glmnets(case):
    fit = ok.lasso(case["formula"], SURVEY, alpha=case["alpha"], folds="fold", **case["options"])
    close(fit.path[fit.names], case["coef"], 1e-6)
    if case["score"]:
        close(fit.path["score"], case["score"], 1e-6)


@pytest.mark.parametrize("shape", [(60, 8), (20, 50)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
def test_penalised_fits_are_scikit_learns(shape, weighted, intercept, l1_ratio):
    rng = np.random.default_rng(0)
    x = rng.normal(1, 1, shape) * rng.uniform(0.5, 3, shape[1])
    y = x[:, :3].sum(axis=1) + rng.normal(size=len(x))
    weights = rng.uniform(0.2, 4, len(x)) if weighted else None
    options = {"alpha": 0.3, "standardize": False, "weights": weights, "intercept": intercept}
    if l1_ratio:
        fit = ok.lasso(x, y, l1_ratio=l1_ratio, **options)
        peer = linear_model.ElasticNet(0.3, l1_ratio=l1_ratio, tol=1e-14, max_iter=10**6)
    else:
        fit, peer = ok.ridge(x, y, **options), linear_model.Ridge(0.3, solver="svd")
    peer.set_params(fit_intercept=intercept).fit(x, y, weights)
    tolerance = 1e-6 if l1_ratio else 1e-8
    close(fit.coef, [*[peer.intercept_] * intercept, *peer.coef_], tolerance)
    close(fit.predict(x + 1), peer.predict(x + 1), tolerance)
    close(fit.score(x + 1, y), peer.score(x + 1, y), tolerance)
