"""A row with `freq` 3 is three rows, in every statistic."""

import numpy as np
import polars as pl
import pytest

import olskit as ok
from tests.oracles.stored import close, table

pytestmark = pytest.mark.filterwarnings("ignore:.*two-way variance is negative")

COUNTS = np.random.default_rng(0).integers(0, 4, 90)
COUNTED = table("survey.csv").with_columns(n=pl.Series(COUNTS))
REPEATED = COUNTED[np.repeat(np.arange(90), COUNTS)]
SCALARS = "nobs rank df_resid rss tss sigma r2 r2_adj r2_within f_stat f_p loglik aic bic"
RICH = "y ~ scale(x) * h + poly(z, 2) + ns(e1, 3) + g"
CALLS = [
    *((ok.ols, RICH, {"vcov": kind}) for kind in ("classical", "HC0", "HC1", "HC2", "HC3")),
    *((ok.ols, RICH, {"vcov": kind, "cluster": "school"}) for kind in ("CR1", "CR2", "CR3")),
    (ok.ols, "y ~ x + z", {"cluster": ["school", "town"]}),
    (ok.ols, "y ~ x + z", {"vcov": "DK", "time": "town", "lags": 2}),
    (ok.ols, "y ~ x + z | school:town", {"vcov": "HC3"}),
    (ok.ols, "y ~ x + z | school + town", {}),
    (ok.iv, "y ~ x | e1 ~ i1 + i2", {}),
    (ok.iv, "y ~ x | g | e1 ~ i1 + i2", {"vcov": "classical"}),
    (ok.gls, "y ~ x + g", {"variance": "x + h"}),
    (ok.ridge, RICH, {"alpha": [0.1, 3, 30]}),
    (ok.ridge, RICH, {"alpha": "gcv"}),
    (ok.lasso, RICH, {"folds": "fold", "alpha": [0.3, 0.1, 0.03]}),
]
LIKELIHOOD = ("loglik", "aic", "bic")
#: What an estimator may have no number for. Any other NaN is a fault.
LACKING = {
    ok.iv: (*LIKELIHOOD, "press"),
    ok.ridge: (*LIKELIHOOD, "p", "f_stat", "f_p"),
    ok.lasso: (*LIKELIHOOD, "se", "p", "f_stat", "f_p", "press"),
}


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("estimator", "formula", "options"), CALLS)
def test_every_estimator_counts_rows_as_repeats(estimator, formula, options, weights):
    fit = estimator(formula, COUNTED, freq="n", weights=weights, **options)
    expected = estimator(formula, REPEATED, weights=weights, **options)
    for name in ("coef", "se", "p", "press", "condition_number", *SCALARS.split()):
        lacking = name in LACKING.get(estimator, ())
        if not (lacking and np.isnan(np.array(getattr(expected, name), float)).all()):
            close(getattr(fit, name), getattr(expected, name))
    close(np.repeat(fit.residuals, COUNTS[fit.rows]), expected.residuals, atol=1e-12)
    close(fit.score(COUNTED, unseen="nan"), expected.score(REPEATED, unseen="nan"))
    close(list(fit.vif().values()), list(expected.vif().values()))
    if fit.alpha:
        close(fit.path, expected.path)
    if estimator is ok.iv:
        for name in ("wu_hausman", "overidentification"):
            close(getattr(fit, name).p, getattr(expected, name).p)
        close(fit.anderson_rubin(), expected.anderson_rubin())


@pytest.mark.parametrize("weights", [None, "w"])
def test_diagnostics_count_rows_as_repeats(weights):
    fit = ok.ols(RICH, COUNTED, freq="n", weights=weights)
    expected = ok.ols(RICH, REPEATED, weights=weights)
    repeated = np.repeat(fit.influence().drop("row").to_numpy(), COUNTS[fit.rows], axis=0)
    close(repeated, expected.influence().drop("row"), atol=1e-12)
    close(fit.predict(COUNTED, "prediction"), expected.predict(COUNTED, "prediction"))
    for kind in (1, 2, 3):
        close(fit.anova(kind).drop("term"), expected.anova(kind).drop("term"))
