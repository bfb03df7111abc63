"""The finding about correlated errors, in words."""

import math

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.independence import Independence
from olskit.audit.checks.over_time import OverTime
from olskit.audit.checks.within_groups import WithinGroups
from olskit.audit.input import ModelFacts
from olskit.audit.measurements.other_columns import Hints
from olskit.report.findings.phrases import WRONG_ERRORS, chance, compared, factor, named, percent


def independence(found: Independence, audit: Verdicts) -> str:
    if found.case == "driscoll_kraay":
        return (
            "This fit's Driscoll-Kraay errors allow for correlation across units and over time. "
            "Pass unit= to have it measured."
        )
    if found.hints:
        return _unchecked(found.hints)
    if not found.parts:
        return f"This could not be checked. {found.obstacle}"
    parts = (
        _over_time(part, audit.facts)
        if isinstance(part, OverTime)
        else _within_groups(part, audit.facts)
        for part in found.parts
    )
    skipped = f" Not everything could be checked. {found.obstacle}" if found.obstacle else ""
    return " ".join(parts) + skipped


def _over_time(found: OverTime, facts: ModelFacts) -> str:
    measures, gain = found.measures, found.measures["gls_se_ratio"]
    seen = (
        f"The {'whitened ' * facts.whitened}residuals have an autocorrelation of "
        f"{measures['autocorrelation']:.2f} at lag 1 ({chance(measures['p'])})."
    )
    size = compared(measures["hac_ratio"])
    cost = f" The HAC standard error of `{found.subject}` is {size} one that ignores lags."
    cost += f" AR errors would cut standard errors by about {percent(1 - gain)}." * (gain < 0.9)
    wrong = "Classical standard errors would be wrong" if facts.shrinkage else WRONG_ERRORS
    unbiased = "The estimates are not biased by it"
    unbiased += ", unless through the lagged response." if found.dynamic else "."
    text = {
        "curve": f"{seen} But little is left once the curve is fitted: mend linearity first.",
        "unit_root": f"{seen} They cannot be told from a random walk (Dickey-Fuller t = "
        f"{measures['dickey_fuller']:.2f}): with such a unit root the regression may be spurious. "
        "Unrelated trending series give a high R² and large t values, and no standard error, "
        "HAC included, mends that.",
        "allowed_for": f"{seen}{cost} This fit's {facts.vcov} standard errors allow for it.",
        "wrong_errors": f"{seen}{cost} {wrong}. {unbiased}",
        "imprecise": f"{seen}{cost} Precision is lost. {unbiased}",
        "modelled": f"The AR({len(facts.error_lags)}) errors leave little correlation. {seen}",
        "maybe_noise": f"{seen}{cost} That could be noise.",
        "small": f"{seen} It costs the coefficients little.{cost}",
        "clear": f"No correlation over time stands out from noise. {seen}",
    }[found.case]
    if found.case == "modelled" and facts.near_unit_root:
        text += " They are close to a unit root, so the fit is nearly one of differences."
    if found.case in ("allowed_for", "modelled") and found.status == "matters":
        text += " But with the lagged response as a regressor, it biases the estimates too."
    return text


def _within_groups(found: WithinGroups, facts: ModelFacts) -> str:
    measures, ratio = found.measures, found.measures["cluster_ratio"]
    size = f"is {compared(ratio)} the unclustered one"
    allowed = f" This fit's {facts.vcov} standard errors allow for it."
    verdict = {
        "clear": "",
        "maybe_noise": " That could be noise.",
        "curve": " But little of that is left once the curve is fitted: mend linearity first.",
        "unclustered": " This fit does not cluster, so its intervals "
        f"{'are' if found.status == 'matters' else 'may be'} too narrow.",
        "clustered": allowed,
        "one_cluster": f" `{found.subject}` rests on one group, whose own shock no clustered error "
        "can see, so its interval is far too narrow. It needs more such groups, or a permutation "
        "test.",
        "too_narrow": f"{allowed} But so few groups carry `{found.subject}` that its interval "
        f"should be about {factor(measures.get('few_clusters_widening', 1))} times as wide.",
        "few_clusters": f"{allowed} But with so few groups, they are themselves rough guesses.",
    }[found.case]
    return (
        f"Clustered by {named(found.labels)} ({measures['clusters']:,} groups, effectively "
        f"{measures['effective_clusters']:,.0f}), the standard error of `{found.worst}` "
        f"{'cannot be estimated' if math.isnan(ratio) else size}.{verdict}"
    )


def _unchecked(found: Hints) -> str:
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
    return message
