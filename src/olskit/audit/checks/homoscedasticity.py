"""Is the errors' variance constant? Judged by the standard errors, and the gain from weights."""

import numpy as np
from scipy import special

from olskit import api
from olskit.audit.dependence import Dependence
from olskit.audit.evidence import Evidence, Weighting
from olskit.audit.findings import Finding, Remedy, Status
from olskit.audit.linearity import log_remedy
from olskit.audit.measures import each, farthest
from olskit.audit.phrases import (
    CURVE,
    FEW_ROWS,
    WRONG_ERRORS,
    chance,
    compared,
    factor,
    named,
    percent,
)
from olskit.audit.study import LEVEL, SUGGESTIVE, TELLING_DF, WORTHWHILE_SE, WRONG_SE, Study
from olskit.audit.variance_drivers import VarianceFit
from olskit.formula.terms import term_text
from olskit.inference.covariance import UNDEFINED_SHARE
from olskit.inference.wald import chi_squared_test, f_test
from olskit.linalg.arrays import Vector

# The logarithm is offered if it leaves no more than this share of the pattern in the spread.
LEFT_BY_LOG = 0.2
# A normal variable's 10th and 90th percentiles are this many standard deviations apart.
DECILES = 2 * 1.2816
# Robust errors this many times the classical ones deserve a word, whatever the reason.
FAR_OFF = 1.33
WILD = 5.5  # studentised residuals


def homoscedasticity(
    study: Study, evidence: Evidence, dependence: Dependence, bent: bool
) -> Finding:
    sums, tests, cleaner = evidence.sums, evidence.variance_tests, evidence.cleaner
    known = np.where(evidence.leverages.alone > UNDEFINED_SHARE, np.nan, 1)
    # HC3 is what a user would turn to, but it errs high in small samples, and HC2 does not.
    ratios, fair = np.sqrt(sums["hc3"]) * known, np.sqrt(sums["hc2"]) * known
    worst = farthest(fair)
    wrong = bool(abs(np.log(fair[worst])) >= np.log(WRONG_SE))
    wrong &= not study.penalised  # such a fit has no tests or intervals to be wrong
    pattern = _pattern_p(evidence.variance, dependence)
    p = min(pattern, _aligned_p(sums, fair, dependence))
    measures = {"se_ratio": float(ratios[worst]), "p": p} | each("se_ratio", study.names, ratios)
    subject, errors = study.names[worst], ""
    if not np.isnan(ratios[worst]):
        size = compared(ratios[worst])
        errors = f" The robust (HC3) standard error of `{subject}` is {size} the classical one."
    cause, costs = f"The errors' spread is not constant ({chance(p)}).", ""
    if evidence.variance is not None and evidence.weighting is not None:
        measures |= _weighting(evidence.variance, evidence.weighting, known)
        if pattern <= p or pattern < LEVEL:
            cause, costs = _words(evidence.variance, measures, pattern)
            subject = study.fit.names[evidence.variance.drivers[0].variable.positions[0]]
    gain, robust = measures.get("wls_se_ratio", 1.0), study.vcov != "classical"
    certain, material = p < LEVEL, wrong or gain <= WORTHWHILE_SE
    trace = CURVE if bent else "a few outlying rows"
    usual = tests["breusch_pagan"]
    seen = wrong and chi_squared_test(usual.statistic / dependence.of_squares, usual.df).p < LEVEL
    excused = bent or (_has_wild_rows(evidence) and p >= SUGGESTIVE)
    if seen and not certain and (robust or not excused):
        certain, cause = (
            True,
            f"The errors' spread is not constant (Breusch-Pagan, {chance(usual.p)})",
        )
        cause += f", mostly through {trace}." if bent or cleaner.outliers else "."
    status: Status
    if certain and material and robust:
        status = "handled"
        message = f"{cause}{errors} This fit's {study.vcov} standard errors allow for it.{costs}"
    elif certain and material:
        status = "matters"
        damage = WRONG_ERRORS if wrong else "Precision is lost"
        message = f"{cause}{errors} {damage}, though the estimates are not biased by it.{costs}"
    elif certain:
        status, message = "minor", f"{cause} It costs the coefficients little.{errors}{costs}"
    elif study.estimate.variance is not None:
        status = "handled"
        message = f"The variance model leaves no pattern in the weighted residuals.{errors}"
    elif wrong and not robust and (seen or p < SUGGESTIVE or fair[worst] > FAR_OFF):
        status = "inconclusive"
        reason = f"may come from {trace}" if bent or cleaner.outliers else "could be noise"
        message = f"No pattern in the errors' spread is certain.{errors} But that {reason}."
    else:
        status = "minor" if study.df >= TELLING_DF else "inconclusive"
        message = "No pattern in the errors' spread stands out from noise."
        message += FEW_ROWS * (status != "minor") + errors
    remedies = _remedies(study, evidence, gain) if pattern < LEVEL else []
    if not robust and not study.penalised and (certain or (wrong and status == "inconclusive")):
        kind = "HC1" if len(study.estimate.effects) > 1 or study.estimate.instruments else "HC3"
        mend = study.with_vcov("Use standard errors that hold whatever the variances.", kind)
        remedies.insert(0 if wrong else len(remedies), mend)
    blamed = subject if remedies or certain else None
    return Finding("homoscedasticity", status, message, measures, tests, remedies, blamed)


