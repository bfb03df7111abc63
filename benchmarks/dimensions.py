"""The cases of `benchmarks.scaling`: each way in which a job grows, and each stated limit."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import olskit as ok
from olskit import limits

ROWS = 20_000  # while something else grows


@dataclass(frozen=True)
class Case:
    usual: int
    prepare: Callable  # from a size to a job
    time: int = 1  # the power of the size with which the job's arithmetic grows
    memory: int = 1


def frame(rows=ROWS, columns=4, levels=10, clusters=50):
    """Regressors x0, x1, …, a factor g, clusters c of which the first is treated, and time t."""
    rng = np.random.default_rng(0)
    x, t = rng.standard_normal((columns, rows)), np.arange(rows)
    mean = x[:4].sum(axis=0) / 4
    return pl.DataFrame(
        {f"x{j}": column for j, column in enumerate(x)}
        | {
            "y": mean + rng.standard_normal(rows),
            "event": (mean + rng.logistic(size=rows) > 0).astype(float),
            "count": rng.poisson(np.exp(mean + rng.standard_normal(rows) / 2)),
            "z": x[0] + rng.standard_normal(rows),
            "g": rng.permutation(rows) % levels,
            "h": rng.integers(0, 10, rows),
            "c": t % clusters,
            "treated": ((t % clusters == 0) & (t >= rows // 2)).astype(float),
            "t": t,
            "period": t // clusters,
        }
    )


def summary(fit, _):
    return str(fit.summary())


def reopened(fit, _):
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder) / "model.json")
        return ok.load(Path(folder) / "model.json")


def job(estimator=ok.ols, formula="y ~ {x}", then=summary, **options):
    """A function that fits a frame and then uses the fit. {x} stands for the regressors."""

    def run(data, extra=""):
        names = [name for name in data.columns if name.startswith("x")]
        text = formula.format(x=" + ".join(names) + extra, rest=" + ".join(names[1:]) + extra)
        return then(estimator(text, data, **options), data)

    return run


def kept(result, _):
    return result


def tidied(fits, _):
    return fits.tidy()


JOBS = {
    "ols": job(),
    "clusters": job(cluster="c"),
    "CR2": job(cluster="c", vcov="CR2"),
    "two-way clusters": job(cluster=["c", "period"]),
    "HAC": job(time="t"),
    "absorbed": job(formula="y ~ {x} | c + h"),
    "iv": job(ok.iv, "y ~ {rest} | x0 ~ z"),
    "AR(2)": job(ok.gls, ar=2, time="t"),
    "feasible WLS": job(ok.gls, variance="x1"),
    "ridge": job(ok.ridge),
    "lasso": job(ok.lasso),
    "logit": job(ok.logit, "event ~ {x}"),
    "Poisson, absorbed": job(ok.poisson, "count ~ {x} | c + h"),
    "negative binomial": job(ok.glm, "count ~ {x}", family="negative_binomial"),
    "robust": job(ok.robust),
    "quantile": job(ok.quantile),
    "by": job(by="h", then=tidied),
    "rolling": job(ok.rolling, then=kept, window=1000, time="t"),
    "effects": job(then=lambda fit, _: fit.effects()),
    "logit effects": job(ok.logit, "event ~ {x}", lambda fit, _: fit.effects()),
    "importance": job(then=lambda fit, _: fit.importance()),
    "anova": job(then=lambda fit, _: fit.anova()),
    "influence": job(then=lambda fit, _: fit.influence()),
    "bootstrap": job(then=lambda fit, _: fit.bootstrap("x0 = 0", reps=199), cluster="c"),
    "bootstrap of rows": job(then=lambda fit, _: fit.bootstrap("x0 = 0", reps=199)),
    "placebo": job(
        formula="y ~ treated + {x}",
        then=lambda fit, _: fit.placebo("treated", time="period"),
        cluster="c",
    ),
    "compare, 10 folds": job(then=lambda fit, _: ok.compare(fit, cv=10)),
    "prediction intervals": job(then=lambda fit, data: fit.predict(data, "prediction")),
    "audit": job(then=lambda fit, _: str(fit.audit())),
    "save and load": job(then=reopened),
}


def growing(what, usual, names, make, time=1, memory=1, extra=""):
    def prepare(name, size):
        return partial(JOBS[name], make(size), extra)

    return {f"{what}: {name}": Case(usual, partial(prepare, name), time, memory) for name in names}


def with_formula(write, rows=ROWS, estimator=ok.ols, **options):
    """The formula grows."""
    return lambda size: partial(job(estimator, write(size), **options), frame(rows))


def with_option(name, estimator=ok.ols, value=int, **options):
    """An option grows."""
    return lambda size: partial(job(estimator, **{name: value(size)}, **options), frame())


def with_frame(run, make):
    return lambda size: partial(run, make(size))


def after(use, formula="y ~ {x}", estimator=ok.ols, make=lambda _: frame(), **options):
    """Only what follows the fit is timed."""
    return lambda size: partial(use, job(estimator, formula, kept, **options)(make(size)), size)


def many_levels(size):
    return frame(levels=size)


def many_clusters(size):
    return frame(10 * size, clusters=size, levels=size // 10)


def panel(size):
    return frame(10 * size, clusters=size).with_columns(firm=pl.col("t") // 7 % (size // 20))


def responses(size):
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2000, 5)), rng.standard_normal((2000, size))
    return lambda: ok.ols(x, y).tidy()


def updates(fit, size):
    batch = frame(100)
    for _ in range(size):
        fit = fit.update(batch)


def gaps(order):
    data = frame().sample(fraction=0.9, seed=0).sort("t")
    return partial(job(ok.gls, ar=order, time="t"), data)


def one_large_cluster(rows):
    return frame(rows, clusters=1000).with_columns(c=pl.col("c").clip(100))


def bootstrap(fit, size):
    return fit.bootstrap("x0 = 0", reps=size)


def placebo(fit, size):
    return fit.placebo("treated", reps=size, time="period")


def settings(fit, size):
    return fit.effects("x0", at={"x1": np.linspace(0, 1, size)})


def folds(fit, size):
    return ok.compare(fit, cv=size)


def wide(columns):
    rng = np.random.default_rng(0)
    return partial(ok.ols, rng.random((3, columns)), rng.random(3), solver="svd")


def too_wide(run, columns):
    return partial(run, frame(3 * columns, levels=columns // 50), " + C(g):C(c)")


def crossed(size):
    return frame(levels=size // 10)


FACTOR = "y ~ x0 + x1 + C(g)"
PLACEBO = "y ~ treated + {x}"
# These solve a system for each row, or for each of many starts, and would take minutes.
MANY_FITS = "rolling", "robust"
ONE_FIT = [name for name in JOBS if name not in MANY_FITS]
CLUSTERED = "clusters", "CR2", "two-way clusters", "absorbed", "Poisson, absorbed", "bootstrap"

DIMENSIONS = {
    **growing("rows", 50_000, JOBS, frame),
    **growing("columns", 20, ONE_FIT, partial(frame, 5_000), time=2, memory=2),
    **growing("columns", 10, MANY_FITS, partial(frame, 3_000), time=3, memory=2),
    **growing("levels", 9, MANY_FITS, partial(frame, 3_000, 4), 3, 2, extra=" + C(g)"),
    # The covariance of the coefficients has a cell for each pair of levels, and is factored.
    **growing("levels", 40, ONE_FIT, partial(frame, 8_000, 4), 3, 2, extra=" + C(g)"),
    **growing("levels, to thousands", 200, ["ols", "save and load"], many_levels, 3, 2, " + C(g)"),
    **growing("clusters", 5_000, [*CLUSTERED, "placebo"], many_clusters),
    **growing("rows, a tenth in one cluster", 50_000, ["clusters", "CR2"], one_large_cluster),
    "absorbed levels: workers and firms": Case(
        20_000, with_frame(job(formula="y ~ {x} | c + firm + period"), panel)
    ),
    "absorbed levels: trends": Case(20_000, with_frame(job(formula="y ~ {x} | c[period]"), panel)),
    "absorbed levels: audit": Case(
        5_000, with_frame(job(formula="y ~ {x} | c + firm", then=lambda f, _: f.audit()), panel)
    ),
    "absorbed levels: save and load": Case(
        10_000, with_frame(job(formula="y ~ {x} | c + firm", then=reopened), panel)
    ),
    "units: AR(2)": Case(5_000, with_frame(job(ok.gls, ar=2, time="period", unit="c"), panel)),
    "units: rolling": Case(
        5_000, with_frame(job(ok.rolling, then=kept, window=8, time="period", unit="c"), panel)
    ),
    "groups: ols": Case(5_000, with_frame(job(by="c", then=tidied), panel)),
    "groups: save and load": Case(40, with_frame(job(by="c", then=reopened), panel)),
    "groups: logit": Case(
        20, with_frame(job(ok.logit, "event ~ {x}", tidied, by="g"), lambda n: frame(200 * n, 4, n))
    ),
    "responses: ols": Case(500, responses),
    "lags: HAC": Case(500, with_option("lags", time="t")),
    "lags: regressors": Case(
        30, with_formula(lambda size: f"y ~ lag(x0, 0:{size})", time="t"), 2, 2
    ),
    "lags: AR order, with gaps": Case(2, gaps, 3),
    "window: rolling": Case(1_000, with_option("window", ok.rolling, then=kept, time="t")),
    "updates: ols": Case(100, after(updates, vcov="classical")),
    "draws: bootstrap": Case(9_999, after(bootstrap, cluster="c")),
    "draws: bootstrap of rows": Case(999, after(bootstrap)),
    "draws: placebo": Case(9_999, after(placebo, PLACEBO, cluster="c")),
    "quantiles: quantile": Case(
        5, with_option("q", ok.quantile, lambda n: list(np.linspace(0.05, 0.95, n)), then=tidied)
    ),
    "spline df: bs": Case(30, with_formula(lambda size: f"y ~ bs(x0, df={size})"), 2, 2),
    "interactions: two factors": Case(
        100, with_frame(job(formula="y ~ C(g) * C(h)"), crossed), 3, 2
    ),
    "interactions: effects": Case(
        100, after(lambda fit, _: fit.effects(), "y ~ x0 + C(g) * C(h)", make=crossed), 3, 2
    ),
    "levels: means": Case(100, after(lambda f, _: f.means("g"), FACTOR, make=many_levels), 3, 2),
    "levels: logit means": Case(
        100, after(lambda f, _: f.means("g"), "event ~ x0 + C(g)", ok.logit, many_levels), 3, 2
    ),
    "levels: pairwise means": Case(
        20, after(lambda f, _: f.means("g", pairwise=True), FACTOR, make=many_levels), 3, 3
    ),
    "groups: effects": Case(500, after(lambda f, _: f.effects("x0", by="g"), make=many_levels)),
    "settings: effects": Case(100, after(settings, "y ~ x0 * x1")),
    "folds: compare": Case(1_000, after(folds)),
}

LIMITS = {
    "limit: formula length": (
        limits.FORMULA_LENGTH,
        with_formula(lambda size: "y ~ x0" + " + x0" * (size // 5)),
    ),
    "limit: nesting": (
        limits.FORMULA_NESTING,
        with_formula(lambda size: "y ~ " + "(" * size + "x0" + ")" * size),
    ),
    "limit: terms": (
        limits.TERMS,
        with_frame(job(formula="y ~ ({x})^20"), lambda size: frame(100, size.bit_length())),
    ),
    **{
        f"limit: columns, {name}": (limits.COLUMNS, partial(too_wide, JOBS[name]))
        for name in ("ols", "absorbed", "iv", "AR(2)", "logit", "Poisson, absorbed")
    },
    "limit: columns of robust": (
        limits.RESISTANT_COLUMNS,
        with_frame(job(ok.robust, FACTOR), many_levels),
    ),
    "limit: columns of quantile": (
        limits.RESISTANT_COLUMNS,
        with_frame(job(ok.quantile, FACTOR), many_levels),
    ),
    "limit: wide columns": (limits.WIDE_COLUMNS, wide),
    "limit: levels": (
        limits.LEVELS,
        with_frame(job(formula=FACTOR), lambda size: frame(5 * size, levels=size)),
    ),
    "limit: degree": (limits.DEGREE, with_formula(lambda size: f"y ~ poly(x0, {size})")),
    "limit: spline df": (1_000, with_formula(lambda size: f"y ~ bs(x0, df={size})")),
    "limit: dense cells": (
        limits.DENSE_CELLS,
        after(lambda fit, _: fit.projection.to_dense(), make=lambda size: frame(int(size**0.5))),
    ),
    "limit: cells of lagged columns": (
        limits.DENSE_CELLS,
        with_frame(job(formula="y ~ lag(x0, 1:5000)", time="t"), lambda size: frame(size // 5000)),
    ),
    "limit: cells of the bootstrap": (
        limits.DENSE_CELLS,
        after(
            lambda fit, _: fit.bootstrap("x0 = 0"),
            FACTOR,
            make=lambda size: frame(size // 6000, levels=1000),
            vcov="classical",
        ),
    ),
    "limit: lags": (limits.LAGS, with_option("lags", time="t")),
    "limit: k of lag": (limits.LAGS, with_formula(lambda size: f"y ~ lag(x0, {size})", time="t")),
    "limit: reps of bootstrap": (limits.REPS, after(bootstrap, cluster="c")),
    "limit: reps of placebo": (limits.REPS, after(placebo, PLACEBO, cluster="c")),
    "limit: settings": (limits.SETTINGS, after(settings)),
    "limit: groups of effects": (
        limits.LEVELS,
        after(lambda fit, _: fit.effects("x0", by="t"), make=frame),
    ),
    "limit: averages × columns": (
        limits.DENSE_CELLS // 8,
        after(
            lambda fit, _: fit.means("g", pairwise=True),
            FACTOR,
            make=lambda size: many_levels(round((2 * size) ** (1 / 3))),
        ),
    ),
    "limit: work of windows": (
        int(limits.WINDOW_WORK),
        with_frame(
            job(ok.rolling, "y ~ bs(x0, df=99)", kept, window="expanding", time="t"),
            lambda size: frame(int((2 * size) ** 0.5 / 100)),
        ),
    ),
    "limit: AR order": (limits.AR_ORDER, with_option("ar", ok.gls, time="t")),
    "limit: folds": (limits.FOLDS, after(folds, make=frame)),
}
