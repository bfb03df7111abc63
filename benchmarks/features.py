"""Every public feature as a job from data to answer, with the peers that can do it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.inputs import ARRAYS


@dataclass(frozen=True)
class Feature:
    ours: Callable  # (olskit, inputs) to numbers
    peers: dict[str, Callable]
    r: dict[str, str] = field(default_factory=dict)  # R code, with {terms} for the regressors
    flags: str | None = None  # for `olskit fit`, if its JSON holds the answer
    needs_formula: bool = False
    rtol: float = 1e-6
    most_cells: float = np.inf  # beyond this the peers take minutes
    most_columns: float = np.inf  # beyond this the job makes no sense, or no peer can do it
    response: str = "number"  # or another kind that `inputs.with_response` draws
    #: Peers that are raced only up to 20,000 × 12. Beyond, they are far behind the others.
    slow_peers: tuple[str, ...] = ()


def both(fit):
    return np.append(fit.coef, fit.se)


def first_slope(fit):
    return fit.coef["x1"], fit.se["x1"]


def plain(ok, inputs):
    return inputs.fit(ok.ols, vcov="classical")


def with_p(fit):
    """The default errors' degrees of freedom are found when p is first read."""
    return np.concatenate([fit.coef, fit.se, fit.p])


def slope_with_p(fit):
    return *first_slope(fit), fit.p["x1"]


def of_x1(fits):
    """Each fit's slope on x1, from the whole report."""
    report = fits.tidy()
    return np.asarray(report["coef"])[np.asarray(report["term"] == "x1")]


def responses(ok, inputs):
    if inputs.interface not in ARRAYS:
        return of_x1(ok.ols(f"c(y, z, w) ~ {inputs.terms}", inputs.held, vcov="classical"))
    ys = np.column_stack([inputs.vectors[name] for name in "yzw"])
    return of_x1(ok.ols(inputs.held, ys, vcov="classical"))


def rolling(ok, inputs):
    found = ok.rolling(inputs.formula, inputs.held, window=peers.WINDOW, time="t")
    return [np.asarray(found[f"coef[{name}]"])[-1] for name in inputs.names]


def average_slopes(ok, inputs):
    found = inputs.fit(ok.logit, vcov="classical").effects()
    return np.append(found["estimate"], found["se"])


def bootstrap(ok, inputs):
    """1 + p, so that the tolerance is on p itself. olskit also finds the interval."""
    return 1 + ok.ols(f"{inputs.formula} + w", inputs.held, cluster="state").bootstrap("w = 0").p


def glm(family, response, **more_peers):
    return Feature(
        lambda ok, i: both(i.fit(ok.glm, family=family, vcov="classical")),
        peers.glm_peers(family) | more_peers,
        flags=f"--family {family} --vcov classical",
        rtol=1e-4,
        response=response,
        slow_peers=("statsmodels",),
    )


def influence(fit):
    table = fit.influence()
    return table["cooks_d"], table["leverage"], table["std_resid"]


def iv_formula(inputs):
    return f"y ~ {' + '.join(inputs.names[1:])} | x1 ~ z"


def lasso_cv(ok, inputs):
    path = peers.lasso_path(inputs)
    return inputs.fit(ok.lasso, alpha=path, folds="fold", standardize=False).coef


def ten_folds(ok, inputs):
    """Two fits and their comparison, which should take at most four times two of "HC3"."""
    fits = [ok.ols(f"y ~ {' + '.join(inputs.names[at:])}", inputs.held) for at in (0, 1)]
    return np.asarray(ok.compare(*fits, cv=10).held_out["value"][:2])


def fixest(arguments, slope="x1"):
    return {"fixest": f"m <- feols({arguments}); c(coef(m)['{slope}'], se(m)['{slope}'])"}


