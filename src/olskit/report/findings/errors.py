"""The findings about the errors' size, in words: variance, influential rows and normality."""

import math

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.homoscedasticity import Homoscedasticity
from olskit.audit.checks.influence import WORTHWHILE_SHIFT, InfluentialRows
from olskit.audit.checks.normality import Normality
from olskit.errors import listing
from olskit.report.findings.phrases import (
    FEW_ROWS,
    WRONG_ERRORS,
    chance,
    change,
    compared,
    factor,
    named,
    percent,
)

CAUSES = {
    "curve": "the curve in the mean",
    "outliers": "a few outlying rows",
    "variance": "the changing variance",
    "log": "a response that is better taken in logarithms",
}


def homoscedasticity(found: Homoscedasticity, audit: Verdicts) -> str:
    measures, trace = found.measures, CAUSES.get(found.trace or "")
    cause, errors, costs = f"The errors' spread is not constant ({chance(measures['p'])}).", "", ""
    if not math.isnan(measures["se_ratio"]):
        size = compared(measures["se_ratio"])
        errors = f" The robust (HC3) standard error of `{found.worst}` is {size} the classical one."
    if found.drivers:
        cause = (
            f"The errors' spread changes with {named(found.drivers)} ({chance(found.pattern_p)}), "
            f"by a factor of about {factor(measures['spread_ratio'])} from calm rows to noisy ones."
        )
        if (gain := measures["wls_se_ratio"]) < 0.95:
            costs += f" Weighting would cut the standard errors by about {percent(1 - gain)}."
        if (noisy := measures["coverage_noisy"]) < 0.93:
            costs += (
                f" Classical 95% prediction intervals cover only {percent(noisy)} of the noisiest "
                "rows."
            )
    if found.by_breusch_pagan:
        p = chance(found.tests["breusch_pagan"].p)
        cause = f"The errors' spread is not constant (Breusch-Pagan, {p})"
        cause += f", mostly through {trace}." if trace else "."
    unbiased = f"though the estimates are not biased by it.{costs}"
    return {
        "allowed_for": f"{cause}{errors} This fit's {audit.facts.vcov} standard errors allow for "
        f"it.{costs}",
        "wrong_errors": f"{cause}{errors} {WRONG_ERRORS}, {unbiased}",
        "imprecise": f"{cause}{errors} Precision is lost, {unbiased}",
        "small": f"{cause} It costs the coefficients little.{errors}{costs}",
        "sampled": "Sampling weights make the rows' contributions uneven by design. This fit's "
        f"{audit.facts.vcov} standard errors allow for that, and for any change in the errors' "
        "spread. Weighting by the variance would change the population, so it is not offered.",
        "modelled": f"The variance model leaves no pattern in the weighted residuals.{errors}",
        "uncertain": f"No pattern in the errors' spread is certain.{errors} But that "
        + (f"may come from {trace}." if trace else "could be noise."),
        "clear": "No pattern in the errors' spread stands out from noise."
        + FEW_ROWS * (found.status != "minor")
        + errors,
    }[found.case]


def influence(found: InfluentialRows, audit: Verdicts) -> str:
    move, cause, alone = found.move, CAUSES.get(found.explained_by or ""), ""
    if found.resting:
        alone = (
            f" Without the rows of leverage 1, of which the first is {found.first_alone}, "
            f"{named(found.resting)} could hardly be estimated, if at all. Nothing in the data can "
            "check such a row."
        )
    if move is None:
        return f"There are too few rows to compare the fit with and without one.{alone}"
    they, them = ("those rows", "them") if found.rows[1:] else ("that row", "it")
    effect = (
        f"Without {listing(found.row_names, 5)}, `{move.name}` would go "
        f"{'roughly ' * found.approximate}{change(move)}, a move of {factor(move.shift)} standard "
        f"errors of the fit without {them}"
    )
    if (widening := found.measures["sigma_ratio"]) >= 1.1:
        effect += f", and the residual standard deviation would fall by {percent(1 - 1 / widening)}"
    damage = "The estimate" if move.shift >= WORTHWHILE_SHIFT else "The width of the intervals"
    text = {
        "explained": f"{effect}. But {cause} can explain {they}: mend that first.",
        "decisive": f"{effect}. {damage} rests on {they}, far from where the others point. Check "
        f"{them} for errors" + (f", though {cause} may be the cause." if cause else "."),
        "maybe_noise": f"{effect}. But noise, if its tails are a little heavy, could do as much.",
        "clear": f"No few rows decide the fit. {effect}.",
        "leverage_one": "",
    }[found.case]
    return (text + alone).strip()


def normality(found: Normality, audit: Verdicts) -> str:
    measures = found.measures
    low, high = percent(measures["coverage_lowest"]), percent(measures["coverage_highest"])
    text = f"Classical 95% prediction intervals cover {percent(measures['coverage'])} of the rows"
    text += "." if low == high else f", from {low} to {high} across the range of the fit."
    if found.shape == "skewed":
        text += (
            f" The errors are skewed ({measures['skewness']:.1f}): "
            f"{percent(measures['missed_above'])} of rows fall above their interval and "
            f"{percent(measures['missed_below'])} below, not 2.5% each."
        )
    elif found.shape == "heavy":
        kurtosis = measures["kurtosis"]
        text += f" The tails are heavy (kurtosis {kurtosis:,.1f}), so the misses can be large."
    if found.case in ("variance", "curve"):
        text += (
            f" {CAUSES[found.case].capitalize()} can explain the uneven coverage: mend that first."
        )
    elif found.case == "few_rows":
        text += " There are too few rows to judge the tails."
    if found.few_rows:
        return f"{text} Estimates do not need normal errors, but with so few rows p-values do."
    return f"{text} Estimates do not need normal errors, nor with this many rows do p-values."
