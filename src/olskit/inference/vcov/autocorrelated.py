"""HAC (Newey and West, 1987) and Driscoll-Kraay (1998), with Bartlett weights on time."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.design.block import Block
from olskit.design.learned.levels import tally_numbers
from olskit.design.sample import History, Sample
from olskit.design.selection import ROW_ORDER_NAME
from olskit.design.time.timeline import MARGIN, Timeline, survey
from olskit.errors import OlskitError, counted, public_name
from olskit.inference.covariance import Covariance
from olskit.inference.vcov.clustered import score_sums
from olskit.linalg.arrays import Indices, Matrix
from olskit.linalg.products import cross
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

_Pairs = tuple[Matrix, Matrix, int, int]

# Up to this many lags, one product for each is quicker than running sums.
FEW_LAGS = 8
# Andrews' rule diverges as a score's autocorrelation nears 1; he caps it here too.
MOST_CORRELATION = 0.97
# Unless this share of rows follow the one before by one period, times are in some finer unit.
LEAST_ADJACENT = 0.2


def newey_west(regression: Regression, lags: int) -> Covariance:
    sample, projector = regression.sample.ordered(), Projector.of(regression.solution)
    rows = partial(_scores, projector)
    assert sample.timeline is not None
    history = sample.history(rows, lags, projector.exact)
    meat, reached = sample.reduce(partial(_block_meat, history, lags), projector.exact)
    factor = regression.nobs / regression.df_resid
    words = _lag_words(regression, sample.timeline, lags, reached)
    label = f"HAC, Bartlett weights over {words}"
    return Covariance(
        "HAC", label, meat * factor, regression.df_resid, lags=lags, correction=factor
    )


def driscoll_kraay(regression: Regression, lags: int) -> Covariance:
    """Newey-West on each period's sum of scores, times T/(T − 1)·(n − 1)/(n − k)."""
    sample, projector = regression.sample, Projector.of(regression.solution)
    if sample.timeline is None and sample.selection.roles.time == ROW_ORDER_NAME:
        sample = sample.ordered()
    timeline = sample.timeline or survey(sample.source, sample.selection.roles)
    periods = _Periods.of(sample, timeline)
    ((sums, seen),) = score_sums(replace(regression, sample=sample), projector, [periods])
    clock, sums = periods.distinct[seen], projector.sums_to_basis(sums[seen])
    count = len(clock)
    if count < 2:
        raise OlskitError("Driscoll-Kraay errors need at least 2 periods, but the rows have 1.")
    factor = count / (count - 1) * (regression.nobs - 1) / regression.df_resid
    meat = bartlett(clock, sums, 0, lags) * factor
    words = _lag_words(regression, timeline, lags, int((np.diff(clock) <= lags).sum()))
    label = f"Driscoll-Kraay, {count:,} periods, {words}"
    return Covariance("DK", label, meat, count - 1, clusters=(count,), lags=lags, correction=factor)


def _lag_words(regression: Regression, timeline: Timeline, lags: int, reached: int) -> str:
    """The lags, and the period unless the fit states it. Lags that join no rows are refused."""
    if lags and not reached:
        raise timeline.unreached(f"{counted(lags, 'period')} or less")
    stated = regression.sample.timeline is not None or timeline.time == ROW_ORDER_NAME
    period = "" if stated else f"; {timeline.describe()}"
    return counted(lags, "lag") + period


@dataclass(frozen=True)
class _Periods:
    """Periods as groups."""

    timeline: Timeline
    distinct: Indices

    @classmethod
    def of(cls, sample: Sample, timeline: Timeline) -> "_Periods":
        length = timeline.span - MARGIN
        if length <= limits.LAGS:
            return cls(timeline, np.arange(length))
        seen = sample.source.reduce(lambda c: tally_numbers(timeline.clock(c) % timeline.span))
        assert seen is not None
        return cls(timeline, np.sort(seen.labels))

    @property
    def count(self) -> int:
        return len(self.distinct)

    def codes(self, chunk: Chunk) -> Indices:
        periods = self.timeline.clock(chunk) % self.timeline.span
        gapless = self.distinct[-1] == self.count - 1
        return periods if gapless else np.searchsorted(self.distinct, periods)


def _scores(projector: Projector, block: Block) -> Matrix:
    rows = projector.rotated(block)
    weighted = rows[:, -1] if block.weight is None else rows[:, -1] * block.weight
    rows[:, :-1] *= weighted[:, None]
    return rows[:, :-1]


def _block_meat(history: History, lags: int, block: Block) -> tuple[Matrix, int]:
    """The meat, and how many rows were within reach of the one before."""
    clock, rows = history(block)
    return bartlett(clock, rows, len(clock) - block.size, lags), int((np.diff(clock) <= lags).sum())


def bartlett(clock: Indices, scores: Matrix, first: int, lags: int) -> Matrix:
    """Σ (1 − d/(lags + 1))·s_t·s_uᵀ over rows d ≤ lags apart, the later of them from `first` on."""
    own, count = scores[first:], len(clock)
    unbroken = clock[-1] - clock[0] == count - 1
    if lags <= FEW_LAGS and unbroken:
        half = cross(own, own) / 2
        for lag in range(1, min(lags, count - 1) + 1):
            begin = max(first, lag)
            half += (1 - lag / (lags + 1)) * cross(
                scores[begin:], scores[begin - lag : count - lag]
            )
        return half + half.T
    # The weights fall in a straight line, so two running sums give any number of lags. Closing up
    # long gaps keeps those sums small.
    time = np.cumsum(np.minimum(np.diff(clock, prepend=clock[0]), lags + 1))
    opens = np.searchsorted(time, time[first:] - lags)
    columns, slope = scores.T, (time - time[-1] / 2) / (lags + 1)
    plain, tilted = np.zeros((2, len(columns), count + 1))
    np.cumsum(columns, axis=1, out=plain[:, 1:])
    np.cumsum(columns * slope, axis=1, out=tilted[:, 1:])
    window = plain[:, first:-1] - plain.take(opens, axis=1)
    window *= 1 - slope[first:]
    window += tilted[:, first:-1]
    window -= tilted.take(opens, axis=1)
    half = cross(own, window.T)
    return cross(own, own) + half + half.T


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
    history, span = sample.history(partial(_scores, projector), 1, projector.exact), timeline.span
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
