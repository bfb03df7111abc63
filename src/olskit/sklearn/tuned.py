"""The estimators that choose their penalty by cross-validation."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, check_cv
from sklearn.utils.metadata_routing import process_routing

from olskit.api.fit import Fit
from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.models.penalised.details import Penalty, penalty_of
from olskit.sklearn.plain import Ridge, store_lasso
from olskit.sklearn.problem import TrainingSet
from olskit.sklearn.wrapper import Wrapper


class RidgeCV(Wrapper, linear_model.RidgeCV):  # type: ignore[misc]
    """Ridge, with alpha chosen by exact leave-one-out error, or by `cv` if that is given."""

    alpha_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        problem = TrainingSet.of(self, X, y, sample_weight)
        targets, alphas = problem.targets, np.ravel(self.alphas).astype(np.float64)
        paths: list[Fit] = []
        if problem.weights is not None:
            params["sample_weight"] = problem.weights
        for_scorer = params
        if _is_routing():
            for_scorer = process_routing(self, "fit", **params).scorer.score
        elif self.cv is None and (unused := sorted(params.keys() - {"sample_weight"})):
            raise OlskitError(
                f"Nothing takes {', '.join(unused)}. A splitter needs cv=, and a scorer needs "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        if self.cv is not None:
            scores = self._split_scores(X, y, alphas, params)
        elif len(problem.y) == 1:
            raise OlskitError("With 1 sample, none can be left out. Use Ridge(alpha).")
        elif self.scoring is None and not self.store_cv_results:
            paths = [target.ridge(alphas) for target in targets]
            errors = [_at(alphas, fit, _penalty(fit).scores) for fit in paths]
            scores = -np.array(errors) * problem.total_weight / len(problem.y)
        else:
            scores = self._row_scores(problem, alphas, for_scorer)
        each = self.alpha_per_target and len(targets) > 1
        scores = scores if each else scores.mean(axis=0, keepdims=True)
        chosen, best = alphas[np.nanargmax(scores, axis=1)], np.nanmax(scores, axis=1)
        self.alpha_, self.best_score_ = (chosen, best) if each else (float(chosen[0]), best[0])
        fits = [
            paths[at] if paths and paths[at].alpha == alpha else targets[at].ridge(float(alpha))
            for at, alpha in enumerate(np.resize(chosen, len(targets)))
        ]
        problem.store(self, fits)
        return self

    def _split_scores(self, X: Any, y: Any, alphas: Vector, params: dict[str, Any]) -> Matrix:
        """By scikit-learn's own search, which settles what the splitter and the scorer get."""
        if self.store_cv_results or self.alpha_per_target:
            raise OlskitError("store_cv_results and alpha_per_target are incompatible with cv=.")
        ridge = Ridge(fit_intercept=self.fit_intercept)
        if _is_routing():
            ridge.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        options = {"scoring": self.scoring, "cv": self.cv, "refit": False, "error_score": "raise"}
        search = GridSearchCV(ridge, {"alpha": alphas}, **options).fit(X, y, **params)
        return np.array([search.cv_results_["mean_test_score"]])

    def _row_scores(
        self, problem: TrainingSet, alphas: Vector, for_scorer: dict[str, Any]
    ) -> Matrix:
        """From each row's prediction by the fit that leaves it out."""
        y = problem.y.reshape(len(problem.y), -1)
        weights = np.ones(len(y)) if problem.weights is None else problem.weights
        errors = np.array([[_left_out(t, a) for t in problem.targets] for a in alphas]).T
        if self.scoring is None:
            results = errors**2 * weights[:, None, None]
            scores = -results.mean(axis=0)
        else:
            results, scorer = y[:, :, None] - errors, check_scoring(self, self.scoring)
            groups = [*range(y.shape[1])] if self.alpha_per_target or y.shape[1] == 1 else [...]
            scores = np.array(
                [
                    [
                        scorer(_Echo(), row[:, at], y[:, at], **for_scorer)
                        for row in _by_alpha(results)
                    ]
                    for at in groups
                ]
            )
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if problem.y.ndim == 1 else results
        return scores  # type: ignore[no-any-return]


