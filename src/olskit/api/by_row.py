"""The values that a `Fit` has for each row, which are computed from its data on request."""

from typing import Any

import numpy as np

from olskit.api.front import Front
from olskit.diagnostics import projection, rows
from olskit.diagnostics.projection import Projection
from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.threads import serial_blas
from olskit.models.estimate import Feature
from olskit.results.result import DataLink


class ReadByRow(Front):
    @property
    def rows(self) -> Indices:
        """The positions in the data, from 0, of the rows used. Row-level values follow these."""
        return rows.positions(self._begun.verified())

    @property
    def fitted(self) -> Vector:
        return rows.fitted(self._begun.verified())

    @property
    def residuals(self) -> Vector:
        """The response less its fitted value, neither weighted nor whitened."""
        return rows.residuals(self._begun.verified())

    def residuals_of(self, kind: str = "deviance", *, seed: int = 0) -> Vector:
        """A GLM's "deviance", "pearson", "working", "response" or (seeded) "quantile" residuals."""
        from olskit.models.glm.residuals import residuals

        return residuals(self._estimate, self._result.verified().fitted, kind, seed)

    @property
    def robust_weights(self) -> Vector:
        """The weight that `robust` gave each row, from 0 for an outlier to 1."""
        from olskit.models.robust.model import robust_weights

        return robust_weights(self._result.verified().fitted)

    @property
    @serial_blas()
    def leverage(self) -> Vector:
        return rows.leverage(self._result.verified(Feature.LEVERAGE, "Leverage"))

    @property
    @serial_blas()
    def press(self) -> float:
        """The weighted sum of squared leave-one-out errors; NaN where it has no closed form."""
        if not self._estimate.supports(Feature.PRESS):
            return np.nan
        return rows.press(self._result.verified())

    @serial_blas()
    def influence(self) -> Any:
        """Each row's leverage, scaled residuals, Cook's distance, DFFITS and DFBETAS."""
        link = self._result.verified(Feature.INFLUENCE, "Influence")
        return rows.influence(self._estimate, link)

    @property
    def projection(self) -> Projection:
        return Projection(self._geometry("The projection"))

    def pseudoinverse(self) -> Matrix:
        """The k × n matrix that takes the response to the coefficients."""
        return projection.pseudoinverse(self._estimate, self._geometry("The pseudoinverse"))

    def design_matrix(self) -> Matrix:
        """X for the rows used, with a column for each of `names`."""
        return rows.design_matrix(self._estimate, self._result.verified())

    def _geometry(self, what: str) -> DataLink:
        if self._estimate.effects:
            raise OlskitError(f"{what} needs the absorbed effects as columns. Write them as C().")
        return self._result.verified(Feature.PROJECTION, what)
