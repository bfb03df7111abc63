"""Models scored on the same unseen rows: by cross-validation, or on a test set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.data.source import Source
from olskit.design.evaluate import floats_of
from olskit.design.parts import multiply
from olskit.design.selection import Roles, Selection
from olskit.errors import OlskitError, public_name, warn
from olskit.inference.losses import Measure, Outcomes, measure_all
from olskit.linalg.arrays import Mask, Vector
from olskit.linalg.threads import serial_blas
from olskit.models.estimate import Estimate
from olskit.results.predict.original import has_original, observed_original, original_name
from olskit.results.predict.predictor import Predictor
from olskit.results.predict.preparing import prepare, read_new
from olskit.results.result import Result
from olskit.results.validation.folds import (
    Folds,
    RowGroups,
    clusters_of,
    dependent_groups,
    periods_of,
    ways_to_fold,
)
from olskit.results.validation.positions import by_position, padded, refuse_distributed
from olskit.results.validation.refitted_folds import out_of_fold

# Two models' responses are the same if they differ by less, as a float32 copy may.
SAME_RESPONSE = 1e-6


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each model's error. The vectors have a value for each row of the data, by position."""

    measures: dict[str, Measure]
    response: str
    observed: Vector
    predictions: tuple[Vector, ...]  # NaN where a model has none
    tested: Mask  # the rows that all models predict
    lost: int  # rows that were to be tested, but that some model cannot predict
    folds: Folds | None  # None for a test set
    #: The names of the clusters and the time that the standard errors allow for, and of those that
    #: the folds could not respect, since a model has an effect for each.
    dependence: tuple[str, ...]
    split: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class _Reader:
    """One model's view of the rows."""

    estimate: Estimate
    source: Source
    roles: Roles

    def observed(self) -> Vector:
        return by_position(self.source, partial(_observed, self.estimate, self.roles.trials))

    def column(self, name: str) -> Vector:
        return by_position(self.source, partial(floats_of, name))


@serial_blas()
def cross_validate(results: Sequence[Result], count: int = 10, seed: int = 0) -> HeldOut:
    """Each model is refitted on its own rows outside a fold, and all are tested on shared rows."""
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 2:
        raise OlskitError(f"cv is the number of folds, 2 or more, such as cv=10. It is {count!r}.")
    if count > limits.FOLDS:
        raise OlskitError(f"cv={count:,} is above the limit of {limits.FOLDS:,} folds. Try cv=10.")
    if not isinstance(seed, Integral):
        raise OlskitError(f"seed must be a whole number, not {seed!r}.")
    for result in results:
        if result.link is None or result.link.spec.data is None:
            raise OlskitError(
                "Cross-validation fits each model again, which a loaded or updated fit cannot do. "
                "Fit it again, or give test= some rows that it has not seen."
            )
        refuse_distributed(result.link.plain.source)
    scale, links = _scale(results), [result.verified() for result in results]
    readers = [
        _Reader(result.estimate, link.plain.source, result.estimate.roles)
        for result, link in zip(results, links, strict=True)
    ]
    masks = [
        by_position(reader.source, partial(_used, link.plain.selection), False)
        if reader.estimate.moments.dropped
        else None
        for reader, link in zip(readers, links, strict=True)
    ]
    observed, used = _shared(readers, masks)
    models = [(r.estimate.roles, link.table) for r, link in zip(results, links, strict=True)]
    clusters, periods = clusters_of(models, used), periods_of(models, used)
    split: tuple[str, ...] = ()
    for folds in ways_to_fold(int(count), int(seed), used, clusters, periods):
        if (predictions := _all_out_of_fold(results, folds, scale)) is not None:
            break
        split += (folds.name,)
    assert predictions is not None  # folds of rows are never given up
    offered = used & (folds.of_row >= 0)
    return _scored(readers, observed, predictions, offered, clusters, periods, folds, split)


def _all_out_of_fold(results: Sequence[Result], folds: Folds, scale: str) -> list[Vector] | None:
    absorbed = {effect.groups.label for result in results for effect in result.estimate.effects}
    if folds.name in absorbed:
        return None
    predictions = []
    for result in results:
        if (found := out_of_fold(result, folds, scale)) is None:
            return None
        predictions.append(found)
    return predictions


