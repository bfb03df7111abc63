"""The value of an expression on a chunk, in float64."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from olskit.data.chunk import Chunk, Coded
from olskit.data.memory.coding import encode
from olskit.data.time.dates import read_dates
from olskit.data.time.zones import DAY, SECOND, Zoned, microseconds, wall_time
from olskit.design.kinds import InSeconds
from olskit.design.learned.levels import Levels
from olskit.design.learned.polynomials import Recurrence
from olskit.design.learned.splines import Spline
from olskit.errors import OlskitError, public_name
from olskit.formula.functions import POINTWISE, column_name, options, references
from olskit.formula.syntax import Node
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.extended import extend

#: What each factor and each stateful call learned, by its text.
State: TypeAlias = Mapping[str, Levels | Recurrence | Spline]

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "&": np.logical_and,
    "|": np.logical_or,
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# The year 9999, in days since 1970. A larger number beside a date is in some other unit.
LAST_DAY = 2_932_896


def lag_key(name: str, lag: int) -> str:
    """The name under which a chunk carries an earlier value of a column."""
    return f"<lag {lag}>{name}" if lag else name


def as_numbers(name: str, column: Any) -> Vector:
    """A column as numbers of some type. Dates are days since 1970, and durations are seconds."""
    if isinstance(column, Coded):
        if column.labels.dtype.kind == "O" and (column.codes >= 0).any():
            example = column.labels[column.codes[column.codes >= 0][0]]
            raise OlskitError(
                f"Column `{public_name(name)}` holds text, such as {example!r}, where numbers are "
                'needed. Convert it, or compare it to a label, as in I(g == "a").'
            )
        labels = np.zeros(0) if column.labels.dtype.kind == "O" else column.labels
        return np.append(as_numbers(name, labels), np.nan)[column.codes]
    if column.dtype.kind not in "mM":
        return column  # type: ignore[no-any-return]
    return np.where(
        np.isnat(column), np.nan, microseconds(column) / (DAY if _in_days(column) else SECOND)
    )


def _in_days(column: Any) -> bool:
    return _kind(column) == "M" and not isinstance(column, InSeconds)


def _kind(column: Any) -> str:
    return column.dtype.kind if isinstance(column, np.ndarray) else ""


def evaluate(node: Node, chunk: Chunk, state: State, lag: int = 0) -> Any:
    """Call this with NumPy's float warnings off: the caller names what is not finite."""
    name = column_name(node)
    if name is not None:
        return as_numbers(name, chunk.values[lag_key(name, lag)]).astype(np.float64, copy=False)
    if node.kind == "number":
        return np.float64(node.value)
    if node.kind == "text":
        raise OlskitError(f"{node.text} is text, which can only be compared with a column.")
    if node.kind == "chain":
        return _chain(node, chunk, state, lag)
    if node.is_call("lag"):
        return evaluate(node.args[0], chunk, state, lag + options(node)["k"])
    value = evaluate(node.args[0], chunk, state, lag)
    if node.kind == "negative":
        return -value
    if node.is_call("diff"):
        return value - evaluate(node.args[0], chunk, state, lag + options(node)["k"])
    if node.is_call("center", "scale"):
        moments = state[node.text]
        assert isinstance(moments, Recurrence)
        return moments.centred(value) / (moments.sample_sd if node.value == "scale" else 1)
    return getattr(np, node.value)(value) if node.value in POINTWISE else value


def _chain(node: Node, chunk: Chunk, state: State, lag: int) -> Any:
    kinds = [arg.kind for arg in node.args]
    if node.value[0] in _COMPARISONS and kinds.count("text") == 1:
        return _compare_with_text(node, chunk, kinds.index("text"), lag)
    chunk = _in_one_unit(node, chunk, lag)
    value = evaluate(node.args[0], chunk, state, lag)
    for symbol, operand in zip(node.value, node.args[1:], strict=True):
        other = evaluate(operand, chunk, state, lag)
        if symbol in _COMPARISONS or symbol in "&|":
            truth = (_COMPARISONS | _OPERATORS)[symbol](value, other)
            value = np.where(np.isnan(value) | np.isnan(other), np.nan, truth)
        else:
            value = _OPERATORS[symbol](value, other)
    return value


