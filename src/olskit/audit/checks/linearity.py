"""Is the mean linear in these terms? Judged by prediction, and by how far coefficients move."""

import math
from dataclasses import dataclass

import numpy as np

from olskit.audit.curves import Curve, curve_formula
from olskit.audit.dependence import Dependence
from olskit.audit.evidence import Evidence
from olskit.audit.findings import Finding, Remedy, Status
from olskit.audit.measures import largest
from olskit.audit.phrases import FEW_ROWS, chance, change, named, percent
from olskit.audit.study import LEVEL, SUGGESTIVE, TELLING_DF, Study
from olskit.errors import listing
from olskit.inference.wald import Test, f_test
from olskit.linalg.arrays import Matrix

# A larger model is worth having if it cuts the leave-one-out squared error by this share,
WORTHWHILE_GAIN = 0.05
# or moves another coefficient by a standard error and by this share of its size.
WORTHWHILE_MOVE = 0.1
REMEDIES = 3


@dataclass(frozen=True)
class _Trial:
    curve: Curve
    gain: float
    robust: Test
    p: float  # the larger of the classical and the robust, allowing for dependence and the search


def linearity(study: Study, evidence: Evidence, dependence: Dependence) -> Finding:
    curves = evidence.curves
    reset, *trials = (
        _trial(curve, press / evidence.sums["press"], meat, curves.searched, dependence)
        for curve, (press, meat) in zip(curves.all, evidence.sums["trials"], strict=True)
    )
    tests = {"reset": reset.curve.test, "reset_robust": reset.robust}
    if not trials:
        if study.df < TELLING_DF:
            message = "There are too few rows to try a curve or an interaction."
            return Finding("linearity", "inconclusive", message, tests=tests)
        message = "No term can bend, and there is no interaction left to try."
        if study.estimate.instruments:
            message = f"Instrumented columns are tried only by RESET ({chance(reset.p)})."
        unsure = reset.p < LEVEL and reset.gain >= WORTHWHILE_GAIN
        return Finding("linearity", "inconclusive" if unsure else "minor", message, tests=tests)
    trials.sort(key=lambda trial: -round(trial.gain, 9))
    best, p = trials[0], min(trial.p for trial in trials)
    moved, shift, before, after = _moves(study, best.curve)
    own = {at for variable in best.curve.variables for at in variable.positions}
    relevant = not study.focus or bool(own & set(study.judged.tolist())) or not own
    displaced = shift >= 1 and abs(after - before) >= WORTHWHILE_MOVE * max(abs(before), abs(after))
    large = displaced or (relevant and best.gain >= WORTHWHILE_GAIN)
    measures = {"loo_gain": best.gain, "reset_loo_gain": reset.gain, "coef_shift_se": shift, "p": p}
    cost = f"cut the leave-one-out squared error by {percent(max(best.gain, 0))}"
    if shift >= 0.5:
        cost += f", and move `{moved}` {change(before, after)} ({shift:.1f} standard errors)"
    what, serial = _describe(best.curve), dependence.serial
    bent = best.curve.variables
    subject = study.regression.solution.names[bent[0].positions[0]] if bent else None
    status: Status = "inconclusive"
    if large and serial is not None and serial.own.unit_root and serial.clean.rho > 0.5:
        message = (
            f"Allowing for {what} would {cost}, but errors that wander like a random walk trace "
            "such curves by chance. Mend independence first, and audit again."
        )
        return Finding("linearity", status, message, measures, tests, subject=subject)
    if large and curves.suspected and evidence.cleaner.bend is None:
        message = (
            f"Allowing for {what} would {cost}, but the evidence for it is in a few outlying "
            "rows. See influence."
        )
        return Finding("linearity", status, message, measures, tests, subject=subject)
    if large and p < LEVEL:
        status = "matters"
        message = (
            f"The mean is not linear in these terms ({chance(p)}). Allowing for {what} would "
            f"{cost}. As they stand, the slopes are averages over this sample's range, and "
            "predictions are biased in parts of it."
        )
    elif reset.p < LEVEL and reset.gain >= WORTHWHILE_GAIN and not study.focus:
        status = "matters"
        message = (
            f"The response curves with the fit as a whole (robust RESET, {chance(reset.p)}), so "
            "predictions are biased in parts of the range. Powers of the fit would cut the "
            f"leave-one-out squared error by {percent(reset.gain)}. No one term is to blame."
        )
    elif large and min(p, curves.path[0].test.p * curves.searched) < SUGGESTIVE:
        message = f"Allowing for {what} would {cost}, but that could be noise ({chance(p)})."
    elif p < LEVEL:
        status = "minor"
        message = (
            f"There is evidence of {what} ({chance(p)}), but allowing for it would only {cost}."
        )
        if not relevant:
            message = (
                f"There is {what} ({chance(p)}), and allowing for it would {cost}. That matters "
                f"for prediction, but leaves {named(study.focus)} much as it is."
            )
    else:
        status = "minor" if study.df >= TELLING_DF else "inconclusive"
        tried = len(evidence.cleaner.additions.choices)
        message = f"No curve or interaction, of {tried} tried, stands out from noise."
        message += FEW_ROWS * (status != "minor")
        return Finding("linearity", status, message, measures, tests)
    remedies = _remedies(study, evidence, trials)
    return Finding("linearity", status, message, measures, tests, remedies, subject)


