"""Choose the backend for whatever the user passed as `data`."""

from collections.abc import Collection
from typing import Any

from olskit.data.memory import memory_table
from olskit.data.source import Table
from olskit.errors import OlskitError


def open_table(data: Any, wanted: Collection[str] = ()) -> Table:
    """`wanted` holds the column names that the job mentions, which show a file's header row."""
    if isinstance(data, Table):
        return data
    table = memory_table(data)
    if table is not None:
        return table
    raise OlskitError(
        f"Cannot read data of type {type(data).__name__}. Pass a pandas, polars, Dask or Spark "
        "frame, an Arrow table, a dict of arrays or a path."
    )
