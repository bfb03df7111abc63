"""The checksum of some columns: sums that change if a value, label, time or row's place does.

Each column is turned into numbers v, and summed as Σ wᵢvᵢ with a pseudo-random weight for each
position i. That is a single product, which takes far less time than a hash of the bytes, and does
not depend on how the rows are cut into chunks or laid out in memory. Unlike a hash, it also leaves
room for an engine that adds up a group in another order on each run.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias
from zlib import crc32

import numpy as np

from olskit.data.chunk import Chunk, Coded, Column
from olskit.data.source import merge
from olskit.linalg.arrays import Vector

#: A column's name, and whether it is read as "values" or as "labels".
Key: TypeAlias = tuple[str, str]

# A change is seen once it is this share of the column's norm. The sum's rounding is about 1e-15 of
# that. A query's values are given more room, since they are computed again on each run.
STORED_TOLERANCE = 1e-13
QUERY_TOLERANCE = 1e-11
# A row's weight is that of its run of this many rows, times that of its place in the run.
RUN = 512


def _scattered(whole: Any) -> Vector:
    """A number in [1, 2) for each integer, with no trace of their order or size (SplitMix64)."""
    bits = whole.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return 1 + (bits >> np.uint64(11)) * 2.0**-53  # type: ignore[no-any-return]


def _weights(whole: Any) -> Vector:
    """Between ½ and 1 in size, so that every row counts. Mixed signs keep the sums small."""
    centred = _scattered(whole) - 1.5
    return centred + np.copysign(0.5, centred)


_IN_RUN = _weights(np.arange(-RUN, 0))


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
        return Checksum(*merge(tuple(vars(self).values()), tuple(vars(later).values())))

    def without(self, names: Collection[str]) -> "Checksum":
        placed = {key: sums for key, sums in self.placed.items() if key[0] not in names}
        return Checksum(self.rows, placed, self.squares, self.unplaced)


NO_ROWS = Checksum(0, {}, {}, {})


def checksum(
    chunk: Chunk, *, squares: bool = False, unplaced: bool = False, start: int | None = None
) -> Checksum:
    """`start` is the position of the first row, if the chunk does not know it."""
    start = chunk.start if start is None else start
    runs = _weights(np.arange(start // RUN, (start + chunk.size) // RUN + 1))
    found = Checksum(chunk.size, {}, {}, {})
    before: tuple[Key, Any] | None = None
    with np.errstate(all="ignore"):
        for key, column in _columns(chunk):
            values = _as_numbers(column)
            parts, sums = [values], [_weighted_sum(values, start, runs)]
            if not np.isfinite(sums[0]).all():
                parts = _finite_and_marks(values)
                sums = [_weighted_sum(part, start, runs) for part in parts]
            found.placed[key] = _paired(sums)
            if squares or unplaced:
                found.squares[key] = _paired([_squares(part) for part in parts])
            if unplaced:
                found.unplaced[key,] = _paired([part.sum(axis=0) for part in parts])
                if before is not None:
                    found.unplaced[before[0], key] = parts[0].T @ before[1]
                before = key, parts[0] if values.ndim == 1 else parts[0].sum(axis=1)
    return found


def changed_column(first: Checksum, now: Checksum, tolerance: float) -> str | None:
    """A column of both whose values, or their order, differ. `now` has `squares`."""
    for key, sums in now.placed.items():
        if key in first.placed and _apart(first.placed[key], sums, now.squares[key], tolerance):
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
    if column.dtype.kind in "mM":
        return _scattered(_identities(column))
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


def _weighted_sum(values: Any, start: int, runs: Vector) -> Any:
    """Σ wv for a vector, or for each column of a matrix. `runs` weigh the runs that it touches."""
    size, offset = values.shape[0], start % RUN
    if not isinstance(values, np.ndarray):
        return values.T @ np.outer(runs, _IN_RUN).ravel()[offset : offset + size]
    begin = min(RUN - offset, size)
    count = (size - begin) // RUN
    end = begin + count * RUN
    whole = values[begin:end].reshape(count, RUN, *values.shape[1:])
    total = runs[0] * np.dot(_IN_RUN[offset : offset + begin], values[:begin])
    if values.ndim == 2 and values.flags.c_contiguous:  # BLAS is quicker along long rows
        across = np.dot(runs[1 : count + 1], whole.reshape(count, RUN * values.shape[1]))
        total += _IN_RUN @ across.reshape(RUN, values.shape[1])
    else:
        within = np.dot(whole, _IN_RUN) if values.ndim == 1 else _IN_RUN @ whole
        total += runs[1 : count + 1] @ within
    return total + runs[-1] * np.dot(_IN_RUN[: size - end], values[end:])


def _finite_and_marks(values: Any) -> list[Any]:
    """The values with 0 for NaN and ±∞, and marks of 1, 2 and 3 where those were."""
    finite, marks = values.copy(), values.copy()
    cells, flags = (m if isinstance(m, np.ndarray) else m.data for m in (finite, marks))
    odd = ~np.isfinite(cells)
    flags[...] = 0
    flags[odd] = np.nan_to_num(cells[odd], nan=1, posinf=2, neginf=3)
    cells[odd] = 0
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
