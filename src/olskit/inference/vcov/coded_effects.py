"""The absorbed effects' part of short clusters' leverage, from each row's levels.

A cluster's rows of Q₂ are M·D·R. Here D holds its whitened dummies, RRᵀ = S⁺, and M takes out the
major factor, all of whose levels lie within clusters. So Q₂Q₂ᵀ = M·(D·S⁺·Dᵀ)·M, and the middle is a
few entries of S⁺ for each pair of rows, however many levels there are.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.design.parts import multiply
from olskit.linalg.arrays import Indices, Matrix
from olskit.solve.effect_basis import EffectBasis, entries_of

# Looking up an entry of S⁺ takes as long as carrying this many entries of Q₂ through a pass.
LOOK_UP_COST = 2


def longest_coded(basis: EffectBasis) -> float:
    """The most rows at which a cluster is quicker by its levels than by its rows of Q₂."""
    return basis.rank / (LOOK_UP_COST * _entry_count(basis) ** 2)


def coded_rows(basis: EffectBasis, block: Block) -> list[Any]:
    """Each row's places in D and its values there, then the same for the major factor."""
    root = np.ones(block.size) if block.weight is None else np.sqrt(block.weight)
    minors, major = entries_of(basis.minors, block), []
    if basis.major is not None:
        own = entries_of([basis.major], block)
        major = [own[0][0], *(multiply(root, values) for _, values in own)]
    return [*(at for at, _ in minors), *(multiply(root, values) for _, values in minors), *major]


@dataclass(frozen=True)
class CodedEffects:
    """For clusters of one length. Their rows of Q₂ are mix·R[places]."""

    basis: EffectBasis
    places: Indices  # cluster × entry of D
    mix: Matrix  # cluster × row × entry of D

    @classmethod
    def of(cls, basis: EffectBasis, coded: Matrix) -> "CodedEffects":
        """From `coded_rows`, as cluster × row × column."""
        count, columns = _entry_count(basis), np.moveaxis(coded, 2, 0)
        places, values, major = columns[:count], columns[count : 2 * count], columns[2 * count :]
        within = np.eye(coded.shape[1])
        for column in major[1:]:  # the dummy and any trend, which are orthogonal
            products = (major[0, :, :, None] == major[0, :, None]) * column[:, None]
            squares = products @ column[:, :, None]
            products *= column[:, :, None] / np.where(squares > 0, squares, 1)
            within = within - products
        mix = np.concatenate([within * each[:, None] for each in values], axis=2)
        return cls(basis, np.hstack(list(places)).astype(np.intp), mix)

    @cached_property
    def hats(self) -> Matrix:
        inverse, places = self.basis.inverse, self.places
        middle = inverse.take(places[:, :, None] * len(inverse) + places[:, None])
        return self.mix @ middle @ np.ascontiguousarray(self.mix.mT)  # type: ignore[no-any-return]

    def columns(self) -> Matrix:
        return self.mix @ self.basis.root[self.places]


def _entry_count(basis: EffectBasis) -> int:
    return sum(2 if factor.trend else 1 for factor in basis.minors)