@serial_blas()
def on_test_rows(results: Sequence[Result], rows: Any, y: Any = None) -> HeldOut:
    """`y` is for models that were fitted to `(X, y)`."""
    scale, readers, predictions, models = _scale(results), [], [], []
    for result in results:
        table, predictor = prepare(result, rows, {}, unseen="nan", y=y, scoring=True, scale=scale)
        source, predictor = read_new(table, predictor)
        readers.append(_Reader(result.estimate, source, predictor.selection.roles))
        roles = result.estimate.roles
        for name in filter(None, (roles.weights if roles.sampling else None, roles.freq)):
            if not table.has(name):
                warn(
                    f"A fit counts rows by `{public_name(name)}`, which test= lacks, so each test "
                    "row counts once."
                )
        predictions.append(by_position(source, partial(_predicted, predictor)))
        models.append((result.estimate.roles, table))
    observed, used = _shared(readers, [~np.isnan(found) for found in predictions])
    predictions = [padded(found, len(used), np.nan) for found in predictions]
    clusters, periods = clusters_of(models, used), periods_of(models, used)
    return _scored(readers, observed, predictions, ~np.isnan(observed), clusters, periods, None)


def _scale(results: Sequence[Result]) -> str:
    """A response that cannot be taken back is scored as written, if all the models share it."""
    estimates = [result.estimate for result in results]
    alike = len({estimate.design.formula.response for estimate in estimates}) == 1
    return "response" if alike and not all(map(has_original, estimates)) else "original"


def _shared(readers: Sequence[_Reader], masks: Sequence[Mask | None]) -> tuple[Vector, Mask]:
    """The response and the rows that all models have, once they are seen to agree on it.

    A model with no mask dropped no row, so its response must match to the end of the others'.
    """
    first, *others = responses = [reader.observed() for reader in readers]
    size = max(map(len, responses))
    first, used = padded(first, size, np.nan), np.ones(size, bool)
    for mask in masks:
        if mask is not None:
            used &= padded(mask, size, False)
    for reader, other in zip(readers[1:], others, strict=True):
        other = padded(other, size, np.nan)
        if not np.allclose(first[used], other[used], rtol=SAME_RESPONSE, atol=0, equal_nan=True):
            a, b = original_name(readers[0].estimate), original_name(reader.estimate)
            raise OlskitError(
                f"The fits' rows differ in `{a}`, so their errors cannot be paired. Fit them all "
                "to the same table, and choose any rows by where=."
                if a == b
                else f"One fit predicts `{a}` and another `{b}`, so their errors cannot be "
                "compared. Write any function of the response in the formula, as in log(y)."
            )
    used &= ~np.isnan(first)  # as is a share of no trials
    if not used.any():
        raise OlskitError("There is no row that every model can predict.")
    return first, used


def _scored(
    readers: Sequence[_Reader],
    observed: Vector,
    predictions: Sequence[Vector],
    offered: Mask,
    clusters: RowGroups | None,
    periods: RowGroups | None,
    folds: Folds | None,
    split: tuple[str, ...] = (),
) -> HeldOut:
    """Sampling weights and frequencies count rows. Precisions are a way of fitting, and do not."""
    tested = offered.copy()
    for predicted in predictions:
        tested &= ~np.isnan(predicted)
    if not tested.any():
        raise OlskitError("There is no held-out row that every model can predict.")
    response = original_name(readers[0].estimate)
    if np.isinf(observed[tested]).any():
        raise OlskitError(f"`{response}` is infinite in a held-out row. Fix or drop that row.")

    def first(names: list[str | None]) -> Vector | None:
        named = (r.column(name) for r, name in zip(readers, names, strict=True) if name)
        return next((padded(values, len(tested), 0)[tested] for values in named), None)

    freq = first([reader.roles.freq for reader in readers])
    weight = first([r.roles.weights if r.estimate.roles.sampling else None for r in readers])
    groupings = dependent_groups(tested, clusters, periods)
    outcomes = Outcomes(observed[tested], multiply(weight, freq), freq, groupings)
    return HeldOut(
        measure_all(outcomes, [predicted[tested] for predicted in predictions]),
        response,
        observed,
        tuple(predictions),
        tested,
        int(np.count_nonzero(offered) - np.count_nonzero(tested)),
        folds,
        tuple(grouping.name for grouping in (clusters, periods) if grouping and groupings),
        split,
    )


def _observed(estimate: Estimate, trials: str | None, chunk: Chunk) -> Vector:
    return observed_original(estimate, trials, chunk).astype(np.float64, copy=False)


def _used(selection: Selection, chunk: Chunk) -> Mask:
    kept, used = selection.rows(chunk).kept, np.zeros(chunk.size, bool)
    used[slice(None) if kept is None else kept] = True
    return used


def _predicted(predictor: Predictor, chunk: Chunk) -> Vector:
    return predictor(chunk)[0][0]  # type: ignore[no-any-return]
