"""Logit and Poisson, with standard errors, beside peers that may give none."""

import importlib.util
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit

import olskit as ok
from benchmarks.features import both, first_slope
from benchmarks.headline import panel
from benchmarks.outside import REFERENCE, R, process
from benchmarks.race import Race

ESTIMATORS = {"binomial": ok.logit, "poisson": ok.poisson}
THEIR_FAMILIES = {"binomial": sm.families.Binomial, "poisson": sm.families.Poisson}
FIXEST = "library(fixest); setFixest_nthreads(0); setFixest_notes(FALSE)"
FIRST_CALL = """
import json, sys, pandas as pd
d = pd.read_csv(sys.argv[1])
{}
print(json.dumps([*coef, *se]))
"""
OUR_CALL = "import olskit as ok; f = ok.{}('y ~ x1 + x2 + x3', d, vcov='classical'); "
THEIR_CALL = (
    "import statsmodels.formula.api as smf; f = smf.{}('y ~ x1 + x2 + x3', d).fit(disp=0); "
)
FROM_PARQUET = """
import json, sys, olskit as ok
print(json.dumps(list(ok.logit("y ~ .", sys.argv[1], vcov="classical").coef)))
"""


def races(wanted):
    for group in (dense, flights, absorbed, small, parquet):
        if wanted(group.__name__):
            yield from group()


def simulated(family, rows, width):
    rng = np.random.default_rng(0)
    columns = {f"x{j + 1}": rng.standard_normal(rows) for j in range(width)}
    linear = sum(map(np.multiply, columns.values(), rng.normal(size=width))) / np.sqrt(width)
    y = (
        rng.random(rows) < expit(linear)
        if family == "binomial"
        else rng.poisson(np.exp(linear / 2))
    )
    return {"y": 1.0 * y} | columns


def glum(family, *data, **options):
    """The intercept and the slopes, if glum is installed."""
    if importlib.util.find_spec("glum") is None:
        return None
    from glum import GeneralizedLinearRegressor

    fit = GeneralizedLinearRegressor(family=family, alpha=0, gradient_tol=1e-7, **options)
    return np.append(fit.fit(*data).intercept_, fit.coef_)


def polars_ds(frame):
    import polars_ds

    job = polars_ds.logistic_reg(*frame.columns[1:], target="y", add_bias=True, tol=1e-7)
    return np.roll(frame.select(job).item().to_numpy(), 1)


def scikit_learn(family, x, y):
    from sklearn.linear_model import LogisticRegression, PoissonRegressor

    if family == "binomial":
        fit = LogisticRegression(C=np.inf, tol=1e-7).fit(x, y)
    else:
        fit = PoissonRegressor(alpha=0, tol=1e-7).fit(x, y)
    return np.append(fit.intercept_, fit.coef_)


def statsmodels(family, x, y):
    fit = sm.GLM(y, x, THEIR_FAMILIES[family]()).fit()
    return np.append(fit.params, fit.bse)


def dense():
    for family, estimator in ESTIMATORS.items():
        for width, target in ((10, 3), (50, 2)):
            columns = simulated(family, 1_000_000, width)
            frame, terms = pl.DataFrame(columns), " + ".join(list(columns)[1:])
            x, y = frame.drop("y").to_numpy(), columns["y"]
            others = {
                "glum": partial(glum, family, x, y),
                "scikit-learn": partial(scikit_learn, family, x, y),
                "fastglm": R(
                    columns,
                    f"m <- fastglm::fastglm(x, d$y, {family}(), method = 2); c(coef(m), m$se)",
                    f"x <- model.matrix(~ {terms}, d)",
                ),
                "fixest": R(columns, f"coef(feglm(y ~ {terms}, d, '{family}'))", FIXEST),
            }
            if family == "binomial":
                others["polars-ds"] = partial(polars_ds, frame)
            if width == 10:  # beyond which it takes a minute
                others["statsmodels"] = partial(statsmodels, family, sm.add_constant(x), y)
            ours = partial(estimator, f"y ~ {terms}", frame, vcov="classical")
            labels = f"{estimator.__name__}, classical", "polars", f"1M × {width}"
            yield Race(labels, lambda ours=ours: both(ours()), others, target, 1e-4)


