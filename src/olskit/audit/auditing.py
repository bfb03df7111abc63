"""From a fit to its verdicts.

One fault leaves traces that look like others: a curve makes residuals uneven, skewed and
correlated. So the verdicts are drawn in order, and a symptom that an earlier one explains is
`inconclusive` until that one is mended.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from olskit.audit.audited import AuditedFit, open_audit
from olskit.audit.checks.collinearity import collinearity
from olskit.audit.checks.exogeneity import exogeneity
from olskit.audit.checks.family import calibration, dispersion
from olskit.audit.checks.homoscedasticity import homoscedasticity
from olskit.audit.checks.independence import independence
from olskit.audit.checks.influence import influence
from olskit.audit.checks.linearity import linearity
from olskit.audit.checks.normality import normality
from olskit.audit.checks.omitted import omitted
from olskit.audit.checks.response import response
from olskit.audit.findings import LEVEL, Status, Verdict
from olskit.audit.input import ModelFacts, model_facts
from olskit.audit.measurements.dependence import examine_dependence
from olskit.audit.measurements.passes import Measurements, gather
from olskit.audit.remedies.change import can_apply
from olskit.audit.remedies.offering import offered
from olskit.audit.remedies.ranking import ranked
from olskit.errors import OlskitWarning
from olskit.linalg.threads import serial_blas
from olskit.results.result import Result

KEYS = (
    "response", "linearity", "omitted", "exogeneity", "collinearity", "homoscedasticity",
    "independence", "influence", "normality",
)  # fmt: skip
# With fewer residual degrees of freedom, the residuals' pattern is fixed by X alone.
FEWEST_DF = 2


@dataclass(frozen=True, eq=False)
class Verdicts:
    result: Result
    facts: ModelFacts
    focus: tuple[str, ...]  # the coefficients that costs were judged by, if the caller chose some
    by_key: dict[str, Verdict]
    has_residuals: bool  # least squares on the same columns leaves some

    @cached_property
    def ranked(self) -> list[Verdict]:
        return ranked(self.by_key)


def audit(result: Result, focus: Any = None) -> Verdicts:
    """`focus` names the coefficients or terms to judge costs by. Without it, all slopes count."""
    audited, by_key = untried(result, focus)
    focus = audited.focus if audited else ()
    if audited and any(verdict.remedies for verdict in by_key.values()):
        outlying = by_key["influence"].status in ("matters", "inconclusive")
        # What a trial would warn of is for the fit that takes its remedy to say.
        quietly = warnings.catch_warnings(action="ignore", category=OlskitWarning)
        with quietly, serial_blas(), np.errstate(all="ignore"):
            by_key = offered(result, audited, by_key, partial(_rechecked, focus, outlying))
    return Verdicts(result, model_facts(result), focus, by_key, audited is not None)


def kept_focus(focus: tuple[str, ...], result: Result) -> list[str] | None:
    """For a changed fit. Once a coefficient in focus has been reshaped, all count."""
    return list(focus) if focus and set(focus) <= set(result.estimate.solution.names) else None


def _rechecked(focus: tuple[str, ...], outlying: bool, result: Result) -> dict[str, Verdict]:
    return untried(result, kept_focus(focus, result), outlying)[1]


def untried(
    result: Result, focus: Any, seeks_clumps: bool = True
) -> tuple[AuditedFit | None, dict[str, Verdict]]:
    facts = model_facts(result)
    with serial_blas(), np.errstate(all="ignore"):
        audited = open_audit(result, focus)
        audited = audited and replace(audited, seeks_clumps=seeks_clumps)
        found = _too_wide(facts) if audited is None else _verdicts(audited)
    by_key = {
        verdict.key: replace(verdict, remedies=[r for r in verdict.remedies if can_apply(facts, r)])
        for verdict in found
    }
    return audited, {key: by_key[key] for key in KEYS}


def _verdicts(audited: AuditedFit) -> list[Verdict]:
    measured = None
    if audited.df < FEWEST_DF:
        found = _blank("inconclusive", "few_rows")
    elif not audited.regression.solution.rss:
        found = _blank("inconclusive", "exact_fit")
    elif not len(audited.judged):
        found = _blank("not_checked", "no_coefficient")
    else:
        measured = gather(audited)
        found = _from_residuals(audited, measured)
    return [*found, exogeneity(audited, measured), collinearity(audited, measured)]


def _from_residuals(audited: AuditedFit, measured: Measurements) -> list[Verdict]:
    dependence = examine_dependence(audited, measured)
    mean = linearity(audited, measured, dependence)
    curved = measured.cleaner.curvature is not None and mean.measures["p"] < LEVEL
    facts, normal = audited.facts, Verdict("normality", "not_checked", "not_assumed")
    kind: Verdict
    variance: Verdict
    if facts.family:
        kind = calibration(audited, measured, dependence, mean.status == "matters")
        variance, uneven = dispersion(audited, measured), False
    else:
        variance = homoscedasticity(audited, measured, dependence, curved)
        uneven = variance.measures["p"] < LEVEL
        kind = response(audited, measured, uneven)
        if measured.outcome is None and not facts.resistant:
            normal = normality(audited, measured, dependence, variance)
    left_out = omitted(audited, measured, dependence, curved)
    return [
        kind,
        mean,
        left_out,
        variance,
        independence(audited, measured, dependence, curved),
        influence(audited, measured, curved, uneven, left_out.measures.get("gain", 0.0)),
        normal,
    ]


def _blank(status: Status, case: str) -> list[Verdict]:
    return [Verdict(key, status, case) for key in KEYS]


def _too_wide(facts: ModelFacts) -> list[Verdict]:
    collinear = Verdict("collinearity", "handled" if facts.shrinkage else "matters", "unidentified")
    return [*_blank("not_checked", "too_wide"), exogeneity(None, None), collinear]
