"""The functions that a formula may call, each defined once. Nothing else can be called."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from olskit.formula.syntax import Node

WEEKDAYS = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], object)
#: Names that stand for numbers, inside a function, unless the data has a column so named.
CONSTANTS = {"pi": np.pi, "np.pi": np.pi}


@dataclass(frozen=True, eq=False)
class Function:
    #: What follows the first argument, in order, with defaults.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: All but a number must be the outermost call of a variable.
    gives: Literal["number", "factor", "basis", "offset"] = "number"
    #: What it takes from the rows of the fit, and keeps for new rows.
    learns: Literal["levels", "moments", "knots", "filling"] | None = None
    #: Its value, if that follows from the argument's value in the same row.
    of_number: Callable[[Any], Any] | None = None
    #: The derivative of that. One without any is level between jumps.
    slope: Callable[[Any], Any] | None = None
    #: Its value, if that follows from what the clock and calendar showed.
    of_date: Callable[[Any], Any] | None = None
    #: Makes it a factor where it stands alone: the value of its first level, and all their labels.
    cycle: tuple[int, Any] | None = None
    #: The periods at which it reads its argument, in steps of k before the row's own.
    steps: tuple[int, ...] = ()
    #: Whether it has a value in rows where its argument is missing.
    mends: bool = False


def _count(dates: Any, unit: str) -> Any:
    """Whole years, months, days or hours since the start of 1970, which was a Thursday."""
    return dates.astype(f"datetime64[{unit}]").view(np.int64)


_SPLINE = {"intercept": False, "bounds": None}
_FACTOR = {"ref": None, "levels": None, "missing": None, "min_count": None}
FUNCTIONS = {
    "log": Function(of_number=np.log, slope=np.reciprocal),
    "log2": Function(of_number=np.log2, slope=lambda x: 1 / (x * np.log(2))),
    "log10": Function(of_number=np.log10, slope=lambda x: 1 / (x * np.log(10))),
    "log1p": Function(of_number=np.log1p, slope=lambda x: 1 / (1 + x)),
    "exp": Function(of_number=np.exp, slope=np.exp),
    "sqrt": Function(of_number=np.sqrt, slope=lambda x: 0.5 / np.sqrt(x)),
    "abs": Function(of_number=np.abs, slope=np.sign),
    "sin": Function(of_number=np.sin, slope=np.cos),
    "cos": Function(of_number=np.cos, slope=lambda x: -np.sin(x)),
    "asinh": Function(of_number=np.arcsinh, slope=lambda x: 1 / np.hypot(1, x)),
    "floor": Function(of_number=np.floor),
    "I": Function(),
    "Q": Function(),
    "offset": Function(gives="offset"),
    "center": Function(learns="moments"),
    "scale": Function(learns="moments"),
    "poly": Function({"degree": 1, "raw": False}, "basis", "moments"),
    "bs": Function({"df": None, "knots": None, "degree": 3, **_SPLINE}, "basis", "knots"),
    "ns": Function({"df": None, "knots": None, **_SPLINE}, "basis", "knots"),
    "C": Function(_FACTOR, "factor", "levels"),
    "i": Function(_FACTOR, "factor", "levels"),
    "impute": Function(learns="filling", mends=True),
    "missing": Function(mends=True),
    "lag": Function({"k": 1}, steps=(1,)),
    "lead": Function({"k": 1}, steps=(-1,)),
    "diff": Function({"k": 1}, steps=(0, 1)),
    "year": Function(of_date=lambda d: _count(d, "Y") + 1970),
    "quarter": Function(of_date=lambda d: _count(d, "M") % 12 // 3 + 1, cycle=(1, np.arange(1, 5))),
    "month": Function(of_date=lambda d: _count(d, "M") % 12 + 1, cycle=(1, np.arange(1, 13))),
    "weekday": Function(of_date=lambda d: (_count(d, "D") + 3) % 7 + 1, cycle=(1, WEEKDAYS)),
    "hour": Function(of_date=lambda d: _count(d, "h") % 24, cycle=(0, np.arange(24))),
}
BASES = tuple(name for name, f in FUNCTIONS.items() if f.gives == "basis")
FACTORS = tuple(name for name, f in FUNCTIONS.items() if f.gives == "factor")
OUTERMOST = tuple(name for name, f in FUNCTIONS.items() if f.gives != "number")
CYCLES = tuple(name for name, f in FUNCTIONS.items() if f.cycle)
SHIFTS = tuple(name for name, f in FUNCTIONS.items() if f.steps)
MENDS = tuple(name for name, f in FUNCTIONS.items() if f.mends)


def column_name(node: Node) -> str | None:
    """The column that a node names, if it is nothing more than a name."""
    if node.is_call("Q") and len(node.args) == 1 and node.args[0].kind == "text":
        node = node.args[0]
        return str(node.value)
    return node.value if node.kind == "name" else None


def multiplier(variable: Node) -> Node | None:
    """The `treated` of `i(period, treated)`."""
    return variable.args[1] if variable.is_call("i") and len(variable.args) > 1 else None
