"""Each row's prediction by a model that was fitted without its fold."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from olskit.data.chunk import Chunk
from olskit.design.leaving_out import AtPositions
from olskit.errors import OlskitError, OlskitWarning
from olskit.linalg.arrays import Indices, Vector
from olskit.results.fitting import assemble, open_problem
from olskit.results.predict.learning import Learner
from olskit.results.predict.original import undoable
from olskit.results.predict.predictor import Predictor
from olskit.results.result import DataLink, Result
from olskit.results.spec import Spec
from olskit.results.validation import linear_folds
from olskit.results.validation.folds import Folds
from olskit.results.validation.positions import by_position, padded
from olskit.solve.projector import Projector

# A model that predicts no row of this many folds has an effect for each cluster or period.
TRIAL_FOLDS = 2


def out_of_fold(result: Result, folds: Folds, scale: str) -> Vector | None:
    """NaN where there is no prediction. None if the model cannot predict such folds at all."""
    estimate, link, size = result.estimate, result.linked(), len(folds.of_row)
    if linear_folds.applies(estimate, folds):
        predicted, left = linear_folds.predict_folds(estimate, link, folds)
        predicted = padded(predicted, size, np.nan)
    else:
        predicted, left = np.full(size, np.nan), list(range(folds.count))
    for done, fold in enumerate(reversed(left), 1):
        try:
            found = _refitted(result, folds, fold, scale, verify=done == 1)
        except OlskitError as error:
            if folds.kind == "time" and not np.isnan(predicted).all():
                break  # the earliest periods are too few to fit
            raise OlskitError(
                f"`{estimate.design.formula_text}` cannot be fitted without fold {fold + 1} of "
                f"{folds.count}. {error}"
            ) from error
        predicted = np.where(folds.of_row == fold, padded(found, size, np.nan), predicted)
        trial = folds.kind != "rows" and done == min(TRIAL_FOLDS, len(left))
        if trial and np.isnan(predicted).all():
            return None
    return predicted


def fold_spec(result: Result, withheld: Indices) -> Spec:
    """The call that made a fit, without the rows at these positions."""
    link = result.linked()
    spec, filters = link.spec, link.plain.selection.filters
    at = [(reason, rule) for reason, rule in filters if isinstance(rule, AtPositions)]
    at.append(("held out", AtPositions(withheld)))
    left_out = replace(spec.left_out, at=tuple(at), dot=result.estimate.design.formula.dot)
    return replace(spec, options=replace(spec.options, drop_rows=None), left_out=left_out)


def _refitted(result: Result, folds: Folds, fold: int, scale: str, verify: bool) -> Vector:
    """Only predictions are wanted, so the fold's fit takes no covariance and gives no warnings."""
    whole = result.linked()
    spec = fold_spec(result, np.flatnonzero(folds.withheld(fold, folds.of_row)))
    with warnings.catch_warnings(action="ignore", category=OlskitWarning):
        problem = open_problem(spec)
        if verify:
            whole.verify_reopened(problem.table, whole.plain.readings[0].request, ())
        fitted = spec.model.fit(problem)
        if fitted.finish and scale == "original" and undoable(result.estimate):
            fitted = fitted.finish()  # the way back is learned from leverages
        estimate = assemble(fitted, None, problem.table)
        back = None
        if scale == "original":
            back = Learner(estimate, DataLink(spec, problem.table, fitted)).retransformation
        projector = Projector.of(estimate.solution)
        predictor = Predictor(estimate, projector, whole.plain.selection, "nan", back=back)
        return by_position(whole.plain.source, partial(_held, predictor, folds.of_row, fold))


def _held(predictor: Predictor, of_row: Indices, fold: int, chunk: Chunk) -> Vector:
    predicted = np.full(chunk.size, np.nan)
    rows = np.flatnonzero(of_row[chunk.row_positions()] == fold)
    if len(rows):
        predicted[rows] = predictor(chunk.take(rows))[0][0]
    return predicted
