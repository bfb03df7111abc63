"""The arguments of a call: its options, checked, and the columns that it reads."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from olskit import limits
from olskit.errors import OlskitError, listing, unknown_name
from olskit.formula.functions import FUNCTIONS, OUTERMOST, column_name, multiplier
from olskit.formula.syntax import Node

_SPELLINGS = {
    "d": "degree",
    "Boundary.knots": "bounds",
    "include_intercept": "intercept",
    "reference": "ref",
    "contrasts": "ref",
}
_WHOLE_NUMBERS = {"degree": limits.DEGREE, "df": 1_000, "k": limits.LAGS, "min_count": 10**15}
_TREATMENT, _SUM = ("Treatment", "contr.treatment"), ("Sum", "contr.sum")
# Each diff evaluates its argument twice, so nesting doubles the work.
DEEPEST_SHIFTS = 4


@lru_cache(maxsize=1024)
def options(call: Node) -> dict[str, Any]:
    """The options of a call, checked, with defaults filled in. A factor also has `sum`."""
    given, function = given_options(call), FUNCTIONS[call.value]
    checked = {key: _checked(call, key, constant(call, node)) for key, node in given.items()}
    if function.gives == "factor":
        checked["sum"] = (
            "ref" in given and given["ref"].kind != "text" and given["ref"].value in _SUM
        )
        if checked["sum"] and call.value == "i":
            raise OlskitError(f"In `{call.text}`, ref must be a level. For Sum, write C(g, Sum).")
    return {**function.options, **checked}


def given_options(call: Node) -> dict[str, Node]:
    """The options that are written out, by name."""
    if call.value not in FUNCTIONS:
        raise unknown_name("formula function", call.value, FUNCTIONS)
    defaults = FUNCTIONS[call.value].options
    columns = ["a column", "a column to multiply by"][: 1 + (call.value == "i")]
    if not 1 <= len(call.args) <= len(columns) + len(defaults):
        raise OlskitError(
            f"In `{call.text}`, {call.value}() takes {listing([*columns, *defaults])}."
        )
    times = multiplier(call)
    if times is not None and not any(map(column_name, times.walk())):
        raise OlskitError(
            f"In `{call.text}`, `{times.text}` must be a column to multiply by. For a reference "
            f"level, write ref={times.text}."
        )
    given = dict(zip(defaults, call.args[len(columns) :], strict=False))
    for key, node in call.keywords:
        key = _SPELLINGS.get(key, key)
        if key not in defaults:
            raise unknown_name(f"{call.value}() option", key, defaults)
        if key in given:
            raise OlskitError(f"In `{call.text}`, {key} is given twice.")
        given[key] = node
    return given


def is_run(node: Node) -> bool:
    """Whether it is written as several values: `[1, 12]` or `0:4`."""
    return node.kind == "list" or (node.kind == "chain" and node.value == (":",))


def constant(call: Node, node: Node) -> Any:
    """A number or text, or a flat tuple of them."""
    if node.kind in ("number", "text"):
        return node.value
    if node.kind == "negative" and node.args[0].kind == "number":
        return -node.args[0].value
    if node.kind == "list":
        return tuple(value for item in node.args for value in _several(constant(call, item)))
    if is_run(node):
        ends = [constant(call, end) for end in node.args]
        whole = all(isinstance(end, float) and end.is_integer() for end in ends)
        if not whole or not 0 <= ends[1] - ends[0] <= limits.LAGS:
            raise OlskitError(
                f"In `{call.text}`, `{node.text}` must run upwards over at most {limits.LAGS:,} "
                "whole numbers, as 0:4 does."
            )
        return tuple(map(float, range(int(ends[0]), int(ends[1]) + 1)))
    if node.kind == "name" and node.value in ("T", "F"):
        return float(node.value == "T")
    inner = [*node.args, *(value for _, value in node.keywords)]
    if node.kind in ("name", "call") and node.value in (*_TREATMENT, *_SUM) and len(inner) < 2:
        return constant(call, inner[0]) if inner else None
    raise OlskitError(f"In `{call.text}`, `{node.text}` must be a number or quoted text.")


def _several(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _checked(call: Node, key: str, value: Any) -> Any:
    values = _several(value)
    if key in _WHOLE_NUMBERS:
        most = _WHOLE_NUMBERS[key]
        if isinstance(value, float) and value.is_integer() and 1 <= value <= most:
            return int(value)
        wanted = f"a whole number from 1 to {most:,}"
        if call.is_call("lag", "lead") and isinstance(value, tuple):
            wanted += ": a run of them makes several terms, so it cannot be inside a function"
        elif call.is_call("lag") and isinstance(value, float) and value < 0:
            wanted += ". For a later value, write lead()"
    elif key in ("knots", "bounds"):
        finite = all(isinstance(v, float) and abs(v) < limits.MAGNITUDE for v in values)
        if finite and (key == "knots" or len(values) == 2):
            return tuple(sorted(values))
        wanted = "a list of numbers" if key == "knots" else "a list of two numbers"
    elif key == "levels" or (key == "ref" and call.value == "i"):
        if None not in values and len(set(values)) == len(values):
            return values
        wanted = "one or more levels, each given once"
    elif key in ("ref", "missing"):
        if not isinstance(value, tuple):
            return value
        wanted = "one level"
    elif value in (0.0, 1.0):
        return bool(value)
    else:
        wanted = "True or False"
    raise OlskitError(f"In `{call.text}`, {key} must be {wanted}.")


def mends(node: Node) -> bool:
    """Whether it has a value in rows where its argument is missing."""
    if node.kind != "call":
        return False
    return options(node).get("missing") is not None or FUNCTIONS[node.value].mends


def references(node: Node) -> list[tuple[str, int]]:
    """Check a variable, and list the columns that it reads, each with how far it is lagged."""
    found = list(dict.fromkeys((name, lag) for name, lag, _ in _reads(node, True)))
    if not found:
        raise OlskitError(f"`{node.text}` uses no column. Put a column's name in `backticks`.")
    return found


def needs(node: Node) -> set[tuple[str, int]]:
    """Those of its `references` without which it has no value."""
    return {(name, lag) for name, lag, needed in _reads(node, True) if needed}


def _reads(node: Node, outermost: bool, shifts: int = 0) -> Iterator[tuple[str, int, bool]]:
    name = column_name(node)
    if name is not None:
        yield name, 0, True
        return
    if node.kind in ("dot", "list") or (node.kind == "chain" and ":" in node.value):
        raise OlskitError(f"`{node.text}` is not arithmetic, so it cannot be inside a function.")
    if node.kind != "call":
        for child in node.args:
            yield from _reads(child, False, shifts)
        return
    k, function, mended = options(node).get("k", 0), FUNCTIONS[node.value], mends(node)
    if node.is_call("Q"):
        raise OlskitError(f'In `{node.text}`, Q() takes a name in quotes, as in Q("net sales").')
    if node.is_call(*OUTERMOST) and not outermost:
        raise OlskitError(f"`{node.text}` cannot be inside another function.")
    if function.of_date and column_name(node.args[0]) is None:
        raise OlskitError(f"In `{node.text}`, {node.value}() takes the name of a column of dates.")
    if function.steps and shifts == DEEPEST_SHIFTS:
        raise OlskitError(
            f"lag(), lead() and diff() cannot be nested more than {DEEPEST_SHIFTS} deep."
        )
    inner = list(_reads(node.args[0], False, shifts + bool(function.steps)))
    for step in function.steps or (0,):
        yield from ((name, lag + step * k, needed and not mended) for name, lag, needed in inner)
