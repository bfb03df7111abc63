"""The range of each column in the fit."""

from dataclasses import dataclass

import numpy as np

from olskit.design.block import Block
from olskit.design.design import Design
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector

# Limits are rounded outwards to this share of a standard deviation, so that they are no row's
# values. The nudge keeps round numbers, such as a balanced dummy's ±1, clear of a rounding edge.
STEP, NUDGE = 1 / 8, 0.0123
# A variance below this share of the mean square is rounding.
CONSTANT = 1e-12


@dataclass(frozen=True)
class Extremes:
    """The least and the greatest value of each column. It merges."""

    least: Vector
    greatest: Vector

    @classmethod
    def of(cls, block: Block) -> "Extremes":
        least, greatest = block.dense.min(axis=0), block.dense.max(axis=0)
        if block.at is None:
            return cls(least, greatest)
        whole = np.zeros((2, block.width))  # a column that is not dense is taken to hold a zero
        whole[:, block.at] = least, greatest
        for part in block.parts:
            if part.values is None:
                whole[1, part.columns] = 1
            else:
                _, columns, values = part.entries()
                np.minimum.at(whole[0], columns, values)
                np.maximum.at(whole[1], columns, values)
        return cls(*whole)

    def __add__(self, other: "Extremes") -> "Extremes":
        return Extremes(
            np.minimum(self.least, other.least), np.maximum(self.greatest, other.greatest)
        )


def repeats(block: Block) -> Vector:
    return np.ones(block.size) if block.freq is None else block.freq


#: What a pass gathers for `Ranges`: the count, the sums, the sums of squares and the extremes.
RangeSums = tuple[float, Vector, Vector, Extremes]


def range_sums(block: Block) -> RangeSums:
    freq = repeats(block)
    return block.count, block.sums(freq), block.sums(freq, 2), Extremes.of(block)


@dataclass(frozen=True)
class Ranges:
    """Of each column: its mean and standard deviation, and its limits in those units."""

    mean: Vector
    sd: Vector  # zero for a constant
    low: Vector
    high: Vector

    @classmethod
    def of(cls, sums: RangeSums) -> "Ranges":
        count, total, squares, extremes = sums
        mean = total / count
        variance = squares / count - mean**2
        sd = np.sqrt(np.where(variance > CONSTANT * squares / count, variance, 0))
        unit = STEP * np.where(sd > 0, sd, np.inf)
        low = np.floor((extremes.least - mean) / unit - NUDGE)
        high = np.ceil((extremes.greatest - mean) / unit + NUDGE)
        return cls(mean, sd, low * STEP, high * STEP)

    def __getitem__(self, at: slice | Indices) -> "Ranges":
        return Ranges(self.mean[at], self.sd[at], self.low[at], self.high[at])

    def standardise(self, values: Matrix) -> Matrix:
        return (values - self.mean) / np.where(self.sd > 0, self.sd, np.inf)  # type: ignore[no-any-return]


def regressor_mask(design: Design) -> Mask:
    """The columns of a block that a prediction is made from."""
    mask = np.zeros(design.width, bool)
    for run in (design.layout.exogenous, design.layout.endogenous):
        mask[run.start : run.stop] = True
    return mask