FEATURES = {
    "OLS": Feature(
        lambda ok, i: both(plain(ok, i)),
        {"polars-ds": peers.polars_ds, "statsmodels": peers.statsmodels},
        flags="--vcov classical",
        slow_peers=("statsmodels",),
    ),
    "HC3": Feature(
        lambda ok, i: both(i.fit(ok.ols, vcov="HC3")),
        {
            "polars-ds": partial(peers.polars_ds, std_err="hc3"),
            "statsmodels": partial(peers.statsmodels, cov_type="HC3"),
        },
        slow_peers=("statsmodels",),
    ),
    "default errors": Feature(
        lambda ok, i: with_p(i.fit(ok.ols)),
        {
            "polars-ds": partial(peers.polars_ds, std_err="hc3"),
            "statsmodels": partial(peers.statsmodels, cov_type="HC3"),
        },
        flags="",
        slow_peers=("statsmodels",),
    ),
    # In the next three the peers give the textbook's errors, which cost less and differ.
    "default errors, clusters": Feature(
        lambda ok, i: slope_with_p(i.fit(ok.ols, cluster="g")),
        {"statsmodels": lambda i: peers.statsmodels(i, "g")[1]},
        {"fixest": "coef(feols(y ~ {terms}, d, cluster = ~g))['x1']"},
    ),
    "default errors, time": Feature(
        lambda ok, i: slope_with_p(i.fit(ok.ols, time="t")),
        {
            "statsmodels": lambda i: peers.statsmodels(
                i, cov_type="HAC", cov_kwds={"maxlags": peers.LAGS}
            )[1]
        },
    ),
    "default errors, fixed effects": Feature(
        lambda ok, i: slope_with_p(ok.ols(i.formula + " | g + p", i.held)),
        {"pyfixest": lambda i: peers.absorbing(i)[0]},
        {"fixest": "coef(feols(y ~ {terms} | g + p, d, cluster = ~g))['x1']"},
        slow_peers=("pyfixest",),
        needs_formula=True,
        rtol=1e-5,
    ),
    "WLS": Feature(
        lambda ok, i: both(i.fit(ok.ols, weights="w", vcov="classical")),
        {
            "polars-ds": peers.polars_ds_weighted,
            "statsmodels": partial(peers.statsmodels, weights=True),
        },
        flags="--weights w --vcov classical",
        slow_peers=("statsmodels",),
    ),
    "CR1": Feature(
        lambda ok, i: first_slope(i.fit(ok.ols, cluster="g", vcov="CR1")),
        {
            "statsmodels": lambda i: peers.statsmodels(i, "g")[1 :: i.width + 1],
            "pyfixest": lambda i: peers.pyfixest(i, i.formula, "g", vcov={"CRV1": "g"}),
        },
        fixest("y ~ {terms}, d, cluster = ~g"),
        "--cluster g --vcov CR1",
    ),
    "CR2": Feature(
        lambda ok, i: first_slope(i.fit(ok.ols, cluster="g", vcov="CR2")),
        {},
        {
            "estimatr": "m <- estimatr::lm_robust(y ~ {terms}, d, clusters = g); "
            "c(coef(m)['x1'], m$std.error['x1'])"
        },
        most_cells=1e6,
    ),
    "CR3": Feature(
        lambda ok, i: first_slope(i.fit(ok.ols, cluster="g", vcov="CR3")),
        {},
        {
            "sandwich": "m <- lm(y ~ {terms}, d); v <- sandwich::vcovCL(m, d$g, type = 'HC3', "
            "cadjust = FALSE); c(coef(m)['x1'], sqrt(v['x1', 'x1']))"
        },
        most_cells=1e6,
    ),
    "HAC": Feature(
        lambda ok, i: both(i.fit(ok.ols, time="t", lags=peers.LAGS)),
        {
            "statsmodels": partial(
                peers.statsmodels,
                cov_type="HAC",
                cov_kwds={"maxlags": peers.LAGS, "use_correction": True},
            )
        },
        flags=f"--time t --lags {peers.LAGS}",
    ),
    "Driscoll-Kraay": Feature(
        lambda ok, i: first_slope(i.fit(ok.ols, vcov="DK", time="p", lags=peers.LAGS)),
        {},
        fixest(f"y ~ {{terms}}, d, vcov = DK({peers.LAGS}) ~ p"),
    ),
    "Wald test": Feature(
        lambda ok, i: plain(ok, i).test("x1 = x2, x3 = 0").statistic,
        {"statsmodels": lambda i: peers.fitted(i).f_test("x1 = x2, x3 = 0").fvalue},
    ),
    "ANOVA": Feature(lambda ok, i: plain(ok, i).anova()["sum_sq"], {"statsmodels": peers.anova}),
    "VIF": Feature(
        lambda ok, i: list(plain(ok, i).vif().values()),
        {"statsmodels": peers.vif_alone},
        {"car": "car::vif(lm(y ~ {terms}, d))"},
        slow_peers=("statsmodels",),
    ),
    "influence": Feature(
        lambda ok, i: influence(plain(ok, i)),
        {"statsmodels": lambda i: peers.influence(peers.fitted(i))},
    ),
    "prediction intervals": Feature(
        lambda ok, i: plain(ok, i).predict(i.held, "prediction")["lower"],
        {"statsmodels": lambda i: peers.intervals(peers.fitted(i))},
    ),
    "ridge": Feature(
        lambda ok, i: i.fit(ok.ridge, alpha=10, standardize=False).coef,
        {
            "scikit-learn": partial(peers.scikit_learn, name="Ridge", alpha=10, tol=1e-8),
            "polars-ds": partial(peers.polars_ds_coefficients, l2_reg=10),
        },
        flags="--ridge 10 --no-standardize",
    ),
    "ridge, 30 alphas": Feature(
        lambda ok, i: i.fit(ok.ridge, alpha=peers.ALPHAS, standardize=False).coef,
        {
            "scikit-learn": partial(
                peers.scikit_learn, name="RidgeCV", sparse=False, alphas=peers.ALPHAS
            )
        },
        rtol=1e-4,  # neighbouring alphas can tie to the last digits
    ),
    "lasso": Feature(
        lambda ok, i: i.fit(ok.lasso, alpha=peers.LASSO_ALPHA, standardize=False).coef,
        {
            "scikit-learn": partial(peers.scikit_learn, name="Lasso", alpha=peers.LASSO_ALPHA),
            "polars-ds": peers.polars_ds_lasso,
        },
        flags=f"--lasso {peers.LASSO_ALPHA} --no-standardize",
        rtol=1e-2,  # the peers stop at their default tolerances
    ),
    "lasso, 10 folds": Feature(lasso_cv, {"scikit-learn": peers.lasso_cv}, rtol=1e-2),
    "feasible WLS": Feature(
        lambda ok, i: both(i.fit(ok.gls, variance="x1", vcov="HC1")),
        {"statsmodels": peers.feasible_wls},
        flags="--variance x1 --vcov HC1",
    ),
    "AR(1)": Feature(
        lambda ok, i: both(i.fit(ok.gls, ar=1, time="t", vcov="classical")),
        {"statsmodels": peers.autoregressive},
        flags="--ar 1 --time t --vcov classical",
        rtol=5e-2,  # GLSAR drops the first row, which shows at 100 rows
    ),
    "spline": Feature(
        lambda ok, i: first_slope(ok.ols(i.formula + " + bs(w, df=6)", i.held, vcov="classical")),
        {"statsmodels": peers.spline},
        fixest("y ~ {terms} + splines::bs(w, df = 6), d, vcov = 'iid'"),
        needs_formula=True,
    ),
    "lag": Feature(
        lambda ok, i: both(ok.ols(i.formula + " + lag(y)", i.held, time="t", vcov="classical")),
        {"polars-ds": peers.lagged},
        needs_formula=True,
    ),
    "fixed effects": Feature(
        lambda ok, i: first_slope(ok.ols(i.formula + " | g + p", i.held, vcov="CR1")),
        {"pyfixest": peers.absorbing},
        fixest("y ~ {terms} | g + p, d, cluster = ~g"),
        slow_peers=("pyfixest",),
        needs_formula=True,
        rtol=1e-5,
    ),
    "IV": Feature(
        lambda ok, i: first_slope(ok.iv(iv_formula(i), i.held, vcov="HC1")),
        {"pyfixest": lambda i: peers.pyfixest(i, iv_formula(i), "z", vcov="HC1")},
        fixest("y ~ {terms} - x1 | x1 ~ z, d, vcov = 'hetero'", "fit_x1"),
        needs_formula=True,
    ),
    "compare, 10 folds": Feature(
        ten_folds,
        {"scikit-learn": peers.ten_folds},
        needs_formula=True,
        rtol=0.25,  # the folds differ, which shows at 100 rows
        most_cells=1e7,
    ),
    "logit": glm("binomial", "event", **{"polars-ds": peers.polars_ds_logit}),
    "logit, default errors": Feature(
        lambda ok, i: slope_with_p(i.fit(ok.logit)),
        {"statsmodels": lambda i: peers.fitted_glm(i, "binomial", cov_type="HC0").params[1]},
        {"fixest": "coef(feglm(y ~ {terms}, d, 'binomial', vcov = 'hetero'))['x1']"},
        rtol=1e-4,
        response="event",
    ),
    "poisson": glm("poisson", "count"),
    "gamma": glm("gamma", "amount"),
    "negative binomial": Feature(
        lambda ok, i: both(i.fit(ok.glm, family="negative_binomial", vcov="classical")),
        {"statsmodels": lambda i: peers.fitted_glm(i, "negative").params[:-1]},
        {"fixest": "coef(fenegbin(y ~ {terms}, d))[1:2]"},
        rtol=1e-3,
        response="count",
    ),
    "poisson, fixed effects": Feature(
        lambda ok, i: first_slope(ok.poisson(i.formula + " | g + p", i.held, vcov="CR1")),
        {"pyfixest": lambda i: peers.absorbing(i, "fepois")[0]},
        {"fixest": "m <- fepois(y ~ {terms} | g + p, d, cluster = ~g); coef(m)['x1']"},
        needs_formula=True,
        rtol=1e-4,
        response="count",
        slow_peers=("pyfixest",),
    ),
    "Huber": Feature(
        lambda ok, i: both(i.fit(ok.robust, method="huber")),
        {"statsmodels": partial(peers.resistant, name="RLM")},
        {"rlm": "coef(MASS::rlm(y ~ {terms}, d))"},
        "--robust huber",
        rtol=1e-3,
        response="outliers",
        slow_peers=("statsmodels",),
    ),
    "MM": Feature(
        lambda ok, i: both(i.fit(ok.robust)),
        {},
        {"lmrob": "coef(robustbase::lmrob(y ~ {terms}, d))"},
        rtol=1e-4,
        most_cells=1e6,
        response="outliers",
    ),
    "quantile": Feature(
        lambda ok, i: both(i.fit(ok.quantile)),
        {"statsmodels": partial(peers.resistant, name="QuantReg")},
        {
            "rq": "coef(quantreg::rq(y ~ {terms}, data = d, "
            "method = if (nrow(d) > 100 * ncol(d)) 'pfn' else 'fn'))"
        },
        "--quantile 0.5",
        rtol=1e-2,  # statsmodels stops early
        response="outliers",
        slow_peers=("statsmodels",),
    ),
    "groups of 100": Feature(
        lambda ok, i: of_x1(i.fit(ok.ols, by="store", vcov="classical")),
        {"polars-ds": peers.groups},
        needs_formula=True,
        most_columns=50,
    ),
    "three responses": Feature(
        responses, {"polars-ds": peers.polars_ds_responses, "scikit-learn": peers.responses}
    ),
    "rolling": Feature(rolling, {"polars-ds": peers.rolling}, needs_formula=True, most_columns=50),
    "effects of a logit": Feature(
        average_slopes,
        {"statsmodels": peers.average_slopes},
        rtol=1e-4,
        most_columns=50,  # the peer holds rows × columns² numbers
        response="event",
    ),
    "bootstrap": Feature(
        bootstrap,
        {"pyfixest": peers.bootstrap},
        needs_formula=True,
        rtol=0.03,  # the draws differ
    ),
    "audit": Feature(
        lambda ok, i: i.fit(ok.ols).audit()["homoscedasticity"].tests["breusch_pagan"].statistic,
        {"statsmodels": peers.diagnostics},
        most_cells=1e6,
    ),
}
