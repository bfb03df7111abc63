"""What an audit returns: a finding for each assumption, with its remedies."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from olskit import api
from olskit.errors import unknown_name
from olskit.inference.wald import Test
from olskit.results.describing import plain
from olskit.results.fit import Fit

Status = Literal["matters", "handled", "minor", "inconclusive", "not_checked", "untestable"]

TITLES = {
    "linearity": "Linearity",
    "exogeneity": "Exogeneity",
    "collinearity": "Collinearity",
    "homoscedasticity": "Constant variance",
    "independence": "Independent errors",
    "influence": "Influential rows",
    "normality": "Normal errors",
}


@dataclass(frozen=True, eq=False, repr=False)
class Remedy:
    """One call on the audited fit. `code` spells that call and `apply` makes it."""

    description: str
    fit: Fit
    method: Literal["refit", "with_vcov"]
    arguments: tuple[Any, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def code(self) -> str:
        """Python that runs as it stands, given `fit` and `import olskit as ok`."""
        words = [_literal(value) for value in self.arguments]
        words += [f"{name}={_literal(value)}" for name, value in self.options.items()]
        return f"fit.{self.method}({', '.join(words)})"

    def apply(self) -> Fit:
        """The mended fit. The audited one is left as it is."""
        mended: Fit = getattr(self.fit, self.method)(*self.arguments, **self.options)
        return mended

    def to_dict(self) -> dict[str, str]:
        return {"description": self.description, "code": self.code}

    def __repr__(self) -> str:
        return f"Remedy({self.code})"


def _literal(value: Any) -> str:
    if value in (api.ols, api.gls, api.ridge):
        return f"ok.{value.__name__}"
    text = repr(value)  # which spells out quotes and control characters
    if isinstance(value, str) and '"' not in value and "'" not in value:
        return f'"{text[1:-1]}"'
    return text


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """What the data says about one assumption."""

    key: str
    status: Status
    message: str
    measures: dict[str, float] = field(default_factory=dict)
    tests: dict[str, Test] = field(default_factory=dict)
    remedies: list[Remedy] = field(default_factory=list)  # the one that helps most is first
    #: The coefficient whose column is to blame, or that is hurt most. It is one of `fit.names`.
    subject: str | None = None
    #: For `influence`: the positions in the data, from 0, of the rows that the message names.
    rows: tuple[int, ...] = ()

    @property
    def title(self) -> str:
        return TITLES[self.key]

    def to_dict(self) -> dict[str, Any]:
        tests = {
            name: {"statistic": test.statistic, "p": test.p, "df": test.df}
            for name, test in self.tests.items()
        }
        described: dict[str, Any] = plain(
            {
                "status": self.status,
                "message": self.message,
                "subject": self.subject,
                "rows": self.rows,
                "measures": self.measures,
                "tests": tests,
                "remedies": [remedy.to_dict() for remedy in self.remedies],
            }
        )
        return described

    def __repr__(self) -> str:
        from olskit.report.audit_text import finding_text

        return finding_text(self)


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """A finding for each assumption. There is no overall pass: read them one by one."""

    fit: Fit
    findings: list[Finding]
    #: The coefficients that costs were judged by, if the caller chose some.
    focus: tuple[str, ...] = ()

    def __getitem__(self, key: str) -> Finding:
        for finding in self.findings:
            if finding.key == key:
                return finding
        raise unknown_name("finding", str(key), TITLES)

    def __contains__(self, key: object) -> bool:
        return any(key is finding or key == finding.key for finding in self.findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def to_dict(self) -> dict[str, Any]:
        """The fit's `to_dict()`, with `findings` as key → finding."""
        findings = {finding.key: finding.to_dict() for finding in self.findings}
        return self.fit.to_dict() | {"findings": findings}

    def plot(self) -> Any:
        """A matplotlib Figure of the plots behind the findings."""
        from olskit.report.plots import plot_audit

        return plot_audit(self)

    def report(self, path: str | os.PathLike[str]) -> Any:
        """Write one self-contained HTML page."""
        from olskit.report.page import write_report

        return write_report(self, path)

    def __repr__(self) -> str:
        from olskit.report.audit_text import audit_text

        return audit_text(self)

    def _repr_html_(self) -> str:
        from olskit.report.audit_text import audit_html

        return audit_html(self)
