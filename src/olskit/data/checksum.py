"""The checksum of some columns: sums that change if a value, label, time or row's place does.

Each column is turned into numbers v, and summed as Σ wᵢvᵢ with a pseudo-random weight for each
position i. That is a single product, which takes far less time than a hash of the bytes, and does
not depend on how the rows are cut into chunks or laid out in memory. Unlike a hash, it also leaves
room for an engine that adds up a group in another order on each run.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress, pairwise
from math import prod
from typing import Any, TypeAlias
from zlib import crc32

import numpy as np

from olskit.data.chunk import Chunk, Coded, Column
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.compiled import Loop, read_only
from olskit.linalg.hashing import splitmix64

#: A column's name, and whether it is read as "values" or as "labels".
Key: TypeAlias = tuple[str, str]

# A change is seen once it is this share of the column's norm. The sum's rounding is about 1e-15 of
# that. A query's values are given more room, since they are computed again on each run.
STORED_TOLERANCE = 1e-13
QUERY_TOLERANCE = 1e-11
# A row's weight is that of its run of this many rows, times that of its place in the run.
RUN = 512
COPIED_CELLS = 1 << 16  # at a time, so that the copy stays in cache
CONVERTED_CELLS = 1 << 19


def _scattered(whole: Any) -> Vector:
    """A number in [1, 2) for each integer, with no trace of their order or size."""
    return np.asarray(1 + (splitmix64(whole) >> np.uint64(11)) * 2.0**-53)


def _weights(whole: Any) -> Vector:
    """Between ½ and 1 in size, so that every row counts. Mixed signs keep the sums small."""
    centred = _scattered(whole) - 1.5
    return centred + np.copysign(0.5, centred)


_IN_RUN = _weights(np.arange(-RUN, 0))
_EARLY_RUNS = _weights(np.arange(1 << 13))  # looked up for the first 4 million rows


@dataclass(frozen=True)
class _Weights:
    """Those of some consecutive rows: the end of a run, whole runs, and the start of another."""

    head: Vector
    runs: Vector  # one for each whole run
    tail: Vector

    @classmethod
    def of(cls, start: int, size: int) -> "_Weights":
        first, end = start // RUN, (start + size) // RUN + 1
        runs = (
            _EARLY_RUNS[first:end] if end <= len(_EARLY_RUNS) else _weights(np.arange(first, end))
        )
        head = runs[0] * _IN_RUN[start % RUN :][:size]
        count, rest = divmod(size - len(head), RUN)
        return cls(head, runs[1 : count + 1], runs[-1] * _IN_RUN[:rest])

    @property
    def body(self) -> slice:
        return slice(len(self.head), len(self.head) + len(self.runs) * RUN)

    def of_vectors(self, vectors: list[Vector]) -> Vector:
        """Σ wv for each. They share all the calls that they can, which cost more than the sums."""
        if not vectors:
            return np.zeros(0)
        body, within = self.body, np.empty((len(vectors), len(self.runs)))
        for vector, out in zip(vectors, within, strict=True):
            np.dot(vector[body].reshape(-1, RUN), _IN_RUN, out)
        heads = np.array([vector[: body.start] for vector in vectors])
        tails = np.array([vector[body.stop :] for vector in vectors])
        return heads @ self.head + within @ self.runs + tails @ self.tail  # type: ignore[no-any-return]

    def times(self, values: Any) -> Any:
        """Σ wv for a vector, or for each column of a dense or sparse matrix."""
        if values.ndim == 1:
            return self.of_vectors([values])[0]
        if not isinstance(values, np.ndarray):
            return values.T @ np.r_[self.head, np.outer(self.runs, _IN_RUN).ravel(), self.tail]
        body, count, width = self.body, len(self.runs), values.shape[1]
        if values.flags.c_contiguous:  # BLAS is quicker along long rows
            across = np.dot(self.runs, values[body].reshape(count, RUN * width))
            middle = _IN_RUN @ across.reshape(RUN, width)
        else:
            middle = self.runs @ (_IN_RUN @ values[body].reshape(count, RUN, width))
        return self.head @ values[: body.start] + middle + self.tail @ values[body.stop :]

    def with_marks(self, values: Any) -> Any:
        """`times`, for each of `_finite_and_marks`. Whole runs that lie together need no copy."""
        if not isinstance(values, np.ndarray) or not values.flags.c_contiguous:
            return np.array([self.times(part) for part in _finite_and_marks(values)])
        body, shape = self.body, values.shape[1:]
        across = np.zeros((2, RUN * prod(shape)))
        _ADD_RUNS(self.runs, read_only(values[body].reshape(-1, across.shape[1])), across)
        ends = _finite_and_marks(np.concatenate([values[: body.start], values[body.stop :]]))
        outer = np.append(self.head, self.tail)
        pairs = zip(across, ends, strict=True)
        return np.array([_IN_RUN @ sums.reshape(RUN, *shape) + outer @ end for sums, end in pairs])


def _add_runs(weights: Vector, runs: Matrix, sums: Matrix) -> None:
    for run in range(len(runs)):
        weight = weights[run]
        for i in range(runs.shape[1]):
            value = runs[run, i]
            mark = 0.0 if abs(value) < np.inf else 2.0 if value > 0 else 3.0 if value < 0 else 1.0
            sums[0, i] += weight * (0.0 if mark else value)
            sums[1, i] += weight * mark


def _add_runs_numpy(weights: Vector, runs: Matrix, sums: Matrix) -> None:
    step = max(COPIED_CELLS // runs.shape[1], 1)
    for at in range(0, len(runs), step):
        for total, part in zip(sums, _finite_and_marks(runs[at : at + step]), strict=True):
            total += weights[at : at + step] @ part


_ADD_RUNS = Loop(_add_runs, _add_runs_numpy, saving=0.7)  # which differ within the tolerance


@dataclass(frozen=True)
class Checksum:
    """Of a run of rows. Those of neighbouring runs add up."""

    rows: int
    #: Σ wv for each column, then the same sum for its marks of missing and infinite values.
    placed: dict[Key, Any]
    #: Σ v², in the same shape. It sets the tolerance, so only one side of a comparison needs it.
    squares: dict[Key, Any]
    #: Σ v, Σ v², and Σ uv with the column before: these stay as they are if whole rows move.
    unplaced: dict[tuple[Key, ...], Any]

    def __add__(self, later: "Checksum") -> "Checksum":
        return Checksum(
            self.rows + later.rows,
            {key: sums + later.placed[key] for key, sums in self.placed.items()},
            {key: sums + later.squares[key] for key, sums in self.squares.items()},
            {keys: sums + later.unplaced[keys] for keys, sums in self.unplaced.items()},
        )

    def without(self, names: Collection[str]) -> "Checksum":
        placed = {key: sums for key, sums in self.placed.items() if key[0] not in names}
        return Checksum(self.rows, placed, self.squares, self.unplaced)


NO_ROWS = Checksum(0, {}, {}, {})


def checksum(
    chunk: Chunk, *, squares: bool = False, unplaced: bool = False, start: int | None = None
) -> Checksum:
    """`start` is the position of the first row, if the chunk does not know it."""
    start = chunk.start if start is None else start
    if chunk.size > (rows := _rows_to_convert(chunk)):
        take = partial(checksum, squares=squares, unplaced=unplaced)
        runs = [take(run, start=start + at * rows) for at, run in enumerate(chunk.runs(rows))]
        return sum(runs[1:], runs[0])
    weights = _Weights.of(start, chunk.size)
    with np.errstate(all="ignore"):
        columns = {key: _as_numbers(column) for key, column in _columns(chunk)}
        vectors = [key for key, values in columns.items() if values.ndim == 1]
        sums = np.zeros((len(vectors), 2))
        sums[:, 0] = weights.of_vectors([columns[key] for key in vectors])
        placed, marked = dict(zip(vectors, sums, strict=True)), set()
        for key in columns.keys() - set(compress(vectors, np.isfinite(sums[:, 0]).tolist())):
            if key not in placed:
                placed[key] = _paired([weights.times(columns[key])])
            if not np.isfinite(placed[key]).all():
                placed[key] = weights.with_marks(columns[key])
                marked.add(key)
        if not squares and not unplaced:
            return Checksum(chunk.size, placed, {}, {})
        parts = {k: _finite_and_marks(v) if k in marked else [v] for k, v in columns.items()}
        sizes = {key: _paired([_squares(part) for part in own]) for key, own in parts.items()}
        return Checksum(chunk.size, placed, sizes, _unplaced(parts) if unplaced else {})


def _rows_to_convert(chunk: Chunk) -> int:
    """How many to take at a time. A matrix of another type than float64 is never copied whole."""
    for column in chunk.values.values():
        if isinstance(column, np.ndarray) and column.ndim == 2 and column.dtype != np.float64:
            return max(CONVERTED_CELLS // max(column.shape[1], 1) // RUN, 1) * RUN
    return chunk.size


def _unplaced(parts: dict[Key, list[Any]]) -> dict[tuple[Key, ...], Any]:
    sums: dict[tuple[Key, ...], Any] = {
        (key,): _paired([part.sum(axis=0) for part in own]) for key, own in parts.items()
    }
    for before, key in pairwise(parts):
        earlier = parts[before][0]
        sums[before, key] = parts[key][0].T @ (
            earlier if earlier.ndim == 1 else earlier.sum(axis=1)
        )
    return sums


def changed_column(first: Checksum, now: Checksum, tolerance: float) -> str | None:
    """A column of both whose values, or their order, differ. `now` has `squares`."""
    for key, squares in now.squares.items():
        if key in first.placed and _apart(first.placed[key], now.placed[key], squares, tolerance):
            return key[0]
    return None


def only_reordered(first: Checksum, now: Checksum) -> bool:
    """Whether the columns of both hold the same rows in some order. Both have `unplaced`."""
    for keys, sums in now.unplaced.items():
        if keys not in first.unplaced or not all(key in first.placed for key in keys):
            continue
        own = now.squares[keys[-1]]
        if len(keys) == 2:
            same = not _apart(
                first.unplaced[keys], sums, own[0] * now.squares[keys[0]][0].sum(), QUERY_TOLERANCE
            )
        else:
            same = np.allclose(first.squares[keys[0]], own, QUERY_TOLERANCE, 0) and not _apart(
                first.unplaced[keys], sums, own * now.rows, QUERY_TOLERANCE
            )
        if not same:
            return False
    return True


def _apart(first: Any, now: Any, squares: Any, tolerance: float) -> bool:
    if np.shape(first) != np.shape(now):
        return True
    with np.errstate(all="ignore"):
        return bool((np.abs(first - now) > tolerance * np.sqrt(squares)).any())


def _columns(chunk: Chunk) -> Iterator[tuple[Key, Column]]:
    yield from (((name, "values"), column) for name, column in chunk.values.items())
    yield from (((name, "labels"), column) for name, column in chunk.labels.items())


def _as_numbers(column: Any) -> Any:
    """Labels and times are scattered, so that the least change to one is a large change."""
    if isinstance(column, Coded):
        return np.append(_scattered(_identities(column.labels)), 0).take(column.codes)
    if column.dtype.kind in "mM":  # in another zone, the same instants fall on other days
        zone = getattr(column, "zone", None) or ""
        return _scattered(_identities(np.asarray(column)) + crc32(zone.encode()))
    return column.astype(np.float64, copy=False)


def _identities(labels: Any) -> Any:
    """An integer for each label, the same in every chunk and process."""
    if labels.dtype.kind in "OUST":
        texts = (str(label).encode(errors="surrogatepass") for label in labels.tolist())
        return np.fromiter(map(crc32, texts), np.int64, len(labels))
    whole = labels.astype(np.int64)
    if labels.dtype.kind == "f":  # a chunk with a missing value holds its integers as floats
        return np.where(whole == labels, whole, labels.astype(np.float64).view(np.int64))
    return whole


def _finite_and_marks(values: Any) -> list[Any]:
    """The values with 0 for NaN and ±∞, and marks of 1, 2 and 3 where those were."""
    if not isinstance(values, np.ndarray):
        parts = _finite_and_marks(values.data)
        return [type(values)((part, values.indices, values.indptr), values.shape) for part in parts]
    finite, marks = values.copy(order="C"), np.zeros(values.shape)
    odd = np.flatnonzero(~np.isfinite(finite))
    cells = finite.ravel()[odd]
    marks.ravel()[odd], finite.ravel()[odd] = 1 + (cells > 0) + 2 * (cells < 0), 0
    return [finite, marks]


def _squares(values: Any) -> Any:
    if not isinstance(values, np.ndarray):
        return values.multiply(values).sum(axis=0)
    return np.dot(values, values) if values.ndim == 1 else np.einsum("ij,ij->j", values, values)


def _paired(sums: list[Any]) -> Any:
    """The sums for the values and for the marks, which are zero if there are none."""
    pair = np.zeros((2, *np.shape(sums[0])))
    pair[: len(sums)] = sums
    return pair
