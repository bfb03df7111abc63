"""From where the mean bends to a formula that a person can read, by fitting the simple ones first.

A formula's score is the logarithm of its leave-one-out squared error, plus a price for each column.
So a larger one is taken only if it is clearly better.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.input import before_steps, row_diagnostics
from olskit.audit.measurements.candidates import POLYNOMIAL_REACH
from olskit.audit.measurements.variables import Variable
from olskit.audit.remedies.change import Change, Lead, changed_spec_of
from olskit.audit.remedies.formulas import response_text, rewrite
from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.evaluate import evaluate
from olskit.diagnostics.row_values import RowValues, usable
from olskit.errors import OlskitError
from olskit.formula.syntax import Node
from olskit.formula.terms import Term, term_text, written
from olskit.formula.transforms import RATES
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Feature
from olskit.results.fitting import assemble, open_problem
from olskit.results.result import DataLink, Result

# A column must cut the squared error by this share, and by what two rows contribute to it.
COLUMN_PRICE, ROWS_PRICE = 0.002, 2.0
# A term must cut it by this share too, since each is one more thing to read.
TERM_PRICE = 0.005
# Logarithms on both sides give elasticities, so they are taken unless they fit worse by this share.
ELASTICITY_BONUS = 0.002
# A spline of more than three pieces needs this many rows in each.
SPLINE_DF, PIECE_ROWS = (3, 5, 8), 25
# A whole number is a factor or a line if it has this few values, and may be one up to a month's.
FEW_VALUES, MOST_LEVELS = 7, 31
# If every level has this many rows, new rows are unlikely to bring another.
LEVEL_ROWS = 5
# A variable whose mean is this near its least value, as a share of its range, is skewed.
SKEWED = 0.25

#: The terms that stand for a variable.
Shape = tuple[str, ...]


@dataclass(frozen=True)
class Draft:
    """The fit's formula, with some variables reshaped and some pairs multiplied."""

    response: str | None = None
    shapes: dict[Variable, Shape] = field(default_factory=dict)
    #: For each pair, whether the product is of their whole shapes, or of two plain numbers.
    pairs: dict[tuple[Variable, ...], bool] = field(default_factory=dict)
    intercept: bool = False

    def shape(self, variable: Variable) -> Shape:
        return self.shapes.get(variable) or tuple(map(term_text, variable.terms))

    def products(self) -> list[str]:
        def side(variable: Variable, whole: bool) -> Shape:
            shape = self.shape(variable)
            return shape if whole or not _is_curved(shape) else (variable.node.text,)

        sides = ([side(v, whole) for v in pair] for pair, whole in self.pairs.items())
        return [":".join(parts) for both in sides for parts in product(*both)]

    def formula(self, audited: AuditedFit) -> str:
        """A term's products take its new shape with it."""
        new: dict[Node, Shape] = {
            term[0]: shape for variable, shape in self.shapes.items() for term in variable.terms
        }

        def reshaped(term: Term) -> str:
            parts = (new.get(node, (node.text,)) for node in written(term))
            return " + ".join(map(":".join, product(*parts)))

        spare = dict.fromkeys(term for variable in self.shapes for term in variable.terms[1:])
        return rewrite(
            audited,
            spare,
            self.products(),
            response=self.response,
            intercept=self.intercept,
            others=reshaped,
        )


def _is_curved(shape: Shape) -> bool:
    return len(shape) > 1 or shape[0].startswith(("ns(", "bs(", "poly(", "C("))


