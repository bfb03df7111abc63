"""One data set with every fault in it, and every kind of fit to it."""

from functools import cache

import numpy as np
import polars as pl
import scipy.sparse
from scipy.signal import lfilter

import olskit as ok

ROWS = 360


@cache
def faulty():
    rng = np.random.default_rng(7)
    t, firm = np.arange(ROWS) % 30, np.arange(ROWS) // 30
    a, b, z = rng.uniform(1, 9, ROWS), rng.normal(size=ROWS), rng.normal(size=ROWS)
    g = rng.choice(["p", "q", "r"], ROWS)
    errors = lfilter([1], [1, -0.6], rng.normal(size=ROWS)) * a / 3
    y = 30 + 0.4 * a * a + b + 2 * (g == "q") + rng.normal(size=12)[firm] + errors
    y[17] += 25
    b[5] = np.nan
    columns = {"y": y, "a": a, "b": b, "g": g, "t": t, "firm": firm, "z": z}
    return pl.DataFrame(
        columns
        | {"twin": 2 * a + 0.01 * z, "x": z + errors / 2, "z2": z + rng.normal(size=ROWS)}
        | {"w": rng.uniform(0.5, 2, ROWS), "f": rng.integers(0, 4, ROWS)}
    )


PANEL = {"time": "t", "unit": "firm"}
#: Name → estimator, formula, options. These run on any backend.
FORMULA_FITS = {
    "ols": (ok.ols, "y ~ a + b + g", {}),
    "classical": (ok.ols, "y ~ a + b + twin", {"vcov": "classical"}),
    "weights": (ok.ols, "y ~ a + b", {"weights": "w", "vcov": "classical"}),
    "freq": (ok.ols, "y ~ a + b", {"freq": "f", "vcov": "classical"}),
    "time": (ok.ols, "y ~ a + b", PANEL),
    "hac": (ok.ols, "y ~ a + b", PANEL | {"vcov": "HAC"}),
    "lags": (ok.ols, "y ~ a + lag(y) + diff(b)", PANEL),
    "cluster": (ok.ols, "y ~ a + b", {"cluster": "firm"}),
    "two-way": (ok.ols, "y ~ a + b", {"cluster": ["firm", "t"]}),
    "absorbed": (ok.ols, "y ~ a + b | firm", {}),
    "absorbed twice": (
        ok.ols,
        "y ~ a + b | firm + t",
        PANEL | {"vcov": "classical", "weights": "w"},
    ),
    "ar": (ok.gls, "y ~ a + b", PANEL | {"ar": 1}),
    "feasible": (ok.gls, "y ~ a + b", {"variance": "b"}),
    "iv": (ok.iv, "y ~ a + b | x ~ z + z2", {"vcov": "classical"}),
    "absorbed iv": (ok.iv, "y ~ a | firm | x + b ~ z + z2 + w", {}),
    "ridge": (ok.ridge, "y ~ a + b + twin", {}),
    "lasso": (ok.lasso, "y ~ a + b + twin", {"alpha": 0.05}),
    "origin": (ok.ols, "y ~ 0 + a + b", {}),
    "cell means": (ok.ols, "y ~ 0 + g + a", {}),
    "aliased": (ok.ols, "y ~ a + b + I(a + b)", {}),
    "crossed": (ok.ols, "y ~ a * g + b + offset(z)", {}),
    "transformed": (ok.ols, "log(y) ~ log(a) + poly(b, 2) + ns(z, df=3) + C(t)", {}),
    "mean": (ok.ols, "y ~ 1", PANEL),
    "effects alone": (ok.ols, "y ~ 1 | firm", {}),
}


def fit(name, data=None):
    if name in FORMULA_FITS:
        estimator, formula, options = FORMULA_FITS[name]
        return estimator(formula, faulty() if data is None else data, **options)
    return OTHER_FITS[name](faulty().drop_nans())


def _sparse(d):
    dummies = scipy.sparse.random(len(d), 60, 0.02, random_state=0)
    return ok.ols(scipy.sparse.hstack([d.select("a").to_numpy(), dummies]), d["y"].to_numpy())


OTHER_FITS = {
    "arrays": lambda d: ok.ols(d.select("a", "b", "twin").to_numpy(), d["y"].to_numpy()),
    "own constant": lambda d: ok.ols(
        d.select("a", pl.lit(2.0), "b").to_numpy(), d["y"].to_numpy(), vcov="classical"
    ),
    "frame": lambda d: ok.ols(d.select("a", "b").to_pandas(), d["y"].to_pandas()),
    "sparse": _sparse,
    "vectors": lambda d: ok.ols("y ~ a", d, time=d["t"], unit=d["firm"], weights=d["w"]),
    "sigma": lambda d: ok.gls(
        "y ~ a + b", d, sigma=0.6 ** abs(np.subtract.outer(*[np.arange(len(d))] * 2))
    ),
    "minimum norm": lambda d: ok.ols("y ~ a + b + I(a + b)", d, solver="svd"),
    "revised": lambda d: ok.ols("y ~ a + b", d).with_vcov("HAC", **PANEL),
    "rows left out": lambda d: ok.ols("y ~ a + I(a^2)", d, drop_rows=[3]),
}
KINDS = [*FORMULA_FITS, *OTHER_FITS]
