"""A measure for each coefficient, and the one that a finding is about."""

from collections.abc import Iterable

import numpy as np

from olskit.linalg.arrays import Vector

# Values this close, relatively, differ by rounding alone.
TIED = 1e-8


def farthest(ratios: Vector) -> int:
    """Which ratio is farthest from 1, either way. Ties go to the first, whatever the rounding."""
    return largest(np.abs(np.log(ratios)))


def largest(values: Vector) -> int:
    values = np.where(np.isnan(values), -np.inf, values)
    top = float(values.max())
    return int((values >= top * (1 - TIED if top > 0 else 1 + TIED)).argmax())


def each(measure: str, names: Iterable[str], values: Vector) -> dict[str, float]:
    """One measure for each coefficient: `se_ratio[x]`."""
    pairs = zip(names, values.tolist(), strict=False)
    return {f"{measure}[{name}]": value for name, value in pairs}
