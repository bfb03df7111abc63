"""Changes of estimator: a family that suits the response, or a fit that outliers cannot move."""

from dataclasses import replace
from typing import Any

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.outcome import Outcome
from olskit.audit.remedies.change import Change
from olskit.audit.remedies.formulas import response_text, rewrite
from olskit.formula.transforms import RATES


def by_family(audited: AuditedFit, outcome: Outcome) -> list[Change]:
    """Each keeps the mean of the response as the thing that is modelled."""
    if not audited.facts.keeps_rows:
        return []
    if outcome.kind in ("binary", "share"):
        if (outcome.low, outcome.high) == (0, 1):
            return [_fitted_by(audited, "logit", None)]
        event = f"{response_text(audited)} == {outcome.high:.12g}"
        logit = _fitted_by(audited, "logit", rewrite(audited, {}, response=f"I({event})"))
        return [replace(logit, about=(event,), response_unit=outcome.high - outcome.low)]
    if audited.design.formula.response.is_call(*RATES):
        return []  # a log link would take the logarithm twice
    if outcome.low < 0 or outcome.high < float("inf") or outcome.limit:
        return []  # no estimator here is for censored values
    return [_fitted_by(audited, "poisson", None)]


def for_the_mean(audited: AuditedFit) -> list[Change]:
    """Poisson for y, in place of least squares for log y."""
    y = audited.design.formula.response.args[0]
    formula = rewrite(audited, {}, response=y.text if y.kind == "name" else f"I({y.text})")
    return [
        Change(
            "poisson_for_log",
            formula,
            "poisson",
            _robust(audited),
            drops_penalty=bool(audited.facts.shrinkage),
            aim="comparison",
            changes_question=True,
        )
    ]


def other_family(kind: str, family: str, **options: Any) -> Change:
    return Change(kind, estimator="glm", options={"family": family, **options})


def robust_fit(audited: AuditedFit) -> list[Change]:
    if not audited.ordinary:
        return []
    shrunk = bool(audited.facts.shrinkage)
    options = {"method": "mm"} if audited.facts.resistant else {}
    return [Change("robust_fit", None, "robust", options, drops_penalty=shrunk, aim="comparison")]


def _fitted_by(audited: AuditedFit, estimator: str, formula: str | None) -> Change:
    shrunk = bool(audited.facts.shrinkage)
    return Change(
        estimator, formula, estimator, _robust(audited), drops_penalty=shrunk, aim="family"
    )


def _robust(audited: AuditedFit) -> dict[str, str]:
    """A family's classical errors need its variance to be right, and only its mean is claimed."""
    return {"vcov": "auto"} if audited.facts.vcov == "classical" else {}
