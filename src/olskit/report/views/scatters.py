"""What each scatter plot puts on its two axes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from olskit.diagnostics.row_values import RowValues
from olskit.errors import OlskitError, unknown_name
from olskit.linalg.arrays import Vector
from olskit.report.views.cloud import Scatter
from olskit.report.views.input import PlotInput
from olskit.report.views.points import Points

# E√|z| for a standard normal z: 2^¼·Γ(¾)/√π.
MEAN_ROOT = 0.8221789586624586


@dataclass(frozen=True)
class Axis:
    """Something to plot residuals against."""

    name: str | None  # None for the fitted values
    values: Callable[[RowValues], Vector]
    levels: tuple[str, ...] = ()  # of a factor, whose values are 0, 1, 2, …
    dated: bool = False  # its values are days since 1970


def _fitted(rows: RowValues) -> Vector:
    return rows.fitted


FITTED = Axis(None, _fitted)


def _against(plotted: PlotInput, axis: Axis, place: Callable[..., Points]) -> Scatter:
    plotted.check_residuals(scaled=place is not _residuals)
    estimate, rounding = plotted.estimate, 0.0
    if axis is FITTED and (gram := estimate.moments.gram.hi).size:
        # A fitted value is the response less its residual, and so has the rounding of both.
        rounding = 1e-12 * float(np.sqrt(estimate.solution.rss / gram[0, 0]))
    return Scatter(partial(place, axis.values), len(axis.levels), rounding)


def residuals(plotted: PlotInput, axis: Axis = FITTED) -> Scatter:
    return _against(plotted, axis, _residuals)


def _residuals(across: Callable[[RowValues], Vector], rows: RowValues) -> Points:
    return Points.of(rows, across(rows), rows.whitened, np.abs(rows.whitened))


def scale_location(plotted: PlotInput, axis: Axis = FITTED) -> Scatter:
    plotted.check_normal_residuals()
    return _against(plotted, axis, _scale_location)


def _scale_location(across: Callable[[RowValues], Vector], rows: RowValues) -> Points:
    root = np.sqrt(np.abs(rows.normal))
    return Points.of(rows, across(rows), root, root, MEAN_ROOT)


def leverage(plotted: PlotInput, named: tuple[int, ...] = ()) -> Scatter:
    """The rows in `named` are the most salient, and then those with the largest Cook's distance."""
    _check_leverage(plotted)
    return Scatter(partial(_leverage, named), whole=True)


def _leverage(named: tuple[int, ...], rows: RowValues) -> Points:
    salience = np.where(np.isin(rows.raw.positions(), named), 1e6 * (1 + rows.cooks), rows.cooks)
    return Points.of(rows, rows.leverage, rows.standardised, salience)


def cooks(plotted: PlotInput) -> Scatter:
    _check_leverage(plotted)
    return Scatter(_cooks, whole=True)


def _cooks(rows: RowValues) -> Points:
    return Points.of(rows, rows.raw.positions() * 1.0, rows.cooks, rows.cooks)


def _check_leverage(plotted: PlotInput) -> None:
    if plotted.lacks_leverage:
        raise OlskitError(
            f"Leverage and Cook's distance have no closed form for {plotted.lacks_leverage}. "
            "Plot them for an ols() fit that absorbs one factor at most."
        )
    plotted.check_residuals()


def added_variable(plotted: PlotInput, name: str) -> Scatter:
    """The response against one column, each less its regression on all the other columns.

    The line through the origin has that column's coefficient as its slope (Frisch and Waugh, 1933).
    With l its row of R⁻¹, the column's own part is Q·l/‖l‖², so no regression is run again.
    """
    solution, facts = plotted.estimate.solution, plotted.facts
    if facts.shrinkage or (solution.minimum_norm and solution.rank < len(solution.names)):
        kind = facts.name if facts.shrinkage else "minimum-norm"
        raise OlskitError(
            f"An added-variable plot shows a least-squares slope, which {kind} fits do not "
            'have. Use plot("partial").'
        )
    if name not in solution.names:
        raise unknown_name("coefficient", name, solution.names)
    plotted.check_estimated(name)
    at = solution.names.index(name)
    r_inverse = solution.r_inverse[at]
    place = partial(_added, r_inverse / (r_inverse @ r_inverse), float(solution.coef[at]))
    return Scatter(place, whole=True)


def _added(direction: Vector, slope: float, rows: RowValues) -> Points:
    own = rows.diagnostics.projector.along(rows.solved, direction)
    own = own if rows.root is None else own * rows.root
    line = slope * own
    return Points.of(rows, own, line + rows.whitened, np.abs(own * rows.whitened), line)
