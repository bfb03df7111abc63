"""The first stages and the reduced form of an instrumented fit, as fits of their own."""

from typing import Any

import numpy as np

from olskit.design.design import Design
from olskit.design.learned.levels import label_text
from olskit.errors import OlskitError, unknown_name
from olskit.formula.syntax import parse_formula
from olskit.formula.terms import term_text
from olskit.models.iv.model import tests_of
from olskit.models.ols import OLS
from olskit.results.refitting import refit
from olskit.results.result import Result

SAME_SQUARES = 1e-6  # far above the rounding of two fits to the same column


def first_stage(result: Result, name: str) -> Result:
    names = list(tests_of(result.estimate).strength)
    if name not in names:
        raise unknown_name("endogenous column", name, names)
    response = _as_response(result.estimate.design, name)
    if response is not None:
        stage = _on_instruments(result, response, [])
        # A level may hold more than the rows of its label, as those of `min_count` do.
        found, own = stage.estimate, result.linked().fitted.stages[names.index(name)]
        gap = abs(found.solution.rss - own.solution.rss)
        if found.nobs == own.nobs and gap <= SAME_SQUARES * (found.measures.tss + own.solution.rss):
            return stage
    raise OlskitError(
        f"`{name}` is made in a way that a response cannot be written. Add it to the data as a "
        "column, or see first_stage()."
    )


def reduced_form(result: Result) -> Result:
    tests_of(result.estimate)
    formula = result.estimate.design.formula
    return _on_instruments(result, formula.response.text, [o.text for o in formula.offsets])


def _on_instruments(result: Result, response: str, offsets: list[str]) -> Result:
    """Least squares on the instruments and the exogenous terms, with the fit's rows and errors."""
    estimate = result.estimate
    formula = estimate.design.formula
    terms = [*map(term_text, formula.instruments + formula.terms), *offsets]
    text = f"{response} ~ {' + '.join(['0'] * (not formula.intercept) + terms)}"
    if formula.absorbed:
        text += f" | {parse_formula(formula.text)[0][2].text}"
    stage = refit(result, text, OLS, {})
    if stage.estimate.nobs != estimate.nobs:  # a lag that it does not have cost the fit some rows
        own, wanted = (_positions(one) for one in (stage, result))
        earlier = result.linked().spec.options.drop_rows
        extra = np.union1d(np.setdiff1d(own, wanted), [] if earlier is None else earlier)
        stage = refit(result, text, OLS, {"drop_rows": extra.astype(np.intp)})
    return stage


def _positions(result: Result) -> list[int]:
    return result.linked().plain.reduce(lambda block: block.positions().tolist())  # type: ignore[no-any-return]


def _as_response(design: Design, name: str) -> str | None:
    """One endogenous column, as a formula must spell it on the left, if it can."""
    column = design.layout.names.index(name)
    run = next(run for run in design.layout.runs if column in run.columns)
    first, *others = run.variables
    if not run.coding and len(run.columns) == 1:
        return f"I({' * '.join(v.text for v in run.variables)})" if others else first.text
    if not others and run.coding:
        inner = first.args[0] if first.is_call("C") else first
        for label in design.levels(first).names:
            if name in (f"{first.label}[{mark}{label_text(label)}]" for mark in ("", "T.")):
                return f"I({inner.text} == {_literal(label)})"
    return None


def _literal(label: Any) -> str:
    """A formula's text has no escapes, and dates are compared with text."""
    text = label_text(label)
    if not isinstance(label, str | np.datetime64):
        return repr(label.item()) if isinstance(label, np.floating) else text
    return f'"{text}"' if "'" in text else f"'{text}'"
