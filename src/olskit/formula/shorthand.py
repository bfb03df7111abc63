"""Calls that stand for more than one variable: runs of lags, `i()` and `impute()`."""

from collections.abc import Iterator
from itertools import product

from olskit.errors import OlskitError
from olskit.formula.arguments import constant, given_options, is_run
from olskit.formula.functions import SHIFTS, multiplier
from olskit.formula.syntax import Node, call, substitute


def spelt_out(variable: Node) -> list[tuple[Node, ...]]:
    """The terms that it stands for.

    `lag(x, 0:2)` is `x + lag(x, 1) + lag(x, 2)`. `i(period, treated)` is the product of a factor,
    which keeps that text, and `treated`.
    """
    if (times := multiplier(variable)) is not None:
        given_options(variable)
        return [(variable, *term) for term in spelt_out(_as_variable(times))]
    run = given_options(variable).get("k") if variable.is_call("lag", "lead") else None
    if run is None or not is_run(run):
        return [(variable,)]
    inner, terms = variable.args[0], []
    for k in constant(variable, run):
        if not isinstance(k, float):
            raise OlskitError(f"In `{variable.text}`, `{run.text}` must hold whole numbers.")
        shifted = call(variable.value, inner, Node("number", k, text=f"{k:g}"))
        terms.append((shifted if k else _as_variable(inner),))
    return list(terms)


def _as_variable(node: Node) -> Node:
    return node if node.kind in ("name", "call") else call("I", node)


def implied(term: tuple[Node, ...]) -> set[Node]:
    """The variables of a term that another of them spells: the `treated` of its `i()`."""
    return {_as_variable(times) for times in map(multiplier, term) if times is not None}


def marking_terms(term: tuple[Node, ...]) -> Iterator[tuple[Node, ...]]:
    """The term with `missing(x)` in the place of each variable that imputes x.

    With these in the model, the fitted values do not depend on the number that fills the gaps.
    """
    own = {variable: list(_markers(variable)) for variable in term}
    if not any(own.values()):
        return
    for choice in product(*([variable, *markers] for variable, markers in own.items())):
        if choice != term:
            # Where x is missing impute(x) is constant, so beside the marker it adds nothing.
            yield tuple(dict.fromkeys(v for v in choice if set(own.get(v, ())).isdisjoint(choice)))


def _markers(node: Node) -> Iterator[Node]:
    if node.is_call("impute") and node.args:
        yield call("missing", node.args[0])
        return
    for child in node.args[:1] if node.kind == "call" else node.args:
        for marker in _markers(child):
            if node.is_call(*SHIFTS):
                text = substitute(node, {child: marker.text})
                marker = Node("call", node.value, (marker, *node.args[1:]), node.keywords, text)
            yield marker
