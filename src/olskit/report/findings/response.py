"""The findings about the kind of response, and about a GLM's link and family, in words."""

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.family import Calibration, Dispersion
from olskit.audit.checks.response import Response
from olskit.report.findings.phrases import chance, change, compared, factor, percent


def message(found: Response | Calibration, audit: Verdicts) -> str:
    if isinstance(found, Calibration):
        return _calibration(found)
    name, outcome = f"`{found.name}`", found.outcome
    if found.move is not None:
        return (
            f"These slopes describe a typical {name}, and not its mean, because the errors' spread "
            f"is uneven. For the mean, `{found.move.name}` would go roughly {change(found.move)}. "
            "A Poisson fit estimates that, and needs no counts."
        )
    if outcome is None:
        return f"{name} is not yes or no, a count, a share, or piled up at a limit."
    share = percent(outcome.at_limit)
    kind = {
        "binary": f"takes only two values ({share} of rows are {outcome.high:g}), so the fit "
        "predicts a chance",
        "count": "is a count" + f" ({share} of rows are 0)" * bool(outcome.at_limit),
        "share": "is a share, between 0 and 1",
        "pile": f"is piled up at {outcome.limit:g} ({share} of rows), so each slope blends leaving "
        "that limit with moving beyond it",
    }[outcome.kind]
    if found.status == "minor":
        return f"{name} {kind}. Its predictions stay well in range, so least squares serves."
    if not found.bends:
        return (
            f"The model does not suit single rows: {name} {kind}. For "
            f"{percent(found.measures['near_limit'])} of the rows, two typical errors either side "
            "of the prediction take in impossible values. The slopes still serve as average "
            "effects."
        )
    impossible = found.measures["impossible_predictions"]
    lead = "Predictions near the limit are biased"
    lead = f"{percent(impossible)} of the predictions are impossible" if impossible else lead
    text = (
        f"{lead}: {name} {kind}. Effects must shrink near a limit, and a straight line's do not. "
        "The slopes still serve as average effects."
    )
    if outcome.kind == "pile" and outcome.limit:
        text += " If the true values go past the limit, they are too flat: use a Tobit model."
    return text


def _calibration(found: Calibration) -> str:
    measures, p = found.measures, chance(found.measures["p"])
    if found.case == "clear":
        return f"Low and high predictions both come true on average, so the {found.link} link fits."
    said, seen = (
        percent(measures[key]) if found.chances else f"{measures[key]:,.4g}"
        for key in ("predicted", "observed")
    )
    size = "a little off" if found.status == "minor" else "off"
    text = (
        f"Some predictions are {size}: where the fit says {said}, the data averages {seen} ({p})."
    )
    if found.case == "curve":
        return f"{text} A missing curve can explain that: mend linearity first."
    return f"{text} The {found.link} link, which turns the terms into a mean, has the wrong shape."


def dispersion(found: Dispersion, audit: Verdicts) -> str:
    if found.case == "free":
        return "This family leaves the variance nothing to get wrong."
    if found.case == "clear":
        return "The response varies about as much as its family says."
    measures = found.measures
    seen = f"varies {factor(measures['dispersion'])} times as much as its family says"
    seen = f"The response {seen} ({chance(measures['p'])})"
    if found.status == "minor":
        return f"{seen}, which costs little."
    if found.status == "handled":
        return f"{seen}. This fit's standard errors allow for that."
    return (
        f"The standard errors and p-values are wrong. {seen}, so that of `{found.worst}` should be "
        f"{compared(measures['se_ratio'])} what it is. The estimates are not biased by it."
    )
