"""From a subsample's block to the rows that the search takes, and from its fits back to planes."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from olskit import limits
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.extended import EPS, extend
from olskit.linalg.products import row_dots
from olskit.models.robust.descent import Plane
from olskit.models.robust.search import Rows, search
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression
from olskit.solve.subsample import Subsample

# A residual is rounding if it is below this share of the terms that it is the sum of.
ROUNDING = 256 * EPS


def rounding_floor(regression: Regression, drawn: Subsample, residual: Vector) -> float:
    """The rounding of a typical row's whitened residual: that of the sum, and of the data."""
    sizes = ROUNDING * drawn.sizes + 2 * EPS * np.abs(regression.sample.shift)
    precision = drawn.block.precision
    floor = sizes @ np.abs(residual) * (1 if precision is None else np.sqrt(np.median(precision)))
    return max(float(floor), 1 / limits.MAGNITUDE**2)


def s_starts(regression: Regression, drawn: Subsample, seed: int) -> list[Plane]:
    """The best fits to a subsample, in a basis that is about orthonormal over its ordinary rows.

    The basis of least squares would not do: far rows squeeze all the others into one direction.
    """
    block = drawn.block
    columns, response = _own_columns(regression)
    root = np.ones(block.size) if block.precision is None else np.sqrt(block.precision)
    share = np.full(block.size, 1 / block.size) if block.freq is None else block.freq / block.count
    x = block.times(columns)
    ranked = np.sort(x, axis=0)
    middle = ranked[len(x) // 2]
    is_dummy = ((x == ranked[0]) | (x == ranked[-1])).all(axis=0)
    is_dummy |= (x == middle).mean(axis=0) > 0.5  # as in a slope for one level
    scaled = (x - middle)[:, ~is_dummy]
    scaled /= np.sort(np.abs(scaled), axis=0)[len(x) // 2]
    distance = np.sqrt(row_dots(scaled, scaled))
    typical = np.sort(distance)[len(x) // 2] or 1.0
    pull = root * np.sqrt(share) / np.maximum(distance / typical, 1)
    r: Any = np.linalg.qr(x * pull[:, None], mode="r")
    inverse = solve_triangular(r, np.eye(len(r)), check_finite=False)
    basis = columns @ inverse
    rows = Rows(
        x @ inverse * root[:, None],
        block.times(response) * root,
        share,
        regression.df_resid / regression.nobs / 2,
        rounding_floor(regression, drawn, response),
    )
    fits, scales = search(rows, r[:, is_dummy], distance <= typical, seed)
    solved, planes = Projector.of(regression.solution), []
    for fit, scale in zip(fits, scales, strict=True):
        residual = response - basis @ fit
        both = extend(np.column_stack([basis / np.sqrt(regression.nobs), residual]))
        floor = rounding_floor(regression, drawn, residual)
        planes.append(Plane(Projector(both, solved.exact, solved.direct), max(scale, floor), floor))
    return planes


def _own_columns(regression: Regression) -> tuple[Matrix, Vector]:
    """The estimable regressors and the response, as combinations of a block's columns."""
    solution, shift = regression.solution, regression.sample.shift
    columns = np.eye(len(shift))[:, [*solution.columns[solution.estimated], -1]]
    if 0 not in solution.columns:  # no intercept takes up the shifts
        columns[0] += shift @ columns
    return columns[:, :-1], columns[:, -1]
