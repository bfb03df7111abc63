"""A block as the audit sees it: whitened, orthonormal regressors and residuals in units of σ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from olskit.audit.study import Study
from olskit.data.source import merge_all
from olskit.design.block import Block
from olskit.design.groups import Groups
from olskit.design.sample import Blocks, Sample
from olskit.estimators.scores import Scores
from olskit.inference.leverage import LEVERAGE_ONE
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.products import cross, row_dots, scale_rows

S = TypeVar("S")

# Added to a block's width when it is cut into pieces. Shorter pieces would fit the cache, but
# lose more than that to the interpreter.
AUXILIARY_WIDTH = 20


@dataclass(frozen=True)
class Lens:
    """All that a worker needs to make `Rows`. It does not hold the sample."""

    scores: Scores
    sigma: float
    size: float  # of the constant column, so that Q·size is of order 1 whatever the weights
    original: Blocks | None  # if the regression's own columns are whitened or demeaned
    instrumented: bool
    looks_back: bool  # whitening needs the rows before, so blocks cannot be cut
    #: Absorbed effects: the largest factor, its levels' weights, and the others' mean leverage.
    effects: tuple[Groups, Vector, float] | None

    @classmethod
    def of(cls, study: Study) -> "Lens":
        regression, estimate = study.regression, study.estimate
        absorbed, effects = regression.absorbed, None
        if absorbed is not None:
            others = (absorbed.df - absorbed.rank([0])) / regression.nobs
            effects = absorbed.factors[0], absorbed.weights[0], others
        changed = absorbed is not None or estimate.method == "GLS"
        return cls(
            Scores.of(regression.solution),
            estimate.sigma,
            float(np.sqrt(regression.moments.gram.hi[0, 0])),
            replace(regression.sample.blocks, steps=()) if changed else None,
            estimate.instruments is not None,
            estimate.ar is not None,
            effects,
        )

    def pieces(self, block: Block) -> Iterator["Rows"]:
        raw = self.raw(block)
        if self.looks_back:
            yield Rows(self, block, raw)
            return
        width = block.width + AUXILIARY_WIDTH
        if raw is block:
            yield from (Rows(self, piece, piece) for piece in block.pieces(width=width))
        else:
            pairs = zip(block.pieces(width=width), raw.pieces(width=width), strict=True)
            yield from (Rows(self, *pair) for pair in pairs)

    def raw(self, block: Block) -> Block:
        """The same rows, before whitening or demeaning."""
        if self.original is None:
            return block
        raw = self.original.design.block(block.chunk, self.original.selection)[0]
        if raw.size == block.size:
            return raw
        assert block.kept is not None
        return raw[block.kept if raw.kept is None else np.searchsorted(raw.kept, block.kept)]

    def reduce(self, sample: Sample, summarise: Callable[["Rows"], S]) -> S:
        """One pass."""
        found: S = sample.reduce(partial(_summarise, self, summarise), self.scores.exact)
        return found


def _summarise(lens: Lens, summarise: Callable[["Rows"], Any], block: Block) -> Any:
    with np.errstate(all="ignore"):  # what is undefined comes out as NaN, and is reported so
        return merge_all(map(summarise, lens.pieces(block)))


class Rows:
    """Sums over these rows count each as often as `freq` says."""

    def __init__(self, lens: Lens, block: Block, raw: Block) -> None:
        self.lens, self.block, self.raw = lens, block, raw
        self.size, self.freq = block.size, block.freq
        self.root = None if block.precision is None else np.sqrt(block.precision)
        self.rotated = lens.scores.rotated(block)
        whitened = self.whiten(self.rotated)
        self.made: dict[object, Matrix] = {}  # columns that several summaries share
        self.q: Matrix = whitened[:, :-1]
        self.e: Vector = whitened[:, -1] / lens.sigma

    @property
    def count(self) -> Vector:
        return np.ones(self.size) if self.freq is None else self.freq

    def whiten(self, columns: Matrix) -> Matrix:
        return columns if self.root is None else scale_rows(columns, self.root)

    def counted(self, values: Matrix) -> Matrix:
        return values if self.freq is None else (values.T * self.freq).T

    def total(self, values: Any) -> Any:
        return values.sum(axis=0) if self.freq is None else self.freq @ values

    def cross(self, a: Matrix, b: Matrix) -> Matrix:
        return cross(self.counted(a), b)

    @cached_property
    def unwhitened(self) -> Matrix:
        """[Q, e] of the columns as the user knows them. In 2SLS, of their first-stage fits."""
        if self.raw is self.block or self.lens.instrumented:
            return self.rotated
        return self.lens.scores.rotated(self.raw)

    @cached_property
    def fitted(self) -> Vector:
        """Xb, less a constant. Absorbed effects are left out, since they hold the errors too."""
        block = self.block if self.lens.instrumented else self.raw
        return block.dense[:, -1] - self.unwhitened[:, -1]

    @cached_property
    def levels(self) -> Indices:
        """Of the largest absorbed factor."""
        if self.lens.effects is None:
            return np.zeros(self.size, np.int64)
        return self.block.of(self.lens.effects[0].codes(self.block.chunk))

    @cached_property
    def level_share(self) -> Vector:
        if self.lens.effects is None:
            return np.zeros(self.size)
        precision = 1.0 if self.block.precision is None else self.block.precision
        return precision / self.lens.effects[1].take(self.levels)

    @cached_property
    def free(self) -> Vector:
        """1 − leverage. With several absorbed factors it is an approximation."""
        free = 1 - row_dots(self.q, self.q)
        if self.lens.effects is None:
            return free
        free -= self.level_share
        free -= np.minimum(self.lens.effects[2], free / 2)
        return free


def usable(free: Vector) -> Vector:
    """1 − h as a divisor. A row of leverage 1 has no residual to speak of, and drops out."""
    return np.where(free > LEVERAGE_ONE, free, np.inf)
