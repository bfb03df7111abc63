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
from olskit.audit.findings import SURE_GAIN
from olskit.audit.input import row_diagnostics
from olskit.audit.measurements.candidates import POLYNOMIAL_REACH
from olskit.audit.measurements.variables import Variable
from olskit.audit.remedies.change import Change, Lead, changed_spec_of
from olskit.audit.remedies.formulas import response_text, rewrite
from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.evaluate import evaluate
from olskit.diagnostics.row_values import RowValues, usable
from olskit.errors import OlskitError
from olskit.formula.functions import BASES
from olskit.formula.syntax import Node
from olskit.formula.terms import Term, parse, term_text, written
from olskit.formula.transforms import RATES
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Feature
from olskit.models.glm.details import details_of
from olskit.results.fitting import assemble, open_problem
from olskit.results.result import DataLink, Result

# A column must cut the squared error by this share, and by what two rows contribute to it.
COLUMN_PRICE, ROWS_PRICE = 0.001, 2.0
# A term must cut it by this share too, since each is one more thing to read.
TERM_PRICE = 0.005
# Logarithms on both sides give elasticities, so they are taken unless they fit worse by this share.
ELASTICITY_BONUS = 0.002
# But a variable whose largest value is less than so many times its least must fit better by it.
WIDE = 5
# A spline of more than three pieces needs this many rows in each.
SPLINE_DF, PIECE_ROWS = (3, 5, 8), 50
# A pile that fills this share of a piece may fill all of it when some rows are held out.
PILED = 0.75
KNOT_DIGITS = 3  # of the range, for knots that are spelt out
# A whole number is a factor or a line if it has this few values, and may be one up to a month's.
FEW_VALUES, MOST_LEVELS = 7, 31
# If every level has this many rows, and this share of the average, new rows are unlikely to bring
# another, which a factor could not predict. Values that thin out usually go on.
LEVEL_ROWS, THIN = 5, 0.1
TINY = np.finfo(float).tiny

#: The terms that stand for a variable.
Shape = tuple[str, ...]
#: What a product takes of each curve: all of it, its straight line, or a spline of more pieces.
WHOLE, STRAIGHT, SURFACES = 0, 1, (3, 5)


@dataclass(frozen=True)
class Scored:
    score: float
    losses: Vector | None = None  # each row's squared leave-one-out error


@dataclass(frozen=True)
class Draft:
    """The fit's formula, with some variables reshaped and some pairs multiplied."""

    response: str | None = None
    shapes: dict[Variable, Shape] = field(default_factory=dict)
    pairs: dict[tuple[Variable, ...], int] = field(default_factory=dict)  # to their pieces
    intercept: bool = False

    def shape(self, variable: Variable) -> Shape:
        return self.shapes.get(variable) or tuple(map(term_text, variable.terms))

    def products(self) -> list[str]:
        def side(variable: Variable, pieces: int) -> Shape:
            shape = self.shape(variable)
            if pieces == WHOLE or not _is_curved(shape):
                return shape
            first = _node(shape[0])
            inside = first.args[0].text if first.is_call(*BASES) else variable.node.text
            return (inside if pieces == STRAIGHT else f"ns({inside}, {pieces})",)

        sides = ([side(v, pieces) for v in pair] for pair, pieces in self.pairs.items())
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


def _node(text: str) -> Node:
    return parse(f"`<response>` ~ {text}").terms[0][0]


def _spline(inside: str, values: Vector, df: int) -> str:
    """Where a pile at either end could take a knot, the knots are quantiles of the other rows."""
    low, high = values.min(), values.max()
    between = values[(low < values) & (values < high)]
    if max(np.mean(values == low), np.mean(values == high)) * df < PILED or not len(between):
        return f"ns({inside}, {df})"
    digits = KNOT_DIGITS - math.ceil(math.log10(high - low))
    knots = np.unique(np.quantile(between, np.arange(1, df) / df).round(digits))
    return f"ns({inside}, knots=[{', '.join(f'{knot:.15g}' for knot in knots)}])"


def _logarithms(variable: Variable) -> list[str]:
    """Plain log1p(x) is easier to read, and serves wherever 1 is a small value of x."""
    x, span = variable.node.text, variable.range
    logs = [f"log({x})"] if span.loggable else []
    if not variable.unit:
        return logs
    end, unit = span.origin + variable.end, float(f"{variable.unit:.1g}")
    if not span.is_zero(variable.end):
        return [*logs, f"log1p(({x} {'-' if end > 0 else '+'} {abs(end):.12g}) / {unit:.12g})"]
    plain = unit == 1 or span.origin + span.mean > 1
    return [f"log1p({x})" if plain else f"log1p({x} / {unit:.12g})"]


