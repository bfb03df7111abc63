"""Points of a scatter plot, and choices among them that do not depend on how rows are chunked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from olskit.diagnostics.row_values import RowValues
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector


def _field(at: int) -> "Vector":
    return property(lambda points: points.values[at])  # type: ignore[return-value]


@dataclass(frozen=True)
class Points:
    values: Matrix  # one row for each of the fields below

    x = _field(0)
    y = _field(1)
    position = _field(2)  # in the user's data, from 0
    count = _field(3)  # of repeats
    weight = _field(4)  # in the smoother
    salience = _field(5)  # the points with the most are named
    guide = _field(6)  # what the model expects y to be

    @classmethod
    def of(
        cls,
        rows: RowValues,
        x: Vector,
        y: Vector,
        salience: Vector,
        guide: Vector | float = 0.0,
        weight: Vector | None = None,
    ) -> "Points":
        values, count = np.empty((7, rows.raw.size)), rows.count
        weight = count if weight is None else weight
        for at, field in enumerate((x, y, rows.raw.positions(), count, weight, salience, guide)):
            values[at] = field
        return cls(values)

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def __getitem__(self, which: Indices | Mask) -> "Points":
        return Points(self.values[:, which])

    def __add__(self, other: "Points") -> "Points":
        return Points(np.concatenate([self.values, other.values], axis=1))

    def finite(self) -> "Points":
        shown = np.isfinite(self.x) & np.isfinite(self.y)
        return self if shown.all() else self[shown]


#: How a block's rows become points. It may be sent to other machines.
Placing = Callable[[RowValues], Points]


@dataclass(frozen=True)
class Least:
    """The `size` points with the smallest keys. Of equal keys, the earlier row is kept."""

    points: Points
    keys: Vector
    size: int

    @classmethod
    def of(cls, points: Points, keys: Vector, size: int) -> "Least":
        if len(keys) <= size:
            return cls(points, keys, size)
        cut = np.partition(keys, size - 1)[size - 1]
        below, tied = np.flatnonzero(keys < cut), np.flatnonzero(keys == cut)
        tied = tied[np.argsort(points.position[tied])[: size - len(below)]]
        kept = np.concatenate([below, tied])
        return cls(points[kept], keys[kept], size)

    def __add__(self, other: "Least") -> "Least":
        return Least.of(self.points + other.points, np.append(self.keys, other.keys), self.size)

    def in_order(self) -> Points:
        return self.points[np.lexsort((self.points.position, self.keys))]
