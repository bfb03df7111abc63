"""Wilkinson and Rogers' term algebra, as R has it: a sum's syntax tree to its terms."""

from collections.abc import Sequence
from typing import TypeAlias

from olskit import limits
from olskit.errors import OlskitError
from olskit.formula.shorthand import spelt_out
from olskit.formula.syntax import Node, column
from olskit.habits import advice

#: A product of variables. The empty product is the intercept.
Term: TypeAlias = tuple[Node, ...]
# Terms in the order written; `a:b` and `b:a` share a key.
Terms: TypeAlias = dict[frozenset[Node], Term]
INTERCEPT: frozenset[Node] = frozenset()


def add_terms(node: Node, dot: Sequence[str], idle: list[Term], terms: Terms) -> Terms:
    """Add and remove terms from left to right. `+ 0` is `- 1`. `idle` notes vain removals."""
    is_sum = node.kind == "chain" and node.value[0] in "+-"
    parts = zip(("+", *node.value), node.args, strict=True) if is_sum else [("+", node)]
    for sign, part in parts:
        adding = sign == "+"
        while part.kind == "negative":
            adding, part = not adding, part.args[0]
        if part.kind == "number" and part.value == 0:
            adding, part = not adding, Node("number", 1.0)
        if adding and part.kind == "chain" and part.value[0] in "+-":
            # Of what is outside its brackets, a sum can remove only the intercept.
            found = add_terms(
                part, dot, idle, {INTERCEPT: terms.pop(INTERCEPT)} if INTERCEPT in terms else {}
            )
        else:
            found = _terms(part, dot, idle)
        for key, term in found.items():
            if adding:
                terms.setdefault(key, term)
            elif terms.pop(key, None) is None and term:
                idle.append(term)
        check_count(len(terms))
    return terms


def _terms(node: Node, dot: Sequence[str], idle: list[Term]) -> Terms:
    if node.kind in ("name", "call"):
        return {frozenset(term): term for term in spelt_out(node)}
    if node.kind == "dot":
        return {frozenset([variable]): (variable,) for variable in map(column, dot)}
    if node.kind == "number" and node.value == 1:
        return {INTERCEPT: ()}
    if node.kind != "chain" or node.value[0] not in ("+", "-", "*", "/", ":", "^"):
        mend = habit_of(node) or (
            "Put arithmetic and comparisons inside I(), and column names in `backticks`."
        )
        raise OlskitError(f"`{node.text}` is not a term. {mend}")
    if node.value[0] in "+-":
        return add_terms(node, dot, idle, {})
    left = _terms(node.args[0], dot, idle)
    if node.value[0] == "^":
        return _power(node, left)
    for operator, operand in zip(node.value, node.args[1:], strict=True):
        right = _terms(operand, dot, idle)
        if operator == ":":
            left = _interact(left, right)
        elif operator == "*":
            left = _union(left, right, _interact(left, right))
        else:
            outer = tuple(dict.fromkeys(variable for term in left.values() for variable in term))
            left = _union(left, _interact({frozenset(outer): outer}, right))
    return left


def _power(node: Node, base: Terms) -> Terms:
    exponent = node.args[1]
    if len(base) == 1 or exponent.kind != "number":
        raise OlskitError(
            f"In a formula `^` crosses terms, so `{node.text}` is not a power. "
            f"Write I({node.text.replace('**', '^')})."
        )
    if exponent.value < 1 or not exponent.value.is_integer():
        raise OlskitError(f"In `{node.text}`, the exponent must be a whole number, 1 or more.")
    terms = newest = base
    for _ in range(min(int(exponent.value), len(base)) - 1):
        newest = {k: term for k, term in _interact(newest, base).items() if k not in terms}
        terms = _union(terms, newest)
    return terms


def _interact(left: Terms, right: Terms) -> Terms:
    # Products repeat, but not so often that this many could leave few enough terms.
    check_count(len(left) * len(right) // 8)
    terms: Terms = {}
    for left_key, first in left.items():
        for right_key, second in right.items():
            key = left_key | right_key
            if key not in terms:
                terms[key] = first + tuple(v for v in second if v not in left_key)
        check_count(len(terms))
    return terms


def _union(*parts: Terms) -> Terms:
    terms: Terms = {}
    for part in parts:
        terms |= {key: term for key, term in part.items() if key not in terms}
    check_count(len(terms))
    return terms


def check_count(count: int) -> None:
    if count > limits.TERMS:
        raise OlskitError(
            f"The formula expands to more than {limits.TERMS:,} terms. Lower the power, or "
            "cross fewer variables."
        )


def habit_of(node: Node) -> str | None:
    return advice("syntax", node.text if node.kind == "text" else f"({node.text})")
