"""Dask DataFrames and Arrays. Dask schedules and retries; only summaries leave the workers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from dask import delayed

from olskit.data.chunk import Chunk, Coded, Request
from olskit.data.distributed.partitions import HEAD_ROWS, Job, PartitionedSource, new_columns
from olskit.data.memory.columns import is_instance
from olskit.data.memory.tables import MATRIX, MemoryTable, length_error, matrix_table, memory_table
from olskit.data.source import Final, Table, merge_all
from olskit.errors import OlskitError, public_name
from olskit.linalg.arrays import Vector

# Summaries merged by one task. A power of two, so that the whole is one binary tree.
FAN_IN = 8


class DaskSource(PartitionedSource):
    def __init__(self, partitions: Sequence[Any], convert: Callable[[Any], Chunk], empty: Any):
        super().__init__()
        self._partitions, self._convert, self._empty = partitions, convert, empty
        self._head: Chunk | None = None

    def head(self) -> Chunk:
        if self._head is None:
            # Most often the first partition has rows, and the others need not be computed.
            for partitions in (self._partitions[:1], self._partitions[1:]):
                self._head = self._head or self._first_rows(partitions)
        return self._head or self._convert(self._empty)

    def run(self, job: Job) -> Any:
        return self._run(job, self._partitions)

    def _first_rows(self, partitions: Sequence[Any]) -> Chunk | None:
        rows, refusal = self._run(Job(_few_rows, None), partitions) or (None, None)
        if refusal is not None:
            raise OlskitError(refusal.value)
        return None if rows is None else replace(rows.value, place="")

    def _run(self, job: Job, partitions: Sequence[Any]) -> Any:
        if not partitions:
            return None
        # As one node of the graph, the job is sent once rather than with every task.
        work = delayed(_Work(job, self._convert), traverse=False)
        level = [delayed(_Work.on)(work, at, rows) for at, rows in enumerate(partitions)]
        while len(level) > 1:
            groups = range(0, len(level), FAN_IN)
            level = [delayed(merge_all)(level[at : at + FAN_IN]) for at in groups]
        return level[0].compute()


class _Work:
    """Opaque to Dask, which would look inside a dataclass or call a function."""

    def __init__(self, job: Job, convert: Callable[[Any], Chunk]) -> None:
        self.job, self.convert = job, convert

    def on(self, partition: int, rows: Any) -> Any:
        def runs() -> Iterator[Chunk]:  # lazily, so that the job catches a refusal
            yield self.convert(rows)

        return self.job(partition, runs())


def _few_rows(chunk: Chunk) -> Final:
    return Final(chunk.take(np.arange(min(chunk.size, HEAD_ROWS))))


class DaskFrameTable(Table):
    is_pandas = True

    def __init__(self, frame: Any, roles: Sequence[str] = ()) -> None:
        self._frame, self._roles = frame, roles
        self.names = [str(name) for name in frame.columns if name not in roles]

    def vector(self, role: str, vector: Any) -> Table:
        if is_instance(vector, "dask.dataframe", "DataFrame") and len(vector.columns) == 1:
            vector = vector[vector.columns[0]]
        if not (
            is_instance(vector, "dask.dataframe", "Series")
            or is_instance(vector, "dask.array", "Array")
        ):
            raise OlskitError(
                f"With a Dask frame, {public_name(role)} must be the name of a column, or a Dask "
                "Series or Array."
            )
        try:
            return DaskFrameTable(self._frame.assign(**{role: vector}), (*self._roles, role))
        except ValueError as error:
            raise OlskitError(
                f"Dask cannot align {public_name(role)} with the frame: {error}"
            ) from error

    def read(self, request: Request) -> DaskSource:
        frame, convert = self._select(request)
        return DaskSource(frame.to_delayed(), convert, frame._meta)

    def lazy_map(
        self, request: Request, names: Sequence[str], compute: Callable[[Chunk], Sequence[Vector]]
    ) -> Any:
        """Only the new columns, on the same index."""
        import pandas as pd

        frame, convert = self._select(request)

        def apply(rows: Any, partition_info: Any = None) -> Any:
            place = f"partition {partition_info['number']}" if partition_info else ""
            columns = new_columns(compute, replace(convert(rows), place=place), len(names))
            return pd.DataFrame(dict(zip(names, columns, strict=True)), index=rows.index)

        return frame.map_partitions(apply, meta=apply(frame._meta))

    def _select(self, request: Request) -> tuple[Any, Callable[[Any], Chunk]]:
        from dask.dataframe.utils import has_known_categories

        keys = {str(name): name for name in self._frame.columns}
        frame = self._frame[[keys[name] for name in request.names or self.names[:1]]]
        # Unknown categories are whatever each partition happens to hold, not the user's choice.
        undeclared = {
            str(name)
            for name, column in frame._meta.items()
            if column.dtype == "category" and not has_known_categories(column)
        }
        return frame, partial(_frame_chunk, request, undeclared)


def _frame_chunk(request: Request, undeclared: set[str], frame: Any) -> Chunk:
    def plain(columns: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: Coded(column.codes, column.labels) if name in undeclared else column
            for name, column in columns.items()
        }

    table = memory_table(frame)
    assert table is not None
    chunk = table.read(request).whole
    return replace(chunk, values=plain(chunk.values), labels=plain(chunk.labels))


@dataclass(frozen=True)
class DaskArrayTable(Table):
    """A matrix and its vectors, all cut at the same rows."""

    arrays: Mapping[str, Any]
    names = (MATRIX,)

    @classmethod
    def of(cls, matrix: Any) -> "DaskArrayTable":
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        matrix_table(np.empty((0,) * matrix.ndim, matrix.dtype))  # refuses a wrong shape or type
        return cls({MATRIX: matrix.rechunk({1: -1}) if matrix.numblocks[1] > 1 else matrix})

    def vector(self, role: str, vector: Any) -> Table:
        import dask.array as da

        name, cuts = public_name(role), self.arrays[MATRIX].chunks[0]
        if is_instance(vector, "dask.dataframe", "Series"):
            vector = vector.to_dask_array()
        vector = vector if isinstance(vector, da.Array) else da.from_array(np.asarray(vector), -1)
        vector = vector[:, 0] if vector.shape[1:] == (1,) else vector
        if vector.ndim != 1:
            raise OlskitError(f"`{name}` must be one column, but has shape {vector.shape}.")
        if not np.isnan(vector.shape[0] + sum(cuts)):
            if vector.shape[0] != sum(cuts):
                raise length_error(role, vector.shape[0], "`X`", sum(cuts))
            vector = vector.rechunk((cuts,))
        elif vector.numblocks[0] != len(cuts):
            raise OlskitError(
                f"`{name}` and `X` are cut into different blocks of unknown size. Call "
                "compute_chunk_sizes() on both."
            )
        return DaskArrayTable({**self.arrays, role: vector})

    def read(self, request: Request) -> DaskSource:
        arrays = [self.arrays[name] for name in dict.fromkeys([MATRIX, *request.names])]
        blocks = zip(*(array.to_delayed().ravel() for array in arrays), strict=True)
        empty = [np.empty((0, *array.shape[1:]), array.dtype) for array in arrays]
        return DaskSource([list(row) for row in blocks], partial(_array_chunk, request), empty)

    def lazy_map(
        self, request: Request, names: Sequence[str], compute: Callable[[Chunk], Sequence[Vector]]
    ) -> Any:
        """An array with one column for each name, or a vector if there is one name."""
        import dask.array as da

        def apply(*blocks: Any) -> Any:
            return np.column_stack(new_columns(compute, _array_chunk(request, blocks), len(names)))

        arguments: list[Any] = []
        for name in dict.fromkeys([MATRIX, *request.names]):
            arguments += [self.arrays[name], "ij" if name == MATRIX else "i"]
        layout = {"new_axes": {"k": len(names)}, "concatenate": True, "align_arrays": False}
        result = da.blockwise(apply, "ik", *arguments, meta=np.empty((0, 0)), **layout)
        return result[:, 0] if len(names) == 1 else result


def _array_chunk(request: Request, blocks: Sequence[Any]) -> Chunk:
    arrays = dict(zip(dict.fromkeys([MATRIX, *request.names]), blocks, strict=True))
    arrays[MATRIX] = matrix_table(arrays[MATRIX]).fetch(MATRIX)
    return MemoryTable(list(arrays), arrays.__getitem__).read(request).whole
