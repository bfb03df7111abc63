"""Rows that arrive in batches: kept if they are few, and read again for each pass if not."""

import copy
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import accumulate, chain, islice
from typing import Any, Self, TypeAlias, TypeVar

import polars as pl

from olskit.data.chunk import Chunk, Column, Request
from olskit.data.memory.coding import join
from olskit.data.memory.columns import numbers_if_amounts, to_column
from olskit.data.memory.tables import THREADED_ROWS, MemorySource, MemoryTable, length_error
from olskit.data.rereading import Passes
from olskit.data.source import RereadSource, Source, Table, merge_all, streamed_vector_error
from olskit.data.streams.progress import progress
from olskit.linalg.threads import parallel_map, serial_blas, submit, thread_count

T = TypeVar("T")
S = TypeVar("S")
Flow: TypeAlias = Generator[T, None, None]

# Up to 128 MB of float64 is read once and kept, which also lets its rows be sorted.
LOADED_CELLS = 16 << 20


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one file, typed but perhaps not yet converted for a `Chunk`."""

    values: Mapping[str, pl.Series | Column]
    labels: Mapping[str, pl.Series | Column]
    size: int
    place: str = ""
    row: int = 0  # position of the first row in its file

    @classmethod
    def of(cls, frame: pl.DataFrame, request: Request, place: str = "", row: int = 0) -> Self:
        values = {name: frame.get_column(name) for name in request.values}
        labels = {name: frame.get_column(name) for name in request.labels}
        return cls(values, labels, frame.height, place, row)

    def chunk(self, start: int = 0) -> Chunk:
        values = {name: to_column(name, series) for name, series in self.values.items()}
        labels: Any = {name: to_column(name, series, True) for name, series in self.labels.items()}
        return Chunk(values, labels, self.size, start, self.place, start - self.row)


@dataclass(frozen=True)
class Stream:
    """`batches()` starts a pass. It yields at least one batch, and the same ones each time."""

    batches: Callable[[], Flow[Batch]]
    rows: int | None  # roughly, if that can be told without a pass
    first: Callable[[], Batch] | None = None  # a quicker way to some early rows
    #: After a pass, those values that the stream itself holds whole, and that need no joining.
    joined: Callable[[], Mapping[str, Column]] = dict


def ordered_map(function: Callable[[T], S], items: Flow[T]) -> Flow[S]:
    """`map` on threads, drawing only a few items ahead so that memory stays bounded."""
    with closing(items):
        ahead = deque(islice(items, 2))
        if len(ahead) < 2:  # nothing to overlap, so no thread is worth starting
            yield from map(function, ahead)
            return
        lanes = thread_count()
        pool = ThreadPoolExecutor(lanes, thread_name_prefix="olskit-stream")
        pending: deque[Future[S]] = deque()
        try:
            pending.append(submit(pool, function, ahead.popleft()))
            for item in chain([ahead.pop()], items):
                pending.append(submit(pool, function, item))
                if len(pending) > lanes:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


class StreamSource(RereadSource):
    """Reads its stream again for each pass, while other threads compute."""

    def __init__(self, stream: Stream, chunk_rows: int | None, query: bool = False) -> None:
        self._stream = stream
        self._chunk_rows = chunk_rows
        self._rows: int | None = None  # exactly, once a pass has ended
        self._head: Chunk | None = None
        self.passes = Passes(query, "Collect it or save it first.")

    def head(self) -> Chunk:
        if self._head is None and self._stream.first is not None:
            self._head = self._stream.first().chunk()
        if self._head is None:
            with closing(self._stream.batches()) as batches:
                for batch in batches:
                    if batch.size:
                        break
            self._head = batch.chunk()
        return self._head

    def chunks(self) -> Iterator[Chunk]:
        with closing(self._batches()) as batches:
            for batch, start in batches:
                yield from self._cut(batch.chunk(start))

    def run_pass(self, summarise: Callable[[Chunk], S | None]) -> S | None:
        def work(item: tuple[Batch, int]) -> S | None:
            batch, start = item
            return merge_all(map(summarise, self._cut(batch.chunk(start))))

        with serial_blas(), closing(ordered_map(work, self._batches())) as summaries:
            return merge_all(summaries)

    def _cut(self, chunk: Chunk) -> Iterator[Chunk]:
        return chunk.runs(self._chunk_rows or chunk.size)

    def _batches(self) -> Flow[tuple[Batch, int]]:
        start = 0
        with (
            closing(self._stream.batches()) as batches,
            progress(self._rows or self._stream.rows) as show,
        ):
            for batch in batches:
                if batch.size:
                    yield batch, start
                start += batch.size
                show(start)
        self._rows = start


class StreamTable(Table):
    """A table that can be read from start to end, as often as needed."""

    #: If set, rows are streamed however few they are, in chunks of at most this many.
    chunk_rows: int | None = None

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._notes: dict[str, None] = {}
        self._vectors: dict[str, Any] = {}
        self._sources: dict[Request, Source] = {}  # of the latest request alone

    @abstractmethod
    def stream(self, request: Request) -> Stream:
        """The columns asked for, with the same type in every batch."""

    def note(self, sentence: str) -> None:
        self._notes[sentence] = None

    @property
    def notes(self) -> Sequence[str]:
        return list(self._notes)

    def vector(self, role: str, vector: Any) -> Table:
        table = copy.copy(self)
        table._vectors = {**self._vectors, role: vector}
        return table

    def afresh(self) -> Table:
        table = copy.copy(self)
        table._sources = {}
        return table

    def read(self, request: Request) -> Source:
        stored = _only(request, lambda name: name not in self._vectors)
        source = self._sources.get(stored) or self._open(stored)
        self._sources.clear()
        self._sources[stored] = source
        given = _only(request, lambda name: name in self._vectors)
        if not given.names:
            return source
        if not isinstance(source, MemorySource):
            raise streamed_vector_error(given.names[0])
        whole, vectors = source.whole, MemoryTable(given.names, self._vectors.__getitem__)
        extra = vectors.read(given).whole
        if extra.size != whole.size:
            raise length_error(given.names[0], extra.size, "the data", whole.size)
        values, labels = whole.values | extra.values, whole.labels | extra.labels
        return MemorySource(replace(whole, values=values, labels=labels))

    def _open(self, request: Request) -> Source:
        stream = self.stream(request)
        most_rows = LOADED_CELLS // max(1, len(request.values) + len(request.labels))
        if self.chunk_rows is None and (stream.rows or 0) <= most_rows:
            whole = _load(stream, most_rows, self.note)
            if whole is not None:
                return MemorySource(whole)
        return StreamSource(stream, self.chunk_rows, self.is_query)


def _only(request: Request, keep: Callable[[str], bool]) -> Request:
    return Request(tuple(filter(keep, request.values)), tuple(filter(keep, request.labels)))


def _load(stream: Stream, most_rows: int, note: Callable[[str], None]) -> Chunk | None:
    """All the rows as one chunk, or None if there turn out to be too many."""
    kept, size = [], 0
    with closing(stream.batches()) as batches:
        for batch in batches:
            kept.append(batch)
            size += batch.size
            if size > most_rows:
                return None
    held, first = stream.joined(), kept[0]

    def column(job: tuple[str, bool]) -> tuple[Any, Any]:
        name, as_labels = job
        if name in held and not as_labels:
            return held[name], held[name]
        whole = _joined([(batch.labels if as_labels else batch.values)[name] for batch in kept])
        return whole, to_column(name, whole, as_labels)

    jobs = [(name, False) for name in first.values] + [(name, True) for name in first.labels]
    done = parallel_map(column, jobs) if size >= THREADED_ROWS else map(column, jobs)
    columns = dict(zip(jobs, done, strict=True))
    values = {name: numbers_if_amounts(name, *columns[name, False], note) for name in first.values}
    labels = {name: columns[name, True][1] for name in first.labels}
    starts = accumulate((batch.size for batch in kept), initial=0)
    places = [(at, batch.place) for at, batch in zip(starts, kept, strict=False) if not batch.row]
    return Chunk(values, labels, size, places=tuple(places))


def _joined(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    return pl.concat(parts) if isinstance(parts[0], pl.Series) else join(parts)
