"""An orthonormal basis of some factors' columns, once a larger factor is taken out of them.

The projection on all the columns is that on the major factor, which is a mean or a line in each
level, plus Q₂Q₂ᵀ. Here Q₂ = (D₂ − its means)·R, where RRᵀ is the pseudo-inverse of S, the
cross-product of the centred D₂.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import product
from operator import iadd
from typing import Any

import numpy as np
from scipy.linalg import lapack

from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.design.parts import multiply
from olskit.design.sample import Sample
from olskit.linalg.arrays import Matrix, Sparse, Vector
from olskit.solve.absorbing.crosstab import as_array, cross_tabulate, fits_densely
from olskit.solve.absorbing.schur import REDUNDANT
from olskit.solve.absorbing.trends import Entries, entries, reciprocal

MOST_LEVELS = 5000  # of the smaller factors together: a dense matrix of them takes 200 MB


@dataclass(frozen=True)
class EffectBasis:
    major: Groups | None
    minors: tuple[Groups, ...]
    root: Matrix  # R
    means: Any  # dense or sparse: the coefficients of each minor column on the major factor's
    redundant: Matrix  # the combinations of minor columns that add nothing

    @classmethod
    def of(cls, sample: Sample, major: Groups | None, minors: Sequence[Groups]) -> "EffectBasis":
        own, crossed, weights = sample.reduce(partial(_products, major, minors))
        gram, means = as_array(own), None
        scale = 1 / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        if major is not None:
            means = crossed * reciprocal(weights)[:, None]
            means = means if isinstance(means, np.ndarray) else means.tocsr()
            gram -= as_array(crossed.T @ means)
        gram *= scale
        gram *= scale[:, None]
        root, null = _inverse_root(gram)
        root *= scale[:, None]
        return cls(major, tuple(minors), root, means, null * scale[:, None])

    @cached_property
    def inverse(self) -> Matrix:
        return self.root @ self.root.T

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    def rows(self, block: Block) -> Matrix:
        """The block's rows of Q₂, unweighted."""
        result = _times(entries_of(self.minors, block), self.root)
        if self.major is not None:
            own = entries_of([self.major], block)
            met = np.zeros(self.major.width, bool)
            for codes, _ in own:
                met[codes] = True
            places, means = np.cumsum(met) - 1, self.means[np.flatnonzero(met)] @ self.root
            result -= _times([(places[codes], values) for codes, values in own], means)
        return result

    def project(self, weights: Vector, sums: list[Matrix], *_: object) -> list[Matrix]:
        """Each factor's effects, from each column's weighted sums. `weights` are the major's."""
        minor = self.root @ (self.root.T @ (np.vstack(sums[1:]) - self.means.T @ sums[0]))
        return self._by_factor(sums[0] * reciprocal(weights)[:, None], minor)

    @property
    def null(self) -> list[Vector]:
        """Each factor's part of some effects, taken at random, that add up to zero in every row."""
        mixture = np.random.default_rng(0).normal(size=self.redundant.shape[1])
        return self._by_factor(np.zeros(self.means.shape[0]), self.redundant @ mixture)

    def _by_factor(self, major: Matrix, minor: Matrix) -> list[Matrix]:
        ends = np.cumsum([factor.width for factor in self.minors])
        return [major - self.means @ minor, *np.split(minor, ends[:-1])]


def entries_of(factors: Sequence[Groups], block: Block) -> list[Entries]:
    """The block's entries in the factors' dummies and trends, which stand side by side."""
    found, start = [], 0
    for factor in factors:
        found += [(start + codes, v) for codes, v in entries(factor, block.chunk, block.kept)]
        start += factor.width
    return found


def dummies_of(factors: Sequence[Groups], block: Block) -> Sparse:
    """The block's rows of the factors' dummies and trends."""
    from scipy import sparse

    found, width = entries_of(factors, block), sum(factor.width for factor in factors)
    values = np.column_stack([np.ones(block.size) if v is None else v for _, v in found]).ravel()
    at = np.column_stack([codes for codes, _ in found]).ravel()
    starts = np.arange(block.size + 1) * len(found)
    return sparse.csr_array((values, at, starts), (block.size, width))


def _times(found: list[Entries], matrix: Matrix) -> Matrix:
    """The rows that have these entries, times a matrix."""
    terms = (matrix.take(at, axis=0) if v is None else matrix[at] * v[:, None] for at, v in found)
    return reduce(iadd, terms)


def _products(major: Groups | None, minors: Sequence[Groups], block: Block) -> tuple[Any, Any, Any]:
    """D₂ᵀWD₂, D₁ᵀWD₂ and the diagonal D₁ᵀWD₁."""
    right, width, weight = entries_of(minors, block), sum(f.width for f in minors), block.weight

    def crossed(left: list[Entries], height: int) -> Any:
        pairs = list(product(left, right))
        rows, columns = (np.concatenate([pair[side][0] for pair in pairs]) for side in (0, 1))
        even = np.ones(block.size) if weight is None else weight
        values = np.concatenate([multiply(even, multiply(a, b)) for (_, a), (_, b) in pairs])
        dense = fits_densely((height, width), 0)  # the same in every block
        table = cross_tabulate(rows, columns, values, (height, width), dense)
        if not dense:
            table.sum_duplicates()
        return table

    if major is None:
        return crossed(right, width), None, None
    own = entries_of([major], block)
    squares = (np.bincount(at, multiply(weight, multiply(v, v)), major.width) for at, v in own)
    return crossed(right, width), crossed(own, major.width), sum(squares)


def _inverse_root(gram: Matrix) -> tuple[Matrix, Matrix]:
    """R with RRᵀ = gram⁺, and an orthonormal basis of the null space, by pivoted Cholesky.

    A pivot is up to `size` times the eigenvalue that it stands for.
    """
    size = len(gram)
    least = REDUNDANT * size
    factor, order, rank, _ = lapack.dpstrf(gram.T, least, overwrite_a=True)
    rank *= bool(rank and factor[0, 0] ** 2 > least)  # LAPACK accepts any positive first pivot
    kept, lost = order[:rank] - 1, order[rank:] - 1
    root, null = np.zeros((size, rank)), np.zeros((size, size - rank))
    if rank:
        root[kept] = np.triu(lapack.dtrtri(factor[:rank, :rank])[0])
    null[lost] = np.eye(size - rank)
    null = np.linalg.qr(null - root @ factor[:rank, rank:])[0]
    root -= null @ (null.T @ root)
    return root, null
