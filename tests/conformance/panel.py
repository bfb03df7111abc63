"""One untidy panel, and the same rows as each backend holds them."""

import os
from itertools import pairwise

import numpy as np
import polars as pl

from olskit.data.opening import Streamed

# Runs every feature on every backend, which takes too long on Spark for each commit.
EXHAUSTIVE = bool(os.environ.get("OLSKIT_EXHAUSTIVE"))
FIRMS, YEARS = 12, 15


def _panel():
    """Sorted by firm and year, with gaps, missing cells, zero weights and a late level."""
    rng, n = np.random.default_rng(7), FIRMS * YEARS
    row = np.arange(n)
    x, z, z2, u, shock = rng.normal(size=(5, n))
    x += row / 60  # so that no early chunk has the mean, spread or quantiles of the whole
    for at in range(1, n):
        shock[at] += 0.5 * shock[at - 1]
    kind = rng.choice(["m", "n", "o"], n)
    kind[-4:] = "a"  # first in order, and so the reference level, but last to be seen
    d = z + z2 / 2 + u
    noise = (shock + u) * np.exp(x / 4)
    y = 1 + x + x**2 / 5 + d / 2 + (kind == "n") + np.sin(row // YEARS) + noise
    frame = pl.DataFrame(
        {
            "y": y,
            "x": x,
            "d": d,
            "z": z,
            "z2": z2,
            "v": np.where(row % 23 == 5, np.nan, rng.uniform(1, 9, n)),
            "stamp": 1.7e9 + 3600 * rng.permutation(n),
            "w": np.where(row % 31 == 7, 0, rng.uniform(0.5, 2, n)),
            "count": rng.integers(1, 4, n),
            "kind": kind,
            "firm": [f"f{at:02}" for at in row // YEARS],
            "year": 2000 + row % YEARS,
            "fold": row % 4,
            "part": row * 3 // n,
        },
        nan_to_null=True,
    )
    return frame.filter(~np.isin(row, [20, 21, 100]))


PANEL = _panel()


def _pieces(frame):
    """Uneven, with an empty one first and in the middle, and one of a single row."""
    cuts = [0, 0, len(frame) // 3, len(frame) // 3, len(frame) // 3 + 1, len(frame)]
    return [frame[begin:end] for begin, end in pairwise(cuts)]


def _file(suffix):
    def save(frame, folder):
        getattr(frame, f"write_{suffix}")(folder / f"t.{suffix}")
        return folder / f"t.{suffix}"

    return save


def _glob(suffix):
    def save(frame, folder):
        for at, piece in enumerate(_pieces(frame)):
            getattr(piece, f"write_{suffix}")(folder / f"t{at + 8}.{suffix}")
        return str(folder / f"t*.{suffix}")

    return save


def _folders(frame, folder):
    frame.write_parquet(folder, partition_by="part")
    return folder


LOCAL = {
    "csv": _file("csv"),
    "parquet": _file("parquet"),
    "csv_glob": _glob("csv"),
    "parquet_glob": _glob("parquet"),
    "folders": _folders,
    "lazy": lambda frame, folder: frame.lazy(),
}


def hold(frame, backend, request):
    """`frame` in a backend such as "csv-7": CSV in chunks of 7 rows. "csv" alone is loaded."""
    kind, _, rows = backend.partition("-")
    if kind in LOCAL:
        data = LOCAL[kind](frame, request.getfixturevalue("tmp_path_factory").mktemp(kind))
        return Streamed(data, int(rows)) if rows else data
    pieces = _pieces(frame) if not rows else list(frame.iter_slices(int(rows)))
    if kind == "dask":
        import dask.dataframe as dd

        request.getfixturevalue("dask_client")
        return dd.from_map(lambda piece: piece, [piece.to_pandas() for piece in pieces]).persist()
    # A Spark task costs as much as a whole fit elsewhere, so it gets one for each core.
    spark = request.getfixturevalue("spark")
    slices = len(pieces) if rows else 2
    rows = spark.sparkContext.parallelize(frame.rows(), slices)
    return spark.createDataFrame(rows, spark.createDataFrame(frame[:1].to_arrow()).schema).cache()
