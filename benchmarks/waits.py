"""The everyday fits, where people wait most often. Each has a target of its own."""

import tempfile
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm

import olskit as ok
from benchmarks import peers
from benchmarks.features import FEATURES, first_slope
from benchmarks.grid import table
from benchmarks.headline import panel
from benchmarks.inputs import FILES, FRAMES, Inputs
from benchmarks.outside import R
from benchmarks.race import Once, Race
from olskit.linalg import compiled

#: Rows, columns, and the default fit's target beside polars-ds's HC3.
SHAPES = {
    "1M × 10": (1_000_000, 10, 4),
    "1M × 50": (1_000_000, 50, 4),
    "100k × 500": (100_000, 500, 3),
}
DEFAULT, CLASSICAL = FEATURES["default errors"].ours, FEATURES["OLS"].ours
MOST_COST_OF_GAPS = 1.3


def races(wanted):
    for group in (dense, missing, small, absorbed, files):
        if wanted(group.__name__):
            yield from group()


def dense():
    """Each peer is handed its own kind of input, ready made, and is timed once."""
    for shape, (rows, width, target) in SHAPES.items():
        columns = table(rows, width)
        inputs = {name: Inputs.of(name, columns) for name in ("C array", *FRAMES)}
        frame = inputs["polars"]
        classical = {
            "polars-ds": (3, partial(peers.polars_ds, frame)),
            "polars-ds, coefficients alone": (2, partial(peers.polars_ds_coefficients, frame)),
        }
        default = {"polars-ds": (target, partial(peers.polars_ds, frame, std_err="hc3"))}
        if width == 10:  # beyond which it is further behind, and takes many seconds
            ready = partial(_statsmodels, sm.add_constant(inputs["C array"].held), columns["y"])
            classical["statsmodels"] = 20, partial(ready, "nonrobust")
            default["statsmodels"] = 15, partial(ready, "HC3")
        for name, job, rivals in (
            ("classical errors", CLASSICAL, classical),
            ("default errors", DEFAULT, default),
        ):
            targets = {peer: target for peer, (target, _) in rivals.items()}
            others = {peer: Once(call) for peer, (_, call) in rivals.items()}
            for interface, held in inputs.items():
                yield Race((name, interface, shape), partial(job, ok, held), others, targets)
                if width == 10:
                    labels = f"{name}, before numba loads", interface, shape
                    ours = partial(_without_numba, job, ok, held)
                    yield Race(labels, ours, {"polars-ds": others["polars-ds"]}, 2)


def _without_numba(job, *arguments):
    """As in a process's first few fits."""
    with patch.object(compiled, "PATIENCE", np.inf):
        return job(*arguments)


def _statsmodels(x, y, kind):
    fit = sm.OLS(y, x).fit(cov_type=kind)
    return np.append(fit.params, fit.bse)


def missing():
    rng, clean = np.random.default_rng(0), table(1_000_000, 10)
    gaps = {
        name: np.where(rng.random(1_000_000) < 0.01, np.nan, clean[name])
        for name in ("x1", "x3", "x4", "x7", "x10")
    }
    frame = pl.DataFrame(clean | gaps, nan_to_null=True)
    theirs = Inputs("polars", 10, frame, {})
    peer = {"polars-ds": Once(partial(peers.polars_ds, theirs, std_err="hc3", null_policy="skip"))}
    for interface in FRAMES:
        inputs = theirs if interface == "polars" else Inputs.of(interface, clean | gaps)
        ours = partial(DEFAULT, ok, inputs)
        yield Race(("default errors, 1% missing", interface, "1M × 10"), ours, peer, 2.5)
        whole = partial(DEFAULT, ok, Inputs.of(interface, clean))
        own = {"olskit, no gaps": lambda whole=whole: whole()[:11]}  # the coefficients
        labels = "the same, beside clean data", interface, "1M × 10"
        yield Race(labels, ours, own, round(1 / MOST_COST_OF_GAPS, 2), 0.01)  # its rows differ


def small():
    inputs = Inputs.of("C array", table(100, 5))
    for name, job, kind in (("classical", CLASSICAL, "nonrobust"), ("default", DEFAULT, "HC3")):
        peer = {"statsmodels": partial(peers.statsmodels, inputs, cov_type=kind)}
        yield Race((f"{name} errors", "C array", "100 × 5"), partial(job, ok, inputs), peer, 1)


def absorbed():
    """fixest gives CR1, which costs less than the default."""
    feature, columns = FEATURES["fixed effects"], table(20_000, 12)
    inputs = Inputs.of("pandas", columns)
    peer = {"fixest": R(columns, feature.r["fixest"].replace("{terms}", inputs.terms))}
    labels = "absorbing two factors", "pandas", "20,000 × 12"
    yield Race(labels, partial(feature.ours, ok, inputs), peer, 2, 1e-5)
    columns, formula = panel(20_000), "y ~ x1 + x2 | worker + year + firm"
    peer = {"fixest": R(columns, f"m <- feols({formula}, d, cluster = ~worker); coef(m)['x1']")}
    fit = partial(ok.ols, formula, pd.DataFrame(columns))
    labels = "absorbing three factors, default errors", "pandas", "20,000 × 2"
    yield Race(labels, lambda: first_slope(fit()), peer, 2, 1e-5)


def files():
    """polars reads the file for polars-ds."""
    columns = table(1_000_000, 10)
    with tempfile.TemporaryDirectory() as folder:
        for interface in FILES:
            inputs = Inputs.of(interface, columns, folder)
            for name, job, spelt, target in (
                ("classical errors", CLASSICAL, "se", 1),
                ("default errors", DEFAULT, "hc3", 1.5),
            ):
                peer = {"polars-ds": partial(peers.polars_ds, inputs, std_err=spelt)}
                labels = f"{name}, from {interface}", interface, "1M × 10"
                yield Race(labels, partial(job, ok, inputs), peer, target)
