"""Fits side by side, with what makes them unlike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from olskit.errors import OlskitError, listing
from olskit.models.estimate import Estimate
from olskit.report import held_out, layouts
from olskit.report.layouts import TableRows
from olskit.report.numbers import precise_digits, share
from olskit.report.table_style import TableStyle
from olskit.report.wording import cluster_names, phrase_text, weights_name, why_no_value
from olskit.results.coefficients import p_values
from olskit.results.hypotheses import rows_differ
from olskit.results.tables import frame
from olskit.results.validation.held_out import HeldOut

PLAIN = TableStyle()


@dataclass(frozen=True, repr=False)
class Comparison:
    """A table with a column for each fit. Each row starts with its label."""

    head: TableRows
    coefficients: TableRows  # each followed by a row of standard errors, if any fit has one
    statistics: TableRows
    notes: list[str]
    #: With `cv` or `test`, a table of `model`, `measure`, `value`, and the `difference` from the
    #: first model with its `se`.
    held_out: Any = field(default=None, compare=False)

    def to_text(self) -> str:
        return layouts.text(self.head, self.coefficients, self.statistics, self.notes)

    def to_markdown(self) -> str:
        return layouts.markdown(self.head, self.coefficients, self.statistics, self.notes)

    def to_html(self) -> str:
        return layouts.html(self.head, self.coefficients, self.statistics, self.notes)

    def to_latex(self) -> str:
        """A `tabular`, which needs the booktabs package, and then the notes."""
        return layouts.latex(self.head, self.coefficients, self.statistics, self.notes)

    __repr__ = to_text
    _repr_html_ = to_html


def side_by_side(
    fits: Sequence[Estimate],
    names: Sequence[str] | None,
    style: TableStyle = PLAIN,
    held: HeldOut | None = None,
) -> Comparison:
    if names is not None and (isinstance(names, str) or len(names) != len(fits)):
        raise OlskitError(f"There are {len(fits)} fits, so give a list of {len(fits)} names.")
    labels = [f"({at + 1})" for at in range(len(fits))] if names is None else list(map(str, names))
    notes, statistics = _differences(labels, fits), _statistics(fits, style)
    legend = ["Standard errors are in parentheses."] * any(fit.covariance for fit in fits)
    if style.stars:
        legend.append(", ".join(f"{'*' * n} p < {p:g}" for n, p in enumerate(style.stars, 1)) + ".")
    statistics, errors = style.statistics(statistics, len(fits)), None
    if held is not None:
        statistics += held_out.rows(held, labels, style.number)
        notes += held_out.notes(held, labels)
        errors = frame(held_out.columns(held, labels), fits[0].pandas)
    return Comparison(
        [["", *labels], ["", *(style.label(fit.design.response_name) for fit in fits)]],
        _coefficients(fits, style),
        statistics,
        [" ".join(legend)] * bool(legend) + notes,
        errors,
    )


def _coefficients(fits: Sequence[Estimate], style: TableStyle) -> TableRows:
    columns = [
        {
            name: (why_no_value(fit, name), "")
            if math.isnan(coef)
            else _cells(coef, se, p, fit.covariance is not None, style)
            for name, coef, se, p in zip(
                fit.solution.names, fit.coef, fit.se, p_values(fit), strict=True
            )
        }
        for fit in fits
    ]
    rows = []
    for name in style.coefficients(fits):
        coef, se = zip(*(column.get(name, ("", "")) for column in columns), strict=True)
        rows += [[style.label(name), *coef]] + [["", *se]] * any(se)
    return rows


def _cells(
    coef: float, se: float, p: float, has_errors: bool, style: TableStyle
) -> tuple[str, str]:
    stars = "*" * sum(p < level for level in style.stars)
    return style.number(
        coef, precise_digits(coef, se)
    ) + stars, f"({style.number(se)})" * has_errors


def _statistics(fits: Sequence[Estimate], style: TableStyle) -> TableRows:
    def tenths(value: float) -> str:
        return "-" if math.isnan(value) else f"{value:z,.1f}"

    as_share = share if style.digits is None else style.number
    absorbed = [
        [f"{effect.groups.label} effects" for effect in fit.effects]
        + [f"{effect.groups.term} trends" for effect in fit.effects if effect.groups.trend]
        for fit in fits
    ]
    rows = [
        [factor, *("yes" if factor in own else "no" for own in absorbed)]
        for factor in dict.fromkeys(factor for own in absorbed for factor in own)
    ]
    measures: dict[str, Callable[[Estimate], str]] = {
        "Estimator": lambda fit: fit.details.method,
        "Weights": lambda fit: weights_name(fit) or "-",
        "Standard errors": lambda fit: fit.covariance.kind if fit.covariance else "-",
        "Clustered by": lambda fit: ", ".join(cluster_names(fit)) or "-",
        "Rows": lambda fit: f"{fit.nobs:,.0f}",
        "R²": lambda fit: as_share(fit.measures.r2),
        "Adjusted R²": lambda fit: as_share(fit.measures.r2_adj),
        "Within R²": lambda fit: as_share(fit.measures.r2_within),
        "Residual sd": lambda fit: style.number(fit.measures.sigma),
        "AIC": lambda fit: tenths(fit.measures.aic),
        "BIC": lambda fit: tenths(fit.measures.bic),
    }
    rows += [[label, *map(measure, fits)] for label, measure in measures.items()]
    cells = [fit.details.cells(fit) for fit in fits]
    for label in dict.fromkeys(label for own in cells for label in own):
        rows.append([label, *(phrase_text(own.get(label, ("-",))) for own in cells)])
    return rows


def _differences(labels: Sequence[str], estimates: Sequence[Estimate]) -> list[str]:
    def those(test: Callable[[Estimate], bool]) -> str:
        return listing(label for label, e in zip(labels, estimates, strict=True) if test(e))

    notes = []
    if len({e.design.formula.response for e in estimates}) > 1:
        notes.append(
            "The responses differ, so coefficients, R², AIC and BIC cannot be compared across them."
        )
    if len({e.nobs for e in estimates}) > 1:
        counts = listing(f"{e.nobs:,.0f}" for e in estimates)
        notes.append(
            f"The fits use different rows ({counts}), so R², AIC and BIC cannot be compared, and "
            "a coefficient may move for that reason alone."
        )
    notes += _unlike_samples(labels, estimates)
    if len({e.centred for e in estimates}) > 1:
        notes.append(f"R² is uncentred in {those(lambda e: not e.centred)}, which has no constant.")
    elif not estimates[0].centred:
        notes.append("R² is uncentred, since there is no constant.")
    caveats = [e.details.caveat(others=len(estimates) > 1) for e in estimates]
    for caveat in dict.fromkeys(filter(None, caveats)):
        held = (label for label, own in zip(labels, caveats, strict=True) if own == caveat)
        notes.append(caveat.format(listing(held)))
    return notes


def _unlike_samples(labels: Sequence[str], estimates: Sequence[Estimate]) -> list[str]:
    """Each fit against the first that has the same response and number of rows."""
    firsts: dict[object, tuple[str, Estimate]] = {}
    unlike: dict[tuple[str, str], list[str]] = {}
    for label, estimate in zip(labels, estimates, strict=True):
        formula = estimate.design.formula
        name, first = firsts.setdefault((formula.response, estimate.nobs), (label, estimate))
        pair = (first, estimate)
        weighted = [bool(e.roles.weights) or e.details.estimates_weights for e in pair]
        if first is estimate:
            continue
        if first.design.formula.offsets != formula.offsets:
            why = "in offsets, so R² cannot be compared"
        elif any(e.details.whitens for e in pair) or weighted[0] != weighted[1]:
            why = "in how rows are weighted, so R² and the residual sd cannot be compared"
        elif not rows_differ(first, estimate):
            continue
        elif weighted[0]:
            why = "in weights, rows or the response's values, so R² cannot be compared"
        else:
            why = "in rows or the response's values, so R², AIC and BIC cannot be compared"
        unlike.setdefault((name, why), []).append(label)
    return [
        f"The fit {name} differs from {listing(others)} {why}."
        for (name, why), others in unlike.items()
    ]
