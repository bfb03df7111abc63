"""The passes that the findings share, and what they bring back.

1. Ranges of the variables, and a screen of them if they are many.
2. Cross-products of the terms that might be missing; Breusch-Pagan and White; suspect rows.
3. The larger models tried row by row, and the variance once any bend or outlier is taken out.
4. If the variance has a pattern, what weighting would gain.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import special

from olskit.audit.additions import LOG_RESPONSE, Additions, propose
from olskit.audit.curves import Curve, Curves, Products, search_curves
from olskit.audit.deletion import Deleted, Leverages, delete, find_suspects
from olskit.audit.rows import Lens, Rows, usable
from olskit.audit.search import added_test, explained
from olskit.audit.study import LEVEL, SUGGESTIVE, Study
from olskit.audit.variables import Range, Survey, survey
from olskit.audit.variance_drivers import Drivers, VarianceFit
from olskit.audit.variance_tests import Auxiliary
from olskit.inference.wald import Test, critical_t
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import row_dots, times

NOMINAL = 0.95
# A standardised residual that is unremarkable for one of the worst rows, under a rough model.
ORDINARY = 4.5
#: Cuts, in standard deviations, that put a fifth of a normal variable in each band.
BANDS = special.ndtri([0.2, 0.4, 0.6, 0.8])


@dataclass(frozen=True)
class Cleaner:
    """Residuals without the bend or the outliers, whose traces look like other faults."""

    additions: Additions
    bend: Curve | None
    outliers: Deleted | None

    def added(self, rows: Rows) -> Matrix:
        return self.additions.columns(rows, self.bend.needs if self.bend else ())

    def residuals(self, rows: Rows, added: Matrix | None = None) -> tuple[Vector, Vector]:
        """With their 1 − h."""
        if self.bend is not None:
            columns = self.bend.columns(rows, self.added(rows) if added is None else added)
            return self.bend.residuals(rows, columns, rows.e)
        if self.outliers is not None:
            return (rows.e + rows.q @ self.outliers.shift) * self.outliers.others(rows), rows.free
        return rows.e, rows.free

    def straightened(self, rows: Rows, curve: Curve) -> tuple[Vector, Matrix]:
        """The residuals without any bend, and the columns of `Evidence.curve`."""
        columns = curve.columns(rows, self.additions.columns(rows, curve.needs))
        return rows.e if self.bend is None else rows.e - columns @ curve.effects, columns

    def of_outliers(self, rows: Rows, values: Vector) -> list[float]:
        if self.outliers is None:
            return []
        among = np.isin(rows.block.positions(), self.outliers.positions, kind="sort")
        return [abs(value) for value in values[among].tolist()]

    def variance(self, df: float) -> float:
        if self.bend is not None:
            return float(
                max(df - self.bend.effects @ self.bend.effects, 1e-15) / (df - self.bend.rank)
            )
        return 1.0 if self.outliers is None else float(self.outliers.sigma**2)


@dataclass(frozen=True)
class Weighting:
    """What weights from the variance model would do."""

    se_ratio: Vector  # for each judged coefficient
    coverage: Vector  # of 95% prediction intervals, in the calmest and the noisiest rows
    outliers: list[float]  # the size of their residuals, standardised by the variance model


@dataclass(frozen=True)
class Evidence:
    lens: Lens
    survey: Survey
    products: Products
    curves: Curves
    cleaner: Cleaner
    variance_tests: dict[str, Test]
    leverages: Leverages
    deleted: Deleted | None
    sums: dict[str, Any]  # of the third pass
    variance: VarianceFit | None
    weighting: Weighting | None

    @property
    def curve(self) -> Curve:
        """The bend, or failing that the shape that one would have: RESET's."""
        return self.cleaner.bend or self.curves.reset

    def hc1(self, study: Study) -> Vector:
        """The variances along `study.directions` that allow for heteroscedasticity alone."""
        scale = study.regression.nobs / study.df * study.estimate.sigma**2
        return np.asarray(self.sums["hc0"] * scale)

    def explains_outliers(self, model: Literal["bend", "variance", "log"]) -> bool:
        """Whether the outliers are ordinary rows under that model."""
        sizes = self.sums["outliers"].get(model, [])
        if model == "variance" and self.weighting is not None:
            sizes = self.weighting.outliers
        return bool(max(sizes, default=np.inf) < ORDINARY)


