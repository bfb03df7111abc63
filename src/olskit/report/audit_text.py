"""An audit as plain text for a terminal, and as HTML for a notebook."""

from olskit.audit.findings import Audit, Finding
from olskit.errors import listing, printable
from olskit.report.markup import NOTEBOOK_DIV, escape
from olskit.report.text import wrap
from olskit.report.wording import short_formula

_INDENT = "    "


def _heading(audit: Audit) -> str:
    fit = audit.fit
    focus = f", judged by {listing(audit.focus)}" if audit.focus else ""
    return f"Audit of {fit.method}: {short_formula(fit)} ({fit.nobs:,} rows{focus})"


def _status(finding: Finding) -> str:
    return "MATTERS" if finding.status == "matters" else finding.status.replace("_", " ")


def _in_order(audit: Audit) -> list[Finding]:
    return sorted(audit.findings, key=lambda finding: finding.status != "matters")


def finding_text(finding: Finding) -> str:
    lines = [f"{finding.key}: {_status(finding)}", *wrap(finding.message, _INDENT, _INDENT)]
    for place, remedy in enumerate(finding.remedies, 1):
        lines += wrap(remedy.description, f"{_INDENT}{place}. ", _INDENT + "   ")
        lines.append(f"{_INDENT}   {printable(remedy.code)}")  # unwrapped, so that it can be pasted
    return "\n".join(lines)


def audit_text(audit: Audit) -> str:
    heading = "\n".join(wrap(_heading(audit), "", _INDENT))
    return "\n\n".join([heading, *map(finding_text, _in_order(audit))])


def audit_html(audit: Audit) -> str:
    cell = '<td style="text-align:left;vertical-align:top">'
    rows = []
    for finding in _in_order(audit):
        status = _status(finding)
        status = f"<b>{status}</b>" if finding.status == "matters" else status
        mends = "".join(
            f"<li>{escape(remedy.description)}<br><code>{escape(remedy.code)}</code></li>"
            for remedy in finding.remedies
        )
        body = escape(finding.message) + (mends and f"<ol>{mends}</ol>")
        rows.append(f"<tr>{cell}{finding.key}</td>{cell}{status}</td>{cell}{body}</td></tr>")
    return (
        f"{NOTEBOOK_DIV}<p><b>{escape(_heading(audit))}</b></p><table>{''.join(rows)}</table></div>"
    )
