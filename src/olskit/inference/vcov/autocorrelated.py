"""HAC (Newey and West, 1987) and Driscoll-Kraay (1998), with Bartlett weights on time."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.design.block import Block
from olskit.design.learned.levels import tally_numbers
from olskit.design.sample import History, Sample
from olskit.design.time.timeline import MARGIN, Timeline
from olskit.errors import OlskitError, counted
from olskit.inference.covariance import Covariance
from olskit.inference.vcov.clustered import score_sums
from olskit.inference.vcov.periods import period_words, with_timeline
from olskit.linalg.arrays import Indices, Matrix
from olskit.linalg.products import cross
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

# Up to this many lags, one product for each is quicker than running sums.
FEW_LAGS = 8


def newey_west(regression: Regression, lags: int) -> Covariance:
    sample, projector = regression.sample.ordered(), Projector.of(regression.solution)
    if not sample.blocks.steps:  # a step may look back across the edges of the blocks as they are
        sample = sample.with_design(sample.design.for_dense_steps())
    rows = partial(row_scores, projector)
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
    sample, timeline = with_timeline(regression.sample)
    projector = Projector.of(regression.solution)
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
    return counted(lags, "lag") + period_words(regression.sample, timeline)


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


def row_scores(projector: Projector, block: Block) -> Matrix:
    """w·e·q for each row."""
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
