"""The spread of the errors: log sd as a function of the fit, the columns and the weight.

It is fitted to the absolute residuals by Newton's method. Each group of features has a ridge
penalty chosen by marginal likelihood, which leaves out a group that the rows do not support. So
even errors get a constant spread.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.inference.prediction.ranges import Ranges, repeats
from olskit.inference.prediction.residuals import Residuals
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.products import cross, empty_columns, row_dots, scale_rows, times

# A column is held within this many standard deviations, so that a far row cannot set its slope.
HELD_WITHIN = 3
# Features span about 1, so these variances of a coefficient range from negligible to unpenalised.
PRIOR_VARIANCES = np.append(0, 4.0 ** np.arange(-5, 3))
# The log marginal likelihood that a group must gain to be let in.
ENTRY_COST = 1.0
# The working response of normal errors has a variance of 0.67. Two-valued errors have almost
# none, which would make any pattern look certain.
LEAST_DISPERSION = 0.5
# Newton's method stops once a step moves log sd by less than this, in root mean square. The
# quantiles are taken afterwards, so a rough spread costs a little width and no coverage.
SETTLED, MOST_STEPS = 0.1, 6

#: Runs a function of some rows' residuals over all of them, and merges the results.
Pass = Callable[[Callable[[Residuals], Any]], Any]


@dataclass(frozen=True)
class Features:
    """What the spread may follow. Each is constant outside the fitted range."""

    knots: Vector  # values of the fit
    columns: Indices  # of a block
    ranges: Ranges  # of those columns
    log_weight: Ranges  # of one column, or of none if the weights are all alike

    @property
    def groups(self) -> Indices:
        """Each feature's group: the fit's rank, its bends, columns, their sizes, the weight."""
        count = len(self.columns)
        sizes = [1, len(self.knots) - 1, count, count, len(self.log_weight.sd)]
        return np.repeat(np.arange(len(sizes)), sizes)

    def place(self, fit: Vector) -> Vector:
        """Where each fit lies among the knots, from 0 at the first."""
        return np.interp(fit, self.knots, np.arange(len(self.knots)))

    def bend_slopes(self, fit: Vector) -> Matrix:
        """The derivative of each bend by the fit: row × span between knots."""
        inside = (fit[:, None] >= self.knots[:-1]) & (fit[:, None] < self.knots[1:])
        return inside / np.diff(self.knots)

    def __call__(self, block: Block, place: Vector, weight: Vector | float) -> Matrix:
        """A constant, and then the features."""
        groups, spans = np.append(-1, self.groups), len(self.knots) - 1
        rows = empty_columns(block.size, len(groups)).T
        rows[0], rows[1] = 1, place / max(spans, 1)
        rows[groups == 1] = (place - np.arange(spans)[:, None]).clip(0, 1)
        rows[groups == 2] = held = _held(self.ranges, _columns(block, self.columns))
        rows[groups == 3] = np.abs(held)
        if len(self.log_weight.sd):
            rows[-1] = _held(self.log_weight, np.log(weight) * np.ones((1, 1)))[0]
        return rows.T


def _columns(block: Block, columns: Indices) -> Matrix:
    if block.at is None:
        return block.dense.T[columns]
    picked = np.zeros((block.width, len(columns)))
    picked[columns, np.arange(len(columns))] = 1
    return block.times(picked).T


def _limits(ranges: Ranges) -> tuple[Vector, Vector]:
    return np.maximum(ranges.low, -HELD_WITHIN), np.minimum(ranges.high, HELD_WITHIN)


def _held(ranges: Ranges, columns: Matrix) -> Matrix:
    """Each column about its mean, held within limits that are 1 apart."""
    low, high = _limits(ranges)
    held = (columns - ranges.mean[:, None]) / (ranges.sd * (high - low))[:, None]
    return held.clip((low / (high - low))[:, None], (high / (high - low))[:, None], out=held)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Spread:
    features: Features
    coef: Vector
    #: The least and greatest log sd among the fit's rows. Features that each stay in their range
    #: can still meet in a way that no row of the fit did.
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def sd(self, block: Block, fit: Vector, weight: Vector | float) -> Vector:
        """The standard deviation of each row's error, were its weight 1."""
        if not self.coef[1:].any():
            return np.full(block.size, np.exp(self.coef[0]))
        features = self.features(block, self.features.place(fit), weight)
        logs: Vector = times(features, self.coef).clip(*self.bounds)
        return np.exp(logs)

    def log_derivative(self, block: Block, fit: Vector, d_fit: Any, d_columns: Matrix) -> Vector:
        """The change in log sd, at weight 1, as the fit and the features' columns change."""
        features, groups, coef = self.features, self.features.groups, self.coef[1:]
        values = features(block, features.place(fit), 1.0)
        bends = coef[0] / max(len(features.knots) - 1, 1) + coef[groups == 1]
        held, (low, high) = values[:, 1:][:, groups == 2], _limits(features.ranges)
        free = (held > low / (high - low)) & (held < high / (high - low))
        slopes = free * (coef[groups == 2] + np.sign(held) * coef[groups == 3])
        by_columns = np.vecdot(slopes, d_columns / (features.ranges.sd * (high - low)))
        logs = times(values, self.coef)
        inside = (logs > self.bounds[0]) & (logs < self.bounds[1])
        return inside * (features.bend_slopes(fit) @ bends * d_fit + by_columns)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class NewtonStep:
    """A step from `start` to `coef`, which is a ridge regression of a working response.

    With u = |residual|/spread, the estimating function is ψ(u) = log((1 + u)/2). It is finite at
    a residual of zero, and grows slowly enough that an outlier does not take over.
    """

    features: Features
    start: Vector
    coef: Vector
    slope: float = 1.0  # the mean of u·ψ′(u)
    inverse: Matrix | None = None  # of the penalised cross-product, unless the spread is constant

    def left_out(self, rows: Residuals, place: Vector) -> tuple[Vector, Vector]:
        """Each row's log spread: as fitted, and as the step would have left it without that row."""
        if self.inverse is None:
            constant = np.full(len(place), self.coef[0])
            return constant, constant
        features = self.features(rows.block, place, rows.weight)
        before, after = times(features, self.start), times(features, self.coef)
        working = before + _psi(np.abs(rows.scaled) * np.exp(-before)) / self.slope
        leverage = row_dots(times(features, self.inverse), features)
        return after, after - leverage / (1 - leverage) * (working - after)


