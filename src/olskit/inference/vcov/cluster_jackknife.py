"""The default for clusters: CR3 with its adjustment, at the cost of CR1 where they agree.

Clusters of negligible leverage, if there are very many, enter as they do in CR1. Two ways of
clustering give V₁ + V₂ − V₁₂, or V₁ or V₂ if larger (MacKinnon, Nielsen and Webb, 2024).
"""

from dataclasses import dataclass, replace

import numpy as np

from olskit.design.learned.groups import Groups
from olskit.inference.adjustment import Adjustment
from olskit.inference.covariance import Covariance
from olskit.inference.leverage import NEGLIGIBLE_LEVERAGE
from olskit.inference.linearised import Linearised
from olskit.inference.vcov.cluster_leverage import crossing_effects, rescale, with_unknown
from olskit.inference.vcov.cluster_scores import ClusterScores, cluster_scores
from olskit.inference.vcov.clustered import (
    check_cluster_count,
    cluster_label,
    clusterings,
    inclusion_exclusion,
    small_sample_factor,
)
from olskit.inference.vcov.jackknife import jackknife_adjustment
from olskit.linalg.arrays import Mask, Matrix
from olskit.solve.effect_basis import EffectBasis
from olskit.solve.projector import Projector

MANY_CLUSTERS = 2000  # with fewer, leaving out each costs little more than finding the heavy ones
HELD_CELLS = 50_000_000  # of the heavy clusters' rows: 400 MB
EFFECT_WORK = 2e10  # rows × columns², with a column for each effect that crosses the clusters
# Where effects are too many to count, a cluster with this share of a coefficient stands alone. A
# lone treated cluster among G has (G − 1)/G, and each of two has about half.
ALONE = 0.85


@dataclass(frozen=True)
class _OneWay:
    meat: Matrix
    unknown: Matrix
    count: int
    adjustment: Adjustment | None  # None if this is CR1
    skipped: int  # clusters that have leverage, but for whose rows there was no room


def cluster_jackknife(model: Linearised) -> Covariance:
    groups, cells = clusterings(model)
    parts = [_one_way(model, each) for each in groups + cells]
    ways = parts[: len(groups)]
    counts, adjustments = (
        tuple(w.count for w in ways),
        tuple(filter(None, (w.adjustment for w in ways))),
    )
    kind = "CR3" if adjustments else "CR1"
    label = cluster_label("CR3, the jackknife" if adjustments else kind, groups, counts)
    if skipped := sum(way.skipped for way in ways):
        label += f"; the model is too large to leave out {skipped:,} of them, which count as in CR1"
    elif not adjustments:
        label += ", none of which has the leverage to need the jackknife"
    meats = [part.meat for part in parts]
    result = Covariance(kind, label, inclusion_exclusion(meats), min(counts) - 1, clusters=counts)
    result = replace(result, adjustments=adjustments, one_way=tuple(meats[:2]) if cells else ())
    return with_unknown(result, groups, [way.unknown for way in ways])


def _one_way(model: Linearised, groups: Groups) -> _OneWay:
    rank, (major, minors) = model.solution.rank, crossing_effects(model, groups)
    width = rank + 1 + sum(factor.width for factor in minors)
    held = min(model.nobs, 2 * width * groups.count) * width
    counted = bool(minors) and model.nobs * width**2 <= EFFECT_WORK
    counted &= held <= HELD_CELLS or groups.count > MANY_CLUSTERS
    width = width if counted else rank + 1
    heavy, light, leverage, skipped, count = None, np.zeros((rank, rank)), 0.0, 0, 0
    if (
        groups.count > MANY_CLUSTERS
        or min(model.nobs, 2 * width * groups.count) * width > HELD_CELLS
    ):
        projector = Projector.of(model.solution, with_bread=True)
        (scores,) = cluster_scores(model, projector, [groups], with_leverage=True)
        count, (heavy, skipped) = scores.count, _heavy(scores, width)
        check_cluster_count(groups, count)
        light = projector.to_basis(scores.squares(without=heavy))
        light *= small_sample_factor(model, [groups]) * count / (count - 1)
        if not heavy.any():
            return _OneWay(light, np.zeros((rank, rank)), count, None, skipped)
        rest = scores.leverage[~heavy]
        leverage = min(float(rest @ rest / rest.sum()), NEGLIGIBLE_LEVERAGE) if rest.any() else 0.0
    effects = EffectBasis.of(model.sample, major, minors) if counted else None
    found = rescale(model, groups, "CR3", effects, heavy)
    check_cluster_count(groups, count := count or found.count)
    scale, unknown = 1 - 1 / count, found.unknown
    meat = found.meat * scale
    if minors and not counted:  # the effects' leverage is taken as even, as CR1 takes it
        meat *= small_sample_factor(model, [groups]) * (model.nobs - rank) / (model.nobs - 1)
        unknown = unknown + _standing_alone(model, found.q)
    stacks = [(q, None, own) for q, own in zip(found.q, found.effects, strict=True)]
    adjustment = jackknife_adjustment(model, stacks, leverage, light_bias=1 / scale, scale=scale)
    return _OneWay(meat + light, unknown, count, adjustment, skipped)


def _heavy(scores: ClusterScores, width: int) -> tuple[Mask, int]:
    """The heavy clusters and, if there is not room for all, how many of them are passed over.

    Then only those that stand out are kept, since CR1's factor allows for the usual leverage.
    """
    heavy = scores.leverage > NEGLIGIBLE_LEVERAGE
    cells, wanted = np.minimum(scores.rows, 2 * width) * float(width), int(heavy.sum())
    if cells[heavy].sum() > HELD_CELLS:
        heavy &= scores.leverage > 2 * scores.leverage.sum() / scores.count
        order = np.flatnonzero(heavy)[np.argsort(-scores.leverage[heavy], kind="stable")]
        heavy[order[np.cumsum(cells[order]) > HELD_CELLS]] = False
    return heavy, wanted - int(heavy.sum())


def _standing_alone(model: Linearised, stacks: list[Matrix]) -> Matrix:
    """Σvvᵀ over the regressors v whose coefficients are nearly all one cluster's doing."""
    contrasts = model.solution.r_inverse
    largest = np.max([((q @ contrasts.T) ** 2).sum(axis=1).max(axis=0) for q in stacks], axis=0)
    lengths = np.linalg.norm(contrasts, axis=1)
    alone = largest > ALONE * lengths**2
    if not alone.any():
        return np.zeros((model.solution.rank,) * 2)
    columns = np.linalg.pinv(contrasts / np.where(lengths > 0, lengths, 1)[:, None])[:, alone]
    return columns @ columns.T
