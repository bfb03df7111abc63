"""The fit's own residuals, scaled to stand for the errors of rows that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.data.source import merge_all
from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.sample import Sample, Step
from olskit.inference.leverage import LEVERAGE_ONE, one_minus_leverage
from olskit.linalg.arrays import Matrix, Vector
from olskit.solve.projector import Projector

# Features are built for this many rows at a time, so that they stay in the cache.
PIECE_ROWS = 1 << 13
# Rows with less than this share of the average leverage lie in a crowd, such as a large level.
CROWDED = 0.25


@dataclass(frozen=True)
class Residuals:
    """Some rows of the fit, less any that fit themselves."""

    block: Block  # as a new row's would be: not demeaned, whitened or instrumented
    fit: Vector
    scaled: Vector  # √w·e, enlarged for leverage

    @property
    def weight(self) -> Vector | float:
        return 1.0 if self.block.precision is None else self.block.precision


@dataclass(frozen=True)
class Leverage:
    """w·‖z·basis‖², with the largest absorbed factor's share and the others' average."""

    basis: Matrix
    bread: Matrix | None  # basis·basisᵀ, which is quicker on a block that has codes
    level: Callable[[Block], Vector] | None = None
    others: float = 0.0
    #: What stands for a leverage of 1. The lasso keeps a column for a lone row because its error is
    #: large, so passing over such rows would cut off the tails.
    lone: float = 1.0
    #: No residual is enlarged for less than this. Without a row the lasso would keep other columns,
    #: which its own leverage does not show.
    least: float = 0.0

    def __call__(self, block: Block) -> Vector:
        if self.bread is not None and block.parts:
            squares = block.quadratic(self.bread)
        else:
            squares = np.square(block.times(self.basis)).sum(axis=1)
        own = squares if block.precision is None else squares * block.precision
        whole = own if self.level is None else own + self.level(block) + self.others
        return np.where(whole > 1 - LEVERAGE_ONE, self.lone, whole)


@dataclass(frozen=True)
class OwnPull:
    """With many columns a row's fit holds much of its own error, as no new row's can.

    Left in, that would pass for a pattern along the fit. It is taken out as in leaving the row out,
    but for two parts, whose removal would sort rows of equal fit by their errors: the constant's
    leverage, and that of a crowd.
    """

    constant: float  # the constant's leverage at a weight of 1
    average: float  # of the rest of the leverage

    def of(self, block: Block, leverage: Vector, left_out: Vector) -> Vector:
        own = leverage - self.constant * (1 if block.precision is None else block.precision)
        return np.where(own > CROWDED * self.average, own * left_out, 0)


@dataclass(frozen=True)
class Scaling:
    """The way from a block to its `Residuals`.

    The leave-one-out error is e/(1 − h), and its variance σ²/(1 − h) includes the error of the
    mean. Where an interval adds that error for each new row, it is taken out here, which leaves
    e/√(1 − h).
    """

    design: Design
    projector: Projector
    own: tuple[Step, ...]  # the steps that leave residuals in the response's own terms
    whitening: tuple[Step, ...]  # the later ones
    leverage: Leverage | float  # of each row, or their average
    pull: OwnPull | None
    includes_mean: bool  # whether the error of the mean stays in
    #: Sampling weights are no precisions. They count a row, as this many times its weight.
    rows_per_weight: float | None = None

    def over(self, sample: Sample, summarise: Callable[[Residuals], Any]) -> Any:
        """One pass over a sample that has no steps. None if every row fits itself."""
        return sample.reduce(partial(self._summarise, summarise), self.projector.exact)[0]

    def _summarise(self, summarise: Callable[[Residuals], Any], block: Block) -> tuple[Any]:
        response = self.design.response(block.chunk)
        residual, scaled = self._residuals(block)
        fit, known = block.of(response) - residual, ~np.isnan(scaled)
        if self.rows_per_weight is not None:
            assert block.weight is not None
            block = replace(block, precision=None, freq=block.weight * self.rows_per_weight)
        if not known.all():
            block, fit, scaled = block[np.flatnonzero(known)], fit[known], scaled[known]
        step = max(PIECE_ROWS, block.width)
        pieces = (slice(at, at + step) for at in range(0, block.size, step))
        return (merge_all(summarise(Residuals(block[at], fit[at], scaled[at])) for at in pieces),)

    def _residuals(self, block: Block) -> tuple[Vector, Vector]:
        if self.own or self.whitening:  # steps write in place
            low = None if block.low is None else block.low.copy(order="K")
            block = replace(block, cells=block.dense.copy(order="K"), low=low)
        for step in self.own:
            block = step(block)
        residual = whitened = self.projector.residuals(block)
        if self.whitening:
            for step in self.whitening:
                block = step(block)
            whitened = self.projector.residuals(block)
        if isinstance(self.leverage, Leverage):
            leverage = np.concatenate([self.leverage(piece) for piece in block.pieces()])
            kept = one_minus_leverage(np.maximum(leverage, self.leverage.least))
        else:
            leverage = np.array(self.leverage)
            kept = one_minus_leverage(leverage)
        precision = block.precision if self.rows_per_weight is None else None
        root = 1.0 if precision is None else np.sqrt(precision)
        if self.pull is not None:
            residual = residual + self.pull.of(block, leverage, residual / kept)
        return residual, root * whitened / kept ** (1 if self.includes_mean else 0.5)