def _in_one_unit(node: Node, chunk: Chunk, lag: int) -> Chunk:
    """In an expression that has a date, durations are days too, so that the two can be added."""
    if not any(map(_in_days, chunk.values.values())):
        return chunk
    read = [(name, back) for name, back in references(node) if name in chunk.values]
    if not any(_in_days(chunk.values[name]) for name, _ in read):
        return chunk
    far = any(arg.kind == "number" and float(arg.value) > LAST_DAY for arg in node.args)
    if far and node.value[0] in _COMPARISONS and any(map(column_name, node.args)):
        raise OlskitError(
            f'In `{node.text}`, a date counts as days since 1970. Write it as "2024-01-31".'
        )
    keys = [lag_key(name, lag + back) for name, back in read if _kind(chunk.values[name]) == "m"]
    days = {key: as_numbers(key, chunk.values[key]) / (DAY / SECOND) for key in keys}
    return replace(chunk, values=chunk.values | days)


def _compare_with_text(node: Node, chunk: Chunk, side: int, lag: int) -> Vector:
    text, name = node.args[side].value, column_name(node.args[1 - side])
    column = None if name is None else chunk.values[lag_key(name, lag)]

    def compare(values: Any, constant: Any) -> Any:
        pair = (values, constant) if side else (constant, values)
        return np.asarray(_COMPARISONS[node.value[0]](*pair), np.float64)

    if isinstance(column, Coded) and node.value[0] in ("==", "!="):
        return np.append(compare(column.labels.astype(str), text), np.nan)[column.codes]
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        date = read_dates([text])
        if np.isnat(date[0]):
            raise OlskitError(f"In `{node.text}`, write the date as 2024-01-31.")
        # A date with an offset is an instant. One without is read on the column's own clock.
        times = column if isinstance(date, Zoned) else wall_time(column)
        return np.where(np.isnat(column), np.nan, compare(microseconds(times), microseconds(date)))
    raise OlskitError(
        f"In `{node.text}`, text can be compared only with a text column, by == or !=, or with "
        "a column of dates."
    )


def evaluate_labels(variable: Node, chunk: Chunk, state: State) -> Coded:
    """The labels of a factor."""
    inner = variable.args[0] if variable.is_call("C") else variable
    name = column_name(inner)
    if name is None:
        values = evaluate(inner, chunk, state)
        if inner.is_call("I"):
            inner = inner.args[0]
        if inner.kind == "chain" and inner.value[0] in (*_COMPARISONS, "&", "|"):
            return Coded(np.nan_to_num(values, nan=-1).astype(np.int8), np.array([False, True]))
        return encode(values)
    column = chunk.labels[name] if name in chunk.labels else chunk.values[name]
    return column if isinstance(column, Coded) else encode(column)


def evaluate_columns(variable: Node, chunk: Chunk, state: State) -> Matrix:
    """One row for each column that a numeric variable makes."""
    if not variable.is_call("poly", "bs", "ns"):
        return evaluate(variable, chunk, state)[None]  # type: ignore[no-any-return]
    values = evaluate(variable.args[0], chunk, state)
    if is_raw_power(variable):
        return np.cumprod(np.broadcast_to(values, (options(variable)["degree"], len(values))), 0)
    learned = state[variable.text]
    assert not isinstance(learned, Levels)
    return learned.basis(values)


def is_raw_power(variable: Node) -> bool:
    return variable.is_call("poly") and bool(options(variable)["raw"])


def power_errors(rounded: Matrix) -> Matrix:
    """What rounding took from each of the rows x, x², x³, …."""
    errors, power = np.zeros(rounded.shape), extend(rounded[0])
    for j in range(1, len(rounded)):
        power = power * rounded[0]
        errors[j] = (power.hi - rounded[j]) + power.lo
    return errors
