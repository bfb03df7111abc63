"""Are the errors uncorrelated? It takes a time or a group to ask: row order proves nothing."""

from dataclasses import dataclass

from olskit.audit.audited import AuditedFit
from olskit.audit.checks.over_time import OverTime, over_time
from olskit.audit.checks.within_groups import WithinGroups, within_groups
from olskit.audit.findings import Verdict
from olskit.audit.measurements.dependence import Dependence
from olskit.audit.measurements.other_columns import Hints, hints
from olskit.audit.remedies.change import distinct

_URGENCY = ("matters", "inconclusive", "handled", "minor")


@dataclass(frozen=True, eq=False, kw_only=True)
class Independence(Verdict):
    parts: tuple[OverTime | WithinGroups, ...] = ()  # the more urgent first
    obstacle: str = ""  # the error that a time or a group raised
    hints: Hints | None = None


def independence(audited: AuditedFit, dependence: Dependence, curved: bool) -> Independence:
    serial, clusters, obstacle = dependence.serial, dependence.clusters, dependence.obstacle
    parts: list[OverTime | WithinGroups] = []
    parts += [over_time(audited, serial, clusters, curved)] if serial else []
    parts += [within_groups(audited, clusters, curved)] if clusters else []
    if not parts and audited.facts.vcov == "DK":
        return Independence("independence", "handled", "driscoll_kraay")
    if not parts:
        found = None if obstacle else hints(audited)
        return Independence("independence", "not_checked", "none", obstacle=obstacle, hints=found)
    parts.sort(key=lambda part: _URGENCY.index(part.status))
    return Independence(
        "independence",
        parts[0].status,
        parts[0].case,
        {name: value for part in reversed(parts) for name, value in part.measures.items()},
        {name: test for part in parts for name, test in part.tests.items()},
        distinct(remedy for part in parts for remedy in part.remedies),
        parts[0].subject,
        parts=tuple(parts),
        obstacle=obstacle,
    )
