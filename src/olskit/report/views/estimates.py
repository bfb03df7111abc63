"""Plots' numbers that come from the estimate alone, with no pass over the rows."""

from dataclasses import dataclass

import numpy as np

from olskit.audit.exogeneity import robustness_value
from olskit.errors import OlskitError, unknown_name
from olskit.linalg.arrays import Vector
from olskit.results.estimate import Estimate


def column_spreads(estimate: Estimate) -> Vector | None:
    """Each coefficient's column's standard deviation, net of absorbed effects.

    None if the fit kept no cross-products, or only those of whitened rows.
    """
    gram = estimate.moments.gram.hi
    if not gram.size or estimate.method == "GLS":
        return None
    variances = gram.diagonal() / gram[0, 0] - (gram[0] / gram[0, 0]) ** 2
    spreads: Vector = np.sqrt(np.maximum(variances, 0))
    return spreads[estimate.solution.columns]


def slope_names(estimate: Estimate) -> list[str]:
    """The coefficients that have a value, without the intercept unless it is the only one."""
    solution = estimate.solution
    slopes = solution.estimated & (solution.columns != 0)
    return [
        solution.names[at] for at in np.flatnonzero(slopes if slopes.any() else solution.estimated)
    ]


@dataclass(frozen=True)
class Sensitivity:
    """What an omitted confounder could do to one coefficient (Cinelli and Hazlett, 2020)."""

    name: str
    coef: float
    strength: float  # partial Cohen's f: the classical t over √df

    def share_left(self, of_column: Vector, of_response: Vector) -> Vector:
        """Of the estimate, given the confounder's partial R² with the column and the response."""
        bias: Vector = np.sqrt(of_response * of_column / (1 - of_column))
        return 1 - bias / self.strength

    @property
    def robustness(self) -> float:
        """The R² with both that leaves nothing."""
        return float(robustness_value(np.array([self.strength]), 0.0)[0])


def sensitivity(estimate: Estimate, name: str) -> Sensitivity:
    solution = estimate.solution
    if estimate.penalty or estimate.instruments or solution.minimum_norm:
        kind = "minimum-norm" if solution.minimum_norm else estimate.method
        raise OlskitError(f"The omitted-variable formula does not hold for {kind} fits. Use ols().")
    if name not in slope_names(estimate):
        raise unknown_name("slope", name, slope_names(estimate))
    at = solution.names.index(name)
    if not solution.rss or not solution.coef[at]:
        raise OlskitError(
            f"The fit is exact or `{name}` is zero, so there is nothing to explain away."
        )
    scale = np.sqrt(solution.rss) * np.linalg.norm(solution.loadings[at])
    return Sensitivity(name, float(solution.coef[at]), float(abs(solution.coef[at]) / scale))
