"""The functions that a formula may call, and their arguments. Nothing else can be called."""

from functools import lru_cache
from typing import Any

from olskit import limits
from olskit.errors import OlskitError, listing, unknown_name
from olskit.formula.syntax import Node

POINTWISE = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
#: Functions that make several columns, and so must be the outermost call of a variable.
BASES = ("poly", "bs", "ns")

# Each function's options after its first argument, in order, with their defaults.
_OPTIONS: dict[str, dict[str, Any]] = {
    **{name: {} for name in (*POINTWISE, "I", "Q", "center", "scale", "offset")},
    "C": {"ref": None},
    "poly": {"degree": 1, "raw": False},
    "bs": {"df": None, "knots": None, "degree": 3, "intercept": False, "bounds": None},
    "ns": {"df": None, "knots": None, "intercept": False, "bounds": None},
    "lag": {"k": 1},
    "diff": {"k": 1},
}
_SPELLINGS = {
    "d": "degree",
    "Boundary.knots": "bounds",
    "include_intercept": "intercept",
    "reference": "ref",
    "contrasts": "ref",
}
_WHOLE_NUMBERS = {"degree": limits.DEGREE, "df": 1_000, "k": limits.LAGS}


@lru_cache(maxsize=1024)
def options(call: Node) -> dict[str, Any]:
    """The options of a call, checked, with defaults filled in."""
    if call.value not in _OPTIONS:
        raise unknown_name("formula function", call.value, _OPTIONS)
    defaults = _OPTIONS[call.value]
    if not 1 <= len(call.args) <= 1 + len(defaults):
        takes = listing(["a column", *defaults])
        raise OlskitError(f"In `{call.text}`, {call.value}() takes {takes}.")
    given = dict(zip(defaults, call.args[1:], strict=False))
    for key, node in call.keywords:
        key = _SPELLINGS.get(key, key)
        if key not in defaults:
            raise unknown_name(f"{call.value}() option", key, defaults)
        if key in given:
            raise OlskitError(f"In `{call.text}`, {key} is given twice.")
        given[key] = node
    return defaults | {key: _checked(call, key, _constant(call, n)) for key, n in given.items()}


def _constant(call: Node, node: Node) -> Any:
    if node.kind in ("number", "text"):
        return node.value
    if node.kind == "negative" and node.args[0].kind == "number":
        return -node.args[0].value
    if node.kind == "list":
        return tuple(_constant(call, item) for item in node.args)
    if node.kind == "name" and node.value in ("T", "F"):
        return float(node.value == "T")
    inner = [*node.args, *(value for _, value in node.keywords)]
    if node.is_call("Treatment", "contr.treatment") and len(inner) < 2:
        return _constant(call, inner[0]) if inner else None
    if node.kind == "name" and node.value == "Treatment":
        return None
    raise OlskitError(f"In `{call.text}`, `{node.text}` must be a number or quoted text.")


def _checked(call: Node, key: str, value: Any) -> Any:
    if key in _WHOLE_NUMBERS:
        most = _WHOLE_NUMBERS[key]
        if isinstance(value, float) and value.is_integer() and 1 <= value <= most:
            return int(value)
        wanted = f"a whole number from 1 to {most:,}"
    elif key in ("knots", "bounds"):
        values = value if isinstance(value, tuple) else (value,)
        finite = all(isinstance(v, float) and abs(v) < limits.MAGNITUDE for v in values)
        if finite and (key == "knots" or len(values) == 2):
            return tuple(sorted(values))
        wanted = "a list of numbers" if key == "knots" else "a list of two numbers"
    elif key == "ref":
        if not isinstance(value, tuple):
            return value
        wanted = "one level"
    elif value in (0.0, 1.0):
        return bool(value)
    else:
        wanted = "True or False"
    raise OlskitError(f"In `{call.text}`, {key} must be {wanted}.")


def references(node: Node) -> list[tuple[str, int]]:
    """Check a variable, and list the columns that it reads, each with how far it is lagged."""
    inner = node
    if node.is_call("C", "offset", *BASES):
        options(node)
        inner = node.args[0]
    found = _references(inner)
    if not found:
        raise OlskitError(f"`{node.text}` uses no column. Put a column's name in `backticks`.")
    return found


def column_name(node: Node) -> str | None:
    """The column that a node names, if it is nothing more than a name."""
    if node.is_call("Q") and len(node.args) == 1 and node.args[0].kind == "text":
        node = node.args[0]
        return str(node.value)
    return node.value if node.kind == "name" else None


def _references(node: Node, time_steps: int = 0) -> list[tuple[str, int]]:
    name = column_name(node)
    if name is not None:
        return [(name, 0)]
    if node.kind in ("dot", "list") or (node.kind == "chain" and ":" in node.value):
        raise OlskitError(f"`{node.text}` is not arithmetic, so it cannot be inside a function.")
    if node.kind != "call":
        found = (pair for child in node.args for pair in _references(child, time_steps))
        return list(dict.fromkeys(found))
    settings = options(node)
    if node.is_call("Q"):
        raise OlskitError(f'In `{node.text}`, Q() takes a name in quotes, as in Q("net sales").')
    if node.is_call("C", "offset", *BASES):
        raise OlskitError(f"`{node.text}` cannot be inside another function.")
    if not node.is_call("lag", "diff"):
        return _references(node.args[0], time_steps)
    # Each diff evaluates its argument twice, so nesting doubles the work.
    if time_steps == 4:
        raise OlskitError("lag() and diff() cannot be nested more than 4 deep.")
    now = _references(node.args[0], time_steps + 1)
    earlier = [(name, lag + settings["k"]) for name, lag in now]
    return earlier if node.value == "lag" else list(dict.fromkeys(now + earlier))
