"""The columns of a block that are not stored densely: factors as codes, and sparse matrices."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from olskit.linalg.arrays import Indices, Matrix, Sparse, Vector
from olskit.linalg.loops import group_sums
from olskit.linalg.sparse_gram import sparse_gram


@dataclass(frozen=True, slots=True)
class Indicators:
    """Row i holds `values[i]` (or 1) in column `columns[codes[i]]`.

    The code `len(columns)` marks a reference level: a row of zeros.
    """

    columns: Indices
    codes: Indices
    values: Vector | None = None

    def __getitem__(self, rows: slice | Indices) -> "Indicators":
        values = None if self.values is None else self.values[rows]
        return Indicators(self.columns, self.codes[rows], values)

    def scaled(self, factor: Vector | None) -> "Indicators":
        return Indicators(self.columns, self.codes, multiply(self.values, factor))

    def raised(self, power: int) -> "Indicators":
        return (
            self if power == 1 or self.values is None else replace(self, values=self.values**power)
        )

    def times(self, matrix: Matrix) -> Matrix:
        """self @ matrix, given the rows of `matrix` for our columns."""
        if len(self.codes) < len(matrix):  # too few rows to repay a copy of the matrix
            result = matrix.take(self.codes, axis=0, mode="clip").T
            result[..., self.codes == len(matrix)] = 0
        else:
            padded = np.concatenate([matrix, np.zeros((1, *matrix.shape[1:]))])
            result = np.ascontiguousarray(padded.T).take(self.codes, axis=-1)
        if self.values is not None:
            result *= self.values
        return result.T

    def sums(self, rows: Matrix) -> Matrix:
        """The sum of the rows of each column, whatever our values."""
        return group_sums(self.codes, rows, len(self.columns) + 1)[:-1]

    def cross_dense(self, dense: Matrix) -> Matrix:
        """selfᵀ dense."""
        return self.sums(dense if self.values is None else dense * self.values[:, None])

    def pair_sums(self, other: "Indicators", values: Vector | None) -> Matrix:
        """The sum of `values` (or the count) in each cell of a cross-tabulation."""
        height, width = len(self.columns) + 1, len(other.columns) + 1
        if self.codes is other.codes:
            return np.diag(np.bincount(self.codes, values, height)[:-1].astype(np.float64))
        cells = np.bincount(self.codes * width + other.codes, values, height * width)
        return cells.reshape(height, width)[:-1, :-1].astype(np.float64, copy=False)

    def cross(self, other: "Indicators", weight: Vector | None) -> Matrix:
        """selfᵀ diag(weight) other."""
        return self.pair_sums(other, multiply(multiply(self.values, other.values), weight))

    def squares(self, weight: Vector | None) -> Vector:
        """The diagonal of selfᵀ diag(weight) self, of which the rest is zero."""
        values = multiply(multiply(self.values, self.values), weight)
        return np.bincount(self.codes, values, len(self.columns) + 1)[:-1]

    def bilinear(self, matrix: Matrix, other: "Indicators") -> Vector:
        """The diagonal of self · matrix · otherᵀ, for a matrix over all the block's columns."""
        if other is self:  # a row has one level, so only the matrix's diagonal counts
            cells = np.append(matrix[self.columns, self.columns], 0).take(self.codes)
        else:
            padded = np.zeros((len(self.columns) + 1, len(other.columns) + 1))
            padded[:-1, :-1] = matrix[np.ix_(self.columns, other.columns)]
            cells = padded.take(self.codes * padded.shape[1] + other.codes)
        scale = multiply(self.values, other.values)
        return cells if scale is None else cells * scale

    def entries(self) -> tuple[Indices, Indices, Vector | float]:
        """The rows, the block's columns and the values of the entries that are not zero."""
        rows = np.flatnonzero(self.codes < len(self.columns))
        values = 1.0 if self.values is None else self.values[rows]
        return rows, self.columns[self.codes[rows]], values


@dataclass(frozen=True, slots=True)
class Compressed:
    """A CSR matrix. It has the methods of `Indicators`, and is the only part of its block."""

    columns: Indices
    matrix: Sparse

    @property
    def values(self) -> Vector:
        return self.matrix.data  # type: ignore[no-any-return]

    def __getitem__(self, rows: slice | Indices) -> "Compressed":
        return Compressed(self.columns, self.matrix[rows])

    def scaled(self, factor: Vector | None) -> "Compressed":
        if factor is None:
            return self
        matrix = self.matrix
        data = matrix.data * np.repeat(factor, np.diff(matrix.indptr))
        return Compressed(
            self.columns, type(matrix)((data, matrix.indices, matrix.indptr), matrix.shape)
        )

    def raised(self, power: int) -> "Compressed":
        return self if power == 1 else Compressed(self.columns, self.matrix.power(power))

    def times(self, matrix: Matrix) -> Matrix:
        return self.matrix @ matrix  # type: ignore[no-any-return]

    def cross_dense(self, dense: Matrix) -> Matrix:
        return self.matrix.T @ dense  # type: ignore[no-any-return]

    def cross(self, other: "Compressed", weight: Vector | None) -> Matrix:
        return sparse_gram(self.matrix, other.scaled(weight).values)

    def bilinear(self, matrix: Matrix, other: "Compressed") -> Vector:
        result = np.empty(self.matrix.shape[0])
        matrix = np.ascontiguousarray(matrix[np.ix_(self.columns, other.columns)])
        step = max(1, (1 << 17) // len(matrix))  # keeps the dense product in cache
        for at in range(0, len(result), step):
            rows = self.matrix[at : at + step]
            owner = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
            products = (rows @ matrix)[owner, rows.indices] * rows.data
            result[at : at + step] = np.bincount(owner, products, rows.shape[0])
        return result

    def entries(self) -> tuple[Indices, Indices, Vector]:
        rows = np.repeat(np.arange(self.matrix.shape[0]), np.diff(self.matrix.indptr))
        return rows, self.columns[self.matrix.indices], self.matrix.data


Part: TypeAlias = Indicators | Compressed


def multiply(a: Vector | None, b: Vector | None) -> Vector | None:
    """a · b, where None stands for 1."""
    if a is None or b is None:
        return b if a is None else a
    return a * b
