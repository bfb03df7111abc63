"""An orthonormal basis of some factors' dummies, once a larger factor is taken out of them.

The projection on all the dummies is that on the major factor, which is a mean in each level, plus
Q₂Q₂ᵀ. Here Q₂ = (D₂ − its means)·S^−½, and S is the cross-product of the centred minor dummies.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.design.sample import Sample
from olskit.linalg.arrays import Indices, Matrix, Sparse, Vector
from olskit.solve.absorbing.crosstab import Crosstab, reweighed

# Of a dummy's own weight: a combination with less than this left is redundant.
REDUNDANT = 1e-11


@dataclass(frozen=True)
class EffectBasis:
    major: Groups | None
    minors: tuple[Groups, ...]
    roots: list[Matrix]  # the rows of S^−½ for each minor factor's levels
    means: Sparse  # of each minor dummy, in each level of the major factor

    @classmethod
    def of(cls, sample: Sample, major: Groups | None, minors: Sequence[Groups]) -> "EffectBasis":
        factors = [*minors] if major is None else [major, *minors]
        sizes = [factor.count for factor in minors]
        gram, scale, means = _centred_gram(reweighed(sample, factors), sizes)
        values, vectors = np.linalg.eigh(gram)
        kept = values > REDUNDANT
        root = vectors[:, kept] / np.sqrt(values[kept]) * scale[:, None]
        return cls(major, tuple(minors), np.split(root, np.cumsum(sizes)[:-1]), means)

    @property
    def rank(self) -> int:
        return int(self.roots[0].shape[1])

    def rows(self, block: Block) -> Matrix:
        """The block's rows of Q₂, unweighted."""
        result = np.zeros((block.size, self.rank))
        for factor, root in zip(self.minors, self.roots, strict=True):
            result += root[block.of(factor.codes(block.chunk))]
        if self.major is not None:
            levels, at = np.unique(block.of(self.major.codes(block.chunk)), return_inverse=True)
            result -= (self.means[levels] @ np.vstack(self.roots))[at]
        return result


def minor_rank(codes: tuple[Indices, ...], sizes: Sequence[int]) -> int:
    """What the factors after the first, of these sizes, add to the rank of its dummies."""
    gram = _centred_gram(Crosstab(codes, None, None), sizes)[0]
    return int((np.linalg.eigvalsh(gram) > REDUNDANT).sum())


def _centred_gram(cells: Crosstab, sizes: Sequence[int]) -> tuple[Matrix, Vector, Sparse]:
    """S for dummies of length 1, what scales them so, and their means. The minors come last."""
    from scipy import sparse

    count, starts = len(cells.codes[0]), np.cumsum([0, *sizes])
    weight = np.ones(count) if cells.weight is None else cells.weight
    columns = (np.column_stack(cells.codes[-len(sizes) :]) + starts[:-1]).ravel()
    layout, shape = (columns, np.arange(count + 1) * len(sizes)), (count, starts[-1])
    dummies = sparse.csr_array((np.ones(len(columns)), *layout), shape)
    weighted = sparse.csr_array((np.repeat(weight, len(sizes)), *layout), shape)
    gram, means = (dummies.T @ weighted).toarray(), None
    scale = 1 / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    if len(cells.codes) > len(sizes):
        major = cells.codes[0]
        sums = sparse.csr_array((np.ones(count), (major, np.arange(count)))) @ weighted
        totals = np.bincount(major, weight)
        means = sparse.csr_array(sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ sums)
        gram -= (sums.T @ means).toarray()
    return gram * scale * scale[:, None], scale, means
