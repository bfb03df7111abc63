"""Changes for terms that cannot be told apart."""

from dataclasses import replace

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.structural import HIGH_VIF, Inflation
from olskit.audit.remedies.change import Change
from olskit.audit.remedies.formulas import rewrite
from olskit.formula.functions import BASES
from olskit.formula.syntax import substitute
from olskit.formula.terms import Term, term_label, written

# Past this, 99% of a column is in another. They are one thing, and either tells its effect.
DUPLICATE_VIF = 100.0
MOST_DROPPED = 20


def drop_aliased(audited: AuditedFit, lost: list[Term]) -> Change:
    formula = rewrite(audited, dict.fromkeys(lost))
    return Change("drop_aliased", formula, about=tuple(map(term_label, lost)), aim="simplicity")


def drop_or_shrink(
    audited: AuditedFit, inflation: Inflation, related: dict[Term, set[Term]], judged: list[Term]
) -> list[Change]:
    """Of each dependency the later term is dropped, but never one in focus or in a product.

    Nor an instrumented fit's control, without which the instruments may not be valid.
    """
    if audited.design.formula.instruments:
        return []
    multiplied = {node for term in audited.terms if len(term) > 1 for node in term}
    kept = {*(judged if audited.focus else ()), *((node,) for node in multiplied)}
    order, dropped, copies = list(inflation.own), list[Term](), True
    suspects = [term for term in judged if inflation.without(term, related[term]) >= HIGH_VIF]
    for term in suspects:
        while term not in dropped and len(dropped) < MOST_DROPPED:
            gone = related[term].union(dropped)
            if inflation.without(term, gone) < HIGH_VIF:
                break
            options = [t for t in (term, *inflation.partners(term, gone)) if t not in kept]
            if not options:
                break
            but_twin = set(order) - {term, *inflation.partners(term, gone)[:1]}
            copies &= inflation.without(term, but_twin) >= DUPLICATE_VIF
            dropped.append(max(options[:2], key=order.index))
    remedies = []
    if dropped:
        formula, about = rewrite(audited, dict.fromkeys(dropped)), tuple(map(term_label, dropped))
        drop = Change("drop_collinear", formula, about=about, aim="simplicity")
        remedies.append(replace(drop, changes_question=not copies))
    if audited.ordinary and not audited.facts.weights_rows:
        remedies.append(Change("ridge", estimator="ridge", aim="simplicity"))
    return remedies


def centre(audited: AuditedFit, built: list[Term]) -> list[Change]:
    """Only where that leaves the fit as it is: x beside I(x^2), or beside its interactions."""
    terms = {frozenset(term) for term in audited.terms}
    nodes = {node for term in audited.terms for node in term}
    texts = {}
    for name, *rest in built:
        if (
            rest
            or name.kind != "name"
            or name in audited.design.factors
            or not audited.has_constant
        ):
            continue
        forms = {node for node in nodes if name in node.walk() and not node.is_call(*BASES)}
        squares = all(n == name or "".join(n.text.split()) in _squares(name.text) for n in forms)
        using = [set(term) for term in terms if forms & term]
        lower = [term - forms for term in using] + [term - forms | {name} for term in using]
        if squares and all(not term or frozenset(term) in terms for term in lower):
            texts[name] = f"center({name.text})"
    if not texts or audited.design.formula.instruments:
        return []
    formula = rewrite(
        audited, {}, others=lambda term: ":".join(substitute(n, texts) for n in written(term))
    )
    return [Change("centre", formula, about=tuple(name.label for name in texts), aim="simplicity")]


def _squares(text: str) -> tuple[str, ...]:
    text = "".join(text.split())
    return f"I({text}^2)", f"I({text}**2)", f"I({text}*{text})"
