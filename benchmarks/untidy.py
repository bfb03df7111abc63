"""Data as it really comes: gaps, text, interactions, redundant dummies, timestamps, tight fits."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import olskit as ok
from benchmarks import peers
from benchmarks.features import first_slope
from benchmarks.inputs import FRAMES, Inputs, generate
from benchmarks.outside import R
from benchmarks.race import Race

SIZES = {"100": 100, "20,000": 20_000, "1M": 1_000_000}
WIDTH = 7
TERMS = " + ".join(f"x{j + 1}" for j in range(WIDTH))
# Each job's further terms, and whether polars-ds can do it: it takes only independent numbers.
JOBS = {
    "missing values": ("", True),
    "timestamps": (" + stamp", True),
    "R² of 0.9999": ("", True),
    "text factors": (" + region + product", False),
    "interactions": (" + region * x2 + x3:x4 + region:size", False),
    "redundant dummies": (" + d0 + d1 + d2", False),
}


def untidy(job, rows):
    rng, columns = np.random.default_rng(rows), generate(rows, WIDTH, seed=1)
    if job == "missing values":
        for name in ("x2", "x5", "y"):
            columns[name][rng.random(rows) < 0.03] = np.nan
    if job == "R² of 0.9999":
        signal = sum(columns[f"x{j + 1}"] for j in range(WIDTH))
        columns["y"] = signal + signal.std() / 100 * rng.standard_normal(rows)
    columns["stamp"] = 1.7e9 + np.sort(rng.uniform(0, 3e7, rows))
    for name, levels in {"region": 8, "product": min(rows // 10, 60), "size": 3}.items():
        columns[name] = rng.permutation(rows) % levels
    return columns | {f"d{j}": (columns["size"] == j) * 1.0 for j in range(3)}


def races(wanted):
    for size, rows in SIZES.items():
        for job, (more, numeric) in JOBS.items():
            if not any(wanted(job, interface, size) for interface in FRAMES):
                continue
            columns, formula = untidy(job, rows), f"y ~ {TERMS}{more}"
            frame = pl.DataFrame(columns, nan_to_null=True).with_columns(
                (name + " " + pl.col(name).cast(pl.String)).alias(name)
                for name in ("region", "product", "size")
            )
            in_r = R(
                columns,
                f"m <- feols({formula}, d, vcov = 'hetero'); c(coef(m)['x1'], se(m)['x1'])",
                "for (n in c('region', 'product', 'size')) d[[n]] <- paste(n, d[[n]])",
            )
            for interface in FRAMES:
                held = frame.to_pandas() if interface == "pandas" else frame
                inputs = Inputs(interface, WIDTH, held, {})
                others = {"fixest": in_r, "statsmodels": partial(_statsmodels, formula, held)}
                if numeric:
                    others["polars-ds"] = partial(_polars_ds, inputs, more)
                if rows == 100:
                    others = {"statsmodels": others["statsmodels"]}
                if wanted(job, interface, size):
                    ours = partial(_ours, formula, held)
                    yield Race((job, interface, size), ours, others, 1 + (rows > 100), 1e-4)


def _ours(formula, data):
    return first_slope(ok.ols(formula, data, vcov="HC1"))


def _statsmodels(formula, data):
    import statsmodels.formula.api as smf

    data = data if isinstance(data, pd.DataFrame) else data.to_pandas()
    fit = smf.ols(formula, data).fit(cov_type="HC1")
    return fit.params["x1"], fit.bse["x1"]


def _polars_ds(inputs, more):
    extra = more.split()[1:]
    frame, names = inputs.polars(*extra), inputs.names + extra
    return peers.polars_ds(inputs, frame=frame, names=names, std_err="hc1", null_policy="skip")[
        :, 1
    ]
