"""An orthonormal basis of some factors' columns, once a larger factor is taken out of them.

The projection on all the columns is that on the major factor, which is a mean or a line in each
level, plus Q₂Q₂ᵀ. Here Q₂ = (D₂ − its means)·S^−½, and S is the cross-product of the centred D₂.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.design.sample import Sample
from olskit.linalg.arrays import Indices, Matrix, Sparse, Vector
from olskit.solve.absorbing.trends import Entries, entries, reciprocal

# Of a dummy's own weight: a combination with less than this left is redundant.
REDUNDANT = 1e-11
MOST_LEVELS = 5000  # of the smaller factors together: their eigenvectors take about half a minute


@dataclass(frozen=True)
class EffectBasis:
    major: Groups | None
    minors: tuple[Groups, ...]
    root: Matrix  # S^−½
    means: Sparse  # the coefficients of each minor column on the major factor's
    redundant: Vector  # a combination of minor columns, at random among those that add nothing

    @classmethod
    def of(cls, sample: Sample, major: Groups | None, minors: Sequence[Groups]) -> "EffectBasis":
        gram, scale, means = _centred_gram(*sample.reduce(partial(_block_products, major, minors)))
        values, vectors = np.linalg.eigh(gram)
        kept = values > REDUNDANT
        root = vectors[:, kept] / np.sqrt(values[kept]) * scale[:, None]
        mixture = np.random.default_rng(0).normal(size=np.count_nonzero(~kept))
        return cls(major, tuple(minors), root, means, vectors[:, ~kept] @ mixture * scale)

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    def rows(self, block: Block) -> Matrix:
        """The block's rows of Q₂, unweighted."""
        result: Matrix = columns_of(self.minors, block) @ self.root
        if self.major is not None:
            own = columns_of([self.major], block)
            met = np.unique(own.indices)
            result -= own[:, met] @ (self.means[met] @ self.root)
        return result

    def project(self, weights: Vector, sums: list[Matrix], *_: object) -> list[Matrix]:
        """Each factor's effects, from each column's weighted sums. `weights` are the major's."""
        minor = self.root @ (self.root.T @ (np.vstack(sums[1:]) - self.means.T @ sums[0]))
        return self._by_factor(sums[0] * reciprocal(weights)[:, None], minor)

    @property
    def null(self) -> list[Vector]:
        """Each factor's part of some effects that add up to zero in every row."""
        return self._by_factor(np.zeros(self.means.shape[0]), self.redundant)

    def _by_factor(self, major: Matrix, minor: Matrix) -> list[Matrix]:
        ends = np.cumsum([factor.width for factor in self.minors])
        return [major - self.means @ minor, *np.split(minor, ends[:-1])]


def columns_of(factors: Sequence[Groups], block: Block) -> Sparse:
    """The block's rows of the factors' dummies and trends."""
    found = [entries(factor, block.chunk, block.kept) for factor in factors]
    return _sparse(found, [factor.width for factor in factors])


def minor_rank(codes: tuple[Indices, ...], sizes: Sequence[int]) -> int:
    """What the factors after the first, of these sizes, add to the rank of its dummies."""
    major = _sparse([[(codes[0], None)]], [codes[0].max() + 1])
    minors = _sparse([[(each, None)] for each in codes[1:]], sizes)
    gram = _centred_gram(*_products(major, minors, None))[0]
    return int((np.linalg.eigvalsh(gram) > REDUNDANT).sum())


def _sparse(factors: Sequence[list[Entries]], widths: Sequence[int]) -> Sparse:
    from scipy import sparse

    starts, count = np.cumsum([0, *widths]), len(factors[0][0][0])
    at = [codes + starts[j] for j, factor in enumerate(factors) for codes, _ in factor]
    values = [np.ones(count) if v is None else v for factor in factors for _, v in factor]
    layout = np.column_stack(at).ravel(), np.arange(count + 1) * len(at)
    return sparse.csr_array((np.column_stack(values).ravel(), *layout), (count, starts[-1]))


def _block_products(
    major: Groups | None, minors: Sequence[Groups], block: Block
) -> tuple[Sparse, Sparse, Vector | None]:
    own = None if major is None else columns_of([major], block)
    return _products(own, columns_of(minors, block), block.weight)


def _products(
    major: Sparse, minors: Sparse, weight: Vector | None
) -> tuple[Sparse, Sparse, Vector | None]:
    """D₂ᵀWD₂, D₁ᵀWD₂ and the diagonal D₁ᵀWD₁."""
    from scipy import sparse

    weight = np.ones(minors.shape[0]) if weight is None else weight
    weighted = sparse.diags_array(weight) @ minors
    if major is None:
        return minors.T @ weighted, None, None
    return minors.T @ weighted, major.T @ weighted, weight @ major.power(2)


def _centred_gram(
    own: Sparse, crossed: Sparse, weights: Vector | None
) -> tuple[Matrix, Vector, Sparse]:
    """S for columns of length 1, what scales them so, and their means."""
    from scipy import sparse

    gram, means = own.toarray(), None
    scale = 1 / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    if weights is not None:
        means = sparse.csr_array(sparse.diags_array(reciprocal(weights)) @ crossed)
        gram -= (crossed.T @ means).toarray()
    return gram * scale * scale[:, None], scale, means
