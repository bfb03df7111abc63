"""Data larger than memory, beside the peers: `python -m benchmarks.large [section ...]`.

Sections are parquet, csv, text, spark and passes. Each contestant runs in a process of its own, and
no time is shown unless its answer agrees with olskit's. `--scale 0.1` uses a tenth of the rows.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

X = [f"x{j}" for j in range(10)]
FORMULA = "y ~ " + " + ".join(X)
# The first two slow BLAS, and the third slows imports.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
AGREEMENT = 1e-6
REPEATS = 3
HEADINGS = ["Work", "olskit, s", "MB", "Peer", "Peer, s", "MB", "Peer ÷ olskit", "Target"]


def child(function, *arguments, repeats=1):
    """The quickest run of `function` in a fresh process: its result, seconds and peak MB."""
    environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
    command = [sys.executable, __file__, "--child", function.__name__, *map(str, arguments)]
    environment["PYTHONSAFEPATH"] = "1"  # this folder's modules must not hide the library's
    runs = []
    for _ in range(repeats):
        began = time.perf_counter()
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{function.__name__} failed:\n{done.stderr[-2000:]}")
        result, megabytes = json.loads(done.stdout.splitlines()[-1])
        runs.append((result, time.perf_counter() - began, megabytes))
    return min(runs, key=lambda run: run[1])


def peak_megabytes():
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def best(function):
    """The result of `function`, and its least time after a first call."""
    result, times = function(), []
    for _ in range(REPEATS):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return result, min(times)


def check(ours, theirs, peer):
    for mine, other in zip(ours, theirs, strict=True):
        if not abs(mine - other) <= AGREEMENT * abs(other):
            raise SystemExit(f"{peer} disagrees: {mine!r} against {other!r}")


def line(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def report(work, seconds, peer, peer_seconds, target="", megabytes=(None, None)):
    ours, theirs = ("" if size is None else f"{size:,.0f}" for size in megabytes)
    ratio = f"{peer_seconds / seconds:.2f}"
    line(work, f"{seconds:.3g}", ours, peer, f"{peer_seconds:.3g}", theirs, ratio, target)


def simulated(rows):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=int(rows)) for name in X}
    y = 1 + sum(columns.values()) + rng.normal(size=int(rows)) * np.exp(columns["x0"] / 4)
    return pl.DataFrame({"y": y} | columns)


def write_parquet(path, rows):
    simulated(rows).write_parquet(path)


def olskit_hc3(path):
    import olskit as ok

    fit = ok.ols(FORMULA, path)
    return [fit.coef[name] for name in X] + [fit.se[name] for name in X]


def polars_ds_hc3(path):
    import polars as pl
    import polars_ds

    job = polars_ds.lin_reg_report(*X, target="y", add_bias=True, std_err="hc3")
    table = pl.read_parquet(path).select(job.alias("report")).unnest("report")[: len(X)]
    return [*table["beta"], *table["hc3_se"]]


def statsmodels_hc3(path):
    import pandas as pd
    import statsmodels.api as sm

    frame = pd.read_parquet(path)
    fit = sm.OLS(frame["y"], sm.add_constant(frame[X])).fit(cov_type="HC3")
    return [*fit.params[X], *fit.bse[X]]


def parquet(folder, scale):
    rows, path = int(10_000_000 * scale), folder / "0.parquet"
    child(write_parquet, path, rows)
    ours, seconds, size = child(olskit_hc3, path, repeats=REPEATS)
    work = f"Parquet, {rows:,} × 10, HC3, whole process"
    peers = [("polars-ds", polars_ds_hc3, "2; under 600 MB"), ("statsmodels", statsmodels_hc3, "")]
    for peer, function, target in peers:
        theirs, peer_seconds, peer_size = child(function, path, repeats=REPEATS)
        check(ours, theirs, peer)
        report(work, seconds, peer, peer_seconds, target, (size, peer_size))
    for copy in range(1, 10):
        os.link(path, folder / f"{copy}.parquet")
    tenfold, longer, larger = child(olskit_hc3, folder)
    check(ours[: len(X)], tenfold[: len(X)], "The fit to ten copies")
    work = f"The same, {10 * rows:,} rows"
    report(work, longer, "10 × olskit above", 10 * seconds, "1; the same peak", (larger, size))


def csv_passes(path, kind, rows):
    """Seconds for polars' scan, for a pass that parses, and for one that replays."""
    import numpy as np
    import polars as pl

    from olskit.data.chunk import Request
    from olskit.data.opening import Streamed, open_table

    frame = simulated(rows).with_columns(pl.all().round(6))
    if kind != "numbers":
        codes = np.random.default_rng(1).integers(0, 50, (2, len(frame)))
        names = pl.Series([f"region {at}" for at in range(50)])
        frame = frame.with_columns(g=names.gather(codes[0]), h=names.gather(codes[1] % 4))
    frame.write_csv(path, quote_style="non_numeric" if kind == "quoted factors" else "necessary")
    request = Request(tuple(frame.columns))
    del frame

    def scan():
        sums = pl.scan_csv(path).select(pl.col("y").sum(), pl.exclude("y").null_count())
        return sums.collect(engine="streaming")["y"][0]

    def opened():
        return open_table(Streamed(path, 1 << 30), request.names).read(request)

    def total(source):
        return float(source.reduce(lambda chunk: chunk.values["y"].sum()))

    source = opened()
    return best(scan), best(lambda: total(opened())), best(lambda: total(source))


