"""Unit trends, `firm[year]`: a second column for each level, which is time about the level's mean.

Centred so, all of a factor's columns are orthogonal, and it is removed exactly, as a plain one is.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.data.source import Source
from olskit.design.evaluate import floats_of
from olskit.design.learned.groups import Groups, Trend
from olskit.design.parts import multiply
from olskit.design.sample import Sample
from olskit.design.selection import Selection, not_finite_error
from olskit.linalg.arrays import Indices, Mask, Vector

#: Some rows' columns among a factor's, and their values there. None stands for ones.
Entries = tuple[Indices, Vector | None]


def entries(factor: Groups, chunk: Chunk, kept: Indices | None) -> list[Entries]:
    """The rows' dummies and then any trends, whose columns follow those of all the dummies."""
    rows = slice(None) if kept is None else kept
    levels, trend = factor.codes(chunk)[rows], factor.trend
    if trend is None:
        return [(levels, None)]
    times = floats_of(trend.time, chunk)[rows] - trend.origin[levels] - trend.centre[levels]
    return [(levels, None), (levels + factor.count, times)]


def column_weights(factor: Groups, weights: Vector) -> Vector:
    """Σ w·value² in each of a factor's columns, given the weights of its levels."""
    return weights if factor.trend is None else np.append(weights, factor.trend.squares)


def reciprocal(weights: Vector) -> Vector:
    """A column that has no weight explains nothing."""
    return np.divide(1, weights, np.zeros(len(weights)), where=weights > 0)


def with_trend(
    source: Source, selection: Selection, factor: Groups, time: str
) -> tuple[Groups, Mask]:
    """The factor with a trend from each level's first time, and the levels that have another."""
    found = source.reduce(partial(_span, selection, factor, time))
    assert found is not None
    zeros, origin = np.zeros(factor.count), np.where(np.isinf(found.first), 0, found.first)
    return replace(factor, trend=Trend(time, origin, zeros, zeros)), found.first < found.last


def centred(sample: Sample, factor: Groups, weights: Vector) -> Groups:
    """The factor with any trend about its weighted mean in each level, by two passes."""
    if factor.trend is None:
        return factor

    def sums(of: Groups, function: Callable[[Vector], Vector]) -> Any:
        return sample.source.reduce(partial(_time_sums, sample.selection, of, function))

    trend = replace(factor.trend, centre=sums(factor, np.positive) * reciprocal(weights))
    squares = sums(replace(factor, trend=trend), np.square)
    return replace(factor, trend=replace(trend, squares=squares))


@dataclass(frozen=True)
class _Span:
    first: Vector
    last: Vector

    def __add__(self, other: "_Span") -> "_Span":
        return _Span(np.minimum(self.first, other.first), np.maximum(self.last, other.last))


def _span(selection: Selection, factor: Groups, time: str, chunk: Chunk) -> _Span:
    rows = selection.rows(chunk)
    levels, times = rows.of(factor.codes(chunk)), rows.of(floats_of(time, chunk))
    if (far := np.abs(times) > limits.MAGNITUDE).any():
        row = int(rows.of(np.arange(chunk.size))[far.argmax()])
        raise not_finite_error(time, times[far.argmax()], chunk.locate(row))
    span = _Span(np.full(factor.count, np.inf), np.full(factor.count, -np.inf))
    np.minimum.at(span.first, levels, times)
    np.maximum.at(span.last, levels, times)
    return span


def _time_sums(
    selection: Selection, factor: Groups, function: Callable[[Vector], Vector], chunk: Chunk
) -> Vector:
    rows = selection.rows(chunk)
    (levels, _), (_, times) = entries(factor, chunk, rows.kept)
    assert times is not None
    values = multiply(function(times), multiply(rows.weight, rows.freq))
    return np.bincount(levels, values, factor.count).astype(np.float64)
