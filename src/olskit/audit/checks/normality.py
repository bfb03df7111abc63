"""Normal errors are no part of Gauss-Markov. Prediction intervals need them, and are the measure.

Each row is predicted from all the others, with the classical 95% interval.
"""

import numpy as np
from scipy import special

from olskit.audit.dependence import Dependence
from olskit.audit.evidence import NOMINAL, Evidence
from olskit.audit.findings import Finding, Status
from olskit.audit.linearity import log_remedy
from olskit.audit.phrases import percent
from olskit.audit.study import LEVEL, Study
from olskit.inference.wald import chi_squared_test
from olskit.linalg.arrays import Vector

# Intervals that miss twice as often as they claim are wrong.
POOR_COVERAGE = 0.90
# So are those with this share of their misses on one side.
LOPSIDED = 0.85
# A band of the fit needs this many rows before its coverage is worth stating,
BAND_ROWS = 40
# and the whole this many for 5% of it to be more than a row or two.
TELLING_ROWS = 50


def normality(
    study: Study, evidence: Evidence, dependence: Dependence, variance: Finding
) -> Finding:
    nobs, (counts, misses) = study.regression.nobs, evidence.sums["bands"]
    skewness, kurtosis = _shape(evidence.survey.moments / nobs)
    tests = {"jarque_bera": chi_squared_test(nobs / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4), 2)}
    own, clean, logged = evidence.sums["tails"]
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
    message = f"95% prediction intervals cover {percent(coverage)} of the rows"
    if len(bands) > 1 and percent(bands.min()) != percent(bands.max()):
        message += (
            f", from {percent(bands.min())} to {percent(bands.max())} across the range of the fit"
        )
    message += "."
    lopsided = _lopsided(clean, discount)
    if lopsided:
        message += (
            f" The errors are skewed ({skewness:.1f}): {percent(own[1] / nobs)} of rows fall above "
            f"their interval and {percent(own[0] / nobs)} below, not 2.5% each."
        )
    elif kurtosis > 4 and tests["jarque_bera"].p < LEVEL:
        message += f" The tails are heavy (kurtosis {kurtosis:,.1f}), so the misses can be large."
    rival, remedies = evidence.curves.logged, []
    if (
        lopsided
        and rival
        and rival.advantage > 0
        and logged.max() < LOPSIDED * max(logged.sum(), 1)
    ):
        remedies.append(log_remedy(study, evidence))
    poor = _undercovers(np.array([clean.sum()]), np.array([nobs]), discount)
    uneven = _undercovers(misses[full], counts[full], discount)
    status: Status = "minor"
    if (remedies or poor) and not study.focus:
        status = "matters"
    elif uneven and not study.focus:
        status = "inconclusive"
        if variance.remedies or evidence.cleaner.bend:
            cause = "changing variance" if variance.remedies else "curve in the mean"
            message += f" The {cause} can explain the uneven coverage: mend that first."
    elif nobs < TELLING_ROWS:
        status = "inconclusive"
        message += " There are too few rows to judge the tails."
    if uneven:
        codes = {remedy.code for remedy in remedies}
        remedies += [r for r in variance.remedies if r.method == "refit" and r.code not in codes]
    message += " Estimates do not need normal errors"
    message += (
        ", but with so few rows p-values do."
        if nobs < TELLING_ROWS
        else ", nor with this many rows do p-values."
    )
    measures = {name: float(value) for name, value in measures.items()}
    return Finding("normality", status, message, measures, tests, remedies)


def _shape(means: Vector) -> tuple[float, float]:
    """Skewness and kurtosis, from the means of the first four powers."""
    m, second, third, fourth = means
    variance = second - m * m
    skewness = (third - 3 * m * second + 2 * m**3) / variance**1.5
    return skewness, (fourth - 4 * m * third + 6 * m * m * second - 3 * m**4) / variance**2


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
