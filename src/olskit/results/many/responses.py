"""Several responses in one call: `c(y1, y2) ~ x`, or a matrix `y`."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from olskit.data.memory.columns import is_instance
from olskit.errors import OlskitError
from olskit.formula.syntax import Node, parse_formula
from olskit.formula.terms import Formula
from olskit.results.spec import Spec


def listed_responses(formula: str) -> tuple[Node, ...]:
    """What `c(...)` lists before the `~`, if anything."""
    response = parse_formula(formula)[0][0]
    if response.kind != "list":
        return ()
    if not 0 < len(response.args) == len(set(response.args)):
        raise OlskitError(f"`{response.text}` must list each response once, as c(y1, y2) does.")
    return response.args


@lru_cache(maxsize=256)
def with_response(formula: Formula, response: Node) -> Formula:
    """The same object each time, since caches know a formula by its identity."""
    return formula if response == formula.response else replace(formula, response=response)


def response_specs(spec: Spec) -> dict[Any, Spec]:
    """Each response's key and call. Empty if there is one response, given in the usual way."""
    if spec.formula is not None:
        if not (responses := listed_responses(spec.formula)):
            return {}
        rest = spec.formula.partition(parse_formula(spec.formula)[0][0].text)[2].partition("~")[2]
        return {node.label: replace(spec, formula=f"{node.text} ~{rest}") for node in responses}
    y = spec.data.y
    if isinstance(y, list | tuple) and y and isinstance(y[0], list | tuple):
        y = np.array(y, object)
    shape: Any = getattr(y, "shape", ())
    if len(shape) != 2 or shape[1] < 2:
        return {}
    if is_instance(y, "pandas", "DataFrame") or is_instance(y, "polars", "DataFrame"):
        columns: dict[Any, Any] = {str(name): y[name] for name in y.columns}
    else:
        columns = {at: y[:, at] for at in range(shape[1])}
    if len(columns) < shape[1]:
        raise OlskitError("Some columns of y have the same name. Rename all but one.")
    return {key: replace(spec, data=replace(spec.data, y=y)) for key, y in columns.items()}
