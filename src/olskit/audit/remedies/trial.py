"""Each remedy is fitted before it is offered, and compared with the fit in hand.

Does the finding clear? How do the average effects and their errors move? What is the error on
held-out rows, on the original scale? What it must show depends on its `Aim`.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from olskit.audit.audited import AuditedFit
from olskit.audit.checks.linearity import Linearity
from olskit.audit.findings import WRONG_SE, Verdict, farthest, largest
from olskit.audit.remedies.change import Change, Effect, Outcome, applied, robust_errors
from olskit.audit.remedies.trial_rows import is_few
from olskit.errors import OlskitError
from olskit.formula.arguments import references
from olskit.results.effects.marginal import effects
from olskit.results.result import Result
from olskit.results.validation.held_out import cross_validate

#: A fit's verdicts, with their remedies untried.
Recheck = Callable[[Result], dict[str, Verdict]]
#: By name, an estimate and its standard error.
Estimates = dict[str, tuple[float, float]]

UNSETTLED = ("matters", "inconclusive")
# A remedy predicts better if it leaves at most this share of the held-out error,
BETTER = 0.99
# and worse if it adds this much by two standard errors, or the second figure at all.
WORSE, FAR_WORSE = 1.02, 1.2
# Standard errors 5% smaller are worth 11% more rows.
NARROWER = 0.95
# A second fit tells another story if an effect moves by this many standard errors.
TELLING_SHIFT = 0.5
# The chance of taking a good remedy for one that answers another question. That loses little.
SAME_QUESTION_LEVEL = 0.02
# Few rows need many folds, or each fit would lack too much of the data. A series needs few, since
# its first fit has only the first fold.
MANY_FOLDS, FEW_FOLDS, MANY_ROWS = 10, 3, 3_000


def call_of(change: Change) -> str:
    return repr((change.formula, change.estimator, dict(change.options), change.refits))


class Bench:
    """One fit, and changes to it on the same rows."""

    def __init__(
        self,
        base: Result,
        audited: AuditedFit,
        recheck: Recheck,
        sampled: bool,
        known: dict[str, Verdict] | None,
    ) -> None:
        self.base, self.audited, self.recheck, self.sampled = base, audited, recheck, sampled
        self.known = known
        self.tried: dict[str, tuple[Outcome, dict[str, Verdict] | None] | None] = {}
        self.own_effects: dict[tuple[str, bool], Estimates] = {}

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return self.known or self.recheck(self.base)

    def outcome(self, change: Change, verdict: Verdict) -> Outcome | None:
        """None if the change fails."""
        if (call := call_of(change)) not in self.tried:
            try:
                self.tried[call] = self._try(change)
            except OlskitError:
                self.tried[call] = None
        if (found := self.tried[call]) is None:
            return None
        outcome, after = found
        if after is None:
            return outcome
        left = after[verdict.key]
        cleared = left.status not in UNSETTLED and (
            verdict.status in UNSETTLED or not left.remedies
        )
        cleared |= verdict.status == "matters" and left.status != "matters"
        # These keys hold several faults, and what is raised now is another one.
        cleared |= change.aim == "family" or (verdict.case == "season" and left.case != "season")
        remaining = frozenset(key for key, each in after.items() if each.status == "matters")
        curve = after["linearity"].measures.get("loo_gain", 0.0) * ("linearity" in remaining)
        return replace(outcome, cleared=cleared, remaining=remaining, curve_left=curve)

    def verdicts_after(self, change: Change) -> dict[str, Verdict]:
        """Of a change that has been tried."""
        found = self.tried[call_of(change)]
        return (found and found[1]) or {}

    def _try(self, change: Change) -> tuple[Outcome, dict[str, Verdict] | None]:
        new, after, few = applied(self.base, change), None, is_few(self.base)
        lost = len(new.estimate.solution.aliased) > len(self.base.estimate.solution.aliased)
        if lost and not change.changes_question:
            raise OlskitError("It leaves a column without an estimate.")
        outcome = Outcome(self.base.estimate.nobs, self.sampled, new.estimate.parameters)
        if change.aim == "errors":
            before, later = map(self._coefficients, (self.base, new))
            outcome = _compared(outcome, before, later, by_error=True)
        else:
            before, later = self._effects(new, change.aim == "precision")
            unit = change.response_unit
            later = {name: (unit * value, unit * se) for name, (value, se) in later.items()}
            outcome = _compared(outcome, before, later, by_error=False)
            if outcome.effect:
                outcome = replace(outcome, pile=self._pile(outcome.effect.name, new))
        if change.aim not in ("errors", "comparison") and few:
            outcome = self._held_out(outcome, new, required=change.aim == "fit")
        if few or change.aim in ("fit", "family"):
            with suppress(OlskitError):
                after = self.recheck(new)
        return outcome, after

    def _pile(self, name: str, new: Result) -> float:
        """The share of rows piled at one end of a column, if either fit bends it."""
        terms = (term for fit in (self.base, new) for term in fit.estimate.design.formula.terms)
        inside = (
            n for term in terms for node in term if node.kind != "name" for n in references(node)
        )
        if name not in dict(inside) or not isinstance(
            mean := self.verdicts["linearity"], Linearity
        ):
            return 0.0
        return mean.piles.get(name, 0.0)

    def _coefficients(self, result: Result) -> Estimates:
        estimate = result.estimate
        rows = zip(estimate.solution.names, estimate.coef, estimate.se, strict=True)
        return {name: (coef, se) for name, coef, se in rows if name in self.audited.names}

    def _effects(self, new: Result, honest: bool) -> tuple[Estimates, Estimates]:
        responses = {each.estimate.design.formula.response.label for each in (self.base, new)}
        arrays = self.base.estimate.design.formula.from_arrays
        same = len(responses) == 1 or (
            arrays and new.estimate.design.formula.response.kind == "name"
        )
        scale = "response" if same else "original"
        if (scale, honest) not in self.own_effects:
            base = self._with_honest_errors() if honest else self.base
            self.own_effects[scale, honest] = self._averaged(base, scale)
        return self.own_effects[scale, honest], self._averaged(new, scale)

    def _with_honest_errors(self) -> Result:
        """Precision is not to be judged against standard errors that the fault makes wrong."""
        facts = self.audited.facts
        if facts.shrinkage or self.base.linked().spec.options.vcov in (None, "auto"):
            return self.base
        return applied(self.base, robust_errors(facts))

    def _averaged(self, result: Result, scale: str) -> Estimates:
        """Of the variables in focus. None at all, where the model has no such effects."""
        try:
            table = effects(result, scale=scale)
        except OlskitError:
            return {}
        rows = zip(*(table[key] for key in ("variable", "contrast", "estimate", "se")), strict=True)
        several = {name for name in table["variable"] if table["variable"].count(name) > 1}
        return {
            f"{name} ({contrast})" if name in several else name: (value, se)
            for name, contrast, value, se in rows
            if not self.audited.focus or name in self._in_focus
        }

    @cached_property
    def _in_focus(self) -> set[str]:
        judged = set(self.audited.judged.tolist())
        nodes = [n for term, own in self.audited.terms.items() if judged & set(own) for n in term]
        return {n.label for n in nodes} | {name for n in nodes for name, _ in references(n)}

    @cached_property
    def _folds(self) -> int:
        estimate = self.base.estimate
        timed, rows = estimate.roles.time is not None, int(estimate.nobs)
        return FEW_FOLDS if timed or rows > MANY_ROWS else min(MANY_FOLDS, rows)

    @cached_property
    def _can_hold_out(self) -> bool:
        with suppress(OlskitError):
            cross_validate([self.base], self._folds)
            return True
        return False

    def _held_out(self, outcome: Outcome, new: Result, required: bool) -> Outcome:
        """If `required`, a change fails if it cannot spare the rows that the fit in hand can."""
        try:
            measures = cross_validate([self.base, new], self._folds).measures
        except OlskitError:
            if required and self._can_hold_out:
                raise
            return outcome
        if "rmse" in measures:
            (before, after), se = measures["rmse"].value, measures["rmse"].se[0, 1]
        else:  # Brier's score is the mean squared error of a chance
            before, after = np.sqrt(measures["brier"].value)
            se = measures["brier"].se[0, 1] / (before + after)
        after = math.inf if math.isnan(after) else float(after)
        outcome = replace(
            outcome, error_before=float(before), error_after=after, error_se=float(se)
        )
        sizes = measures.get("mae")
        breadth = -np.diff(sizes.value)[0] / sizes.se[0, 1] if sizes else outcome.gain_z
        return replace(outcome, gain_breadth=float(breadth))


def _compared(outcome: Outcome, old: Estimates, new: Estimates, by_error: bool) -> Outcome:
    """Hausman's (1978) test: if the second is efficient, the variance of a move is se² − se'².

    It may not be, so no less than a quarter of the first variance is allowed for.
    """
    names = [name for name in old if name in new and np.isfinite([*old[name], new[name][0]]).all()]
    names = [name for name in names if old[name][1] > 0]
    if not names:
        return outcome
    (before, se_before), (after, se_after) = (np.array([e[n] for n in names]).T for e in (old, new))
    moves, ratios = np.abs(after - before), np.nan_to_num(se_after / se_before, nan=math.inf)
    shifts = moves / np.fmin(se_before, np.where(se_after > 0, se_after, np.nan))
    by_chance = np.sqrt(np.fmax(np.abs(se_before**2 - se_after**2), se_before**2 / 4))
    limit = -special.ndtri(SAME_QUESTION_LEVEL / 2 / len(names))
    at = farthest(ratios) if by_error else largest(shifts)
    widest = largest(ratios)

    def effect(at: int) -> Effect:
        return Effect(names[at], *(float(e[at]) for e in (before, after, se_before, se_after)))

    return replace(
        outcome,
        effect=effect(at),
        widened=effect(widest) if WRONG_SE <= ratios[widest] < math.inf else None,
        shift=float(shifts[at]),
        se_ratio=float(np.median(ratios)),
        beyond_chance=bool((moves > limit * by_chance).any()),
    )


def predicts_worse(outcome: Outcome) -> bool:
    ratio = outcome.error_ratio
    return ratio > FAR_WORSE or (ratio > WORSE and outcome.gain_z < -2)


def helps(change: Change) -> bool:
    outcome = change.outcome
    assert outcome is not None
    effect, cleared = outcome.effect, outcome.cleared
    if change.aim == "errors":
        if effect is None:
            return cleared is not False
        # Rows may be related in two ways, and it is a gain to allow for one.
        wider = change.kind == "cluster_errors" and outcome.widened is not None
        return effect.se_after > 0 and (cleared is not False or wider)
    if change.aim == "comparison":
        return cleared is not False or effect is None or outcome.shift >= TELLING_SHIFT
    if change.aim == "family":  # squared errors favour least squares, which minimises them
        return not outcome.error_ratio > FAR_WORSE
    if predicts_worse(outcome):
        return False
    if change.aim == "precision":
        narrower = outcome.se_ratio <= NARROWER or (
            bool(cleared) and not outcome.se_ratio > WRONG_SE
        )
        return narrower and not outcome.beyond_chance
    return change.aim == "simplicity" or bool(cleared) or outcome.error_ratio <= BETTER
