"""The sandwich that all covariances share.

In the orthonormal basis Q the bread is the identity, so a covariance is its meat alone. That meat
is kept as `core`, and a function of the coefficients with loadings a has variance aᵀ·core·a.
"""

from dataclasses import dataclass

import numpy as np

from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.products import row_dots

# The share of a contrast, in squares, that may lie along a direction of unknown variance.
UNDEFINED_SHARE = 1e-12


@dataclass(frozen=True)
class Covariance:
    kind: str
    label: str
    core: Matrix  # a vector stands for a diagonal matrix
    df: float  # for t and F
    coef_df: Vector | None = None  # when each coefficient has its own
    unknown: Matrix | None = None  # Σvvᵀ over the directions v whose variance cannot be estimated
    why_unknown: str = ""
    clusters: tuple[int, ...] = ()  # or periods: the meat's rank is below the least of them
    lags: int | None = None
    correction: float = 1.0  # the small-sample factor that `core` includes
    floor: float = 0.0  # a variance below this, for each unit of aᵀa, is only rounding
    #: Rows u that each add uuᵀ to the meat, kept apart since they would swamp its digits.
    spikes: Matrix | None = None

    def times(self, loadings: Matrix) -> Matrix:
        product = loadings * self.core if self.core.ndim == 1 else loadings @ self.core
        return product if self.spikes is None else product + loadings @ self.spikes.T @ self.spikes

    def variances(self, loadings: Matrix) -> Vector:
        """NaN where the variance is unknown, is only rounding, or (two-way) is negative."""
        variances = row_dots(self.times(loadings), loadings)
        floor = self.floor * row_dots(loadings, loadings) if self.floor else 0
        return np.where(self.undefined(loadings) | (variances < floor), np.nan, variances)

    def undefined(self, loadings: Matrix) -> Mask:
        if self.unknown is None:
            return np.zeros(len(loadings), bool)
        along = row_dots(loadings @ self.unknown, loadings)
        return along > UNDEFINED_SHARE * row_dots(loadings, loadings)

    def why_undefined(self, loadings: Matrix) -> list[tuple[Mask, str]]:
        """Each cause of a NaN among `variances`, with the rows of `loadings` that it explains."""
        lost, unknown = np.isnan(self.variances(loadings)), self.undefined(loadings)
        plain = row_dots(self.times(loadings), loadings)
        negative = ~unknown & (plain < -self.floor * row_dots(loadings, loadings))
        cancelled = lost & ~unknown & ~negative
        causes = [
            (unknown, self.why_unknown + ". Try classical errors" * (not self.clusters)),
            (negative, "its two-way variance is negative. Cluster one way, by the coarser column"),
            (cancelled, "the residuals that would measure it cancel, since dummies fit them"),
        ]
        return [(rows, why) for rows, why in causes if rows.any()]

    def known_part(self, directions: Matrix) -> Matrix:
        """Orthonormal combinations of orthonormal `directions`: all those with a known variance."""
        if self.unknown is None:
            return np.eye(len(directions))
        shares, combinations = np.linalg.eigh(directions @ self.unknown @ directions.T)
        return combinations[:, shares <= UNDEFINED_SHARE].T

    def matrix(self, loadings: Matrix) -> Matrix:
        matrix = self.times(loadings) @ loadings.T
        return (matrix + matrix.T) / 2  # type: ignore[no-any-return]