def _is_curved(shape: Shape) -> bool:
    return len(shape) > 1 or _node(shape[0]).is_call(*BASES)


class ShapeSearch:
    """Greedy, in the order in which the check found the bends. Each formula is fitted once."""

    def __init__(self, audited: AuditedFit, trial_fit: Result) -> None:
        self.audited, self.base = audited, trial_fit
        self.scores: dict[str, Scored] = {}
        self.plain: list[Draft] = []  # the changes that were fitted with the response as it is

    @cached_property
    def as_it_is(self) -> Result:
        return self._fitted(Draft().formula(self.audited))

    def worked_out(self, change: Change, lead: Lead) -> Change | None:
        """None if no formula is better than the fit's."""
        audited = self.audited
        draft = Draft(f"log({response_text(audited)})" if lead.logged else None)
        if lead.bends and not audited.has_constant:
            draft = self._best(draft, [replace(draft, intercept=True)])
        draft = self._with_logs(draft, lead.loggable)
        for group in sorted((bend.variables for bend in lead.bends if bend.variables), key=len):
            draft = (self._reshaped if len(group) == 1 else self._crossed)(draft, *group)
        # A product can call for another shape than its variable did alone.
        for variable in [v for v in draft.shapes if any(v in pair for pair in draft.pairs)]:
            draft = self._reshaped(draft, variable)
        if draft == Draft():  # a slight bend can still bias an effect, which its trial will show
            draft = min(self.plain, key=lambda each: round(self._score(each), 8), default=draft)
        if draft == Draft() or math.isinf(self._score(draft)):
            return None
        swaps = [(response_text(audited), draft.response)] if draft.response else []
        swaps += [(" + ".join(Draft().shape(v)), " + ".join(s)) for v, s in draft.shapes.items()]
        swaps += [("", term) for term in ["1"] * draft.intercept + draft.products()]
        return replace(change, formula=draft.formula(audited), swaps=tuple(swaps), lead=None)

    def _with_logs(self, draft: Draft, variables: Iterable[Variable]) -> Draft:
        for variable in filter(self._is_amount, variables):
            logged = _with_shape(draft, variable, (f"log({variable.node.text})",))
            span = variable.range
            wide = span.origin + span.high >= WIDE * (span.origin + span.low)
            if self._score(logged) < self._score(draft) + ELASTICITY_BONUS * (1 if wide else -1):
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
        shapes = [draft.shape(variable) for variable in pair]
        by_level = any(v.levels or _node(draft.shape(v)[0]).is_call("C") for v in pair)
        ways = [WHOLE] if by_level else [STRAIGHT, WHOLE]
        ways += SURFACES if all(map(_is_curved, shapes)) else ()
        options = (replace(draft, pairs=draft.pairs | {pair: pieces}) for pieces in ways)
        return self._best(draft, [option for option in options if self._is_sure(draft, option)])

    def _is_sure(self, draft: Draft, larger: Draft) -> bool:
        """Whether its gain is spread over many rows. A few far ones can pay for any product."""
        before, after = self._scored(draft).losses, self._scored(larger).losses
        if before is None or after is None or len(before) != len(after):
            return True
        gains = np.sqrt(before) - np.sqrt(after)
        return bool(gains.sum() > SURE_GAIN * gains.std() * math.sqrt(len(gains)))

    def _counts(self, node: Node) -> Vector | None:
        """Of each value, if it is a column of whole numbers that could be a factor."""
        if node.kind != "name":
            return None
        values, counts = np.unique(_values(self.as_it_is, node), return_counts=True)
        return counts if len(values) <= MOST_LEVELS and (values == values.round()).all() else None

    def _is_amount(self, variable: Variable) -> bool:
        """Whether a logarithm could mean something: not of another, of a date, or of a code."""
        node, columns = variable.node, self.as_it_is.linked().plain.source.head().values
        column = columns.get(node.value) if node.kind == "name" else None
        dated = isinstance(column, np.ndarray) and column.dtype.kind == "M"
        if any(part.is_call(*RATES) for part in node.walk()) or dated:
            return False
        counts = self._counts(node)
        return counts is None or len(counts) > FEW_VALUES

    def _ladders(self, variable: Variable, logged: bool) -> Iterator[list[Shape]]:
        """The simplest first. No cubics: a natural spline is straight beyond the data."""
        node, span, design = variable.node, variable.range, self.audited.design
        x, logs = node.text, _logarithms(variable) if self._is_amount(variable) else []
        for log in logs:
            yield [(log,)]
        bare = node.args[0] if node.is_call(*RATES) else node
        counts = self._counts(bare)
        if counts is not None and counts.min() >= max(LEVEL_ROWS, THIN * counts.mean()):
            yield [(f"C({bare.text})",)]
            if len(counts) <= FEW_VALUES:
                return
        # Under a logarithm, a parabola's ends would be exponentiated.
        tame = span.reach < POLYNOMIAL_REACH and not logged and bare is node
        tame = tame and not design.formula.response.is_call(*RATES)
        yield [(f"poly({x}, 2)",)] if tame else self._splines(x, [2])
        sizes = [df for df in SPLINE_DF if df <= max(3, self.base.estimate.nobs / PIECE_ROWS)]
        yield self._splines(x, sizes)
        if logs and (variable.unit or span.trails_from(span.low)):
            yield self._splines(logs[-1], [2, *sizes])

    def _splines(self, inside: str, sizes: list[int]) -> list[Shape]:
        values = _values(self.as_it_is, _node(inside))
        return [(_spline(inside, values, df),) for df in sizes]

    def _best(self, draft: Draft, options: Iterable[Draft]) -> Draft:
        """Ties go to the earlier, whatever the rounding."""
        return min([draft, *options], key=lambda each: round(self._score(each), 8))

    def _score(self, draft: Draft) -> float:
        curves = sum(map(_is_curved, draft.shapes.values()))
        return self._scored(draft).score + TERM_PRICE * (curves + len(draft.pairs))

    def _scored(self, draft: Draft) -> Scored:
        formula = draft.formula(self.audited)
        if formula not in self.scores:
            self.plain += [draft] * (draft.response is None and draft != Draft())
            try:
                self.scores[formula] = self._measured(self._fitted(formula))
            except OlskitError:
                self.scores[formula] = Scored(math.inf)
        return self.scores[formula]

    def _fitted(self, formula: str) -> Result:
        """Least squares stands in for a fit that would only be slower to say the same."""
        base = self.base.estimate
        own = base.supports(Feature.DEVIANCE) or bool(base.design.formula.instruments)
        spec = changed_spec_of(self.base, Change("search", formula, None if own else "ols"))
        problem = open_problem(replace(spec, left_out=self.base.linked().spec.left_out))
        fitted = spec.model.fit(problem)
        estimate = assemble(fitted, None, problem.table)
        return Result(estimate, DataLink(spec, problem.table, fitted))

    def _measured(self, result: Result) -> Scored:
        base, estimate = self.base.estimate, result.estimate
        if len(estimate.solution.aliased) > len(base.solution.aliased) or estimate.df_resid < 3:
            return Scored(math.inf)
        price = estimate.parameters * max(COLUMN_PRICE, ROWS_PRICE / estimate.nobs)
        if estimate.supports(Feature.DEVIANCE):  # where Akaike's penalty stands for leaving one out
            deviance = max(details_of(estimate, "A search").deviance, TINY)
            return Scored(math.log(deviance) + 2 * estimate.parameters / estimate.nobs + price)
        diagnostics = row_diagnostics(result, with_leverage=True, with_q=False)
        sample = result.linked().regression.sample.before_steps()
        losses = np.concatenate(diagnostics.reduce(sample, _losses))
        return Scored(math.log(max(losses.sum(), TINY)) + price, losses)


def _with_shape(draft: Draft, variable: Variable, shape: Shape) -> Draft:
    return replace(draft, shapes=draft.shapes | {variable: shape})


def _losses(rows: RowValues) -> list[Vector]:
    return [rows.counted((rows.whitened / usable(rows.one_minus_h)) ** 2)]


def _values(result: Result, node: Node) -> Vector:
    sample = result.linked().plain.before_steps()
    return np.concatenate(sample.reduce(partial(_evaluated, sample.design, node)))


def _evaluated(design: Design, node: Node, block: Block) -> list[Vector]:
    return [block.of(evaluate(node, block.chunk, design.state))]
