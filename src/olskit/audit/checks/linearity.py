"""Is the mean linear in these terms? Judged by prediction, and by how far coefficients move."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import (
    DECISIVE_BIC,
    LEVEL,
    SUGGESTIVE,
    SURE_GAIN,
    TELLING_DF,
    Move,
    Status,
    Verdict,
    decisive_log,
)
from olskit.audit.measurements.candidates import RESET
from olskit.audit.measurements.curves import Curve
from olskit.audit.measurements.dependence import Dependence
from olskit.audit.measurements.passes import Measurements
from olskit.audit.measurements.variables import Variable
from olskit.audit.remedies.change import Change
from olskit.audit.remedies.mean import add_terms, log_response
from olskit.audit.remedies.shapes import MOST_LEVELS
from olskit.diagnostics.reset import reset
from olskit.formula.arguments import references
from olskit.formula.functions import BASES
from olskit.inference.wald import Test, f_test
from olskit.linalg.arrays import Matrix

# A larger model is worth having if it cuts the leave-one-out squared error by this share,
WORTHWHILE_GAIN = 0.02
# or moves another coefficient by a standard error and by this share of its size.
WORTHWHILE_MOVE = 0.1
# The simplest remedy leads if it gives this share of the best one's fall in the squared error.
CLOSE_ENOUGH = 2 / 3
# A remedy that cuts the held-out squared error by this share can speak for a doubtful finding.
CONVINCING_GAIN = 0.05
# If that is also `SURE_GAIN`, a curve needs only this p, and a logarithm this advantage in BIC.
CONFIRMABLE, LEANING_BIC = 0.02, 6
# A remedy has missed the curve if a further one would still cut the squared error by this share.
MISSED = 1 / 3


@dataclass(frozen=True)
class Larger:
    """A larger model, in closed form on all the rows."""

    curve: Curve
    gain: float
    robust: Test
    p: float  # the larger of the classical and the robust, allowing for dependence and the search


@dataclass(frozen=True, eq=False, kw_only=True)
class Linearity(Verdict):
    powers: Larger  # of the fit
    best: Larger | None = None
    move: Move | None = None  # that the best would make
    log_advantage: float = -math.inf  # in BIC, where that counts
    log_is_decisive: bool = False
    #: By column, the share of rows that pile up at one end of it.
    piles: dict[str, float] = field(default_factory=dict)

    @property
    def gain(self) -> float:
        """The share of the squared error to be saved: as the remedies showed, if any was scored."""
        tried = [c for c in self.remedies if c.outcome and not math.isnan(c.outcome.error_ratio)]
        return max(map(_gain, tried), default=self.best.gain if self.best else 0.0)


def linearity(audited: AuditedFit, measured: Measurements, dependence: Dependence) -> Linearity:
    curves, products = measured.curves, measured.products
    before = measured.sums.press - curves.surplus
    powers, *trials = (
        _larger(curve, (press - curves.surplus) / before, meat, curves.searched, dependence)
        for curve, (press, meat) in zip(curves.all, measured.sums.trials, strict=True)
    )
    classical = reset(products.residual, products.floor, RESET, audited.df)
    tests = {"reset": classical, "reset_robust": powers.robust}
    fit_curves, few = powers.p < LEVEL and powers.gain >= WORTHWHILE_GAIN, audited.df < TELLING_DF
    status: Status
    if not trials:
        status = "inconclusive" if few or fit_curves else "ok"
        case = "few_rows" if few else "only_reset" if audited.facts.instrument_tests else "no_terms"
        return Linearity("linearity", status, case, tests=tests, powers=powers)
    trials.sort(key=lambda trial: -round(trial.gain, 9))
    best, p = trials[0], min(trial.p for trial in trials)
    move, serial = _largest_move(audited, best.curve), dependence.serial
    own = [at for variable in best.curve.variables for at in variable.positions]
    relevant = not audited.focus or not own or bool(np.isin(own, audited.judged).any())
    size = max(abs(move.before), abs(move.after))
    displaced = move.shift >= 1 and abs(move.after - move.before) >= WORTHWHILE_MOVE * size
    large = displaced or (relevant and best.gain >= WORTHWHILE_GAIN)
    of_outliers = measured.cleaner.curvature is None or measured.curve_chases_clump(audited.df)
    if large and serial is not None and serial.own.unit_root and serial.clean.rho > 0.5:
        status, case = "inconclusive", "random_walk"
    elif large and curves.suspected and of_outliers:
        status, case = "inconclusive", "outliers"
    elif large and p < LEVEL:
        status, case = "matters", "curved"
    elif fit_curves and not audited.focus:
        status, case = "matters", "fit_curves"
    elif large and min(p, curves.path[0].test.p * curves.searched) < SUGGESTIVE:
        status, case = "inconclusive", "shared" if dependence.of_shocks > 1 else "maybe_noise"
    elif p < LEVEL:
        status, case = "minor", "small" if relevant else "outside_focus"
    else:
        status, case = "inconclusive" if few else "ok", "clear"
    logged, remedies = curves.logged, list[Change]()
    traced = case in ("random_walk", "shared")  # by dependent errors
    advantage = logged.advantage if logged and not traced else -math.inf
    outliers = measured.cleaner.outliers  # one high row is enough to favour the logarithm
    lone = outliers is not None and len(outliers.positions) == 1
    bends = not traced and case not in ("outliers", "clear")
    if logged and advantage > (0 if bends else LEANING_BIC):
        remedies += [log_response(measured)]
        remedies += [log_response(measured, logged.bends)] * bends
    by_value = case == "outliers" and any(map(_is_index, curves.path[-1].variables))
    remedies += [add_terms(curves.path[-1])] * (bends or by_value)
    return Linearity(
        "linearity",
        status,
        case,
        {"loo_gain": best.gain, "reset_loo_gain": powers.gain, "coef_shift_se": move.shift, "p": p},
        tests,
        remedies,
        audited.regression.solution.names[own[0]] if own and case != "clear" else None,
        powers=powers,
        best=best,
        move=move,
        piles={n: v.pile for v in measured.screening.numbers for n, _ in references(v.node)},
        log_advantage=advantage if relevant and not lone else -math.inf,
        log_is_decisive=advantage
        > (DECISIVE_BIC if bends else decisive_log(audited.regression.nobs)),
    )


def _is_index(variable: Variable) -> bool:
    """Whether it may be an hour or a month, where a few values with their own mean are no error."""
    span = variable.range
    ends = np.array([span.low, span.high]) + span.origin
    return not span.binary and np.ptp(ends) < MOST_LEVELS and np.allclose(ends, ends.round())


def _larger(
    curve: Curve, press: float, meat: Matrix, searched: int, dependence: Dependence
) -> Larger:
    """The HC3 Wald test. One wild row cannot pass it, since deleting that row undoes the effect."""
    robust = curve.test
    if not math.isnan(robust.p):
        meat = meat + 1e-15 * np.eye(curve.rank)
        wald = float(curve.effects @ np.linalg.solve(meat, curve.effects))
        robust = f_test(wald / curve.rank, curve.rank, curve.test.df_resid)
    weaker = robust if robust.statistic < curve.test.statistic else curve.test
    p = dependence.of_curvature(weaker).p * max(math.comb(searched, len(curve.candidates)), 1)
    return Larger(curve, float(1 - press), robust, min(1.0, p))


def _largest_move(audited: AuditedFit, curve: Curve) -> Move:
    """Among the judged coefficients whose meaning is unchanged."""
    changed = {variable.node for variable in curve.variables}
    own = {at for variable in curve.variables for at in variable.positions}
    changed |= {node for term in audited.terms for node in term if node.is_call(*BASES)}
    own |= {at for term, all_ in audited.terms.items() if changed & set(term) for at in all_}
    columns = audited.regression.solution.columns
    comparable = [at not in own and columns[at] != 0 for at in audited.judged.tolist()]
    moves = -audited.directions @ curve.on_basis @ curve.effects * comparable
    return audited.largest_move(moves, np.fmax(audited.reported, 1))


def after_trial(found: Linearity) -> Linearity:
    """The verdict, now that its remedies have been fitted, with the simplest good one first.

    A response that belongs in logarithms can hide from the tests above, since its largest values
    look like outliers. It is believed if the logarithm predicts better, and leaves no outliers.
    So is a factor, whose odd levels look like a clump of them.
    """
    remedies = _simplest_first(found.remedies, found.log_advantage > DECISIVE_BIC)
    believed = _convinces if found.log_is_decisive else _confirms
    logs = [change for change in remedies if change.kind == "log_response" and believed(change)]
    if found.status != "matters" and found.log_advantage > LEANING_BIC and logs:
        remedies = logs + [change for change in remedies if change not in logs]
        return replace(found, status="matters", case="log_scale", remedies=remedies)
    nearly = found.case == "maybe_noise" and found.measures["p"] < CONFIRMABLE
    if nearly and any(map(_confirms, remedies[:1])):
        return replace(found, status="matters", case="curved", remedies=remedies)
    # The check's own terms can be far poorer than the formula that they led to.
    if found.case == "small" and (large := [c for c in remedies if _gain(c) >= CONVINCING_GAIN]):
        sure = any(change.outcome and change.outcome.gain_z >= SURE_GAIN for change in large)
        if sure:
            return replace(found, status="matters", case="curved", remedies=remedies)
        return replace(found, status="inconclusive", case="unsure_gain", remedies=remedies)
    factors = [change for change in remedies if any("C(" in new for _, new in change.swaps)]
    if found.case == "outliers" and any(map(_convinces, factors)):
        return replace(found, status="matters", case="curved", remedies=factors)
    if found.case in ("clear", "outliers"):
        return replace(found, remedies=[], withheld=())
    if found.case == "curved" and found.withheld and not remedies:
        return replace(found, status="inconclusive", case="unmended")
    return replace(found, remedies=remedies)


def _gain(change: Change) -> float:
    """The share by which it cut the held-out squared error, or 0 if that is not known."""
    ratio = change.outcome.error_ratio if change.outcome else math.nan
    return 0.0 if math.isnan(ratio) else 1 - ratio**2


def _convinces(change: Change) -> bool:
    left = change.outcome.remaining if change.outcome else None
    return _gain(change) >= CONVINCING_GAIN and left is not None and "influence" not in left


def _confirms(change: Change) -> bool:
    return _convinces(change) and change.outcome is not None and change.outcome.gain_z >= SURE_GAIN


def _simplest_first(remedies: list[Change], log_fits_better: bool) -> list[Change]:
    """The scale is for the likelihood to choose: squared errors hear only the largest values."""
    logs = [change for change in remedies if change.kind == "log_response" and log_fits_better]
    best = max(map(_gain, logs or remedies), default=0.0)

    def order(change: Change) -> tuple[bool, bool, float, bool]:
        far = _gain(change) < min(CLOSE_ENOUGH * best, best)
        far |= change.outcome is not None and change.outcome.curve_left >= MISSED
        size = -_gain(change) if far or not change.outcome else change.outcome.parameters
        return change not in logs, far, size, change.kind == "log_response"

    return sorted(remedies, key=order)
