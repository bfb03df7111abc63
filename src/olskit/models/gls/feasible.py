"""Feasible WLS: regress log e² on a variance formula, and weight by 1/exp of what that fits."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.parts import multiply
from olskit.design.sample import Sample
from olskit.design.selection import UsedRows, Selection
from olskit.errors import OlskitError
from olskit.solve.least_squares import solve
from olskit.solve.regression import Regression
from olskit.solve.projector import Projector
from olskit.linalg.arrays import Vector

# A residual this far below the typical one is a row that its own dummy fits. It says nothing of
# the variance, and its logarithm would swamp the others.
FITTED_EXACTLY = 1e-9


@dataclass(frozen=True)
class VarianceModel:
    """log Var(y) is, up to a constant, a block of `design` times `slopes`."""

    design: Design
    slopes: Vector
    coef: dict[str, float]

    def precision(self, block: Block) -> Vector:
        return np.exp(-block.times(self.slopes))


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
    model = VarianceModel(design, slopes, coef)
    return first.sample.then(partial(_weighted, model, selection)), model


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
