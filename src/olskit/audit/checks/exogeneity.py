"""Are the errors unrelated to X? Residuals cannot say, but it is known how much it would take."""

from dataclasses import dataclass

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import Verdict, each
from olskit.diagnostics.sensitivity import robustness_value
from olskit.inference.wald import critical_t
from olskit.models.iv.instrument_tests import InstrumentTests

# Staiger and Stock's (1997) rule of thumb; and the effective F that keeps the bias of 2SLS with one
# instrument below a tenth of the worst case (Montiel Olea and Pflueger, 2013).
WEAK_F, STRONG_F = 10.0, 23.1


@dataclass(frozen=True, eq=False, kw_only=True)
class Exogeneity(Verdict):
    instrumented: tuple[str, ...] = ()


def exogeneity(audited: AuditedFit | None) -> Exogeneity:
    if audited is not None and audited.facts.instrument_tests is not None:
        return _instrumented(audited.facts.instrument_tests)
    if (
        audited is None
        or not len(audited.judged)
        or not audited.estimate.measures.sigma > 0
        or audited.df < 2
    ):
        return Exogeneity("exogeneity", "untestable", "no_estimate")
    t = (
        audited.regression.solution.coef[audited.judged]
        / audited.lengths
        / audited.estimate.measures.sigma
    )
    strength = np.abs(t) / np.sqrt(audited.df)
    to_zero = robustness_value(strength)
    to_doubt = robustness_value(
        strength, critical_t(0.95, audited.df - 1) / np.sqrt(audited.df - 1)
    )
    measures = {
        "robustness_value": float(to_zero[0]),
        "robustness_value_5pct": float(to_doubt[0]),
        "partial_r2": float(strength[0] ** 2 / (1 + strength[0] ** 2)),
    } | each("robustness_value", audited.names, to_zero)
    return Exogeneity("exogeneity", "untestable", "sensitivity", measures, subject=audited.names[0])


def _instrumented(found: InstrumentTests) -> Exogeneity:
    names, stages = list(found.strength), list(found.strength.values())
    effective = np.array([stage.effective_f for stage in stages])
    conditional = np.array([stage.conditional_f for stage in stages])
    strengths = np.fmin(effective, conditional)
    at = int(np.argmin(np.nan_to_num(strengths)))
    measures = {
        "first_stage_f": stages[at].f.statistic,
        "effective_f": float(effective[at]),
        "partial_r2": stages[at].partial_r2,
    } | each("effective_f", names, effective)
    if len(stages) > 1:
        measures |= each("conditional_f", names, conditional)
    tests = {"first_stage": stages[at].f, "wu_hausman": found.wu_hausman}
    if found.overidentification is not None:
        tests["overidentification"] = found.overidentification
    f = strengths[at]
    case = (
        "unknown"
        if np.isnan(f)
        else "weak"
        if f < WEAK_F
        else "doubtful"
        if f < STRONG_F
        else "strong"
    )
    return Exogeneity(
        "exogeneity", "untestable", case, measures, tests, [], names[at], instrumented=tuple(names)
    )
