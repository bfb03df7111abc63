"""CR2 (Bell and McCaffrey, 2002) and CR3, the cluster jackknife.

Both scale a cluster's residuals by a power of I − H, with H = Q_g·Q_gᵀ. Rotating a cluster's rows
changes nothing, so H is never larger than the cluster, nor than the model. Effects that are nested
in the clusters drop out. Those that cross them are further columns of Q.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.data.source import merge_all
from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.errors import OlskitError
from olskit.inference.covariance import UNDEFINED_SHARE, Covariance
from olskit.inference.leverage import effect_basis
from olskit.inference.vcov.cluster_rows import ClusterGrams, ClusterRows
from olskit.inference.vcov.clustered import (
    check_cluster_count,
    cluster_label,
    clusterings,
    inclusion_exclusion,
)
from olskit.inference.vcov.coded_effects import CodedEffects, coded_rows, longest_coded
from olskit.inference.vcov.satterthwaite import Stack, hat_blocks, rescaled, traces
from olskit.linalg.arrays import Indices, Mask, Matrix
from olskit.linalg.threads import parallel_map
from olskit.solve.absorbing.panel import is_nested
from olskit.solve.effect_basis import EffectBasis
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

POWER = {"CR2": 0.5, "CR3": 1.0}
# With so many degrees of freedom, the bound on them moves a critical value by about a millionth.
AMPLE_DF = 2000
# Clusters go by their cross-products if they have this many rows for each column on average. They
# must be so few that a block has dozens of rows of each, and their matrices half a block's size.
LONG_ROWS, GRAM_CLUSTERS, GRAM_CELLS = 8, 2500, 1 << 19


@dataclass(frozen=True)
class Rescaled:
    """The sum of the squares of some clusters' rescaled scores."""

    meat: Matrix
    unknown: Matrix
    q: list[Matrix]  # cluster × row × column
    effects: list[CodedEffects | None]  # for each of `q` that lacks their columns

    @property
    def count(self) -> int:
        return sum(map(len, self.q))


def leverage_adjusted(
    regression: Regression, kind: str, contrasts: Matrix | None = None
) -> Covariance:
    """Under CR2, `coef_df` is for the rows of `contrasts`: by default, the coefficients."""
    groups, cells = clusterings(regression)
    if cells and kind == "CR2":
        raise OlskitError("CR2 is defined for one-way clusters. For two, use CR1 or CR3.")
    parts = []
    for each in groups + cells:
        major, minors = crossing_effects(regression, each)
        effects = effect_basis(regression, major, minors, kind) if minors else None
        width = regression.solution.rank + 1 + (effects.rank if effects else 0)
        held = min(regression.nobs, 2 * width * each.count)
        limits.check_dense(held, width, f"The rows that {kind} holds", "Leave vcov out.")
        parts.append(rescale(regression, each, kind, effects))
        check_cluster_count(each, parts[-1].count)
    counts = tuple(part.count for part in parts[: len(groups)])
    result = Covariance(kind, cluster_label(kind, groups, counts), parts[0].meat, min(counts) - 1)
    result = replace(result, clusters=counts)
    if kind == "CR3":
        meat = inclusion_exclusion([part.meat * (1 - 1 / part.count) for part in parts])
        return with_unknown(replace(result, meat=meat), groups, [part.unknown for part in parts])
    pairs = list(zip(parts[0].q, parts[0].effects, strict=True))
    stacks = parallel_map(lambda pair: Stack.of(pair[0], POWER[kind], None, pair[1]), pairs)
    contrasts = regression.solution.r_inverse if contrasts is None else contrasts
    first, second = traces(stacks, contrasts, AMPLE_DF)
    return replace(result, coef_df=first**2 / np.where(second > 0, second, np.nan))


def with_unknown(
    result: Covariance, groups: Sequence[Groups], unknown: Sequence[Matrix]
) -> Covariance:
    """With the directions that one cluster alone determines, in each way of clustering."""
    lost = {
        g.label: u for g, u in zip(groups, unknown, strict=False) if u.trace() > UNDEFINED_SHARE
    }
    if not lost:
        return result
    why = f"it cannot be estimated without one of the `{'` or `'.join(lost)}` clusters"
    return replace(result, unknown=np.sum(list(lost.values()), axis=0), why_unknown=why)


