"""Can the terms' effects be told apart? Judged by how much wider their intervals are.

Inflation that a term owes to its own powers, products or dummies changes no conclusion, and is
left out: each term is compared with the model from which those are dropped.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import (
    LEVEL,
    Status,
    Verdict,
    largest,
)
from olskit.audit.measurements.passes import Measurements
from olskit.audit.measurements.structural import HIGH_VIF, Inflation, structural_relatives
from olskit.audit.remedies.collinear import centre, drop_aliased, drop_or_shrink
from olskit.diagnostics.collinearity import condition_number
from olskit.formula.terms import Term, term_label
from olskit.inference.wald import f_test

NAMED_DEPENDENCIES = 3


@dataclass(frozen=True)
class NearDependency:
    term: str
    partners: tuple[str, ...]
    vif: float
    columns: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Collinearity(Verdict):
    worst: str | None  # the term with the largest VIF that is not by construction
    dependencies: list[NearDependency]
    also_high: list[str]
    structural: str | None  # the term with the largest VIF, of those that are high by construction
    aliased: Mapping[str, str]


def collinearity(audited: AuditedFit, measured: Measurements | None) -> Collinearity:
    inflation, related = Inflation(audited), structural_relatives(audited, measured)
    solution, asked = audited.regression.solution, set(audited.judged.tolist())
    # A first-stage fit is made of the controls. How much else it has is the instruments' strength.
    instrumented = set(audited.design.formula.endogenous)
    related = {term: others | instrumented - {term} for term, others in related.items()}
    essential = {term: inflation.without(term, related[term]) for term in inflation.own}
    judged = [term for term, own in inflation.own.items() if asked.intersection(own)]
    judged = [term for term in judged if term not in instrumented]
    judged.sort(key=lambda term: -float(f"{essential[term]:.8g}"))
    high = [term for term in judged if essential[term] >= HIGH_VIF]
    built = [t for t in judged if t not in high and inflation.without(t, instrumented) >= HIGH_VIF]
    measures = {"condition_number": condition_number(audited.estimate)}
    if judged:
        vif = essential[judged[0]]
        measures |= {"max_vif": vif, "interval_widening": vif**0.5}
        measures |= {f"vif[{term_label(term)}]": value for term, value in inflation.full.items()}
    status: Status
    if not high:
        status, case = "ok", "low" if judged and len(essential) > 1 else "alone"
    elif _beyond_chance(audited, vif, len(essential)):
        status, case = "matters", "high"
    else:
        status, case = "inconclusive", "maybe_chance"
    subject = solution.names[inflation.own[high[0]][0]] if high else None
    remedies = drop_or_shrink(audited, inflation, related, judged) if high else []
    remedies += centre(audited, built)
    if solution.aliased:
        measures["aliased"] = len(solution.aliased)
        if lost := _lost_terms(audited):
            status, subject = "matters", solution.names[audited.terms[lost[0]][0]]
            remedies.insert(0, drop_aliased(audited, lost))
        elif status == "ok" and not audited.focus:
            status = "handled"
    if audited.facts.shrinkage and status != "ok":
        status, remedies = "handled", [remedy for remedy in remedies if not remedy.estimator]
    if built and status == "ok":
        status = "minor"
    dependencies, also_high = _dependencies(inflation, essential, related, high)
    full = np.array([inflation.full[term] for term in built])
    return Collinearity(
        "collinearity",
        status,
        case,
        measures,
        remedies=remedies,
        subject=subject,
        cost=measures["interval_widening"] if high else 1.0,
        worst=term_label(judged[0]) if judged else None,
        dependencies=dependencies,
        also_high=also_high,
        structural=term_label(built[largest(full)]) if built else None,
        aliased=solution.aliased,
    )


def _beyond_chance(audited: AuditedFit, vif: float, terms: int) -> bool:
    others = max(audited.regression.solution.rank - 1 - audited.has_constant, 1)
    return f_test((vif - 1) * (audited.df + 1) / others, others, audited.df + 1).p * terms < LEVEL


def _dependencies(
    inflation: Inflation,
    essential: dict[Term, float],
    related: dict[Term, set[Term]],
    high: list[Term],
) -> tuple[list[NearDependency], list[str]]:
    """The worst few, and the terms with a high VIF that are in none of those."""
    found, told = list[NearDependency](), set[Term]()
    for term in high:
        if term not in told and len(found) < NAMED_DEPENDENCIES:
            partners, columns = inflation.partners(term, related[term]), len(inflation.own[term])
            told |= {term, *partners, *related[term]}
            labels = tuple(map(term_label, partners))
            found.append(NearDependency(term_label(term), labels, essential[term], columns))
    return found, [term_label(term) for term in high if term not in told]


def _lost_terms(audited: AuditedFit) -> list[Term]:
    """A whole term that is aliased matters. A spare dummy or an empty cell is routine."""
    if audited.focus and not audited.estimate.arbitrary[audited.judged].any():
        return []
    aliased = audited.estimate.is_aliased
    return [term for term, own in audited.terms.items() if own and aliased[own].all()]
