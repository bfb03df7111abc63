"""From the remedies that the checks propose to those that are offered."""

from dataclasses import replace
from functools import cached_property

from olskit.audit.audited import AuditedFit, open_audit
from olskit.audit.checks import homoscedasticity, linearity, normality
from olskit.audit.checks.independence import Independence
from olskit.audit.findings import Verdict
from olskit.audit.remedies.amendment import as_amendment
from olskit.audit.remedies.change import Change, applied, can_apply
from olskit.audit.remedies.shapes import ShapeSearch
from olskit.audit.remedies.trial import UNSETTLED, Bench, Recheck, call_of, helps, predicts_worse
from olskit.audit.remedies.trial_rows import on_trial_rows
from olskit.errors import OlskitError
from olskit.results.result import Result


def offered(
    result: Result, audited: AuditedFit, verdicts: dict[str, Verdict], recheck: Recheck
) -> dict[str, Verdict]:
    """Each verdict with the remedies that help. Any that changes the question comes last."""
    trials, found = _Trials(result, audited, verdicts, recheck), dict[str, Verdict]()
    for key, proposed in verdicts.items():
        if isinstance(proposed, Independence) and found["linearity"].case == "unmended":
            proposed = proposed.uncurved or proposed
            usable = [change for change in proposed.remedies if can_apply(audited.facts, change)]
            proposed = replace(proposed, remedies=usable)
        verdict = trials.tried(proposed) if proposed.remedies else proposed
        if isinstance(verdict, linearity.Linearity):
            verdict = linearity.after_trial(verdict)
        elif isinstance(verdict, homoscedasticity.Homoscedasticity):
            verdict = homoscedasticity.after_trial(verdict)
        elif isinstance(verdict, normality.Normality):
            verdict = normality.after_trial(verdict, found["linearity"].status == "matters")
        remedies = sorted(verdict.remedies, key=lambda change: change.changes_question)
        found[key] = replace(verdict, remedies=remedies)
    return found


class _Trials:
    def __init__(
        self, result: Result, audited: AuditedFit, verdicts: dict[str, Verdict], recheck: Recheck
    ) -> None:
        self.audited, self.verdicts, self.recheck = audited, verdicts, recheck
        self.whole = Bench(result, audited, recheck, sampled=False, known=verdicts)

    @cached_property
    def sample(self) -> Bench:
        changes = [change for verdict in self.verdicts.values() for change in verdict.remedies]
        result = on_trial_rows(self.whole.base, changes)
        sampled = bool(result.estimate.nobs < self.whole.base.estimate.nobs)
        known = None if sampled else self.verdicts
        return Bench(result, self.audited, self.recheck, sampled, known)

    @cached_property
    def search(self) -> ShapeSearch:
        return ShapeSearch(self.audited, self.sample.base)

    def tried(self, verdict: Verdict) -> Verdict:
        """A remedy that fails is forgotten, and one that does not help is withheld."""
        tried: dict[str, Change] = {}
        for proposed in verdict.remedies:
            if (change := self._worked_out(proposed)) is None:
                continue
            if (change := self._with_outcome(verdict, change)) is None:
                continue
            if change.aim == "family" and change.outcome and predicts_worse(change.outcome):
                change = self._with_curves(verdict, change) or change
            tried.setdefault(call_of(change), change)
        withheld = tuple(change for change in tried.values() if not helps(change))
        return replace(verdict, remedies=list(filter(helps, tried.values())), withheld=withheld)

    def _with_outcome(self, verdict: Verdict, change: Change) -> Change | None:
        change = replace(change, formula=as_amendment(self.whole.base.estimate, change.formula))
        outcome = self._bench(verdict, change).outcome(change, verdict)
        return replace(change, outcome=outcome) if outcome else None

    def _with_curves(self, verdict: Verdict, family: Change) -> Change | None:
        """A link bends every term, so one that was straight may need a curve to undo that."""
        bench = self._bench(verdict, family)
        curved = bench.verdicts_after(family).get("linearity")
        if curved is None or not curved.remedies or not (lead := curved.remedies[-1].lead):
            return None
        try:
            fit = applied(bench.base, family)
            audited = open_audit(fit, None)
            change = ShapeSearch(audited, fit).worked_out(family, lead) if audited else None
        except OlskitError:
            return None
        return self._with_outcome(verdict, change) if change else None

    def _worked_out(self, change: Change) -> Change | None:
        try:
            return self.search.worked_out(change, change.lead) if change.lead else change
        except OlskitError:
            return None

    def _bench(self, verdict: Verdict, change: Change) -> Bench:
        """All the rows, for a covariance, for named rows, and for a fault that the sample lacks."""
        if not change.refits or "drop_rows" in change.options:
            return self.whole
        grave = verdict.status == "matters"
        if grave and self.sample.verdicts[verdict.key].status not in UNSETTLED:
            return self.whole
        return self.sample
