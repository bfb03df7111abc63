"""A formula written as a change to another, as in R's `update`: `. ~ . + x`, `log(.) ~ .`."""

from collections.abc import Iterable

from olskit.errors import OlskitError
from olskit.formula.slips import refuse_arithmetic
from olskit.formula.syntax import Node, parse_formula, substitute
from olskit.formula.terms import Formula, Term, parse, term_text

_DOT = Node("dot")


def amend(old: Formula, text: str) -> str:
    """`text` with each `.` as that part of `old`, if its response has a `.` or is left out.

    Otherwise it is a whole formula, in which `.` stands for the data's other columns. Absorbed
    effects and instruments that a change does not mention are kept.
    """
    text = f". {text}" if text.lstrip().startswith("~") else text
    (response, main, *rest), instruments = parse_formula(text)
    if _DOT not in response.walk():
        return text
    endogenous = rest.pop() if instruments is not None and rest else None
    if len(rest) > 1 or (instruments is not None and endogenous is None):
        parse(text)  # which says what the parts of a formula are
    # These stand apart, so that `. * g` neither crosses an offset nor brings back an intercept.
    kept = _apart(old) if _DOT in main.walk() else []
    absorbed = old.absorbed_text
    if rest:
        if _DOT in rest[0].walk() and not absorbed:
            raise OlskitError("The fit absorbs nothing, so `.` after the bar stands for nothing.")
        absorbed = substitute(rest[0], {_DOT: absorbed})
    given = [node for part in (endogenous, instruments) if part for node in part.walk()]
    if _DOT in given and not old.instruments:
        raise OlskitError("The fit has no instruments, so a `.` among them stands for nothing.")
    changed = _joined(
        substitute(response, {_DOT: old.response.text}),
        " + ".join([*kept, _changed(main, _written(old, old.terms) or [str(int(old.intercept))])]),
        absorbed,
        _changed(endogenous or _DOT, _written(old, old.endogenous)),
        _changed(instruments or _DOT, _written(old, old.instruments)),
    )
    refuse_arithmetic(changed)
    new = parse(changed, (), old.constants)
    # Left as it is, the removal of a term that is not there is refused when it is fitted.
    return changed if new.idle_removals else spelt(new)


def spelt(formula: Formula) -> str:
    """The formula as text, with its algebra carried out."""
    zero, offsets = ["0"] * (not formula.intercept), [o.text for o in formula.offsets]
    return _joined(
        formula.response.text,
        " + ".join(zero + _written(formula, formula.terms) + offsets) or "1",
        formula.absorbed_text,
        " + ".join(_written(formula, formula.endogenous)),
        " + ".join(_written(formula, formula.instruments)),
    )


def _joined(response: str, main: str, absorbed: str, endogenous: str, instruments: str) -> str:
    parts = [main, absorbed, f"{endogenous} ~ {instruments}" if endogenous or instruments else ""]
    return f"{response} ~ {' | '.join(filter(None, parts))}"


def _changed(part: Node, terms: list[str]) -> str:
    for call in (node for node in part.walk() if node.kind == "call" and _DOT in node.walk()):
        raise OlskitError(f"In `{call.text}`, `.` stands for terms. Name the column instead.")
    return substitute(part, {_DOT: f"({' + '.join(terms)})" if terms else ""})


def _apart(formula: Formula) -> list[str]:
    return ["0"] * (not formula.intercept) + [offset.text for offset in formula.offsets]


def _written(formula: Formula, terms: Iterable[Term]) -> list[str]:
    return [term_text(term) for term in terms if term not in formula.markers]
