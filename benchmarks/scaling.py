"""Ten times the rows should cost at most about ten times the time and the memory."""

from functools import partial

import polars as pl

import olskit as ok
from benchmarks import grid
from benchmarks.features import FEATURES
from benchmarks.headline import panel
from benchmarks.inputs import Inputs
from benchmarks.race import best_of, first_call
from benchmarks.tables import markdown


def one_large_cluster(rows, vcov):
    columns = grid.table(rows, 9)
    columns["g"][: rows // 10] = -1
    return partial(Inputs.of("polars", columns).fit, ok.ols, cluster="g", vcov=vcov)


def absorbing(rows, chained):
    data = pl.DataFrame(panel(rows, chained))
    return partial(ok.ols, "y ~ x1 + x2 | worker + year + firm", data)


def updating(rows):
    inputs = Inputs.of("polars", grid.table(rows, 9))
    return partial(inputs.fit(ok.ols, vcov="classical").update, inputs.held)


def feature(rows, name):
    return partial(FEATURES[name].ours, ok, Inputs.of("polars", grid.table(rows, 9)))


JOBS = {name: (300_000, partial(feature, name=name)) for name in FEATURES} | {
    "update": (300_000, updating),
    "CR2, a tenth of the rows in one cluster": (100_000, partial(one_large_cluster, vcov="CR2")),
    "CR3, a tenth of the rows in one cluster": (100_000, partial(one_large_cluster, vcov="CR3")),
    "absorbing workers, years, firms": (1_000_000, partial(absorbing, chained=False)),
    "the same, firms chained": (1_000_000, partial(absorbing, chained=True)),
}


def table(wanted):
    lines = []
    for name, (rows, prepare) in JOBS.items():
        if wanted(name):
            jobs = (prepare(count) for count in (rows, 10 * rows))
            few, many = (best_of(job, first_call(job)) for job in jobs)
            times = f"{few.seconds * 1e3:,.0f}", f"{many.seconds * 1e3:,.0f}"
            memory = f"{few.megabytes:,.0f}", f"{many.megabytes:,.0f}"
            lines.append([name, f"{rows:,}", *times, f"{many.seconds / few.seconds:.1f}", *memory])
    return markdown(["Job", "Rows", "ms", "ms at 10×", "Growth", "MB", "MB at 10×"], lines)
