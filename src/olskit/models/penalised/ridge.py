"""Ridge regression: RSS + α·‖w‖². One decomposition gives the whole path."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import eigh

from olskit.design.block import Block
from olskit.design.sample import Moments, Sample
from olskit.errors import OlskitError
from olskit.inference.linearised import Linearised
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.extended import EPS
from olskit.linalg.products import times
from olskit.linalg.threads import parallel_map, parallel_times, thread_count
from olskit.models.estimate import Fitted
from olskit.models.model import Model
from olskit.models.penalised.details import Penalty, RidgeDetails
from olskit.models.penalised.iterative import (
    dense_sample,
    dense_shape,
    iterate_ridge,
    sparse_sample,
)
from olskit.models.penalised.standardised import Standardised, alpha_choices, is_given
from olskit.models.problem import Problem
from olskit.options import ROW_OPTIONS, RidgeOptions
from olskit.solve.least_squares import solve
from olskit.solve.regression import Regression, name_intercept
from olskit.solve.solution import Solution, weighted_sum
from olskit.solve.wide import WideRows, wide_rows

GRID = 40
# After the grid, this many points are tried between the best one's neighbours.
FINE_GRID = 16
# Forming RSS from cross-products loses a digit for each factor of 10 that the fit explains.
SMALL_RSS = 1e-5
# A sparse design whose dense form has more cells than this is quicker by conjugate gradients.
ITERATED_CELLS = 60_000
# With more, standard errors take over a second, and are not computed merely to be printed or saved.
COSTLY_CELLS = 4_000_000


@dataclass(frozen=True)
class Ridge(Model, RidgeOptions):
    name = "ridge"
    spares_constant: ClassVar[bool] = True
    takes = (*ROW_OPTIONS, "vcov", "cluster")

    def fit(self, problem: Problem) -> Fitted:
        sample, sparse = sparse_sample(problem, ITERATED_CELLS, self.spares_constant)
        standardize = bool(self.standardize)
        if sparse and (found := iterate_ridge(sample, self.alpha, standardize)):
            fitted, columns = found
            if fitted.withheld:
                return fitted
            rows, width = dense_shape(sample)
            costly = (
                f"Those take a dense {rows:,} × {width:,} matrix, so they wait until asked for: "
                "read `se` before printing or saving."
            ) * (rows * width > COSTLY_CELLS)
            return replace(fitted, withheld=costly, finish=partial(_finished, fitted, columns))
        if sparse and sample.design.sparse_matrix:
            sample = dense_sample(problem, self.spares_constant)
        return fit_ridge(sample, self.alpha, standardize)


def _finished(iterated: Fitted, columns: Standardised) -> Fitted:
    """The same coefficients, with the basis and the degrees of freedom that cross-products give."""
    assert isinstance(iterated.details, RidgeDetails)
    penalty, found = iterated.details.penalty, iterated.regression.solution
    exact = fit_ridge(columns.sample, penalty.alpha, penalty.standardize, columns).regression
    kept = {name: getattr(found, name) for name in ("coef", "residual", "rss", "route")}
    regression = Regression(exact.sample, replace(exact.solution, **kept), exact.moments)
    penalty = replace(penalty, path_df=np.array([exact.parameters]))
    linearised = Linearised.of(regression, exact.parameters, exact.shrinkage)
    return Fitted(replace(iterated.details, penalty=penalty), linearised, exact.sample)


@dataclass(frozen=True)
class _Spectrum:
    """X = U·diag(√squares)·Vᵀ, for the standardised columns, with Uᵀy as `qty`."""

    squares: Vector
    qty: Vector
    tss: float
    directions: Matrix | None  # V
    rows: Matrix | None = None  # for a wide design: X and y, and
    left: Matrix | None = None  # U, from which V follows when it is needed

    def combine(self, weights: Matrix) -> Matrix:
        """V · weights, where a vector stands for a diagonal matrix."""
        if self.directions is not None:
            return self.directions @ weights
        assert self.rows is not None and self.left is not None
        scaled = weights / np.sqrt(self.squares).reshape(-1, *[1] * (weights.ndim - 1))
        right = self.left * scaled if weights.ndim == 1 else self.left @ scaled
        return parallel_times(self.rows[:, :-1].T, right)

    def shrinkage(self, alphas: Vector) -> Matrix:
        return self.squares[:, None] / (self.squares[:, None] + alphas)  # type: ignore[no-any-return]

    def slopes(self, alphas: Vector) -> Matrix:
        return self.combine(self.shrinkage(alphas) * (self.qty / np.sqrt(self.squares))[:, None])

    def rss(self, alphas: Vector) -> Vector:
        floor = self.tss - self.qty @ self.qty
        floor = floor if floor > 64 * EPS * self.tss else 0
        return floor + self.qty**2 @ (alphas / (self.squares[:, None] + alphas)) ** 2  # type: ignore[no-any-return]


def fit_ridge(
    sample: Sample, alpha: Any, standardize: bool, columns: Standardised | None = None
) -> Fitted:
    alphas = alpha_choices(alpha, ("loo", "gcv"))
    rows = wide_rows(sample)
    moments = sample.moments() if rows is None else rows.moments
    columns = columns or Standardised.of(sample, rows or moments, standardize)
    if rows is None and alphas is not None and np.ndim(alpha) == 0:
        return _without_path(columns, alphas, standardize)
    spectrum = _tall(columns, moments) if rows is None else _wide(columns, rows)
    criterion = alpha if alphas is None else "" if is_given(alpha) else "loo"

    def score(alphas: Vector) -> Vector:
        if criterion == "gcv":
            df = moments.nobs - columns.intercept - spectrum.shrinkage(alphas).sum(axis=0)
            return spectrum.rss(alphas) / columns.total_weight * (moments.nobs / df) ** 2  # type: ignore[no-any-return]
        return _leave_one_out(columns, spectrum, rows, alphas) / columns.total_weight

    if alphas is None:
        alphas, scores = _search(spectrum, score)
    else:
        scores = score(alphas) if criterion else np.full(1, np.nan)
    if criterion and not np.isfinite(scores).any():
        raise OlskitError("No alpha can be scored by leaving a row out. Give alpha as a number.")
    best = int(np.nanargmin(scores)) if criterion else 0
    chosen, path_df = alphas[best : best + 1], spectrum.shrinkage(alphas).sum(axis=0)
    if rows is None:
        solution, shrunk = _solve(columns, float(chosen[0]))
    else:
        slopes, rss = spectrum.slopes(chosen)[:, 0], spectrum.rss(chosen)[0]
        # The basis costs as much as all the rest, and only standard errors and leverage need it.
        solution = columns.solution(slopes, rss, "svd", len(spectrum.squares)).deferring(
            lambda: columns.spans(spectrum.combine((spectrum.squares + chosen) ** -0.5))
        )
        shrunk = np.append([1.0] * columns.intercept, spectrum.shrinkage(chosen))
    path = columns.coefficients(spectrum.slopes(alphas)).T
    path[best] = solution.coef
    path_df = path_df + columns.intercept
    penalty = Penalty(float(chosen[0]), 0.0, standardize, criterion, alphas, path_df, scores, path)
    return _fitted(sample, solution, moments, RidgeDetails("Ridge", spectrum.tss, penalty), shrunk)


def _without_path(columns: Standardised, alpha: Vector, standardize: bool) -> Fitted:
    """One alpha needs no decomposition."""
    sample, (solution, shrunk) = columns.sample, _solve(columns, float(alpha[0]))
    path = alpha, np.array([np.trace(shrunk)]), np.array([np.nan]), solution.coef[None]
    tss = columns.response_squares(sample.moments().gram.hi)
    details = RidgeDetails("Ridge", tss, Penalty(float(alpha[0]), 0.0, standardize, "", *path))
    return _fitted(sample, solution, sample.moments(), details, shrunk)


def _fitted(
    sample: Sample, solution: Solution, moments: Moments, details: RidgeDetails, shrunk: Matrix
) -> Fitted:
    """`shrunk` is Qᵀ·XᵀWX·Q, whose trace is the effective degrees of freedom."""
    df = float(shrunk.sum() if shrunk.ndim == 1 else np.trace(shrunk))
    regression = Regression(sample, name_intercept(sample, solution), moments)
    return Fitted(details, Linearised.of(regression, df, shrunk), sample)


def _tall(columns: Standardised, moments: Moments) -> _Spectrum:
    gram = columns.gram(moments.gram.hi)
    norms = np.sqrt(np.maximum(gram.diagonal()[:-1], 0))
    safe = np.where(norms > 0, norms, 1)
    values, vectors = eigh(gram[:-1, :-1] / safe / safe[:, None], driver="evd", check_finite=False)
    kept = values > len(values) * EPS * max(values[-1], 1)
    values, vectors = values[kept], vectors[:, kept]
    qty = (gram[-1, :-1] / safe) @ vectors / np.sqrt(values)
    if np.ptp(norms) <= 1e-12 * norms.max() or not len(values):
        return _Spectrum(values * norms[0] ** 2, qty, float(gram[-1, -1]), vectors)
    # Columns of unlike size: the SVD of a root, largest columns first, keeps the small values.
    order = np.argsort(-norms)
    root = (vectors * np.sqrt(values) * norms[:, None])[order]
    directions, singular, left = np.linalg.svd(root, full_matrices=False)
    return _Spectrum(singular**2, left @ qty, float(gram[-1, -1]), directions[np.argsort(order)])


def _wide(columns: Standardised, rows: WideRows) -> _Spectrum:
    values = columns.rows(rows)
    x, y = values[:, :-1], values[:, -1]
    parts = np.array_split(x, thread_count(), axis=1)
    squares, left = eigh(sum(parallel_map(lambda part: part @ part.T, parts)), driver="evd")
    kept = squares > len(squares) * EPS * squares[-1]
    return _Spectrum(squares[kept], y @ left[:, kept], float(y @ y), None, values, left[:, kept])


def _search(spectrum: _Spectrum, score: Any) -> tuple[Vector, Vector]:
    """From where no direction is shrunk by 0.001%, to where all are by 99.9%."""
    squares = spectrum.squares if len(spectrum.squares) else np.ones(1)
    alphas = np.geomspace(1e3 * squares.max(), 1e-5 * squares.min(), GRID)
    scores = score(alphas)
    best = int(np.argmin(np.nan_to_num(scores, nan=np.inf)))
    fine = np.geomspace(alphas[max(best - 1, 0)], alphas[min(best + 1, GRID - 1)], FINE_GRID + 2)
    alphas, scores = np.append(alphas, fine[1:-1]), np.append(scores, score(fine[1:-1]))
    order = np.argsort(-alphas)
    return alphas[order], scores[order]


def _leave_one_out(
    columns: Standardised, spectrum: _Spectrum, rows: WideRows | None, alphas: Vector
) -> Vector:
    """Σ w·(e/(1 − h))² at each alpha, which is exact for a fixed scaling of the columns."""
    shrinkage, centre = spectrum.shrinkage(alphas), columns.intercept / columns.total_weight
    if rows is None:
        assert spectrum.directions is not None
        scaled = spectrum.directions / np.sqrt(spectrum.squares)
        both = np.zeros((len(scaled) + 1, scaled.shape[1] + 1))
        both[:-1, :-1], both[-1, -1] = scaled, 1
        fits = np.vstack([-shrinkage * spectrum.qty[:, None], np.ones(len(alphas))])
        errors = partial(_block_errors, columns.to_block(both), fits, shrinkage, centre)
        return columns.sample.reduce(errors)
    assert spectrum.left is not None and spectrum.rows is not None
    # What the penalty leaves is summed directly, since 1 − h would cancel as alpha nears 0.
    left, kept = spectrum.left, alphas / (spectrum.squares[:, None] + alphas)
    outside = 1 - centre * rows.weight - (left**2).sum(axis=1)
    unfitted = spectrum.rows[:, -1] - left @ spectrum.qty
    outside, unfitted = (np.where(outside > 1e-10, v, 0) for v in (outside, unfitted))
    residuals = left @ (kept * spectrum.qty[:, None]) + unfitted[:, None]
    one_minus_h = (left**2 @ kept + (outside + rows.freq - 1)[:, None]) / rows.freq[:, None]
    return ((residuals / np.where(one_minus_h > 0, one_minus_h, np.nan)) ** 2).sum(axis=0)  # type: ignore[no-any-return]


def _block_errors(
    both: Matrix, fits: Matrix, shrinkage: Matrix, centre: float, whole: Block
) -> Vector:
    total = np.zeros(fits.shape[1])
    for block in whole.pieces(1 << 16, max(whole.width, len(total))):
        rotated = block.times(both)
        residuals = times(rotated, fits)
        one_minus_h = times(np.square(rotated[:, :-1], out=rotated[:, :-1]), -shrinkage)
        if block.precision is not None:
            one_minus_h *= block.precision[:, None]
        one_minus_h += 1 - centre * (1 if block.precision is None else block.precision[:, None])
        if one_minus_h.min() < 1e-10:
            one_minus_h[one_minus_h < 1e-10] = np.nan
        residuals /= one_minus_h
        weighted = residuals if block.weight is None else residuals * block.weight[:, None]
        total += np.einsum("ij,ij->j", residuals, weighted)
    return total


def _solve(columns: Standardised, alpha: float) -> tuple[Solution, Matrix]:
    """The ordinary solver, on cross-products with the penalty added to their diagonal."""
    sample = columns.sample
    added = np.zeros(len(sample.names))
    added[columns.columns[:-1]] = alpha * columns.scale[:-1] ** 2

    def penalised(slices: int) -> Moments:
        moments = sample.moments(slices)
        return replace(moments, gram=moments.gram + np.diag(added))

    solution, used = solve(sample, columns.coefficient_columns.tolist(), moments=penalised)
    basis, residual = solution.basis.hi, solution.residual
    rss = solution.rss - added @ residual.hi**2
    if rss < SMALL_RSS * solution.rss:
        gram = sample.moments(max(used.slices, 1)).gram
        rss = float(weighted_sum(residual, weighted_sum(residual, gram)[:, None]).hi[0])
    shrunk = np.eye(solution.rank) - basis.T @ (basis * added[:, None])
    return replace(solution, rss=max(float(rss), 0.0)), shrunk
