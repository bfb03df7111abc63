"""Measures of prediction error, and the standard errors of their differences between models.

Each measure comes with every row's influence on it, of which it is the weighted mean to first
order. Models are scored on the same rows, so a difference has the variance of a mean of paired
differences (Diebold and Mariano, 1995; DeLong, DeLong and Clarke-Pearson, 1988). That takes the
fitted models as given.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from olskit.linalg.arrays import Indices, Matrix, Vector

# Newton's method for the calibration line has converged once a step is below this.
SETTLED, MOST_STEPS = 1e-8, 50
# Predictions closer than this share of their size differ only by rounding.
TIED = 1e-12

#: A measure's value, and each row's influence on it.
WithInfluence = tuple[float, Vector]


@dataclass(frozen=True)
class Measure:
    value: Vector  # for each model
    se: Matrix  # of the difference between each pair of models


@dataclass(frozen=True)
class Outcomes:
    """The rows that models are scored on."""

    y: Vector
    weight: Vector | None = None
    freq: Vector | None = None  # which `weight` includes
    #: Each way of grouping rows whose errors may go together. The largest standard error counts.
    groupings: tuple[Indices, ...] = ()

    @property
    def is_binary(self) -> bool:
        low, high = self.y.min(), self.y.max()
        return bool(low >= 0 and high <= 1 and ((self.y == 0) | (self.y == 1)).all())

    @property
    def weights(self) -> Vector:
        return np.ones(len(self.y)) if self.weight is None else self.weight

    def mean(self, values: Vector) -> float:
        return float(np.average(values, weights=self.weight))


def measure_all(rows: Outcomes, predictions: Sequence[Vector]) -> dict[str, Measure]:
    measures = BINARY if rows.is_binary else NUMERIC
    return {name: _compare(rows, [f(rows, p) for p in predictions]) for name, f in measures.items()}


def _compare(rows: Outcomes, scored: list[WithInfluence]) -> Measure:
    count = len(scored)
    se = np.zeros((count, count))
    for one, other in zip(*np.triu_indices(count, 1), strict=True):
        se[one, other] = se[other, one] = _se_of_mean(rows, scored[one][1] - scored[other][1])
    return Measure(np.array([value for value, _ in scored]), se)


def _se_of_mean(rows: Outcomes, values: Vector) -> float:
    """√(G/(G − 1)·Σ sums²)/Σw, over the G groups' sums of w·(value − mean). It overwrites them."""
    values -= rows.mean(values)
    total = len(values) if rows.weight is None else rows.weight.sum()
    if rows.weight is not None:
        values *= rows.weight
    sums = [np.bincount(groups, values) for groups in rows.groupings]
    ways: list[tuple[Any, float]] = [(own @ own, len(own)) for own in sums]
    if not ways and rows.freq is not None:
        ways = [(values @ (values / rows.freq), rows.freq.sum())]
    ways = ways or [(values @ values, len(values))]
    variances = [squares * g / (g - 1) if g > 1 else np.nan for squares, g in ways]
    return float(np.sqrt(np.max(variances)) / total)


def _squared_error(rows: Outcomes, predicted: Vector) -> WithInfluence:
    squares = rows.y - predicted
    np.square(squares, out=squares)
    return rows.mean(squares), squares


def _rmse(rows: Outcomes, predicted: Vector) -> WithInfluence:
    mean, squares = _squared_error(rows, predicted)
    squares /= 2 * mean**0.5 or 1
    return mean**0.5, squares


def _mae(rows: Outcomes, predicted: Vector) -> WithInfluence:
    sizes = rows.y - predicted
    np.abs(sizes, out=sizes)
    return rows.mean(sizes), sizes


def as_chances(predicted: Vector) -> Vector:
    """A prediction at or beyond 0 or 1 is taken as half a row in n from that end."""
    edge = 0.5 / max(len(predicted), 2)
    return np.where(predicted <= 0, edge, np.where(predicted >= 1, 1 - edge, predicted))


def _log_loss(rows: Outcomes, predicted: Vector) -> WithInfluence:
    chance = as_chances(predicted)
    losses = -np.log(np.where(rows.y == 1, chance, 1 - chance))
    return rows.mean(losses), losses


def _auc(rows: Outcomes, predicted: Vector) -> WithInfluence:
    """The chance that an event is ranked above a non-event, with ties counted as half."""
    rate, event = rows.mean(rows.y), rows.y == 1
    if event.all() or not event.any():
        return np.nan, np.full(len(event), np.nan)
    values, place = np.unique(predicted, return_inverse=True)
    rank = np.append(0, np.cumsum(np.diff(values) > TIED * np.abs(values[1:])))[place]

    def share_below(weights: Vector) -> Vector:
        at = np.bincount(rank, weights) / weights.sum()
        return (np.cumsum(at) - at / 2)[rank]  # type: ignore[no-any-return]

    beats, beaten = share_below(rows.weights * ~event), 1 - share_below(rows.weights * event)
    auc = rows.mean(beats * event) / rate
    return auc, np.where(event, (beats - auc) / rate, (beaten - auc) / (1 - rate))


def _calibration_gap(rows: Outcomes, predicted: Vector) -> WithInfluence:
    """The share of events, less the average prediction."""
    return rows.mean(rows.y - predicted), rows.y - predicted


def _calibration_slope(rows: Outcomes, predicted: Vector) -> WithInfluence:
    """Of a logistic regression on the predicted log odds (Cox, 1958). Below 1 is overconfident."""
    odds, weights = logit(as_chances(predicted)), rows.weights
    x, coef = np.stack([np.ones(len(odds)), odds - rows.mean(odds)]), np.zeros(2)
    for _ in range(MOST_STEPS if np.ptp(odds) > SETTLED else 0):
        chance = expit(coef @ x)
        information = (x * (weights * chance * (1 - chance))) @ x.T / weights.sum()
        if not np.linalg.det(information) > 0:
            break
        influence = np.linalg.inv(information) @ x * (rows.y - chance)
        step = influence @ weights / weights.sum()
        coef += step
        if np.abs(step).max() < SETTLED:
            return float(coef[1]), influence[1]
    return np.nan, np.full(len(odds), np.nan)


Scorer = Callable[[Outcomes, Vector], WithInfluence]
NUMERIC: dict[str, Scorer] = {"rmse": _rmse, "mae": _mae}
BINARY: dict[str, Scorer] = {
    "log_loss": _log_loss,
    "brier": _squared_error,
    "auc": _auc,
    "calibration_gap": _calibration_gap,
    "calibration_slope": _calibration_slope,
}
