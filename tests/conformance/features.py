"""Each feature as a function of the data alone."""

from functools import partial

import olskit as ok

MODEL = "y ~ x + v + kind"
PANEL_ORDER = {"time": "year", "unit": "firm"}


def _tables(data):
    fit = ok.ols("y ~ x * kind + v + d", data)
    return fit.vif(), fit.anova(1), fit.anova(2), fit.test("x = d, v = 0"), fit.press


def _instrumented(data):
    fit = ok.iv("y ~ x + kind | d ~ z + z2", data, weights="w")
    return fit, fit.wu_hausman, fit.overidentification, fit.anderson_rubin()


def _absorbed(data):
    fit = ok.ols("y ~ x + v | firm + year", data)
    return fit, fit.fixed_effects()


def _penalised(estimator, data, **options):
    fit = estimator("y ~ x + v + d + z + kind", data, **options)
    return fit, fit.path["score"].to_list()


def _revised(data):
    fit = ok.ols("y ~ x + d", data, vcov="classical")
    return fit.with_vcov(cluster="firm"), fit.refit("y ~ x + z"), fit.score(data)


FEATURES = {
    **{
        vcov: partial(ok.ols, MODEL, vcov=vcov)
        for vcov in ("classical", "HC0", "HC1", "HC2", "HC3")
    },
    "weights": partial(ok.ols, MODEL, weights="w"),
    "freq": partial(ok.ols, MODEL, freq="count"),
    "qr": partial(ok.ols, MODEL, solver="qr"),
    "svd": partial(ok.ols, "y ~ x + d + I(x + d)", solver="svd"),
    "aliased": partial(ok.ols, "y ~ x + firm + C(part) + stamp"),
    "drop_rows": partial(ok.ols, MODEL, drop_rows=[0, 60, 170]),
    "learned": partial(
        ok.ols, "y ~ poly(x, 3) + center(d):kind + scale(log(v)) + C(part)", weights="w"
    ),
    "splines": partial(ok.ols, "y ~ bs(x, df=5) + ns(scale(v), df=3)"),
    "CR1": partial(ok.ols, MODEL, cluster="firm", weights="w"),
    "two_way": partial(ok.ols, "y ~ x + d", cluster=["firm", "year"]),
    "CR2": partial(ok.ols, MODEL, cluster="year", vcov="CR2"),
    "CR3": partial(ok.ols, MODEL, cluster="year", vcov="CR3"),
    "ridge": partial(_penalised, ok.ridge, weights="w"),
    "ridge_gcv": partial(_penalised, ok.ridge, alpha="gcv"),
    "lasso": partial(_penalised, ok.lasso),
    "elastic_net": partial(_penalised, ok.lasso, l1_ratio=0.5, folds="fold", weights="w"),
    "feasible_wls": partial(ok.gls, MODEL, variance="x + log(v)"),
    "iv": _instrumented,
    "absorbed": _absorbed,
    "absorbed_hc3": partial(ok.ols, "y ~ x + v | firm", vcov="HC3", weights="w"),
    "absorbed_singletons": partial(ok.ols, "y ~ x | kind:year + firm", cluster="fold"),
    "absorbed_iv": partial(ok.iv, "y ~ x | firm | d ~ z"),
    "tables": _tables,
    "revised": _revised,
    "lags": partial(ok.ols, "y ~ lag(y) + lag(v, 9) + diff(x)", **PANEL_ORDER),
    "HAC": partial(ok.ols, MODEL, vcov="HAC", lags=9, **PANEL_ORDER),
    "HAC_auto": partial(ok.ols, MODEL, vcov="HAC", time=ok.ROW_ORDER),
    "DK": partial(ok.ols, MODEL, vcov="DK", lags=2, **PANEL_ORDER),
    "AR": partial(ok.gls, MODEL, ar=1, **PANEL_ORDER),
    "AR2_reml": partial(ok.gls, "y ~ x + d", ar=2, method="reml", **PANEL_ORDER),
    "prais": partial(ok.gls, MODEL, ar=1, method="prais", **PANEL_ORDER),
}
