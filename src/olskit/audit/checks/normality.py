"""Normal errors are no part of Gauss-Markov. Classical prediction intervals need them.

Each row is predicted from all the others, with the classical 95% interval. The default intervals
learn the errors' shape and spread, so a fit that has those has handled whatever is found. But
errors that are far more regular on a log scale cost precision, whatever the intervals.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import LEVEL, Status, Verdict, decisive_log
from olskit.audit.measurements.dependence import Dependence
from olskit.audit.measurements.passes import NOMINAL, Measurements
from olskit.audit.remedies.change import distinct, robust_errors
from olskit.audit.remedies.mean import log_response
from olskit.audit.remedies.trial import predicts_worse
from olskit.diagnostics.jarque_bera import jarque_bera, skewness_and_kurtosis
from olskit.linalg.arrays import Vector

# Intervals that miss twice as often as they claim are wrong.
POOR_COVERAGE = 0.90
# So are those with this share of their misses on one side.
LOPSIDED = 0.85
# A band of the fit needs this many rows before its coverage is worth stating,
BAND_ROWS = 40
# and the whole this many for 5% of it to be more than a row or two.
TELLING_ROWS = 50
# A logarithm that gains this much in BIC for each row is worth as much as 14% less variance.
LOG_GAIN = 0.15


@dataclass(frozen=True, eq=False, kw_only=True)
class Normality(Verdict):
    shape: str | None  # "skewed" or "heavy"
    few_rows: bool
    wants_log: bool


def normality(
    audited: AuditedFit, measured: Measurements, dependence: Dependence, variance: Verdict
) -> Normality:
    nobs, (counts, misses) = audited.regression.nobs, measured.sums.bands
    skewness, kurtosis = skewness_and_kurtosis(measured.screening.moments / nobs)
    tests = {"jarque_bera": jarque_bera(nobs, skewness, kurtosis)}
    own, clean, logged = measured.sums.tails, measured.sums.clean_tails, measured.sums.log_tails
    coverage, discount = 1 - own.sum() / nobs, dependence.of_squares
    full = counts >= BAND_ROWS
    bands = 1 - misses[full] / counts[full] if full.any() else np.array([coverage])
    measures = {
        "coverage": coverage,
        "coverage_lowest": bands.min(),
        "coverage_highest": bands.max(),
        "missed_below": own[0] / nobs,
        "missed_above": own[1] / nobs,
        "skewness": skewness,
        "kurtosis": kurtosis,
    }
    skewed, heavy = _lopsided(clean, discount), kurtosis > 4 and tests["jarque_bera"].p < LEVEL
    heavy = heavy and not audited.roles.sampling  # uneven weights alone make the tails heavy
    rival, remedies = measured.curves.logged, []
    if skewed and rival and rival.advantage > 0 and logged.max() < LOPSIDED * max(logged.sum(), 1):
        remedies.append(log_response(measured))
    poor = _undercovers(np.array([clean.sum()]), np.array([nobs]), discount)
    uneven = _undercovers(misses[full], counts[full], discount)
    status: Status = "inconclusive"
    textbook, case = audited.facts.textbook_intervals, "clear"
    if (remedies or poor or (uneven and not textbook)) and not audited.focus:
        status, case = ("matters", "poor") if textbook else ("handled", "learned")
        remedies += [robust_errors(audited.facts)] * (
            textbook and audited.facts.vcov == "classical"
        )
    elif uneven and not audited.focus:
        curved = measured.cleaner.curvature
        case = "variance" if variance.remedies else "curve" if curved else "uneven"
    elif nobs < TELLING_ROWS:
        case = "few_rows"
    else:
        status = "minor" if skewed or heavy or poor or uneven else "ok"
    wants_log = _wants_log(audited, measured, dependence)
    return Normality(
        "normality",
        status,
        case,
        {name: float(value) for name, value in measures.items()},
        tests,
        distinct([log_response(measured)] * wants_log + remedies),
        shape="skewed" if skewed else "heavy" if heavy else None,
        few_rows=nobs < TELLING_ROWS,
        wants_log=wants_log,
    )


def _wants_log(audited: AuditedFit, measured: Measurements, dependence: Dependence) -> bool:
    """Whether log y is far more likely than y, even if y were rid of a lone outlier."""
    logged, outliers = measured.curves.logged, measured.cleaner.outliers
    if logged is None or audited.focus:
        return False
    nobs = audited.regression.nobs
    owed = -2 * nobs * np.log(outliers.sigma) if outliers and outliers.count == 1 else 0.0
    return bool(
        logged.advantage - owed > max(decisive_log(nobs) * dependence.of_means, LOG_GAIN * nobs)
    )


def after_trial(found: Normality, curved: bool) -> Normality:
    """A logarithm that is wanted matters, unless it predicts worse or a curve comes first."""
    if not found.wants_log or found.status == "matters":
        return found
    tried = [
        change for change in (*found.remedies, *found.withheld) if change.kind == "log_response"
    ]
    logs = [change for change in tried if change.outcome and not predicts_worse(change.outcome)]
    if logs and not curved:
        return replace(
            found, status="matters", case="log", stage="scale", remedies=logs, withheld=()
        )
    return found if found.case == "learned" else replace(found, remedies=[], withheld=())


def _lopsided(tails: Vector, discount: float) -> bool:
    """By a sign test on the misses, which a few outliers cannot sway."""
    fewer, total = tails.min() / discount, tails.sum() / discount
    if not total or tails.max() < LOPSIDED * tails.sum():
        return False
    return bool(2 * special.betainc(total - fewer, fewer + 1, 0.5) < LEVEL)


def _undercovers(misses: Vector, counts: Vector, discount: float) -> bool:
    """Whether some band's coverage is poor, beyond binomial noise."""
    bad = misses > (1 - POOR_COVERAGE) * counts
    tails = special.betainc(misses / discount, (counts - misses) / discount + 1, 1 - NOMINAL)
    return bool((tails[bad] * len(counts) < LEVEL).any())
