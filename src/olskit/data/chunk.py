"""A run of rows of the chosen columns: what every source hands to a pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from olskit.linalg.arrays import Indices, Mask


@dataclass(frozen=True, slots=True)
class Coded:
    """A column of labels as integer codes; −1 is missing. Some labels may have no rows."""

    codes: Indices
    labels: NDArray[Any]  # distinct: text (as objects), numbers, booleans or datetime64
    declared: bool = False  # the user chose these labels and their order
    stored: NDArray[Any] | None = None  # the number behind each of Stata's or SPSS's value labels

    def __getitem__(self, rows: slice | Indices) -> "Coded":
        return Coded(self.codes[rows], self.labels, self.declared, self.stored)

    def __len__(self) -> int:
        return len(self.codes)


# Numbers of any type with NaN for missing, datetime64 with NaT (perhaps `Zoned`), or labels. The
# `X` of an `(X, y)` call travels whole, as one two-dimensional array or SciPy CSR matrix.
Column: TypeAlias = NDArray[Any] | Coded


class Counted(np.ndarray[Any, Any]):
    """Times that their file stores as counts of `unit` since `origin`.

    A model of format 1 took these for plain numbers, and is still given those.
    """

    origin: Any
    unit: Any

    def __array_finalize__(self, parent: Any) -> None:
        self.origin, self.unit = getattr(parent, "origin", None), getattr(parent, "unit", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]


@dataclass(frozen=True, slots=True)
class Request:
    """The columns that a job reads. One column may be wanted in both ways."""

    values: tuple[str, ...] = ()  # as they are: numbers, times, or text as `Coded`
    labels: tuple[str, ...] = ()  # as `Coded`, whatever their type: factors and group IDs

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.values + self.labels))

    def __or__(self, other: "Request") -> "Request":
        values, labels = self.values + other.values, self.labels + other.labels
        return Request(tuple(dict.fromkeys(values)), tuple(dict.fromkeys(labels)))


@dataclass(frozen=True, slots=True)
class Chunk:
    """Consecutive rows. Each chunk of a stream has its own `Coded.labels`."""

    values: dict[str, Column]
    labels: dict[str, Coded]
    size: int
    start: int = 0  # position of the first row in the source (see `Source.numbered`)
    place: str = ""  # the file or partition, when the source has several
    place_start: int = 0  # the value of `start` at the first row of `place`
    positions: Indices | None = None  # of each row in the user's data, if it has been reordered
    places: tuple[tuple[int, str], ...] = ()  # for files loaded as one: each one's start and name

    def slice(self, begin: int, end: int) -> "Chunk":
        rows = slice(begin, min(end, self.size))
        if begin == 0 and rows.stop == self.size:
            return self
        return Chunk(
            {name: _run_of(column, rows) for name, column in self.values.items()},
            {name: column[rows] for name, column in self.labels.items()},
            rows.stop - begin,
            self.start + begin,
            self.place,
            self.place_start,
            None if self.positions is None else self.positions[rows],
            self.places,
        )

    def runs(self, rows: int) -> Iterator["Chunk"]:
        """Slices of this many rows, and a last one of what is left."""
        return (self.slice(at, at + rows) for at in range(0, self.size, rows))

    def take(self, rows: Indices) -> "Chunk":
        """The chosen rows, which remember where they were."""
        return Chunk(
            {name: column[rows] for name, column in self.values.items()},
            {name: column[rows] for name, column in self.labels.items()},
            len(rows),
            self.start,
            self.place,
            self.place_start,
            rows + self.start if self.positions is None else self.positions[rows],
            self.places,
        )

    def row_positions(self) -> Indices:
        if self.positions is None:
            return np.arange(self.start, self.start + self.size)
        return self.positions

    def locate(self, row: int) -> str:
        """'row 5', or 'row 5 of sales.csv': data rows count from 1."""
        at = int(self.row_positions()[row]) - self.place_start
        start, place = next((p for p in reversed(self.places) if p[0] <= at), (0, self.place))
        return f"row {at - start + 1:,}" + (f" of {place}" if place else "")


def _run_of(column: Any, rows: slice) -> Any:
    """Consecutive rows. SciPy's own slicing of a CSR matrix tests each entry, and is far slower."""
    if isinstance(column, np.ndarray | Coded):
        return column[rows]
    starts = column.indptr[rows.start : rows.stop + 1]
    entries = slice(starts[0], starts[-1])
    parts = column.data[entries], column.indices[entries], starts - starts[0]
    return type(column)(parts, (len(starts) - 1, column.shape[1]))


def missing(column: Column) -> Mask | None:
    """Which rows have no value, or None if all have one."""
    if isinstance(column, Coded):
        return column.codes < 0 if len(column) and column.codes.min() < 0 else None
    if not isinstance(column, np.ndarray):
        absent = np.isnan(column.data)
        if not absent.any():
            return None
        rows = np.zeros(column.shape[0], bool)
        rows[np.searchsorted(column.indptr, np.flatnonzero(absent), "right") - 1] = True
        return rows
    if column.dtype.kind not in "fmM":
        return None
    absent = np.isnan(column)
    if not absent.any():
        return None
    if absent.ndim == 1 or not absent.flags.c_contiguous:
        return np.asarray(absent if absent.ndim == 1 else absent.any(axis=1))
    rows = np.zeros(len(absent), bool)  # `any` is slow along short rows
    rows[np.flatnonzero(absent) // absent.shape[1]] = True
    return rows
