"""CR2 (Bell and McCaffrey, 2002) and CR3, the cluster jackknife.

Both scale a cluster's residuals by a power of I − Q_g·Q_gᵀ. As Q_gᵀ·f(Q_g·Q_gᵀ) = f(H)·Q_gᵀ with
H = Q_gᵀQ_g, that is done on k × k matrices, whatever the size of the cluster.
"""

from functools import partial
from typing import Any

import numpy as np

from olskit.data.source import merge_all
from olskit.design.block import Block
from olskit.design.groups import Groups, learn_groups
from olskit.errors import OlskitError
from olskit.estimators.absorb import is_nested
from olskit.estimators.regression import Regression
from olskit.estimators.scores import Scores
from olskit.inference.clustered import check_cluster_count, cluster_label
from olskit.inference.covariance import Covariance
from olskit.inference.leverage import LEVERAGE_ONE
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.compiled import add_rows
from olskit.linalg.threads import parallel_map

POWER = {"CR2": 0.5, "CR3": 1.0}
PASS_CELLS = 1 << 24  # of the clusters' matrices that one pass holds: 128 MB for each thread
BATCH_CELLS = 1 << 18
# A cluster with this many rows in a block is worth a matrix product of its own.
LONG_RUN = 32
# Below this trace of H, a short power series gives f(H) to the last digit, with no eigenvalues.
SERIES_TRACE = 0.01


def leverage_adjusted(
    regression: Regression, kind: str, contrasts: Matrix | None = None
) -> Covariance:
    """Under CR2, `coef_df` is for the rows of `contrasts`: by default, the coefficients."""
    sample, solution = regression.sample, regression.solution
    dimensions = sample.selection.roles.cluster
    if len(dimensions) > 1:
        raise OlskitError(f"{kind} is defined for one-way clusters. For two, use CR1.")
    groups = learn_groups(sample.source, dimensions[0])
    for factor in regression.absorbed.factors if regression.absorbed else ():
        if not is_nested(sample, factor, groups):
            raise OlskitError(
                f"{kind} needs the leverage of the whole model, which is known only when every "
                f"absorbed factor is nested in the clusters. Use CR1, or write `{factor.label}` "
                "as a C() term."
            )
    scores, rank = Scores.of(solution), solution.rank
    contrasts = solution.loadings if contrasts is None else contrasts
    summarise = partial(_adjust, POWER[kind], contrasts.T if kind == "CR2" else None)
    width = (rank + 1) ** 2
    found: list[Any] = []
    for first in range(0, groups.count, max(PASS_CELLS // width, 1)):
        size = min(max(PASS_CELLS // width, 1), groups.count - first)
        start = partial(np.zeros, (rank + 1, size, rank + 1))
        grams = sample.fold(start, partial(_add_grams, scores, groups, first), scores.exact)
        grams = grams.transpose(1, 0, 2)
        present = np.flatnonzero(grams[:, -1, -1] + np.trace(grams, axis1=1, axis2=2) > 0)
        batches = np.array_split(present, 1 + len(present) * width // BATCH_CELLS)
        found.append(merge_all(parallel_map(lambda at, g=grams: summarise(g[at]), batches)))  # type: ignore[misc]
    count, core, unknown, spread = merge_all(found)  # type: ignore[misc]
    check_cluster_count(groups, count)
    label, df = cluster_label(kind, [groups], [count]), count - 1
    if kind == "CR3":
        why = f"it cannot be estimated without one of the `{groups.label}` clusters"
        lost = unknown if unknown.any() else None
        return Covariance(kind, label, core * (df / count), df, None, lost, why, (count,))
    total, squares, outer = spread
    with np.errstate(invalid="ignore", divide="ignore"):
        coef_df = total**2 / (squares + (outer**2).sum(axis=(1, 2)))
    return Covariance(kind, label, core, df, coef_df, clusters=(count,))


def _add_grams(scores: Scores, groups: Groups, first: int, grams: Matrix, whole: Block) -> None:
    """Add each row's [q, e]ᵀ[q, e] to its cluster's matrix."""
    for block in whole.pieces():
        codes: Indices = block.of(groups.codes(block.chunk)) - first
        inside = (codes >= 0) & (codes < grams.shape[1])
        if not inside.all():
            block, codes = block[np.flatnonzero(inside)], codes[inside]
        if not block.size:
            continue
        rows = scores.rotated(block)
        rows = rows if block.weight is None else rows * np.sqrt(block.weight)[:, None]
        order = np.argsort(codes)
        edges = np.flatnonzero(np.diff(codes[order], prepend=-1, append=-1))
        long = np.diff(edges) * len(grams) ** 2 >= LONG_RUN * 100
        for begin, end in zip(edges[:-1][long], edges[1:][long], strict=True):
            run = rows[order[begin:end]]
            grams[:, codes[order[begin]]] += run.T @ run
        short = order[np.repeat(~long, np.diff(edges))]
        rows, codes = rows.T.take(short, axis=1).T, codes[short]
        for total, column in zip(grams, rows.T, strict=True):
            add_rows(total, codes, rows * column[:, None])


def _adjust(
    power: float, contrasts: Matrix | None, grams: Matrix
) -> tuple[int, Matrix, Matrix, tuple[Vector, Vector, Matrix] | None]:
    hats, sums = np.ascontiguousarray(grams[:, :-1, :-1]), grams[:, :-1, -1:]
    scale, unknown = _inverse_power(hats, power)
    adjusted = (scale @ sums)[:, :, 0]
    spread = None if contrasts is None else _satterthwaite_sums(hats, scale, contrasts)
    return len(grams), adjusted.T @ adjusted, unknown, spread


def _inverse_power(hats: Matrix, power: float) -> tuple[Matrix, Matrix]:
    """(I − H)^−power, as a pseudo-inverse, and the directions that it leaves out."""
    identity, traces = np.eye(hats.shape[1]), np.trace(hats, axis1=1, axis2=2)
    small = traces < SERIES_TRACE
    result = np.empty(hats.shape)
    slight, series = hats[small], identity
    terms = int(np.ceil(np.log(1e-16) / np.log(traces[small].max(initial=1e-16))))
    for j in range(terms, 0, -1):
        series = identity + (power + j - 1) / j * (slight @ series)
    result[small] = series
    values, vectors = np.linalg.eigh(hats[~small])
    lost = 1 - values < LEVERAGE_ONE
    factors = np.where(lost, np.inf, 1 - values) ** -power
    result[~small] = (vectors * factors[:, None]) @ vectors.transpose(0, 2, 1)
    directions = vectors.transpose(0, 2, 1)[lost]
    return result, directions.T @ directions


def _satterthwaite_sums(
    hats: Matrix, scale: Matrix, contrasts: Matrix
) -> tuple[Vector, Vector, Matrix]:
    """For P_gh = δ_gh·d_g − t_gᵀt_h, the degrees of freedom are (Σ P_gg)² / Σ P_gh²."""
    scaled = scale @ contrasts
    t = hats @ scaled
    lengths = (t * t).sum(axis=1)
    diagonal = (scaled * t).sum(axis=1) - lengths
    by_contrast = np.ascontiguousarray(t.transpose(2, 0, 1))
    outer = by_contrast.transpose(0, 2, 1) @ by_contrast
    return diagonal.sum(axis=0), (diagonal**2 - lengths**2).sum(axis=0), outer
