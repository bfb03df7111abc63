"""Feasible WLS: regress log e² on a variance formula, and weight by 1/exp of what that fits.

A formula that suits most rows can be wildly wrong for a few far ones: a parabola turns down, and
gives the noisiest rows of all the most weight. So the far rows' variances are bounded by what
their own residuals show. With no far rows, this is the textbook's estimator.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.design.building import learn_sample
from olskit.design.design import Design
from olskit.design.parts import multiply
from olskit.design.sample import Sample
from olskit.design.selection import Selection, UsedRows
from olskit.errors import OlskitError, counted
from olskit.formula.slips import refuse_slips
from olskit.formula.terms import Formula, constants_in, mentioned, parse
from olskit.inference.linearised import Linearised
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.products import row_dots
from olskit.models.estimate import Estimate, Feature, Fitted, Phrase
from olskit.models.gaussian import PROJECTED, Projected, total_squares
from olskit.models.problem import Problem
from olskit.models.records import declare, require_shape
from olskit.solve.least_squares import solve
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression, regress

# A residual this far below the typical one is a row that its own dummy fits. It says nothing of
# the variance, and its logarithm would swamp the others.
FITTED_EXACTLY = 1e-9
# A row is far if its leverage in the variance regression is this many times the average. For one
# column, that is seven standard deviations from its mean.
FAR_LEVERAGE = 25
# A far row's log variance may exceed the far rows' average by this much: a factor of 10,000.
HEADROOM = float(np.log(1e4))


@dataclass(frozen=True)
class FarRows:
    """The rows with ‖block·basis‖² above 1, and the bounds on their log variance."""

    basis: Matrix
    count: float = 0.0  # in the fit
    low: float = -np.inf
    high: float = np.inf

    def among(self, block: Block) -> Mask:
        q = block.times(self.basis)
        return row_dots(q, q) > 1


@dataclass(frozen=True)
class VarianceModel:
    """log Var(y) is, up to a constant, a block of `design` times `slopes`."""

    design: Design
    slopes: Vector
    coef: dict[str, float]
    far: FarRows | None = None

    def precision(self, block: Block) -> Vector:
        logs = block.times(self.slopes)
        if far := self.far:
            logs = np.where(far.among(block), logs.clip(far.low, far.high), logs)
        return np.exp(-logs)


@dataclass(frozen=True, eq=False)
class FeasibleDetails(Projected):
    supports = PROJECTED | {Feature.PROJECTION}
    estimates_weights = True

    variance: VarianceModel

    def likelihood(self, estimate: Estimate) -> tuple[float, float, float]:
        loglik, parameters, rows = super().likelihood(estimate)
        return loglik, parameters + len(self.variance.coef), rows

    def extras(self, estimate: Estimate) -> dict[str, Any]:
        return {"variance_coef": dict(self.variance.coef)}

    def facts(self, estimate: Estimate) -> dict[str, Phrase]:
        phrase: Phrase = ("constant",)
        for name, slope in self.variance.coef.items():
            phrase += (" - " if slope < 0 else " + ", abs(slope), f" {name}")
        return {"Log variance": phrase}

    def remarks(self, estimate: Estimate) -> list[str]:
        notes = super().remarks(estimate)
        if far := self.variance.far:
            notes.append(
                "Where the variance formula's columns lie far from the rest "
                f"({counted(far.count, 'row')}), the weights are bounded by those rows' residuals."
            )
        return notes

    @property
    def designs(self) -> tuple[Design, ...]:
        return (self.variance.design,)

    def precision(self, block: Block, selection: Selection, unseen: str) -> Vector:
        rows = self.variance.design.block(block.chunk, selection, unseen=unseen)[0]
        modelled = np.full(block.chunk.size, np.nan)
        modelled[slice(None) if rows.kept is None else rows.kept] = self.variance.precision(rows)
        return block.of(modelled)


def variance_of(estimate: Estimate) -> VarianceModel | None:
    return estimate.details.variance if isinstance(estimate.details, FeasibleDetails) else None


def fit_feasible(problem: Problem, terms: str) -> Fitted:
    formula = _variance_formula(problem, terms)
    plain, _ = problem.sample(formula)
    variance = learn_sample(formula, plain.source, plain.selection, plain.timeline)
    weighted, model = reweight(regress(plain, problem.solver), variance)
    regression = regress(weighted, problem.solver)
    details = FeasibleDetails("Feasible WLS", total_squares(regression), model)
    return Fitted(details, Linearised.of(regression), plain)


def variance_columns(terms: str) -> tuple[str, ...]:
    return mentioned(f"`<variance>` ~ {_bare(terms)}")[1:]


def _bare(terms: str) -> str:
    return terms.strip().removeprefix("~")


def _variance_formula(problem: Problem, terms: str) -> Formula:
    """It always has an intercept. Its response is the fit's, which `.` then leaves out."""
    response = problem.formula.response.text
    text = f"{response} ~ {_bare(terms)}"
    given = parse(text, problem.columns, constants_in(mentioned(text), problem.table.has))
    refuse_slips(given, problem.table.names)
    if given.absorbed or given.instruments or given.offsets:
        raise OlskitError('variance= takes plain terms, such as "log(income) + region".')
    return parse(f"{response} ~ 1 + {_bare(terms)} + 1", given.dot, given.constants)


