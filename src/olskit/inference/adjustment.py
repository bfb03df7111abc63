"""How far a variance estimate is biased, and how much it varies, for any contrast.

Under a working model of the errors the estimate is about a²·χ²(K)/K times the truth, so the
interval is ± t(K)·se/a (Satterthwaite, 1946; B. E. Hansen, 2025). Here a is the `bias`.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from olskit.linalg.arrays import Matrix, Vector


class Joint(NamedTuple):
    """For several contrasts, where C⁻¹·V·C⁻ᵀ is their estimated variance V without its bias.

    A direction is *thin* if its variance rests on far fewer rows than the others' does.
    """

    values: Matrix  # C·values, which is to be set against V itself
    df: float  # of V as a Wishart matrix, without the thin directions
    thin: Matrix  # C times those directions, as columns
    thin_df: Vector

    @classmethod
    def firm(cls, values: Matrix, df: float) -> "Joint":
        return cls(values, df, values[:, :0], np.zeros(0))

    def hotelling(self, most_df: float) -> tuple[float, float]:
        """The Wishart's η, and the η − q + 1 that is left for an F test of q firm directions."""
        eta = min(self.df, most_df)
        return eta, eta - (len(self.values) - len(self.thin_df)) + 1

    def mapped(self, matrix: Matrix) -> "Joint":
        return self._replace(values=matrix @ self.values, thin=matrix @ self.thin)


class Adjustment(ABC):
    """Subclasses are frozen dataclasses, saved with the model. Contrasts are rows, over Q."""

    @abstractmethod
    def of(self, contrasts: Matrix) -> tuple[Vector, Vector]:
        """Each contrast's bias a and degrees of freedom K."""

    def joint(self, directions: Matrix, values: Matrix, orthonormal: bool) -> Joint:
        bias, df = self.of(directions)
        return Joint.firm(values * bias[:, None], float(df.min()))
