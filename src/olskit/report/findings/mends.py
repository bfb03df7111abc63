"""Remedies that change the estimator, or add what the model left out, in words."""

from olskit.audit.remedies.change import Change
from olskit.report.findings.phrases import named


def advice(change: Change) -> str:
    about = named(change.about)
    return {
        "logit": "Fit a logit, whose predictions stay between 0 and 1. " + _units(change),
        "poisson": "Fit a Poisson model, whose predictions stay above 0 and whose slopes measure "
        "changes in per cent. Its standard errors hold whatever the spread.",
        "poisson_for_log": "Fit a Poisson model to the response itself, for effects on its mean.",
        "negative_binomial": "Fit a negative binomial model, which expects the extra spread.",
        "link": f"Use the {change.options.get('link')} link.",
        "robust_fit": "Use a robust fit, which follows the bulk of the rows and gives far ones no "
        "weight.",
        "drop_codes": f"Leave out the rows where {about} holds the code, or mark it as missing in "
        "the data.",
        "add_column": f"Add {about}, so that the other slopes hold it fixed.",
        "absorb": f"Give each {about} its own level, so that slopes compare rows within one.",
        "add_season": f"Add a level for {change.about[0] if change.about else ''}.",
        "add_break": f"Allow for a change at {change.about[0] if change.about else ''}.",
    }[change.kind]


def _units(logit: Change) -> str:
    if not logit.about:
        return "Its effects() are in the response's own units."
    recoded = f"Its predictions and effects() are for the chance that {named(logit.about)}"
    if logit.response_unit == 1:
        return f"{recoded}."
    return f"{recoded}: multiply effects by {logit.response_unit:.6g} for the response's own units."
