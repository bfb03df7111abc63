"""Some rows of a table, as a table of their own."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from olskit.data.chunk import Chunk, Request
from olskit.data.memory.coding import join_chunks
from olskit.data.memory.columns import is_instance, is_sparse
from olskit.data.memory.tables import MemorySource, MemoryTable
from olskit.data.rereading import Passes, changed_error
from olskit.data.source import Final, RereadSource, Source, Table
from olskit.linalg.arrays import Indices


def take(values: Any, rows: Indices) -> Any:
    """These ascending rows of any vector or matrix, or of a table in memory."""
    if isinstance(values, MemoryTable):
        index = None if values.index is None else values.index[rows]
        extras = {name: take(vector, rows) for name, vector in values.extras.items()}
        return replace(
            values, fetch=lambda n: take(values.fetch(n), rows), index=index, extras=extras
        )
    if is_sparse(values):
        return values.tocsr()[rows]
    if len(rows) and len(values) <= rows[-1]:
        raise changed_error("it has fewer rows")
    if isinstance(values, list | tuple | range):
        return [values[row] for row in rows]
    if is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        return values.take(rows)
    return getattr(values, "iloc", values)[rows]


def in_memory(source: Source) -> MemorySource:
    """All the rows of a source, as one chunk."""
    if isinstance(source, MemorySource):
        return source
    return MemorySource(join_chunks(list(source.chunks()) or [source.head()]))


@dataclass(frozen=True, eq=False)
class Subset(Table):
    """One group of a file or a query. Its columns are read once for all groups, if they fit."""

    table: Table
    by: tuple[str, ...]
    #: Which rows of a chunk are the group's, and their positions in the whole if those are known.
    chooses: Callable[[Chunk], Indices]
    rows: Indices | None = None
    #: What has been read, which the groups share.
    sources: dict[Request, Source] = field(default_factory=dict)
    loads: bool = False  # whether to bring a stream into memory

    def __post_init__(self) -> None:
        vars(self).update(names=self.table.names, is_query=self.table.is_query)

    @property
    def notes(self) -> Any:
        return self.table.notes

    def afresh(self) -> "Subset":
        return replace(self, table=self.table.afresh(), sources={}, rows=None)

    def read(self, request: Request) -> Source:
        wider = request | Request(labels=self.by)
        source = self.sources.get(wider) or self.table.read(wider)
        source = in_memory(source) if self.loads else source
        if not isinstance(source, MemorySource):
            passes = Passes(self.is_query or source.distributed, "Save the rows, and fit again.")
            return _Filtered(source, partial(_chosen, self.chooses, request), passes)
        self.sources[wider] = source
        chooses = self.chooses if self.rows is None else lambda _: self.rows
        chunk = _chosen(chooses, request, source.whole)
        return MemorySource(Chunk(chunk.values, chunk.labels, chunk.size))


def _chosen(chooses: Callable[[Chunk], Any], request: Request, chunk: Chunk) -> Chunk:
    return replace(chunk, labels={n: chunk.labels[n] for n in request.labels}).take(chooses(chunk))


class _Filtered(RereadSource):
    def __init__(self, inner: Source, keep: Callable[[Chunk], Chunk], passes: Passes) -> None:
        self._inner, self._keep, self.passes = inner, keep, passes
        self.distributed = inner.distributed
        self._head: Chunk | None = None

    def head(self) -> Chunk:
        self._head = self._head or self._keep(self._inner.head())
        if not self._head.size and (first := self.reduce(lambda c: Final(c.take(np.arange(1))))):
            self._head = first.value
        return self._head

    def chunks(self) -> Iterator[Chunk]:
        return (chunk for chunk in map(self._keep, self._inner.chunks()) if chunk.size)

    def numbered(self) -> Source:
        numbered = copy(self)
        numbered._inner = self._inner.numbered()
        return numbered

    def in_fixed_order(self) -> Self:
        fixed = super().in_fixed_order()
        fixed._inner = self._inner.in_fixed_order()
        return fixed

    def run_pass(self, summarise: Callable[[Chunk], Any]) -> Any:
        keep = self._keep
        return self._inner.reduce(lambda c: summarise(kept) if (kept := keep(c)).size else None)