def gather(study: Study) -> Evidence:
    lens, sample, nobs = Lens.of(study), study.regression.sample, study.regression.nobs
    found = survey(study, lens)
    additions = propose(study, lens, found)
    auxiliary = Auxiliary.of(study, found, additions)
    own, basis, logs, squares, (suspects, leverages) = lens.reduce(
        sample, partial(_products_pass, additions, auxiliary, study.directions, nobs)
    )
    products = Products(own, basis, logs / nobs)
    curves = search_curves(study, additions, products)
    deleted = delete(study, suspects, leverages)
    outliers = deleted if deleted is not None and deleted.p < LEVEL else None
    bend = curves.suspected
    if bend and outliers and not _survives(bend, outliers, products, curves.searched):
        bend = None
    cleaner, drivers = Cleaner(additions, bend, outliers), Drivers.of(study, found)
    # An interval from the other rows misses this one just when its standardised residual is so big.
    t = critical_t(NOMINAL, study.df - 1)
    limit = float(t * np.sqrt(study.df / (study.df - 1 + t * t)))
    trials = _TrialsPass(
        cleaner, cleaner.variance(study.df), curves, drivers, deleted, study.directions,
        found.fitted, limit, nobs,
    )  # fmt: skip
    sums = lens.reduce(sample, trials)
    variance, weighting = drivers.fit(sums["variance"], study.regression.parameters), None
    if variance is not None and variance.test.p * variance.searched < SUGGESTIVE:
        weighted = lens.reduce(sample, partial(_weighting_pass, cleaner, drivers, variance, limit))
        weighting = _weighting(study, sums["hc2"], *weighted)
    tests = auxiliary.tests(squares, own, basis)
    return Evidence(
        lens, found, products, curves, cleaner, tests, leverages, deleted,
        sums, variance, weighting,
    )  # fmt: skip


def _products_pass(
    additions: Additions, auxiliary: Auxiliary, directions: Matrix, nobs: float, rows: Rows
) -> Any:
    added, response = additions.columns(rows), additions.response
    logs = 0.0 if response is None else rows.total(response.logarithm(rows.raw.dense[:, -1]))
    suspects = find_suspects(directions, nobs, rows, added)
    return rows.cross(added, added), rows.cross(rows.q, added), logs, auxiliary.gram(rows), suspects


