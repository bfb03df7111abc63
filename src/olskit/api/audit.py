"""`Audit`, `Finding` and `Remedy`: the fronts of the audit's verdicts."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar

from olskit.audit.auditing import KEYS, Verdicts
from olskit.audit.findings import Status, Verdict
from olskit.audit.mending import mend
from olskit.audit.remedies.change import Change
from olskit.errors import OlskitError, OlskitWarning, unknown_name
from olskit.inference.wald import Test
from olskit.report.audit_text import audit_html, audit_text, finding_text
from olskit.report.findings import TITLES, message
from olskit.report.findings.remedies import code, description, mending_notes, outcome
from olskit.report.plain_data import plain

if TYPE_CHECKING:
    from olskit.api.fit import Fit
    from olskit.report.page import Mended


@dataclass(frozen=True, eq=False, repr=False)
class Remedy:
    """One call on the audited fit. `code` spells that call and `apply` makes it."""

    fit: "Fit"
    _change: Change

    @property
    def description(self) -> str:
        return description(self._change)

    @property
    def code(self) -> str:
        """Python that runs as it stands, given `fit` and `import olskit as ok`."""
        return code(self._change)

    @property
    def outcome(self) -> dict[str, float]:
        """What happened when it was tried. What could not be measured is left out."""
        return outcome(self._change)

    @property
    def changes_question(self) -> bool:
        """Whether it estimates something else: other rows or people, or short-run effects."""
        return self._change.changes_question

    def apply(self) -> "Fit":
        """The mended fit. The audited one is left as it is."""
        change = self._change
        if not change.refits:
            return self.fit.with_vcov(**change.options)
        return self.fit.refit(change.formula, estimator=change.estimator, **change.options)

    def to_dict(self) -> dict[str, Any]:
        names = ("description", "code", "changes_question", "outcome")
        return dict(plain({name: getattr(self, name) for name in names}))

    def __repr__(self) -> str:
        return f"Remedy({self.code})"


def _from_verdict(name: str, doc: str) -> Any:
    return property(attrgetter(f"_verdict.{name}"), doc=doc)


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """What the data says about one assumption."""

    message: str
    remedies: list[Remedy]  # each was tried, and the one to prefer is first
    _verdict: Verdict

    key: ClassVar[str] = _from_verdict("key", "The assumption.")
    status: ClassVar[Status] = _from_verdict("status", "The verdict, in a word.")
    measures: ClassVar[dict[str, float]] = _from_verdict("measures", "What it was judged by.")
    tests: ClassVar[dict[str, Test]] = _from_verdict("tests", "The named tests.")
    subject: ClassVar[str | None] = _from_verdict("subject", "The coefficient to blame, or hurt.")
    rows: ClassVar[tuple[int, ...]] = _from_verdict("rows", "Positions, from 0, of rows named.")

    @property
    def title(self) -> str:
        return TITLES[self.key]

    def to_dict(self) -> dict[str, Any]:
        tests = {
            name: {"statistic": test.statistic, "p": test.p, "df": test.df}
            for name, test in self.tests.items()
        }
        own = {k: getattr(self, k) for k in ("status", "message", "subject", "rows", "measures")}
        remedies = [remedy.to_dict() for remedy in self.remedies]
        return dict(plain(own | {"tests": tests, "remedies": remedies}))

    def __repr__(self) -> str:
        return finding_text(self._verdict, self.message)


class Audit:
    """A finding for each assumption. There is no overall pass: read them one by one."""

    def __init__(self, fit: "Fit", verdicts: Verdicts) -> None:
        self.fit, self._verdicts = fit, verdicts
        #: The coefficients that costs were judged by, if the caller chose some.
        self.focus = verdicts.focus
        #: The gravest first, and of those the costliest.
        self.findings = [
            Finding(message(verdict, verdicts), [Remedy(fit, r) for r in verdict.remedies], verdict)
            for verdict in verdicts.ranked
        ]

    def __getitem__(self, key: str) -> Finding:
        for finding in self.findings:
            if finding.key == key:
                return finding
        raise unknown_name("finding", str(key), KEYS)

    def __contains__(self, key: object) -> bool:
        return any(key is finding or key == finding.key for finding in self.findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def to_dict(self) -> dict[str, Any]:
        """The fit's `to_dict()`, with `findings` as key → finding."""
        findings = {key: self[key].to_dict() for key in self._verdicts.by_key}
        return self.fit.to_dict() | {"findings": findings}

    def mend(self) -> "Fit":
        """The fit at the end of the remedies that prove worth taking. Its notes list the steps.

        It never drops rows or changes the question.
        """
        from olskit.api.fit import present

        result, steps = mend(self._verdicts)
        notes = (*result.estimate.data_notes, *mending_notes(steps))
        return present(replace(result, estimate=replace(result.estimate, data_notes=notes)))

    def plot(self, *keys: str, figsize: tuple[float, float] | None = None) -> Any:
        """A matplotlib Figure of the plots behind the findings: all, or those that are named."""
        from olskit.report.plots import plot_audit

        return plot_audit(self._verdicts, tuple(self[key].key for key in keys) or None, figsize)

    def report(self, path: str | os.PathLike[str], *, data_name: str | None = None) -> Any:
        """Write one self-contained HTML page. Data from a file is named without `data_name`."""
        from olskit.report.page import write_report

        return write_report(self._verdicts, self.fit.summary(), self._mend, path, data_name)

    def _mend(self, key: str) -> "Mended":
        """What the first remedy of a finding does."""
        from olskit.report.page import Mended

        # What a mended fit would warn of is among its notes, which the page shows.
        with warnings.catch_warnings(action="ignore", category=OlskitWarning):
            mended = self[key].remedies[0].apply()
            try:
                focus = [name for name in self.focus if name in mended.names]
                status = mended.audit(focus or None)[key].status
            except OlskitError:  # the mend may have aliased the coefficient in focus
                status = None
            return Mended(mended._result, status)

    def __repr__(self) -> str:
        return audit_text(self._verdicts)

    def _repr_html_(self) -> str:
        return audit_html(self._verdicts)
