"""Andrews' rule for the number of Bartlett lags."""

from functools import partial

import numpy as np

from olskit import limits
from olskit.design.time.timeline import MARGIN
from olskit.errors import OlskitError, public_name
from olskit.inference.vcov.autocorrelated import row_scores
from olskit.linalg.arrays import Indices, Matrix
from olskit.linalg.products import cross
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

_Pairs = tuple[Matrix, Matrix, int, int]
# Andrews' rule diverges as a score's autocorrelation nears 1; he caps it here too.
MOST_CORRELATION = 0.97
# Unless this share of rows follow the one before by one period, times are in some finer unit.
LEAST_ADJACENT = 0.2


def _lag_one(clock: Indices, scores: Matrix, span: int) -> _Pairs:
    """Over consecutive periods: Σ earlier·laterᵀ, Σ earlier·earlierᵀ, and the number of pairs.

    Last comes the number of neighbouring rows within units, however far apart in time.
    """
    adjacent = np.diff(clock) == 1
    earlier, neighbours = scores[:-1], len(adjacent)
    if not adjacent.all():
        earlier, neighbours = earlier * adjacent[:, None], (np.diff(clock // span) == 0).sum()
    return cross(earlier, scores[1:]), cross(earlier, earlier), int(adjacent.sum()), neighbours


def andrews_lags(regression: Regression) -> int:
    """Andrews' (1991) AR(1) bandwidth, 1.1447·(α·T)^⅓, with which the audit measures HAC errors.

    Each slope's own score is given equal weight, so that the units of X do not matter.
    """
    sample, projector = regression.sample.ordered(), Projector.of(regression.solution)
    timeline = sample.timeline
    assert timeline is not None
    history, span = (
        sample.history(partial(row_scores, projector), 1, projector.exact),
        timeline.span,
    )
    pairs = sample.reduce(lambda block: _lag_one(*history(block), span), projector.exact)
    if pairs[2] < LEAST_ADJACENT * pairs[3]:
        raise OlskitError(
            f"Too few rows are one period apart in `{public_name(timeline.time)}` to choose the "
            f"lags, since its period is {timeline.calendar.period} and gaps are kept. Number the "
            "periods 1, 2, 3, …, or give lags= in those periods."
        )
    solution = regression.solution
    slopes = solution.r_inverse[solution.estimated & (solution.columns != 0)]
    slopes = slopes if len(slopes) else solution.r_inverse
    lagged, squares = (((slopes @ sums) * slopes).sum(axis=1) for sums in pairs[:2])
    rho = lagged[squares > 0] / squares[squares > 0]
    rho = np.clip(rho, -MOST_CORRELATION, MOST_CORRELATION)
    if not len(rho):
        return 0
    alpha = (4 * rho**2 / ((1 - rho) ** 6 * (1 + rho) ** 2)).sum() / ((1 - rho) ** -4.0).sum()
    bandwidth = 1.1447 * (alpha * regression.nobs) ** (1 / 3)
    return int(min(bandwidth, timeline.span - MARGIN - 1, regression.nobs - 1, limits.LAGS))
