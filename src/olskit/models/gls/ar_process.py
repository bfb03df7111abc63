"""A stationary AR(p) process of unit variance, observed with gaps: its exact whitening.

Everything here also runs on complex numbers, which is how the likelihood is differentiated.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.compiled import Loop
from olskit.linalg.products import cross

#: A gap that stands for the start of a new series.
RESTART = 0
# A plain loop takes microseconds for each step, so one of more steps is compiled at once.
LONG_LOOP = 100_000


@dataclass(frozen=True)
class Process:
    """Given by its partial autocorrelations, which are stationary exactly when inside (−1, 1)."""

    partial: Vector

    @cached_property
    def _levinson(self) -> tuple[Vector, Vector, complex]:
        phi, correlations, variance = self.partial[:0], [1.0], 1.0
        for value in self.partial:
            correlations.append(phi @ np.array(correlations[:0:-1]) + value * variance)
            phi = np.append(phi - value * phi[::-1], value)
            variance = variance * (1 - value) * (1 + value)
        return phi, np.array(correlations), variance

    @property
    def phi(self) -> Vector:
        return self._levinson[0]

    @property
    def innovation_variance(self) -> complex:
        return self._levinson[2]

    def transitions(self, gaps: Indices) -> tuple[Matrix, Matrix]:
        """For each gap, how the last p values carry across it, and the variance that it adds."""
        order = len(self.partial)
        lags = np.abs(np.arange(order)[:, None] - np.arange(order))
        stationary = self._levinson[1][lags]
        step = np.eye(order, k=-1, dtype=self.phi.dtype)
        step[0] = self.phi
        carry = np.where((gaps == RESTART)[:, None, None], 0, np.eye(order, dtype=step.dtype))
        left = gaps.copy()
        while left.any():  # powers by repeated squaring, for all gaps at once
            odd = left & 1 == 1
            carry[odd] = carry[odd] @ step
            step, left = step @ step, left >> 1
        return carry, stationary - carry @ stationary @ carry.transpose(0, 2, 1)

    def filter(self, gaps: Indices, rows: Matrix) -> tuple[Matrix, Vector, Matrix, Matrix]:
        """Kalman's filter on each column.

        Returns the innovations, their variances, and at the end of each series the mean of the last
        column's state and the state's covariance.
        """
        distinct, kinds = np.unique(gaps, return_inverse=True)
        carry, added = self.transitions(distinct)
        series, order = np.cumsum(gaps == RESTART) - 1, len(self.partial)
        innovations = np.array(rows, carry.dtype, order="C")
        variances = np.empty(len(rows), carry.dtype)
        means = np.empty((series[-1] + 1, order), carry.dtype)
        spreads = np.empty((len(means), order, order), carry.dtype)
        loop = _KALMAN.compiled() if rows.size * order**2 > LONG_LOOP else _KALMAN
        added = added.astype(carry.dtype)
        loop(kinds, series, carry, added, innovations, variances, means, spreads)
        return innovations, variances, means, spreads


def lagged_products(rows: Matrix, counted: Mask, order: int) -> Matrix:
    """Σ z_{t−i}·z_{t−j}ᵀ over the `counted` rows t, as i × column × j × column."""
    total, width = rows.shape
    lagged = np.zeros((order + 1, width, order + 1, width))
    if total > order:
        lags, mask = [rows[order - j : total - j] for j in range(order + 1)], counted[order:, None]
        for i, lag in enumerate(lags):
            masked = lag if mask.all() else lag * mask
            for j in range(i, order + 1):
                lagged[i, :, j] = cross(masked, lags[j])
                lagged[j, :, i] = lagged[i, :, j].T
    return lagged


def quasi_difference(rows: Matrix, phi: Vector) -> Matrix:
    """x_t − Σ φ_j·x_{t−j}, which whitens each row that has its last p periods just above it."""
    whitened = rows.copy(order="F")
    for lag, weight in enumerate(phi, 1):
        whitened[lag:] -= weight * rows[:-lag]
    return whitened


def _kalman(
    kinds: Indices,
    series: Indices,
    carry: Matrix,
    added: Matrix,
    rows: Matrix,
    variances: Vector,
    means: Matrix,
    spreads: Matrix,
) -> None:
    order, width = carry.shape[1], rows.shape[1]
    state, ahead = np.zeros((order, width), rows.dtype), np.zeros((order, width), rows.dtype)
    spread, half = np.zeros((order, order), rows.dtype), np.zeros((order, order), rows.dtype)
    for t in range(len(kinds)):
        kind, own = kinds[t], series[t]
        # Across a short gap most of `carry` only shifts the state, so its zeros are skipped.
        ahead[:] = 0
        half[:] = 0
        for i in range(order):
            for m in range(order):
                weight = carry[kind, i, m]
                if weight != 0:
                    for j in range(width):
                        ahead[i, j] += weight * state[m, j]
                    for j in range(order):
                        half[i, j] += weight * spread[m, j]
        for j in range(order):
            for i in range(order):
                spread[i, j] = added[kind, i, j]
            for m in range(order):
                weight = carry[kind, j, m]
                if weight != 0:
                    for i in range(order):
                        spread[i, j] += half[i, m] * weight
        variances[t] = spread[0, 0]
        for j in range(width):
            rows[t, j] -= ahead[0, j]
        for i in range(order):
            gain = spread[i, 0] / variances[t]
            for j in range(width):
                state[i, j] = ahead[i, j] + gain * rows[t, j]
            means[own, i] = state[i, width - 1]
            for j in range(order):
                spreads[own, i, j] = spread[i, j] - gain * spread[0, j]
        for i in range(order):
            for j in range(order):
                spread[i, j] = spreads[own, i, j]


_KALMAN = Loop(_kalman)
