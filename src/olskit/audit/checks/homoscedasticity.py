"""Is the errors' variance constant? Judged by the standard errors, and by how far it changes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import (
    LEVEL,
    SUGGESTIVE,
    TELLING_DF,
    WORTHWHILE_SE,
    WRONG_SE,
    Status,
    Verdict,
    each,
    farthest,
)
from olskit.audit.measurements.dependence import Dependence
from olskit.audit.measurements.passes import Measurements, TrialSums
from olskit.audit.measurements.variance_drivers import VarianceFit
from olskit.audit.remedies.change import Change, by_gls, robust_errors
from olskit.audit.remedies.mean import log_response
from olskit.errors import public_name
from olskit.inference.covariance import UNDEFINED_SHARE
from olskit.inference.wald import chi_squared_test, f_test
from olskit.linalg.arrays import Vector

# The logarithm is offered if it leaves no more than this share of the pattern in the spread.
LEFT_BY_LOG = 0.2
# Where the noisy rows' spread is this many times the calm rows', one width of prediction interval
# suits neither, and weights have about 15% of the standard errors to gain.
UNEVEN = 2.0
# A normal variable's 10th and 90th percentiles are this many standard deviations apart.
DECILES = 2 * 1.2816
# Robust errors this many times the classical ones deserve a word, whatever the reason.
FAR_OFF = 1.33
WILD = 5.5  # studentised residuals


@dataclass(frozen=True, eq=False, kw_only=True)
class Homoscedasticity(Verdict):
    worst: str  # the coefficient whose standard error is farthest off
    drivers: tuple[str, ...]  # the variables that the spread follows, if they are the evidence
    pattern_p: float  # of those
    by_breusch_pagan: bool  # that test alone made it certain
    trace: str | None  # the other fault that may have left the pattern


def homoscedasticity(
    audited: AuditedFit, measured: Measurements, dependence: Dependence, curved: bool
) -> Homoscedasticity:
    sums, tests, facts = measured.sums, measured.variance_tests, audited.facts
    known = np.where(measured.leverages.alone > UNDEFINED_SHARE, np.nan, 1)
    # HC3 is what a user would turn to, but it errs high in small samples, and HC2 does not.
    ratios, fair = np.sqrt(sums.hc3) * known, np.sqrt(sums.hc2) * known
    worst = farthest(fair)
    wrong = bool(abs(np.log(fair[worst])) >= np.log(WRONG_SE))
    wrong &= not facts.shrinkage  # such a fit has no tests or intervals to be wrong
    pattern = _pattern_p(measured.variance, dependence)
    p = min(pattern, _aligned_p(sums, fair, dependence))
    measures = {"se_ratio": float(ratios[worst]), "p": p} | each("se_ratio", audited.names, ratios)
    subject, drivers = audited.names[worst], list[str]()
    if (variance := measured.variance) is not None and measured.weighting is not None:
        calm, noisy = measured.weighting.coverage.tolist()
        spread = float(np.exp(variance.sd * DECILES / 2))
        measures |= {"spread_ratio": spread, "coverage_calm": calm, "coverage_noisy": noisy}
        if pattern <= p or pattern < LEVEL:
            drivers = [driver.variable.node.label for driver in variance.drivers]
            subject = audited.regression.solution.names[variance.drivers[0].variable.positions[0]]
    uneven, robust = measures.get("spread_ratio", 1.0) >= UNEVEN, facts.vcov != "classical"
    robust |= bool(facts.shrinkage) and not facts.textbook_intervals
    usual = tests["breusch_pagan"]
    seen = wrong and chi_squared_test(usual.statistic / dependence.of_squares, usual.df).p < LEVEL
    excused = curved or (_has_wild_rows(measured) and p >= SUGGESTIVE)
    by_breusch_pagan = seen and not p < LEVEL and (robust or not excused)
    certain, material = p < LEVEL or by_breusch_pagan, wrong or uneven
    status: Status
    if audited.roles.sampling:  # the weighted residuals are uneven by design, and must stay so
        status, case = "handled", "sampled"
    elif certain and material and robust:
        status, case = "handled", "allowed_for"
    elif certain and material:
        status, case = "matters", "wrong_errors" if wrong else "imprecise"
    elif certain:
        status, case = "minor", "small"
    elif facts.weights_rows:
        status, case = "handled", "modelled"
    elif wrong and not robust and (seen or p < SUGGESTIVE or fair[worst] > FAR_OFF):
        status, case = "inconclusive", "uncertain"
    else:
        status, case = "ok" if audited.df >= TELLING_DF else "inconclusive", "clear"
    remedies = _remedies(audited, measured, material) if pattern < LEVEL else []
    if not robust and not facts.shrinkage and (certain or (wrong and status == "inconclusive")):
        remedies.insert(0 if wrong else len(remedies), robust_errors(facts))
    return Homoscedasticity(
        "homoscedasticity",
        status,
        case,
        measures,
        tests,
        remedies,
        subject if remedies or certain else None,
        worst=audited.names[worst],
        drivers=tuple(drivers),
        pattern_p=pattern,
        by_breusch_pagan=by_breusch_pagan,
        trace="curve" if curved else "outliers" if measured.cleaner.outliers else None,
    )


def _has_wild_rows(measured: Measurements) -> bool:
    """Outliers that are too far out to be merely the noisy end of the data."""
    outliers = measured.cleaner.outliers
    return outliers is not None and abs(outliers.t).max() >= WILD


def _pattern_p(variance: VarianceFit | None, dependence: Dependence) -> float:
    if variance is None:
        return 1.0
    test, discount = variance.test, dependence.of_squares
    p = f_test(test.statistic / discount, test.df, test.df_resid / discount).p
    return min(1.0, p * variance.searched)


def _aligned_p(sums: TrialSums, ratios: Vector, dependence: Dependence) -> float:
    """That a classical standard error is too small, whatever the form of the variance.

    The sum is divided by the root of its own squares, so a few rows cannot make it large.
    """
    z = sums.aligned / np.sqrt(sums.aligned_squares * dependence.of_squares)
    z = np.where((ratios > 1) & np.isfinite(z), z, 0)
    return min(1.0, float(2 * len(z) * special.ndtr(-z.max())))


def _remedies(audited: AuditedFit, measured: Measurements, material: bool) -> list[Change]:
    variance, logged, remedies = measured.variance, measured.curves.logged, []
    assert variance is not None
    # A family mends the one, and weights undo the other.
    if measured.outcome or audited.facts.resistant:
        return []
    if logged is not None and variance.left_by_log <= LEFT_BY_LOG and logged.advantage > 0:
        remedies.append(log_response(measured))
    if material and audited.ordinary and not audited.roles.sampling:
        terms = [*(audited.facts.variance_terms or ()), *(each.text for each in variance.drivers)]
        robust = {"vcov": "HC3"} if audited.facts.vcov == "classical" else {}
        weight = by_gls(
            audited.facts, "weight", variance=" + ".join(dict.fromkeys(terms)), **robust
        )
        given = (public_name(audited.roles.weights),) if audited.roles.weights else ()
        remedies.append(replace(weight, about=given))
    return remedies


def after_trial(found: Homoscedasticity) -> Homoscedasticity:
    """With what weights gained. Once the errors are right, they must gain much to be offered."""
    for change in (*found.remedies, *found.withheld):
        if change.kind == "weight" and change.outcome:
            ratio = change.outcome.se_ratio
            needless = found.status == "handled" and ratio > WORTHWHILE_SE
            kept = [each for each in found.remedies if each is not change or not needless]
            return replace(found, measures=found.measures | {"wls_se_ratio": ratio}, remedies=kept)
    return found
