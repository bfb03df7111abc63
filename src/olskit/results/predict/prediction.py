"""Predictions for prepared rows: all at once, lazily, or a chunk at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.memory.columns import is_instance
from olskit.data.memory.tables import MemorySource
from olskit.data.source import Source, Table, merge
from olskit.errors import OlskitError
from olskit.inference.prediction.ranges import Extremes, Ranges
from olskit.linalg.arrays import Matrix, Vector
from olskit.results.predict.extrapolation import warn_if_far
from olskit.results.predict.learning import Learner
from olskit.results.predict.predictor import Predictor
from olskit.results.predict.preparing import conformer, prepare, prepare_own, read_new
from olskit.results.result import Result
from olskit.results.tables import frame


def _source(table: Table, predictor: Predictor) -> tuple[Source, Predictor]:
    source, predictor = read_new(table, predictor)
    if source.distributed:
        raise OlskitError("Lags and AR forecasts are not predicted on a distributed frame.")
    return source, predictor


def predict(
    result: Result,
    new: Any,
    given: dict[str, Any],
    interval: str | None,
    level: float,
    unseen: str,
    scale: str,
) -> Any:
    """Without `new`, for the fit's own data."""
    if new is None:
        table, predictor, new = prepare_own(result, given, interval, level, unseen, scale)
    else:
        table, predictor = prepare(result, new, given, interval, level, unseen, scale=scale)
    learner = result.learner
    if predictor.selection.roles.time is None and table.is_lazy:
        request, change = predictor.selection.request, conformer(predictor)
        each = partial(_checked, predictor, learner.ranges_at_hand())
        lazy = table.lazy_map(request, predictor.names, lambda chunk: each(change(chunk)))  # type: ignore[arg-type, return-value]
        if lazy is not None:
            return lazy
    source, predictor = _source(table, predictor)
    columns = _gather(source, predictor, learner)
    if not predictor.interval:
        return columns[0]
    pandas = table.is_pandas or (
        predictor.estimate.pandas and not is_instance(new, "polars", "DataFrame")
    )
    index = table.row_labels(np.arange(columns.shape[1]))
    return frame(dict(zip(predictor.names, columns, strict=True)), pandas, index)


def stream(table: Table, predictor: Predictor, learner: Learner) -> Iterator[dict[str, Vector]]:
    """The predictions a chunk at a time, in the order of the rows."""
    source, predictor = _source(table, predictor)
    if isinstance(source, MemorySource):
        yield dict(zip(predictor.names, _gather(source, predictor, learner), strict=True))
        return
    seen = None
    for columns, extremes in map(predictor, source.chunks()):
        seen = merge(seen, extremes)
        yield dict(zip(predictor.names, columns, strict=True))
    _check_range(learner, seen)


def _checked(predictor: Predictor, ranges: Ranges | None, chunk: Chunk) -> Matrix:
    """One chunk of a lazy prediction, which warns where it runs."""
    columns, extremes = predictor(chunk)
    if ranges and extremes:
        warn_if_far(predictor.estimate.design, ranges, extremes)
    return columns


def _check_range(learner: Learner, new: Extremes | None) -> None:
    if new and (ranges := learner.ranges_for(new)):
        warn_if_far(learner.estimate.design, ranges, new)


def _gather(source: Source, predictor: Predictor, learner: Learner) -> Matrix:
    def each(chunk: Chunk) -> tuple[list[Matrix], Extremes | None]:
        columns, extremes = predictor(chunk)
        return [columns], extremes

    parts, extremes = source.reduce(each) or ([np.zeros((len(predictor.names), 0))], None)
    _check_range(learner, extremes)
    columns = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
    positions = source.head().positions
    return columns if positions is None else columns[:, np.argsort(positions)]
