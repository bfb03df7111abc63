"""Changes for terms that cannot be told apart."""

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.structural import HIGH_VIF, Inflation
from olskit.audit.remedies.change import Change
from olskit.audit.remedies.formulas import rewrite
from olskit.formula.functions import BASES
from olskit.formula.syntax import substitute
from olskit.formula.terms import Term, term_label, written

# Past this, 99% of a column is in the others, and dropping it loses next to nothing.
DUPLICATE_VIF = 100.0
MOST_DROPPED = 20


def drop_aliased(audited: AuditedFit, lost: list[Term]) -> Change:
    formula = rewrite(audited, dict.fromkeys(lost))
    return Change("drop_aliased", formula, about=tuple(map(term_label, lost)))


def drop_or_shrink(
    audited: AuditedFit, inflation: Inflation, related: dict[Term, set[Term]], judged: list[Term]
) -> list[Change]:
    """Of each dependency the later term is dropped, but never one in focus or instrumented."""
    kept = {*(judged if audited.focus else ()), *audited.design.formula.endogenous}
    order, dropped, duplicates = list(inflation.own), list[Term](), True
    suspects = [term for term in judged if inflation.without(term, related[term]) >= HIGH_VIF]
    for term in suspects:
        while term not in dropped and len(dropped) < MOST_DROPPED:
            gone = related[term].union(dropped)
            if (vif := inflation.without(term, gone)) < HIGH_VIF:
                break
            options = [t for t in (term, *inflation.partners(term, gone)) if t not in kept]
            if not options:
                break
            duplicates &= vif >= DUPLICATE_VIF
            dropped.append(max(options[:2], key=order.index))
    remedies = []
    if dropped:
        formula = rewrite(audited, dict.fromkeys(dropped))
        remedies.append(Change("drop_collinear", formula, about=tuple(map(term_label, dropped))))
    if audited.ordinary and not audited.facts.weights_rows:
        first = not duplicates or len(dropped) == MOST_DROPPED
        remedies.insert(0 if first else len(remedies), Change("ridge", estimator="ridge"))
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
    return [Change("centre", formula, about=tuple(name.label for name in texts))]


def _squares(text: str) -> tuple[str, ...]:
    text = "".join(text.split())
    return f"I({text}^2)", f"I({text}**2)", f"I({text}*{text})"