def flights():
    factors = ["carrier", "origin", "dest", "month"]
    data = pd.read_parquet(REFERENCE / "real/flights.parquet").dropna(subset="arr_delay")
    data = data.assign(y=1.0 * (data.arr_delay > 15), x1=data.distance / 1000, x2=data.hour * 1.0)
    data = data[["y", "x2", "x1", *factors]].astype(dict.fromkeys(factors, "category"))
    formula = f"y ~ x2 + x1 + {' + '.join(factors)}"
    coded = {name: data[name].cat.codes.to_numpy(int) for name in factors}
    coded |= {name: data[name].to_numpy() for name in ("y", "x1", "x2")}
    code = f"coef(feglm({formula}, d, 'binomial'))['x2']"
    setup = FIXEST + "".join(f"; d${name} <- factor(d${name})" for name in factors)

    def by_glum():
        found = glum("binomial", data.drop(columns="y"), data.y, drop_first=True)
        return None if found is None else found[1]

    def ours():
        fit = ok.logit(formula, data, vcov="classical")
        return fit.coef["x2"], fit.se["x2"]

    others = {
        "glum": by_glum,
        "fixest": R(coded, code, setup),
        "statsmodels": lambda: (
            smf.glm(formula, data, family=sm.families.Binomial()).fit().params.x2
        ),
    }
    yield Race(("logit, four factors", "pandas", "flights"), ours, others, 10, 1e-4)


def counts_in_a_panel(rows):
    columns = panel(rows)
    linear = (columns["y"] - columns["y"].mean()) / columns["y"].std()
    return columns | {"y": 1.0 * np.random.default_rng(1).poisson(np.exp(0.5 + linear / 2))}


def absorbed():
    columns, formula = counts_in_a_panel(1_000_000), "y ~ x1 + x2 | worker + year + firm"
    code = f"m <- fepois({formula}, d, cluster = ~worker); c(coef(m)['x1'], se(m)['x1'])"
    ours = partial(ok.poisson, formula, pd.DataFrame(columns), vcov="CR1")
    labels = "poisson, three effects, CR1", "pandas", "1M × 2"
    yield Race(labels, lambda: first_slope(ours()), {"fixest": R(columns, code, FIXEST)}, 2, 1e-5)


def small():
    for family, estimator in ESTIMATORS.items():
        name, data = estimator.__name__, pd.DataFrame(simulated(family, 200, 3))
        ours = partial(estimator, "y ~ x1 + x2 + x3", data, vcov="classical")

        def theirs(name=name, data=data):
            fit = getattr(smf, name)("y ~ x1 + x2 + x3", data).fit(disp=0)
            return np.append(fit.params, fit.bse)

        yield Race((name, "pandas", "200"), lambda f=ours: both(f()), {"statsmodels": theirs}, 1)
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(path := Path(folder, "small.csv"), index=False)
            calls = OUR_CALL + "coef, se = f.coef, f.se", THEIR_CALL + "coef, se = f.params, f.bse"
            ours, theirs = (
                partial(process, [sys.executable, "-c", FIRST_CALL.format(call.format(name)), path])
                for call in calls
            )
            yield Race((f"{name}, first call", "process", "200"), ours, {"statsmodels": theirs}, 1)


def parquet():
    """Fifty copies of a file have its own estimate. The target is a peak under 600 MB."""
    frame = pl.DataFrame(simulated("binomial", 1_000_000, 10))
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(first := Path(folder, "0.parquet"))
        for copy in range(1, 50):
            os.link(first, first.with_stem(str(copy)))
        ours = partial(process, [sys.executable, "-c", FROM_PARQUET, folder])
        ours.repeats_itself = True
        peer = {"polars-ds, on one copy in memory": partial(polars_ds, frame)}
        yield Race(("logit", "Parquet", "50M × 10"), ours, peer, 0, 1e-4)