def csv(folder, scale):
    rows = int(3_000_000 * scale)
    for kind in ("numbers", "factors", "quoted factors"):
        (bare, first, later), *_ = child(csv_passes, folder / "table.csv", kind, rows)
        for name, (answer, seconds) in (("first pass", first), ("later passes", later)):
            check([answer], [bare[0]], "polars")
            report(f"CSV of {kind}, {rows:,} rows, {name}", seconds, "polars scan", bare[1], "0.67")


def text_to_codes(rows):
    """Three columns of short codes with 16, 3 and 105 levels, as a table of flights has."""
    import numpy as np
    import pandas as pd
    import polars as pl

    from olskit.data.chunk import Request
    from olskit.data.opening import open_table

    rng = np.random.default_rng(0)
    cells = {f"g{n}": rng.integers(100, 100 + n, int(rows)).astype(str) for n in (16, 3, 105)}
    frame, request = pl.DataFrame(cells), Request(labels=tuple(cells))
    text, objects = frame.to_pandas(), frame.to_pandas().astype(object)

    def ours(data):
        columns = open_table(data).read(request).head().labels.values()
        return [len(column.labels) for column in columns]

    def theirs(data):
        return [len(pd.factorize(data[name])[1]) for name in cells]

    kinds = {"pandas str": text, "pandas object": objects, "polars": frame}
    kinds["Arrow"] = frame.to_arrow()
    return {
        kind: (
            best(lambda d=data: ours(d)),
            best(lambda d=data: theirs(d if d is objects else text)),
        )
        for kind, data in kinds.items()
    }


def text(folder, scale):
    rows = int(336_776 * scale)
    for kind, (ours, theirs) in child(text_to_codes, rows)[0].items():
        check(ours[0], theirs[0], "pandas")
        report(
            f"3 text columns to codes, {rows:,} rows, {kind}", ours[1], "pd.factorize", theirs[1]
        )


def spark_fits(path):
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.regression import LinearRegression
    from pyspark.sql import SparkSession

    import olskit as ok

    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    builder.config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1")
    builder.config("spark.sql.warehouse.dir", f"{path}.warehouse")
    session = builder.config("spark.driver.memory", "3g").getOrCreate()

    def ours(frame, vcov):
        fit = ok.ols(FORMULA, frame, vcov=vcov)
        return [fit.coef[name] for name in X] + [fit.se[name] for name in X]

    def mllib(frame):
        rows = VectorAssembler(inputCols=X, outputCol="features").transform(frame)
        model = LinearRegression(labelCol="y", solver="normal").fit(rows)
        return [*model.coefficients.tolist(), *model.summary.coefficientStandardErrors[: len(X)]]

    try:
        frame = session.read.parquet(path).cache()
        frame.count()
        jobs = (lambda: ours(frame, "classical"), lambda: ours(frame, "HC3"), lambda: mllib(frame))
        return [best(job) for job in jobs]
    finally:
        session.stop()


def spark(folder, scale):
    rows, path = int(5_000_000 * scale), folder / "table.parquet"
    child(write_parquet, path, rows)
    classical, robust, mllib = child(spark_fits, path)[0]
    check(classical[0], mllib[0], "MLlib")
    check(robust[0][: len(X)], mllib[0][: len(X)], "MLlib")
    work = f"Spark local[2], cached frame, {rows:,} × 10"
    report(f"{work}, classical", classical[1], "MLlib, classical", mllib[1], "2")
    report(f"{work}, HC3", robust[1], "MLlib, classical", mllib[1])


