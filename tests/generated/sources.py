"""The forms in which a frame reaches olskit. Dask and Spark are in tests/conformance."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from tests.generated.shortcuts import streamed


@dataclass(frozen=True)
class Source:
    hold: Callable  # (frame, an empty folder) → data
    in_memory: bool = False
    streams: bool = False  # so rows must come in time's order
    text: bool = False  # which has no durations or zones


def _file(suffix):
    def hold(frame, folder):
        getattr(frame, f"write_{suffix}")(folder / f"rows.{suffix}")
        return folder / f"rows.{suffix}"

    return hold


def _glob(frame, folder):
    for at, piece in enumerate(frame.iter_slices(37)):
        piece.write_parquet(folder / f"part{at}.parquet")
    return str(folder / "part*.parquet")


def _pandas(frame, folder):
    """With categories, and an index that is not the rows' positions."""
    table = frame.to_pandas().astype({"g": "category", "firm": "category"})
    return table.set_axis(range(3 * len(table), 0, -3))


def _saved_by_pandas(frame, folder):
    _pandas(frame, folder).to_parquet(folder / "rows.parquet")
    return folder / "rows.parquet"


def _in_chunks(hold, rows):
    return lambda frame, folder: streamed(hold(frame, folder), rows)


def _lazy(frame, folder):
    return frame.lazy()


SOURCES = {
    "polars": Source(lambda frame, _: frame, in_memory=True),
    "polars with NaN": Source(
        lambda frame, _: frame.with_columns(pl.col("y", "x", "v", "w").fill_null(float("nan"))),
        in_memory=True,
    ),
    "pandas": Source(_pandas, in_memory=True),
    "nullable pandas": Source(lambda frame, _: frame.to_pandas().convert_dtypes(), in_memory=True),
    "arrow": Source(lambda frame, _: frame.to_arrow(), in_memory=True),
    "lists": Source(lambda frame, _: frame.to_dict(as_series=False), in_memory=True),
    "lazy": Source(_lazy),
    "csv": Source(_file("csv"), text=True),
    "parquet": Source(_file("parquet")),
    "parquet from pandas": Source(_saved_by_pandas),
    "glob": Source(_glob),
    "streamed lazy": Source(_in_chunks(_lazy, 41), streams=True),
    "streamed csv": Source(_in_chunks(_file("csv"), 50), streams=True, text=True),
    "streamed glob": Source(_in_chunks(_glob, 23), streams=True),
}
NOT_IN_TEXT = ("durations", "months in London", "days in London")
