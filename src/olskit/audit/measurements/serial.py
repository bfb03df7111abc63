"""Correlation of the residuals over time, within units, with gaps respected."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from olskit.audit.curves import Curve
from olskit.audit.durbin_watson import EXACT_ROWS, approximate_p, exact_p
from olskit.audit.evidence import Cleaner, Evidence
from olskit.audit.rows import Lens, Rows
from olskit.audit.study import Study
from olskit.design.block import Block
from olskit.design.sample import Sample, clock_of
from olskit.errors import OlskitError
from olskit.inference.vcov import covariance
from olskit.inference.wald import Test, chi_squared_test
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.products import cross, row_dots

# Ljung-Box looks back this far, or a fifth of a series if that is less.
MOST_LAGS = 10
# The asymptotic 5% points of the Engle-Granger test with a constant, for 0 to 5 regressors
# (MacKinnon, 2010). Each further regressor moves it by about the last step.
NO_UNIT_ROOT = (-2.86, -3.34, -3.74, -4.10, -4.42, -4.71)
# Below this autocorrelation, failing to reject a unit root shows only that the series is short.
PERSISTENT = 0.7
MOST_CORRELATION = 0.99


@dataclass(frozen=True)
class Persistence:
    rho: float  # at lag 1, less what fitting absorbed effects puts there
    second_t: float  # of a second lag in the autoregression
    dickey_fuller: float  # augmented with one lagged difference
    unit_root: bool


@dataclass(frozen=True)
class Serial:
    tests: dict[str, Test]
    p: float  # of any autocorrelation, in either direction
    pairs: float
    own: Persistence
    clean: Persistence  # once a bend is taken out
    bend_rho: float  # the autocorrelation of the bend's own columns
    hac_ratio: Vector  # for each judged coefficient, over the same errors with no lags
    hac_lags: int
    gls_ratio: Vector  # standard errors with AR(1) errors, over the true ones without


def examine_serial(study: Study, evidence: Evidence) -> Serial:
    regression, lens, nobs = study.regression, evidence.lens, study.regression.nobs
    sample, rank = regression.sample.ordered(), regression.solution.rank
    assert sample.timeline is not None
    series = len(sample.timeline.units.labels) if sample.timeline.units else 1
    lags = int(np.clip(nobs / series // 5, 1, MOST_LAGS))
    cleaner, curve = evidence.cleaner, evidence.curve
    view = partial(_view, lens, None if lens.looks_back else (cleaner, curve))
    history = sample.history(view, max(lags, 2), lens.scores.exact)
    summarise = partial(_lagged_sums, history, rank, lags, evidence.survey.moments[0] / nobs)
    sums = sample.reduce(summarise, lens.scores.exact)
    pairs = float(sums["pairs"][0])
    if pairs < 3:
        raise OlskitError("Too few rows are one period apart. Number the periods 1, 2, 3, ….")
    bias = -sums["shared"] / pairs * nobs / study.df
    own, clean = (_persistence(study, sums[key], bias) for key in ("own", "clean"))
    if study.estimate.effects:
        # Demeaning leaves a negative correlation that the usual tests would take for a fault.
        _, product, fourths, *_ = sums["own"][1]
        z = (product + sums["shared"]) / np.sqrt(fourths)
        tests = {"within_autocorrelation": Test(float(z), float(2 * special.ndtr(-abs(z))))}
        p = tests["within_autocorrelation"].p
    else:
        tests = _named_tests(study, sample, view, sums, evidence.survey.moments)
        first = tests["durbin_watson"].p
        p = float(np.fmin(2 * np.fmin(2 * min(first, 1 - first), tests["ljung_box"].p), 1))
    spread = study.estimate.covariance
    if spread is None or spread.kind != "HAC":
        spread = covariance(replace(regression, sample=sample), "HAC")
    ratio = np.sqrt(spread.variances(study.directions) / evidence.hc1(study))
    gls = _prais_winsten(study.directions, own.rho, sums["differences"], sums["lagged"]) / ratio
    bend_rho = float(sums["bend"] / max(curve.rank, 1))
    return Serial(tests, p, pairs, own, clean, bend_rho, ratio, spread.lags or 0, gls)


def _view(lens: Lens, bend: tuple[Cleaner, Curve] | None, block: Block) -> Matrix:
    """[Q, e, e without the bend, the absorbed level and √share of it, the bend's columns]."""
    with np.errstate(all="ignore"):
        rows = Rows(lens, block, lens.raw(block))
        clean, columns = rows.e, np.zeros((rows.size, 0))
        if bend is not None:
            cleaner, curve = bend
            clean, columns = cleaner.straightened(rows, curve)
        own = np.array([rows.e, clean, rows.levels, np.sqrt(rows.level_share)])
    return np.concatenate([rows.q.T, own, columns.T]).T


def _lagged_sums(
    history: Callable[[Block], tuple[Indices, Matrix]],
    rank: int,
    lags: int,
    mean: float,
    block: Block,
) -> dict[str, Any]:
    clock, columns = history(block)
    now, times = columns[-block.size :], clock[-block.size :]
    unbroken = clock[-1] - clock[0] == len(clock) - 1

    def earlier(values: Matrix, lag: int) -> tuple[Matrix, Any]:
        """Zero where there is no such row."""
        at = times - lag - clock[0] if unbroken else np.searchsorted(clock, times - lag)
        present = clock[np.maximum(at, 0)] == times - lag
        return (values.T.take(at, axis=-1, mode="clip") * present).T, present

    (before, paired), (before_that, two_back) = earlier(columns, 1), earlier(columns, 2)
    triple = paired & two_back
    q, (e, _, level, share) = now[:, :rank], now.T[rank : rank + 4]
    steps = (q - before[:, :rank]) * paired[:, None]
    centred = columns[:, rank] - mean
    back = [earlier(centred, lag) for lag in range(1, lags + 1)]
    lagged = before[:, rank]

    def autoregression(at: int) -> tuple[Matrix, Vector]:
        three = np.array([now[:, at], before[:, at], before_that[:, at]])
        complete, product = three * triple, three[0] * three[1]
        totals = [three[0] @ three[0], product.sum(), product @ product, triple.sum()]
        return complete @ complete.T, np.array(
            [*totals, three[0] ** 2 @ paired, three[1] @ three[1]]
        )

    return {
        "pairs": np.array([present.sum() for _, present in back]),
        "covariances": np.array([values @ (e - mean) for values, _ in back]),
        "steps": (e - lagged) ** 2 @ paired,
        "differences": cross(steps, steps),
        "turns": row_dots(steps, (before - before_that)[:, :rank]) @ triple,
        "lagged": cross(q, before[:, :rank]),
        "projected": lagged @ q,
        "own": autoregression(rank),
        "clean": autoregression(rank + 1),
        "shared": share * before[:, rank + 3] @ (level == before[:, rank + 2]),
        "bend": (now[:, rank + 4 :] * before[:, rank + 4 :]).sum(),
    }


def _persistence(study: Study, sums: tuple[Matrix, Vector], bias: float) -> Persistence:
    gram, (_, product, _, count, later, earlier) = sums
    rho = float(
        np.clip(product / np.sqrt(later * earlier) - bias, -MOST_CORRELATION, MOST_CORRELATION)
    )
    if count < 5 or not np.linalg.det(gram[1:, 1:]) > 1e-14 * gram[1, 1] * gram[2, 2]:
        return Persistence(rho, np.nan, np.nan, False)
    inverse = np.linalg.inv(gram[1:, 1:])
    phi = inverse @ gram[0, 1:]
    noise = max(gram[0, 0] - phi @ gram[0, 1:], 1e-15 * gram[0, 0]) / (count - 2)
    tau = float((phi.sum() - 1) / np.sqrt(noise * inverse.sum()))
    slopes = sum(term[0] not in study.design.factors for term in study.terms)
    beyond = max(slopes - len(NO_UNIT_ROOT) + 1, 0)
    critical = NO_UNIT_ROOT[slopes - beyond] + beyond * (NO_UNIT_ROOT[-1] - NO_UNIT_ROOT[-2])
    second = float(phi[1] / np.sqrt(noise * inverse[1, 1]))
    return Persistence(rho, second, tau, rho > PERSISTENT and tau > critical)


def _named_tests(
    study: Study,
    sample: Sample,
    view: Callable[[Block], Matrix],
    sums: dict[str, Any],
    moments: Vector,
) -> dict[str, Test]:
    nobs, rank, pairs = study.regression.nobs, study.regression.solution.rank, sums["pairs"]
    squares, product, _, triples, _, lagged_squares = sums["own"][1]
    statistic = float(sums["steps"] / squares)
    if nobs < EXACT_ROWS and not sample.source.distributed:
        parts = sample.reduce(lambda block: [(clock_of(block), view(block)[:, :rank])])
        p = exact_p(statistic, *(np.concatenate(part) for part in zip(*parts, strict=True)))
    else:
        inner = sums["differences"]
        along = 2 * np.trace(inner) - 2 * sums["turns"]
        square = 4 * pairs[0] + 2 * triples - 2 * along + (inner * inner).sum()
        p = approximate_p(statistic, 2 * pairs[0] - np.trace(inner), square, study.df)
    unexplained = lagged_squares - sums["projected"] @ sums["projected"]
    correlations = sums["covariances"] / (squares - moments[0] ** 2 / nobs)
    seen = pairs > 0
    box = nobs * (nobs + 2) * (correlations[seen] ** 2 / pairs[seen]).sum()
    df = int(seen.sum()) - (len(study.estimate.ar.coef) if study.estimate.ar else 0)
    return {
        "durbin_watson": Test(statistic, p, note="against positive autocorrelation"),
        "breusch_godfrey": chi_squared_test(nobs * product**2 / unexplained / squares, 1),
        "ljung_box": chi_squared_test(box, df if df > 0 else np.nan),
    }


def _prais_winsten(directions: Matrix, rho: float, differences: Matrix, lagged: Matrix) -> Vector:
    """The standard errors of GLS under AR(1) errors, over the classical ones."""
    both = lagged + lagged.T
    gram = (1 - rho**2) * np.eye(len(both)) + rho**2 * (differences + both) - rho * both
    return np.sqrt((1 - rho**2) * row_dots(np.linalg.solve(gram, directions.T).T, directions))
