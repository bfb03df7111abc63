"""The findings about the model's terms, in words: linearity, exogeneity and collinearity."""

import math

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.exogeneity import STRONG_F, WEAK_F, Exogeneity
from olskit.audit.findings import SUGGESTIVE
from olskit.report.findings.phrases import (
    chance,
    factor,
    named,
    percent,
)


def exogeneity(found: Exogeneity, audit: Verdicts) -> str:
    if found.instrumented:
        return _instruments(found)
    text = (
        "Residuals are orthogonal to the regressors by construction, so nothing in them can show "
        "an omitted cause, reverse causation or error in a regressor."
    )
    if found.case == "sensitivity":
        to_doubt = found.measures["robustness_value_5pct"]
        text += (
            f" A confounder that explained {percent(found.measures['robustness_value'])} of what "
            f"is left of both `{found.subject}` and the response would bring that estimate to zero"
        )
        doubt = f", and {percent(to_doubt)} would end its classical significance at 5%."
        text += doubt if to_doubt else "."
    return (
        f"{text} Only design helps: randomise, measure the confounders, absorb fixed effects, or "
        "find an instrument for ok.iv()."
    )


def _instruments(found: Exogeneity) -> str:
    name, measures = found.subject, found.measures
    figure = f"the effective first-stage F of `{name}` is {factor(measures['effective_f'])}"
    safe = " Report fit.anderson_rubin(), which holds at any strength."
    if found.instrumented[1:]:
        conditional, safe = factor(measures[f"conditional_f[{name}]"]), ""
        figure += f", and its F given the other instrumented columns {conditional}"
    text = {
        "unknown": f"The instruments' strength for `{name}` cannot be estimated.",
        "weak": f"The instruments are weak: {figure}, below {WEAK_F:g}. The estimate is biased "
        f"toward least squares, and its interval is too narrow.{safe}",
        "doubtful": f"The instruments are of doubtful strength: {figure}, below {STRONG_F:g}."
        + safe,
        "strong": f"The instruments are strong: {figure}.",
    }[found.case]
    if not math.isnan(p := found.tests["wu_hausman"].p):
        verdict = "differs" if p < SUGGESTIVE else "does not clearly differ"
        text += f" The estimate {verdict} from least squares (Wu-Hausman, {chance(p)})."
    if (over := found.tests.get("overidentification")) and over.p < SUGGESTIVE:
        text += (
            f" The instruments disagree ({chance(over.p)}): one is invalid, or they measure "
            "different effects."
        )
    elif over and not math.isnan(over.p):
        text += f" The instruments agree ({chance(over.p)}), as they would if all shared a flaw."
    through = named(found.instrumented)
    return f"{text} No data can show that they affect the response only through {through}."
