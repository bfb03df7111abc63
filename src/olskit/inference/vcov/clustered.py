"""CR1, one- and two-way (Liang and Zeger, 1986; Cameron, Gelbach and Miller, 2011)."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.design.block import Block
from olskit.design.learned.groups import Groups, learn_groups
from olskit.errors import OlskitError, listing
from olskit.inference.covariance import Covariance
from olskit.linalg.arrays import Indices, Mask, Matrix
from olskit.solve.absorbing.panel import is_nested
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression


class Grouping(Protocol):
    @property
    def count(self) -> int: ...

    def codes(self, chunk: Chunk) -> Indices: ...


def clustered(regression: Regression) -> Covariance:
    source, dimensions = regression.sample.source, regression.sample.selection.roles.cluster
    groups = [learn_groups(source, names) for names in dimensions]
    crossed = [learn_groups(source, dimensions[0] + dimensions[1])] if len(groups) == 2 else []
    projector = Projector.of(regression.solution)
    sums = score_sums(regression, projector, groups + crossed)
    counts = [int(np.count_nonzero(seen)) for _, seen in sums]
    for group, count in zip(groups, counts, strict=False):
        check_cluster_count(group, count)
    meats = [
        projector.to_basis(total.T @ total) * (count / (count - 1))
        for (total, _), count in zip(sums, counts, strict=True)
    ]
    meat = meats[0] if len(meats) == 1 else meats[0] + meats[1] - meats[2]
    factor, counts = small_sample_factor(regression, groups), counts[: len(groups)]
    label, df = cluster_label("CR1", groups, counts), min(counts) - 1
    correction = factor * (df + 1) / df
    return Covariance(
        "CR1", label, meat * factor, df, clusters=tuple(counts), correction=correction
    )


def score_sums(
    regression: Regression, projector: Projector, groups: Sequence[Grouping]
) -> list[tuple[Matrix, Mask]]:
    """For each grouping, the sum of w·e·x in each group, and which groups have rows."""
    width = len(regression.sample.names) if projector.direct else regression.solution.rank
    sizes = [group.count for group in groups]
    limits.check_dense(max(sizes), width, "The clusters' scores", "Absorb the large factors.")
    found = regression.sample.fold(
        lambda: tuple((np.zeros((size, width)), np.zeros(size, bool)) for size in sizes),
        partial(_add_scores, projector, groups),
        projector.exact,
    )
    return list(found)


def _add_scores(
    projector: Projector,
    groups: Sequence[Grouping],
    sums: Sequence[tuple[Matrix, Mask]],
    whole: Block,
) -> None:
    for block in [whole] if projector.direct else whole.pieces():
        columns, residual = projector.regressors(block)
        weighted = residual if block.weight is None else residual * block.weight
        for group, (total, seen) in zip(groups, sums, strict=True):
            codes = block.of(group.codes(block.chunk))
            columns.add_group_sums(total, codes, weighted)
            seen[codes] = True


def small_sample_factor(regression: Regression, groups: Sequence[Groups]) -> float:
    """(n − 1)/(n − k), where absorbed effects that are nested in a cluster count as one."""
    parameters, absorbed = regression.solution.rank, regression.absorbed
    if absorbed is not None:
        crossing = [
            j
            for j, factor in enumerate(absorbed.factors)
            if not any(is_nested(regression.sample, factor, group) for group in groups)
        ]
        parameters += absorbed.rank(crossing)
    return (regression.nobs - 1) / (regression.nobs - parameters)


def check_cluster_count(groups: Groups, count: int) -> None:
    if count < 2:
        raise OlskitError(
            f"Clustered errors need at least 2 clusters, but `{groups.label}` has 1 in the rows "
            'used. Cluster on a finer column, or use vcov="HC1".'
        )


def cluster_label(kind: str, groups: Sequence[Groups], counts: Sequence[int]) -> str:
    each = (f"{g.label} ({count:,} clusters)" for g, count in zip(groups, counts, strict=True))
    return f"{kind}, clustered by {listing(each)}"
