"""The findings on the errors' spread and shape, in words."""

import math

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.homoscedasticity import Homoscedasticity
from olskit.audit.checks.normality import Normality
from olskit.report.findings.phrases import (
    FEW_ROWS,
    WRONG_ERRORS,
    chance,
    compared,
    factor,
    named,
    percent,
)

TRACES = {"curve": "the curve in the mean", "outliers": "a few outlying rows"}
# Prediction intervals that hold less than this share of some rows are worth a sentence.
NOTABLE_COVERAGE = 0.93


def homoscedasticity(found: Homoscedasticity, audit: Verdicts) -> str:
    measures, trace, facts = found.measures, TRACES.get(found.trace or ""), audit.facts
    cause, errors, intervals = _uneven(found, trace), "", ""
    if facts.vcov == "classical" and not facts.shrinkage and not math.isnan(measures["se_ratio"]):
        errors = (
            f" A standard error for `{found.worst}` that allows for uneven spread is "
            f"{compared(measures['se_ratio'])} this fit's."
        )
    if facts.textbook_intervals and measures.get("coverage_noisy", 1) < NOTABLE_COVERAGE:
        intervals = (
            f" Its 95% prediction intervals hold only {percent(measures['coverage_noisy'])} of the "
            "noisiest rows."
        )
    if audit.by_key["response"].case == "logged":
        intervals += " Under a logarithm it biases effects on the mean, which Poisson mends."
    allowing = ["standard errors"] * (not facts.shrinkage)
    allowing += ["prediction intervals"] * (not facts.textbook_intervals)
    return {
        "allowed_for": f"This fit's {' and '.join(allowing)} allow for uneven spread, so only "
        f"some precision is lost. {cause}{intervals}",
        "wrong_errors": f"{WRONG_ERRORS}, though its estimates are not biased. "
        f"{cause}{errors}{intervals}",
        "imprecise": "The estimates are less precise than they could be, though not biased. "
        f"{cause}{errors}{intervals}",
        "small": f"Little is lost. {cause}{errors}{intervals}",
        "sampled": "This fit's standard errors allow for any change in the errors' spread, and for "
        "the sampling weights. Weighting by the spread would change the population, so it is not "
        "offered.",
        "modelled": f"This fit's weights leave no pattern in the errors' spread.{errors}",
        "uncertain": f"The standard errors may be off.{errors} But no pattern in the spread is "
        "certain, and that " + (f"may come from {trace}." if trace else "could be noise."),
        "clear": "No pattern in the errors' spread stands out from noise."
        + FEW_ROWS * (found.status != "ok"),
    }[found.case]


def _uneven(found: Homoscedasticity, trace: str | None) -> str:
    if found.by_breusch_pagan:
        text = f"The errors' spread is not constant ({chance(found.tests['breusch_pagan'].p)})"
        return text + (f", mostly through {trace}." if trace else ".")
    if not found.drivers:
        return f"The errors' spread is not constant ({chance(found.measures['p'])})."
    return (
        f"The errors' spread changes with {named(found.drivers)} ({chance(found.pattern_p)}), by a "
        f"factor of about {factor(found.measures['spread_ratio'])} from calm rows to noisy ones."
    )


def normality(found: Normality, audit: Verdicts) -> str:
    measures = found.measures
    low, high = percent(measures["coverage_lowest"]), percent(measures["coverage_highest"])
    held = f"{percent(measures['coverage'])} of the rows"
    held += "" if low == high else f", from {low} to {high} across the range of the fit"
    shape = {
        "skewed": f" The errors are lopsided: {percent(measures['missed_above'])} of rows fall "
        f"above such an interval and {percent(measures['missed_below'])} below, not 2.5% each.",
        "heavy": " Large errors are commoner than a bell curve allows.",
    }.get(found.shape or "", "")
    uneven = f"Prediction intervals are too narrow for some rows: the 95% ones hold {held}.{shape}"
    if found.case == "log":
        return (
            "The largest values have too much say in the slopes: the errors are far more regular "
            "as percentages than as amounts. Keep the response as it is only if effects on its "
            "mean, in its own units, are what you are after."
        )
    if found.case == "few_rows":
        return (
            "There are too few rows to judge the errors' shape. With so few, p-values and "
            "prediction intervals need it to be near a bell curve."
        )
    if found.status == "ok":
        return "The errors are near enough to a bell curve."
    if not audit.facts.textbook_intervals:
        text = (
            "This fit's prediction intervals follow the errors' own shape. A 95% one that assumed "
            f"a bell curve would hold {held}.{shape}"
        )
    else:
        text = {
            "poor": f"Prediction intervals mislead: the 95% ones hold {held}.{shape}",
            "variance": f"{uneven} The changing spread can explain that: mend it first.",
            "curve": f"{uneven} The curve in the mean can explain that: mend it first.",
            "uneven": uneven,
            "clear": f"Little is lost: 95% prediction intervals hold {held}.{shape}",
        }[found.case]
    if found.few_rows:
        return f"{text} Estimates do not need a bell curve, but with so few rows p-values do."
    return f"{text} Estimates and p-values do not need a bell curve, with this many rows."
