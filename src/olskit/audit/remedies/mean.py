"""Changes to the formula, for a mean that curves or wanders."""

import math

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.candidates import Candidate
from olskit.audit.measurements.curves import Curve, Logged, Products, replaceable
from olskit.audit.measurements.variables import Variable
from olskit.audit.remedies.change import Change
from olskit.audit.remedies.formulas import response_text, rewrite
from olskit.formula.functions import BASES
from olskit.formula.terms import Term, term_label, term_text


def add_terms(audited: AuditedFit, products: Products, curve: Curve, gain: float) -> Change:
    rss = products.own[-1, -1] - curve.effects @ curve.effects
    formula = _formula(audited, curve, replaceable(audited, products, curve, -1, rss), None)
    return Change("add_terms", formula, about=curve.curved, interactions=curve.crossed, gain=gain)


def log_response(audited: AuditedFit, logged: Logged) -> Change:
    response = f"log({response_text(audited)})"
    return Change("log_response", _formula(audited, logged.curve, logged.replaced, response))


def lag_response(audited: AuditedFit) -> Change:
    """The nearest lag that is not in the model yet."""
    response, present = response_text(audited), set(map(term_text, audited.terms))
    lags = [f"lag({response})", *(f"lag({response}, {periods})" for periods in range(2, 100))]
    lag = next(lag for lag in lags if lag not in present)
    formula = rewrite(audited, {}, [lag])
    return Change("lag_response", formula, aim="comparison", changes_question=True)


def difference(audited: AuditedFit) -> Change:
    """A linear trend becomes the intercept. Factors and bases stay as they are."""

    def differenced(term: Term) -> str:
        if any(node in audited.design.factors or node.is_call(*BASES) for node in term):
            return term_text(term)
        return f"diff({' * '.join(node.text for node in term)})"

    trend = dict.fromkeys(term for term in audited.terms if term_label(term) == audited.roles.time)
    response = f"diff({response_text(audited)})"
    formula = rewrite(audited, trend, response=response, others=differenced)
    return Change("difference", formula, aim="comparison", changes_question=True)


def _formula(
    audited: AuditedFit, curve: Curve, dropped: set[Variable], response: str | None
) -> str:
    replaced: dict[Term, str | None] = {}
    added, spelling = [], {}
    for candidate in curve.candidates:
        if candidate.kind in ("interaction", "intercept"):
            continue
        (variable,) = candidate.variables
        text, degree = variable.node.text, 2 + (candidate.kind == "cubic")
        polynomial = all(t[0] == variable.node or t[0].is_call("poly") for t in variable.terms)
        if candidate.kind == "log" and variable not in dropped:
            added.append(f"log({text})")
        elif candidate.kind in ("quadratic", "cubic") and (variable.crossed or not polynomial):
            first = 2 if len(variable.positions) == 1 else degree
            added += [f"I(center({text})^{power})" for power in range(first, degree + 1)]
        else:
            new = f"log({text})" if candidate.kind == "log" else f"poly({text}, {degree})"
            spelling[variable] = _spline(candidate) if candidate.kind == "spline" else new
            replaced |= dict.fromkeys(variable.terms) | {variable.terms[0]: spelling[variable]}
    for candidate in curve.candidates:
        if candidate.kind == "interaction":
            pair = candidate.variables
            by_level = any(variable.levels for variable in pair)
            added.append(
                ":".join(_crossable(v, spelling) if by_level else v.node.text for v in pair)
            )
    return rewrite(audited, replaced, added, response=response, intercept=not audited.has_constant)


def _crossable(variable: Variable, spelling: dict[Variable, str]) -> str:
    """A factor must be crossed with a main effect as that is spelt, or a column is aliased."""
    main = variable.node if variable.column is not None else variable.terms[0][0]
    return spelling.get(variable, main.text)


def _spline(candidate: Candidate) -> str:
    (variable,) = candidate.variables
    span = variable.range
    if len(variable.positions) > 2:  # it must be more supple than the basis that it replaces
        return f"ns({variable.node.text}, df={len(variable.positions) + len(candidate.knots)})"
    digits = 2 - math.floor(math.log10(span.sd))
    knots = (round(span.origin + span.mean + span.sd * knot, digits) for knot in candidate.knots)
    return f"ns({variable.node.text}, knots=[{', '.join(f'{knot + 0:.15g}' for knot in knots)}])"
