"""Every kind of fit, once. A line in `KINDS` puts a new model through the tests of conformance,
saving, prediction, the audit and the reports."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import polars as pl
import scipy.sparse
from scipy.signal import lfilter

import olskit as ok

ROWS = 360


@cache
def faulty():
    """A panel with every fault in it: a curve in `a`, uneven and lasting errors, a wild row."""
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


@dataclass(frozen=True)
class Kind:
    estimator: Callable
    #: A formula in the columns of `faulty()`, or a function that makes X from such a frame.
    model: str | Callable
    #: A function among these makes its option from the frame, which must then be in memory.
    options: dict = field(default_factory=dict)
    then: Callable = lambda fit: fit

    @property
    def by_formula(self):
        return isinstance(self.model, str)

    @property
    def on_any_backend(self):
        return self.by_formula and not any(map(callable, self.options.values()))

    def fit(self, data):
        options = {k: v(data) if callable(v) else v for k, v in self.options.items()}
        given = (self.model, data) if self.by_formula else (self.model(data), data["y"].to_numpy())
        return self.then(self.estimator(*given, **options))

    def new_rows(self, data):
        """`data` as `predict` takes it."""
        return data if self.by_formula else self.model(data)


def _matrix(*columns):
    return lambda data: data.select(*columns).to_numpy()


def _sparse(data):
    dummies = scipy.sparse.random(len(data), 60, 0.02, random_state=0)
    return scipy.sparse.hstack([data.select("a").to_numpy(), dummies])


def _vector(name):
    return lambda data: data[name]


def _decaying(data):
    return 0.6 ** abs(np.subtract.outer(*[np.arange(len(data))] * 2))


PANEL = {"time": "t", "unit": "firm"}
CLASSICAL = {"vcov": "classical"}
KINDS = {
    "ols": Kind(ok.ols, "y ~ a + b + g"),
    "classical": Kind(ok.ols, "y ~ a + b + twin", CLASSICAL),
    **{v: Kind(ok.ols, "y ~ a + b + g", {"vcov": v}) for v in ("HC0", "HC1", "HC2", "HC3")},
    "weights": Kind(ok.ols, "y ~ a + b", {"weights": "w"} | CLASSICAL),
    "freq": Kind(ok.ols, "y ~ a + b", {"freq": "f"} | CLASSICAL),
    "rows left out": Kind(ok.ols, "y ~ a + I(a^2)", {"drop_rows": [3, 60, 170]}),
    "qr": Kind(ok.ols, "y ~ a + b + g", {"solver": "qr"}),
    "minimum norm": Kind(ok.ols, "y ~ a + b + I(a + b)", {"solver": "svd"}),
    # Formulas
    "origin": Kind(ok.ols, "y ~ 0 + a + b"),
    "cell means": Kind(ok.ols, "y ~ 0 + g + a"),
    "aliased": Kind(ok.ols, "y ~ a + b + I(a + b)"),
    "crossed": Kind(ok.ols, "y ~ a * g + b + offset(z)"),
    "transformed": Kind(ok.ols, "log(y) ~ log(a) + poly(b, 2) + ns(z, df=3) + C(t)"),
    "learned": Kind(ok.ols, "y ~ a + bs(b, df=5) + center(z):g + scale(z2)", {"weights": "w"}),
    "mended": Kind(ok.ols, "y ~ a + impute(b) + C(floor(z), missing='none', min_count=20)"),
    "contrasts": Kind(
        ok.ols, "y ~ a + asinh(b) * C(g, Sum) + C(f, levels=[3, 2, 1, 0]) + sin(pi * z)"
    ),
    "events": Kind(ok.ols, "y ~ a + i(floor(t / 6), z, ref=[0, 2]) | firm"),
    "where": Kind(ok.ols, "y ~ a + center(b)", {"where": "z > -1 | g == 'q'"}),
    "leads": Kind(ok.ols, "y ~ lag(a, 0:2) + lead(b)", PANEL),
    "mean": Kind(ok.ols, "y ~ 1", PANEL),
    # Clusters and time
    "cluster": Kind(ok.ols, "y ~ a + b", {"cluster": "firm"}),
    "two-way": Kind(ok.ols, "y ~ a + b", {"cluster": ["firm", "t"]}),
    **{
        v: Kind(ok.ols, "y ~ a + b", {"vcov": v, "cluster": "t", "weights": "w"})
        for v in ("CR1", "CR2", "CR3")
    },
    "time": Kind(ok.ols, "y ~ a + b", PANEL),
    "lags": Kind(ok.ols, "y ~ a + lag(y) + diff(b)", PANEL),
    "hac": Kind(ok.ols, "y ~ a + b", PANEL | {"vcov": "HAC"}),
    "hac by row": Kind(ok.ols, "y ~ a + b", {"vcov": "HAC", "time": ok.ROW_ORDER, "lags": 9}),
    "dk": Kind(ok.ols, "y ~ a + b", PANEL | {"vcov": "DK", "lags": 2}),
    "revised": Kind(ok.ols, "y ~ a + b", then=lambda fit: fit.with_vcov("HAC", **PANEL)),
    # Absorbed effects and instruments
    "absorbed": Kind(ok.ols, "y ~ a + b | firm"),
    "absorbed HC3": Kind(ok.ols, "y ~ a + b | firm", {"vcov": "HC3", "weights": "w"}),
    "absorbed twice": Kind(ok.ols, "y ~ a + b | firm + t", PANEL | CLASSICAL | {"weights": "w"}),
    "absorbed cells": Kind(ok.ols, "y ~ a + b | g:t + firm", {"cluster": "firm"}),
    "trends": Kind(ok.ols, "y ~ a + b | firm[t]", {"weights": "w"}),
    "trends and times": Kind(ok.ols, "y ~ a + b | t + firm[t]", PANEL | {"cluster": "firm"}),
    "effects alone": Kind(ok.ols, "y ~ 1 | firm"),
    "iv": Kind(ok.iv, "y ~ a + b | x ~ z + z2", CLASSICAL),
    "absorbed iv": Kind(ok.iv, "y ~ a | firm | x + b ~ z + z2 + w"),
    # Models of the errors
    "ar": Kind(ok.gls, "y ~ a + b", PANEL | {"ar": 1}),
    "reml": Kind(ok.gls, "y ~ a + b", PANEL | {"ar": 2, "method": "reml"}),
    "prais": Kind(ok.gls, "y ~ a + b", PANEL | {"ar": 1, "method": "prais"}),
    "feasible": Kind(ok.gls, "y ~ a + b", {"variance": "b"}),
    "sigma": Kind(ok.gls, "y ~ a + b", {"sigma": _decaying}),
    # Penalties
    "ridge": Kind(ok.ridge, "y ~ a + b + twin"),
    "ridge by gcv": Kind(ok.ridge, "y ~ a + b + g", {"alpha": "gcv", "weights": "w"}),
    "lasso": Kind(ok.lasso, "y ~ a + b + twin", {"alpha": 0.05}),
    "lasso by cv": Kind(ok.lasso, "y ~ a + b + z + g"),
    "elastic net": Kind(ok.lasso, "y ~ a + b + z + g", {"l1_ratio": 0.5, "folds": "firm"}),
    # Generalised linear models
    "logit": Kind(ok.logit, "I(y > 42) ~ a + b + g"),
    "probit": Kind(ok.glm, "I(y > 42) ~ a + b", {"family": "binomial", "link": "probit"}),
    "firth": Kind(ok.logit, "I(y > 42) ~ a + b", {"firth": True}),
    "trials": Kind(ok.logit, "floor(t * w / 2) ~ a + b", {"trials": "t"}),
    "poisson": Kind(ok.poisson, "floor(y) ~ a + b + offset(z / 9)", {"cluster": "firm"}),
    "absorbed poisson": Kind(ok.poisson, "floor(y) ~ a + b | firm + t"),
    "negative binomial": Kind(ok.glm, "floor(y * w) ~ a + b", {"family": "negative_binomial"}),
    "gamma": Kind(ok.glm, "y ~ a + b + g", {"family": "gamma", "weights": "w"}),
    # Fits that resist outliers
    "mm": Kind(ok.robust, "y ~ a + b + g"),
    "huber": Kind(ok.robust, "y ~ a + b", {"method": "huber", "weights": "w", "cluster": "firm"}),
    "quantile": Kind(ok.quantile, "y ~ a + b + g + offset(z)", {"q": 0.8, "freq": "f"}),
    # Without a formula, or with vectors for columns
    "arrays": Kind(ok.ols, _matrix("a", "b", "twin")),
    "own constant": Kind(ok.ols, _matrix("a", pl.lit(2.0), "b"), CLASSICAL),
    "frame": Kind(ok.ols, lambda data: data.select("a", "b").to_pandas()),
    "sparse": Kind(ok.ols, _sparse),
    "vectors": Kind(
        ok.ols, "y ~ a", {"time": _vector("t"), "unit": _vector("firm"), "weights": _vector("w")}
    ),
}
ON_ANY_BACKEND = [name for name, kind in KINDS.items() if kind.on_any_backend]


def fit(name, data=None):
    return KINDS[name].fit(faulty() if data is None else data)
