"""The passes that the findings share, and what they bring back.

1. Ranges of the variables, a screen of them if they are many, and the excerpt.
2. Cross-products of the terms that might be missing; Breusch-Pagan and White; suspect rows,
   and any clump that the excerpt showed.
3. The larger models tried row by row, and the variance once any curve or outlier is taken out.
4. If the variance has a pattern, how calm and noisy rows fare under it.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import LEVEL, SUGGESTIVE
from olskit.audit.measurements.auxiliary import Auxiliary
from olskit.audit.measurements.candidates import LOG_RESPONSE, Candidates, propose
from olskit.audit.measurements.clumps import Clump, find_clump
from olskit.audit.measurements.curves import Curve, Curves, Products, search_curves
from olskit.audit.measurements.other_columns import DataColumns, data_columns
from olskit.audit.measurements.outcome import Outcome, classify, tail_df
from olskit.audit.measurements.outliers import (
    ClumpSums,
    Deleted,
    Leverages,
    delete,
    delete_clump,
    find_suspects,
)
from olskit.audit.measurements.variables import Range, Screening, screen_variables
from olskit.audit.measurements.variance_drivers import Drivers, VarianceFit
from olskit.diagnostics.added_columns import added_test, explained
from olskit.diagnostics.row_values import RowValues, Sums, usable
from olskit.inference.wald import Test, critical_t
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import times

NOMINAL = 0.95
# A standardised residual that is unremarkable for one of the worst rows, under a rough model.
ORDINARY = 4.5
# A curve through all the rows may leave this many times the variance of a line through most.
FITS_AS_WELL = 1.5
# One that leaves this many times, or five times the typical error, has not explained the others.
FITS_FAR_WORSE = 25.0
#: Cuts, in standard deviations, that put a fifth of a normal variable in each band.
BANDS = special.ndtri([0.2, 0.4, 0.6, 0.8])


@dataclass(frozen=True)
class Cleaner:
    """Residuals without the curve or the outliers, whose traces look like other faults."""

    candidates: Candidates
    curvature: Curve | None
    outliers: Deleted | None

    def added(self, rows: RowValues) -> Matrix:
        return self.candidates.columns(rows, self.curvature.needs if self.curvature else ())

    def residuals(self, rows: RowValues, added: Matrix | None = None) -> tuple[Vector, Vector]:
        """With their 1 − h."""
        if self.curvature is not None:
            columns = self.curvature.columns(rows, self.added(rows) if added is None else added)
            return self.curvature.residuals(rows, columns, rows.e)
        if self.outliers is not None:
            return (rows.e + rows.q @ self.outliers.shift) * self.outliers.others(
                rows
            ), rows.one_minus_h
        return rows.e, rows.one_minus_h

    def straightened(self, rows: RowValues, curve: Curve) -> tuple[Vector, Matrix]:
        """The residuals without any curve, and the columns of `Measurements.curve`."""
        columns = curve.columns(rows, self.candidates.columns(rows, curve.needs))
        return rows.e if self.curvature is None else rows.e - columns @ curve.effects, columns

    def of_outliers(self, rows: RowValues, values: Vector) -> list[float]:
        if self.outliers is None:
            return []
        among = np.isin(rows.raw.positions(), self.outliers.positions, kind="sort")
        return [abs(value) for value in values[among].tolist()]

    def variance(self, df: float) -> float:
        if self.curvature is not None:
            return float(
                max(df - self.curvature.effects @ self.curvature.effects, 1e-15)
                / (df - self.curvature.rank)
            )
        return 1.0 if self.outliers is None else float(self.outliers.sigma**2)


@dataclass(frozen=True)
class Weighting:
    """The rows, as the variance model sees them."""

    coverage: Vector  # of 95% prediction intervals, in the calmest and the noisiest rows
    outliers: list[float]  # the size of their residuals, standardised by the variance model


@dataclass(frozen=True)
class TrialSums(Sums):
    """The third pass. Variances are of the judged coefficients, over their classical ones."""

    press: float
    trials: tuple[tuple[float, Matrix], ...]  # `Curve.trial`, for each of `Curves.all`
    variance_gram: Matrix
    hc0: Vector
    hc2: Vector
    hc3: Vector
    hc3_without: Vector  # the deleted rows
    aligned: Vector  # positive if the rows that weigh most on a coefficient have the larger errors
    aligned_squares: Vector
    bands: Matrix  # the rows, and those that their interval misses, in each band of the fit
    tails: Vector  # the rows below and above their interval
    clean_tails: Vector
    log_tails: Vector
    outliers_if_curved: list[float]  # the sizes of their standardised residuals
    outliers_if_logged: list[float]


@dataclass(frozen=True)
class Measurements:
    screening: Screening
    products: Products
    curves: Curves
    cleaner: Cleaner
    variance_tests: dict[str, Test]
    leverages: Leverages
    deleted: Deleted | None
    sums: TrialSums
    variance: VarianceFit | None
    weighting: Weighting | None
    outcome: Outcome | None
    columns: DataColumns

    @property
    def curve(self) -> Curve:
        """The curve, or failing that the shape that one would have: RESET's."""
        return self.cleaner.curvature or self.curves.reset

    def curve_chases_clump(self, df: float) -> bool:
        """Whether the curve hides a clump by bending toward it, and so misses the other rows."""
        outliers = self.cleaner.outliers
        if outliers is None or not outliers.clump or not are_ordinary(self.sums.outliers_if_curved):
            return False
        return bool(self.cleaner.variance(df) > FITS_FAR_WORSE * outliers.sigma**2)

    def hc1(self, audited: AuditedFit) -> Vector:
        """The variances along `audited.directions` that allow for heteroscedasticity alone."""
        scale = audited.regression.nobs / audited.df * audited.estimate.measures.sigma**2
        return np.asarray(self.sums.hc0 * scale)


