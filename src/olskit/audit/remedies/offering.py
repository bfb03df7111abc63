"""From the remedies that the checks propose to those that are offered."""

from dataclasses import replace
from functools import cached_property

from olskit.audit.audited import AuditedFit
from olskit.audit.checks import homoscedasticity, linearity
from olskit.audit.findings import Verdict
from olskit.audit.remedies.amendment import as_amendment
from olskit.audit.remedies.change import Change
from olskit.audit.remedies.shapes import ShapeSearch
from olskit.audit.remedies.trial import UNSETTLED, Bench, Recheck, call_of, helps
from olskit.audit.remedies.trial_rows import on_trial_rows
from olskit.errors import OlskitError
from olskit.results.result import Result


def offered(
    result: Result, audited: AuditedFit, verdicts: dict[str, Verdict], recheck: Recheck
) -> dict[str, Verdict]:
    """Each verdict with the remedies that help. Any that changes the question comes last."""
    trials, found = _Trials(result, audited, verdicts, recheck), {}
    for key, proposed in verdicts.items():
        verdict = trials.tried(proposed) if proposed.remedies else proposed
        if isinstance(verdict, linearity.Linearity):
            verdict = linearity.after_trial(verdict)
        elif isinstance(verdict, homoscedasticity.Homoscedasticity):
            verdict = homoscedasticity.after_trial(verdict)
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
            change = replace(change, formula=as_amendment(self.whole.base.estimate, change.formula))
            if outcome := self._bench(verdict, change).outcome(change, verdict):
                tried.setdefault(call_of(change), replace(change, outcome=outcome))
        withheld = tuple(change for change in tried.values() if not helps(change))
        return replace(verdict, remedies=list(filter(helps, tried.values())), withheld=withheld)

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
