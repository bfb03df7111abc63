"""Changes to the formula, for a mean that curves or wanders."""

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.candidates import Candidate
from olskit.audit.measurements.curves import Curve
from olskit.audit.measurements.passes import Measurements
from olskit.audit.remedies.change import Change, Lead
from olskit.audit.remedies.formulas import response_text, rewrite
from olskit.formula.functions import BASES
from olskit.formula.terms import Term, term_label, term_text


def add_terms(curve: Curve) -> Change:
    return Change("add_terms", lead=Lead(False, curve.leads))


def log_response(measured: Measurements, bends: tuple[Candidate, ...] = ()) -> Change:
    return Change("log_response", lead=Lead(True, bends, measured.cleaner.candidates.loggable))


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
