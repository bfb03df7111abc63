"""Randomisation inference: the treated clusters' treatment, given to other clusters in turn.

The response loses the hypothesised effect, and is refitted with each placebo in the treatment's
place (Conley and Taber, 2011; MacKinnon and Webb, 2020). The test is exact if the clusters are
exchangeable.
"""

from dataclasses import dataclass
from functools import partial
from itertools import permutations
from math import perm
from typing import Any

import numpy as np
from scipy import sparse

from olskit import limits
from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.errors import OlskitError
from olskit.inference.resampling.inversion import Draws
from olskit.inference.resampling.pieces import cut
from olskit.inference.vcov.cluster_scores import Grouping
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

MOST_TREATED = 12  # with more, the jackknife and the bootstrap hold, and assume less
SPANNED = 1e-9  # a placebo that keeps this share of its squares is fitted by the other columns


@dataclass(frozen=True)
class Treatment:
    clusters: Indices  # the treated ones
    paths: Matrix  # treated cluster × period; 0 where the cluster has no row
    periods: Grouping | None  # None if there is one path for all of time

    def placebos(self, block: Block) -> list[Vector]:
        """For each path, the treatment that each row would have under it."""
        return list(self.paths[:, _period_codes(self.periods, block)])


def _period_codes(periods: Grouping | None, block: Block) -> Indices:
    return (
        np.zeros(block.size, np.intp) if periods is None else block.of(periods.codes(block.chunk))
    )


def find_treatment(
    regression: Regression, column: int, clusters: Groups, periods: Grouping | None
) -> Treatment:
    """The clusters in which a column of the design is ever nonzero, and its values there."""
    sample, name = regression.sample, regression.sample.names[column]
    raw = sample.before_steps()
    assert sample.design.shift is not None
    picked = np.zeros(len(sample.names))
    picked[[0, column]] = sample.design.shift[column], 1
    rows, sums, squares = raw.reduce(partial(_cell_sums, picked, clusters, periods))
    treated = np.flatnonzero(squares.sum(axis=1))
    if len(treated) > MOST_TREATED or len(treated) == np.count_nonzero(rows.sum(axis=1)):
        raise OlskitError(
            f"`{name}` is other than 0 in {len(treated):,} clusters of `{clusters.label}`. A "
            f"placebo test is for up to {MOST_TREATED} treated clusters among untreated ones. Use "
            "bootstrap()."
        )
    rows, sums, squares = (each[treated].toarray() for each in (rows, sums, squares))
    if not np.allclose(sums**2, rows * squares, 1e-9, 0):
        raise OlskitError(
            f"`{name}` varies within a cluster of `{clusters.label}`"
            + (
                ". Pass time= with the periods, so that another cluster can be treated in the same."
                if periods is None
                else " in one period, so there is no telling which rows of another would get it."
            )
        )
    return Treatment(treated, sums / np.maximum(rows, 1), periods)


def _cell_sums(
    picked: Vector, clusters: Groups, periods: Grouping | None, block: Block
) -> tuple[Any, ...]:
    x, shape = block.times(picked), (clusters.count, 1 if periods is None else periods.count)
    at = block.of(clusters.codes(block.chunk)), _period_codes(periods, block)
    return tuple(sparse.csr_array((x**power, at), shape) for power in range(3))


def placebo_draws(
    regression: Regression,
    direction: Vector,
    clusters: Groups,
    treatment: Treatment,
    reps: int,
    seed: int,
) -> tuple[Draws, int]:
    """Each placebo's coefficient, and the number of clusters.

    `direction` is the treatment's own in Q, so the other columns span what is orthogonal to it.
    By Frisch and Waugh, a placebo x has the coefficient xᵀ(e + z·u)/|x less those columns|².
    """
    count, absorbed = len(treatment.paths), regression.absorbed
    factors = list(absorbed.factors) if absorbed else []
    pieces, seen = cut(regression, clusters, treatment.placebos, count, factors)
    projector = Projector.of(regression.solution)
    with_residuals = regression.sample.reduce(
        partial(_with_residuals, projector, clusters, treatment), projector.exact
    )[:, seen].ravel()
    limits.check_dense(reps, len(direction), "The placebos", "Use fewer reps.")
    chosen, complete = _assignments(len(seen), count, reps, seed)
    own = np.flatnonzero(np.isin(seen, treatment.clusters))
    paths = np.searchsorted(treatment.clusters, seen[own])
    chosen = np.vstack([own, chosen])  # the data's own first
    places = (chosen + len(seen) * paths).ravel()
    given = sparse.csr_array(
        (np.ones(chosen.size), places, np.arange(0, chosen.size + 1, count)),
        (len(chosen), count * len(seen)),
    )
    q = given @ np.vstack([piece.q for piece in pieces])
    effects = given @ sparse.vstack([piece.effects for piece in pieces], "csr")
    squares, along = given @ np.concatenate([piece.squares for piece in pieces]), q @ direction
    left = squares - np.vecdot(q, q) + along**2 - (effects * effects).sum(axis=1)
    usable = 1 + np.flatnonzero(left[1:] > SPANNED * squares[1:])
    estimates = np.array([given @ with_residuals, along])[:, usable] / left[usable]
    return Draws(estimates, np.outer([1, 0, 0], np.ones(len(usable))), left[0], complete), len(seen)


def _with_residuals(
    projector: Projector, clusters: Groups, treatment: Treatment, block: Block
) -> Matrix:
    """Σ w·x·e, for each path and cluster."""
    e = projector.residuals(block)
    e, codes = e if block.weight is None else e * block.weight, clusters.codes(block.chunk)
    sums = [np.bincount(block.of(codes), x * e, clusters.count) for x in treatment.placebos(block)]
    return np.array(sums)


def _assignments(clusters: int, paths: int, reps: int, seed: int) -> tuple[Indices, bool]:
    """The cluster that gets each path: in every way, or in `reps` ways at random."""
    if perm(clusters, paths) <= reps:
        return np.array(list(permutations(range(clusters), paths))), True
    rng = np.random.default_rng(seed)
    return np.array([rng.choice(clusters, paths, replace=False) for _ in range(reps)]), False
