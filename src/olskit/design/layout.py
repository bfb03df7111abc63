"""Where each term's columns sit in a block, and what they are called.

A block's columns are a constant (always, even if the model has no intercept), the regressors in
formula order, any endogenous regressors, any instruments, and last the response.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

from olskit import limits
from olskit.data.memory.tables import MATRIX
from olskit.design.contrasts import Cell, Coding, code_term
from olskit.design.evaluate import State, is_raw_power
from olskit.design.learned.filling import Filling
from olskit.design.learned.levels import Levels, label_text
from olskit.design.learned.splines import Spline
from olskit.errors import OlskitError, public_name
from olskit.formula.arguments import options
from olskit.formula.functions import column_name
from olskit.formula.syntax import Node, column
from olskit.formula.terms import Formula, Term, term_label, written

INTERCEPT = "Intercept"


@dataclass(frozen=True, slots=True)
class Run:
    """Neighbouring columns: the products of some variables' columns, the first varying fastest."""

    term: Term
    variables: Term
    widths: tuple[int, ...]
    coding: Coding
    first: int
    source: str | None  # the data's column, when the run is nothing more than that
    #: The factors whose columns are 0 or 1: all but those with sum contrasts.
    indicators: Term = ()

    @property
    def columns(self) -> range:
        return range(self.first, self.first + prod(self.widths))


@dataclass(frozen=True)
class Layout:
    runs: tuple[Run, ...]
    names: tuple[str, ...]
    formula_terms: dict[Term, range]  # all but those of a matrix
    exogenous: range
    endogenous: range
    instruments: range
    spans_constant: bool  # by construction: an intercept, or a factor with all its levels

    @cached_property
    def terms(self) -> dict[Term, range]:
        """Each column of a matrix is a term. There may be a million, so they are made late."""
        whole = (j for run in self.runs if run.source == MATRIX for j in run.columns)
        return {(column(self.names[j]),): range(j, j + 1) for j in whole} | self.formula_terms


def lay_out(formula: Formula, state: State, matrix_names: tuple[str, ...] | None) -> Layout:
    spelling = {variable: variable for variable in formula.variables}
    constant: Cell = (frozenset(), frozenset())
    spanned = {constant} if formula.intercept or formula.absorbed else set()
    names, runs, parts = [INTERCEPT], [], []
    terms: dict[Term, range] = {}
    for part in (formula.terms, formula.endogenous, formula.instruments):
        begin = len(names)
        for term in part:
            first, source = len(names), column_name(term[0]) if len(term) == 1 else None
            if source == MATRIX and matrix_names is not None:
                runs.append(Run(term, term, (len(matrix_names),), {}, first, source))
                names += matrix_names
            elif source is not None and term[0].text not in state:
                runs.append(Run(term, term, (1,), {}, first, source))
                names.append(term[0].label)
                spanned.add((frozenset(term), frozenset()))
                terms[term] = range(first, first + 1)
            elif not any(_marks_nothing(spelling[variable], state) for variable in term):
                term = tuple(spelling[variable] for variable in term)
                factors = [v for v in term if isinstance(state.get(v.text), Levels)]
                # `i()` loses the levels that it names, whatever else the formula spans.
                fixed = {v: True for v in factors if v.is_call("i") and options(v)["ref"]}
                for coding in code_term(term, [v for v in factors if v not in fixed], spanned):
                    runs.append(_run(term, factors, coding | fixed, state, names))
                terms[term] = range(first, len(names))
        parts.append(range(begin, len(names)))
    if len(set(names[not formula.intercept :])) < len(names) - (not formula.intercept):
        twice = Counter(names).most_common(1)[0][0]
        raise OlskitError(f"Two coefficients would be named `{twice}`. Rename the column.")
    names.append(public_name(formula.response.label))
    filled = tuple(run for run in runs if run.columns)
    return Layout(filled, tuple(names), terms, parts[0], parts[1], parts[2], constant in spanned)


def _marks_nothing(variable: Node, state: State) -> bool:
    learned = state.get(variable.text)
    return variable.is_call("missing") and isinstance(learned, Filling) and not learned.gaps


def _run(term: Term, factors: list[Node], coding: Coding, state: State, names: list[str]) -> Run:
    variables = tuple(v for v in term if v in coding or v not in factors)
    labels = [_names(v, coding.get(v, False), state) for v in variables]
    indicators = tuple(v for v in coding if not getattr(state[v.text], "sum_to_zero", False))
    run = Run(term, variables, tuple(map(len, labels)), coding, len(names), None, indicators)
    if run.first + prod(run.widths) > limits.WIDE_COLUMNS:
        raise OlskitError(
            f"`{term_label(term)}` takes the design past {limits.WIDE_COLUMNS:,} columns. Cross "
            "fewer levels, or absorb the factors after `|`."
        )
    named = written(term)
    labels = [
        own for v, own in zip(variables, labels, strict=True) if v in named or own != [v.label]
    ]
    names += [":".join(reversed(choice)) for choice in product(*reversed(labels))]
    return run


def _names(variable: Node, reduced: bool, state: State) -> list[str]:
    learned, label = state.get(variable.text), variable.label
    if isinstance(learned, Levels):
        shown = learned.names[learned.shown(reduced or learned.sum_to_zero)]
        mark = "S." if learned.sum_to_zero else "T." * (reduced and not variable.is_call("i"))
        mean = [f"{label}[mean]"] * (learned.sum_to_zero and not reduced)
        return mean + [f"{label}[{mark}{label_text(level)}]" for level in shown]
    if isinstance(learned, Spline):
        return [f"{label}[{j + 1}]" for j in range(learned.width)]
    if variable.is_call("poly"):
        first = 0 if is_raw_power(variable) else 1  # as formulaic numbers them
        return [f"{label}[{first + j}]" for j in range(options(variable)["degree"])]
    return [label]
