"""Terms that the model might lack, as extra columns transformed just as its own are."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Literal

import numpy as np
from scipy import special

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.excerpt import ROWS
from olskit.audit.measurements.variables import SEARCHED, Range, Screening, Variable, most
from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.sample import Step
from olskit.diagnostics.added_columns import SPANNED, added_test, explained
from olskit.diagnostics.reset import write_powers
from olskit.diagnostics.row_values import RowDiagnostics, RowValues
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.products import empty_columns
from olskit.models.gls.ar_process import quasi_difference
from olskit.models.gls.known import whiten
from olskit.solve.absorbing.demeaning import absorb
from olskit.solve.absorbing.panel import find_panel

Kind = Literal["log", "log1p", "quadratic", "cubic", "spline", "interaction", "intercept"]

#: The columns that are always there. The candidates' own follow, and last the residual.
CONSTANT, RESET, LOG_RESPONSE, SQUARED_RESIDUAL, FIRST = 0, (1, 2), 3, 4, 5
INTERACTION_COLUMNS = 60
CROSSED_LEVELS = 24  # a factor with more than the hours of a day is not tried in interactions
KNOTS = (0.2, 0.4, 0.6, 0.8)
# A polynomial in a variable with values this many standard deviations out fits those rows alone.
POLYNOMIAL_REACH = 12.0
# A variable is straight in the excerpt if a spline has this p, and no value is farther out than so.
STRAIGHT_P, SHORT_TAILS = 0.05, 6.0


@dataclass(frozen=True)
class Candidate:
    kind: Kind
    variables: tuple[Variable, ...]
    columns: tuple[int, ...]
    knots: tuple[float, ...] = ()  # standardised


@dataclass(frozen=True)
class Candidates:
    design: Design
    choices: tuple[Candidate, ...]
    searched: int  # how many there would be without the caps: the multiplicity of the search
    width: int
    fitted: Range
    response: Range | None  # if its logarithm is worth trying
    transform: Step | None = None

    @property
    def loggable(self) -> tuple[Variable, ...]:
        return tuple(choice.variables[0] for choice in self.choices if choice.kind == "log")

    def raw_columns(self, rows: RowValues, wanted: Collection[int] | None = None) -> Matrix:
        """Columns that are not wanted must not be read."""
        design, raw = self.design, rows.raw
        out = empty_columns(rows.size, self.width).T
        if wanted is not None and self.transform is not None:
            out[:] = 0
        out[CONSTANT], out[LOG_RESPONSE:FIRST], out[-1] = 1, 0, 0
        write_powers(self.fitted.standardised(rows.predictor), out[RESET[0]], out[RESET[1]])
        if self.response is not None:
            out[LOG_RESPONSE] = self.response.logarithm(raw.dense[:, -1])
        for choice in self.choices:
            unwanted = wanted is not None and all(
                c < FIRST or c not in wanted for c in choice.columns
            )
            if choice.kind == "intercept" or unwanted:
                continue
            variable, at = choice.variables[0], choice.columns[-1]
            z = variable.columns(design, rows)
            if choice.kind == "log":
                out[at] = variable.range.logarithm(variable.values(design, raw))
            elif choice.kind == "log1p":
                out[at] = variable.log1p(variable.values(design, raw))
            elif choice.kind == "quadratic":
                np.multiply(z[0], z[0], out=out[at])
            elif choice.kind == "cubic":
                np.multiply(z[0] * z[0], z[0], out=out[at])
            elif choice.kind == "spline":
                _natural(z[0], variable.range, choice.knots, out[at - len(KNOTS) + 1 : at + 1])
            else:
                other = choice.variables[1].columns(design, rows)
                for place, column in enumerate(z):
                    first = at + 1 - (len(z) - place) * len(other)
                    np.multiply(column, other, out=out[first : first + len(other)])
        return out.T

    def columns(self, rows: RowValues, wanted: Collection[int] | None = None) -> Matrix:
        """Of order 1, whitened, and followed by the residual."""
        columns = self.raw_columns(rows, wanted)
        if self.transform is not None:
            columns = self.transform(rows.raw.holding(columns)).dense
        if rows.root is not None:
            for column in range(self.width - 1) if wanted is None else wanted:
                columns[:, column] *= rows.root
        columns[:, -1], columns[:, SQUARED_RESIDUAL] = rows.e, rows.e * rows.e
        return columns


def _natural(z: Vector, span: Range, knots: Sequence[float], out: Matrix) -> None:
    """The curved part of a natural cubic spline, by truncated powers (Hastie et al., 2009)."""
    starts = np.array([(span.low - span.mean) / span.sd, *knots])
    cubes, beyond = empty_columns(len(z), len(starts)).T, np.empty(len(z))
    zero = np.zeros(len(z))  # which NumPy compares with far quicker than with a scalar
    for start, cube in zip(starts, cubes, strict=True):
        np.maximum(np.subtract(z, start, out=beyond), zero, out=beyond)
        np.multiply(np.square(beyond, out=cube), beyond, out=cube)
    contrasts = np.column_stack([np.eye(len(knots)), -np.ones(len(knots))])
    np.matmul(contrasts / ((span.high - span.mean) / span.sd - starts), cubes, out=out)


def _knots(span: Range) -> tuple[float, ...]:
    """Quintiles of the beta distribution with this range, mean and variance: no sort is needed."""
    width = span.high - span.low
    mean = (span.mean - span.low) / width
    total = mean * (1 - mean) / (span.sd / width) ** 2 - 1
    shares = special.betaincinv(mean * total, (1 - mean) * total, KNOTS)
    knots = (shares - mean) * width / span.sd
    apart = np.diff([-mean * width / span.sd, *knots, (1 - mean) * width / span.sd]).min()
    return tuple(knots.tolist()) if apart > 0.02 else ()


def propose(audited: AuditedFit, screening: Screening) -> Candidates:
    choices: list[Candidate] = []
    width = FIRST
    base = () if audited.has_constant else (CONSTANT,)

    def add(kind: Kind, variables: tuple[Variable, ...], count: int, *shared: int) -> int:
        nonlocal width
        knots = _knots(variables[0].range) if kind == "spline" else ()
        if kind != "spline" or knots:
            columns = (*base, *shared, *range(width, width + count))
            choices.append(Candidate(kind, variables, columns, knots))
            width += count
        return width - 1

    if base:
        choices.append(Candidate("intercept", (), base))
    curved = [variable for variable in screening.numbers if not variable.range.binary]
    passed_over = 0
    for variable in most(curved, [variable.curvature for variable in curved], SEARCHED):
        own, loggable = (variable,), variable.range.loggable and variable.column is not None
        if loggable and len(variable.positions) == 1:
            add("log", own, 1)
        if variable.unit and len(variable.positions) == 1:
            curve = variable.log1p(screening.drawn(variable))[None]
            if _excerpt_decides(audited) and _adds_nothing(screening, variable, curve):
                passed_over += 1
            else:
                add("log1p", own, 1)
        if _looks_straight(audited, screening, variable):
            add("quadratic", own, 1)
            passed_over += 2
            continue
        if variable.range.reach < POLYNOMIAL_REACH or not loggable:
            add("cubic", own, 1, add("quadratic", own, 1))
        add("spline", own, len(KNOTS))
    curves = round((len(choices) + passed_over) * max(len(curved) / SEARCHED, 1))
    room, pairs = INTERACTION_COLUMNS, _pairs(audited, screening)
    for pair in pairs:
        count = max(pair[0].levels - 1, 1) * max(pair[1].levels - 1, 1)
        if count <= room:
            add("interaction", pair, count)
            room -= count
    searched = curves + sum(choice.kind == "interaction" for choice in choices)
    candidates = Candidates(
        audited.design, tuple(choices), searched, width + 1, *_fit_and_response(audited, screening)
    )
    return replace(candidates, transform=_transform(audited, candidates))


def _looks_straight(audited: AuditedFit, screening: Screening, variable: Variable) -> bool:
    """Whether the excerpt of large data shows that a spline in it is not worth its columns.

    A curve that explains 1% of the errors is ten times what chance gives there. But an excerpt
    can miss a long tail, and knows too little of rows that are mixed.
    """
    span = variable.range
    if not _excerpt_decides(audited) or span.reach > SHORT_TAILS or not (knots := _knots(span)):
        return False
    spline = np.empty((len(knots), len(screening.excerpt)))
    _natural(span.standardised(screening.drawn(variable)), span, knots, spline)
    return _adds_nothing(screening, variable, spline)


def _excerpt_decides(audited: AuditedFit) -> bool:
    return audited.regression.nobs >= 2 * ROWS and not audited.diagnostics.mixes_rows


def _adds_nothing(screening: Screening, variable: Variable, added: Matrix) -> bool:
    """Whether, in the excerpt, these columns explain the errors no better than a straight line."""
    excerpt, z = screening.excerpt, variable.range.standardised(screening.drawn(variable))
    columns = np.vstack([np.ones(len(z)), z, added, excerpt.e / excerpt.root])
    gram = (columns * excerpt.weight) @ columns.T
    floor = SPANNED * gram.diagonal()
    curve, line = (explained(gram, floor, range(count), -1) for count in (2 + len(added), 2))
    rest, df = gram[-1, -1] - line[0], len(excerpt) - 2
    return added_test(curve[0] - line[0], curve[1] - line[1], rest, df).p > STRAIGHT_P


def _fit_and_response(audited: AuditedFit, screening: Screening) -> tuple[Range, Range | None]:
    fitted, response, formula = screening.fitted, screening.response, audited.design.formula
    if not audited.has_constant:  # powers are then taken about zero
        size = float(np.hypot(fitted.sd, fitted.origin + fitted.mean))
        fitted = replace(fitted, mean=-fitted.origin, sd=size)
    plain = formula.response.kind == "name" and not formula.offsets and audited.has_constant
    loggable = plain and response.loggable and response.varies and not response.binary
    return fitted, response if loggable and audited.facts.keeps_rows else None


def _pairs(audited: AuditedFit, screening: Screening) -> list[tuple[Variable, Variable]]:
    """Interactions not yet in the model, those of the strongest main effects first."""
    solution = audited.regression.solution
    with np.errstate(all="ignore"):
        t = np.abs(solution.coef) / np.linalg.norm(solution.r_inverse, axis=1)
    if audited.focus:
        t[audited.judged] = 1e6 * np.nanmax(t[np.isfinite(t)])
    variables = [variable for variable in screening.variables if variable.levels <= CROSSED_LEVELS]
    strength = {variable: float(t[list(variable.positions)].max()) for variable in variables}
    strongest = most(variables, list(strength.values()), 2 * SEARCHED)
    present = {frozenset(term) for term in audited.terms}
    pairs = [p for p in combinations(strongest, 2) if frozenset(v.node for v in p) not in present]
    return sorted(pairs, key=lambda pair: -np.log(strength[pair[0]] * strength[pair[1]] + 1e-300))


def _transform(audited: AuditedFit, candidates: Candidates) -> Step | None:
    """The step that demeans or whitens the candidates. Finding it takes passes of its own."""
    diagnostics, facts = audited.diagnostics, audited.facts
    if not diagnostics.mixes_rows:
        return None
    sample, blank = audited.regression.sample.before_steps(), np.zeros(candidates.width)
    added = sample.then(
        partial(_holding, diagnostics, candidates),
        names=("",) * len(blank),
        shift=blank,
        rounding=blank,
    )
    if len(facts.error_lags):
        history = added.history(_weighted, len(facts.error_lags))
        return partial(_quasi_difference, history, facts.error_lags)
    if audited.estimate.effects:
        panel, _ = find_panel(sample.source, sample.selection, audited.design.formula)
        return absorb(added, panel)[0].blocks.steps[-1]
    index = getattr(audited.table, "index", None)
    return whiten(added, facts.error_covariance, index)[0].blocks.steps[-1]


def _holding(diagnostics: RowDiagnostics, candidates: Candidates, block: Block) -> Block:
    with np.errstate(all="ignore"):
        return block.holding(candidates.raw_columns(diagnostics.of(block)))


def _weighted(block: Block) -> Matrix:
    dense = block.dense
    return dense if block.precision is None else dense * np.sqrt(block.precision)[:, None]


def _quasi_difference(
    history: Callable[[Block], tuple[Indices, Matrix]], phi: Vector, block: Block
) -> Block:
    """A row without a full past is left at zero: any function of X gives a valid test."""
    clock, rows = history(block)
    order, whitened = len(phi), quasi_difference(rows, phi)
    whitened[:order] = 0
    whitened[order:] *= (clock[order:] - clock[:-order] == order)[:, None]
    whitened = whitened[-block.size :]
    if block.precision is not None:
        whitened /= np.sqrt(block.precision)[:, None]
    return block.holding(whitened)
