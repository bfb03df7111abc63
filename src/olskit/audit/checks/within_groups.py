"""The verdict on correlation within groups, and its remedies."""

from typing import Any

import numpy as np
from scipy import special

from olskit.audit.clusters import Clusters
from olskit.audit.findings import Finding, Remedy, Status
from olskit.audit.measures import each, farthest
from olskit.audit.phrases import compared, factor
from olskit.audit.study import LEVEL, SUGGESTIVE, WRONG_SE, Study
from olskit.inference.wald import critical_t

# With fewer effective clusters, the clustered standard error is itself a rough guess.
ONE_CLUSTER = 1.5  # effective clusters
FEW_CLUSTERS = 10
# CR1 intervals that should be this much wider, for want of clusters, are wrong.
TOO_NARROW = 1.15
# Clustering by unit needs no model of the lags, and is the first choice with this many units.
MANY_UNITS = 20


def hac_remedy(study: Study) -> Remedy:
    return study.with_vcov("Use standard errors that allow for it (HAC).", "HAC")


def cluster_remedy(study: Study, clusters: Clusters) -> Remedy:
    (names,) = clusters.dimensions
    given: Any = study.context.call.options.get("unit") if names[0] == "<unit>" else ":".join(names)
    few = clusters.adjustable and np.nanmin(clusters.effective) < 2 * MANY_UNITS
    kind = "CR2" if few else "CR1"
    if not isinstance(given, str):
        return hac_remedy(study)
    return study.with_vcov(f"Cluster the standard errors by {clusters.label}.", kind, cluster=given)


def within_groups(study: Study, clusters: Clusters, bent: bool) -> Finding:
    worst, scarce = farthest(clusters.ratio), int(np.argmin(clusters.effective.round(6)))
    ratio, subject, count = float(clusters.ratio[worst]), study.names[worst], clusters.count
    effective = float(clusters.effective[scarce])
    measures = {"se_ratio": ratio, "cluster_ratio": ratio, "clusters": count}
    measures |= {"effective_clusters": effective, "within_correlation": clusters.within}
    measures |= each("cluster_ratio", study.names, clusters.ratio)
    size = "cannot be estimated" if np.isnan(ratio) else f"is {compared(ratio)} the unclustered one"
    message = (
        f"Clustered by {clusters.label} ({count:,} groups, effectively {effective:,.0f}), the "
        f"standard error of `{subject}` {size}."
    )
    # With no correlation, a squared ratio is about χ²/df, on the effective number of clusters.
    df = max(float(clusters.effective[min(worst, len(clusters.effective) - 1)]) / 2 - 1, 1)
    p = float(special.chdtrc(df, df * ratio**2)) * len(clusters.ratio)
    remedies: list[Remedy] = []
    status: Status = "minor"
    if not study.roles.cluster:
        allowed = study.vcov in ("HAC", "DK") or study.estimate.ar is not None
        if ratio < WRONG_SE or not p < SUGGESTIVE:
            message += " That could be noise." * (ratio >= WRONG_SE)
        elif allowed and ratio < WRONG_SE * study.reported[worst]:
            status = "handled"
        elif bent and clusters.clean_ratio.max() < WRONG_SE**2:
            status = "inconclusive"
            message += " But little of that is left once the curve is fitted: mend linearity first."
        else:
            status, remedies = (
                "matters" if p < LEVEL else "inconclusive",
                [cluster_remedy(study, clusters)],
            )
            verb = "are" if p < LEVEL else "may be"
            message += f" This fit does not cluster, so its intervals {verb} too narrow."
    else:
        widening = _widening(count, effective) if study.vcov == "CR1" else 1.0
        measures["few_clusters_widening"] = widening
        if ratio >= WRONG_SE or clusters.within * (clusters.size - 1) >= WRONG_SE**2 - 1:
            status = "handled"
        lone = effective < ONE_CLUSTER and np.isfinite(study.reported[scarce])
        message += f" This fit's {study.vcov} standard errors allow for it." * (not lone)
        if lone:
            status, subject = "matters", study.names[scarce]
            message += (
                f" `{subject}` rests on one group, whose own shock no clustered error can see, so "
                "its interval is far too narrow. It needs more such groups, or a permutation test."
            )
        elif widening >= TOO_NARROW:
            status, subject = "matters", study.names[scarce]
            message += (
                f" But so few groups carry `{subject}` that its interval should be about "
                f"{factor(widening)} times as wide."
            )
        elif effective < FEW_CLUSTERS and study.vcov == "CR1":
            status = "inconclusive"
            message += " But with so few groups, they are themselves rough guesses."
        if status in ("matters", "inconclusive") and clusters.adjustable and not lone:
            description = "Use CR2, which corrects the errors and their degrees of freedom."
            remedies = [study.with_vcov(description, "CR2")]
    return Finding("independence", status, message, measures, {}, remedies, subject)


def _widening(count: int, effective: float) -> float:
    """CR1 corrects for G equal clusters. The effective number would ask for this much more."""
    effective = min(max(effective, 2.0), count)
    bias = (1 - 1 / count) / (1 - 1 / effective)
    return float(critical_t(0.95, effective) / critical_t(0.95, count) * np.sqrt(bias))
