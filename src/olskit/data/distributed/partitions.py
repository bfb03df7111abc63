"""What Dask and Spark share: a pass over partitions that live on other machines."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np

from olskit.data.checksum import Checksum, checksum
from olskit.data.chunk import Chunk
from olskit.data.rereading import Passes
from olskit.data.source import Final, RereadSource, Source, merge_all
from olskit.data.streams.sizing import chunk_rows_for
from olskit.errors import OlskitError
from olskit.linalg.arrays import Vector
from olskit.linalg.threads import serial_blas

# The most rows that ever come to the driver.
HEAD_ROWS = 1000
# The checksum sets partitions this far apart, so that it needs no count of their rows.
PARTITION_SPAN = 1 << 40


@dataclass(frozen=True)
class Job:
    """The work of one pass on one partition.

    It gives a summary and a refusal, which merge as a pair. Bad input travels as a value so that
    the engine neither retries it nor wraps it, and so that the earliest row is the one named.
    """

    summarise: Callable[[Chunk], Any]
    starts: Sequence[int] | None  # of each partition and of the end, once they have been counted

    def __call__(self, partition: int, runs: Iterable[Chunk]) -> tuple[Any, Final | None]:
        try:
            with serial_blas():
                return merge_all(map(self.summarise, self._chunks(partition, runs))), None
        except OlskitError as error:
            return None, Final(str(error))

    def _chunks(self, partition: int, runs: Iterable[Chunk]) -> Iterator[Chunk]:
        starts = self.starts
        first = start = starts[min(partition, len(starts) - 1)] if starts else 0
        for run in runs:
            run = replace(run, start=start, place=f"partition {partition}", place_start=first)
            yield from run.runs(chunk_rows_for(len(run.values) + len(run.labels)))
            start += run.size
        if starts and start != starts[min(partition + 1, len(starts) - 1)]:
            raise OlskitError(
                f"The rows of partition {partition} changed between passes. Persist the frame."
            )


class PartitionedSource(RereadSource):
    distributed = True
    _starts: Sequence[int] | None = None
    _numbered: Source | None = None

    def __init__(self) -> None:
        self.passes = Passes(True, "Persist the frame first.", _checksum)

    @abstractmethod
    def run(self, job: Job) -> tuple[Any, Final | None] | None:
        """Run `job` on each partition, and merge the results in the order of the partitions."""

    def in_fixed_order(self) -> Self:
        fixed = super().in_fixed_order()
        fixed._numbered = None
        return fixed

    def run_pass(self, summarise: Callable[[Chunk], Any]) -> Any:
        summary, refusal = self.run(Job(summarise, self._starts)) or (None, None)
        if refusal is not None:
            raise OlskitError(refusal.value)
        return summary

    def numbered(self) -> Source:
        if self._starts is not None:
            return self
        if self._numbered is None:
            counts = self.reduce(lambda chunk: {_partition(chunk): chunk.size}) or {}
            sizes = (counts.get(at, 0) for at in range(max(counts, default=-1) + 1))
            numbered = copy(self)
            numbered._starts = [0, *accumulate(sizes)]
            self._numbered = numbered
        return self._numbered


def _partition(chunk: Chunk) -> int:
    return int(chunk.place.split()[-1])


def _checksum(chunk: Chunk, **parts: bool) -> Checksum:
    start = _partition(chunk) * PARTITION_SPAN + chunk.start - chunk.place_start
    return checksum(chunk, start=start, **parts)


def new_columns(
    compute: Callable[[Chunk], Sequence[Vector]], chunk: Chunk, width: int
) -> list[Vector]:
    """What a lazy map adds to one run of rows, which may be empty."""
    if not chunk.size:
        return [np.empty(0)] * width
    with serial_blas():
        return [np.asarray(column, np.float64) for column in compute(chunk)]
