"""A design of many columns that are mostly zeros, held in memory that grows with its non-zeros.

Centring would fill the zeros in. So the means are taken out of each product with the matrix, and
never out of the matrix itself.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from olskit import limits
from olskit.design.block import Block
from olskit.design.parts import Compressed
from olskit.design.sample import Moments, Sample, magnitude_error
from olskit.linalg.arrays import Indices, Matrix, Sparse, Vector
from olskit.models.penalised.standardised import CONSTANT_IN_FOLD, Standardised, penalised_columns
from olskit.solve.wide import held_blocks

# A mean this many standard deviations from zero would cost each product a digit. Such a column has
# next to no zeros, so shifting it fills little in.
FAR_MEAN = 4


@dataclass(frozen=True)
class Centred:
    """Z = (matrix − centre)·unit and the response y, with row weights W that add up to 1."""

    matrix: Sparse  # CSC
    weight: Vector
    response: Vector
    mean: Vector  # of each column of `matrix`
    centre: Vector  # that mean, if there is an intercept
    unit: Vector  # 1/scale
    curvature: Vector  # the diagonal of ZᵀWZ

    def times(self, slopes: Vector) -> Vector:
        """Z·slopes."""
        scaled = slopes * self.unit
        fit: Vector = self.matrix @ scaled
        fit -= self.centre @ scaled
        return fit

    def pull(self, residuals: Vector) -> Vector:
        """ZᵀW·residuals."""
        weighted = residuals * self.weight
        sums: Vector = self._transposed @ weighted
        sums -= self.centre * weighted.sum()
        sums *= self.unit
        return sums

    def residuals(self, slopes: Vector) -> Vector:
        return self.response - self.times(slopes)

    def among(self, at: Indices) -> "Centred":
        """The same rows, with only some columns."""
        each = self.mean[at], self.centre[at], self.unit[at], self.curvature[at]
        return Centred(self.matrix[:, at], self.weight, self.response, *each)

    @cached_property
    def correlation(self) -> Vector:
        """ZᵀWy."""
        return self.pull(self.response)

    @cached_property
    def squares(self) -> float:
        """yᵀWy."""
        return float(self.weight @ self.response**2)

    @cached_property
    def typical(self) -> float:
        """The median curvature of the columns that have any."""
        return float(np.median(self.curvature[self.unit > 0])) if self.unit.any() else 1.0

    @cached_property
    def _transposed(self) -> Sparse:
        return self.matrix.T


@dataclass(frozen=True)
class SparseRows:
    """All the rows of a sample, and those of its penalised columns that are not empty."""

    columns: Standardised  # all of them
    used: Indices  # the places among those of the columns of `matrix`
    matrix: Sparse  # CSC
    shift: Vector  # what has been subtracted from the user's values in each
    response: Vector
    weight: Vector
    moments: Moments  # the counts alone
    standardize: bool

    @classmethod
    def of(cls, sample: Sample, standardize: bool) -> tuple["SparseRows", Centred]:
        """The rows, and the problem that all of them pose."""
        at, intercept = penalised_columns(sample)
        blocks, moments = held_blocks(sample)
        weight = np.concatenate([np.ones(b.size) if b.weight is None else b.weight for b in blocks])
        response, total = np.concatenate([b.dense[:, -1] for b in blocks]), float(weight.sum())
        matrix, used = _without_empty(_by_column(blocks, at[:-1]))
        mean, variance = _mean_and_variance(matrix, weight / total)
        sizes = np.append(variance + mean**2, weight @ response**2 / total)
        odd = (sizes > limits.MAGNITUDE**2) | ((sizes > 0) & (sizes < limits.MAGNITUDE**-2))
        if odd.any():
            raise magnitude_error(sample.names[at[np.append(used, -1)[odd.argmax()]]])
        taken = np.zeros(len(used))
        if len(far := np.flatnonzero(mean**2 > FAR_MEAN**2 * variance)):
            matrix, taken[far] = _shifted(matrix, far, mean[far])
            mean, variance = _mean_and_variance(matrix, weight / total)
        columns = Standardised(sample, at, intercept, -sample.shift[at], np.ones(len(at)), total)
        shift = sample.shift[at[used]] + taken
        rows = cls(columns, used, matrix, shift, response, weight, moments, standardize)
        whole = rows._centred(weight / total, mean, variance)
        columns.scale[used] = 1 / np.where(whole.unit > 0, whole.unit, 1)
        if intercept:
            columns.mean[used], columns.mean[-1] = mean + taken, whole.weight @ response
        return rows, whole

    def weighted(self, weight: Vector) -> Centred:
        """The problem under other weights, centred and scaled afresh. A zero leaves a row out."""
        weight = weight / weight.sum()
        return self._centred(weight, *_mean_and_variance(self.matrix, weight))

    def in_full(self, slopes: Vector) -> Vector:
        """The slopes with zeros for the empty columns."""
        full = np.zeros(len(self.columns.columns) - 1)
        full[self.used] = slopes
        return full

    def _centred(self, weight: Vector, mean: Vector, variance: Vector) -> Centred:
        if self.columns.intercept:
            centre, level = mean, weight @ self.response
        else:
            centre, level = -self.shift, -self.columns.sample.shift[-1]
        variance = np.where(variance > CONSTANT_IN_FOLD * mean**2, variance, 0)
        squares = variance + (mean - centre) ** 2
        unit = 1.0 * (squares > 0)  # a column that is all zero once centred stays so exactly
        if self.standardize:
            unit /= np.sqrt(np.where(variance > 0, variance, 1))
        response = self.response - level
        return Centred(self.matrix, weight, response, mean, centre, unit, squares * unit**2)


def _by_column(blocks: list[Block], columns: Indices) -> Sparse:
    """Some columns of the blocks, as a CSC matrix of our own."""
    from scipy.sparse import csr_array, vstack

    def compressed(block: Block) -> Sparse:
        first = block.parts[0]
        if isinstance(first, Compressed) and len(first.columns) == len(columns):
            return first.matrix
        assert block.at is not None
        entries = [np.broadcast_arrays(*part.entries()) for part in block.parts]
        every = np.arange(block.size)
        dense = zip(block.at[1:-1], block.dense.T[1:-1], strict=True)
        entries += [np.broadcast_arrays(every, at, values) for at, values in dense]
        rows, at, values = map(np.concatenate, zip(*entries, strict=True))
        return csr_array((values, (rows, at)), (block.size, block.width))[:, columns]

    matrices = list(map(compressed, blocks))
    return (vstack(matrices) if len(matrices) > 1 else matrices[0]).tocsc()


def _without_empty(matrix: Sparse) -> tuple[Sparse, Indices]:
    used = np.flatnonzero(np.diff(matrix.indptr))
    starts = matrix.indptr[np.append(used, -1)]
    return type(matrix)((matrix.data, matrix.indices, starts), (matrix.shape[0], len(used))), used


def _mean_and_variance(matrix: Sparse, weight: Vector) -> tuple[Vector, Vector]:
    squared = type(matrix)((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
    mean = matrix.T @ weight
    return mean, np.maximum(squared.T @ weight - mean**2, 0)


def _shifted(matrix: Sparse, at: Indices, mean: Vector) -> tuple[Sparse, Vector]:
    """Some columns less their value nearest the mean, which leaves a constant exactly zero."""
    values: Matrix = matrix[:, at].toarray()
    nearest = values[np.abs(values - mean).argmin(axis=0), np.arange(len(at))]
    rows, counts = matrix.shape[0], np.zeros(matrix.shape[1] + 1, np.intp)
    counts[at + 1] = rows
    entries = np.repeat(nearest, rows), np.tile(np.arange(rows), len(at)), counts.cumsum()
    return matrix - type(matrix)(entries, matrix.shape), nearest