def are_ordinary(outliers: list[float]) -> bool:
    """Given the sizes of their residuals under some other model."""
    return bool(max(outliers, default=np.inf) < ORDINARY)


def gather(audited: AuditedFit) -> Measurements:
    nobs, found = audited.regression.nobs, screen_variables(audited)
    candidates = propose(audited, found)
    auxiliary = Auxiliary.of(audited, found, candidates)
    outcome = classify(audited, found)
    tail = tail_df(audited, outcome)
    clump = find_clump(audited, found, natural=tail < np.inf)
    own, basis, logs, squares, (suspects, leverages), clumped = audited.reduce(
        partial(_products_pass, candidates, auxiliary, audited.directions, nobs, clump)
    )
    products = Products(own, basis, logs / nobs)
    curves = search_curves(audited, candidates, products)
    deleted = delete(audited, suspects, leverages, (products.residual, basis), tail)
    if clump is not None:
        deleted = _wider(deleted, delete_clump(audited, clump, clumped, own, basis))
    outliers = deleted if deleted is not None and deleted.p < LEVEL else None
    curvature = curves.suspected
    if (
        curvature
        and outliers
        and not _survives(curvature, outliers, products, curves.searched, audited.df)
    ):
        curvature = None
    cleaner, drivers = Cleaner(candidates, curvature, outliers), Drivers.of(audited, found)
    # An interval from the other rows misses this one just when its standardised residual is so big.
    t = critical_t(NOMINAL, audited.df - 1)
    limit = float(t * np.sqrt(audited.df / (audited.df - 1 + t * t)))
    trials = _TrialsPass(
        cleaner, cleaner.variance(audited.df), curves, drivers, deleted, audited.directions,
        found.fitted, limit, nobs,
    )  # fmt: skip
    sums = audited.reduce(trials)
    variance, weighting = drivers.fit(sums.variance_gram, int(audited.regression.parameters)), None
    if variance is not None and variance.test.p * variance.searched < SUGGESTIVE:
        weighted = audited.reduce(partial(_weighting_pass, cleaner, drivers, variance, limit))
        weighting = _weighting(audited, weighted)
    tests = auxiliary.tests(squares, own, basis)
    return Measurements(
        found, products, curves, cleaner, tests, leverages, deleted,
        sums, variance, weighting, outcome, data_columns(audited, found.excerpt.positions),
    )  # fmt: skip


def _products_pass(
    candidates: Candidates,
    auxiliary: Auxiliary,
    directions: Matrix,
    nobs: float,
    clump: Clump | None,
    rows: RowValues,
) -> Any:
    added, response = candidates.columns(rows), candidates.response
    logs = 0.0 if response is None else rows.total(response.logarithm(rows.raw.dense[:, -1]))
    suspects = find_suspects(directions, nobs, rows, added)
    own, basis, clumped = (
        rows.cross(added, added),
        rows.cross(rows.q, added),
        clump and ClumpSums.of(clump, rows, added),
    )
    return own, basis, logs, auxiliary.gram(rows), suspects, clumped


def _wider(suspects: Deleted | None, clump: Deleted | None) -> Deleted | None:
    """The clump, unless deleting rows one by one, which is exact, has found all of it."""
    if suspects is None or clump is None or clump.clump is None:
        return clump or suspects
    covered = suspects.p < LEVEL and np.isin(clump.positions, suspects.positions).all()
    return suspects if covered and not clump.clump.codes and not clump.clump.shared else clump


