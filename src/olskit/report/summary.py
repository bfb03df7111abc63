"""A fit's summary, for a terminal and for a notebook."""

import math
from dataclasses import dataclass

from olskit.design.time.timeline import describe_time
from olskit.errors import counted, printable, public_name
from olskit.report.markup import NOTEBOOK_DIV, escape
from olskit.report.numbers import degrees, number, p_value, precise_digits, share
from olskit.report.text import aligned, centred, on_the_point, width, wrap
from olskit.report.wording import CRITERIA, short_formula, weights_name
from olskit.models.estimate import Estimate
from olskit.api.fit import Fit

_AR_METHODS = {"ml": "maximum likelihood", "reml": "REML", "prais": "Prais-Winsten"}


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


def summarise(fit: Fit, level: float) -> Summary:
    estimate = fit._estimate
    return Summary(
        f"{fit.method}: {short_formula(fit)}",
        _facts(estimate),
        _table(fit, level),
        _measures(fit),
        fit.notes,
    )


def _facts(estimate: Estimate) -> list[tuple[str, str]]:
    rows, roles, dropped = f"{estimate.nobs:,.0f}", estimate.roles, estimate.moments.dropped
    if roles.freq:
        rows += f", counting repeats by {public_name(roles.freq)}"
    if dropped:
        why = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        rows += f" used, {sum(dropped.values()):,} dropped ({why})"
    facts = [("Rows", rows)]
    if weights := weights_name(estimate):
        facts.append(("Weights", weights))
    if roles.time and estimate.calendar and estimate.calendar.gaps is not None:
        facts.append(("Time", describe_time(roles.time, estimate.calendar)))
    if estimate.effects:
        each = (f"{e.groups.label} ({counted(len(e.values), 'level')})" for e in estimate.effects)
        facts.append(("Absorbed", ", ".join(each)))
    if errors := estimate.ar:
        coef = ", ".join(map(number, errors.coef))
        facts.append(
            ("Errors", f"AR({len(errors.coef)}) by {_AR_METHODS.get(errors.method)}: {coef}")
        )
    elif estimate.method == "GLS":
        facts.append(("Errors", "covariance as given, up to scale"))
    if estimate.variance:
        terms = "".join(
            f" {'-' if slope < 0 else '+'} {number(abs(slope))} {name}"
            for name, slope in estimate.variance.coef.items()
        )
        facts.append(("Log variance", f"constant{terms}"))
    if penalty := estimate.penalty:
        text = f"alpha = {penalty.alpha:.4g}"
        text += f", l1_ratio = {penalty.l1_ratio:g}" * (estimate.method == "Elastic net")
        text += f", chosen by {CRITERIA.get(penalty.criterion)}" if penalty.criterion else ""
        facts.append(("Penalty", text + ", on standardised columns" * penalty.standardize))
    if estimate.covariance:
        facts.append(("Standard errors", estimate.covariance.label))
    return facts


def _table(fit: Fit, level: float) -> list[list[str]]:
    bounds, estimate = fit._bounds(level), fit._estimate
    tail = 50 * (1 - level)
    rows = [["", "coef", "se", "t", "p", f"{tail:.4g}%", f"{100 - tail:.4g}%"]]
    for name, coef, se, t, p, *ends in zip(
        fit.names, fit.coef, fit.se, fit.t, fit.p, bounds["lower"], bounds["upper"], strict=True
    ):
        cells = [number(coef, precise_digits(coef, se)), number(se)]
        cells += [f"{t:z.2f}" if abs(t) < 1e5 else number(t, 3), p_value(p)]
        cells += [number(end, precise_digits(end, se)) for end in ends]
        rows.append([name, *(cells if not math.isnan(coef) else ["aliased", *[""] * 5])])
    shown = 7 if estimate.penalty is None else 3 if estimate.covariance else 2
    return [row[:shown] for row in rows]


def _measures(fit: Fit) -> list[str]:
    estimate = fit._estimate
    line = (
        "Uncentred " * (not estimate.centred) + f"R² {share(fit.r2)}, adjusted {share(fit.r2_adj)}"
    )
    line += f", within {share(fit.r2_within)}" if estimate.effects else ""
    lines = [f"{line}; residual sd {number(fit.sigma)} on {degrees(fit.df_resid)} df"]
    parts, joint = [], estimate.slopes_test
    if estimate.penalty and not estimate.covariance:
        slopes = estimate.solution.coef[estimate.solution.columns != 0]
        parts.append(f"{(slopes != 0).sum():,} of {counted(len(slopes), 'slope')} kept")
    elif estimate.penalty:
        parts.append(f"Effective degrees of freedom {estimate.parameters:.4g}")
    if not math.isnan(joint.p):
        parts.append(
            f"F = {number(joint.statistic)} on {joint.df:,} and {degrees(joint.df_resid)} df, "
            + _p(joint.p)
        )
    if not math.isnan(fit.loglik):
        name = "restricted " * estimate.restricted + "log-likelihood"
        parts.append(f"{name} {fit.loglik:,.1f}, AIC {fit.aic:,.1f}, BIC {fit.bic:,.1f}")
    lines += [part[0].upper() + part[1:] for part in parts]
    if tests := estimate.instruments:
        for name, strength in tests.strength.items():
            f, effective = number(strength.f.statistic), number(strength.effective_f)
            lines.append(f"First stage of {name}: F = {f}, effective F = {effective}")
            if not math.isnan(strength.conditional_f):
                lines[-1] += f", conditional F = {number(strength.conditional_f)}"
        line = f"Wu-Hausman {_p(tests.wu_hausman.p)}"
        if tests.overidentification is not None:
            name = "Sargan" if fit.vcov == "classical" else "Hansen's J"
            line += f"; {name} {_p(tests.overidentification.p)}"
        lines.append(line)
    return lines


def _p(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p_value(p)}"
