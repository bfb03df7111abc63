"""The finding about correlated errors, in words."""

import math

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.independence import Independence, Part
from olskit.audit.checks.other_groups import OtherGroups
from olskit.audit.checks.over_time import OverTime
from olskit.audit.checks.within_groups import WithinGroups
from olskit.audit.findings import LEVEL, SUGGESTIVE
from olskit.audit.input import ModelFacts
from olskit.audit.measurements.other_columns import Hints
from olskit.report.findings.phrases import WRONG_ERRORS, chance, compared, factor, named, percent
from olskit.report.findings.remedies import SAME_ERROR

ALLOWED = "This fit's standard errors allow for that."


def independence(found: Independence, audit: Verdicts) -> str:
    if found.case == "driscoll_kraay":
        return (
            "This fit's standard errors allow for lasting shocks that a period's rows share. "
            "Pass unit= to have shocks to a unit allowed for and measured."
        )
    if found.hints:
        return _unchecked(found.hints)
    if not found.parts:
        return f"This could not be checked. {found.obstacle}"
    # Beside a fault, that something else is in order would only read as a contradiction.
    grave = found.status in ("matters", "inconclusive")
    parts = [p for p in found.parts if not grave or p.status in ("matters", "inconclusive")]
    skipped = f" Not everything could be checked. {found.obstacle}" if found.obstacle else ""
    return " ".join(_part(part, audit.facts) for part in parts) + skipped


def _part(part: Part, facts: ModelFacts) -> str:
    if isinstance(part, OverTime):
        return _over_time(part, facts)
    return _other_groups(part) if isinstance(part, OtherGroups) else _within_groups(part)


def _over_time(found: OverTime, facts: ModelFacts) -> str:
    measures, gain = found.measures, found.measures["gls_se_ratio"]
    rho, p = measures["autocorrelation"], chance(measures["p"])
    seen = (
        f"Each error{', after the fit allows for its past,' * facts.whitened} has a correlation of "
        f"{rho:.2f} with the one before"
    )
    first = found.tests.get("durbin_watson")
    further = first and measures["p"] < LEVEL and SUGGESTIVE < first.p < 1 - SUGGESTIVE
    seen += f", but is related to earlier ones ({p})." if further else f" ({p})."
    size = compared(measures["hac_ratio"])
    cost = f" A rough standard error for `{found.subject}` is {size} one that ignores it."
    cost *= abs(measures["hac_ratio"] - 1) >= SAME_ERROR
    lost = f" Modelling it would cut standard errors by about {percent(1 - gain)}." * (gain < 0.9)
    wrong = "Classical standard errors would be wrong" if facts.shrinkage else WRONG_ERRORS
    unbiased = "The estimates are not biased by it"
    unbiased += ", unless through the lagged response." if found.dynamic else "."
    text = {
        "curve": f"{seen} But little is left once the curve is fitted: mend linearity first.",
        "unit_root": "The relation may be spurious. The errors wander without coming back, as a "
        "random walk does (a unit root), and so does a regressor. Unrelated series of that kind "
        f"give a high R² and small p-values, and no standard error mends that. {seen}",
        "few_lags": f"{wrong}, since lags= is too small. {seen}{cost}",
        "allowed_for": f"{seen}{cost} {ALLOWED}{lost}",
        "wrong_errors": f"{wrong}. {seen}{cost} {unbiased}",
        "imprecise": f"Precision is lost. {seen}{lost} {unbiased}",
        "modelled": f"The AR({len(facts.error_lags)}) errors leave little correlation. {seen}",
        "maybe_noise": f"{seen}{cost} That could be noise.",
        "small": f"{seen} It costs the coefficients little.",
        "clear": f"No correlation over time stands out from noise. {seen}",
    }[found.case]
    if found.case == "modelled" and facts.near_unit_root:
        text += " They are close to a random walk, so the fit is nearly one of differences."
    if found.case in ("allowed_for", "modelled") and found.status == "matters":
        text = f"The estimates are biased, since the lagged response is a regressor. {seen}"
    elif found.overlapping and found.case != "unit_root":
        text += (
            " A regressor is part of earlier rows' errors, as when horizons overlap, so modelling "
            "the correlation would bias it."
        )
    return text


def _within_groups(found: WithinGroups) -> str:
    measures, ratio = found.measures, found.measures["cluster_ratio"]
    size = f"is {compared(ratio)} one that takes them as independent"
    lead, verdict = {
        "clear": ("", ""),
        "maybe_noise": ("", " That could be noise."),
        "curve": (
            "",
            " But little of that is left once the curve is fitted: mend linearity first.",
        ),
        "unclustered": (
            f"The intervals {'are' if found.status == 'matters' else 'may be'} too narrow. ",
            "",
        ),
        "clustered": ("", f" {ALLOWED}"),
        "one_cluster": (
            f"The interval of `{found.subject}` is far too narrow: it rests on one group, whose "
            "own luck no standard error can see. It needs more such groups, or fit.placebo(). ",
            "",
        ),
        "too_narrow": (
            f"So few groups carry `{found.subject}` that its interval should be about "
            f"{factor(measures.get('few_clusters_widening', 1))} times as wide. ",
            "",
        ),
        "few_clusters": ("With so few groups, these standard errors are rough guesses. ", ""),
    }[found.case]
    return (
        f"{lead}If rows of one {named(found.labels)} may be related ({measures['clusters']:,} "
        f"groups, worth {measures['effective_clusters']:,.0f} of equal size), the standard error "
        f"of `{found.worst}` {'cannot be estimated' if math.isnan(ratio) else size}.{verdict}"
    )


def _other_groups(found: OtherGroups) -> str:
    shocks, p = found.shocks, chance(found.measures["p"])
    lead = f"The intervals {'are' if found.status == 'matters' else 'may be'} too narrow."
    if shocks is None:
        return (
            f"{lead} Shocks to a period last into the next ({p}), which clusters do not allow for."
        )
    seen = f"Rows with the same `{shocks.name}` ({shocks.count:,} groups) share their errors ({p})"
    if found.case == "cheap":
        return f"{seen}, but that leaves the standard errors much as they are."
    if found.case == "lucky":
        return f"{lead} {seen} and a regressor, and this fit does not allow for it."
    if found.case == "averages":
        return f"The intervals of averages are too narrow, though the slopes' hold. {seen}."
    if found.case == "cancels":
        lead = "The slopes' intervals are too wide, and those of averages too narrow."
    size = compared(found.measures["se_ratio"])
    rough = f"A rough standard error for `{found.subject}` that allows for it"
    return f"{lead} {seen}. {rough} is {size} this fit's."


def _unchecked(found: Hints) -> str:
    message = (
        "If rows are related, the standard errors can be several times too small. The fit was "
        "given no time and no groups, and the order of the rows proves nothing."
    )
    if found.times:
        looks = "look like times" if found.times[1:] else "looks like a time"
        message += f" {named(found.times)} {looks}: pass time= to check."
    if found.groups:
        looks = "look like groups" if found.groups[1:] else "looks like a group"
        message += f" {named(found.groups)} {looks}: pass cluster= to allow for that."
    if found.places:
        message += (
            f" {named(found.places)} may be a location: neighbours share shocks, so pass cluster= "
            "with a region."
        )
    if not found.places and not found.times and not found.groups:
        message += " Pass time= or cluster= to check."
    return message
