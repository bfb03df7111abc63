"""The geometry of least squares: the hat matrix as an operator, and the pseudoinverse."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from olskit import limits
from olskit.design.block import Block
from olskit.diagnostics.rows import check_size, positions
from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.models.estimate import Estimate
from olskit.results.result import DataLink
from olskit.solve.minimum_norm import shortest
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression


def pseudoinverse(estimate: Estimate, link: DataLink) -> Matrix:
    """(XᵀWX)⁻¹XᵀW. If columns are aliased, this is Moore and Penrose's: the shortest solution."""
    q, weight = _orthonormal(link.regression)
    solution = shortest(link.regression.sample, estimate.solution)
    return solution.r_inverse @ (q * weight[:, None]).T  # type: ignore[no-any-return]


def _orthonormal(regression: Regression) -> tuple[Matrix, Vector]:
    check_size(regression, regression.solution.rank, "The basis")
    projector = Projector.of(regression.solution)
    values = regression.sample.collect(partial(_with_weight, projector), projector.exact)[1]
    return values[:, :-1], values[:, -1]


def _with_weight(projector: Projector, block: Block) -> Matrix:
    rows = projector.rotated(block)
    rows[:, -1] = 1 if block.weight is None else block.weight
    return rows


@dataclass(frozen=True, repr=False)
class Projection:
    """P = X(XᵀWX)⁻¹XᵀW, which takes y to its fitted values. `P @ v` takes two passes."""

    link: DataLink
    transposed: bool = False  # with weights, P is not symmetric

    __array_ufunc__ = None

    @cached_property
    def _rows(self) -> Indices:
        return positions(self.link)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._rows), len(self._rows)

    @property
    def T(self) -> "Projection":
        return replace(self, transposed=not self.transposed)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        return self.to_dense().astype(dtype or np.float64, copy=False)

    def __matmul__(self, other: Any) -> Matrix:
        return self._apply(other, self.transposed)

    def __rmatmul__(self, other: Any) -> Matrix:
        return self._apply(np.asarray(other).T, not self.transposed).T

    def __add__(self, other: Any) -> Matrix:
        return self.to_dense() + np.asarray(other, np.float64)

    def __sub__(self, other: Any) -> Matrix:
        return self.to_dense() - np.asarray(other, np.float64)

    def __rsub__(self, other: Any) -> Matrix:
        return np.asarray(-(self - other))

    def __mul__(self, other: Any) -> Matrix:
        return self.to_dense() * np.asarray(other, np.float64)

    __radd__, __rmul__ = __add__, __mul__

    def to_dense(self) -> Matrix:
        limits.check_dense(*self.shape, "The projection", "Use `P @ v`, or `leverage`.")
        self.link.verify()
        q, weight = _orthonormal(self.link.regression)
        dense: Matrix = q @ (q * weight[:, None]).T
        return dense.T if self.transposed else dense

    def __repr__(self) -> str:
        return f"Projection onto {self.link.regression.solution.rank} dimensions"

    def _apply(self, other: Any, transposed: bool) -> Matrix:
        vectors, rows = np.asarray(other, np.float64), self._rows
        if vectors.ndim not in (1, 2) or len(vectors) != len(rows):
            raise OlskitError(
                f"The projection acts on {len(rows):,} values, one for each row used, but was "
                f"given shape {vectors.shape}."
            )
        self.link.verify()
        regression, columns = self.link.regression, vectors.reshape(len(rows), -1)
        projector = Projector.of(regression.solution)

        def basis(block: Block, weighted: bool) -> Matrix:
            both = _with_weight(projector, block)
            return both[:, :-1] * both[:, -1:] if weighted else both[:, :-1]

        def along(block: Block) -> Matrix:
            return basis(block, not transposed).T @ columns[rows.searchsorted(block.positions())]

        effects = regression.sample.reduce(along, projector.exact)
        result = regression.sample.collect(
            lambda b: basis(b, transposed) @ effects, projector.exact
        )
        return result[1].reshape(vectors.shape)
