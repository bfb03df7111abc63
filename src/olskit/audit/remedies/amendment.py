"""A long formula, written as its difference from the fit's: `log(.) ~ . - x + log(x)`."""

from olskit.formula.amending import amend
from olskit.formula.syntax import Node, substitute
from olskit.formula.terms import Formula, parse, term_text
from olskit.models.estimate import Estimate
from olskit.results.arrays import named_formula

# A formula of no more characters than this is clearer whole.
SHORT = 60


def as_amendment(estimate: Estimate, text: str | None) -> str | None:
    """`text` itself, unless the amendment is shorter and says the same."""
    if text is None or len(text) <= SHORT:
        return text
    old = named_formula(estimate.design)
    new = parse(text, (), old.constants)
    if old.response not in new.response.walk() or Node("dot") in new.response.walk():
        return text
    before, after = ({frozenset(t): t for t in f.terms if t not in f.markers} for f in (old, new))
    changes = [f" - {term_text(term)}" for key, term in before.items() if key not in after]
    changes += [f" + {term_text(term)}" for key, term in after.items() if key not in before]
    short = f"{substitute(new.response, {old.response: '.'})} ~ .{''.join(changes)}"
    same = len(short) < len(text) and _parts(parse(amend(old, short), (), old.constants)) == _parts(
        new
    )
    return short if same else text


def _parts(formula: Formula) -> tuple[object, ...]:
    sides = formula.terms, formula.endogenous, formula.instruments
    terms = [set(map(frozenset, side)) for side in sides]
    return terms, formula.intercept, formula.offsets, formula.absorbed
