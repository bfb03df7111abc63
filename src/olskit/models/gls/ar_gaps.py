"""Short gaps in an AR(p) series, with the missing values integrated out of the likelihood.

Put zeros in the gaps, and let c_j = Σ a_i·a_{i+j} for the taps a = (1, −φ). For missing periods s
and t, let C_st = c_|s−t| and b_s = Σ c_|j|·z_{s+j}. The sum of squared shocks then loses bᵀC⁻¹b,
and the log-determinant gains log |C|. This costs a few operations for each missing period, where
Kalman's filter costs p² for each of the p rows after it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.compiled import Loop
from olskit.models.gls.ar_process import LONG_LOOP, RESTART, lagged_products


def bridgeable(gaps: Indices, irregular: Indices, order: int) -> Mask:
    """Which irregular rows lie in a stretch that has p consecutive periods at each end.

    It must have no more missing periods than rows, so that filling them at most doubles it.
    """
    rows = np.arange(len(gaps))
    settled = rows - np.maximum.accumulate(np.where(gaps != 1, rows, 0)) >= order - 1
    first = np.flatnonzero(settled[irregular - 1] | (gaps[irregular] == RESTART))
    lengths = np.diff(first, append=len(irregular))
    closed = (gaps[irregular[first]] != RESTART) & settled[irregular[first + lengths - 1]]
    return np.repeat(closed & (np.add.reduceat(gaps[irregular] - 1, first) <= lengths), lengths)


@dataclass(frozen=True)
class Bridges:
    filled: Matrix  # the rows, with zeros in the gaps
    missing: Indices  # where those are
    lagged: Matrix  # as for regular rows, over the bridged rows and the missing ones
    count: int  # of the bridged rows

    @classmethod
    def of(cls, gaps: Indices, rows: Matrix, bridged: Indices, order: int) -> "Bridges":
        steps = np.ones(len(rows), int)
        steps[bridged] = gaps[bridged]
        places = np.cumsum(steps) - 1
        filled, counted = np.zeros((places[-1] + 1, rows.shape[1])), np.ones(places[-1] + 1, bool)
        filled[places], counted[places] = rows, False
        missing = np.flatnonzero(counted)
        counted[places[bridged]] = True
        lagged = lagged_products(np.asfortranarray(filled), counted, order)
        return cls(filled, missing, lagged, len(bridged))

    def correction(self, taps: Vector) -> tuple[Matrix, Any]:
        """bᵀC⁻¹b and log |C|."""
        c = np.convolve(taps, taps[::-1])[len(taps) - 1 :]
        b = np.empty((len(self.missing), self.filled.shape[1]), c.dtype)
        reciprocals = np.empty(len(b), c.dtype)
        loop = _ELIMINATE.compiled() if b.size * len(c) > LONG_LOOP else _ELIMINATE
        loop(self.missing, c, self.filled, b, reciprocals)
        # The logarithm of a complex number is slow, and these are all but real.
        log_det = -np.log(reciprocals.real).sum()
        if np.iscomplexobj(c):
            log_det -= 1j * (reciprocals.imag / reciprocals.real).sum()
        return b.T * reciprocals @ b, log_det


def _eliminate(missing: Indices, c: Vector, filled: Matrix, b: Matrix, reciprocals: Vector) -> None:
    """C = L·D·Lᵀ, within its band. Leaves L⁻¹b and 1/D."""
    order, first = len(c) - 1, 0
    lower = np.empty((len(missing), order), c.dtype)  # lower[i, d] is L[i, i − 1 − d]
    scaled = np.empty(order, c.dtype)  # the same row of L·D
    for i, at in enumerate(missing):
        for column in range(b.shape[1]):
            total = c[0] * 0
            for j in range(1, order + 1):
                total += c[j] * (filled[at - j, column] + filled[at + j, column])
            b[i, column] = total
        while at - missing[first] > order:
            first += 1
        pivot = c[0]
        for j in range(first, i):
            entry = c[at - missing[j]]
            for m in range(first, j):
                entry -= scaled[i - 1 - m] * lower[j, j - 1 - m]
            scaled[i - 1 - j], lower[i, i - 1 - j] = entry, entry * reciprocals[j]
            pivot -= entry * lower[i, i - 1 - j]
            for column in range(b.shape[1]):
                b[i, column] -= lower[i, i - 1 - j] * b[j, column]
        # NumPy and numba round a complex quotient differently, but not this.
        reciprocals[i] = np.conj(pivot) * (1 / (pivot * np.conj(pivot)).real)


_ELIMINATE = Loop(_eliminate)
