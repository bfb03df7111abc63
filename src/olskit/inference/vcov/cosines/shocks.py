"""The covariance of shocks to cells that follow (1 − ρ·L)·(1 − Φ·Lˢ)·f = white noise.

It is time × time for each series, and is known by its products. Without a season its inverse is
tridiagonal, even with gaps, so a product takes time in proportion to the cells.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from olskit.linalg.arrays import Indices, Matrix, Vector

DENSE_RUNS = 128  # with no more, a dense product is the quicker


@dataclass(frozen=True)
class ShockCovariance:
    """P·D·C·D·P, with C the correlations and D the sizes. P takes out absorbed means."""

    positions: Indices  # in time
    size: Matrix  # series × time
    means: Matrix | None = None  # series × time: the direction of length 1 that P takes out
    rho: float = 0.0
    phi: float = 0.0
    season: int = 0
    variance: float = 1.0

    def __matmul__(self, columns: Matrix) -> Matrix:
        """`columns` is series × time × column."""
        size = self.size[..., None]
        product = self._correlated(size * self._centred(columns))
        return self._centred(np.multiply(product, size * self.variance, order="C"))

    def total(self, earlier: Indices, later: Indices) -> float:
        """The sum of the covariances of these pairs of times, over all the series."""
        correlations = self._by_lag[self.positions[later] - self.positions[earlier]]
        pairs = self.size[:, earlier] * self.size[:, later] * correlations
        if self.means is not None:
            u, half = self.means[..., None], self._half
            pairs -= (u[:, earlier] * half[:, later] + half[:, earlier] * u[:, later])[..., 0]
        return float(self.variance * pairs.sum())

    def waved_form(self, q: Matrix, waves: Matrix) -> Matrix:
        """Σ qᵀ·W·self·W·q over the series, and over the diagonal W that each column of `waves` is.

        Σ W·C·W is C times waves·wavesᵀ, entry by entry. It is formed only where C is not zero.
        """
        at, sized = self.positions, self.size[..., None] * q
        reach, form = np.flatnonzero(self._by_lag)[-1], np.zeros((q.shape[-1], q.shape[-1]))
        for first in range(0, len(at), DENSE_RUNS):
            own = slice(first, first + DENSE_RUNS)
            near = slice(*np.searchsorted(at, [at[first] - reach, at[own][-1] + reach + 1]))
            band = self._by_lag[np.abs(at[own, None] - at[near])] * (waves[own] @ waves[near].T)
            form += (sized[:, own].mT @ (band @ sized[:, near])).sum(axis=0)
        if self.means is not None:
            left, right = (waves.T @ (q * side) for side in (self.means[..., None], self._half))
            taken = (left.mT @ right).sum(axis=0)
            form -= taken + taken.T
        return self.variance * form

    @cached_property
    def _half(self) -> Matrix:
        """With u the means and Ω = D·C·D, the h for which P·Ω·P = Ω − u·hᵀ − h·uᵀ."""
        assert self.means is not None
        u, size = self.means[..., None], self.size[..., None]
        image = size * self._correlated(size * u)
        return image - u * (u.mT @ image) / 2  # type: ignore[no-any-return]

    def _centred(self, columns: Matrix) -> Matrix:
        if self.means is None:
            return columns
        return columns - self.means[..., None] * (self.means[:, None] @ columns)  # type: ignore[no-any-return]

    def _correlated(self, columns: Matrix) -> Matrix:
        if self.phi or len(self.positions) <= DENSE_RUNS:
            return self._dense @ columns
        # C⁻¹ = L·diag·Lᵀ, from the regression of each shock on the next.
        steps, by_time = self._by_lag[np.diff(self.positions)], columns.swapaxes(0, 1)
        diagonal = np.append(1 / (1 - steps**2), 1)
        product = lapack.dpttrs(diagonal, -steps, by_time.reshape(len(by_time), -1))[0]
        return product.reshape(by_time.shape).swapaxes(0, 1)  # type: ignore[no-any-return]

    @cached_property
    def _dense(self) -> Matrix:
        return self._by_lag[np.abs(self.positions[:, None] - self.positions)]  # type: ignore[no-any-return]

    @cached_property
    def _by_lag(self) -> Vector:
        """The autocorrelations. Those of two filters in turn are the convolution of each one's."""
        lags = np.arange(self.positions[-1] + 1)
        if not self.phi:
            return _flushed(self.rho**lags)
        reach = int(np.log(1e-12) / np.log(abs(self.phi))) + 1
        powers = _flushed(self.rho ** np.arange(len(lags) + reach * self.season))
        total = np.zeros(len(lags))
        for cycles in range(-reach, reach + 1):
            total += self.phi ** abs(cycles) * powers[np.abs(lags - cycles * self.season)]
        return total / total[0]  # type: ignore[no-any-return]


def _flushed(values: Vector) -> Vector:
    """Subnormal numbers change no digit, and are slow."""
    return np.where(np.abs(values) < 1e-30, 0, values)
