"""Formulas that the term algebra accepts, but that cannot be the model that was meant.

These are refused when a model is fitted, and not by `parse`, which also opens saved models.
"""

from collections.abc import Collection, Iterator
from functools import lru_cache

from olskit.errors import OlskitError, unknown_name
from olskit.formula.arguments import references
from olskit.formula.functions import column_name
from olskit.formula.syntax import Node
from olskit.formula.terms import Formula, Term, term_label, term_syntax, term_text


def refuse_slips(formula: Formula, columns: Collection[str]) -> None:
    """`columns` are all that the data has."""
    refuse_arithmetic(formula.text)
    for term in formula.idle_removals:
        _refuse_removal(formula, term, columns)
    if formula.endogenous:
        _refuse_endogenous_elsewhere(formula)


@lru_cache(maxsize=256)
def refuse_arithmetic(text: str) -> None:
    for part in term_syntax(text):
        for node in _algebra(part):
            if node.kind == "chain" and node.value[0] not in "+-" and _is_arithmetic(node):
                mend = node.text.replace("**", "^").replace(":", "*")
                raise OlskitError(
                    f"In a formula `{node.value[0]}` combines terms, so `{node.text}` is not "
                    f"arithmetic. Write I({mend})."
                )


def _algebra(node: Node) -> Iterator[Node]:
    """A node and its operands, but not exponents, nor what is inside functions."""
    yield node
    if node.kind in ("chain", "negative"):
        for operand in node.args[:1] if node.value == ("^",) else node.args:
            yield from _algebra(operand)


def _is_arithmetic(product: Node) -> bool:
    """Whether the algebra would ignore a part of it: `1/x`, `x*x` and `(x + 1)^2` are all `x`."""
    inside = list(_algebra(product))
    variables = {node for node in inside if node.kind in ("name", "call")}
    if len(variables) < 2 and not any(node.kind == "dot" for node in inside):
        return True
    operands = product.args[:1] if product.value == ("^",) else product.args
    single = [node for node in operands if node.kind in ("name", "call")]
    if len(set(single)) < len(single) and len(set(product.value)) == 1:
        return True
    # Of numbers, only those in `(1 + x):g` and `(0 + x):g` have a meaning as terms.
    if "/" in product.value:
        return any(node.kind == "number" for node in inside)
    return any(node.kind == "number" or _subtracts_number(node) for node in operands)


def _subtracts_number(node: Node) -> bool:
    if node.kind != "chain":
        return False
    signed = zip(node.value, node.args[1:], strict=True)
    return any(sign == "-" and operand.kind == "number" for sign, operand in signed)


def _refuse_removal(formula: Formula, term: Term, columns: Collection[str]) -> None:
    for variable in term:
        for read, _ in references(variable):
            if read not in columns:
                raise unknown_name("column", read, columns)
    name = column_name(term[0]) if len(term) == 1 else None
    kept = formula.terms + formula.endogenous + formula.instruments
    # `. - weight` only repeats that `.` leaves out the response, and columns with other roles.
    if formula.dot and name is not None and name not in formula.dot and term not in formula.terms:
        return
    text = term_text(term)
    if term in formula.markers:
        raise OlskitError(
            f"`{text}` comes with impute(), and cannot be removed: without it, the other "
            "coefficients would depend on the number that fills the gaps."
        )
    if term in kept:
        mend = "Terms are added and removed from left to right, each side of a bar on its own."
    else:
        mend = f"Spell it as it was added, or leave it out. To subtract, write I(a - {text})."
    raise OlskitError(f"`- {text}` removes a term that is not there. {mend}")


def _refuse_endogenous_elsewhere(formula: Formula) -> None:
    """A term that reads all that an endogenous one reads is endogenous too. A lag need not be."""
    for endogenous in formula.endogenous:
        label, reads = term_label(endogenous), _reads(endogenous)
        for term in formula.terms + formula.instruments:
            if not reads or not reads <= _reads(term):
                continue
            if term in formula.terms:
                raise OlskitError(
                    f"`{label}` is endogenous, so `{term_label(term)}` is too, but before the bar "
                    f"it would be its own instrument. Move it beside `{label}`, and add an "
                    "instrument for it, as in `y ~ x | e + e:x ~ z + z:x`."
                )
            raise OlskitError(
                f"`{label}` is endogenous, so `{term_label(term)}` cannot be an instrument. Build "
                "it from exogenous columns, as `z:x` instruments `e:x`. If it is valid all the "
                "same, make it a column of the data."
            )


def _reads(term: Term) -> set[tuple[str, int]]:
    """Each column that a term reads, with its lag."""
    return {pair for variable in term for pair in references(variable)}
