"""From a fit to its verdicts.

One fault leaves traces that look like others: a curve makes residuals uneven, skewed and
correlated. So the verdicts are drawn in order, and a symptom that an earlier one explains is
`inconclusive` until that one is mended.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from olskit.audit.audited import AuditedFit, open_audit
from olskit.audit.checks.collinearity import collinearity
from olskit.audit.checks.exogeneity import exogeneity
from olskit.audit.checks.homoscedasticity import homoscedasticity
from olskit.audit.checks.independence import independence
from olskit.audit.checks.influence import influence
from olskit.audit.checks.linearity import linearity
from olskit.audit.checks.normality import normality
from olskit.audit.findings import LEVEL, Status, Verdict
from olskit.audit.input import ModelFacts, model_facts
from olskit.audit.measurements.dependence import examine_dependence
from olskit.audit.measurements.passes import Measurements, gather
from olskit.audit.remedies.change import can_apply
from olskit.linalg.threads import serial_blas
from olskit.results.result import Result

KEYS = (
    "linearity", "exogeneity", "collinearity", "homoscedasticity",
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


def audit(result: Result, focus: Any = None) -> Verdicts:
    """`focus` names the coefficients or terms to judge costs by. Without it, all slopes count."""
    facts = model_facts(result)
    with serial_blas(), np.errstate(all="ignore"):
        audited = open_audit(result, focus)
        found = _too_wide(facts) if audited is None else _verdicts(audited)
    by_key = {
        verdict.key: replace(verdict, remedies=[r for r in verdict.remedies if can_apply(facts, r)])
        for verdict in found
    }
    focus = audited.focus if audited else ()
    return Verdicts(result, facts, focus, {key: by_key[key] for key in KEYS}, audited is not None)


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
    return [*found, exogeneity(audited), collinearity(audited, measured)]


def _from_residuals(audited: AuditedFit, measured: Measurements) -> list[Verdict]:
    dependence = examine_dependence(audited, measured)
    mean = linearity(audited, measured, dependence)
    curved = measured.cleaner.curvature is not None and mean.measures["p"] < LEVEL
    variance = homoscedasticity(audited, measured, dependence, curved)
    return [
        mean,
        variance,
        independence(audited, dependence, curved),
        influence(audited, measured, curved, uneven=variance.measures["p"] < LEVEL),
        normality(audited, measured, dependence, variance),
    ]


def _blank(status: Status, case: str) -> list[Verdict]:
    return [Verdict(key, status, case) for key in KEYS]


def _too_wide(facts: ModelFacts) -> list[Verdict]:
    collinear = Verdict("collinearity", "handled" if facts.shrinkage else "matters", "unidentified")
    return [*_blank("not_checked", "too_wide"), exogeneity(None), collinear]
