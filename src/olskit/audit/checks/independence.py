"""Are the errors uncorrelated? It takes a time or a group to ask: row order proves nothing."""

from dataclasses import replace

from olskit.audit.dependence import Dependence
from olskit.audit.findings import Finding
from olskit.audit.other_columns import hints
from olskit.audit.over_time import over_time
from olskit.audit.phrases import named
from olskit.audit.study import Study
from olskit.audit.within_groups import within_groups

_URGENCY = ("matters", "inconclusive", "handled", "minor")


def independence(study: Study, dependence: Dependence, bent: bool) -> Finding:
    serial, clusters = dependence.serial, dependence.clusters
    parts = [over_time(study, serial, clusters, bent)] if serial else []
    parts += [within_groups(study, clusters, bent)] if clusters else []
    if not parts:
        return _unchecked(study, dependence.obstacle)
    parts.sort(key=lambda part: _URGENCY.index(part.status))
    remedies = {remedy.code: remedy for part in parts for remedy in part.remedies}
    skipped = f" Not everything could be checked. {dependence.obstacle}" * bool(dependence.obstacle)
    return replace(
        parts[0],
        message=" ".join(part.message for part in parts) + skipped,
        measures={k: v for part in reversed(parts) for k, v in part.measures.items()},
        tests={name: test for part in parts for name, test in part.tests.items()},
        remedies=list(remedies.values()),
    )


def _unchecked(study: Study, obstacle: str) -> Finding:
    if study.vcov == "DK":
        message = (
            "This fit's Driscoll-Kraay errors allow for correlation across units and over time. "
            "Pass unit= to have it measured."
        )
        return Finding("independence", "handled", message)
    if obstacle:
        return Finding("independence", "not_checked", f"This could not be checked. {obstacle}")
    found = hints(study)
    message = (
        "The fit was given no time and no groups, and the order of the rows proves nothing. If "
        "rows are related, the standard errors can be several times too small."
    )
    if found.times:
        looks = "look like times" if found.times[1:] else "looks like a time"
        message += f" {named(found.times)} {looks}: pass time= to check."
    if found.groups:
        looks = "look like groups" if found.groups[1:] else "looks like a group"
        message += f" {named(found.groups)} {looks}: pass cluster= to check."
    if found.places:
        message += (
            f" {named(found.places)} may be a location: neighbours share shocks, so pass cluster= "
            "with a region."
        )
    if not found.places and not found.times and not found.groups:
        message += " Pass time= (or time=ok.ROW_ORDER) or cluster= to check."
    return Finding("independence", "not_checked", message)
