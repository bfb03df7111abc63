"""The value of an expression on a chunk, in float64."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from olskit.data.chunk import Chunk, Coded, missing
from olskit.data.memory.coding import encode, spread
from olskit.data.time.dates import read_dates
from olskit.data.time.zones import DAY, SECOND, Zoned, in_zone, microseconds, wall_time
from olskit.design.kinds import InSeconds, kind_of
from olskit.design.learned.filling import Filling
from olskit.design.learned.levels import Levels
from olskit.design.learned.polynomials import Recurrence
from olskit.design.learned.splines import Spline
from olskit.errors import OlskitError, public_name, unknown_name
from olskit.formula.arguments import needs, options, references
from olskit.formula.functions import BASES, CYCLES, FACTORS, FUNCTIONS, column_name
from olskit.formula.syntax import Node, quote
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.extended import extend

#: What each factor and each stateful call learned, by its text.
State: TypeAlias = Mapping[str, Levels | Recurrence | Spline | Filling]

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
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
    """The name under which a chunk carries an earlier value of a column, or a later one."""
    return f"<lag {lag}>{name}" if lag else name


def as_numbers(name: str, column: Any) -> Vector:
    """A column as numbers of some type. Dates are days since 1970, and durations are seconds."""
    if isinstance(column, Coded):
        if column.labels.dtype.kind == "O" and (column.codes >= 0).any():
            example = column.labels[column.codes[column.codes >= 0][0]]
            test = f"I({quote(public_name(name))} == {example!r})"
            raise OlskitError(
                f"Column `{public_name(name)}` holds text, such as {example!r}, where numbers are "
                f"needed. Convert it, or compare it to a label, as in {test}."
            )
        labels = np.zeros(0) if column.labels.dtype.kind == "O" else column.labels
        return np.append(as_numbers(name, labels), np.nan)[column.codes]
    if column.dtype.kind not in "mM":
        return column  # type: ignore[no-any-return]
    return np.where(
        np.isnat(column), np.nan, microseconds(column) / (DAY if _in_days(column) else SECOND)
    )


def floats_of(name: str, chunk: Chunk) -> Vector:
    return as_numbers(name, chunk.values[name]).astype(np.float64, copy=False)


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
    if node.kind == "negative":
        return -evaluate(node.args[0], chunk, state, lag)
    function, inner = FUNCTIONS[node.value], node.args[0]
    if function.steps:
        lags = [lag + step * options(node)["k"] for step in function.steps]
        first, *earlier = (evaluate(inner, chunk, state, at) for at in lags)
        return first - earlier[0] if earlier else first
    if function.of_date:
        dates = _wall_dates(node, chunk, lag)
        return np.where(np.isnat(dates), np.nan, function.of_date(dates))
    if node.is_call("missing"):
        return gaps(inner, chunk, lag).astype(np.float64)
    value = evaluate(inner, chunk, state, lag)
    learned = state[node.text] if function.learns else None
    if isinstance(learned, Filling):
        return np.where(gaps(inner, chunk, lag), learned.mean, value)
    if isinstance(learned, Recurrence):
        return learned.centred(value) / (learned.sample_sd if node.value == "scale" else 1)
    return function.of_number(value) if function.of_number else value


def gaps(node: Node, chunk: Chunk, lag: int = 0) -> Mask:
    """The rows that lack a column which it needs. The log of −1 is a fault, and not a gap."""
    found = np.zeros(chunk.size, bool)
    for name, back in needs(node):
        key = lag_key(name, lag + back)
        absent = missing(chunk.values[key] if key in chunk.values else chunk.labels[key])
        if absent is not None:
            found |= absent
    return found


def _wall_dates(node: Node, chunk: Chunk, lag: int) -> Any:
    """The argument of a date function, as its own zone's clock showed it."""
    name = str(column_name(node.args[0]))
    column: Any = chunk.values[name]
    if isinstance(column, Coded) and column.labels.dtype.kind == "M":
        column = spread(column.labels, column.codes)
    if _kind(column) != "M":
        if gaps(node.args[0], chunk).all():
            return np.full(chunk.size, None, "M8[us]")
        raise OlskitError(
            f"`{node.text}` needs dates, such as 2024-01-31, but `{name}` holds {kind_of(column)}. "
            f"Convert it, or write C({node.args[0].text}) for a level for each value."
        )
    if lag:
        if getattr(column, "offsets", None) is not None:
            raise OlskitError(f"`{node.text}` cannot be lagged, as `{name}` has no named zone.")
        # Lags travel as days since 1970, which float64 holds to well within a millisecond.
        days: Any = chunk.values[lag_key(name, lag)]
        instants = np.rint(days * (DAY / 1000)).astype("M8[ms]")
        column = in_zone(instants, getattr(column, "zone", None))
    return wall_time(column)


def _chain(node: Node, chunk: Chunk, state: State, lag: int) -> Any:
    kinds = [arg.kind for arg in node.args]
    if node.value[0] in _COMPARISONS and kinds.count("text") == 1:
        return _compare_with_text(node, chunk, kinds.index("text"), lag)
    chunk = in_one_unit(node, chunk, lag)
    value = evaluate(node.args[0], chunk, state, lag)
    for symbol, operand in zip(node.value, node.args[1:], strict=True):
        other = evaluate(operand, chunk, state, lag)
        if symbol in "&|":
            value = _connect(symbol == "|", value, other)
        elif symbol in _COMPARISONS:
            truth = _COMPARISONS[symbol](value, other)
            value = np.where(np.isnan(value) | np.isnan(other), np.nan, truth)
        else:
            value = _OPERATORS[symbol](value, other)
    return value


