"""A fit's summary, for a terminal and for a notebook."""

import math
from dataclasses import dataclass

import numpy as np

from olskit.design.time.timeline import describe_time
from olskit.errors import counted, listing, printable, public_name
from olskit.models.estimate import Estimate, Feature
from olskit.report.markup import NOTEBOOK_DIV, escape
from olskit.report.notes import all_notes
from olskit.report.numbers import degrees, number, p_value, precise_digits, share
from olskit.report.text import aligned, centred, on_the_point, width, wrap
from olskit.report.wording import phrase_text, short_formula, weights_name, why_no_value
from olskit.results.coefficients import coefficient_table, degrees_of_freedom, slopes_test

LISTED = 50  # coefficients, of a fit that is too large for anything else
FEW_EFFECTIVE = 10  # rows or clusters: with fewer, an interval is over 15% wider than ±1.96·se


@dataclass(frozen=True, repr=False)
class Summary:
    title: str
    facts: list[tuple[str, str]]
    table: list[list[str]]  # the header first
    measures: list[str]
    notes: list[str]

    def __repr__(self) -> str:
        indent = max(len(name) for name, _ in self.facts) + 2
        lines = [*wrap(self.title, "", "    "), ""]
        for name, text in self.facts:
            lines += wrap(text, f"{name}:".ljust(indent), " " * indent)
        lines += ["", *self._table_lines()]
        lines += [line for text in self.measures for line in wrap(text, "", "  ")]
        if self.notes:
            lines += [
                "",
                "Notes",
                *(line for note in self.notes for line in wrap(note, "- ", "  ")),
            ]
        return "\n".join(lines)

    def _table_lines(self) -> list[str]:
        if len(self.table) == 1:
            return []
        names, *columns = zip(*self.table, strict=True)
        set_out = [centred([column[0], *on_the_point(column[1:])]) for column in columns]
        head, *body = aligned(list(zip(map(printable, names), *set_out, strict=True)))
        rule = "-" * max(map(width, [head, *body]))
        return [head, rule, *body, rule]

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            sides = ["left"] + ["right"] * len(cells)
            return "".join(
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=False)
            )

        facts = "<br/>".join(f"{name}: {escape(text)}" for name, text in self.facts)
        body = "".join(f"<tr>{row(cells, 'td')}</tr>" for cells in self.table[1:])
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return (
            f"{NOTEBOOK_DIV}<p><b>{escape(self.title)}</b><br/>{facts}</p>"
            '<table style="font-variant-numeric:tabular-nums">'
            f"<thead><tr>{row(self.table[0], 'th')}</tr></thead><tbody>{body}</tbody></table>"
            f"<p>{'<br/>'.join(map(escape, self.measures))}</p>"
            f"{f'<ul>{notes}</ul>' if notes else ''}</div>"
        )


def summarise(estimate: Estimate, level: float) -> Summary:
    return Summary(
        f"{estimate.details.method}: {short_formula(estimate)}",
        _facts(estimate),
        _table(estimate, level),
        _measures(estimate),
        all_notes(estimate),
    )


def _facts(estimate: Estimate) -> list[tuple[str, str]]:
    rows, roles, dropped = f"{estimate.nobs:,.0f}", estimate.roles, estimate.moments.dropped
    if roles.freq:
        rows += f", counting repeats by {public_name(roles.freq)}"
    if dropped:
        why = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        rows += f" used, {sum(dropped.values()):,} dropped ({why})"
    facts = [("Rows", rows)]
    if roles.where is not None:
        facts.append(("Where", roles.where))
    if weights := weights_name(estimate):
        facts.append(("Weights", weights))
    if roles.time and estimate.calendar and estimate.calendar.gaps is not None:
        facts.append(("Time", describe_time(roles.time, estimate.calendar)))
    if estimate.effects:
        each = (f"{e.groups.term} ({counted(e.groups.count, 'level')})" for e in estimate.effects)
        facts.append(("Absorbed", ", ".join(each)))
    facts += [
        (label, phrase_text(phrase)) for label, phrase in estimate.details.facts(estimate).items()
    ]
    if estimate.covariance:
        facts.append(("Standard errors", estimate.covariance.label))
    return facts + _effective_counts(estimate)


