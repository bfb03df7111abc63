"""The finding on collinearity, in words."""

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.collinearity import Collinearity
from olskit.errors import listing
from olskit.report.findings.phrases import factor, named


def message(found: Collinearity, audit: Verdicts) -> str:
    sentences = []
    if aliased := found.aliased:
        sentences.append(
            f"{named(aliased)} got no estimate, since some columns repeat others exactly: "
            f"{listing(aliased.values(), 3)}. No data can separate such effects, so the other "
            "columns involved carry the joint effect."
        )
    for each in found.dependencies:
        sentences.append(
            f"The interval of `{each.term}` is {_wider(each.vif)}, since it nearly repeats "
            f"{named(each.partners)}."
        )
    if found.also_high:
        sentences.append(f"The same goes for {named(found.also_high)}.")
    if found.dependencies:
        sentences.append(
            "Such coefficients are unstable one by one, and their standard errors say so. "
            "Predictions for rows like these are not harmed."
        )
    if found.case == "maybe_chance":
        sentences.append("With so many columns for so few rows, chance alone could do that.")
    elif found.case == "low":
        sentences.append(
            "The effects can be told apart. At worst, the interval of "
            f"`{found.worst}` is {_wider(found.measures['max_vif'])}."
        )
    elif found.case == "alone" and not aliased:
        sentences.append("There is no other term to be confused with.")
    if term := found.structural:
        sentences.append(
            f"`{term}` overlaps much with its own powers, products or levels, which is harmless."
        )
    if audit.facts.shrinkage and found.status == "handled":
        sentences.append(
            "The penalty steadies the estimates, but it cannot tell these effects apart."
        )
    return " ".join(sentences)


def _wider(vif: float) -> str:
    return f"{factor(vif**0.5)} times as wide as with unrelated columns"
