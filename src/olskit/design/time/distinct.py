"""The distinct values of a time column: a summary that merges."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from olskit.linalg.arrays import Vector

# So many whole numbers in a row spell no dates, and leave no step but 1.
LONG_RUN = 400


@dataclass(frozen=True)
class Distinct:
    """Sorted distinct values. Whole numbers are kept as runs, so that a count takes no room."""

    starts: Vector
    ends: Vector

    @classmethod
    def of(cls, starts: Vector, ends: Vector | None = None) -> "Distinct":
        if not (starts[1:] >= starts[:-1]).all():
            starts = np.sort(starts)
        ends = starts if ends is None else np.sort(ends)
        whole = starts.dtype.kind == "i"
        breaks = starts[1:] > (ends[:-1] + 1 if whole else ends[:-1])
        return cls(starts[np.append(True, breaks)], ends[np.append(breaks, True)])

    def __add__(self, other: "Distinct") -> "Distinct":
        pair: Any = (self, other)
        if self.starts.dtype != other.starts.dtype:  # only one part has fractions
            return Distinct.of(np.concatenate([part.values() for part in pair]))
        return Distinct.of(np.append(self.starts, other.starts), np.append(self.ends, other.ends))

    def values(self) -> Vector:
        """Long runs are cut short, all but their last value."""
        lengths = np.minimum(self.ends - self.starts + 1, LONG_RUN).astype(np.int64)
        stops = np.cumsum(lengths)
        values: Vector = np.repeat(self.starts - (stops - lengths), lengths) + np.arange(stops[-1])
        values[stops - 1] = self.ends
        return values