def _effective_counts(estimate: Estimate) -> list[tuple[str, str]]:
    """A mean of m rows or clusters has m − 1 degrees of freedom."""
    vcov = estimate.covariance
    if vcov is None or not vcov.adjustments or vcov.kind not in ("HC3", "CR3"):
        return []
    counts = zip(degrees_of_freedom(estimate) + 1, estimate.solution.names, strict=True)
    few = sorted((count, name) for count, name in counts if count < FEW_EFFECTIVE)
    each = listing((f"{count:.1f} for {name}" for count, name in few), 5)
    label = "Effective clusters" if vcov.clusters else "Effective rows"
    return [(label, f"{each}. Intervals and p-values allow for so few.")] if few else []


def _table(estimate: Estimate, level: float) -> list[list[str]]:
    columns, tail = coefficient_table(estimate, level).values(), 50 * (1 - level)
    if estimate.withheld and len(estimate.solution.names) > LISTED:
        return _largest(estimate)
    rows = [["", "coef", "se", "t", "p", f"{tail:.4g}%", f"{100 - tail:.4g}%"]]
    for name, coef, se, t, p, *ends in zip(estimate.solution.names, *columns, strict=True):
        cells = [number(coef, precise_digits(coef, se)), number(se)]
        cells += [f"{t:z.2f}" if abs(t) < 1e5 else number(t, 3), p_value(p)]
        cells += [number(end, precise_digits(end, se)) for end in ends]
        why = why_no_value(estimate, name)
        rows.append([name, *(cells if not math.isnan(coef) else [why, *[""] * 5])])
    shown = 7 if estimate.supports(Feature.TESTS) else 3 if estimate.covariance else 2
    return [row[:shown] for row in rows]


def _largest(estimate: Estimate) -> list[list[str]]:
    """The intercept and the largest slopes, in the order of the columns."""
    names, coef = estimate.solution.names, estimate.solution.coef
    sizes = np.where(estimate.solution.columns == 0, np.inf, np.abs(coef))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:LISTED])
    rows = [[names[at], number(coef[at])] for at in shown if sizes[at]]
    return [["", "coef"], *rows, [f"{len(names) - len(rows):,} no larger: see `coef`", ""]]


def _measures(estimate: Estimate) -> list[str]:
    """Those that the model has, and then its own lines."""
    fit, joint, lines = estimate.measures, slopes_test(estimate), []
    line = "Uncentred " * (not estimate.centred) + f"R² {share(fit.r2)}"
    if math.isnan(estimate.parameters):
        lines.append(line)
    elif not math.isnan(fit.rss):
        line += f", adjusted {share(fit.r2_adj)}"
        line += f", within {share(fit.r2_within)}" if estimate.effects else ""
        line += f"; residual sd {number(fit.sigma)} on {degrees(estimate.df_resid)} df"
        lines.append(line)
    if joint.df_resid == math.inf and not math.isnan(joint.p):
        lines.append(
            phrase_text(
                ("Wald chi² = ", joint.statistic * joint.df, f" on {joint.df:,} df, ", joint)
            )
        )
    elif not math.isnan(joint.p):
        df = f" on {joint.df:,} and {degrees(joint.df_resid)} df, "
        lines.append(phrase_text(("F = ", joint.statistic, df, joint)))
    if not math.isnan(fit.loglik):
        name = estimate.details.likelihood_name()
        lines.append(f"{name} {fit.loglik:,.1f}, AIC {fit.aic:,.1f}, BIC {fit.bic:,.1f}")
    return lines + [phrase_text(phrase) for phrase in estimate.details.lines(estimate)]