def reweight(first: Regression, variance: Sample) -> tuple[Sample, VarianceModel]:
    """`variance` is the variance formula's sample over the same rows."""
    if not first.solution.rss or first.df_resid <= 0:
        raise OlskitError("The model fits every row exactly, so there is no variance to model.")
    typical = first.solution.rss / first.nobs
    design, selection = variance.design, variance.selection
    step = partial(_log_squares, Projector.of(first.solution), typical, design, selection)
    shift = np.append(variance.shift[:-1], 0)
    logs = replace(variance, blocks=replace(first.sample.blocks, steps=(step,)), shift=shift)
    solution = solve(logs, [0, *design.layout.exogenous])[0]
    slopes = -solution.residual.hi
    slopes[-1] = 0
    # Scaled so that a row of typical variance has a weight near 1.
    sums = logs.moments().gram.hi[0]
    slopes[0] -= slopes @ sums / sums[0]
    pairs = zip(solution.names[1:], solution.coef[1:].tolist(), strict=True)
    coef = {name: value for name, value in pairs if name not in solution.aliased}
    far = FarRows(solution.basis.hi * np.sqrt(sums[0] / (FAR_LEVERAGE * solution.rank)))
    count, total = logs.reduce(partial(_far_sums, far))
    model = VarianceModel(design, slopes, coef)
    if count:
        low = float(total / count - sums[-1] / sums[0])
        model = replace(model, far=FarRows(far.basis, count, low, max(low, 0) + HEADROOM))
    return first.sample.then(partial(_weighted, model, selection)), model


def _far_sums(far: FarRows, block: Block) -> tuple[float, float]:
    """The number of far rows, and the sum of their log squared residuals."""
    counts = far.among(block) * (1.0 if block.freq is None else block.freq)
    return float(counts.sum()), float(counts @ block.dense[:, -1])


def _variance_block(design: Design, selection: Selection, block: Block) -> Block:
    return design.block(block.chunk, selection, rows=UsedRows(block.kept, {}, None, block.freq))[0]


def _log_squares(
    projector: Projector, typical: float, design: Design, selection: Selection, block: Block
) -> Block:
    squares = projector.residuals(block) ** 2 / typical
    squares = squares if block.precision is None else squares * block.precision
    useful = squares > FITTED_EXACTLY**2
    result = _variance_block(design, selection, block)
    result.dense[:, -1] = np.log(np.where(useful, squares, 1))
    return result if useful.all() else result[np.flatnonzero(useful)]


def _weighted(model: VarianceModel, selection: Selection, block: Block) -> Block:
    precision = model.precision(_variance_block(model.design, selection, block))
    return replace(block, precision=multiply(block.precision, precision))


def _check_saved(variance: VarianceModel) -> None:
    require_shape(variance.slopes, variance.design.width)
    if far := variance.far:
        require_shape(far.basis, variance.design.width, far.basis.shape[-1])


declare(FeasibleDetails, "gls_feasible", "method tss variance")
declare(VarianceModel, "variance_model", "design slopes coef far", check=_check_saved)
declare(FarRows, "far_rows", "basis count low high")