def crossing_effects(regression: Regression, groups: Groups) -> tuple[Groups | None, list[Groups]]:
    """The largest absorbed factor that is nested in the clusters, and the others unless all are."""
    factors = regression.absorbed.factors if regression.absorbed else ()
    nested = [factor for factor in factors if is_nested(regression.sample, factor, groups)]
    major = nested[0] if nested else None
    return major, [] if len(nested) == len(factors) else [f for f in factors if f is not major]


def rescale(
    regression: Regression,
    groups: Groups,
    kind: str,
    effects: EffectBasis | None,
    chosen: Mask | None = None,
) -> Rescaled:
    """One pass over the `chosen` clusters, or all of them; two if only some are short."""
    projector, rank = Projector.of(regression.solution), regression.solution.rank
    sample, stacks = regression.sample, []
    choices = [(chosen, False)]
    if effects is not None and longest_coded(effects) >= 1:
        lengths: Any = sample.source.reduce(partial(_lengths, groups))
        wanted = lengths > 0 if chosen is None else chosen
        short = wanted & (lengths <= longest_coded(effects))
        choices = [(short, True), (wanted & ~short, False)]
    width = rank + 1 + (effects.rank if effects else 0)
    few = groups.count <= min(GRAM_CLUSTERS, GRAM_CELLS / width**2)
    long = chosen is None and few and regression.nobs >= LONG_ROWS * width * groups.count
    for among, coded in choices:
        if among is None or among.any():
            summarise = partial(_rows, projector, groups, effects, among, coded, long)
            if (rows := sample.reduce(summarise, projector.exact)[0]) is not None:
                stacks += [(stack, coded) for _, stack in rows.stacks()]

    def scores(item: tuple[Matrix, bool]) -> tuple[Matrix, Matrix, Matrix, CodedEffects | None]:
        (stack, coded), own = item, None
        if coded and effects is not None:
            stack, own = stack[:, :, : rank + 1], CodedEffects.of(effects, stack[:, :, rank + 1 :])
        return *_scores(POWER[kind], rank, stack, own), stack[:, :, :-1], own

    *found, q, own = zip(*parallel_map(scores, stacks), strict=True)
    sums, lost = map(np.concatenate, found)
    return Rescaled(sums.T @ sums, lost.T @ lost, list(q), list(own))


def _lengths(groups: Groups, chunk: Chunk) -> Indices:
    """Of the clusters, with any rows that the fit drops."""
    return np.bincount(groups.codes(chunk).astype(np.intp) + 1, minlength=groups.count + 1)[1:]


def _rows(
    projector: Projector,
    groups: Groups,
    effects: EffectBasis | None,
    chosen: Mask | None,
    coded: bool,
    long: bool,
    whole: Block,
) -> tuple[ClusterRows | ClusterGrams | None]:
    """[Q, e], whitened. If `coded`, the rows' levels follow, in place of the effects' columns."""

    def of(block: Block) -> ClusterRows | ClusterGrams:
        rows, codes = projector.rotated(block), block.of(groups.codes(block.chunk))
        if effects is not None and not coded:
            rows = np.concatenate(
                [rows[:, :-1], effects.rows(block), rows[:, -1:]],
                axis=1,
                out=np.empty((block.size, rows.shape[1] + effects.rank)),
            )
        if block.weight is not None:
            rows *= np.sqrt(block.weight)[:, None]
        if effects is not None and coded:
            rows = np.vstack([rows.T, *coded_rows(effects, block)]).T
            return ClusterRows(None, [(codes, rows)])
        if long:
            return ClusterGrams.of(groups.count, codes, rows)
        present = int(np.count_nonzero(np.bincount(codes)))
        return ClusterRows(groups.count, [(codes, rows)]).cut_down(present)

    if chosen is not None and not (kept := chosen[whole.of(groups.codes(whole.chunk))]).all():
        whole = whole[np.flatnonzero(kept)]
    width = whole.width + (effects.rank if effects and not coded else 0)
    return (merge_all(map(of, whole.pieces(width=width))) if whole.size else None,)


def _scores(
    power: float, rank: int, stack: Matrix, effects: CodedEffects | None
) -> tuple[Matrix, Matrix]:
    """Each cluster's rescaled score, and the directions that are left out of them."""
    q, residuals = stack[:, :, :-1], stack[:, :, -1:]
    scaled, left_out = rescaled(hat_blocks(q, effects), residuals, power)
    sums, lost = (scaled.mT @ q[:, :, :rank])[:, 0], left_out.any(axis=(1, 2))
    directions = (left_out[lost] @ q[lost, :, :rank])[left_out[lost].any(axis=2)]
    return sums, directions
