"""Choose the backend for whatever the user passed as `data`, importing only that one."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from olskit.data.files.scan import Scan, scan
from olskit.data.memory.columns import is_instance
from olskit.data.memory.tables import matrix_table, memory_table
from olskit.data.source import Table
from olskit.data.streams.forking import check_polars_can_run
from olskit.errors import OlskitError

if TYPE_CHECKING:
    from olskit.data.files.paths import DataFile
    from olskit.data.streams.streaming import StreamTable


@dataclass(frozen=True)
class Streamed:
    """For tests: files or a LazyFrame, streamed however small, in chunks of at most this size."""

    data: Any
    chunk_rows: int


def open_table(data: Any, wanted: Collection[str] = ()) -> Table:
    """`wanted` holds the column names that the job mentions, which show a file's header row."""
    if isinstance(data, Table):
        return data
    if (in_memory := memory_table(data)) is not None:
        return in_memory
    if isinstance(data, Scan):
        return _open_files(data, wanted)
    paths = data if isinstance(data, list | tuple) and data else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return _open_files(scan(paths), wanted)
    if is_instance(data, "polars", "LazyFrame"):
        from olskit.data.streams.lazy import LazyTable

        check_polars_can_run("A LazyFrame")
        return LazyTable(data)
    if is_instance(data, "dask.dataframe", "DataFrame"):
        from olskit.data.distributed.dask_frames import DaskFrameTable

        return DaskFrameTable(data)
    if is_instance(data, "pyspark.sql", "DataFrame"):
        from olskit.data.distributed.spark_frames import SparkTable

        return SparkTable(data)
    if isinstance(data, Streamed):
        from olskit.data.streams.streaming import StreamTable

        table = open_table(data.data, wanted)
        assert isinstance(table, StreamTable)
        table.chunk_rows = data.chunk_rows
        return table
    raise OlskitError(
        f"Cannot read data of type {type(data).__name__}. Pass a pandas, polars, Dask or Spark "
        "frame, an Arrow table, a dict of arrays or a path."
    )


def open_matrix(matrix: Any) -> Table:
    """The `X` of an `(X, y)` call, as a table with the one column `MATRIX`."""
    if is_instance(matrix, "dask.array", "Array"):
        from olskit.data.distributed.dask_frames import DaskArrayTable

        return DaskArrayTable.of(matrix)
    return matrix_table(matrix)


def _open_files(options: Scan, wanted: Collection[str]) -> Table:
    from olskit.data.files.finding import find_files
    from olskit.data.files.versioned import DeltaTable, is_delta

    check_polars_can_run("A file")
    if len(options.paths) == 1 and is_delta(options.paths[0]):
        return DeltaTable(options, wanted)
    files, notes = find_files(options.paths)
    table = _open_format(files, options, wanted)
    for note in notes:
        table.note(note)
    return table


def _open_format(
    files: Sequence["DataFile"], options: Scan, wanted: Collection[str]
) -> "StreamTable":
    examples = {file.format: file.name for file in reversed(files)}
    if len(examples) > 1:
        one, other, *_ = examples.values()
        raise OlskitError(f"{one} and {other} have different formats. Choose files of one kind.")
    (kind,) = examples
    if kind != "workbook":
        options.refuse_sheet(files[0].name)
    if kind == "text":
        from olskit.data.text.delimited import open_delimited

        return open_delimited(files, options, wanted)
    if kind == "parquet":
        from olskit.data.files.parquet import ParquetTable

        return ParquetTable(files, options, wanted)
    if kind == "workbook":
        from olskit.data.files.workbook import open_workbooks

        return open_workbooks(files, options, wanted)
    from olskit.data.files.labelled import LabelledTable

    return LabelledTable(files, options, wanted)
