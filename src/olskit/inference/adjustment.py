"""How far a variance estimate is biased, and how much it varies, for any contrast.

Under a working model of the errors the estimate is about a²·χ²(K)/K times the truth, so the
interval is ± t(K)·se/a (Satterthwaite, 1946; B. E. Hansen, 2025). Here a is the `bias`.
"""

from abc import ABC, abstractmethod

from olskit.linalg.arrays import Matrix, Vector


class Adjustment(ABC):
    """Subclasses are frozen dataclasses, saved with the model. Contrasts are rows, over Q."""

    @abstractmethod
    def of(self, contrasts: Matrix) -> tuple[Vector, Vector]:
        """Each contrast's bias a and degrees of freedom K."""

    def joint(self, directions: Matrix, values: Matrix, orthonormal: bool) -> tuple[Matrix, float]:
        """C·values, and the Wishart df of the estimated variance V of several contrasts.

        C⁻¹·V·C⁻ᵀ is V without its bias, so C·z is to be set against V itself.
        """
        bias, df = self.of(directions)
        return values * bias[:, None], float(df.min())
