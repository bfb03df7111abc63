"""Data that is already in memory: frames, Arrow tables, dicts and arrays."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from olskit.data.chunk import Chunk, Coded, Request
from olskit.data.memory.columns import is_instance, is_sparse, numbers_if_amounts, to_column
from olskit.data.source import Source, Table, merge_all
from olskit.errors import OlskitError, public_name
from olskit.linalg.arrays import Indices
from olskit.linalg.threads import parallel_map, thread_count

S = TypeVar("S")

#: The name under which the whole `X` of an `(X, y)` call travels.
MATRIX = "<X>"
# Below this many cells, waking another thread costs more than it saves.
THREADED_CELLS = 400_000
THREADED_ROWS = 50_000
# These have a length, but not one value for each row.
_SINGLE = (str, bytes, Mapping, set)


@dataclass(frozen=True)
class MemorySource(Source):
    """One chunk for each thread, unless `chunk_rows` says otherwise."""

    whole: Chunk
    chunk_rows: int | None = None

    def head(self) -> Chunk:
        return self.whole

    def chunks(self) -> Iterator[Chunk]:
        return self.whole.runs(self.chunk_rows or self._rows_per_thread())

    def reduce(self, summarise: Callable[[Chunk], S | None]) -> S | None:
        if 0 < self.whole.size <= (self.chunk_rows or self._rows_per_thread()):
            return summarise(self.whole)
        return merge_all(parallel_map(summarise, list(self.chunks())))

    def _rows_per_thread(self) -> int:
        whole = self.whole
        stored = getattr(whole.values.get(MATRIX), "size", 0)  # of a sparse one, its non-zeros
        lanes = (
            1 + (whole.size * (len(whole.values) + len(whole.labels)) + stored) // THREADED_CELLS
        )
        return max(1, whole.size if lanes == 1 else -(-whole.size // min(lanes, thread_count())))


@dataclass(frozen=True)
class MemoryTable(Table):
    """Named vectors of any library, converted only when a job asks for them."""

    names: Sequence[str]
    fetch: Callable[[str], Any]
    index: Any = None  # a pandas index, against which Series are aligned
    extras: Mapping[str, Any] = field(default_factory=dict)
    chunk_rows: int | None = None
    index_names: Sequence[str] = ()
    #: The user's own, which may gain columns after a fit.
    frame: Container[str] = field(default=(), repr=False, compare=False)
    _notes: dict[str, None] = field(default_factory=dict, repr=False, compare=False)

    @property
    def notes(self) -> Sequence[str]:
        return list(self._notes)

    def has(self, name: str) -> bool:
        return name in self.names or name in self.index_names or name in self.frame

    @property
    def is_pandas(self) -> bool:  # type: ignore[override]
        return self.index is not None

    def vector(self, role: str, vector: Any) -> "MemoryTable":
        aligned = _align(public_name(role), vector, self.index)
        index = self.index
        if index is None and is_instance(vector, "pandas", "Series") and role == "<y>":
            index = vector.index
        return replace(self, extras={**self.extras, role: aligned}, index=index)

    def row_labels(self, positions: Indices) -> Any | None:
        return None if self.index is None else self.index[positions]

    def read(self, request: Request) -> MemorySource:
        vectors = {n: self.extras[n] if n in self.extras else self.fetch(n) for n in request.names}
        if not vectors and self.names:
            vectors = {self.names[0]: self.fetch(self.names[0])}
        size = _common_length(vectors)
        values: dict[str, Any] = dict.fromkeys(request.values)
        labels: dict[str, Any] = dict.fromkeys(request.labels)
        # Only encoding is worth a thread; plain numbers are views.
        slow = [(name, True) for name in labels]
        for name in values:
            if name == MATRIX:
                values[name] = vectors[name]
            elif size < THREADED_ROWS or _is_float(vectors[name]):
                values[name] = to_column(name, vectors[name])
            else:
                slow.append((name, False))

        def convert(job: tuple[str, bool]) -> None:
            name, as_labels = job
            (labels if as_labels else values)[name] = to_column(name, vectors[name], as_labels)

        if size >= THREADED_ROWS:
            parallel_map(convert, slow)
        else:
            for job in slow:
                convert(job)
        for name, column in values.items():
            if isinstance(column, Coded):
                note = self._notes.setdefault
                values[name] = numbers_if_amounts(name, vectors[name], column, note)
        return MemorySource(Chunk(values, labels, size), self.chunk_rows)


def memory_table(data: Any) -> MemoryTable | None:
    """`data` as a table, or None if it is not a kind that lives in memory."""
    if is_instance(data, "pandas", "DataFrame"):
        return _pandas_table(data)
    if is_instance(data, "polars", "DataFrame"):
        return MemoryTable(data.columns, partial(_polars_column, data), frame=data)
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return MemoryTable(data.column_names, _if_unique(data.column_names, data.column))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return MemoryTable(data.dtype.names, data.__getitem__)
    if isinstance(data, Mapping):
        vectors = {str(name): vector for name, vector in data.items()}
        series = (v for v in vectors.values() if is_instance(v, "pandas", "Series"))
        index = next((vector.index for vector in series), None)
        return MemoryTable(list(vectors), lambda name: _align(name, vectors[name], index), index)
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return memory_table({name: [row.get(name) for row in data] for name in names})
    return None


def matrix_table(matrix: Any) -> MemoryTable:
    """An array or sparse matrix as a table with one wide column."""
    if is_sparse(matrix):
        from scipy.sparse import csr_array

        matrix = csr_array(matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
    else:
        try:
            if isinstance(matrix, np.ma.MaskedArray):
                matrix = np.ma.filled(matrix.astype(np.float64), np.nan)
            matrix = np.asarray(matrix)
            if matrix.dtype.kind == "O":
                matrix = matrix.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise OlskitError(
                f"X must be a rectangle of numbers ({error}). For text columns, pass a frame."
            ) from error
        if matrix.ndim == 1:
            matrix = matrix[:, None]
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise OlskitError(
            f"X must be a matrix of real numbers, but has shape {matrix.shape} and type "
            f"{matrix.dtype}. For text columns, pass a frame."
        )
    return MemoryTable([MATRIX], lambda _: matrix)


def _pandas_table(frame: Any) -> MemoryTable:
    """A named level of the index is read like a column, unless a column has its name."""
    originals, index = np.asarray(frame.columns, object).tolist(), frame.index
    names = list(map(str, originals))
    keys = dict(zip(names, originals, strict=True))
    named = [str(name) for name in index.names if name is not None]
    levels = [name for name in named if name not in keys and named.count(name) == 1]

    def fetch(name: str) -> Any:
        """From the frame as it is now: a column may have moved to or from its index."""
        if (key := keys.get(name, name)) in frame:
            return frame[key]
        now = list(map(str, frame.index.names))
        if name not in now:
            raise _removed_error(name)
        return frame.index.get_level_values(frame.index.names[now.index(name)])

    return MemoryTable(names, _if_unique(names, fetch), index, index_names=levels, frame=frame)


def _polars_column(frame: Any, name: str) -> Any:
    column = frame.get_column(name, default=None)
    if column is None:
        raise _removed_error(name)
    return column


def _removed_error(name: str) -> OlskitError:
    return OlskitError(f"`{name}` is no longer a column of the frame.")


def _if_unique(names: list[str], fetch: Callable[[str], Any]) -> Callable[[str], Any]:
    if len(set(names)) == len(names):
        return fetch
    counts = Counter(names)

    def fetch_unique(name: str) -> Any:
        if counts[name] > 1:
            raise OlskitError(f"{counts[name]} columns are named `{name}`. Rename all but one.")
        return fetch(name)

    return fetch_unique


def _is_float(vector: Any) -> bool:
    """Whether it can be viewed as floats. polars must copy a column to fill its nulls."""
    dtype = getattr(vector, "dtype", None)
    if isinstance(dtype, np.dtype):
        return dtype.kind == "f"
    return type(dtype).__name__ == "Float64" and not vector.has_nulls()


def _align(name: str, vector: Any, index: Any) -> Any:
    """A pandas Series in the order of `index`. Anything else is matched by position."""
    if is_instance(vector, "pandas", "DataFrame") and vector.shape[1] == 1:
        vector = vector.iloc[:, 0]
    if is_instance(vector, "polars", "DataFrame") and vector.width == 1:
        vector = vector.to_series()
    if not is_instance(vector, "pandas", "Series"):
        return vector
    if index is None or vector.index.equals(index):
        return vector
    if vector.index.is_unique:
        positions = vector.index.get_indexer(index)
        if (positions >= 0).all():
            return vector.iloc[positions]
    raise OlskitError(
        f"The index of `{name}` does not match that of the data. Give it the same labels, "
        "or pass .to_numpy() to match rows by position."
    )


def _common_length(vectors: Mapping[str, Any]) -> int:
    lengths = {}
    for name, vector in vectors.items():
        if not hasattr(vector, "__array__") and isinstance(vector, _SINGLE):
            vector = None
        try:
            lengths[name] = vector.shape[0] if name == MATRIX else len(vector)
        except TypeError:
            raise OlskitError(
                f"`{public_name(name)}` must be a column of values, with one for each row."
            ) from None
    first = next(iter(lengths), "")
    for name, length in lengths.items():
        if length != lengths[first]:
            raise length_error(name, length, f"`{public_name(first)}`", lengths[first])
    return lengths.get(first, 0)


def length_error(name: str, rows: int, other: str, other_rows: int) -> OlskitError:
    return OlskitError(
        f"`{public_name(name)}` has {rows:,} rows but {other} has {other_rows:,}. All inputs need "
        "the same length."
    )