def _survives(bend: Curve, outliers: Deleted, products: Products, searched: int) -> bool:
    """Whether the rest of the rows show the bend too."""
    gram = outliers.gram(products.residual, products.basis)
    gain, rank = explained(gram, products.floor, sorted(bend.needs), -1)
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

    def __call__(self, rows: Rows) -> dict[str, Any]:
        curves, cleaner = self.curves, self.cleaner
        tried = curves.all + ([curves.logged.curve] if curves.logged else [])
        added = cleaner.additions.columns(rows, {LOG_RESPONSE}.union(*(c.needs for c in tried)))
        divisor = usable(rows.free)
        standard = rows.e / np.sqrt(divisor)
        errors = standard * standard / divisor
        residuals, free = cleaner.residuals(rows, added)
        clean = residuals / np.sqrt(usable(free) * self.clean_variance)
        kept = np.isfinite(usable(free)) * 1.0
        if cleaner.outliers is not None and cleaner.bend is None:
            kept *= cleaner.outliers.others(rows)
        logged = curves.logged.standardised(rows, added) if curves.logged else None
        weights = times(rows.q, self.directions.T)
        weights *= weights
        excess = (clean * clean - 1) * kept
        sums: dict[str, Any] = {
            "press": rows.total(errors),
            "trials": tuple(curve.trial(rows, added) for curve in curves.all),
            "variance": self.drivers.gram(rows, clean * clean, logged, kept),
            "hc0": rows.counted(rows.e * rows.e) @ weights,
            "hc2": rows.counted(standard * standard) @ weights,
            "hc3": rows.counted(errors) @ weights,
            "bands": _bands(rows, self.fitted, np.abs(standard) > self.limit),
            "outliers": {
                "bend": cleaner.of_outliers(rows, clean) if cleaner.bend else [],
                "log": [] if logged is None else cleaner.of_outliers(rows, logged),
            },
            "tails": self._tails(rows, standard, clean, logged),
        }
        # Do the rows that weigh most on a coefficient have the larger errors?
        weights -= 1 / self.nobs
        sums["aligned"] = rows.counted(excess) @ weights
        weights *= weights
        sums["aligned_squares"] = rows.counted(excess * excess) @ weights
        if (deleted := self.deleted) is not None:
            errors = (rows.e + rows.q @ deleted.shift) * deleted.others(rows) / divisor
            weights = times(rows.q, deleted.directions.T)
            weights *= weights
            sums["hc3_without"] = rows.counted(errors * errors) @ weights
        return sums

    def _tails(self, rows: Rows, *residuals: Vector | None) -> Matrix:
        """For each kind of residual, how many are below and above the interval."""
        tails = np.zeros((len(residuals), 2))
        for counts, values in zip(tails, residuals, strict=True):
            if values is not None:
                counts[:] = rows.total(values < -self.limit), rows.total(values > self.limit)
        return tails


def _bands(rows: Rows, fitted: Range, missed: Any) -> Matrix:
    """The rows, and the misses, in each band of the fit."""
    z = fitted.standardised(rows.fitted) if fitted.varies else np.zeros(rows.size)
    cells = 2 * sum((z > cut).view(np.int8) for cut in BANDS) + missed
    counts = np.bincount(cells, rows.freq, 2 * len(BANDS) + 2).reshape(-1, 2)
    return np.array([counts.sum(axis=1), counts[:, 1]], np.float64)


def _weighting_pass(
    cleaner: Cleaner, drivers: Drivers, variance: VarianceFit, limit: float, rows: Rows
) -> Any:
    log_variance = drivers.columns(rows, variance.drivers) @ variance.slopes
    standard = rows.e / np.sqrt(usable(rows.free))
    root = np.exp(-np.clip(log_variance, -50, 50) / 2)
    weighted = rows.q * root[:, None]
    scores = weighted * (root * standard)[:, None]
    ends = np.array([log_variance < BANDS[0] * variance.sd, log_variance > BANDS[-1] * variance.sd])
    counts = np.array([rows.total(ends.T), rows.total((ends & (np.abs(standard) > limit)).T)])
    outliers, squares = [], 0.0
    if cleaner.outliers is not None:
        residuals, free = cleaner.residuals(rows)
        clean = residuals / np.sqrt(usable(free)) * root
        outliers = cleaner.of_outliers(rows, clean if cleaner.bend else standard * root)
        squares = rows.total(clean * clean)
    return (
        rows.cross(weighted, weighted),
        rows.cross(scores, scores),
        counts * 1.0,
        outliers,
        squares,
    )


def _weighting(
    study: Study,
    plain: Vector,
    bread: Matrix,
    meat: Matrix,
    ends: Matrix,
    outliers: list[float],
    squares: float,
) -> Weighting:
    weights = np.linalg.lstsq(bread, study.directions.T)[0].T
    return Weighting(
        np.sqrt(row_dots(weights @ meat, weights) / plain),
        1 - ends[1] / ends[0],
        [size / np.sqrt(squares / study.regression.nobs) for size in outliers],
    )