class ShapeSearch:
    """Greedy, in the order in which the check found the bends. Each formula is fitted once."""

    def __init__(self, audited: AuditedFit, trial_fit: Result) -> None:
        self.audited, self.base = audited, trial_fit
        self.scores: dict[str, float] = {}

    @cached_property
    def as_it_is(self) -> Result:
        return self._fitted(Draft().formula(self.audited))

    def worked_out(self, change: Change, lead: Lead) -> Change | None:
        """None if no formula is better than the fit's."""
        audited = self.audited
        draft = Draft(f"log({response_text(audited)})" if lead.logged else None)
        if lead.bends and not audited.has_constant:
            draft = self._best(draft, [replace(draft, intercept=True)])
        draft = self._with_logs(draft, [v for v in lead.loggable if _is_plain(v)])
        groups = [bend.variables for bend in lead.bends if bend.variables]
        for variables in groups:
            draft = (self._reshaped if len(variables) == 1 else self._crossed)(draft, *variables)
        # A product can call for another shape than its variable did alone.
        for variable in [v for v in draft.shapes if any(v in pair for pair in draft.pairs)]:
            draft = self._reshaped(draft, variable)
        if draft == Draft():
            return None
        swaps = [(response_text(audited), draft.response)] if draft.response else []
        swaps += [(" + ".join(Draft().shape(v)), " + ".join(s)) for v, s in draft.shapes.items()]
        swaps += [("", term) for term in ["1"] * draft.intercept + draft.products()]
        return replace(change, formula=draft.formula(audited), swaps=tuple(swaps), lead=None)

    def _with_logs(self, draft: Draft, variables: list[Variable]) -> Draft:
        for variable in variables:
            logged = _with_shape(draft, variable, (f"log({variable.node.text})",))
            if self._score(logged) < self._score(draft) + ELASTICITY_BONUS:
                draft = logged
        return draft

    def _reshaped(self, draft: Draft, variable: Variable) -> Draft:
        for ladder in self._ladders(variable, draft.response is not None):
            last = math.inf
            for shape in ladder:  # each more supple than the last, until that stops paying
                option = _with_shape(draft, variable, shape)
                if (score := self._score(option)) > last:
                    break
                draft, last = self._best(draft, [option]), score
        return draft

    def _crossed(self, draft: Draft, *pair: Variable) -> Draft:
        """A factor is crossed with a variable as that is spelt, or a column would be aliased."""
        by_level = any(v.levels or draft.shape(v)[0].startswith("C(") for v in pair)
        ways = [True] if by_level else [False, True]
        return self._best(draft, [replace(draft, pairs=draft.pairs | {pair: w}) for w in ways])

    def _ladders(self, variable: Variable, logged: bool) -> Iterator[list[Shape]]:
        """The simplest first. No cubics: a natural spline is straight beyond the data."""
        x, span, design = variable.node.text, variable.range, self.audited.design
        values, counts = np.unique(_values(self.as_it_is, variable.node), return_counts=True)
        low, log = span.origin + span.low, None
        if not any(node.is_call(*RATES) for node in variable.node.walk()):
            skewed = span.mean - span.low < SKEWED * (span.high - span.low)
            counted = abs(low) < 1e-9 and skewed and span.origin + span.mean > 1
            log = f"log({x})" if span.loggable else f"log1p({x})" if counted else None
        if log:
            yield [(log,)]
        whole = (values == values.round()).all() and variable.node.kind == "name"
        if whole and len(values) <= MOST_LEVELS and counts.min() >= LEVEL_ROWS:
            yield [(f"C({x})",)]
            if len(values) <= FEW_VALUES:
                return
        # Under a logarithm, a parabola's ends would be exponentiated.
        tame = span.reach < POLYNOMIAL_REACH and not logged
        tame = tame and not design.formula.response.is_call(*RATES)
        yield [(f"poly({x}, 2)" if tame else f"ns({x}, 2)",)]
        sizes = [df for df in SPLINE_DF if df <= max(3, counts.sum() / PIECE_ROWS)]
        yield [(f"ns({x}, {df})",) for df in sizes]
        if log and span.mean - span.low < SKEWED * (span.high - span.low):
            yield [(f"ns({log}, {df})",) for df in (2, *sizes)]

    def _best(self, draft: Draft, options: Iterable[Draft]) -> Draft:
        """Ties go to the earlier, whatever the rounding."""
        return min([draft, *options], key=lambda each: round(self._score(each), 8))

    def _score(self, draft: Draft) -> float:
        formula = draft.formula(self.audited)
        if formula not in self.scores:
            try:
                self.scores[formula] = self._measured(self._fitted(formula))
            except OlskitError:
                self.scores[formula] = math.inf
        curves = sum(map(_is_curved, draft.shapes.values()))
        return self.scores[formula] + TERM_PRICE * (curves + len(draft.pairs))

    def _fitted(self, formula: str) -> Result:
        """Least squares stands in for a fit that would only be slower to say the same."""
        base = self.base.estimate
        own = base.supports(Feature.DEVIANCE) or bool(base.design.formula.instruments)
        spec = changed_spec_of(self.base, Change("search", formula, None if own else "ols"))
        problem = open_problem(replace(spec, left_out=self.base.linked().spec.left_out))
        fitted = spec.model.fit(problem)
        estimate = assemble(fitted, None, problem.table)
        return Result(estimate, DataLink(spec, problem.table, fitted))

    def _measured(self, result: Result) -> float:
        base, estimate = self.base.estimate, result.estimate
        if len(estimate.solution.aliased) > len(base.solution.aliased) or estimate.df_resid < 3:
            return math.inf
        price = estimate.parameters * max(COLUMN_PRICE, ROWS_PRICE / estimate.nobs)
        if estimate.supports(Feature.DEVIANCE):
            loss = estimate.measures.rss * math.exp(2 * estimate.parameters / estimate.nobs)
        else:
            diagnostics = row_diagnostics(result, with_leverage=True, with_q=False)
            loss = diagnostics.reduce(before_steps(result.linked().regression.sample), _press)
        return math.log(max(loss, np.finfo(float).tiny)) + price


def _is_plain(variable: Variable) -> bool:
    return not any(node.is_call(*RATES) for node in variable.node.walk())


def _with_shape(draft: Draft, variable: Variable, shape: Shape) -> Draft:
    return replace(draft, shapes=draft.shapes | {variable: shape})


def _press(rows: RowValues) -> float:
    return float(rows.total((rows.whitened / usable(rows.one_minus_h)) ** 2))


def _values(result: Result, node: Node) -> Vector:
    sample = before_steps(result.linked().plain)
    return np.concatenate(sample.reduce(partial(_evaluated, sample.design, node)))


def _evaluated(design: Design, node: Node, block: Block) -> list[Vector]:
    return [block.of(evaluate(node, block.chunk, design.state))]