def _trial(
    curve: Curve, press: float, meat: Matrix, searched: int, dependence: Dependence
) -> _Trial:
    """The HC3 Wald test. One wild row cannot pass it, since deleting that row undoes the effect."""
    robust = curve.test
    if not math.isnan(robust.p):
        meat = meat + 1e-15 * np.eye(curve.rank)
        wald = float(curve.effects @ np.linalg.solve(meat, curve.effects))
        robust = f_test(wald / curve.rank, curve.rank, curve.test.df_resid)
    weaker = robust if robust.statistic < curve.test.statistic else curve.test
    p = dependence.of_bend(weaker).p * max(math.comb(searched, len(curve.additions)), 1)
    return _Trial(curve, float(1 - press), robust, min(1.0, p))


def _moves(study: Study, curve: Curve) -> tuple[str, float, float, float]:
    """The judged coefficient, of those whose meaning is unchanged, that moves most."""
    changed = {variable.node for variable in curve.variables}
    own = {at for variable in curve.variables for at in variable.positions}
    own |= {at for term, all_ in study.terms.items() if changed & set(term) for at in all_}
    solution = study.regression.solution
    comparable = [at not in own and solution.columns[at] != 0 for at in study.judged.tolist()]
    moves = -study.directions @ curve.on_basis @ curve.effects * comparable
    shifts = np.abs(moves) / np.fmax(study.reported, 1)
    at = largest(shifts)
    before = float(solution.coef[study.judged[at]])
    return study.names[at], float(shifts[at]), before, before + float(study.in_units(moves)[at])


def _describe(curve: Curve) -> str:
    parts = []
    bent = [a.variables[0].node.label for a in curve.additions if len(a.variables) == 1]
    pairs = [
        ":".join(v.node.label for v in a.variables) for a in curve.additions if a.variables[1:]
    ]
    if bent:
        parts.append(f"{'curves' if bent[1:] else 'a curve'} in {named(bent)}")
    if pairs:
        parts.append(f"the interaction{'s' * (len(pairs) > 1)} {named(pairs)}")
    return listing(parts) or "an intercept"


def _remedies(study: Study, evidence: Evidence, trials: list[_Trial]) -> list[Remedy]:
    remedies = {}
    for trial in trials:
        if trial.gain > 0:
            formula = curve_formula(study, evidence.products, trial.curve)
            description = (
                f"Allow for {_describe(trial.curve)}: the leave-one-out squared error falls by "
                f"about {percent(trial.gain)}."
            )
            remedies[formula] = study.refit(description, formula)
    logged = evidence.curves.logged
    ordered = list(remedies.values())
    if logged and logged.advantage > 0:
        # Uneven variance alone favours the logarithm, so it leads only if it straightens the mean.
        ordered.insert(0 if logged.simpler else 1, log_remedy(study, evidence))
    return ordered[:REMEDIES]


def log_remedy(study: Study, evidence: Evidence) -> Remedy:
    logged = evidence.curves.logged
    assert logged is not None
    better = ", which fits better by BIC" * (logged.advantage > 0)
    return study.refit(
        f"Model the logarithm of the response{better}. The coefficients then measure relative "
        "changes.",
        logged.formula,
    )
