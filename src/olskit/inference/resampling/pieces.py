"""A column of values cut into pieces, one for each cluster, and what the model explains of each.

A refit to a sum of such pieces needs no rows: it needs each piece's coordinates in an orthonormal
basis of the model's columns, which are Q and any absorbed dummies.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from olskit import limits
from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.design.parts import multiply
from olskit.errors import OlskitError
from olskit.inference.vcov.cluster_scores import Grouping
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.solve.absorbing.trends import column_weights, reciprocal
from olskit.solve.effect_basis import EffectBasis, dummies_of
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

# Absorbed factors after the largest are made orthonormal by a dense decomposition, in seconds.
MOST_FURTHER_LEVELS = 4000

#: Some columns of values for a block's rows.
ValueColumns = Callable[[Block], Sequence[Vector]]


@dataclass(frozen=True)
class Pieces:
    """A row for each cluster that has rows."""

    q: Matrix  # Σ w·value·q
    effects: Any  # the same over the absorbed dummies, sparse; no columns if there are none
    squares: Vector  # Σ w·value²


def cut(
    regression: Regression,
    clusters: Grouping,
    values: ValueColumns,
    count: int,
    factors: list[Groups],
) -> tuple[list[Pieces], Indices]:
    """The pieces of `count` columns, and which clusters have rows. `factors` are the absorbed ones,
    or none where the pieces are known to be orthogonal to them."""
    projector, sample = Projector.of(regression.solution), regression.sample
    width = len(sample.names) if projector.direct else regression.solution.rank
    size = clusters.count
    mend = "Absorb the large factors."  # the sums are held in three copies while they merge
    limits.check_dense(3 * size, count * width, "The work on the clusters' scores", mend)
    sums, squares, rows = sample.fold(
        lambda: (np.zeros((count, size, width)), np.zeros((count, size)), np.zeros(size)),
        partial(_add_pieces, projector, clusters, values),
        projector.exact,
    )
    seen = np.flatnonzero(rows)
    if isinstance(clusters, Groups):  # by label, so that the order of the rows changes no draw
        for at in reversed(range(len(clusters.names))):
            seen = seen[np.argsort(clusters.labels(seen)[at], kind="stable")]
    q = projector.sums_to_basis(sums[:, seen])
    effects = [sparse.csr_array((size, 0))] * count
    if factors:
        _check_levels(factors)
        by_level = sample.reduce(partial(_level_sums, clusters, values, factors), projector.exact)
        effects = _orthonormal(regression, by_level)
    return [Pieces(q[j], effects[j][seen], squares[j, seen]) for j in range(count)], seen


def _add_pieces(
    projector: Projector, clusters: Grouping, values: ValueColumns, summary: Any, whole: Block
) -> None:
    sums, squares, rows = summary
    for block in [whole] if projector.direct else whole.pieces():
        columns = block if projector.direct else projector.regressors(block)[0]
        codes = block.of(clusters.codes(block.chunk))
        rows[codes] = 1
        for at, value in enumerate(values(block)):
            weighted = value if block.weight is None else value * block.weight
            columns.add_group_sums(sums[at], codes, weighted)
            np.add.at(squares[at], codes, weighted * value)


def _check_levels(factors: list[Groups]) -> None:
    if (levels := sum(factor.width for factor in factors[1:])) > MOST_FURTHER_LEVELS:
        raise OlskitError(
            f"Resampling allows {MOST_FURTHER_LEVELS:,} absorbed levels beside those of the "
            f"largest factor, but the model has {levels:,}. Use the fit's own standard errors."
        )


def _level_sums(
    clusters: Grouping, values: ValueColumns, factors: list[Groups], block: Block
) -> tuple[Any, ...]:
    """For each column, its sums by cluster and absorbed level."""
    layout = block.of(clusters.codes(block.chunk)), np.arange(block.size + 1)
    dummies, shape = dummies_of(factors, block), (block.size, clusters.count)
    pieces = (sparse.csr_array((multiply(v, block.weight), *layout), shape) for v in values(block))
    return tuple(sparse.csr_array(piece.T @ dummies) for piece in pieces)


def _orthonormal(regression: Regression, sums: Sequence[Any]) -> list[Any]:
    """Sums over dummies as coordinates. The largest factor's dummies are orthogonal already."""
    assert regression.absorbed is not None
    (major, *minors), weights = regression.absorbed.factors, regression.absorbed.weights[0]
    scaling = sparse.diags_array(np.sqrt(reciprocal(column_weights(major, weights))))
    basis = EffectBasis.of(regression.sample, major, minors) if minors else None
    result = []
    for each in sums:
        own, further = each[:, : major.width], each[:, major.width :]
        if basis is not None:
            clusters, levels = further.shape
            limits.check_dense(clusters, levels, "The clusters' effects", "Use larger clusters.")
            centred = further - own @ basis.means
            further = sparse.csr_array(centred @ basis.root)
        result.append(sparse.hstack([own @ scaling, further], "csr"))
    return result
