"""The values that variables are set to: a user's, a factor's levels, or a number's usual ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk, Coded
from olskit.design.evaluate import as_numbers
from olskit.design.kinds import kind_of
from olskit.design.learned.quantiles import quantiles
from olskit.errors import OlskitError
from olskit.linalg.arrays import Vector
from olskit.results.effects.rows import Batch, Batching, Population, population
from olskit.results.effects.variables import ByVariable, Variable, level_column
from olskit.results.result import Result

FEW_VALUES = 12  # a number with no more is read at each of them
USUAL_SHARES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
GLANCE_ROWS = 64  # these show that most numbers are not 0 or 1, and so save a pass


@dataclass(frozen=True)
class Choices:
    labels: Vector  # as results show them
    values: list[Any]  # each a column of one row


def chosen(model: ByVariable, at: Any) -> dict[Variable, Choices]:
    if at is None:
        return {}
    if not isinstance(at, Mapping):
        raise OlskitError('at= gives values for variables, as in at={"age": [30, 50]}.')
    found = {}
    for name, given in at.items():
        variable = model.named(name)
        values = [model.value(variable, v) for v in (list(given) if np.ndim(given) else [given])]
        if not values:
            raise OlskitError(f"at= has no value for `{variable.name}`.")
        labels = [v.labels[v.codes] if isinstance(v, Coded) else np.asarray(v) for v in values]
        if variable.levels is not None:
            labels = [variable.levels.names[v.codes] for v in values]
        found[variable] = Choices(np.concatenate(labels), values)
    return found


def levels_of(variable: Variable) -> Choices:
    """Of a factor, or else 0 and 1."""
    if (levels := variable.levels) is None:
        return Choices(np.array([0, 1]), [np.zeros(1), np.ones(1)])
    return Choices(levels.names, [level_column(levels, at) for at in range(len(levels))])


def usual_values(variable: Variable, rows: Population) -> Choices:
    """A factor's levels; a number's values if they are few, and else five of its quantiles."""
    if variable.levels is not None:
        return levels_of(variable)
    kinds, model = rows.batching.model.kinds, rows.batching.model
    if kinds and variable.key in kinds.held:
        raise OlskitError(
            f'Choose values for `{variable.name}`, with at={{"{variable.name}": [...]}}.'
        )

    def distinct(batch: Batch) -> list[Vector]:
        return [np.unique(_numbers(model, batch.chunk, variable))[: FEW_VALUES + 1]]

    values = np.unique(np.concatenate(rows.reduce(distinct)))
    if len(values) > FEW_VALUES:
        read = partial(_all_numbers, rows.batching, variable)
        values = np.unique(quantiles(rows.source, read, USUAL_SHARES))
    return Choices(values, list(values[:, None]))


def _numbers(model: ByVariable, chunk: Chunk, variable: Variable) -> Vector:
    chunk = chunk if variable.step is None else model.set(chunk, {})
    values = as_numbers(variable.name, chunk.values[variable.key]).astype(np.float64, copy=False)
    return values[~np.isnan(values)]


def _all_numbers(batching: Batching, variable: Variable, chunk: Chunk) -> tuple[Vector, None]:
    found = (_numbers(batching.model, batch.chunk, variable) for batch in batching(chunk))
    return np.concatenate([np.zeros(0), *found]), None


def binary(result: Result, variables: list[Variable], rows: Population, own: bool) -> set[Variable]:
    """The numbers that were 0 or 1 in the fit's rows.

    A model without those goes by a column's mean and variance, and failing that by the rows given.
    """
    model, found = rows.batching.model, set()
    numbers = [v for v in variables if v.levels is None]
    if result.link is None:
        verdicts = {v: _binary_by_moments(result, model, v) for v in numbers}
        found = {v for v in numbers if verdicts[v]}
        numbers = [v for v in numbers if verdicts[v] is None]
    elif not own and numbers:
        rows = population(result, model, None)
    rows = rows.whole()
    for batch in rows.batching(rows.source.head().slice(0, GLANCE_ROWS)):
        numbers = [v for v in numbers if not _counts(model, batch.chunk, v)[2]]
    if not numbers:
        return found
    counts = rows.reduce(lambda batch: np.array([_counts(model, batch.chunk, v) for v in numbers]))
    return found | {
        v
        for v, (zeros, ones, rest) in zip(numbers, counts, strict=True)
        if zeros and ones and not rest
    }


def _counts(model: ByVariable, chunk: Chunk, variable: Variable) -> tuple[int, int, int]:
    """Of zeros, ones and other values."""
    if variable.step is None and kind_of(chunk.values[variable.key]) != "numbers":
        return 0, 0, 1
    values = _numbers(model, chunk, variable)
    zeros, ones = int((values == 0).sum()), int((values == 1).sum())
    return zeros, ones, len(values) - zeros - ones


def _binary_by_moments(result: Result, model: ByVariable, variable: Variable) -> bool | None:
    """A 0/1 column with the mean m has the variance m(1 − m). None if it has no plain column."""
    ranges, shift = result.estimate.ranges, model.design.shift
    at = next((run.first for run in model.runs_of(variable) if run.source), None)
    if ranges is None or at is None or shift is None:
        return None
    mean = ranges.mean[at] + shift[at]
    return bool(0 < mean < 1 and np.isclose(ranges.sd[at] ** 2, mean * (1 - mean), 1e-9, 0))
