"""Any function of the coefficients, by the delta method."""

from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.design.derivatives import derivative
from olskit.design.evaluate import evaluate
from olskit.errors import OlskitError, check_level, unknown_name
from olskit.formula.functions import FUNCTIONS
from olskit.formula.hypothesis import quote_coefficients
from olskit.formula.syntax import Node, column, parse_equations
from olskit.results.effects.delta import Linearisation, inference
from olskit.results.result import Result

_SMOOTH = [name for name, function in FUNCTIONS.items() if function.slope]


def estimate(result: Result, expressions: Any, *, level: float = 0.95) -> dict[str, Any]:
    """A line for each expression, such as "-b / (2 * c)". Its `p` is that of being zero."""
    texts = expressions if isinstance(expressions, list | tuple) else [expressions]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise OlskitError('estimate takes a function of coefficients as text, such as "a / b".')
    check_level(level)
    solution = result.estimate.solution
    places = {name.replace("`", "'"): at for at, name in enumerate(solution.names)}
    point = Chunk({name: solution.coef[at : at + 1] for name, at in places.items()}, {}, 1)
    values, gradients = np.zeros(len(texts)), np.zeros((len(texts), len(solution.names)))
    for line, text in enumerate(texts):
        equations = parse_equations(quote_coefficients(text, solution.names))
        if [len(sides) for sides in equations] != [1]:
            raise OlskitError(f"`{text}` is not one expression. For several, pass a list.")
        node = _checked(equations[0][0], places)
        names = {part.value for part in node.walk() if part.kind == "name"}
        if not names:
            raise OlskitError(f"`{text}` must involve a coefficient.")
        with np.errstate(all="ignore"):
            values[line] = evaluate(node, point, {}).item()
            for name in names:
                gradients[line, places[name]] = np.asarray(derivative(node, name, point, {})).item()
        _check_defined(
            result, text, values[line] + gradients[line].sum(), [places[n] for n in names]
        )
    by_basis = gradients @ solution.r_inverse if result.estimate.covariance else gradients[:, :0]
    found = Linearisation(values, gradients, by_basis)
    return {"expression": list(texts)} | inference(result, found, [f"`{t}`" for t in texts], level)


def _checked(node: Node, names: dict[str, int]) -> Node:
    """The tree, which may hold only coefficients, numbers, arithmetic and smooth functions."""
    if node.kind == "number":
        return node
    if node.label in names:
        return column(node.label)
    arithmetic = node.kind == "negative" or (node.kind == "chain" and node.value[0] in "+-*/^")
    if not arithmetic and not (
        node.is_call(*_SMOOTH) and len(node.args) == 1 and not node.keywords
    ):
        raise unknown_name("coefficient", node.text.replace("`", ""), names)
    return Node(node.kind, node.value, tuple(_checked(a, names) for a in node.args), text=node.text)


def _check_defined(result: Result, text: str, total: float, involved: list[int]) -> None:
    if np.isfinite(total):
        return
    lacking = np.isnan(result.estimate.coef[involved]).any()
    why = (
        "a coefficient in it has no estimate" if lacking else "it or its slope is not finite there"
    )
    raise OlskitError(f"`{text}` has no value at the fitted coefficients: {why}.")
