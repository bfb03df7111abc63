"""The restricted wild cluster bootstrap of t (Cameron, Gelbach and Miller, 2008).

A draw multiplies each cluster's restricted residuals by one weight v, adds them to the restricted
fit, and takes the refit's t statistic with CR1 errors (HC1 for rows), whose constant cancels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.inference.resampling.inversion import Draws
from olskit.inference.resampling.pieces import Pieces, cut
from olskit.inference.vcov.cluster_scores import Grouping
from olskit.linalg.arrays import Matrix, Vector
from olskit.solve.absorbing.panel import is_nested
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

RADEMACHER = np.array([-1.0, 1.0])
WEBB = np.sqrt([1.5, 1, 0.5, 0.5, 1, 1.5]) * np.repeat(RADEMACHER, 3)
# With fewer clusters, two signs give too few distinct statistics (Webb, 2023).
FEWEST_FOR_SIGNS = 12
BATCH_CELLS = 1 << 16  # of weights at a time, which stay in the cache
FEWEST_IN_BATCH = 16  # draws, so that the clusters' sums are not read anew for each


@dataclass(frozen=True)
class Scheme:
    clusters: int
    reps: int
    seed: int

    @property
    def signs(self) -> bool:
        return self.clusters >= FEWEST_FOR_SIGNS

    @property
    def points(self) -> Vector:
        return RADEMACHER if self.signs else WEBB

    @property
    def complete(self) -> bool:
        """Whether there are so few possible draws that each is taken once."""
        return self.clusters < 64 and len(self.points) ** self.clusters <= self.reps

    def batches(self) -> Iterator[Matrix]:
        """The weights, draw × cluster."""
        points, rng = self.points, np.random.default_rng(self.seed)
        count = len(points) ** self.clusters if self.complete else self.reps
        step = max(BATCH_CELLS // self.clusters, FEWEST_IN_BATCH)
        for start in range(0, count, step):
            numbers = np.arange(start, min(start + step, count))
            if self.complete:
                picks = numbers[:, None] // len(points) ** np.arange(self.clusters) % len(points)
            else:
                picks = rng.integers(
                    len(points), size=(len(numbers), self.clusters), dtype=np.uint8
                )
            weights = np.empty(picks.shape)
            for at in range(0, picks.size, BATCH_CELLS):  # `take` would widen all the picks at once
                run = slice(at, at + BATCH_CELLS)
                points.take(picks.ravel()[run], out=weights.ravel()[run], mode="wrap")
            yield weights


def scores_by_cluster(
    regression: Regression, direction: Vector, clusters: Grouping
) -> list[Pieces]:
    """The pieces of e and of u. Effects that are nested in the clusters explain none of them."""
    factors = list(regression.absorbed.factors) if regression.absorbed else []
    sample = regression.sample
    if isinstance(clusters, Groups) and all(is_nested(sample, each, clusters) for each in factors):
        factors = []
    values = partial(_residuals_and_weights, Projector.of(regression.solution), direction)
    return cut(regression, clusters, values, 2, factors)[0]


def _residuals_and_weights(projector: Projector, direction: Vector, block: Block) -> list[Vector]:
    """e, and the weights u = Q·direction that a contrast puts on the rows."""
    return [projector.residuals(block), projector.along(block, direction)]


def wild_draws(residuals: Pieces, weights: Pieces, direction: Vector, scheme: Scheme) -> Draws:
    """`weights` are the pieces of u = Q·direction, so that the estimate is uᵀy."""

    own, shares = residuals.q @ direction, weights.q @ direction

    def refit(pieces: Pieces, scores: Vector, v: Matrix) -> Iterator[Matrix]:
        """Each cluster's uᵀ·residuals from a response of Σ v·pieces, a run of them at a time."""
        fitted, step = v @ pieces.q, BATCH_CELLS // len(v)
        effects = weights.effects @ (pieces.effects.T @ v.T) if pieces.effects.shape[1] else None
        for run in (slice(at, at + step) for at in range(0, len(scores), step)):
            left = v[:, run] * scores[run]
            left -= fitted @ weights.q[run].T
            yield left if effects is None else left - effects[run].T

    estimates, variances = [], []
    for v in scheme.batches():
        runs = zip(refit(residuals, own, v), refit(weights, shares, v), strict=True)
        estimates.append([v @ own, v @ shares])
        sums = [[np.vecdot(a, a), 2 * np.vecdot(a, b), np.vecdot(b, b)] for a, b in runs]
        variances.append(np.sum(sums, axis=0))
    return Draws(np.hstack(estimates), np.hstack(variances), float(own @ own), scheme.complete)
