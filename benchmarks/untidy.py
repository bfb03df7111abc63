"""Data as it really comes: gaps, text, interactions, redundant dummies, timestamps, tight fits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

import olskit as ok
from benchmarks import peers
from benchmarks.features import slope_with_p
from benchmarks.inputs import FRAMES, Inputs, generate, with_response
from benchmarks.outside import R
from benchmarks.race import Once, Race

SIZES = {"100": 100, "20,000": 20_000, "1M": 1_000_000}
WIDTH = 7
TERMS = " + ".join(f"x{j + 1}" for j in range(WIDTH))
# Each kind's further terms, and whether polars-ds can do it: it takes only independent numbers.
KINDS = {
    "missing values": ("", True),
    "timestamps": (" + stamp", True),
    "R² of 0.9999": ("", True),
    "text factors": (" + region + product", False),
    "interactions": (" + region * x2 + x3:x4 + region:size", False),
    "redundant dummies": (" + d0 + d1 + d2", False),
    "gaps and text": (" + region + size", False),
}
MANY_DUMMIES = ("text factors", "interactions")  # on which fixest is behind statsmodels
TEXT = ("region", "product", "size")


@dataclass(frozen=True)
class Job:
    """The slope on x1 is compared, and its error where the two sides give the same kind."""

    ours: Callable  # (formula, data) to a fit
    r: dict[str, str]
    statsmodels: Callable | None  # (its formula API, formula, data) to a fit
    kinds: tuple[str, ...] = ("gaps and text",)
    response: str = "number"
    same_errors: bool = False
    rtol: float = 1e-4
    most_rows: int = 1_000_000  # beyond which the peers take many seconds


JOBS = {
    "HC1": Job(
        partial(ok.ols, vcov="HC1"),
        {"fixest": "m <- feols({}, d, vcov = 'hetero'); c(coef(m)['x1'], se(m)['x1'])"},
        lambda smf, *model: smf.ols(*model).fit(cov_type="HC1"),
        tuple(KINDS)[:-1],
        same_errors=True,
    ),
    "default errors": Job(
        ok.ols,
        {"fixest": "coef(feols({}, d, vcov = 'hetero'))['x1']"},
        lambda smf, *model: smf.ols(*model).fit(cov_type="HC3"),
        ("text factors", "gaps and text"),
    ),
    "default errors, clusters": Job(
        partial(ok.ols, cluster="g"), {"fixest": "coef(feols({}, d, cluster = ~g))['x1']"}, None
    ),
    "logit": Job(
        ok.logit,
        {"fixest": "coef(feglm({}, d, 'binomial', vcov = 'hetero'))['x1']"},
        lambda smf, *model: smf.logit(*model).fit(disp=0, cov_type="HC0"),
        ("gaps and text", "timestamps"),
        "event",
    ),
    "poisson": Job(
        ok.poisson,
        {"fixest": "coef(fepois({}, d, vcov = 'hetero'))['x1']"},
        lambda smf, *model: smf.poisson(*model).fit(disp=0, cov_type="HC0"),
        response="count",
    ),
    "Huber": Job(
        partial(ok.robust, method="huber"),
        {"rlm": "coef(MASS::rlm({}, d))['x1']"},
        lambda smf, *model: smf.rlm(*model).fit(),
        response="outliers",
        rtol=1e-3,
    ),
    "MM": Job(
        ok.robust,
        {"lmrob": "coef(robustbase::lmrob({}, d))['x1']"},
        None,
        response="outliers",
        most_rows=20_000,
    ),
    "quantile": Job(
        ok.quantile,
        {"rq": "coef(quantreg::rq({}, data = d, method = 'pfn'))['x1']"},
        None,
        response="outliers",
    ),
}


def untidy(kind, rows, response):
    rng, columns = np.random.default_rng(rows), with_response(generate(rows, WIDTH, 1), response)
    if kind in ("missing values", "gaps and text"):
        for name in ("x2", "x5", "y"):
            columns[name][rng.random(rows) < 0.03] = np.nan
    if kind == "R² of 0.9999":
        signal = sum(columns[f"x{j + 1}"] for j in range(WIDTH))
        columns["y"] = signal + signal.std() / 100 * rng.standard_normal(rows)
    columns["stamp"] = 1.7e9 + np.sort(rng.uniform(0, 3e7, rows))
    for name, levels in zip(TEXT, (8, min(rows // 10, 60), 3), strict=True):
        columns[name] = rng.permutation(rows) % levels
    return columns | {f"d{j}": (columns["size"] == j) * 1.0 for j in range(3)}


def races(wanted):
    for size, rows in SIZES.items():
        for name, job in JOBS.items():
            for kind in (
                job.kinds if rows <= job.most_rows and (rows > 100 or job.statsmodels) else ()
            ):
                label = f"{name}, {kind}"
                if interfaces := [each for each in FRAMES if wanted(label, each, size)]:
                    yield from _races(job, kind, label, interfaces, size)


def _races(job, kind, label, interfaces, size):
    (more, numeric), rows = KINDS[kind], SIZES[size]
    columns, formula = untidy(kind, rows, job.response), f"y ~ {TERMS}{more}"
    frame = pl.DataFrame(columns, nan_to_null=True).with_columns(
        (name + " " + pl.col(name).cast(pl.String)).alias(name) for name in TEXT
    )
    as_text = "; ".join(f"d${n} <- paste('{n}', 0:60)[d${n} + 1]" for n in TEXT if n in more)
    in_r = {peer: R(columns, code.format(formula), as_text) for peer, code in job.r.items()}
    as_pandas = frame.to_pandas()
    # It is handed pandas, ready made. At 1M rows only the quicker of it and R is timed.
    by_statsmodels = Once(partial(_statsmodels, job, formula, as_pandas))
    for interface in interfaces:
        held, others = as_pandas if interface == "pandas" else frame, {}
        if job.statsmodels and (rows < 1_000_000 or kind in MANY_DUMMIES):
            others["statsmodels"] = by_statsmodels
        if rows > 100 and (rows < 1_000_000 or kind not in MANY_DUMMIES):
            others |= in_r
            if numeric and job.same_errors:
                others["polars-ds"] = partial(_polars_ds, Inputs(interface, WIDTH, held, {}), more)
        ours = partial(_ours, job, formula, held)
        yield Race((label, interface, size), ours, others, 1 + (rows > 100), job.rtol)


def _ours(job, formula, data):
    return slope_with_p(job.ours(formula, data))


def _statsmodels(job, formula, data):
    import statsmodels.formula.api as smf

    fit = job.statsmodels(smf, formula, data)
    return (fit.params["x1"], fit.bse["x1"])[: 1 + job.same_errors]


def _polars_ds(inputs, more):
    extra = more.split()[1:]
    frame, names = inputs.polars(*extra), inputs.names + extra
    report = peers.polars_ds(inputs, frame=frame, names=names, std_err="hc1", null_policy="skip")
    return report[:, 1]