def _has_wild_rows(evidence: Evidence) -> bool:
    """Outliers that are too far out to be merely the noisy end of the data."""
    outliers = evidence.cleaner.outliers
    return outliers is not None and abs(outliers.t).max() >= WILD


def _weighting(variance: VarianceFit, weighting: Weighting, known: Vector) -> dict[str, float]:
    gains = weighting.se_ratio[np.isfinite(weighting.se_ratio * known)]
    return {
        "wls_se_ratio": float(np.median(gains)) if len(gains) else 1.0,
        "spread_ratio": float(np.exp(variance.sd * DECILES / 2)),
        "coverage_calm": float(weighting.coverage[0]),
        "coverage_noisy": float(weighting.coverage[1]),
    }


def _words(variance: VarianceFit, measures: dict[str, float], p: float) -> tuple[str, str]:
    """The cause, and what it costs besides the standard errors."""
    drivers = named(driver.variable.node.label for driver in variance.drivers)
    cause = (
        f"The errors' spread changes with {drivers} ({chance(p)}), by a factor of about "
        f"{factor(measures['spread_ratio'])} from calm rows to noisy ones."
    )
    gain, noisy, costs = measures["wls_se_ratio"], measures["coverage_noisy"], ""
    if gain < 0.95:
        costs += f" Weighting would cut the standard errors by about {percent(1 - gain)}."
    if noisy < 0.93:
        costs += f" 95% prediction intervals cover only {percent(noisy)} of the noisiest rows."
    return cause, costs


def _pattern_p(variance: VarianceFit | None, dependence: Dependence) -> float:
    if variance is None:
        return 1.0
    test, discount = variance.test, dependence.of_squares
    p = f_test(test.statistic / discount, test.df, test.df_resid / discount).p
    return min(1.0, p * variance.searched)


def _aligned_p(sums: dict[str, Vector], ratios: Vector, dependence: Dependence) -> float:
    """That a classical standard error is too small, whatever the form of the variance.

    The sum is divided by the root of its own squares, so a few rows cannot make it large.
    """
    z = sums["aligned"] / np.sqrt(sums["aligned_squares"] * dependence.of_squares)
    z = np.where((ratios > 1) & np.isfinite(z), z, 0)
    return min(1.0, float(2 * len(z) * special.ndtr(-z.max())))


def _remedies(study: Study, evidence: Evidence, gain: float) -> list[Remedy]:
    variance, logged, remedies = evidence.variance, evidence.curves.logged, []
    assert variance is not None
    if study.ordinary:
        before = study.estimate.variance
        terms = [term_text(term) for term in before.design.formula.terms] if before else []
        terms = list(dict.fromkeys(terms + [driver.text for driver in variance.drivers]))
        description = (
            "Weight the rows by a model of their variance (feasible WLS): prediction intervals "
            "follow the spread"
        )
        description += f", and standard errors fall by about {percent(1 - gain)}" * (gain < 0.95)
        description += ". This drops the penalty" * study.penalised
        robust = {"vcov": "HC3"} if study.vcov == "classical" else {}
        model = " + ".join(terms)
        remedies.append(study.refit(description + ".", estimator=api.gls, variance=model, **robust))
    if logged is not None and variance.left_by_log <= LEFT_BY_LOG and logged.advantage > 0:
        # Weights keep the coefficients' meaning, and so come first unless the mean bends too.
        remedies.insert(
            0 if evidence.cleaner.bend and logged.simpler else len(remedies),
            log_remedy(study, evidence),
        )
    return remedies
