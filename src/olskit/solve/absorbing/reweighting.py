"""Absorbing again and again, under weights that change: one pass each time.

The columns are first relieved of the effects that the last weights gave them. What is left to take
out is then small, so it needs few iterations, and can be taken from the cross-products themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.memory.tables import MemorySource
from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.design.sample import Sample
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.loops import add_rows, subtract_rows
from olskit.solve.absorbing.crosstab import Crosstab
from olskit.solve.absorbing.demeaning import projection
from olskit.solve.absorbing.panel import Panel


@dataclass(frozen=True)
class LevelSums:
    """Each level's weighted sums of a block's columns, of which the first is its weight."""

    sums: list[Matrix]
    #: The rows' weights in order, if they are the panel's cells; else cells that hold their own.
    cells: Any = None

    def __add__(self, later: "LevelSums") -> "LevelSums":
        both = self.cells is not None and later.cells is not None
        cells = self.cells + later.cells if both else self.cells or later.cells
        return LevelSums(list(map(np.add, self.sums, later.sums)), cells)


@dataclass
class Adding:
    """Adds blocks to `LevelSums`, less the `known` effects of each column but the first."""

    factors: Sequence[Groups]
    known: list[Matrix] | None
    in_memory: bool

    @classmethod
    def to(cls, sample: Sample, panel: Panel, known: list[Matrix] | None) -> "Adding":
        levels, width = sum(factor.count for factor in panel.factors), len(sample.names)
        limits.check_dense(levels, width, "The effects", "Absorb the other large factors too.")
        return cls(panel.factors, known, isinstance(sample.source, MemorySource))

    def zeros(self, width: int) -> LevelSums:
        return LevelSums([np.zeros((factor.count, width)) for factor in self.factors])

    def add(self, total: LevelSums, block: Block) -> tuple[LevelSums, Block]:
        """The sums, which grow in place, and the block less the known effects."""
        block, weight = block.densified(), block.weight
        codes = tuple(block.of(factor.codes(block.chunk)) for factor in self.factors)
        for effects, levels in zip(self.known or (), codes, strict=False):
            subtract_rows(block.dense[:, 1:], effects, levels)
        for sums, levels in zip(total.sums, codes, strict=True):
            add_rows(sums, levels, block.dense, weight)
        if len(codes) == 1:
            return total, block
        cells = [weight] if self.in_memory else Crosstab(codes, block.freq, weight).compacted()
        return replace(total, cells=cells if total.cells is None else total.cells + cells), block


@dataclass(frozen=True)
class Within:
    gram: Matrix  # of the demeaned columns
    effects: list[Matrix]  # level × column, from column 1
    weights: list[Vector]
    explained: float  # the last column's sum of squares that the effects take


def within(
    panel: Panel, found: LevelSums, gram: Matrix, known: list[Matrix] | None, enough: float
) -> Within:
    """From the sums and cross-products of columns that lack the `known` effects already."""
    weights = [np.ascontiguousarray(sums[:, 0]) for sums in found.sums]
    sums = [np.ascontiguousarray(sums[:, 1:]) for sums in found.sums]
    if isinstance(found.cells, list):
        cells = replace(panel.cells, weight=np.concatenate(found.cells))
        project = projection(cells, weights, panel.patterns)
    else:
        project = projection(found.cells, weights)
    effects = project(sums, gram.diagonal()[1:], enough)
    taken = sum(total.T @ effect for total, effect in zip(sums, effects, strict=True))
    left = gram.copy()
    left[1:, 1:] -= (taken + np.transpose(taken)) / 2
    left[0, 1:] = left[1:, 0] = 0
    effects = effects if known is None else list(map(np.add, known, effects))
    effects = list(map(np.ascontiguousarray, effects))
    return Within(left, effects, weights, float(np.asarray(taken)[-1, -1]))
