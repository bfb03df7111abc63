"""An audit as plain text for a terminal, and as HTML for a notebook."""

from collections.abc import Mapping

from olskit.audit.auditing import Verdicts
from olskit.audit.findings import Verdict
from olskit.errors import listing, printable
from olskit.report.findings import message
from olskit.report.findings.remedies import code, description, withheld
from olskit.report.markup import NOTEBOOK_DIV, escape
from olskit.report.text import wrap
from olskit.report.wording import short_formula

_INDENT = "    "


def _heading(audit: Verdicts) -> str:
    estimate = audit.result.estimate
    focus = f", judged by {listing(audit.focus)}" if audit.focus else ""
    rows = f"({int(estimate.nobs):,} rows{focus})"
    return f"Audit of {audit.facts.name}: {short_formula(estimate)} {rows}"


def _status(finding: Verdict) -> str:
    return "MATTERS" if finding.status == "matters" else finding.status.replace("_", " ")


def finding_text(finding: Verdict, text: str, earlier: Mapping[str, str] | None = None) -> str:
    """`earlier` maps the code of each remedy that has been described to its finding."""
    lines = [f"{finding.key}: {_status(finding)}", *wrap(text, _INDENT, _INDENT)]
    for place, remedy in enumerate(finding.remedies, 1):
        under = (earlier or {}).get(code(remedy))
        words = (
            f"As under {under}." if under and not remedy.changes_question else description(remedy)
        )
        lines += wrap(words, f"{_INDENT}{place}. ", _INDENT + "   ")
        lines.append(f"{_INDENT}   {printable(code(remedy))}")  # unwrapped, to be pasted
    for change in finding.withheld:
        lines += wrap(withheld(change), _INDENT, _INDENT)
    return "\n".join(lines)


def audit_text(audit: Verdicts) -> str:
    parts, earlier = ["\n".join(wrap(_heading(audit), "", _INDENT))], dict[str, str]()
    for finding in audit.ranked:
        parts.append(finding_text(finding, message(finding, audit), earlier))
        earlier = {code(remedy): finding.key for remedy in finding.remedies} | earlier
    return "\n\n".join(parts)


def audit_html(audit: Verdicts) -> str:
    cell = '<td style="text-align:left;vertical-align:top">'
    rows = []
    for finding in audit.ranked:
        status = _status(finding)
        status = f"<b>{status}</b>" if finding.status == "matters" else status
        mends = "".join(
            f"<li>{escape(description(remedy))}<br><code>{escape(code(remedy))}</code></li>"
            for remedy in finding.remedies
        )
        body = escape(message(finding, audit)) + (mends and f"<ol>{mends}</ol>")
        rows.append(f"<tr>{cell}{finding.key}</td>{cell}{status}</td>{cell}{body}</td></tr>")
    return (
        f"{NOTEBOOK_DIV}<p><b>{escape(_heading(audit))}</b></p><table>{''.join(rows)}</table></div>"
    )
