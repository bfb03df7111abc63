"""Are the errors unrelated to X? Residuals cannot say, but it is known how much it would take.

Some designs are biased whatever else holds: weak instruments, a lagged response in a short panel,
and two-way effects under staggered adoption.
"""

from dataclasses import dataclass

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import Move, Stage, Status, Verdict, each
from olskit.audit.measurements.designs import (
    Staggered,
    lagged_responses,
    periods_for_each_unit,
    staggered_adoption,
)
from olskit.audit.measurements.passes import Measurements
from olskit.diagnostics.sensitivity import robustness_value
from olskit.inference.wald import critical_t
from olskit.models.iv.instrument_tests import InstrumentTests

# Staiger and Stock's (1997) rule of thumb; and the effective F that keeps the bias of 2SLS with one
# instrument below a tenth of the worst case (Montiel Olea and Pflueger, 2013).
WEAK_F, STRONG_F = 10.0, 23.1
# A bias of this many standard errors leaves a 95% interval covering 92%,
WORTHWHILE_BIAS = 0.5
# and two estimates of one effect differ by chance if they are fewer than this many apart.
APART = 2.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Exogeneity(Verdict):
    stage: Stage = "source"
    instrumented: tuple[str, ...] = ()
    move: Move | None = None  # to about what a design without the bias would give


def exogeneity(audited: AuditedFit | None, measured: Measurements | None) -> Exogeneity:
    if audited is not None and audited.facts.instrument_tests is not None:
        return _instrumented(audited.facts.instrument_tests)
    if (
        audited is None
        or not len(audited.judged)
        or not audited.estimate.measures.sigma > 0
        or audited.df < 2
    ):
        return Exogeneity("exogeneity", "untestable", "no_estimate")
    if measured is not None:
        if staggered := staggered_adoption(audited, measured):
            return _staggered(audited, staggered)
        if short := _short_panel(audited, measured):
            return short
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


def has_weak_instruments(audited: AuditedFit) -> bool:
    tests = audited.facts.instrument_tests
    return tests is not None and _instrumented(tests).case == "weak"


def _moved(audited: AuditedFit, at: int, after: float) -> Move:
    solution = audited.regression.solution
    before = float(solution.coef[at])
    return Move(solution.names[at], before, after, abs(after - before) / audited.estimate.se[at])


def _staggered(audited: AuditedFit, found: Staggered) -> Exogeneity:
    """Units that were treated earlier serve as controls for later ones (Goodman-Bacon, 2021)."""
    move = _moved(audited, found.position, found.imputed)
    status: Status = (
        "matters" if move.shift >= APART else "minor" if move.shift < 1 else "inconclusive"
    )
    measures = {"imputed_effect": move.after, "coef_shift_se": move.shift}
    return Exogeneity("exogeneity", status, "staggered", measures, subject=move.name, move=move)


def _short_panel(audited: AuditedFit, measured: Measurements) -> Exogeneity | None:
    """The lag's coefficient is too low by about (1 + ρ)/(T − 1) (Nickell, 1981)."""
    lags = lagged_responses(audited)
    if not lags or (periods := periods_for_each_unit(audited, measured)) is None:
        return None
    at = audited.terms[lags[0]][0]
    rho = float(audited.regression.solution.coef[at])
    move = _moved(audited, at, rho + (1 + rho) / max(periods - 1, 1))
    if not move.shift >= WORTHWHILE_BIAS:
        return None
    measures = {"periods": periods, "coef_shift_se": move.shift}
    return Exogeneity(
        "exogeneity", "matters", "short_panel", measures, subject=move.name, move=move
    )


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
    status: Status = (
        "matters" if case == "weak" else "inconclusive" if case == "doubtful" else "untestable"
    )
    return Exogeneity(
        "exogeneity", status, case, measures, tests, [], names[at], instrumented=tuple(names)
    )
