"""All that a covariance sees of a model: the least-squares problem that it is near its estimate.

An estimate that sets Σ wᵢ·qᵢ·eᵢ to zero has the covariance B⁻¹·meat·B⁻¹, where the meat estimates
the variance of that sum and the bread B is its slope (Huber, 1967; White, 1982). The sample gives
the weights w, and the solution gives the score residuals e and rows q with Σ wᵢ·qᵢ·qᵢᵀ = I.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from olskit.linalg.arrays import Matrix
from olskit.solve.regression import Regression


@dataclass(frozen=True, kw_only=True)
class Linearised(Regression):
    #: Var(√w·e), if the model's account of the errors is right.
    dispersion: float
    #: Of the dispersion: infinite where the model fixes it.
    dispersion_df: float
    #: B, where a row's weight in it is not its weight in the score. None is the identity.
    bread: Matrix | None = None
    #: Under a penalty, Σ wᵢ·qᵢ·qᵢᵀ falls short of I, and is this. A vector stands for a diagonal.
    shrinkage: Matrix | None = None
    effective: float | None = None  # the degrees of freedom that a penalty leaves the fit
    #: For a score with corners: its slope across the fit's intervals, given the covariance.
    chord: Callable[[Matrix], Matrix] | None = None
    #: For a fit that resists outliers: makes one that resists them less, if it can.
    rival: "Callable[[], Linearised | None] | None" = None

    @property
    def parameters(self) -> float:
        return super().parameters if self.effective is None else self.effective

    @classmethod
    def of(
        cls, regression: Regression, effective: float | None = None, shrinkage: Matrix | None = None
    ) -> "Linearised":
        """Least squares is its own linearisation, with the dispersion RSS/(n − k)."""
        df = regression.df_resid if effective is None else regression.nobs - effective
        dispersion = regression.solution.rss / df if df > 1e-9 else np.nan
        solved = regression.sample, regression.solution, regression.moments, regression.absorbed
        return cls(
            *solved,
            dispersion=dispersion,
            dispersion_df=df,
            shrinkage=shrinkage,
            effective=effective,
        )
