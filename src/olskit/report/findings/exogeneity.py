"""The finding about exogeneity, and about designs that are known to be biased, in words."""

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.exogeneity import STRONG_F, WEAK_F, Exogeneity
from olskit.audit.findings import SUGGESTIVE
from olskit.report.findings.phrases import chance, change, factor, named, percent


def message(found: Exogeneity, audit: Verdicts) -> str:
    if found.instrumented:
        return _instruments(found)
    if found.case == "staggered":
        return _staggered(found)
    if found.move is not None:
        return (
            f"`{found.subject}` is biased downward, and other slopes with it: without the bias it "
            f"would go roughly {change(found.move)}. This is a short panel, of about "
            f"{found.measures['periods']:.0f} periods, so each unit's effect soaks up part of the "
            "lagged response (Nickell bias). More units do not help. Drop the lag, or instrument "
            "its difference by the second lag."
        )
    text = "No data can rule out a hidden cause."
    if found.case == "sensitivity":
        share = percent(found.measures["robustness_value"])
        text += (
            f" One that explained {share} of what is left of `{found.subject}` and of the response "
            "would erase that effect."
        )
    return text


def _staggered(found: Exogeneity) -> str:
    move = found.move
    assert move is not None
    text = (
        f"`{move.name}` comes on at different times (staggered adoption), so units that were "
        "treated early serve as controls for later ones. If the effect changes over time, that "
        "biases it, even in sign."
    )
    if not move.shift >= 0:
        return f"{text} Compare each group of adopters with untreated rows alone."
    if found.status == "minor":
        return f"{text} Here it does not: against untreated rows alone it goes {change(move)}."
    return (
        f"The estimate is not the average effect of the treatment. {text} Against untreated rows "
        f"alone it goes {change(move)}. Estimate each group of adopters in that way."
    )


def _instruments(found: Exogeneity) -> str:
    name, measures = found.subject, found.measures
    figure = f"their strength for `{name}` (first-stage F) is {factor(measures['effective_f'])}"
    safe = " Report fit.anderson_rubin(), which holds at any strength."
    if found.instrumented[1:]:
        conditional, safe = factor(measures[f"conditional_f[{name}]"]), ""
        figure += f", and {conditional} given the other instrumented columns"
    text = {
        "unknown": f"The instruments' strength for `{name}` cannot be estimated.",
        "weak": f"The instruments are weak, so the estimate is biased toward least squares and its "
        f"interval is too narrow: {figure}, below {WEAK_F:g}.{safe}",
        "doubtful": f"The instruments may be weak: {figure}, below {STRONG_F:g}.{safe}",
        "strong": f"The instruments are strong: {figure}.",
    }[found.case]
    if (over := found.tests.get("overidentification")) and over.p < SUGGESTIVE:
        text += (
            f" They disagree ({chance(over.p)}): one is invalid, or they measure different effects."
        )
    return f"{text} No data can show that they act only through {named(found.instrumented)}."
