"""What each scatter plot puts on its two axes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from olskit.audit.views.cloud import Scatter
from olskit.audit.views.points import Points
from olskit.audit.views.subject import Stages, Subject
from olskit.errors import OlskitError, unknown_name
from olskit.linalg.arrays import Vector

# E√|z| for a standard normal z: 2^¼·Γ(¾)/√π.
MEAN_ROOT = 0.8221789586624586


@dataclass(frozen=True)
class Axis:
    """Something to plot residuals against."""

    name: str | None  # None for the fitted values
    values: Callable[[Stages], Vector]
    levels: tuple[str, ...] = ()  # of a factor, whose values are 0, 1, 2, …


def _fitted(rows: Stages) -> Vector:
    return rows.fitted


FITTED = Axis(None, _fitted)


def _against(subject: Subject, axis: Axis, place: Callable[..., Points]) -> Scatter:
    subject.check_residuals()
    estimate, rounding = subject.estimate, 0.0
    if axis is FITTED and (gram := estimate.moments.gram.hi).size:
        # A fitted value is the response less its residual, and so has the rounding of both.
        rounding = 1e-12 * float(np.sqrt(estimate.solution.rss / gram[0, 0]))
    return Scatter(partial(place, axis.values), len(axis.levels), rounding)


def residuals(subject: Subject, axis: Axis = FITTED) -> Scatter:
    return _against(subject, axis, _residuals)


def _residuals(across: Callable[[Stages], Vector], rows: Stages) -> Points:
    return Points.of(rows, across(rows), rows.whitened, np.abs(rows.whitened))


def scale_location(subject: Subject, axis: Axis = FITTED) -> Scatter:
    return _against(subject, axis, _scale_location)


def _scale_location(across: Callable[[Stages], Vector], rows: Stages) -> Points:
    root = np.sqrt(np.abs(rows.standardised))
    return Points.of(rows, across(rows), root, root, MEAN_ROOT)


def leverage(subject: Subject, named: tuple[int, ...] = ()) -> Scatter:
    """The rows in `named` are the most salient, and then those with the largest Cook's distance."""
    _check_leverage(subject)
    return Scatter(partial(_leverage, named), whole=True)


def _leverage(named: tuple[int, ...], rows: Stages) -> Points:
    salience = np.where(np.isin(rows.raw.positions(), named), 1e6 * (1 + rows.cooks), rows.cooks)
    return Points.of(rows, rows.leverage, rows.standardised, salience)


def cooks(subject: Subject) -> Scatter:
    _check_leverage(subject)
    return Scatter(_cooks, whole=True)


def _cooks(rows: Stages) -> Points:
    return Points.of(rows, rows.raw.positions() + 1.0, rows.cooks, rows.cooks)


def _check_leverage(subject: Subject) -> None:
    if subject.lacks_leverage:
        raise OlskitError(
            f"Leverage and Cook's distance have no closed form for {subject.lacks_leverage}. "
            "Plot them for an ols() fit that absorbs one factor at most."
        )
    subject.check_residuals()


def added_variable(subject: Subject, name: str) -> Scatter:
    """The response against one column, each less its regression on all the other columns.

    The line through the origin has that column's coefficient as its slope (Frisch and Waugh, 1933).
    With l its loadings, the column's own part is Q·l/‖l‖², so no regression is run again.
    """
    estimate = subject.estimate
    solution = estimate.solution
    if estimate.penalty or (solution.minimum_norm and solution.rank < len(solution.names)):
        kind = estimate.method if estimate.penalty else "minimum-norm"
        raise OlskitError(
            f"An added-variable plot shows a least-squares slope, which {kind} fits do not "
            'have. Use plot("partial").'
        )
    if name not in solution.names:
        raise unknown_name("coefficient", name, solution.names)
    subject.check_estimated(name)
    at = solution.names.index(name)
    loadings = solution.loadings[at]
    place = partial(_added, loadings / (loadings @ loadings), float(solution.coef[at]))
    return Scatter(place, whole=True)


def _added(direction: Vector, slope: float, rows: Stages) -> Points:
    scores = rows.model.scores
    if scores.exact:
        own = scores.rotated(rows.solved)[:, :-1] @ direction
    else:
        own = rows.solved.times(scores.both.hi[:, :-1] @ direction)
    own = own * rows.root_weight
    line = slope * own
    return Points.of(rows, own, line + rows.whitened, np.abs(own * rows.whitened), line)
