"""Ridge and the lasso on a large sparse design, with no matrix of cross-products."""

from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.memory.tables import MATRIX, MemorySource, MemoryTable
from olskit.design.building import DENSE_SHARE, dense_columns
from olskit.design.constant_column import sparse_levels
from olskit.design.sample import Sample
from olskit.errors import OlskitError
from olskit.inference.linearised import Linearised
from olskit.linalg.arrays import Vector
from olskit.linalg.extended import EPS
from olskit.models.estimate import Fitted
from olskit.models.penalised.conjugate import ridge_slopes, rough_slopes
from olskit.models.penalised.coordinate import lasso_slopes
from olskit.models.penalised.details import LassoDetails, Penalty, RidgeDetails
from olskit.models.penalised.elastic_net import duality_gap
from olskit.models.penalised.folds import FOLDS, PAST_THE_BEST, cross_validate, fold_codes
from olskit.models.penalised.paths import APPROACH, lasso_alphas
from olskit.models.penalised.sparse_rows import Centred, SparseRows
from olskit.models.penalised.standardised import Standardised, alpha_choices, is_given
from olskit.models.problem import Problem
from olskit.options import LassoOptions
from olskit.solve.regression import Regression, name_intercept

# The most steps, and the largest bound on the relative error, which is seldom near its bound.
MOST_STEPS, TOLERANCE = 100_000, 1e-6
# The same where cross-products can take over, since those are then quicker and keep more digits.
PATIENT_STEPS, STRICT_TOLERANCE = 1_000, 1e-9
# A fit to some folds gives only a score. It may miss its conditions by this share of the penalty.
FOLD_SLACK = 1e-4
# Ridge's alphas, as multiples of a column's sum of squares, each about 1.8 times the next.
RIDGE_GRID = np.geomspace(1e4, 1e-4, 33)
# A very large lasso tries every third alpha. Its scores hardly differ over the 15% between them.
THINNING = 3
# A path keeps its coefficients if they have no more cells than this, which is 160 MB.
PATH_CELLS = 20_000_000


def dense_shape(sample: Sample) -> tuple[int, int]:
    """That of the cross-products, or of the rows if they are fewer than the columns."""
    columns = len(sample.names) - 2
    return min(sample.source.head().size, columns), columns


def is_too_large(sample: Sample) -> bool:
    """Whether anything that needs the dense matrix is out of reach."""
    rows, columns = dense_shape(sample)
    return rows * columns > limits.COLUMNS**2


def sparse_sample(
    problem: Problem, fewest_cells: float, spares_constant: bool
) -> tuple[Sample, bool]:
    """The sample, and whether it is sparse with a dense form of more than so many cells.

    If it `spares_constant`, a constant column of X is the intercept, and is not penalised.
    """
    table, large = problem.table, False
    if problem.matrix_names and isinstance(table, MemoryTable):
        shape = table.fetch(MATRIX).shape
        large = min(shape) * shape[1] > fewest_cells
    sample = problem.sample(shifted=not large)[0]
    design, source = sample.design, sample.source
    if not spares_constant:
        sample = sample.with_design(replace(design, constant_column=None))
    elif large and design.sparse_matrix and (constant := sparse_levels(source)[0]):
        at, value = constant
        sample = sample.with_design(replace(design, constant_column=at, constant_left=value))
    if design.sparse_matrix:
        return sample, large
    if (
        design.state
        and isinstance(source, MemorySource)
        and prod(dense_shape(sample)) > fewest_cells
    ):
        block = design.block(source.whole.slice(0, 1), sample.selection)[0]
        return sample, len(dense_columns(block)) < DENSE_SHARE * design.width
    return sample, False


def dense_sample(problem: Problem, spares_constant: bool) -> Sample:
    """The sample for cross-products, in which even sparse columns are shifted if they are far."""
    return sparse_sample(problem, np.inf, spares_constant)[0]


def iterate_ridge(
    sample: Sample, alpha: Any, standardize: bool
) -> tuple[Fitted, Standardised] | None:
    """The fit without its degrees of freedom. None if cross-products can and should do it."""
    alphas, alone = alpha_choices(alpha, ("loo", "gcv")), is_too_large(sample)
    if not alone and not is_given(alpha):
        return None
    if alphas is None and alpha == "gcv":
        raise OlskitError(
            f'alpha="gcv" needs the effective degrees of freedom. {_too_large(sample)} Leave alpha '
            "out, for cross-validation."
        )
    rows, whole = SparseRows.of(sample, standardize)
    total, scores, fold_scores = rows.columns.total_weight, np.full(1, np.nan), None
    if not is_given(alpha):
        searching = alphas is None
        if alphas is None:
            alphas = RIDGE_GRID * total * whole.typical
        codes = fold_codes(sample, FOLDS, 0)
        reach = PAST_THE_BEST**4 if searching else np.inf
        scores, fold_scores = cross_validate(rows, codes, alphas, _fold_ridge, reach)
    assert alphas is not None
    alphas, chosen = alphas[: len(scores)], float(alphas[scores.argmin()])
    if not alone and chosen / total <= EPS * whole.curvature.max(initial=0):
        return None  # least squares, which names its aliased columns
    effort = (MOST_STEPS, TOLERANCE) if alone else (PATIENT_STEPS, STRICT_TOLERANCE)
    slopes = ridge_slopes(whole, chosen / total, *effort)
    if slopes is None:
        if alone:
            raise _unconverged("Ridge", chosen)
        return None
    path = np.zeros((len(alphas), 0))
    if is_given(alpha):
        path = rows.columns.coefficients(rows.in_full(slopes)[:, None]).T
    tried = alphas, np.full(len(alphas), np.nan), scores, path, fold_scores
    penalty = Penalty(chosen, 0.0, standardize, "" if is_given(alpha) else "cv", *tried)
    details = RidgeDetails("Ridge", whole.squares * total, penalty)
    return _fitted(rows, whole, slopes, details, np.nan, "conjugate gradients"), rows.columns


