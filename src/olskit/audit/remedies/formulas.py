"""The fit's formula with some terms changed, as text that parses back."""

from collections.abc import Callable, Mapping, Sequence

from olskit.audit.audited import AuditedFit
from olskit.formula.syntax import quote
from olskit.formula.terms import Term, term_text


def response_text(audited: AuditedFit) -> str:
    response = audited.design.formula.response
    return (
        quote(audited.estimate.design.response_name)
        if audited.design.formula.from_arrays
        else response.text
    )


def rewrite(
    audited: AuditedFit,
    replaced: Mapping[Term, str | None],
    added: Sequence[str] = (),
    *,
    response: str | None = None,
    intercept: bool = False,
    others: Callable[[Term], str] = term_text,
) -> str:
    """A term replaced by None is dropped. `others` spells the rest, instruments included."""
    design, formula = audited.design, audited.design.formula

    def spelt(terms: Sequence[Term]) -> list[str]:
        terms = [term for term in terms if term not in formula.markers]  # impute() brings them
        texts = (replaced[term] if term in replaced else others(term) for term in terms)
        return [text for text in texts if text is not None]

    terms = spelt([term for term in audited.terms if term not in formula.endogenous])
    intercept = intercept or formula.intercept or design.constant_column is not None
    terms = (
        ["0"] * (not intercept)
        + terms
        + [*audited.set_aside, *added]
        + [o.text for o in formula.offsets]
    )
    parts = [" + ".join(terms) or "1"]
    if formula.absorbed and not audited.set_aside:
        parts.append(formula.absorbed_text)
    if formula.endogenous:
        endogenous, instruments = spelt(formula.endogenous), spelt(formula.instruments)
        parts.append(f"{' + '.join(endogenous)} ~ {' + '.join(instruments)}")
    return f"{response or response_text(audited)} ~ {' | '.join(parts)}"
