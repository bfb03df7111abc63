"""The verdict on shocks that the fit's covariance does not allow for."""

from dataclasses import dataclass, replace

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import LEVEL, SUGGESTIVE, WRONG_SE, Status, Verdict, largest
from olskit.audit.measurements.shocks import Shocks
from olskit.audit.remedies.change import Change, other_errors

# A standard error is needlessly large if clustering halves it, with too many groups for luck.
HALVED, ENOUGH_GROUPS = 0.5, 15
# Rows of one unit whose errors have this correlation are repeated measures. The layout alone makes
# that likely, so it takes less evidence.
REPEATED, REPEATED_LEVEL = 0.2, 2 * LEVEL


@dataclass(frozen=True, eq=False, kw_only=True)
class OtherGroups(Verdict):
    shocks: Shocks | None = None


def other_groups(audited: AuditedFit, shocks: Shocks) -> OtherGroups | None:
    """None if the grouping makes no difference that can be told from noise."""
    worst = largest(shocks.ratio)
    ratio = float(shocks.ratio[worst])
    repeated = shocks.within >= REPEATED and shocks.within_p < REPEATED_LEVEL
    p = min(shocks.p, shocks.within_p) if repeated else shocks.p
    status: Status
    if ratio >= WRONG_SE and p < 2 * SUGGESTIVE:
        status, case = "matters" if repeated or p < LEVEL else "inconclusive", "shared"
    elif repeated or (p < LEVEL and _cancels(audited, shocks)):
        worst = largest(-shocks.ratio)
        ratio = float(shocks.ratio[worst])
        status, case = "matters", "cancels" if ratio < 1 / WRONG_SE else "averages"
    elif shocks.p < LEVEL:
        # Few groups can give a small clustered error by luck.
        status, case = ("inconclusive", "lucky") if shocks.regressor_shared else ("minor", "cheap")
    else:
        return None
    measures = {"se_ratio": ratio, f"shock_ratio[{shocks.name}]": ratio, "p": p}
    given = shocks.name == audited.roles.time or shocks.coarser
    return OtherGroups(
        "independence",
        status,
        case,
        measures,
        remedies=[_remedy(audited, shocks)],
        subject=audited.names[worst],
        stage="fit" if given else "layout" if shocks.is_unit else "judgement",
        shocks=shocks,
    )


def _cancels(audited: AuditedFit, shocks: Shocks) -> bool:
    """Whether a slope compares rows within groups, so that what they share drops out of it."""
    within = not (audited.roles.cluster or audited.roles.time or shocks.regressor_shared)
    return within and shocks.count >= ENOUGH_GROUPS and bool(shocks.ratio.min() <= HALVED)


def lasting(audited: AuditedFit, rho: float, p: float) -> OtherGroups | None:
    """Clusters that are periods allow for no shock that outlasts one."""
    ratio = float(np.sqrt((1 + rho) / (1 - rho)))
    if not (ratio >= WRONG_SE and p < SUGGESTIVE):
        return None
    status: Status = "matters" if p < LEVEL else "inconclusive"
    remedies = [other_errors(audited.facts, "hac_errors", "DK")]
    return OtherGroups("independence", status, "lasting", {"se_ratio": ratio, "p": p}, {}, remedies)


def _remedy(audited: AuditedFit, shocks: Shocks) -> Change:
    """Coarser groups take the clusters' place. Others join them."""
    roles = audited.roles
    kept = [":".join(names) for names in roles.cluster[shocks.coarser :]]
    if not roles.cluster and (other := roles.unit or roles.time) not in (None, shocks.name):
        kept = [str(other)]
    names = [*kept[:1], shocks.name]
    cluster = names if names[1:] else shocks.name
    change = other_errors(audited.facts, "cluster_errors", "auto", cluster=cluster)
    return replace(change, about=tuple(names))
