"""Predictions as a stream of frames, with the columns that identify their rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from olskit.api.fit import Fit
from olskit.api.fits import Fits
from olskit.data.chunk import Coded, Request
from olskit.data.opening import open_table
from olskit.data.source import Table
from olskit.design.learned.levels import as_text
from olskit.errors import OlskitError, unknown_name
from olskit.formula.terms import mentioned
from olskit.formula.transforms import is_untransformed
from olskit.models.estimate import Feature
from olskit.results.predict.original import has_original, original_name
from olskit.results.predict.prediction import stream
from olskit.results.predict.preparing import prepare
from olskit.results.tables import columns_in


def predicted_frames(
    model: Fit | Fits, new: Any, kept: Sequence[str], given: dict[str, Any], options: dict[str, Any]
) -> Iterator[pl.DataFrame]:
    """Led by the columns `kept`. `given` holds the new rows' weights, time and unit."""
    if isinstance(model, Fits):
        return _routed(model, new, kept, given | options)
    result = model._result
    # A model of (X, y) takes the columns as one matrix, which has none to keep.
    named = open_table(new, kept) if kept and result.estimate.design.matrix_names else None
    table, predictor = prepare(result, named or new, given, **options)
    # An empty frame comes first, so that data with no rows still gives a header.
    header = pl.DataFrame(schema=dict.fromkeys(predictor.names, pl.Float64))
    frames = map(pl.DataFrame, stream(table, predictor, result.learner))
    return with_columns(chain([header], frames), named or table, kept)


def _routed(
    fits: Fits, new: Any, kept: Sequence[str], options: dict[str, Any]
) -> Iterator[pl.DataFrame]:
    table = open_table(new, [*kept, *mentioned(_first(fits).formula)])
    found = fits.predict(table, **options)
    frame = pl.DataFrame({"fit": found} if isinstance(found, np.ndarray) else columns_in(found))
    if kept and options["interval"] and "row" in frame.columns:
        raise OlskitError("This table has several lines for each `row`, so leave out --keep.")
    return with_columns([frame], table, kept)


def _first(model: Fit | Fits) -> Fit:
    return next(iter(model.values())) if isinstance(model, Fits) else model


def meaning(model: Fit | Fits, scale: str) -> str | None:
    """What the column `fit` holds, unless it is plainly the mean of a column of the data."""
    estimate = _first(model)._estimate
    design, details = estimate.design, estimate.details
    what = "the fitted quantile" if details.predicts_quantile else "the mean"
    if scale == "link" and estimate.supports(Feature.DEVIANCE):
        return f"`fit` is the linear predictor of {design.response_name}, on the link's scale."
    if is_untransformed(design.formula.response):
        return None
    if scale == "original":
        return f"`fit` is {what} of {original_name(estimate)}."
    mend = f" For {original_name(estimate)} itself, add --scale original."
    return f"`fit` is {what} of {design.response_name}." + mend * has_original(estimate)


def with_columns(
    frames: Iterable[pl.DataFrame], table: Table, names: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """The frames, after some columns of the table, whose chunks may be cut at other rows."""
    if not names:
        yield from frames
        return
    for name in names:
        if not table.has(name):
            raise unknown_name("column", name, table.names)
    chunks = table.read(Request(labels=tuple(names))).chunks()
    waiting = pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    for frame in frames:
        if shared := [name for name in names if name in frame.columns]:
            raise OlskitError(f"--keep {shared[0]}: the output has a column so named already.")
        while waiting.height < frame.height:
            labels = next(chunks).labels
            waiting = waiting.vstack(pl.DataFrame({name: _text(labels[name]) for name in names}))
        yield waiting.head(frame.height).hstack(frame)
        waiting = waiting.slice(frame.height)


def _text(column: Coded) -> pl.Series:
    """As text, since chunks may differ in type and an ID must keep every digit."""
    labels = column.labels
    if labels.dtype.kind == "M":
        labels = np.datetime_as_string(labels, "auto")
    elif labels.dtype.kind == "m":
        labels = as_text(labels)
    series = pl.Series(labels.tolist(), dtype=pl.String if labels.dtype.kind in "OU" else None)
    text = series.cast(pl.String)
    if labels.dtype.kind == "f":
        text = text.str.strip_suffix(".0")
    return text.extend_constant(None, 1).gather(np.where(column.codes < 0, len(text), column.codes))
