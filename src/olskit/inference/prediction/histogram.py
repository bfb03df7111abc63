"""Counts on a fixed grid, from which quantiles of a stream are read in one pass.

The values are in standard deviations. Bins are even in asinh: 1/256 wide near zero, and 0.4% of
the value in the tails. The grid does not depend on the rows, so counts merge by adding.
"""

import numpy as np

from olskit.linalg.arrays import Indices, Vector

PER_UNIT = 256
HALF = 10 * PER_UNIT  # bins on each side of zero, which reach 11,000 standard deviations
BINS = 2 * HALF + 1
EDGES: Vector = np.sinh((np.arange(-HALF, HALF + 2) - 0.5) / PER_UNIT)


def bin_of(values: Vector) -> Indices:
    return np.rint(np.arcsinh(values) * PER_UNIT).clip(-HALF, HALF).astype(np.intp) + HALF  # type: ignore[no-any-return]


def centres_at(counts: Vector, shares: Vector) -> Vector:
    """The centres of the bins that hold these quantiles, without repeats."""
    bins = np.unique(np.searchsorted(np.cumsum(counts), shares * counts.sum()))
    return np.sinh((bins - HALF) / PER_UNIT)  # type: ignore[no-any-return]
