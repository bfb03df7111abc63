"""Each job as a user of another library would do it. Imports are local, so that a whole process
pays only for the library that it uses: `python -m benchmarks.peers FEATURE PEER WIDTH FILE`."""

from functools import partial

import numpy as np

ALPHAS = np.geomspace(1e-2, 1e4, 30)
LASSO_ALPHA = 0.05
LAGS = 5
WINDOW = 60
GRADIENT_TOLERANCE = 1e-7  # for GLMs: the peers' default leaves about three digits


def fitted(inputs, *extra, weights=False, **options):
    import statsmodels.api as sm

    x, y, *rest = inputs.arrays(*extra, *"w" * weights)
    x = sm.add_constant(x)
    model = sm.WLS(y, x, rest[-1]) if weights else sm.OLS(y, x)
    if extra == ("g",):
        options = {"cov_type": "cluster", "cov_kwds": {"groups": rest[0]}}
    return model.fit(**options)


def statsmodels(inputs, *extra, **options):
    fit = fitted(inputs, *extra, **options)
    return np.append(fit.params, fit.bse)


def polars_ds_weighted(inputs):
    """Its `weights` option fails on polars 2, so the rows are scaled first."""
    import polars as pl

    root, names = pl.col("w").sqrt(), [*inputs.names, "w"]
    frame = inputs.polars("w").select(pl.col(*inputs.names, "y") * root, root)
    return polars_ds(inputs, frame, names, add_bias=False)


def polars_ds(inputs, frame=None, names=None, **options):
    import polars_ds as pds

    frame = inputs.polars() if frame is None else frame
    options = {"target": "y", "add_bias": True} | options
    report = frame.select(pds.lin_reg_report(*(names or inputs.names), **options))
    report = report.unnest(report.columns[0])
    return np.roll(report[:, 1:3].to_numpy(), 1, axis=0).T  # it puts the intercept last


def polars_ds_coefficients(inputs, **options):
    import polars_ds as pds

    solved = pds.lin_reg(*inputs.names, target="y", add_bias=True, singular_x_tol=0, **options)
    return np.roll(inputs.polars().select(solved).item().to_numpy(), 1)


def polars_ds_lasso(inputs):
    """It does not converge on the wide design."""
    return polars_ds_coefficients(inputs, l1_reg=LASSO_ALPHA) if inputs.width < 100 else None


def pyfixest(inputs, formula, *extra, estimator="feols", **options):
    import pyfixest as pf

    fit = getattr(pf, estimator)(
        formula, inputs.pandas(*extra), lean=True, copy_data=False, **options
    )
    return fit.coef()["x1"], fit.se()["x1"]


def absorbing(inputs, estimator="feols"):
    formula = f"{inputs.formula} | g + p"
    return pyfixest(inputs, formula, "g", "p", estimator=estimator, vcov={"CRV1": "g"})


def scikit_learn(inputs, name, sparse=True, **options):
    from sklearn import linear_model

    model = getattr(linear_model, name)(**options).fit(*inputs.arrays(sparse=sparse))
    return np.append(model.intercept_, model.coef_)


def lasso_path(inputs):
    """Alphas and folds that every contestant shares."""
    return np.geomspace(4, 0.004 if inputs.width < 1000 else 0.04, 100)


def lasso_cv(inputs, **options):
    from sklearn.linear_model import LassoCV
    from sklearn.model_selection import PredefinedSplit

    x, y, fold = inputs.arrays("fold", sparse=True)
    model = LassoCV(alphas=lasso_path(inputs), cv=PredefinedSplit(fold), **options).fit(x, y)
    return np.append(model.intercept_, model.coef_)


def ten_folds(inputs):
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import cross_val_predict

    x, y = inputs.arrays()
    found = (cross_val_predict(LinearRegression(), x[:, at:], y, cv=10) for at in (0, 1))
    return np.array([np.sqrt(np.mean((y - predicted) ** 2)) for predicted in found])


def influence(fit):
    """Without DFFITS and DFBETAS, for which statsmodels refits once for each row."""
    found = fit.get_influence()
    return found.cooks_distance[0], found.hat_matrix_diag, found.resid_studentized_internal


def vif(x):
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    return [variance_inflation_factor(x, j) for j in range(1, x.shape[1])]


def vif_alone(inputs):
    """It regresses each column on the others, which takes minutes for a wide design."""
    from statsmodels.api import add_constant

    return vif(add_constant(inputs.arrays()[0])) if inputs.width < 100 else None


def intervals(fit):
    return fit.get_prediction(fit.model.exog).conf_int(obs=True)[:, 0]


def anova(inputs):
    import statsmodels.formula.api as smf
    from statsmodels.stats.anova import anova_lm

    return anova_lm(smf.ols(inputs.formula, inputs.pandas()).fit(), typ=2)["sum_sq"]


def feasible_wls(inputs):
    import statsmodels.api as sm

    first = fitted(inputs)
    x, y = first.model.exog, first.model.endog
    weights = np.exp(-sm.OLS(np.log(first.resid**2), x[:, :2]).fit().fittedvalues)
    fit = sm.WLS(y, x, weights).fit(cov_type="HC1")
    return np.append(fit.params, fit.bse)


