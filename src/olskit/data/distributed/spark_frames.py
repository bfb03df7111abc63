"""Spark DataFrames, classic or Connect, by `mapInArrow`. Only summaries leave the executors."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from pyspark import TaskContext, cloudpickle
from pyspark.sql.types import DoubleType, StructField, StructType

from olskit.data.chunk import Chunk, Request
from olskit.data.distributed.partitions import HEAD_ROWS, Job, PartitionedSource, new_columns
from olskit.data.memory.columns import is_instance, to_column
from olskit.data.source import Table, merge_all
from olskit.data.streams.sizing import chunk_rows_for
from olskit.data.text.header import position
from olskit.errors import OlskitError, import_extra
from olskit.linalg.arrays import Vector

pa = import_extra("pyarrow", "spark", "Reading a Spark frame")

# Summaries merged in one place. Each further level of the tree costs a shuffle, so it is wide,
# and a power of two so that the whole is one binary tree.
FAN_IN = 64
_SUMMARIES = "part long, summary binary"


class SparkSource(PartitionedSource):
    def __init__(self, frame: Any, request: Request) -> None:
        super().__init__()
        self._frame, self._request = frame, request

    def head(self) -> Chunk:
        return self._head

    @cached_property
    def _head(self) -> Chunk:
        table = self._frame.limit(HEAD_ROWS).toArrow()
        for at, field in enumerate(table.schema):
            if getattr(field.type, "tz", None):  # UTC here, but the session's zone in a pass
                zone = self._frame.sparkSession.conf.get("spark.sql.session.timeZone")
                zoned = table.column(at).cast(pa.timestamp(field.type.unit, zone))
                table = table.set_column(at, field.name, zoned)
        return _chunk(table, self._request, self._request.names)

    @cached_property
    def _partitions(self) -> int | None:
        """At most how many there are. Spark Connect cannot say, until a pass has shown it."""
        classic = is_instance(self._frame, "pyspark.sql.classic.dataframe", "DataFrame")
        return int(self._frame.rdd.getNumPartitions()) if classic else None

    def run(self, job: Job) -> Any:
        request = self._request

        def summarise(batches: Iterator[Any]) -> Iterator[Any]:
            partition = TaskContext.get().partitionId()
            runs = (_chunk(table, request, request.names) for table in _gathered(batches))
            yield from _packed(partition, job(partition, runs)).to_batches()

        def merge_group(table: Any) -> Any:
            rows = zip(table["part"].to_pylist(), table["summary"].to_pylist(), strict=True)
            return _packed(table["part"][0].as_py() // fan_in, _merged(rows))

        # Without a count, one level of the tree costs less than a scan that would take it.
        fan_in, known = FAN_IN, self._partitions
        count = fan_in**2 if known is None else known
        summaries = self._frame.mapInArrow(summarise, _SUMMARIES)
        while count > fan_in:
            groups = summaries.selectExpr("*", f"part div {fan_in} as parent").groupBy("parent")
            summaries, count = groups.applyInArrow(merge_group, _SUMMARIES), -(-count // fan_in)
        rows = summaries.collect()
        if known is None:
            self._partitions = fan_in * (1 + max((row.part for row in rows), default=0))
        return _merged(rows)


class SparkTable(Table):
    def __init__(self, frame: Any) -> None:
        if frame.isStreaming:
            raise OlskitError("A streaming Spark frame has no end. Pass a batch of it.")
        self.names = frame.columns
        # Renamed by position, since Spark reads the dots in a name and ignores its case.
        self._frame = frame.toDF(*(f"c{at}" for at in range(len(self.names))))

    def read(self, request: Request) -> SparkSource:
        used = [position(name, self.names, "the frame") for name in request.names] or [0]
        return SparkSource(self._frame.select(*(f"c{at}" for at in used)), request)

    def lazy_map(
        self, request: Request, names: Sequence[str], compute: Callable[[Chunk], Sequence[Vector]]
    ) -> Any:
        """The input's columns and then the new ones: Spark has no row order to join them by."""
        columns = list(self.names)
        for name in names:
            if name.lower() in map(str.lower, columns):
                raise OlskitError(f"The frame already has a column `{name}`. Rename or drop it.")

        def apply(batches: Iterator[Any]) -> Iterator[Any]:
            place, start = f"partition {TaskContext.get().partitionId()}", 0
            for batch in batches:
                chunk = replace(_chunk(batch, request, columns), start=start, place=place)
                start += chunk.size
                for name, new in zip(names, new_columns(compute, chunk, len(names)), strict=True):
                    batch = batch.append_column(name, pa.array(new))
                yield batch

        added = [StructField(name, DoubleType()) for name in names]
        schema = StructType([*self._frame.schema.fields, *added])
        return self._frame.mapInArrow(apply, schema).toDF(*columns, *names)


def _chunk(table: Any, request: Request, names: Sequence[str]) -> Chunk:
    """`names` are those of the table's columns, by position."""

    def column(name: str, as_labels: bool) -> Any:
        return to_column(name, table.column(names.index(name)), as_labels)

    values = {name: column(name, False) for name in request.values}
    return Chunk(values, {name: column(name, True) for name in request.labels}, table.num_rows)


def _gathered(batches: Iterable[Any]) -> Iterator[Any]:
    """Spark sends 10,000 rows at a time, too few to hide Python's cost per chunk."""
    held: list[Any] = []
    rows = 0
    for batch in batches:
        wanted = chunk_rows_for(batch.num_columns)
        if held and rows + batch.num_rows > wanted:
            yield pa.Table.from_batches(held)
            held, rows = [], 0
        held.append(batch)
        rows += batch.num_rows
    if held:
        yield pa.Table.from_batches(held)


def _packed(part: int, summary: Any) -> Any:
    return pa.table({"part": [part], "summary": [cloudpickle.dumps(summary)]})


def _merged(rows: Iterable[tuple[int, bytes]]) -> Any:
    """The bytes are those that `_packed` made in this job, never the user's data."""
    return merge_all(pickle.loads(summary) for _, summary in sorted(rows, key=lambda row: row[0]))
