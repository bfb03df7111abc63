"""Correlation within groups, and how many of the groups really count."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.curves import Curve
from olskit.audit.measurements.passes import Cleaner, Measurements
from olskit.design.block import Block
from olskit.design.learned.groups import Groups, learn_groups
from olskit.diagnostics.row_values import RowDiagnostics
from olskit.inference.vcov.choice import covariance
from olskit.inference.vcov.clustered import small_sample_factor
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.loops import add_rows
from olskit.linalg.products import times

# Each group keeps a sum for each coefficient, so only so many are examined.
COEFFICIENTS = 30


@dataclass(frozen=True)
class Clusters:
    dimensions: tuple[tuple[str, ...], ...]
    labels: tuple[str, ...]
    count: int  # of the dimension with the fewest
    effective: Vector  # for the first of the judged coefficients
    ratio: Vector  # clustered standard errors, over those robust to heteroscedasticity alone
    within: float  # the correlation of two residuals in one group
    size: float  # of the group that a typical row is in
    curvature_inflation: float  # what clustering does to the variance of the curve's coefficients
    clean_ratio: Vector  # about `ratio`, once a curve is taken out


def grouping(audited: AuditedFit) -> tuple[tuple[str, ...], ...]:
    """The clusters, or failing those any groups that the fit was told of."""
    roles = audited.roles
    return roles.cluster or (
        ((roles.unit,),) if roles.unit else audited.design.formula.absorbed[:1]
    )


def examine_clusters(audited: AuditedFit, measured: Measurements) -> Clusters:
    regression, diagnostics = audited.regression, audited.diagnostics
    dimensions = grouping(audited)
    sample, vcov = regression.sample, audited.estimate.covariance
    # The plain jackknife is too large on average, which would pass for correlation.
    if vcov is None or not vcov.kind.startswith("CR") or vcov.adjustments:
        selection = replace(sample.selection, roles=replace(audited.roles, cluster=dimensions))
        clustered = replace(sample, blocks=replace(sample.blocks, selection=selection))
        vcov = covariance(replace(regression, sample=clustered), "CR1")
    groups = [learn_groups(sample.source, names) for names in dimensions]
    directions, curve = audited.directions[:COEFFICIENTS], measured.curve
    sizes, scored = [group.count for group in groups], 1 + curve.rank + len(directions)
    *totals, squares = sample.before_steps().fold(
        lambda: (*(np.zeros((n, 1 + scored + len(directions))) for n in sizes), np.zeros(scored)),
        partial(_add, diagnostics, groups, directions, measured.cleaner, curve),
        diagnostics.projector.exact,
    )
    effective, sizes_met, inflations = [], [], []
    for total in totals:
        counts, scores, shares = total[:, 0], total[:, 1 : 1 + scored], total[:, 1 + scored :]
        # Carter, Schnepel and Steigerwald (2017), with each group's partial leverage.
        effective.append(shares.sum(axis=0) ** 2 / (shares * shares).sum(axis=0))
        sizes_met.append(counts @ counts / counts.sum())
        inflations.append((scores * scores).sum(axis=0) / squares)
    size, inflation = np.array(sizes_met), np.array(inflations)
    within = (inflation[:, 0] - 1) / np.maximum(size - 1, 1)
    # With no clustering CR1 is about HC1, except that it does not count nested effects as fitted.
    plain = measured.hc1(audited)
    if vcov.kind == "CR1" and not vcov.automatic and audited.design.formula.times:
        # Its count of nested slopes would pass for correlation too.
        counted = small_sample_factor(regression, groups, nested_slopes=True)
        plain = plain * counted / small_sample_factor(regression, groups)
    strongest = int(np.argmax(within**2 * size))
    return Clusters(
        dimensions,
        tuple(group.label for group in groups),
        min(vcov.clusters),
        np.min(effective, axis=0),
        np.sqrt(vcov.variances(audited.directions) / plain),
        float(within[strongest]),
        float(size[strongest]),
        float(inflation[:, 1 : 1 + curve.rank].mean(axis=1).max()) if curve.rank else 1.0,
        np.sqrt(inflation[:, 1 + curve.rank :].max(axis=0)),
    )


def _add(
    diagnostics: RowDiagnostics,
    groups: Sequence[Groups],
    directions: Matrix,
    cleaner: Cleaner,
    curve: Curve,
    summary: tuple[Matrix, ...],
    block: Block,
) -> None:
    *totals, squares = summary
    with np.errstate(all="ignore"):
        for rows in diagnostics.pieces(block):
            e, columns = cleaner.straightened(rows, curve)
            weights = times(rows.q, directions.T).T
            scores = np.concatenate([[e], columns.T * e, weights * e])
            squares += rows.total(scores.T**2)
            values = np.concatenate([[np.ones(rows.size)], scores, weights**2]).T
            for group, total in zip(groups, totals, strict=True):
                codes = rows.raw.of(group.codes(rows.raw.chunk))
                add_rows(total, codes, values, rows.count)
