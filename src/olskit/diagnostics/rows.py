"""Values for each row of the fit's own data, and the geometry of its projection."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from olskit import limits
from olskit.design.block import Block
from olskit.design.evaluate import evaluate
from olskit.design.sample import Blocks
from olskit.diagnostics.influence import MEASURES, Influence
from olskit.errors import OlskitError, counted, warn
from olskit.solve.minimum_norm import shortest
from olskit.solve.regression import Regression
from olskit.solve.projector import Projector
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.results.context import Context
from olskit.models.estimate import Estimate
from olskit.results.tables import frame


def residuals(context: Context) -> Vector:
    projector = Projector.of(context.regression.solution)
    return context.plain.collect(projector.residuals, projector.exact)[1]


def fitted(context: Context) -> Vector:
    projector, design = Projector.of(context.regression.solution), context.plain.design

    def compute(block: Block) -> Vector:
        with np.errstate(all="ignore"):
            response = evaluate(design.formula.response, block.chunk, design.state)
        return block.of(response) - projector.residuals(block)

    return context.plain.collect(compute, projector.exact)[1]


def positions(context: Context) -> Indices:
    return context.plain.collect(lambda block: np.zeros((block.size, 0)))[0]


def leverage(context: Context) -> Vector:
    influence = Influence.of(context.regression, "Leverage")
    return context.regression.sample.collect(influence.leverage, influence.projector.exact)[1]


def press(context: Context) -> float:
    influence = Influence.of(context.regression, "PRESS")
    total = context.regression.sample.reduce(influence.press, influence.projector.exact)
    if np.isnan(total):
        warn("PRESS is undefined: a row of leverage 1 cannot be predicted from the others.")
    return total


def influence(estimate: Estimate, context: Context) -> Any:
    regression, names = context.regression, estimate.solution.names
    _check_size(regression, len(names) + len(MEASURES), "The influence table")
    influence = Influence.of(regression)
    at, values = regression.sample.collect(influence.measures, influence.projector.exact)
    if lost := int(np.isnan(values[:, : len(MEASURES)]).any(axis=1).sum()):
        warn(
            f"Influence is undefined for {counted(lost, 'row')}: it needs a leverage below 1, and "
            "some residual variation among the other rows."
        )
    labels = [*MEASURES, *(f"dfbetas[{name}]" for name in names)]
    columns = dict(zip(labels, values.T, strict=True))
    index = context.table.row_labels(at)
    return frame(columns if estimate.pandas else columns | {"row": at}, estimate.pandas, index)


def design_matrix(estimate: Estimate, context: Context) -> Matrix:
    design, solution = estimate.design, estimate.solution
    _check_size(context.regression, len(solution.names), "The design matrix")
    unshifted = replace(design, shift=None)
    sample = replace(context.plain, blocks=Blocks(unshifted, context.plain.selection))
    columns = solution.columns.copy()
    if design.constant_column is not None:
        columns[columns == 0] = design.constant_column
    return sample.collect(lambda block: block.densified().dense[:, columns])[1]


def pseudoinverse(estimate: Estimate, context: Context) -> Matrix:
    """(XᵀWX)⁻¹XᵀW. If columns are aliased, this is Moore and Penrose's: the shortest solution."""
    q, weight = _orthonormal(context.regression)
    solution = shortest(context.regression.sample, estimate.solution)
    return solution.r_inverse @ (q * weight[:, None]).T  # type: ignore[no-any-return]


def _orthonormal(regression: Regression) -> tuple[Matrix, Vector]:
    _check_size(regression, regression.solution.rank, "The basis")
    projector = Projector.of(regression.solution)
    values = regression.sample.collect(partial(_with_weight, projector), projector.exact)[1]
    return values[:, :-1], values[:, -1]


def _with_weight(projector: Projector, block: Block) -> Matrix:
    rows = projector.rotated(block)
    rows[:, -1] = 1 if block.weight is None else block.weight
    return rows


def _check_size(regression: Regression, width: int, what: str) -> None:
    rows = regression.nobs if regression.sample.selection.roles.freq is None else 0
    limits.check_dense(rows, width, what, "Work from a sample of the rows.")


@dataclass(frozen=True, repr=False)
class Projection:
    """P = X(XᵀWX)⁻¹XᵀW, which takes y to its fitted values. `P @ v` takes two passes."""

    context: Context

    __array_ufunc__ = None

    @cached_property
    def _rows(self) -> Indices:
        return positions(self.context)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._rows), len(self._rows)

    def __matmul__(self, other: Any) -> Matrix:
        return self._apply(other, transposed=False)

    def __rmatmul__(self, other: Any) -> Matrix:
        return self._apply(np.asarray(other).T, transposed=True).T

    def to_dense(self) -> Matrix:
        limits.check_dense(*self.shape, "The projection", "Use `P @ v`, or `leverage`.")
        self.context.verify()
        q, weight = _orthonormal(self.context.regression)
        return q @ (q * weight[:, None]).T  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"Projection onto {self.context.regression.solution.rank} dimensions"

    def _apply(self, other: Any, transposed: bool) -> Matrix:
        vectors, rows = np.asarray(other, np.float64), self._rows
        if vectors.ndim not in (1, 2) or len(vectors) != len(rows):
            raise OlskitError(
                f"The projection acts on {len(rows):,} values, one for each row used, but was "
                f"given shape {vectors.shape}."
            )
        self.context.verify()
        regression, columns = self.context.regression, vectors.reshape(len(rows), -1)
        projector = Projector.of(regression.solution)

        def basis(block: Block, weighted: bool) -> Matrix:
            both = _with_weight(projector, block)
            return both[:, :-1] * both[:, -1:] if weighted else both[:, :-1]

        def along(block: Block) -> Matrix:
            return basis(block, not transposed).T @ columns[rows.searchsorted(block.positions())]

        effects = regression.sample.reduce(along, projector.exact)
        result = regression.sample.collect(lambda b: basis(b, transposed) @ effects, projector.exact)
        return result[1].reshape(vectors.shape)
