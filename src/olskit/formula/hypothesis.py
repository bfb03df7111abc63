"""Linear hypotheses written as text, such as "x1 = x2, 2*x3 + x4 = 1"."""

import re
from collections.abc import Sequence

import numpy as np

from olskit import limits
from olskit.errors import OlskitError, unknown_name
from olskit.formula.syntax import Node, parse_equations
from olskit.linalg.arrays import Matrix, Vector

# What looks like a level's or a basis's name, so that a misspelt one is not a syntax error.
_INDEXED = r"[\w.]+(?:\([^()]*\))?\[[^][]*\]"


def parse_hypothesis(text: str, names: Sequence[str]) -> tuple[Matrix, Vector]:
    """R and r in R·b = r. An expression with no `=` is set equal to zero."""
    spelt = {name.replace("`", "'"): at for at, name in enumerate(names)}
    text = quote_coefficients(text, names)
    rows: list[Vector] = []
    with np.errstate(all="ignore"):
        for equation in parse_equations(text):
            sides = [_linear(side, spelt, len(names)) for side in equation]
            rows += [side - sides[-1] for side in sides[:-1]] or sides
    matrix = np.array(rows)
    sizes = np.abs(matrix[matrix != 0])
    if not ((sizes >= 1 / limits.MAGNITUDE) & (sizes <= limits.MAGNITUDE)).all():
        raise OlskitError(
            "The hypothesis holds a number that is not finite, or is outside the range "
            f"{1 / limits.MAGNITUDE:g} to {limits.MAGNITUDE:g} in size. Rescale it."
        )
    if not matrix[:, :-1].any(axis=1).all():
        raise OlskitError("Each equation of a hypothesis must involve a coefficient.")
    return matrix[:, :-1], -matrix[:, -1]


def quote_coefficients(text: str, names: Sequence[str]) -> str:
    """Names such as `poly(x, 2)[1]` are not in the grammar, so they are quoted for the parser."""
    odd = [n for n in names if n in text and not n.isidentifier() and not _is_number(n)]
    pattern = "|".join([*map(re.escape, sorted(odd, key=len, reverse=True)), _INDEXED])
    return re.sub(
        rf"(?<![\w.])({pattern})(?![\w.])|`[^`]*`",
        lambda found: "`" + found[1].replace("`", "'") + "`" if found[1] else found[0],
        text,
    )


def _is_number(name: str) -> bool:
    return re.fullmatch(r"[-+0-9.]*", name) is not None


def _linear(node: Node, names: dict[str, int], count: int) -> Vector:
    """The multiplier of each coefficient, then the constant."""
    form = np.zeros(count + 1)
    if node.kind == "number":
        form[-1] = node.value
    elif node.kind in ("name", "call"):
        if node.label not in names:
            raise unknown_name("coefficient", node.label, names)
        form[names[node.label]] = 1
    elif node.kind == "chain" and node.value[0] == ":":
        raise unknown_name("coefficient", node.text.replace("`", ""), names)
    elif node.kind == "negative":
        form -= _linear(node.args[0], names, count)
    elif node.kind == "chain" and node.value[0] in ("+", "-", "*", "/"):
        form = _linear(node.args[0], names, count)
        for operator, operand in zip(node.value, node.args[1:], strict=True):
            other = _linear(operand, names, count)
            if operator in "+-":
                form = form + other if operator == "+" else form - other
            elif not other[:-1].any():
                form = form * other[-1] if operator == "*" else form / other[-1]
            elif operator == "*" and not form[:-1].any():
                form = other * form[-1]
            else:
                raise OlskitError(f"`{node.text}` is not linear in the coefficients.")
    else:
        raise OlskitError(f"`{node.text}` is not a coefficient or a linear function of them.")
    return form
