"""A response such as `log(y + 1)`, taken apart into the function and what it was applied to."""

import math
from dataclasses import dataclass

from olskit.formula.syntax import Node

#: Each logarithm's inverse is exp(rate·t).
RATES = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}
INVERTIBLE = (*RATES, "sqrt", "asinh")
_COMPARISONS = {"==", "!=", "<", "<=", ">", ">=", "&", "|"}


@dataclass(frozen=True)
class Transform:
    """The response is function(original + shift), where log1p counts as log with a shift of 1."""

    function: str
    original: Node
    shift: float


def transform_of(response: Node) -> Transform | None:
    response = _bare(response)
    if not response.is_call(*INVERTIBLE) or len(response.args) != 1 or response.keywords:
        return None
    inner, shift = _bare(response.args[0]), float(response.value == "log1p")
    if inner.kind == "chain" and len(inner.args) == 2 and inner.value[0] in ("+", "-"):
        left, right = inner.args
        if right.kind == "number":
            inner, shift = left, shift + (right.value if inner.value[0] == "+" else -right.value)
        elif left.kind == "number" and inner.value[0] == "+":
            inner, shift = right, shift + left.value
    return Transform(response.value, inner, shift)


def is_untransformed(response: Node) -> bool:
    """Whether it is a column, or a condition, whose mean is a chance."""
    response = _bare(response)
    if response.kind == "chain":
        return not _COMPARISONS.isdisjoint(response.value)
    return response.kind == "name" or response.is_call("Q", "C")


def _bare(node: Node) -> Node:
    return _bare(node.args[0]) if node.is_call("I") else node
