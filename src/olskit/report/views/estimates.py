"""Plots' numbers that come from the estimate alone, with no pass over the rows."""

import numpy as np

from olskit.diagnostics.collinearity import term_inflation
from olskit.errors import OlskitError, unknown_name
from olskit.formula.terms import term_label
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Estimate
from olskit.report.views.input import PlotInput


def column_spreads(plotted: PlotInput) -> Vector | None:
    """Each coefficient's column's standard deviation, net of absorbed effects.

    If the fit kept no cross-products, or only those of whitened or reweighted rows, it is that of
    the plain column. None if even that is not known.
    """
    estimate, columns = plotted.estimate, plotted.estimate.solution.columns
    if (moments := estimate.column_moments) is None or estimate.details.estimates_weights:
        ranges = plotted.result.learner.ranges
        return None if ranges is None else ranges.sd[columns]
    return moments[1][columns]


def slope_names(estimate: Estimate) -> list[str]:
    """The coefficients that have a value, without the intercept unless it is the only one."""
    solution = estimate.solution
    slopes = solution.estimated & ~estimate.is_infinite & (solution.columns != 0)
    return [
        solution.names[at] for at in np.flatnonzero(slopes if slopes.any() else solution.estimated)
    ]


def cohens_f(plotted: PlotInput, name: str) -> float:
    """The classical t over √df, which sets what an omitted confounder could do."""
    estimate, facts, solution = plotted.estimate, plotted.facts, plotted.estimate.solution
    other_loss = plotted.by_family or estimate.details.bounds_scores
    if facts.shrinkage or facts.instrument_tests or solution.minimum_norm or other_loss:
        kind = "minimum-norm" if solution.minimum_norm else facts.name
        raise OlskitError(f"The omitted-variable formula does not hold for {kind} fits. Use ols().")
    if name not in slope_names(estimate):
        raise unknown_name("slope", name, slope_names(estimate))
    at = solution.names.index(name)
    if not solution.rss or not solution.coef[at]:
        raise OlskitError(
            f"The fit is exact or `{name}` is zero, so there is nothing to explain away."
        )
    scale = np.sqrt(solution.rss) * np.linalg.norm(solution.r_inverse[at])
    return float(abs(solution.coef[at]) / scale)


def vifs(plotted: PlotInput) -> dict[str, float]:
    found = term_inflation(plotted.result)
    return {term_label(term): value for term, value in found.items() if not np.isnan(value)}
