"""CR1, one- and two-way (Liang and Zeger, 1986; Cameron, Gelbach and Miller, 2011)."""

from collections.abc import Sequence

from olskit.design.learned.groups import Groups, learn_groups
from olskit.errors import OlskitError, listing
from olskit.inference.covariance import Covariance
from olskit.inference.vcov.cluster_scores import Grouping as Grouping
from olskit.inference.vcov.cluster_scores import cluster_scores
from olskit.linalg.arrays import Mask, Matrix
from olskit.solve.absorbing.panel import is_nested
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression


class OneClusterError(OlskitError):
    """All the rows are in one cluster."""


def clustered(regression: Regression) -> Covariance:
    groups, cells = clusterings(regression)
    projector = Projector.of(regression.solution)
    scores = cluster_scores(regression, projector, groups + cells)
    counts = [each.count for each in scores[: len(groups)]]
    for group, count in zip(groups, counts, strict=True):
        check_cluster_count(group, count)
    meats = [projector.to_basis(s.squares()) * (s.count / (s.count - 1)) for s in scores]
    factor = small_sample_factor(regression, groups, nested_slopes=True)
    label, df = cluster_label("CR1", groups, counts), min(counts) - 1
    meat, correction = inclusion_exclusion(meats) * factor, factor * (df + 1) / df
    return Covariance("CR1", label, meat, df, clusters=tuple(counts), correction=correction)


def clusterings(regression: Regression) -> tuple[list[Groups], list[Groups]]:
    """Each way of clustering, and the cells in which they meet if there are two."""
    source, dimensions = regression.sample.source, regression.sample.selection.roles.cluster
    groups = [learn_groups(source, names) for names in dimensions]
    return groups, [learn_groups(source, dimensions[0] + dimensions[1])] if groups[1:] else []


def inclusion_exclusion(meats: Sequence[Matrix]) -> Matrix:
    return meats[0] if len(meats) == 1 else meats[0] + meats[1] - meats[2]


def score_sums(
    regression: Regression, projector: Projector, groups: Sequence[Grouping]
) -> list[tuple[Matrix, Mask]]:
    """For each grouping, the sum of w·e·x in each group, and which groups have rows."""
    found = cluster_scores(regression, projector, groups, dense=True)
    return [(scores.sums, scores.rows > 0) for scores in found]


def small_sample_factor(
    regression: Regression, groups: Sequence[Groups], nested_slopes: bool = False
) -> float:
    """(n − 1)/(n − k), where absorbed effects that are nested in a cluster count as one.

    Nested slopes take nothing from a cluster's score either, but CR1 counts them, as fixest does.
    """
    parameters, absorbed = regression.solution.rank, regression.absorbed
    if absorbed is not None:
        crossing = [
            j
            for j, factor in enumerate(absorbed.factors)
            if not any(is_nested(regression.sample, factor, group) for group in groups)
        ]
        parameters += absorbed.rank(crossing)
        for j, factor in enumerate(absorbed.factors):
            if nested_slopes and factor.trend and j not in crossing:
                parameters += int((factor.trend.squares > 0).sum())
    return (regression.nobs - 1) / (regression.nobs - parameters)


def check_cluster_count(groups: Groups, count: int) -> None:
    if count < 2:
        raise OneClusterError(
            f"Clustered errors need at least 2 clusters, but `{groups.label}` has 1 in the rows "
            'used. Cluster on a finer column, or use vcov="HC1".'
        )


def cluster_label(kind: str, groups: Sequence[Groups], counts: Sequence[int]) -> str:
    each = (f"{g.label} ({count:,} clusters)" for g, count in zip(groups, counts, strict=True))
    return f"{kind}, clustered by {listing(each)}"
