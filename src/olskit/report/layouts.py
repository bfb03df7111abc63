"""A table of head, body, foot and notes, in four notations. Each row starts with its label."""

import re
from typing import TypeAlias

from olskit.errors import printable
from olskit.report.markup import NOTEBOOK_DIV, escape, escape_latex, escape_markdown
from olskit.report.text import aligned, centred, on_the_point, width, wrap

TableRows: TypeAlias = list[list[str]]


def text(head: TableRows, body: TableRows, foot: TableRows, notes: list[str]) -> str:
    names, *columns = (list(map(printable, c)) for c in zip(*head, *body, *foot, strict=True))
    numbers = slice(len(head), len(head) + len(body))
    for column in columns:
        column[numbers] = on_the_point(column[numbers])
    lines = aligned(list(zip(names, *map(centred, columns), strict=True)), gap="   ")
    rule = "-" * max(map(width, lines))
    for at in sorted({len(head), len(head) + len(body), len(lines)}, reverse=True):
        lines.insert(at, rule)
    return "\n".join([*lines, *(line for note in notes for line in wrap(note, "", "  "))])


def markdown(head: TableRows, body: TableRows, foot: TableRows, notes: list[str]) -> str:
    """Markdown has one row of headings, so the others go into the body."""
    rows = [[escape_markdown(cell) for cell in row] for row in head + body + foot]
    rows.insert(1, [":--"] + ["--:"] * (len(rows[0]) - 1))
    lines = aligned([[*row, ""] for row in rows], gap=" | ")
    return "\n\n".join(["\n".join(f"| {line}" for line in lines), *map(escape_markdown, notes)])


def html(head: TableRows, body: TableRows, foot: TableRows, notes: list[str]) -> str:
    def section(tag: str, rows: TableRows, style: str = "") -> str:
        cell = "th" if tag == "thead" else "td"
        lines = (
            f'<tr><th style="text-align:left;font-weight:normal">{escape(label)}</th>'
            + "".join(f'<{cell} style="text-align:right">{escape(c)}</{cell}>' for c in cells)
            + "</tr>"
            for label, *cells in rows
        )
        return "\n".join([f"<{tag}{style}>", *lines, f"</{tag}>"])

    ruled = ' style="border-top:1px solid"'
    return "\n".join(
        [
            NOTEBOOK_DIV,
            '<table style="border-collapse:collapse;font-variant-numeric:tabular-nums">',
            section("thead", head),
            section("tbody", body, ruled),
            section("tbody", foot, ruled),
            "</table>",
            *(f"<p>{escape(note)}</p>" for note in notes),
            "</div>",
        ]
    )


def latex(head: TableRows, body: TableRows, foot: TableRows, notes: list[str]) -> str:
    def line(row: list[str], numbers: bool) -> str:
        cells = map(_latex_number if numbers else escape_latex, row[1:])
        return " & ".join([escape_latex(row[0]), *cells]) + r" \\"

    return "\n".join(
        [
            rf"\begin{{tabular}}{{l{'c' * (len(head[0]) - 1)}}}",
            r"\toprule",
            *(line(row, False) for row in head),
            *[r"\midrule"] * bool(body),
            *(line(row, True) for row in body),
            *[r"\midrule"] * bool(foot),
            *(line(row, True) for row in foot),
            r"\bottomrule",
            r"\end{tabular}",
            *(rf"\par{{\footnotesize {escape_latex(note)}\par}}" for note in notes),
        ]
    )


def _latex_number(cell: str) -> str:
    """Numbers are set as mathematics, for a true minus and raised exponents."""
    found = re.fullmatch(r"(\(?-?[0-9][0-9,.]*)(?:e([-+][0-9]+))?(\)?)(\**)", cell)
    if found is None:
        return escape_latex(cell)
    digits, exponent, closing, stars = found.groups()
    power = rf"\times10^{{{int(exponent)}}}" if exponent else ""
    return f"${digits.replace(',', '{,}')}{power}{closing}{stars and '{}^{' + stars + '}'}$"
