"""Each cluster's sum of scores w·e·x, by one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.design.block import Block
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

# Larger sums are kept sparse, if the design has factors and a cluster's rows are fewer than its
# columns: 160 MB.
DENSE_SUMS = 20_000_000


class Grouping(Protocol):
    @property
    def count(self) -> int: ...

    def codes(self, chunk: Chunk) -> Indices: ...


@dataclass
class ClusterScores:
    sums: Any  # cluster × column of `Projector.regressors`, dense or sparse
    rows: Indices  # how many each cluster has. Without `leverage`, only whether it has any.
    leverage: Vector  # Σh in each cluster, or empty

    def __add__(self, other: "ClusterScores") -> "ClusterScores":
        rows = self.rows + other.rows
        return ClusterScores(self.sums + other.sums, rows, self.leverage + other.leverage)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.rows))

    def squares(self, without: Mask | None = None) -> Matrix:
        """Σssᵀ over the clusters' sums s."""
        sums = self.sums if without is None or not without.any() else self.sums[~without]
        return sums.T @ sums if isinstance(sums, np.ndarray) else (sums.T @ sums).toarray()


def cluster_scores(
    regression: Regression,
    projector: Projector,
    groups: Sequence[Grouping],
    with_leverage: bool = False,
    dense: bool = False,
) -> list[ClusterScores]:
    sample, nobs = regression.sample, regression.nobs
    width = len(sample.names) if projector.direct else regression.solution.rank
    coded = projector.direct and bool(sample.design.factors) and not regression.absorbed
    sizes = [group.count for group in groups]
    sparse = [coded and not dense and size * width > max(DENSE_SUMS, nobs * 8) for size in sizes]
    for size, is_sparse in zip(sizes, sparse, strict=True):
        if not is_sparse:
            limits.check_dense(size, width, "The clusters' scores", "Absorb the large factors.")
    start = partial(_empty, sizes, sparse, width, with_leverage)
    return list(sample.fold(start, partial(_add, projector, groups), projector.exact))


def _empty(
    sizes: list[int], sparse: list[bool], width: int, with_leverage: bool
) -> tuple[ClusterScores, ...]:
    return tuple(
        ClusterScores(
            _sparse((size, width)) if is_sparse else np.zeros((size, width)),
            np.zeros(size, np.int64 if with_leverage else bool),
            np.zeros(size * with_leverage),
        )
        for size, is_sparse in zip(sizes, sparse, strict=True)
    )


def _sparse(*arguments: Any) -> Any:
    from scipy.sparse import csr_array

    return csr_array(*arguments)


def _add(
    projector: Projector, groups: Sequence[Grouping], found: Sequence[ClusterScores], whole: Block
) -> None:
    with_leverage = len(found[0].leverage) > 0
    for block in [whole] if projector.direct else whole.pieces():
        q = None
        if with_leverage and projector.direct and not block.parts:
            rotated = projector.rotated(block)
            columns, q, residual = block, rotated[:, :-1], rotated[:, -1]
        else:
            columns, residual = projector.regressors(block)
            q = None if projector.direct else columns.dense
        weighted = residual if block.weight is None else residual * block.weight
        for group, scores in zip(groups, found, strict=True):
            codes = block.of(group.codes(block.chunk))
            if isinstance(scores.sums, np.ndarray):
                columns.add_group_sums(scores.sums, codes, weighted)
            else:
                scores.sums = scores.sums + _sparse_sums(
                    columns, codes, weighted, scores.sums.shape
                )
            if with_leverage:
                leverage = projector.leverage(block, q)
                leverage = leverage if block.freq is None else leverage * block.freq
                np.add.at(scores.leverage, codes, leverage)
                np.add.at(scores.rows, codes, 1)
            else:
                scores.rows[codes] = True


def _sparse_sums(block: Block, codes: Indices, scale: Vector, shape: tuple[int, int]) -> Any:
    at = np.arange(block.width) if block.at is None else block.at
    places = np.repeat(codes, len(at)), np.tile(at, block.size)
    total = _sparse(((block.dense * scale[:, None]).ravel(), places), shape)
    for part in block.parts:
        rows, columns, values = part.scaled(scale).entries()
        total = total + _sparse((values, (codes[rows], columns)), shape)
    return total
