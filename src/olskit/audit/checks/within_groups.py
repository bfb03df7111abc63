"""The verdict on correlation within groups, and its remedies."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import (
    LEVEL,
    SUGGESTIVE,
    WRONG_SE,
    Status,
    Verdict,
    each,
    farthest,
)
from olskit.audit.input import ModelFacts
from olskit.audit.measurements.clusters import Clusters
from olskit.audit.remedies.change import Change, other_errors
from olskit.inference.wald import critical_t

# With fewer effective clusters, the clustered standard error is itself a rough guess.
ONE_CLUSTER = 1.5  # effective clusters
FEW_CLUSTERS = 10
# CR1 intervals that should be this much wider, for want of clusters, are wrong.
TOO_NARROW = 1.15
# Clustering by unit needs no model of the lags, and is the first choice with this many units.
MANY_UNITS = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class WithinGroups(Verdict):
    labels: tuple[str, ...]
    worst: str  # the coefficient whose standard error clustering changes most


def cluster_remedy(facts: ModelFacts, clusters: Clusters) -> Change:
    (names,) = clusters.dimensions
    given = facts.unit_argument if names[0] == "<unit>" else ":".join(names)
    named = {"cluster": given} if isinstance(given, str) else {}  # else the default takes the unit
    change = other_errors(facts, "cluster_errors", "auto", **named)
    return replace(change, about=clusters.labels)


def within_groups(audited: AuditedFit, clusters: Clusters, curved: bool) -> WithinGroups:
    worst, scarce = farthest(clusters.ratio), int(np.argmin(clusters.effective.round(6)))
    ratio, count, facts = float(clusters.ratio[worst]), clusters.count, audited.facts
    effective = float(clusters.effective[scarce])
    measures = {"se_ratio": ratio, "cluster_ratio": ratio, "clusters": count}
    measures |= {"effective_clusters": effective, "within_correlation": clusters.within}
    measures |= each("cluster_ratio", audited.names, clusters.ratio)
    # With no correlation, a squared ratio is about χ²/df, on the effective number of clusters.
    df = max(float(clusters.effective[min(worst, len(clusters.effective) - 1)]) / 2 - 1, 1)
    p = float(special.chdtrc(df, df * ratio**2)) * len(clusters.ratio)
    status: Status
    if not audited.roles.cluster:
        allowed = facts.vcov in ("HAC", "DK") or len(facts.error_lags)
        if ratio < WRONG_SE or not p < SUGGESTIVE:
            status, case = "ok", "maybe_noise" if ratio >= WRONG_SE else "clear"
        elif allowed and ratio < WRONG_SE * audited.reported[worst]:
            status, case = "handled", "clear"
        elif curved and clusters.clean_ratio.max() < WRONG_SE**2:
            status, case = "inconclusive", "curve"
        else:
            status, case = "matters" if p < LEVEL else "inconclusive", "unclustered"
    else:
        own = audited.estimate.covariance
        plain = own is not None and own.kind == "CR1" and not own.automatic
        widening = _widening(count, effective) if plain else 1.0
        measures["few_clusters_widening"] = widening
        correlated = ratio >= WRONG_SE or clusters.within * (clusters.size - 1) >= WRONG_SE**2 - 1
        if effective < ONE_CLUSTER and np.isfinite(audited.reported[scarce]):
            status, case = "matters", "one_cluster"
        elif widening >= TOO_NARROW:
            status, case = "matters", "too_narrow"
        elif effective < FEW_CLUSTERS and plain:
            status, case = "inconclusive", "few_clusters"
        else:
            status, case = "handled" if correlated else "ok", "clustered"
    remedies = [cluster_remedy(facts, clusters)] if case == "unclustered" else []
    if case in ("too_narrow", "few_clusters"):
        remedies.append(other_errors(facts, "few_clusters", "auto"))
    return WithinGroups(
        "independence",
        status,
        case,
        measures,
        remedies=remedies,
        subject=audited.names[scarce if case in ("one_cluster", "too_narrow") else worst],
        labels=clusters.labels,
        worst=audited.names[worst],
    )


def _widening(count: int, effective: float) -> float:
    """CR1 corrects for G equal clusters. The effective number would ask for this much more."""
    effective = min(max(effective, 2.0), count)
    bias = (1 - 1 / count) / (1 - 1 / effective)
    return float(critical_t(0.95, effective) / critical_t(0.95, count) * np.sqrt(bias))
