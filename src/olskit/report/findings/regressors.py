"""The findings about the model's terms, in words: linearity, exogeneity and collinearity."""

import math

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.collinearity import Collinearity
from olskit.audit.checks.exogeneity import STRONG_F, WEAK_F, Exogeneity
from olskit.audit.checks.linearity import Linearity
from olskit.audit.findings import SUGGESTIVE
from olskit.audit.measurements.structural import HIGH_VIF
from olskit.errors import listing
from olskit.report.findings.phrases import (
    FEW_ROWS,
    chance,
    change,
    factor,
    named,
    new_terms,
    percent,
)


def linearity(found: Linearity, audit: Verdicts) -> str:
    best, move, reset = found.best, found.move, chance(found.powers.p)
    if best is None or move is None:
        return {
            "few_rows": "There are too few rows to try a curve or an interaction.",
            "no_terms": "No term can bend, and there is no interaction left to try.",
            "only_reset": f"Instrumented columns are tried only by RESET ({reset}).",
        }[found.case]
    what, p = new_terms(best.curve.curved, best.curve.crossed), chance(found.measures["p"])
    cost = f"cut the leave-one-out squared error by {percent(max(best.gain, 0))}"
    if move.shift >= 0.5:
        cost += f", and move `{move.name}` {change(move)} ({move.shift:.1f} standard errors)"
    effect = f"Allowing for {what} would {cost}"
    return {
        "random_walk": f"{effect}, but errors that wander like a random walk trace such curves by "
        "chance. Mend independence first, and audit again.",
        "outliers": f"{effect}, but the evidence for it is in a few outlying rows. See influence.",
        "curved": f"The mean is not linear in these terms ({p}). {effect}. As they stand, the "
        "slopes are averages over this sample's range, and predictions are biased in parts of it.",
        "fit_curves": f"The response curves with the fit as a whole (robust RESET, {reset}), so "
        "predictions are biased in parts of the range. Powers of the fit would cut the "
        f"leave-one-out squared error by {percent(found.powers.gain)}. No one term is to blame.",
        "maybe_noise": f"{effect}, but that could be noise ({p}).",
        "small": f"There is evidence of {what} ({p}), but allowing for it would only {cost}.",
        "outside_focus": f"There is {what} ({p}), and allowing for it would {cost}. That matters "
        f"for prediction, but leaves {named(audit.focus)} much as it is.",
        "clear": f"No curve or interaction, of {found.tried} tried, stands out from noise."
        + FEW_ROWS * (found.status != "minor"),
    }[found.case]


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


def collinearity(found: Collinearity, audit: Verdicts) -> str:
    sentences = []
    if aliased := found.aliased:
        sentences.append(
            f"Exactly dependent: {listing(aliased.values(), 3)}. No data can separate such "
            f"effects, so {named(aliased)} got no estimate, and the other columns involved "
            "carry the joint effect."
        )
    for each in found.dependencies:
        kind = "VIF" if each.columns == 1 else "generalised VIF for each column"
        sentences.append(
            f"`{each.term}` is nearly determined by {named(each.partners)}: its {kind} is "
            f"{factor(each.vif)}, so its interval is {_wider(each.vif)}"
        )
    if found.also_high:
        sentences.append(f"The VIF is also above {HIGH_VIF:g} for {named(found.also_high)}.")
    if found.dependencies:
        sentences.append(
            "Such coefficients are unstable one by one, though unbiased, and their standard errors "
            "say so. Predictions for rows like these are not harmed."
        )
    if found.case == "maybe_chance":
        sentences.append("With so many columns for so few rows, chance alone could do that.")
    elif found.case == "low":
        vif = found.measures["max_vif"]
        sentences.append(
            f"The largest VIF{' that is not by construction' * found.has_relatives} is "
            f"{factor(vif)}, for `{found.worst}`, whose interval is {_wider(vif)}"
        )
    elif found.case == "alone" and not aliased:
        sentences.append("There is no other term to be confused with.")
    if term := found.structural:
        sentences.append(
            f"`{term}` has a VIF of {factor(found.measures[f'vif[{term}]'])} only through its own "
            "powers, products or dummies, which is harmless."
        )
    if audit.facts.shrinkage and found.status != "minor":
        sentences.append(
            "The penalty steadies the estimates, but it cannot tell these effects apart."
        )
    return " ".join(sentences)


def _wider(vif: float) -> str:
    return f"{factor(vif**0.5)} times as wide as with unrelated columns."