class LassoCV(Wrapper, linear_model.LassoCV):  # type: ignore[misc]
    """The lasso, with alpha chosen by the mean over `cv`'s splits of the mean squared error."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        problem = TrainingSet.of(self, X, y, sample_weight, several=False)
        if _is_routing():
            routed = process_routing(self, "fit", sample_weight=problem.weights, **params)
            params = routed.splitter.split
        positive, splits = bool(self.positive), _splits(self, problem, params)
        if isinstance(self.alphas, Integral):
            alphas = _grid(problem, int(self.alphas), self.eps, positive)
        else:
            alphas = np.sort(np.ravel(self.alphas).astype(np.float64))[::-1]

        def validate(rows: TrainingSet, folds: Indices) -> tuple[Fit, Matrix]:
            fit = rows.lasso(alphas, 1.0, positive, folds=folds)
            return fit, _at(alphas, fit, _penalty(fit).fold_scores)

        fit = None
        if (folds := _as_folds(splits, len(problem.y))) is not None:
            fit, errors = validate(problem, folds)
        else:  # each split is two folds of its own rows, of which the second is scored
            runs = (
                validate(problem.take(np.append(*split)), np.repeat([0, 1], list(map(len, split))))
                for split in splits
            )
            errors = np.column_stack([scores[:, 1] for _, scores in runs])
        self.alphas_, self.mse_path_ = alphas, errors
        self.alpha_ = alphas[errors.mean(axis=1).argmin()]
        if fit is None or fit.alpha != self.alpha_:
            fit = problem.lasso(float(self.alpha_), 1.0, positive)
        store_lasso(self, problem, [fit])
        return self


class _Echo(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A scorer wants a model, but the predictions are made already."""

    def predict(self, predictions: Any) -> Any:
        return predictions


def _is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _by_alpha(results: Any) -> Any:
    return np.moveaxis(results, -1, 0)


def _penalty(fit: Fit) -> Penalty:
    penalty = penalty_of(fit._begun.estimate)
    assert penalty is not None
    return penalty


def _at(alphas: Vector, fit: Fit, values: Any) -> Any:
    """Values along the fit's path, which is sorted and has no repeats, at each of `alphas`."""
    return values[np.searchsorted(-_penalty(fit).alphas, -alphas)]


def _left_out(target: TrainingSet, alpha: float) -> Vector:
    """Each row's error when it is left out. A row of no weight always is."""
    fit = target.ridge(float(alpha))
    slopes, intercept = target.coefficients(fit)
    errors = target.y - target.x @ slopes - intercept
    errors[fit.rows] /= 1 - fit.leverage
    return errors  # type: ignore[no-any-return]


def _splits(
    model: Any, problem: TrainingSet, params: dict[str, Any]
) -> list[tuple[Indices, Indices]]:
    rows, found = (
        np.arange(len(problem.y)),
        check_cv(model.cv).split(problem.x, problem.y, **params),
    )
    return [(rows[train], rows[test]) for train, test in found]


def _as_folds(splits: list[tuple[Indices, Indices]], count: int) -> Indices | None:
    """Each row's fold, if the splits are k-fold's. Then one pass over the rows serves them all."""

    def covers(*parts: Indices) -> bool:
        return bool((np.bincount(np.concatenate(parts), minlength=count) == 1).all())

    if not covers(*(test for _, test in splits)) or not all(covers(*split) for split in splits):
        return None
    folds = np.empty(count, np.intp)
    for fold, (_, test) in enumerate(splits):
        folds[test] = fold
    return folds


def _grid(problem: TrainingSet, count: int, eps: float, positive: bool) -> Vector:
    """Down from the least alpha at which every slope is zero."""
    with np.errstate(invalid="ignore"):
        y = problem.y - problem.intercept * np.average(problem.y, weights=problem.weights)
        pull = problem.x.T @ (y if problem.weights is None else y * problem.weights)
    if not np.isfinite(pull).all():
        problem.check_finite()
    top = float((pull if positive else np.abs(pull)).max()) / problem.total_weight
    least = float(np.finfo(np.float64).resolution)
    return np.geomspace(top, top * eps, count) if top > least else np.full(count, least)
