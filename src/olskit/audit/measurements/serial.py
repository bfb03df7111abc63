"""Correlation of the residuals over time, within units, with gaps respected."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np
from scipy import special

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.curves import Curve
from olskit.audit.measurements.passes import Cleaner, Measurements
from olskit.design.block import Block
from olskit.design.sample import History, Sample, clock_of
from olskit.diagnostics.autocorrelation import Autocovariances, Autoregression, Lagged, ljung_box
from olskit.diagnostics.breusch_godfrey import breusch_godfrey
from olskit.diagnostics.dickey_fuller import critical_value, dickey_fuller
from olskit.diagnostics.durbin_watson import EXACT_ROWS, Differences, durbin_watson
from olskit.diagnostics.row_values import RowDiagnostics, Sums
from olskit.errors import OlskitError
from olskit.inference.vcov.bandwidth import andrews_lags
from olskit.inference.vcov.choice import covariance
from olskit.inference.wald import Test
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import cross, row_dots

# Ljung-Box looks back this far, or a fifth of a series if that is less.
MOST_LAGS = 10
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
    clean: Persistence  # once a curve is taken out
    curvature_rho: float  # the autocorrelation of the curve's own columns
    hac_ratio: Vector  # for each judged coefficient, over the same errors with no lags
    hac_lags: int
    gls_ratio: Vector  # standard errors with AR(1) errors, over the true ones without
    series: int
    regressor_rho: float  # the largest autocorrelation of what is left of a judged regressor
    feedback_p: float  # that no judged regressor is related to the last period's error


@dataclass(frozen=True)
class _SerialSums(Sums):
    autocovariances: Autocovariances
    differences: Differences
    own: Autoregression
    clean: Autoregression
    q_lagged_q: Matrix  # Σ q_t·q_{t−1}ᵀ
    q_lagged_e: Vector  # Σ q_t·e_{t−1}
    demeaning: float  # what absorbing effects takes from Σ e_t·e_{t−1}
    curve_product: float  # Σ c_tᵀc_{t−1}, over the curve's columns


def examine_serial(audited: AuditedFit, measured: Measurements) -> Serial:
    regression, nobs, curve = audited.regression, audited.regression.nobs, measured.curve
    ordered, exact = regression.sample.ordered(), audited.diagnostics.projector.exact
    sample, timeline = ordered.before_steps(), ordered.timeline
    assert timeline is not None
    series = len(timeline.units.labels) if timeline.units else 1
    lags = int(np.clip(nobs / series // 5, 1, MOST_LAGS))
    cleaner = None if len(audited.facts.error_lags) else measured.cleaner
    view: Callable[[Block], Matrix] = partial(_view, audited.diagnostics, cleaner, curve)
    if audited.diagnostics.mixes_rows:  # which needs whole blocks, and a history takes tails
        sample, view = sample.then(partial(_holding, view)), attrgetter("dense")
    history = sample.history(view, max(lags, 2), exact)
    sums = sample.reduce(partial(_sums, history, regression.solution.rank, lags), exact)
    pairs = sums.differences.pairs
    if pairs < 3:
        raise OlskitError("Too few rows are one period apart. Number the periods 1, 2, 3, ….")
    bias = -sums.demeaning / pairs * nobs / audited.df
    own, clean = _persistence(audited, sums.own, bias), _persistence(audited, sums.clean, bias)
    if audited.estimate.effects:
        # Demeaning leaves a negative correlation that the usual tests would take for a fault.
        z = float((sums.own.product + sums.demeaning) / np.sqrt(sums.own.squared_products))
        p = float(2 * special.ndtr(-abs(z)))
        tests = {"within_autocorrelation": Test(z, p)}
    else:
        tests = _named_tests(audited, sample, view, sums)
        first = tests["durbin_watson"].p
        p = float(np.fmin(2 * np.fmin(2 * min(first, 1 - first), tests["ljung_box"].p), 1))
    # A verdict needs a steady measure, and the default's few cosines give a noisy one.
    in_order = replace(regression, sample=ordered)
    vcov = covariance(in_order, "HAC", andrews_lags(in_order))
    ratio = np.sqrt(vcov.variances(audited.directions) / measured.hc1(audited))
    gls = _prais_winsten(audited.directions, own.rho, sums.differences.gram, sums.q_lagged_q)
    curvature_rho = sums.curve_product / max(curve.rank, 1)
    directions = audited.directions
    regressor_rho = row_dots(directions @ sums.q_lagged_q, directions).max() * nobs / pairs
    # Since Σ q·e is 0, only the part of the last error that this one lacks is noise.
    z = np.abs(directions @ sums.q_lagged_e).max() / np.sqrt(1 - own.rho**2)
    feedback = 2 * len(directions) * special.ndtr(-z)
    return Serial(
        tests, p, pairs, own, clean, curvature_rho, ratio, vcov.lags or 0, gls / ratio,
        series, float(regressor_rho), float(feedback),
    )  # fmt: skip


def _view(diagnostics: RowDiagnostics, cleaner: Cleaner | None, curve: Curve, raw: Block) -> Matrix:
    """[Q, e, e without the curve, the absorbed level and its basis, the curve's columns]."""
    with np.errstate(all="ignore"):
        rows = diagnostics.of(raw)
        clean, columns = rows.e, np.zeros((rows.size, 0))
        if cleaner is not None:
            clean, columns = cleaner.straightened(rows, curve)
        own = np.array([rows.e, clean, rows.levels, *rows.level_basis.T])
    return np.concatenate([rows.q.T, own, columns.T]).T


def _holding(view: Callable[[Block], Matrix], raw: Block) -> Block:
    return raw.holding(view(raw))


def _sums(history: History, rank: int, lags: int, block: Block) -> _SerialSums:
    clock, columns = history(block)
    lagged = Lagged.of(clock, columns, block.size)
    q, curve = lagged[:rank], lagged[rank + 5 :]
    e, clean, level, mean, trend = (lagged[rank + at] for at in range(5))
    return _SerialSums(
        Autocovariances.of(clock, columns[:, rank], block.size, lags),
        Differences.of(q, e),
        Autoregression.of(e),
        Autoregression.of(clean),
        q_lagged_q=cross(q.now, q.lag1),
        q_lagged_e=e.lag1 @ q.now,
        demeaning=float(
            (mean.now * mean.lag1 + trend.now * trend.lag1) @ (level.now == level.lag1)
        ),
        curve_product=float((curve.now * curve.lag1).sum()),
    )


def _persistence(audited: AuditedFit, sums: Autoregression, bias: float) -> Persistence:
    rho = float(np.clip(sums.rho - bias, -MOST_CORRELATION, MOST_CORRELATION))
    tau, second_t = dickey_fuller(sums)
    slopes = sum(term[0] not in audited.design.factors for term in audited.terms)
    return Persistence(rho, second_t, tau, rho > PERSISTENT and tau > critical_value(slopes))


def _named_tests(
    audited: AuditedFit, sample: Sample, view: Callable[[Block], Matrix], sums: _SerialSums
) -> dict[str, Test]:
    nobs, rank = audited.regression.nobs, audited.regression.solution.rank
    rss, own, rows = sums.autocovariances.products[0], sums.own, None
    if nobs < EXACT_ROWS and not sample.source.distributed:
        parts = sample.reduce(lambda block: [(clock_of(block), view(block)[:, :rank])])
        clocks, q = zip(*parts, strict=True)
        rows = np.concatenate(clocks), np.concatenate(q)
    godfrey = breusch_godfrey(nobs, rss, own.product, own.lagged_squares, sums.q_lagged_e)
    return {
        "durbin_watson": durbin_watson(sums.differences, rss, audited.df, rows),
        "breusch_godfrey": godfrey,
        "ljung_box": ljung_box(sums.autocovariances, len(audited.facts.error_lags)),
    }


def _prais_winsten(directions: Matrix, rho: float, differences: Matrix, lagged: Matrix) -> Vector:
    """The standard errors of GLS under AR(1) errors, over the classical ones."""
    both = lagged + lagged.T
    gram = (1 - rho**2) * np.eye(len(both)) + rho**2 * (differences + both) - rho * both
    return np.sqrt((1 - rho**2) * row_dots(np.linalg.solve(gram, directions.T).T, directions))
