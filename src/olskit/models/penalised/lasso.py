"""Lasso and elastic net: RSS/(2n) + α·ρ·‖w‖₁ + ½·α·(1 − ρ)·‖w‖², as scikit-learn has it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from olskit import limits
from olskit.design.block import Block
from olskit.design.sample import Sample
from olskit.errors import OlskitError, check_whole
from olskit.inference.linearised import Linearised
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.threads import parallel_map
from olskit.models.estimate import Fitted
from olskit.models.model import Model
from olskit.models.penalised.details import LassoDetails, Penalty
from olskit.models.penalised.elastic_net import Quadratic, coast, descend, duality_gap
from olskit.models.penalised.folds import FOLDS, assignment, check_folds, fold_codes
from olskit.models.penalised.iterative import dense_sample, iterate_lasso, sparse_sample
from olskit.models.penalised.paths import APPROACH, lasso_alphas
from olskit.models.penalised.standardised import (
    CONSTANT_IN_FOLD,
    Standardised,
    alpha_choices,
    is_given,
)
from olskit.models.problem import Problem
from olskit.options import ROW_OPTIONS, LassoOptions
from olskit.solve.regression import Regression, name_intercept
from olskit.solve.wide import WideRows, wide_rows

# A sparse design whose dense form has more cells than this is quicker by coordinate descent.
ITERATED_CELLS = 1_000_000
# With so few columns, any start is as good, and signs hold for many alphas together.
FEW_COLUMNS = 64


@dataclass(frozen=True)
class Lasso(Model, LassoOptions):
    name = "lasso"
    spares_constant: ClassVar[bool] = True
    takes = ROW_OPTIONS

    def __post_init__(self) -> None:
        if not isinstance(self.l1_ratio, Real) or not 0 <= self.l1_ratio <= 1:
            raise OlskitError(f"l1_ratio must lie between 0 and 1, not {self.l1_ratio!r}.")
        check_whole("seed", self.seed, 0, 2**63)
        if isinstance(self.folds, Real):
            check_whole("folds", self.folds, 2, 10_000)

    @property
    def default_vcov(self) -> None:
        return None

    @property
    def roles(self) -> dict[str, Any]:
        return {} if isinstance(self.folds, Real) else {"folds": self.folds}

    def fit(self, problem: Problem) -> Fitted:
        alpha_choices(self.alpha, ("cv",))
        sample, sparse = sparse_sample(problem, ITERATED_CELLS, self.spares_constant)
        if sparse:
            if fitted := iterate_lasso(sample, self):
                return fitted
            sample = dense_sample(problem, self.spares_constant)
        return fit_lasso(sample, self)


def fit_lasso(sample: Sample, settings: Lasso) -> Fitted:
    choosing = not is_given(settings.alpha)
    if choosing:
        sample = replace(sample, source=sample.source.numbered())
    rows = wide_rows(sample)
    moments = sample.moments() if rows is None else rows.moments
    held_out = _held_out(sample, rows, settings) if choosing else []
    columns = Standardised.of(sample, rows or moments, settings.standardize)
    problem = _problem(columns, rows or moments.gram.hi, None)
    alphas, top = lasso_alphas(settings, problem.correlation, wide=rows is not None)

    def validate(fold: Any) -> Any:
        if fold is None:
            return _path(problem, alphas, top, settings)
        return _fold_errors(columns, rows or moments.gram.hi, fold, alphas, top, settings)

    # Small problems are all Python, which threads would only slow.
    each = parallel_map if len(problem.correlation) > 200 else lambda f, items: list(map(f, items))
    path, *folds = each(validate, [None, *held_out])
    scores, fold_scores, best = np.full(len(alphas), np.nan), None, 0
    if choosing:
        errors, weights = (np.array(part).T for part in zip(*folds, strict=True))
        scores, fold_scores = errors.sum(axis=1) / weights.sum(), errors / weights
        best = int(scores.argmin())
    slopes, total = path[:, best], columns.total_weight
    gradient, l1 = problem.gradient(slopes), alphas[best] * settings.l1_ratio
    gap, _ = duality_gap(problem, slopes, gradient, l1, alphas[best] - l1, settings.positive)
    rss = problem.squares - slopes @ (problem.correlation + gradient)
    solution = columns.solution(slopes, rss * total, "active set")
    path_df = (path != 0).sum(axis=0) + float(columns.intercept)
    ratio, criterion = float(settings.l1_ratio), "cv" * choosing
    tried = alphas, path_df, scores, columns.coefficients(path).T, fold_scores
    penalty = Penalty(
        float(alphas[best]), ratio, bool(settings.standardize), criterion, *tried, gap
    )
    regression = Regression(sample, name_intercept(sample, solution), moments)
    details = LassoDetails.of(problem.squares * total, penalty)
    return Fitted(details, Linearised.of(regression, float(path_df[best])), sample)


def _path(problem: Quadratic, alphas: Vector, top: float, settings: Lasso) -> Matrix:
    """The slopes at each alpha, in columns. Each solution starts the search for the next."""
    slopes, gradient = np.zeros(len(problem.correlation)), problem.correlation
    path = np.empty((len(alphas), len(slopes)))
    ratio, positive = settings.l1_ratio, settings.positive
    few = problem.columns is None and len(slopes) <= FEW_COLUMNS
    reached, done = top, 0
    while done < len(alphas):
        alpha = alphas[done]
        near = few or alpha >= APPROACH * reached or reached < 1e-6 * top
        reached = alpha if near else APPROACH * reached
        before, penalties = slopes, (reached * ratio, reached * (1 - ratio))
        slopes, gradient = descend(problem, slopes, gradient, *penalties, positive)
        if not near:
            continue
        path[done], done = slopes, done + 1
        if ratio == 1 and done < len(alphas) and few and ((before == 0) == (slopes == 0)).all():
            line, pulls = coast(problem, slopes, gradient, alpha, alphas[done:], positive)
            if len(line):
                path[done : done + len(line)] = line
                slopes, gradient, done = line[-1], pulls[-1], done + len(line)
    return path.T


def _problem(columns: Standardised, data: WideRows | Matrix, without: Any) -> Quadratic:
    """The problem on all rows, or on those outside a fold, which are centred afresh."""
    if not isinstance(data, WideRows):
        gram = data if without is None else data - without
        return Quadratic.of_gram(columns.gram(gram, recentre=True) / gram[0, 0])
    values, weight = columns.rows(data), data.weight
    if without is not None:
        values, weight = values.T.compress(~without, axis=1).T, weight[~without]
        values -= np.outer(_means(columns, values, weight), np.sqrt(weight)).T
    values /= np.sqrt(weight.sum())
    return Quadratic.of_rows(values)


def _means(columns: Standardised, values: Matrix, weight: Vector) -> Vector:
    return np.sqrt(weight) @ values / weight.sum() * columns.intercept  # type: ignore[no-any-return]


def _fold_errors(
    columns: Standardised,
    data: WideRows | Matrix,
    fold: Any,
    alphas: Vector,
    top: float,
    settings: Lasso,
) -> tuple[Vector, float]:
    """Each alpha's squared error on a fold, when fitted without it, and the fold's weight."""
    problem, scale = _problem(columns, data, fold), np.ones(len(columns.columns) - 1)
    if settings.standardize:
        scale = _training_scale(columns, data, fold)
        problem = problem.scaled(scale)
    path = _path(problem, alphas, top, settings) / scale[:, None]
    residuals = columns.to_block(np.vstack([-path, np.ones(len(alphas))]))
    if isinstance(data, WideRows):
        errors = data.values @ residuals
        errors -= columns.intercept * np.average(errors[~fold], 0, data.weight[~fold])
        return data.weight[fold] @ errors[fold] ** 2, data.weight[fold].sum()
    rest = data[0] - fold[0]
    residuals[0] -= columns.intercept * (rest @ residuals) / rest[0]
    return ((fold @ residuals) * residuals).sum(axis=0), fold[0, 0]


def _training_scale(columns: Standardised, data: WideRows | Matrix, fold: Any) -> Vector:
    """Each column's spread outside a fold, over that in all rows: held-out rows must not set it."""
    if isinstance(data, WideRows):
        weight = data.weight * ~fold
        total, sums, squares = weight.sum(), weight @ data.values, weight @ data.values**2
    else:
        sums, squares = data[0] - fold[0], data.diagonal() - fold.diagonal()
        total = sums[0]
    variance = (squares / total - (sums / total) ** 2)[columns.columns] / columns.scale**2
    return np.sqrt(np.where(variance > CONSTANT_IN_FOLD, variance, 1))[:-1]


def _held_out(sample: Sample, rows: WideRows | None, settings: Lasso) -> list[Any]:
    """Each fold's cross-products, or for a wide design which rows it has."""
    count, seed = FOLDS if settings.roles else int(settings.folds), int(settings.seed)
    if rows is not None:
        codes = fold_codes(sample, count, seed)
        return [codes == fold for fold in range(codes.max() + 1)]
    (assign, count), width = assignment(sample, count, seed), len(sample.names)
    limits.check_dense(count * width, width, "The folds' cross-products", "Use fewer folds.")
    found = sample.reduce(partial(_fold_grams, assign))
    check_folds(len(found))
    return [found[fold] for fold in sorted(found)]


def _fold_grams(assign: Callable[[Block], Indices], block: Block) -> dict[int, Matrix]:
    return block.grams_by(assign(block))
