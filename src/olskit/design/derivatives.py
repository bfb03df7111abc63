"""The exact derivative of an expression by one column, with knots and centres held fixed."""

from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.time.zones import DAY, SECOND
from olskit.design.evaluate import State, evaluate, gaps, in_one_unit, is_raw_power, lag_key
from olskit.design.learned.polynomials import Recurrence
from olskit.design.learned.splines import Spline
from olskit.formula.arguments import options
from olskit.formula.functions import BASES, FUNCTIONS, column_name
from olskit.formula.syntax import Node
from olskit.linalg.arrays import Matrix

_ARITHMETIC = ("+", "-", "*", "/", "^")


def is_step(node: Node) -> bool:
    """Whether it is level between jumps: a comparison, a part of a date, a floor or a marker."""
    if node.kind == "chain":
        return node.value[0] not in _ARITHMETIC
    if node.kind != "call":
        return False
    function = FUNCTIONS[node.value]
    level = function.of_number is not None and function.slope is None
    return level or function.of_date is not None or node.value == "missing"


def smooth_keys(node: Node, lag: int = 0) -> set[str]:
    """The columns, by `lag_key`, that it follows other than by steps."""
    if (name := column_name(node)) is not None:
        return {lag_key(name, lag)}
    if is_step(node):
        return set()
    if node.kind != "call":
        return set().union(*(smooth_keys(child, lag) for child in node.args))
    return set().union(*(smooth_keys(node.args[0], at) for at in _lags(node, lag)))


def _lags(call: Node, lag: int) -> list[int]:
    return [lag + step * options(call)["k"] for step in FUNCTIONS[call.value].steps] or [lag]


def derivative(node: Node, key: str, chunk: Chunk, state: State, lag: int = 0) -> Any:
    """By the chain rule: a number, or one for each row. Call it with NumPy's float warnings off."""
    if key not in smooth_keys(node, lag):
        return 0.0
    if column_name(node) is not None:
        return 1.0
    if node.kind == "chain":
        return _of_chain(node, key, chunk, state, lag)
    if node.kind == "negative":
        return -derivative(node.args[0], key, chunk, state, lag)
    inner, function = node.args[0], FUNCTIONS[node.value]
    slope, *earlier = (derivative(inner, key, chunk, state, at) for at in _lags(node, lag))
    if earlier:
        return slope - earlier[0]
    if function.learns == "filling":
        return np.where(gaps(inner, chunk, lag), 0.0, slope)
    if node.is_call("scale"):
        learned = state[node.text]
        assert isinstance(learned, Recurrence)
        return slope / learned.sample_sd
    if function.slope is None:
        return slope
    return _scaled(slope, function.slope(evaluate(inner, chunk, state, lag)))


def _scaled(slope: Any, factor: Any) -> Any:
    """slope·factor, where what does not move stays zero though the factor is infinite."""
    return np.where(slope == 0, 0.0, slope * factor)


def _of_chain(node: Node, key: str, given: Chunk, state: State, lag: int) -> Any:
    chunk = in_one_unit(node, given, lag)
    pairs = (
        (evaluate(a, chunk, state, lag), derivative(a, key, chunk, state, lag)) for a in node.args
    )
    u, du = next(pairs)
    for symbol, (v, dv) in zip(node.value, pairs, strict=True):
        if symbol == "+":
            u, du = u + v, du + dv
        elif symbol == "-":
            u, du = u - v, du - dv
        elif symbol == "*":
            u, du = u * v, du * v + u * dv
        elif symbol == "/":
            u, du = u / v, (du - u / v * dv) / v
        else:
            u, du = u**v, _scaled(du * v, u ** (v - 1)) + _scaled(dv * u**v, np.log(u))
    in_days = chunk.values[key] is not given.values[key]  # a duration, beside a date
    return du * (SECOND / DAY) if in_days else du


def derivative_columns(variable: Node, key: str, chunk: Chunk, state: State) -> Matrix:
    """The derivative of each row of `evaluate_columns`."""
    if not variable.is_call(*BASES):
        return np.broadcast_to(derivative(variable, key, chunk, state), (1, chunk.size))
    values = evaluate(variable.args[0], chunk, state)
    if is_raw_power(variable):
        powers = np.arange(options(variable)["degree"])[:, None]
        slopes = (powers + 1) * values**powers
    else:
        learned = state[variable.text]
        assert isinstance(learned, Recurrence | Spline)
        slopes = learned.slopes(values)
    return slopes * derivative(variable.args[0], key, chunk, state)  # type: ignore[no-any-return]
