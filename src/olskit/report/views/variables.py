"""Where a variable's values lie in the fit's rows, and those values as `at=` takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.time.zones import DAY, SECOND, Zoned, wall_time
from olskit.design.evaluate import as_numbers, evaluate_labels
from olskit.design.learned.quantiles import quantiles
from olskit.formula.syntax import column
from olskit.linalg.arrays import Matrix, Vector
from olskit.results.effects.rows import Batch, Batching, Population
from olskit.results.effects.variables import ByVariable, Variable

MICROSECONDS = {"dates": DAY, "durations": SECOND}  # in each one's unit


def held(model: ByVariable, variable: Variable) -> str:
    """Whether it holds "numbers", "dates" or "durations"."""
    return model.kinds.held.get(variable.key, "numbers") if model.kinds else "numbers"


def positions(model: ByVariable, variable: Variable, chunk: Chunk) -> Vector:
    """Each row's place along an axis: its level's number, its wall clock's days, or its value."""
    chunk = chunk if variable.step is None else model.set(chunk, {})
    if variable.levels is not None:
        labels = evaluate_labels(column(variable.key), chunk, model.design.state)
        codes = variable.levels.codes(labels)
        return np.where(codes < 0, np.nan, codes)
    values = chunk.values[variable.key]
    values = wall_time(values) if isinstance(values, Zoned) else values
    return np.asarray(as_numbers(variable.name, values), np.float64)


def as_given(kind: str, places: Vector) -> list[Any]:
    """Places along an axis as numbers, dates or durations."""
    if kind not in MICROSECONDS:
        return list(places)
    ticks = np.round(places * MICROSECONDS[kind]).astype(np.int64)
    return list(ticks.view("M8[us]" if kind == "dates" else "m8[us]"))


def percentiles(rows: Population, variable: Variable, shares: Vector) -> Vector:
    return quantiles(rows.source, partial(_known, rows.batching, variable), shares)


def _known(batching: Batching, variable: Variable, chunk: Chunk) -> tuple[Vector, None]:
    found = (positions(batching.model, variable, batch.chunk) for batch in batching(chunk))
    values = np.concatenate([np.zeros(0), *found])
    return values[~np.isnan(values)], None


@dataclass(frozen=True)
class VariableSpread:
    sd: float
    whole: bool  # every value is a whole number, or a whole day


def variable_spreads(
    rows: Population, variables: Sequence[Variable]
) -> dict[Variable, VariableSpread]:
    """One pass for them all."""
    if not variables:
        return {}
    model, head = rows.batching.model, rows.batching.model.split(rows.source.head().slice(0, 64))
    # Sums about a value of the data keep their digits.
    origins = [
        np.nan_to_num(np.fmax.reduce(positions(model, v, head), initial=np.nan)) for v in variables
    ]

    def summarise(batch: Batch) -> Matrix:
        sums = []
        for variable, origin in zip(variables, origins, strict=True):
            values = positions(model, variable, batch.chunk)
            known = ~np.isnan(values)
            weight, offset = batch.weight[known], values[known] - origin
            fractions = np.count_nonzero(values[known] % 1)
            sums.append([weight.sum(), weight @ offset, weight @ offset**2, fractions])
        return np.array(sums)

    weight, total, squares, fractions = rows.reduce(summarise).T
    sd = np.sqrt(np.maximum(squares / weight - (total / weight) ** 2, 0))
    return {v: VariableSpread(float(sd[at]), not fractions[at]) for at, v in enumerate(variables)}