def _fold_ridge(problem: Centred, total: float, start: Vector, alpha: float) -> Vector:
    slopes = rough_slopes(problem, alpha / total, start, FOLD_SLACK, MOST_STEPS)
    if slopes is None:
        raise _unconverged("Ridge", alpha)
    return slopes


class _Unconverged(OlskitError):
    """Cross-products may yet succeed, if they fit in memory."""


def _unconverged(method: str, alpha: float) -> OlskitError:
    return _Unconverged(
        f"{method} did not converge at alpha = {alpha:.4g}. Raise alpha, keep standardize=True, "
        "or drop columns that nearly repeat others."
    )


def iterate_lasso(sample: Sample, settings: LassoOptions) -> Fitted | None:
    """None if it does not converge, and cross-products can take over."""
    try:
        return _iterate_lasso(sample, settings)
    except _Unconverged:
        if is_too_large(sample):
            raise
        return None


def _iterate_lasso(sample: Sample, settings: LassoOptions) -> Fitted:
    rows, whole = SparseRows.of(sample, settings.standardize)
    columns, choosing = rows.columns, not is_given(settings.alpha)
    wide = len(rows.weight) < len(columns.scale)
    alphas = lasso_alphas(settings, whole.correlation, wide)[0]
    scores, fold_scores, rough = np.full(1, np.nan), None, partial(_descend, settings, FOLD_SLACK)
    if choosing:
        count = FOLDS if sample.selection.roles.folds else int(settings.folds)
        codes = fold_codes(sample, count, int(settings.seed))
        searching = isinstance(settings.alpha, str) and is_too_large(sample)
        alphas, reach = (alphas[::THINNING], PAST_THE_BEST) if searching else (alphas, np.inf)
        scores, fold_scores = cross_validate(rows, codes, alphas, rough, reach)
    alphas, best = alphas[: len(scores)], int(scores.argmin())
    count = len(columns.coefficient_columns)
    path = np.zeros((len(alphas), count if len(alphas) * count <= PATH_CELLS else 0))
    path_df, slopes = np.zeros(len(alphas)), np.zeros(len(rows.used))
    for at, alpha in enumerate(alphas):
        slopes = rough(whole, 1, slopes, alpha)
        if at == best:
            chosen = slopes = _descend(settings, 0, whole, 1, slopes, alpha)
        path_df[at] = np.count_nonzero(slopes) + columns.intercept
        if path.size:
            path[at] = columns.coefficients(rows.in_full(slopes)[:, None])[:, 0]
    alpha, ratio, gap = float(alphas[best]), float(settings.l1_ratio), 0.0
    if len(chosen):
        gradient, penalties = (
            whole.pull(whole.residuals(chosen)),
            (ratio * alpha, (1 - ratio) * alpha),
        )
        gap = duality_gap(whole, chosen, gradient, *penalties, settings.positive)[0]
    tried = alphas, path_df, scores, path, fold_scores, gap
    penalty = Penalty(alpha, ratio, bool(settings.standardize), "cv" * choosing, *tried)
    details = LassoDetails.of(whole.squares * columns.total_weight, penalty)
    return _fitted(rows, whole, chosen, details, float(path_df[best]), "coordinate descent")


def _descend(
    settings: LassoOptions, slack: float, problem: Centred, _: float, slopes: Vector, alpha: float
) -> Vector:
    """From a cold start, alpha is reached by halving from the top."""
    ratio, stages = settings.l1_ratio, [alpha]
    if not slopes.any():
        top = np.abs(problem.correlation).max(initial=0) * APPROACH
        while 1e-6 * top < stages[-1] * ratio < top * APPROACH:
            stages.append(stages[-1] / APPROACH)
    for stage in reversed(stages):
        penalties, near = (stage * ratio, stage * (1 - ratio)), slack if stage == alpha else 0.1
        found = lasso_slopes(problem, slopes, *penalties, settings.positive, near)
        if found is None:
            raise _unconverged("The lasso", alpha)
        slopes = found
    return slopes


def _fitted(
    rows: SparseRows,
    whole: Centred,
    slopes: Vector,
    details: RidgeDetails | LassoDetails,
    df: float,
    route: str,
) -> Fitted:
    sample, rss = rows.columns.sample, float(rows.weight @ whole.residuals(slopes) ** 2)
    solution = name_intercept(sample, rows.columns.solution(rows.in_full(slopes), rss, route))
    regression = Linearised.of(Regression(sample, solution, rows.moments), df)
    return Fitted(details, regression, sample, withheld=_too_large(sample) * is_too_large(sample))


def _too_large(sample: Sample) -> str:
    rows, columns = dense_shape(sample)
    return (
        f"That would take a dense {rows:,} × {columns:,} matrix, above the limit of "
        f"{limits.COLUMNS**2:,} cells."
    )
