"""Logit and Poisson, with standard errors, beside peers that may give none."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.formula.api as smf
from scipy.special import expit

import olskit as ok
from benchmarks import peers
from benchmarks.features import FEATURES, both, first_slope
from benchmarks.headline import panel
from benchmarks.inputs import Inputs
from benchmarks.outside import REFERENCE, R, process
from benchmarks.race import Race

ESTIMATORS = {"binomial": ok.logit, "poisson": ok.poisson}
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


def dense():
    for family, estimator in ESTIMATORS.items():
        for width, target in ((10, 3), (50, 2)):
            columns = simulated(family, 1_000_000, width)
            frame, terms = pl.DataFrame(columns), " + ".join(list(columns)[1:])
            x, y = frame.drop("y").to_numpy(), columns["y"]
            ready = Inputs("F array", width, x, {"y": y})
            others = {
                name: partial(job, ready)
                for name, job in FEATURES[estimator.__name__].peers.items()
                if name != "statsmodels"  # which is over five times behind the others
            }
            others["fastglm"] = R(
                columns,
                f"m <- fastglm::fastglm(x, d$y, {family}(), method = 2); c(coef(m), m$se)",
                f"x <- model.matrix(~ {terms}, d)",
            )
            if family == "binomial":
                others["polars-ds"] = partial(peers.polars_ds_logit, Inputs.of("polars", columns))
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
    setup = "; ".join(f"d${name} <- factor(d${name})" for name in factors)

    def by_glum():
        return peers.glum("binomial", data.drop(columns="y"), data.y, drop_first=True)[1]

    def ours():
        fit = ok.logit(formula, data, vcov="classical")
        return fit.coef["x2"], fit.se["x2"]

    others = {"glum": by_glum, "fixest": R(coded, code, setup)}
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
    yield Race(labels, lambda: first_slope(ours()), {"fixest": R(columns, code)}, 2, 1e-5)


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
        one = Inputs("polars", 10, frame, {})
        peer = {"polars-ds, on one copy in memory": partial(peers.polars_ds_logit, one)}
        yield Race(("logit, larger than memory", "Parquet", "50M × 10"), ours, peer, 0, 1e-4)
