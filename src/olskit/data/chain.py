"""The rows of several tables, end to end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

from olskit.data.chunk import Chunk, Coded, Request
from olskit.data.memory.coding import join_chunks
from olskit.data.memory.tables import MemorySource
from olskit.data.rereading import Reading
from olskit.data.source import Source, Table, merge_all

S = TypeVar("S")

# Batches are copied into one until it has this many cells (8 MB). Each that stays apart costs every
# pass a fixed time, which for a few rows is far more than their arithmetic.
JOINED_CELLS = 1 << 20


@dataclass(frozen=True)
class Chain(Source):
    parts: tuple[Source, ...]
    starts: tuple[int, ...]  # the position of each one's first row
    conformers: tuple[Callable[[Chunk], Chunk], ...]

    @classmethod
    def of(cls, readings: Sequence[Reading], by_position: bool) -> Source:
        """`by_position` says that positions in the first are in use."""
        parts = [reading.source for reading in readings]
        if by_position:
            parts[0] = parts[0].numbered().in_fixed_order()
        if len(parts) == 1:
            return parts[0]
        starts = accumulate((reading.rows for reading in readings[:-1]), initial=0)
        return cls(tuple(parts), tuple(starts), tuple(reading.conform for reading in readings))

    @property
    def distributed(self) -> bool:  # type: ignore[override]
        return any(part.distributed for part in self.parts)

    def head(self) -> Chunk:
        return self.parts[0].head()

    def reduce(self, summarise: Callable[[Chunk], S | None]) -> S | None:
        return merge_all(
            part.reduce(partial(_moved, summarise, start, conform))
            for part, start, conform in zip(self.parts, self.starts, self.conformers, strict=True)
        )

    def numbered(self) -> Source:
        return replace(self, parts=tuple(part.numbered() for part in self.parts))

    def in_fixed_order(self) -> Source:
        return replace(self, parts=tuple(part.in_fixed_order() for part in self.parts))


def _moved(summarise: Callable[[Chunk], S | None], by: int, conform: Any, chunk: Chunk) -> S | None:
    moved = replace(chunk, start=chunk.start + by, place_start=chunk.place_start + by)
    return summarise(conform(moved))


def appended(readings: tuple[Reading, ...], new: Reading) -> tuple[Reading, ...]:
    """One more reading. It is joined to the last, as a copy, if both are small and in memory."""
    last = readings[-1]
    if not (isinstance(last.source, MemorySource) and isinstance(new.source, MemorySource)):
        return *readings, new
    first, second = last.conform(last.source.whole), new.conform(new.source.whole)
    if _kinds(first) != _kinds(second) or _cells(first) + _cells(second) > JOINED_CELLS:
        return *readings, new
    source = MemorySource(join_chunks([first, second]))
    return *readings[:-1], Reading(
        _Copied(new.request.names, source), new.request, source, own=True
    )


@dataclass(frozen=True)
class _Copied(Table):
    names: Sequence[str]
    source: Source

    def read(self, request: Request) -> Source:
        return self.source


def _cells(chunk: Chunk) -> int:
    columns = [*chunk.values.values(), *chunk.labels.values()]
    return sum(getattr(column, "size", chunk.size) for column in columns)


def _kinds(chunk: Chunk) -> list[dict[str, Any]]:
    """Columns of the same kind can be joined without changing a value."""

    def kind(column: Any) -> Any:
        if isinstance(column, Coded):
            return Coded, column.labels.dtype
        return type(column), "number" if column.dtype.kind in "biuf" else column.dtype

    return [{name: kind(c) for name, c in part.items()} for part in (chunk.values, chunk.labels)]
