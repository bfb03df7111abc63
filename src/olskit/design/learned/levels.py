"""Distinct labels: counting them across chunks, ordering them, and finding them again."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from olskit.data.chunk import Coded
from olskit.data.time.zones import SECOND, Zoned, concatenate, microseconds, wall_time
from olskit.linalg.arrays import Indices, Matrix, Vector

EXACT_INTEGERS = 2**53  # float64 holds every whole number below this


def label_text(label: Any) -> str:
    """A label as a coefficient's name shows it."""
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, unit="auto"))
    return str(label)


def local_labels(labels: Vector) -> Vector | None:
    """Zoned dates on their own clock. If it shows a time twice, they are text with offsets."""
    if not isinstance(labels, Zoned):
        return None
    wall = wall_time(labels)
    if len(np.unique(wall)) == len(wall):
        return wall
    minutes = (microseconds(wall) - microseconds(labels)) // (60 * SECOND)
    offsets = [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes]
    times = [text if "T" in text else f"{text}T00:00" for text in map(label_text, wall)]
    return np.array([time + offset for time, offset in zip(times, offsets, strict=True)], object)


def _comparable(label: Any) -> str:
    """One spelling for 2, 2.0 and "2", since files do not always give a column the same type."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    text = label_text(label)
    return text.capitalize() if text.lower() in ("true", "false") else text


def as_text(labels: Vector) -> Vector:
    """Labels that a text one can join, and by which `find` still finds the originals."""
    return labels if labels.dtype.kind == "O" else np.array([*map(_comparable, labels)], object)


def find(known: Vector, labels: Vector) -> Indices:
    """The position of each of `labels` in `known`, or −1."""
    kinds = known.dtype.kind + labels.dtype.kind
    if known is labels:
        return np.arange(len(known))
    if len(known) and (set(kinds) <= set("biuf") or kinds in ("MM", "mm")):
        if kinds == "ff" and known.dtype != labels.dtype:
            return _find_across_precisions(known, labels)
        if kinds[0] != kinds[1] and max(map(_magnitude, (known, labels))) >= EXACT_INTEGERS:
            # NumPy would compare them as floats, in which long IDs are alike. Python is exact.
            exact = {label: at for at, label in enumerate(known.tolist())}
            return np.array([exact.get(label, -1) for label in labels.tolist()], np.intp)
        order = np.argsort(known, kind="stable")
        at = order[np.minimum(np.searchsorted(known[order], labels), len(known) - 1)]
        return np.where(known[at] == labels, at, -1)
    mine: Any = known.tolist() if kinds == "OO" else map(_comparable, known)
    theirs: Any = labels.tolist() if kinds == "OO" else map(_comparable, labels)
    positions = {label: at for at, label in enumerate(mine)}
    return np.array([positions.get(label, -1) for label in theirs], np.intp)


def _magnitude(labels: Vector) -> float:
    return float(np.abs(labels.astype(np.float64)).max(initial=0))


def _find_across_precisions(known: Vector, labels: Vector) -> Indices:
    """0.1 is one label in float32 and float64, but whole numbers must be equal to match."""
    at = find(known.astype(np.float64), labels.astype(np.float64))
    with np.errstate(over="ignore"):
        narrow = known.astype(np.float32)
        if len(np.unique(narrow)) < len(known):
            return at
        near = find(narrow, labels.astype(np.float32))
    fractions = (labels != np.round(labels)) & (known != np.round(known))[near]
    return np.where((at < 0) & fractions, near, at)


@dataclass(frozen=True)
class Tally:
    """How many rows have each label. Merging keeps labels in the order of first sight."""

    labels: Vector
    counts: Vector
    declared: bool = False

    def __add__(self, other: "Tally") -> "Tally":
        if self.labels is other.labels:
            return Tally(self.labels, self.counts + other.counts, self.declared)
        mine, theirs = (t if t.declared else t.occupied() for t in (self, other))
        at = find(mine.labels, theirs.labels)
        counts = mine.counts.astype(np.float64)
        counts[at[at >= 0]] += theirs.counts[at >= 0]
        fresh = theirs.labels[at < 0]
        return Tally(
            concatenate([mine.labels, fresh]) if len(mine.labels) else fresh,
            np.concatenate([counts, theirs.counts[at < 0]]),
            self.declared and other.declared,
        )

    def occupied(self) -> "Tally":
        seen = self.counts > 0
        return Tally(self.labels[seen], self.counts[seen], self.declared)

    def ordered(self) -> "Tally":
        """The labels that have rows, in declared order, else numeric or code-point order."""
        seen = self.occupied()
        order = slice(None) if self.declared else np.argsort(seen.labels, kind="stable")
        return Tally(seen.labels[order], seen.counts[order], self.declared)


def tally(column: Coded, freq: Vector | None = None) -> Tally:
    """Count a column in which no row is missing."""
    counts = np.bincount(column.codes, freq, len(column.labels))
    return Tally(column.labels, counts, column.declared)


def tally_numbers(values: Vector, freq: Vector | None = None) -> Tally:
    if freq is None:
        return Tally(*np.unique(values, return_counts=True))
    labels, codes = np.unique(values, return_inverse=True)
    return tally(Coded(codes, labels), freq)


@dataclass(frozen=True, eq=False)
class Levels:
    """The levels of a factor, in order."""

    labels: Vector
    reference: int = 0
    further_references: tuple[int, ...] = ()  # `i()` may have several
    missing: int = -1  # the level of rows with no label, if there is one
    rare: int = -1  # that of every label which has none of its own
    sum_to_zero: bool = False
    #: For zoned dates, whose `labels` are instants in UTC: what the user's clock showed.
    local: Vector | None = None
    # The blocks of a chunk share one array of labels, so its lookup is worth keeping.
    _recent: list[tuple[Vector, Indices]] = field(default_factory=list, init=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.labels, Zoned):
            vars(self).update(local=local_labels(self.labels), labels=np.asarray(self.labels))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def names(self) -> Vector:
        """The labels as results show them."""
        return self.labels if self.local is None else self.local

    def __reduce__(self) -> tuple[Any, ...]:
        return Levels, tuple(getattr(self, f.name) for f in fields(self) if f.init)

    def shown(self, reduced: bool) -> Indices:
        """The levels that have a column, under treatment contrasts."""
        shown = np.ones(len(self), bool)
        shown[[self.reference, *self.further_references]] = not reduced
        return np.flatnonzero(shown)

    def contrasts(self, reduced: bool) -> Matrix:
        """The value of each column (across) at each level (down).

        Under sum contrasts the reference is −1 in every column, and a factor that is not reduced
        starts with a column for the mean, as in patsy.
        """
        matrix = np.equal.outer(np.arange(len(self)), self.shown(reduced or self.sum_to_zero)) * 1.0
        if not self.sum_to_zero:
            return matrix
        matrix[self.reference] = -1
        return matrix if reduced else np.column_stack([np.ones(len(self)), matrix])

    def codes(self, column: Coded) -> Indices:
        """Each row's level, or −1 if it is missing or was never seen and no level takes it."""
        if column.labels is self.labels and self.missing < 0:
            return column.codes.astype(np.intp, copy=False)
        recent = self._recent[:]
        lookup = next((table for labels, table in recent if labels is column.labels), None)
        if lookup is None:
            found = find(self.labels, column.labels)
            lookup = np.append(np.where(found < 0, self.rare, found), self.missing)
            self._recent[:] = [(column.labels, lookup), *recent[:3]]
        return lookup.take(column.codes)
