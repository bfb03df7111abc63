"""Are the errors uncorrelated? It takes a time or a group to ask: row order proves nothing."""

from dataclasses import dataclass
from typing import get_args

from olskit.audit.audited import AuditedFit
from olskit.audit.checks.other_groups import OtherGroups, lasting, other_groups
from olskit.audit.checks.over_time import OverTime, over_time
from olskit.audit.checks.within_groups import WithinGroups, within_groups
from olskit.audit.findings import Stage, Verdict
from olskit.audit.measurements.dependence import Dependence
from olskit.audit.measurements.other_columns import Hints, hints
from olskit.audit.measurements.passes import Measurements
from olskit.audit.measurements.shocks import lasting_shocks
from olskit.audit.remedies.change import distinct

Part = OverTime | WithinGroups | OtherGroups
_URGENCY = ("matters", "inconclusive", "handled", "minor", "ok")


@dataclass(frozen=True, eq=False, kw_only=True)
class Independence(Verdict):
    parts: tuple[Part, ...] = ()  # the more urgent first
    obstacle: str = ""  # the error that a time or a group raised
    hints: Hints | None = None
    #: Where a curve is blamed, the verdict to turn to if no formula mends that curve.
    uncurved: "Independence | None" = None


def independence(
    audited: AuditedFit, measured: Measurements, dependence: Dependence, curved: bool
) -> Independence:
    serial, clusters, obstacle = dependence.serial, dependence.clusters, dependence.obstacle
    others = [other_groups(audited, shocks) for shocks in dependence.shocks]
    others += [lasting(audited, *found)] if (found := lasting_shocks(audited, measured)) else []
    parts: list[Part] = [*sorted(filter(None, others), key=_units_first)]
    parts += [over_time(audited, serial, clusters, curved)] if serial else []
    parts += [within_groups(audited, clusters, curved)] if clusters else []
    over_periods = audited.facts.vcov in ("HAC", "DK") and not audited.roles.unit
    if over_periods and not serial and all(part.status == "minor" for part in parts):
        return Independence("independence", "handled", "driscoll_kraay")
    if not serial and not clusters and all(part.status == "minor" for part in parts):
        told = None if obstacle else hints(audited, measured.columns)
        return Independence("independence", "not_checked", "none", obstacle=obstacle, hints=told)
    parts.sort(key=lambda part: _URGENCY.index(part.status))
    return Independence(
        "independence",
        parts[0].status,
        parts[0].case,
        {name: value for part in reversed(parts) for name, value in part.measures.items()},
        {name: test for part in parts for name, test in part.tests.items()},
        distinct(remedy for part in parts for remedy in part.remedies),
        parts[0].subject,
        stage=min(
            (p.stage for p in parts if p.status == parts[0].status), key=get_args(Stage).index
        ),
        parts=tuple(parts),
        uncurved=independence(audited, measured, dependence, False)
        if parts[0].case == "curve"
        else None,
        obstacle=obstacle,
    )


def _units_first(part: OtherGroups) -> tuple[float, float]:
    return -round(part.shocks.within, 9) if part.shocks else 0.0, -part.measures["se_ratio"]