def _psi(size: Vector) -> Vector:
    return np.log((1 + size) / 2)  # type: ignore[no-any-return]


def learn_spread(over: Pass, features: Features, typical: float, df: float) -> NewtonStep:
    """The last step, from a constant spread of `typical`. Each step is one pass."""
    groups = features.groups
    coef, gram = np.append(np.log(typical), np.zeros(len(groups))), None
    for _ in range(MOST_STEPS):
        found, score, squares, slopes = over(partial(_newton_sums, features, coef, gram is None))
        gram = found if gram is None else gram
        count, mean = gram[0, 0], gram[0, 1:] / gram[0, 0]
        centred, slope = gram[1:, 1:] - count * np.outer(mean, mean), slopes / count
        dispersion = max((squares / count - (score[0] / count) ** 2) / slope**2, LEAST_DISPERSION)
        # Residuals are not independent: the two rows of a level have one size between them.
        dispersion *= np.clip(count / df, 1, 2)
        target = gram @ coef + score / slope
        inverse = penalised_inverse(centred, target[1:] - mean * target[0], dispersion, groups)
        # The constant has no penalty, so the others are fitted about their means.
        centring = np.column_stack([-mean, np.eye(len(mean))])
        whole = centring.T @ inverse @ centring
        whole[0, 0] += 1 / count
        step = NewtonStep(features, coef, whole @ target, slope, whole)
        if not inverse.any():
            return replace(step, inverse=None)
        moved, coef = step.coef[1:] - coef[1:], step.coef
        if moved @ centred @ moved < SETTLED**2 * count:
            break
    return step


def _newton_sums(
    features: Features, coef: Vector, with_gram: bool, rows: Residuals
) -> tuple[Matrix | None, Vector, float, float]:
    values, freq = features(rows.block, features.place(rows.fit), rows.weight), repeats(rows.block)
    size = np.abs(rows.scaled) * np.exp(-times(values, coef))
    psi, gram = _psi(size), None
    if with_gram:
        weighted = values if rows.block.freq is None else scale_rows(values, np.sqrt(freq))
        gram = cross(weighted, weighted)
    return gram, (freq * psi) @ values, freq @ psi**2, freq @ (size / (1 + size))


def penalised_inverse(gram: Matrix, target: Vector, dispersion: float, groups: Indices) -> Matrix:
    """(gram + dispersion/τ²)⁻¹, with each group's prior variance τ² chosen by marginal likelihood.

    This is MacKay's evidence for ridge regression, searched one group at a time.
    """

    def system(variances: Vector) -> tuple[Vector, Matrix]:
        root = np.sqrt(variances[groups] / dispersion)
        return root, np.eye(len(root)) + gram * np.outer(root, root)

    def evidence(variances: Vector) -> float:
        root, matrix = system(variances)
        explained = (root * target) @ np.linalg.solve(matrix, root * target) / dispersion
        cost = ENTRY_COST * np.count_nonzero(variances)
        return float((explained - np.linalg.slogdet(matrix)[1]) / 2 - cost)

    variances = np.zeros(groups.max() + 1)
    for _ in range(2):
        for group in np.unique(groups):
            trials = np.tile(variances, (len(PRIOR_VARIANCES), 1))
            trials[:, group] = PRIOR_VARIANCES
            variances = trials[np.argmax([evidence(trial) for trial in trials])]
        if not variances.any():
            break
    root, matrix = system(variances)
    return np.linalg.inv(matrix) * np.outer(root, root)  # type: ignore[no-any-return]
