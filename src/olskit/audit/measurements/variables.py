"""The model's variables, and the first pass, which finds their ranges and screens them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.excerpt import Excerpt
from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.evaluate import evaluate, evaluate_labels
from olskit.diagnostics.row_values import RowValues
from olskit.formula.arguments import references
from olskit.formula.functions import BASES, column_name
from olskit.formula.syntax import Node
from olskit.formula.terms import Term
from olskit.linalg.arrays import Indices, Matrix, Vector

# Of more numeric variables than this, only the most suspect are searched in depth.
SEARCHED = 12
# A spread this small beside the values themselves is rounding.
FLAT = 1e-12
# Unless the largest value is this many times the least, a logarithm is all but a straight line.
LOG_RANGE = 1.5
# A variable whose mean is this near one end, as a share of its range, is skewed.
SKEWED = 0.25
# An end with this share of the rows, and this many, is a limit that new rows will not pass.
PILE_SHARE, PILE_ROWS = 0.1, 10
# log1p is a logarithm for most rows if the typical one is this many units from the end.
LOG1P_UNITS = 30
# With a least value of up to this many such units, a plain logarithm has much the same shape.
NEAR_ZERO = 3


@dataclass(frozen=True)
class Range:
    """Of some values, after `origin` was taken from them."""

    origin: float = 0.0
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0
    sd: float = 0.0

    @property
    def varies(self) -> bool:
        return self.sd > 0 and self.high - self.low > FLAT * abs(self.origin + self.mean)

    @property
    def loggable(self) -> bool:
        return 0 < LOG_RANGE * (self.origin + self.low) < self.origin + self.high

    @property
    def binary(self) -> bool:
        """Only two values reach this bound on the variance (Bhatia and Davis, 2000)."""
        return self.sd**2 >= (self.mean - self.low) * (self.high - self.mean) * (1 - 1e-9)

    @property
    def reach(self) -> float:
        """How many standard deviations the farthest value is from the mean."""
        return max(self.high - self.mean, self.mean - self.low) / self.sd

    def trails_from(self, end: float) -> bool:
        """Whether the values are skewed, with most of them near this end."""
        return abs(self.mean - end) < SKEWED * (self.high - self.low)

    def is_zero(self, value: float) -> bool:
        return abs(self.origin + value) <= FLAT * abs(self.origin)

    def standardised(self, values: Vector) -> Vector:
        """Zero if they do not vary."""
        return (values - self.mean) * (1 / self.sd if self.varies else 0)

    def logarithm(self, values: Vector) -> Vector:
        """log(x/mean), which is free of units."""
        return np.log((values + self.origin) * (1 / (self.origin + self.mean)))


@dataclass(frozen=True, eq=False)
class Variable:
    """A factor, or a number together with all its own terms: x, for `x + I(x^2)` or `ns(x, 3)`."""

    node: Node
    terms: tuple[Term, ...]
    positions: tuple[int, ...]  # of their coefficients
    column: int | None  # of a block, if the variable is one as it stands
    levels: int  # 0 for a number
    crossed: bool  # it is in an interaction too
    range: Range = Range()
    curvature: float = 0.0  # scores for screening
    heteroscedasticity: float = 0.0
    pile: float = 0.0  # the share of rows at one end of its range, if they pile up there
    #: Of log1p((x − end)/unit). The unit is 0 unless that is worth trying.
    end: float = 0.0
    unit: float = 0.0

    def values(self, design: Design, raw: Block) -> Vector:
        if self.column is None:
            return raw.of(evaluate(self.node, raw.chunk, design.state)) - self.range.origin
        if raw.at is None:
            return raw.dense[:, self.column]
        place = int(np.searchsorted(raw.at, self.column))
        if raw.at[place] == self.column:
            return raw.dense[:, place]
        return raw.times(np.eye(1, raw.width, self.column)[0])

    def log1p(self, values: Vector) -> Vector:
        return np.log1p((values - self.end) / self.unit)

    def columns(self, design: Design, rows: RowValues) -> Matrix:
        """One row for each column that it makes: dummies, or the standardised number."""
        if self not in rows.made:
            if self.levels:
                codes = level_codes(design, self.node, rows.raw)
                rows.made[self] = (codes == np.arange(1, self.levels)[:, None]).astype(np.float64)
            else:
                rows.made[self] = self.range.standardised(self.values(design, rows.raw))[None]
        return rows.made[self]


def level_codes(design: Design, factor: Node, raw: Block) -> Indices:
    with np.errstate(all="ignore"):
        labels = evaluate_labels(factor, raw.chunk, design.state)
    return raw.of(design.levels(factor).codes(labels))


@dataclass(frozen=True)
class Screening:
    variables: list[Variable]
    fitted: Range
    response: Range
    moments: Vector  # the sums of the residuals' powers 1 to 4
    excerpt: Excerpt
    places: dict[Node, int]  # in the excerpt's `numbers`, which end with X·b and the response

    def drawn(self, variable: Variable) -> Vector:
        return self.excerpt.numbers[:, self.places[variable.node]]

    @property
    def numbers(self) -> list[Variable]:
        return [variable for variable in self.variables if not variable.levels]


@dataclass(frozen=True)
class _Extremes:
    low: Vector
    high: Vector

    def __add__(self, other: "_Extremes") -> "_Extremes":
        return _Extremes(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


def screen_variables(audited: AuditedFit) -> Screening:
    design, count = audited.design, audited.regression.nobs
    assert design.shift is not None
    variables = _variables(audited)
    numbers = [variable for variable in variables if not variable.levels]
    screened = len(numbers) > SEARCHED
    summarise = partial(_sums, design, numbers, screened, count)
    extremes, sums, squares, moments, screen, excerpt = audited.reduce(summarise)
    means = sums / count
    sds = np.sqrt(np.maximum(squares / count - means**2, 0))
    origins = [variable.range.origin for variable in numbers] + [design.shift[-1]] * 2
    table = np.column_stack([origins, extremes.low, extremes.high, means, sds])
    *ranges, fitted, response = (Range(*row) for row in table.tolist())
    scores = np.zeros((len(numbers), 2))
    if screened:
        scores = _screen(means[:-2], sds[:-2], screen / count, moments[1] / count)
    surveyed = {
        variable: _with_ends(
            replace(variable, range=span, curvature=curvature, heteroscedasticity=spread),
            excerpt.numbers[:, at],
            excerpt.count,
        )
        for at, (variable, span, (curvature, spread)) in enumerate(
            zip(numbers, ranges, scores.tolist(), strict=True)
        )
    }
    variables = [surveyed.get(variable, variable) for variable in variables]
    varying = [v for v in variables if v.levels or v.range.varies]
    places = {variable.node: at for at, variable in enumerate(numbers)}
    return Screening(varying, fitted, response, moments, excerpt, places)


def _with_ends(variable: Variable, drawn: Vector, count: Vector) -> Variable:
    """A variable whose long tail leads away from zero, or from a pile, has log1p for its logarithm.

    The unit is at least the smallest step from that end, so small counts get log(1 + x) itself.
    """
    span, total = variable.range, count.sum()
    if span.binary:
        return variable
    for end, sign in ((span.low, 1), (span.high, -1)):
        away = drawn != end
        rows = total - count @ away
        share = float(rows / total) if rows >= max(PILE_SHARE * total, PILE_ROWS) else 0.0
        variable = replace(variable, pile=max(variable.pile, share))
        if span.trails_from(end) and (share or span.is_zero(end)) and away.any():
            steps = np.abs(drawn[away] - end)
            typical = np.exp(np.average(np.log(steps), weights=count[away]))
            unit = sign * float(max(steps.min(), typical / LOG1P_UNITS))
            if span.is_zero(end) or not 0 < span.origin + end <= NEAR_ZERO * unit:
                variable = replace(variable, end=end, unit=unit)
    return variable


def _variables(audited: AuditedFit) -> list[Variable]:
    """Instrumented columns are left out: functions of them are correlated with the error."""
    design, solution = audited.design, audited.regression.solution
    estimated = ~audited.estimate.is_aliased
    assert design.shift is not None
    own: dict[Node, list[Term]] = {}
    for term, positions in audited.terms.items():
        if len(term) == 1 and estimated[positions].any() and term not in design.formula.endogenous:
            own.setdefault(term[0].args[0] if term[0].is_call(*BASES) else term[0], []).append(term)
    plain = {column_name(node): node for node in own if node not in design.factors}
    for node in [n for n in own if column_name(n) is None and n not in design.factors]:
        (name, lag), *others = references(node)
        if not others and not lag and name in plain:
            own[plain[name]] += own.pop(node)
    crossed = {node for term in audited.terms if len(term) > 1 for node in term}
    variables = []
    for node, terms in own.items():
        positions = [at for term in terms for at in audited.terms[term] if estimated[at]]
        levels = len(design.levels(node)) if node in design.factors else 0
        column, origin = None, 0.0
        if not levels and (node,) in terms:
            column = int(solution.columns[audited.terms[node,][0]])
            origin = float(design.shift[column])
        elif not levels:
            head = audited.regression.sample.source.head().slice(0, 64)
            with np.errstate(all="ignore"):
                early = evaluate(node, head, design.state)
            origin = float(np.append(early[np.isfinite(early)], 0)[0])
        is_crossed = any(term[0] in crossed for term in terms)
        variables.append(
            Variable(
                node, tuple(terms), tuple(positions), column, levels, is_crossed, Range(origin)
            )
        )
    return variables


def _sums(
    design: Design, numbers: Sequence[Variable], screened: bool, nobs: float, rows: RowValues
) -> Any:
    raw = rows.raw.densified() if design.sparse_matrix else rows.raw
    columns = [variable.values(design, raw) for variable in numbers]
    values = np.array([*columns, rows.predictor, raw.dense[:, -1]]).T
    squares, e = values * values, rows.e
    u = e * e
    moments = rows.total(np.array([e, u, u * e, u * u]).T)
    screen = None
    if screened:
        x, xx = values[:, :-2], squares[:, :-2]
        score = e if rows.root is None else e * rows.root / rows.diagnostics.size
        targets = rows.counted(np.column_stack([score, u]))
        screen = np.array(
            [*targets.T @ x, *targets.T @ xx, rows.total(xx * x), rows.total(xx * xx)]
        )
    extremes = _Extremes(values.min(axis=0), values.max(axis=0))
    excerpt = Excerpt.of(rows, values, nobs)
    return extremes, rows.total(values), rows.total(squares), moments, screen, excerpt


def _screen(mean: Vector, sd: Vector, means: Matrix, typical: float) -> Matrix:
    """How e follows each variable's square, and how e² follows the variable and its square."""
    xe, xu, xxe, xxu, cubes, fourths = means
    with np.errstate(all="ignore"):
        second = sd**2 + mean**2
        slope = (cubes - mean * second) / sd**2
        spread = fourths - second**2 - slope**2 * sd**2
        spread = np.where(spread > 1e-9 * fourths, spread, np.inf)
        linear = xu - mean * typical
        curvature = (xxe - slope * xe) ** 2 / spread
        heteroscedasticity = (
            linear**2 / sd**2 + (xxu - second * typical - slope * linear) ** 2 / spread
        )
    return np.asarray(np.nan_to_num(np.column_stack([curvature, heteroscedasticity])))


def most(variables: Sequence[Variable], scores: Sequence[float], count: int) -> list[Variable]:
    """Those with the highest scores, in their own order."""
    return [variables[at] for at in np.sort(np.argsort(np.negative(scores), kind="stable")[:count])]
