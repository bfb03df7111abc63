"""Checks that what a model file holds is an estimate. Each raises ValueError if it is not."""

import types
import typing
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from olskit.data.memory.tables import MATRIX
from olskit.design.design import Design
from olskit.design.evaluate import is_raw_power
from olskit.design.learned.levels import Levels
from olskit.design.learned.polynomials import Recurrence
from olskit.design.learned.splines import Spline
from olskit.design.time.times import CODES
from olskit.formula.functions import options
from olskit.formula.syntax import column
from olskit.inference.prediction.histogram import EDGES
from olskit.inference.prediction.ranges import Ranges
from olskit.models.estimate import Estimate
from olskit.models.gls.autoregressive import errors_of
from olskit.models.gls.feasible import variance_of
from olskit.results.coefficients import coefficient_table, slopes_test

_hints = cache(typing.get_type_hints)
_LEARNED = {"C": Levels, "bs": Spline, "ns": Spline}
_LEARNED |= dict.fromkeys(("center", "scale", "poly"), Recurrence)

# An array, or None where it may be absent, and the shape that it must have.
_Shapes = Iterator[tuple[Any, tuple[int, ...]]]


def check_fields(record: type, fields: Mapping[str, Any]) -> None:
    """Each field must be of its annotated type, and only labels may be arrays of text or dates."""
    for name, value in fields.items():
        _require(_is_a(value, _hints(record)[name]), f"the type of {name}")
        if isinstance(value, np.ndarray) and record is not Levels:
            _require(value.dtype.kind in "iuf", f"the type of {name}")


def check_estimate(estimate: Any) -> Estimate:
    """The estimate, once its parts are seen to fit one another."""
    _require(isinstance(estimate, Estimate), "the model")
    for part, shape in (
        *_solution_shapes(estimate),
        *_extra_shapes(estimate),
        *_noise_shapes(estimate),
    ):
        _require(part is None or part.shape == shape, "a shape")
    _check_design(estimate.design)
    for design in estimate.details.designs:
        _check_design(design)
    # Columns are laid out afresh from the formula, and must still be those that were fitted.
    solution, laid_out = estimate.solution, estimate.design.layout.names
    named = zip(solution.columns, solution.names, strict=True)
    _require(all(not at or laid_out[at] == name for at, name in named), "a column")
    if calendar := estimate.calendar:
        _require(abs(calendar.origin) < 2**63 and calendar.step > 0, "the calendar")
        _require(calendar.stride > 0 and calendar.code in (None, *CODES), "the calendar")
    details = estimate.details
    for read in (details.measures, details.extras, details.facts, details.lines, details.alarms):
        read(estimate)
    coefficient_table(estimate), slopes_test(estimate)
    return estimate  # type: ignore[no-any-return]


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is wrong")


def _is_a(value: Any, hint: Any) -> bool:
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return any(_is_a(value, part) for part in parts)
    if origin is typing.Literal:
        return isinstance(value, str) and value in parts
    if origin in (int, float) and isinstance(value, int):
        return abs(value) < 2**63
    if origin is tuple and isinstance(value, tuple):
        kinds = parts[:1] * len(value) if ... in parts else parts
        return len(kinds) == len(value) and all(map(_is_a, value, kinds))
    if isinstance(value, dict) and issubclass(dict, origin):
        return all(_is_a(key, parts[0]) and _is_a(item, parts[1]) for key, item in value.items())
    return isinstance(value, origin)


def _check_design(design: Design) -> None:
    _require(design.shift is not None and design.shift.shape == (design.width,), "the shift")
    formula = design.formula
    _require((design.matrix_names is None) != (column(MATRIX) in formula.variables), "X's names")
    for variable in (formula.response, *formula.offsets, *formula.variables):
        for node in variable.walk():
            if node.is_call(*_LEARNED) and not is_raw_power(node):
                learned = design.state[node.text]
                _require(isinstance(learned, _LEARNED[node.value]), node.text)
                if isinstance(learned, Recurrence) and not node.is_call("center"):
                    degree = options(node).get("degree", 1)
                    _require(len(learned.alpha) - 1 == len(learned.beta) == degree, node.text)
                    _require(learned.count > 1, node.text)
                if isinstance(learned, Spline):
                    learned.basis(learned.knots)


def _solution_shapes(estimate: Estimate) -> _Shapes:
    solution, width = estimate.solution, estimate.design.width
    count, rank = len(solution.names), solution.rank
    for part in (solution.residual.hi, solution.residual.lo):
        yield part, (width,)
    for part in (solution.basis.hi, solution.basis.lo):
        yield part, (width, rank)
    for part in (solution.coef, solution.base, solution.columns, solution.norms, estimate.se):
        yield part, (count,)
    yield solution.r_inverse, (count, rank)
    yield solution.constant, (rank,)
    yield solution.null, (width, len(solution.aliased))
    if estimate.moments.gram.hi.size:
        yield estimate.moments.gram.hi, (width, width)
    if vcov := estimate.covariance:
        yield vcov.meat, (rank, rank)[: vcov.meat.ndim]
        yield vcov.unknown, (rank, rank)
        yield vcov.coef_df, (count,)
        if vcov.spikes is not None:
            yield vcov.spikes, (len(vcov.spikes), rank)


def _extra_shapes(estimate: Estimate) -> _Shapes:
    for effect in estimate.effects:
        yield effect.values, (effect.groups.count,)
        yield effect.weights, (effect.groups.count,)
        if effect.sets is not None:
            yield effect.sets[0], estimate.effects[0].values.shape
            yield effect.sets[1], effect.values.shape
    if errors := errors_of(estimate):
        series, order = 1 if errors.units is None else len(errors.units), len(errors.partial)
        yield errors.last_period, (series,)
        yield errors.last_state, (series, order)
        yield errors.last_spread, (series, order, order)
    if variance := variance_of(estimate):
        yield variance.slopes, (variance.design.width,)
        if far := variance.far:
            yield far.basis, (variance.design.width, far.basis.shape[-1])


def _noise_shapes(estimate: Estimate) -> _Shapes:
    def of_ranges(ranges: Ranges, count: int) -> _Shapes:
        return ((part, (count,)) for part in vars(ranges).values())

    width = estimate.design.width
    if estimate.ranges:
        yield from of_ranges(estimate.ranges, width)
    if estimate.noise:
        spread, edges = estimate.noise.spread, estimate.noise.shape.edges
        features = spread.features
        for places, count in ((features.columns, width), (edges, len(EDGES))):
            within = ((places >= 0) & (places < count)).all()
            _require(places.dtype.kind == "i" and within, "a place")
        _require(estimate.noise.shape.sd > 0 and (features.ranges.sd > 0).all(), "a spread")
        yield features.columns, (features.columns.size,)
        yield features.knots, (max(features.knots.size, 1),)
        yield from of_ranges(features.ranges, len(features.columns))
        yield from of_ranges(features.log_weight, min(len(features.log_weight.sd), 1))
        yield spread.coef, (1 + len(features.groups),)
        yield edges, (len(features.knots), edges.shape[1] | 1)
