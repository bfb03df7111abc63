"""The shape of the errors: quantiles of the scaled residuals, at some values of the fit.

Each tail has its own quantile, so a skewed error gets a skewed interval. Few rows say little of a
tail, so the rows near each knot are mixed with all rows, and all rows with Student's t.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from olskit.inference.prediction.histogram import BINS, EDGES, bin_of
from olskit.linalg.arrays import Indices, Matrix, Vector

# Quantiles are kept at even steps of the normal score, one of which is that of 95%.
SCORE_STEP = float(ndtri(0.975)) / 16
# They reach the share of one row, and at least this share. Beyond that they grow as t's do.
LAST_SHARE = 0.005
# Student's t counts as this many rows. Far in a tail it counts as more: as many as would put
# half a row beyond the quantile.
PRIOR_ROWS, PRIOR_ROWS_BEYOND = 20, 0.5
# At a knot, the shape of all rows counts as this many times those rows.
POOLING = 3


@dataclass(frozen=True)
class Shape:
    #: Each quantile's place in `EDGES`: knot × normal score, with the median in the middle.
    edges: Indices
    sd: float  # of the values that were counted
    df: float  # of the t that it was mixed with

    def limits(self, level: float) -> tuple[Vector, Vector]:
        """At each knot, the ends of an interval that holds `level`, in standard deviations.

        The tails are equal, unless the interval must slide to hold the prediction itself.
        """
        reach = self.edges.shape[1] // 2
        scores, tail = SCORE_STEP * np.arange(-reach, reach + 1), (1 - level) / 2
        ends = []
        for quantiles in EDGES[self.edges] / self.sd:
            negative = float(ndtr(np.interp(0, quantiles, scores)))
            if quantiles[0] >= 0 or quantiles[-1] <= 0:
                negative = float(quantiles[0] < 0)
            below = np.clip(tail, negative - level, negative)
            shares = np.array([below, below + level]).clip(tail / 2, 1 - tail / 2)
            kept = shares.clip(ndtr(scores[0]), ndtr(scores[-1]))
            wanted, last = stdtrit(self.df, [shares, kept])
            growth = np.divide(wanted, last, out=np.ones(2), where=shares != kept)
            found = np.interp(ndtri(kept), scores, quantiles) * growth
            ends.append(np.where([negative <= tail, negative >= 1 - tail], 0, found))
        lower, upper = np.transpose(ends)
        return np.minimum(lower, 0), np.maximum(upper, 0)


def shape_counts(scaled: Vector, place: Vector, freq: Vector, knots: int) -> Matrix:
    """A histogram for each knot. A row at `place` 2.25 counts 3/4 at knot 2, and 1/4 at knot 3."""
    left = place.astype(np.intp)
    cells, share, size = left * BINS + bin_of(scaled), freq * (place - left), (knots + 1) * BINS
    counts = np.bincount(cells, freq - share, size) + np.bincount(cells + BINS, share, size)
    return counts.reshape(-1, BINS)[:knots]


def learn_shape(counts: Matrix, sd: float, df: float) -> Shape:
    reach = np.ceil(-ndtri(min(LAST_SHARE, 1 / counts.sum())) / SCORE_STEP)
    shares = ndtr(-SCORE_STEP * np.arange(reach + 1))
    student = stdtr(df, -EDGES / sd)
    upper = _upper_quantiles(counts, student, shares)
    lower = BINS - _upper_quantiles(counts[:, ::-1], student, shares)
    median = (lower[:, :1] + upper[:, :1]) // 2
    return Shape(np.hstack([lower[:, :0:-1], median, upper[:, 1:]]), sd, df)


def _upper_quantiles(counts: Matrix, student: Vector, shares: Vector) -> Indices:
    """For each knot and share, the first edge with no more than that share above it.

    Taking a bin's outer edge keeps a heap of equal residuals inside the interval.
    """
    above = np.pad(np.cumsum(counts[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
    everyone, rows = above.sum(axis=0), counts.sum()
    prior = np.maximum(PRIOR_ROWS, PRIOR_ROWS_BEYOND / shares)
    # A new row passes the k-th largest of n with chance k/(n + 1), so one row fewer may lie above.
    allowed = shares - rows / (rows + prior) ** 2

    def share_above(edge: Any) -> Any:
        pooled = (everyone[edge] + prior * student[edge]) / (rows + prior)
        local = np.take_along_axis(above, edge, axis=1)
        return (local + POOLING * prior * pooled) / (above[:, :1] + POOLING * prior)

    low = np.zeros((len(counts), len(shares)), np.intp)
    high = low + BINS
    for _ in range(BINS.bit_length()):
        middle = (low + high) // 2
        enough = share_above(middle) <= allowed
        low, high = (
            np.where(enough, low, np.minimum(middle + 1, high)),
            np.where(enough, middle, high),
        )
    return np.maximum.accumulate(high, axis=1)