def _survives(
    curvature: Curve, outliers: Deleted, products: Products, searched: int, df: float
) -> bool:
    """Whether the rest of the rows show the curve too. A curve that rests on a clump is that clump.

    But a clump that is among the other rows, and that the curve fits as well as them, is a bend.
    """
    left = (df - curvature.effects @ curvature.effects) / (df - curvature.rank)
    if outliers.clump and not outliers.clump.remote and left < FITS_AS_WELL * outliers.sigma**2:
        return True
    gram = outliers.gram
    gain, rank = explained(gram, products.floor, sorted(curvature.needs), -1)
    return bool(added_test(gain, rank, gram[-1, -1], outliers.df).p * searched < LEVEL)


@dataclass(frozen=True)
class _TrialsPass:
    cleaner: Cleaner
    clean_variance: float
    curves: Curves
    drivers: Drivers
    deleted: Deleted | None
    directions: Matrix
    fitted: Range
    limit: float
    nobs: float

    def __call__(self, rows: RowValues) -> TrialSums:
        curves, cleaner = self.curves, self.cleaner
        tried = curves.all + ([curves.logged.curve] if curves.logged else [])
        added = cleaner.candidates.columns(rows, {LOG_RESPONSE}.union(*(c.needs for c in tried)))
        divisor = usable(rows.one_minus_h)
        standard = rows.e / np.sqrt(divisor)
        errors = standard * standard / divisor
        residuals, one_minus_h = cleaner.residuals(rows, added)
        clean = residuals / np.sqrt(usable(one_minus_h) * self.clean_variance)
        kept = np.isfinite(usable(one_minus_h)) * 1.0
        if cleaner.outliers is not None and cleaner.curvature is None:
            kept *= cleaner.outliers.others(rows)
        logged = curves.logged.standardised(rows, added) if curves.logged else None
        weights = times(rows.q, self.directions.T)
        weights *= weights
        excess = (clean * clean - 1) * kept
        hc0, hc2, hc3 = (rows.counted(each) @ weights for each in (rows.e**2, standard**2, errors))
        weights -= 1 / self.nobs
        aligned = rows.counted(excess) @ weights
        weights *= weights
        return TrialSums(
            press=rows.total(errors),
            trials=tuple(curve.trial(rows, added) for curve in curves.all),
            variance_gram=self.drivers.gram(rows, clean * clean, logged, kept),
            hc0=hc0,
            hc2=hc2,
            hc3=hc3,
            hc3_without=hc3 if self.deleted is None else self.deleted.hc3(rows),
            aligned=aligned,
            aligned_squares=rows.counted(excess * excess) @ weights,
            bands=_bands(rows, self.fitted, np.abs(standard) > self.limit),
            tails=self._tails(rows, standard),
            clean_tails=self._tails(rows, clean),
            log_tails=np.zeros(2) if logged is None else self._tails(rows, logged),
            outliers_if_curved=cleaner.of_outliers(rows, clean) if cleaner.curvature else [],
            outliers_if_logged=[] if logged is None else cleaner.of_outliers(rows, logged),
        )

    def _tails(self, rows: RowValues, residuals: Vector) -> Vector:
        return np.array([rows.total(residuals < -self.limit), rows.total(residuals > self.limit)])


def _bands(rows: RowValues, fitted: Range, missed: Any) -> Matrix:
    z = fitted.standardised(rows.predictor)
    cells = 2 * sum((z > cut).view(np.int8) for cut in BANDS) + missed
    counts = np.bincount(cells, rows.freq, 2 * len(BANDS) + 2).reshape(-1, 2)
    return np.array([counts.sum(axis=1), counts[:, 1]], np.float64)


@dataclass(frozen=True)
class _WeightedSums(Sums):
    ends: Vector  # how many rows are the calmest, and the noisiest
    missed: Vector  # of those, by their interval
    outliers: list[float]
    squares: float


def _weighting_pass(
    cleaner: Cleaner, drivers: Drivers, variance: VarianceFit, limit: float, rows: RowValues
) -> _WeightedSums:
    log_variance = drivers.columns(rows, variance.drivers) @ variance.slopes
    standard = rows.e / np.sqrt(usable(rows.one_minus_h))
    root = np.exp(-np.clip(log_variance, -50, 50) / 2)
    ends = np.array([log_variance < BANDS[0] * variance.sd, log_variance > BANDS[-1] * variance.sd])
    missed = rows.total((ends & (np.abs(standard) > limit)).T)
    outliers, squares = [], 0.0
    if cleaner.outliers is not None:
        residuals, one_minus_h = cleaner.residuals(rows)
        clean = residuals / np.sqrt(usable(one_minus_h)) * root
        outliers = cleaner.of_outliers(rows, clean if cleaner.curvature else standard * root)
        squares = rows.total(clean * clean)
    return _WeightedSums(rows.total(ends.T), missed, outliers, squares)


def _weighting(audited: AuditedFit, sums: _WeightedSums) -> Weighting:
    return Weighting(
        1 - sums.missed / sums.ends,
        [size / np.sqrt(sums.squares / audited.regression.nobs) for size in sums.outliers],
    )