def autoregressive(inputs):
    import statsmodels.api as sm

    x, y = inputs.arrays()
    fit = sm.GLSAR(y, sm.add_constant(x), 1).iterative_fit(maxiter=10)
    return np.append(fit.params, fit.bse)


def spline(inputs):
    import statsmodels.formula.api as smf

    fit = smf.ols(inputs.formula + " + bs(w, df=6)", inputs.pandas("w")).fit()
    return fit.params["x1"], fit.bse["x1"]


def lagged(inputs):
    import polars as pl

    frame = inputs.polars("t").sort("t").with_columns(before=pl.col("y").shift()).slice(1)
    return polars_ds(inputs, frame=frame, names=[*inputs.names, "before"])


def diagnostics(inputs):
    from statsmodels.stats import diagnostic

    fit = fitted(inputs)
    x = fit.model.exog
    vif(x), fit.HC3_se, diagnostic.het_white(fit.resid, x), fit.get_influence().cooks_distance
    diagnostic.linear_reset(fit, 3, use_f=True)
    return diagnostic.het_breuschpagan(fit.resid, x)[0]


def glum(family, *data, **options):
    from glum import GeneralizedLinearRegressor

    options |= {"family": family, "alpha": 0, "gradient_tol": GRADIENT_TOLERANCE}
    fit = GeneralizedLinearRegressor(**options).fit(*data)
    return np.append(fit.intercept_, fit.coef_)


def glm_peers(family):
    """None but statsmodels gives standard errors."""
    name, options = {
        "binomial": ("LogisticRegression", {"C": np.inf}),
        "poisson": ("PoissonRegressor", {"alpha": 0}),
        "gamma": ("GammaRegressor", {"alpha": 0}),
    }[family]
    learn = partial(scikit_learn, name=name, tol=GRADIENT_TOLERANCE, max_iter=1000, **options)
    return {
        "scikit-learn": learn,
        "scikit-learn, Newton": partial(learn, solver="newton-cholesky"),
        "glum": lambda inputs: glum(family, *inputs.arrays(sparse=True)),
        "statsmodels": lambda inputs: _with_errors(fitted_glm(inputs, family)),
    }


def _with_errors(fit):
    return np.append(fit.params, fit.bse)


def with_constant(inputs):
    from statsmodels.api import add_constant

    x, y = inputs.arrays()
    return y, add_constant(x)


def fitted_glm(inputs, family, **options):
    import statsmodels.api as sm

    if family == "gamma":
        return sm.GLM(*with_constant(inputs), sm.families.Gamma(sm.families.links.Log())).fit()
    model = {"binomial": sm.Logit, "poisson": sm.Poisson, "negative": sm.NegativeBinomial}[family]
    return model(*with_constant(inputs)).fit(disp=0, maxiter=500, **options)


def polars_ds_logit(inputs):
    import polars_ds as pds

    job = pds.logistic_reg(*inputs.names, target="y", add_bias=True, tol=GRADIENT_TOLERANCE)
    return np.roll(inputs.polars().select(job).item().to_numpy(), 1)


def resistant(inputs, name):
    import statsmodels.api as sm

    return _with_errors(getattr(sm, name)(*with_constant(inputs)).fit())[: inputs.width + 1]


def groups(inputs):
    """Whole reports. The slopes on x1 are compared."""
    import polars_ds as pds

    each = pds.lin_reg_report(*inputs.names, target="y", add_bias=True).alias("report")
    reports = inputs.polars("store").group_by("store").agg(each).sort("store")["report"]
    return reports.list.first().struct.field("beta")


def responses(inputs):
    from sklearn.linear_model import LinearRegression

    x, *ys = inputs.arrays("z", "w")
    return LinearRegression().fit(x, np.column_stack(ys)).coef_[:, 0]


def polars_ds_responses(inputs):
    import polars_ds as pds

    job = pds.lin_reg(*inputs.names, target=["y", "z", "w"], add_bias=True, singular_x_tol=0)
    return [coef[0] for coef in inputs.polars("z", "w").select(job).item().values()]


def rolling(inputs):
    """Without errors or R². The last window's slopes are compared."""
    import polars_ds as pds

    job = pds.rolling_lin_reg(*inputs.names, target="y", window_size=WINDOW, add_bias=True)
    return inputs.polars().select(job).to_series()[-1]["coeffs"][:-1]


def average_slopes(inputs):
    found = fitted_glm(inputs, "binomial").get_margeff()
    return np.append(found.margeff, found.margeff_se)


def bootstrap(inputs):
    import pyfixest as pf

    fit = pf.feols(f"{inputs.formula} + w", inputs.pandas("w", "state"), vcov={"CRV1": "state"})
    return 1 + fit.wildboottest(param="w", reps=9999, seed=0)["Pr(>|t|)"]


if __name__ == "__main__":
    import json
    import sys

    from benchmarks.features import FEATURES
    from benchmarks.inputs import Inputs

    feature, peer, width, path = sys.argv[1:]
    answer = FEATURES[feature].peers[peer](Inputs("CSV", int(width), path, {}))
    print(json.dumps(None if answer is None else np.asarray(answer, float).ravel().tolist()))