def count_passes():
    """For each feature on 4 Dask partitions: passes, and bytes to and from each partition."""
    import warnings

    import cloudpickle
    import dask
    import dask.dataframe as dd
    import numpy as np

    import olskit as ok
    from olskit.data.distributed.dask_frames import DaskSource
    from olskit.data.distributed.partitions import Job

    warnings.simplefilter("ignore")
    dask.config.set(scheduler="synchronous")
    row = np.arange(200_000)
    rows = simulated(len(row)).to_pandas().assign(firm=row // 200, t=row % 200, w=1.0 + row % 3)
    rows = rows.assign(g=(row % 20).astype(str), z=rows.x9 + np.sin(row))
    data, order = dd.from_pandas(rows, npartitions=4), {"time": "t", "unit": "firm"}
    sent, returned, run, call = [], [], DaskSource.run, Job.__call__

    def counted_run(source, job):
        sent.append(len(cloudpickle.dumps(job)))
        return run(source, job)

    def counted_call(job, partition, runs):
        summary = call(job, partition, runs)
        if partition == 1:
            returned.append(len(pickle.dumps(summary)))
        return summary

    def ols(more="", **options):
        return lambda: ok.ols(FORMULA + more, data, **options)

    fit = ols()()
    features = {
        "OLS, classical": ols(vcov="classical"),
        "OLS or WLS, HC0 to HC3": ols(weights="w"),
        "HC3 with a factor of 20 levels and `poly`": ols(" + g + poly(z, 3)"),
        "HC3 with a spline": ols(" + bs(z, df=5)"),
        "CR1, 1,000 clusters": ols(cluster="firm", vcov="CR1"),
        "CR3, 1,000 clusters": ols(cluster="firm", vcov="CR3"),
        "1,000 and 200 absorbed effects, CR1": ols(" | firm + t", vcov="CR1"),
        "The same, by default": ols(" | firm + t"),
        "Ridge, leave-one-out": lambda: ok.ridge(FORMULA, data),
        "Lasso, 10 folds": lambda: ok.lasso(FORMULA, data),
        "Feasible WLS": lambda: ok.gls(FORMULA, data, variance="x0"),
        "IV, with its tests": lambda: ok.iv(FORMULA.replace("+ x9", "| x9 ~ z"), data),
        "HC3 with a lag": ols(" + lag(z)", vcov="HC3", **order),
        "The default with a lag": ols(" + lag(z)", **order),
        "HAC, 4 lags": ols(lags=4, **order),
        "AR(1) errors": lambda: ok.gls(FORMULA, data, ar=1, **order),
        "`vif()` and `anova()`, after the fit": lambda: (fit.vif(), fit.anova()),
        "`audit()`, after the fit": fit.audit,
        "`plot()`, after the fit": fit.plot,
    }
    DaskSource.run, Job.__call__ = counted_run, counted_call
    counts = {}
    for name, feature in features.items():
        sent.clear(), returned.clear()
        feature()
        counts[name] = len(sent), sum(sent), sum(returned)
    return counts


def passes(folder, scale):
    print("\n| Feature | Passes | kB to each worker | kB from each partition |\n|---|--:|--:|--:|")
    for name, (count, sent, returned) in child(count_passes)[0].items():
        line(name, str(count), f"{sent / 1e3:,.0f}", f"{returned / 1e3:,.0f}")


def main():
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps([globals()[sys.argv[2]](*sys.argv[3:]), peak_megabytes()]))
        return
    sections = {section.__name__: section for section in (parquet, csv, text, spark, passes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="section", default=list(sections))
    parser.add_argument("--scale", type=float, default=1.0)
    options = parser.parse_args()
    if unknown := set(options.sections) - set(sections):
        parser.error(f"there is no section {unknown.pop()!r}")
    if options.sections != ["passes"]:
        line(*HEADINGS)
        line("---", "--:", "--:", "---", "--:", "--:", "--:", "---")
    for name in sorted(options.sections, key=list(sections).index):
        with tempfile.TemporaryDirectory(prefix="olskit-") as folder:
            sections[name](Path(folder), options.scale)


if __name__ == "__main__":
    main()