def _connect(either: bool, left: Any, right: Any) -> Any:
    """And, or, as in R and SQL: an unknown side leaves it unknown unless the other settles it."""
    settled = (np.abs(left) > 0) | (np.abs(right) > 0) if either else (left == 0) | (right == 0)
    unsettled = np.where(np.isnan(left) | np.isnan(right), np.nan, not either)
    return np.where(settled, either, unsettled)


def in_one_unit(node: Node, chunk: Chunk, lag: int) -> Chunk:
    """In an expression that has a date, durations are days too, so that the two can be added."""
    if not any(map(_in_days, chunk.values.values())):
        return chunk
    read = [(name, back) for name, back in references(node) if name in chunk.values]
    if not any(_in_days(chunk.values[name]) for name in _as_they_are(node) if name in chunk.values):
        return chunk
    far = any(arg.kind == "number" and float(arg.value) > LAST_DAY for arg in node.args)
    if far and node.value[0] in _COMPARISONS and any(map(column_name, node.args)):
        raise OlskitError(
            f'In `{node.text}`, a date counts as days since 1970. Write it as "2024-01-31".'
        )
    keys = [lag_key(name, lag + back) for name, back in read if _kind(chunk.values[name]) == "m"]
    days = {key: as_numbers(key, chunk.values[key]) / (DAY / SECOND) for key in keys}
    return replace(chunk, values=chunk.values | days)


def _as_they_are(node: Node) -> Iterator[str]:
    """The columns whose values it takes, and not just a part such as their year."""
    if (name := column_name(node)) is not None:
        yield name
    elif node.kind != "call" or not (FUNCTIONS[node.value].of_date or node.value == "missing"):
        for child in node.args[:1] if node.kind == "call" else node.args:
            yield from _as_they_are(child)


def _compare_with_text(node: Node, chunk: Chunk, side: int, lag: int) -> Vector:
    text, name = node.args[side].value, column_name(node.args[1 - side])
    column = None if name is None else chunk.values[lag_key(name, lag)]
    if node.args[1 - side].is_call(*CYCLES):
        column = _cycle(node.args[1 - side], chunk, lag)
        if text not in column.labels.astype(str):
            raise unknown_name(f"`{node.args[1 - side].text}` level", text, map(str, column.labels))

    def compare(values: Any, constant: Any) -> Any:
        pair = (values, constant) if side else (constant, values)
        return np.asarray(_COMPARISONS[node.value[0]](*pair), np.float64)

    if isinstance(column, Coded) and node.value[0] in ("==", "!="):
        return np.append(compare(column.labels.astype(str), text), np.nan)[column.codes]
    if isinstance(column, Coded):
        column = _as_periods(column)
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        date = read_dates([text])
        if np.isnat(date[0]):
            raise OlskitError(f"In `{node.text}`, write the date as 2024-01-31.")
        # A date with an offset is an instant. One without is read on the column's own clock.
        times = column if isinstance(date, Zoned) else wall_time(column)
        return np.where(np.isnat(column), np.nan, compare(microseconds(times), microseconds(date)))
    raise OlskitError(
        f"In `{node.text}`, text can be compared only with a text column, by == or !=, or with "
        "a column of dates or of periods such as 2024Q1."
    )


def _as_periods(column: Coded) -> Any:
    """Labels such as 2024Q1 as their first days, or None. Bare digits may be codes of any kind."""
    cells = column.labels.astype(str)
    dates, used = read_dates(cells.tolist()), column.codes[column.codes >= 0]
    unclear = np.isnat(dates) | np.char.isdecimal(cells)
    return None if unclear[used].any() else spread(dates, column.codes)


def _cycle(node: Node, chunk: Chunk, lag: int = 0) -> Coded:
    cycle = FUNCTIONS[node.value].cycle
    assert cycle is not None
    codes = np.nan_to_num(evaluate(node, chunk, {}, lag) - cycle[0], nan=-1).astype(np.int8)
    return Coded(codes, cycle[1], declared=True)


def evaluate_labels(variable: Node, chunk: Chunk, state: State) -> Coded:
    """The labels of a factor."""
    inner = variable.args[0] if variable.is_call(*FACTORS) else variable
    if inner.is_call(*CYCLES):
        return _cycle(inner, chunk)
    name = column_name(inner)
    if name is None:
        values = evaluate(inner, chunk, state)
        if inner.is_call("I"):
            inner = inner.args[0]
        if inner.kind == "chain" and inner.value[0] in (*_COMPARISONS, "&", "|"):
            return Coded(np.nan_to_num(values, nan=-1).astype(np.int8), np.array([False, True]))
        coded = encode(values)
        dated = inner.kind == "call" and FUNCTIONS[inner.value].of_date
        return Coded(coded.codes, coded.labels.astype(np.int64)) if dated else coded
    column = chunk.labels[name] if name in chunk.labels else chunk.values[name]
    return column if isinstance(column, Coded) else encode(column)


def evaluate_columns(variable: Node, chunk: Chunk, state: State) -> Matrix:
    """One row for each column that a numeric variable makes."""
    if not variable.is_call(*BASES):
        return np.atleast_2d(evaluate(variable, chunk, state))
    values = evaluate(variable.args[0], chunk, state)
    if is_raw_power(variable):
        return np.cumprod(np.broadcast_to(values, (options(variable)["degree"], len(values))), 0)
    learned = state[variable.text]
    assert isinstance(learned, Recurrence | Spline)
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
