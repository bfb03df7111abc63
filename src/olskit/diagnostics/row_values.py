"""A block's residuals, fitted values and leverage, as the audit and the plots both read them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np

from olskit.data.source import merge, merge_all
from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.evaluate import evaluate
from olskit.design.learned.groups import Groups
from olskit.design.sample import Sample, Step
from olskit.diagnostics.influence import Influence, cooks_distance, standardised_residuals
from olskit.inference.leverage import LEVERAGE_ONE, trend_basis
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.products import cross, scale_rows
from olskit.solve.projector import Projector

S = TypeVar("S")

# Added to a block's width when it is cut into pieces. Shorter pieces would fit the cache, but
# lose more than that to the interpreter.
AUXILIARY_WIDTH = 20


@dataclass(frozen=True)
class Sums:
    """A summary of some rows, in named fields that merge one by one."""

    def __add__(self, later: Self) -> Self:
        names = [field.name for field in fields(self)]
        return type(self)(*(merge(getattr(self, name), getattr(later, name)) for name in names))


@dataclass(frozen=True)
class RowDiagnostics:
    """What turns a raw block into `RowValues`. It holds no data, so it can go to other machines."""

    design: Design
    projector: Projector
    influence: Influence | None  # without it, every leverage is taken as 0
    sigma: float
    size: float  # of the constant column, so that Q·size is of order 1 whatever the weights
    factor: Groups | None  # the largest that is absorbed
    demeaning: tuple[Step, ...]
    whitening: tuple[Step, ...]  # or, in 2SLS, the change to first-stage fitted values
    mixes_rows: bool  # a solved row is a combination of raw ones
    instrumented: bool
    with_q: bool  # Q is dense even where the columns are not, so it is made only on request
    #: Where the response is not the fit plus an error, what gives a raw block's linear predictor,
    #: which stands for its fitted values; and, if it has any, its quantile residuals.
    linear: Callable[[Block], Vector] | None = None
    normal_scores: Callable[[Block], Vector] | None = None

    def of(self, raw: Block) -> "RowValues":
        plain = _after(self.demeaning, raw)
        return RowValues(self, raw, plain, _after(self.whitening, plain))

    def pieces(self, raw: Block) -> Iterator["RowValues"]:
        """As `of`, in pieces that leave room in the cache for further columns."""
        plain = _after(self.demeaning, raw)
        stages = raw, plain, _after(self.whitening, plain)
        if self.mixes_rows and self.whitening:  # which needs the rows before, and cannot be cut
            return iter([RowValues(self, *stages)])
        cut = (block.pieces(width=raw.width + AUXILIARY_WIDTH) for block in stages)
        return map(partial(RowValues, self), *cut)

    def reduce(self, raw: Sample, summarise: Callable[["RowValues"], S]) -> S:
        """One pass."""
        found: S = raw.reduce(partial(self._summarise, summarise), self.projector.exact)
        return found

    def _summarise(self, summarise: Callable[["RowValues"], Any], raw: Block) -> Any:
        with np.errstate(all="ignore"):  # what is undefined comes out as NaN, and is reported so
            return merge_all(map(summarise, self.pieces(raw)))


def _after(steps: tuple[Step, ...], block: Block) -> Block:
    if steps:  # which may work in place
        block = replace(block, cells=block.dense.copy(order="K"))
    for step in steps:
        block = step(block)
    return block


class RowValues:
    """One block: `raw`, demeaned (`plain`), and as `solved`. Sums count a row `freq` times."""

    def __init__(self, diagnostics: RowDiagnostics, raw: Block, plain: Block, solved: Block):
        self.diagnostics, self.raw, self.plain, self.solved = diagnostics, raw, plain, solved
        self.size, self.freq, projector = raw.size, raw.freq, diagnostics.projector
        self.root = None if solved.precision is None else np.sqrt(solved.precision)
        self.rotated = (
            projector.rotated(solved)
            if diagnostics.with_q
            else projector.residuals(solved)[:, None]
        )
        weighted = self.rotated if self.root is None else scale_rows(self.rotated, self.root)
        self.q: Matrix = weighted[:, :-1]
        #: The residuals, uncorrelated and of one variance if the model is right; and in units of σ.
        self.whitened: Vector = weighted[:, -1]
        self.e: Vector = self.whitened / (diagnostics.sigma or np.nan)
        self.made: dict[object, Matrix] = {}  # columns that several summaries share

    @property
    def count(self) -> Vector:
        return np.ones(self.size) if self.freq is None else self.freq

    def counted(self, values: Matrix) -> Matrix:
        return values if self.freq is None else (values.T * self.freq).T

    def total(self, values: Any) -> Any:
        return values.sum(axis=0) if self.freq is None else self.freq @ values

    def cross(self, a: Matrix, b: Matrix) -> Matrix:
        return cross(self.counted(a), b)

    @cached_property
    def residual(self) -> Vector:
        """In the response's own terms, or else in those of the linear predictor."""
        if not self.diagnostics.whitening or self.diagnostics.linear:
            return self.rotated[:, -1]
        return self.diagnostics.projector.residuals(self.plain)

    @cached_property
    def fitted(self) -> Vector:
        """In 2SLS this is X̂·b, since X·b moves with the errors even when the model is right."""
        if self.diagnostics.linear:
            return self.diagnostics.linear(self.raw)
        design = self.diagnostics.design
        with np.errstate(all="ignore"):
            response = evaluate(design.formula.response, self.raw.chunk, design.state)
        fitted = self.raw.of(response) - self.residual
        if self.diagnostics.instrumented:
            fitted -= self.plain.dense[:, -1] - self.solved.dense[:, -1]
        return fitted

    @cached_property
    def unwhitened(self) -> Matrix:
        """[Q, e] of the columns as the user knows them. In 2SLS, of their first-stage fits."""
        diagnostics = self.diagnostics
        if not diagnostics.mixes_rows or diagnostics.instrumented or diagnostics.linear:
            return self.rotated
        return self.diagnostics.projector.rotated(self.raw)

    @cached_property
    def predictor(self) -> Vector:
        """Xb, less a constant. Absorbed effects are left out, since they hold the errors too."""
        own = self.diagnostics.instrumented or self.diagnostics.linear
        block = self.solved if own else self.raw
        return block.dense[:, -1] - self.unwhitened[:, -1]

    @cached_property
    def levels(self) -> Indices:
        """Of the largest absorbed factor."""
        factor, raw = self.diagnostics.factor, self.raw
        return np.zeros(self.size, np.int64) if factor is None else raw.of(factor.codes(raw.chunk))

    @property
    def level_basis(self) -> Matrix:
        """Each row's entries in its level's dummy and trend, both scaled to length 1."""
        share = self.diagnostics.influence and self.diagnostics.influence.level_share
        if not share:
            return np.zeros((self.size, 2))
        trend = trend_basis(self.diagnostics.factor, self.solved)
        return np.array([np.sqrt(np.maximum(share(self.solved) - trend**2, 0)), trend]).T

    @cached_property
    def leverage(self) -> Vector:
        influence = self.diagnostics.influence
        q = self.rotated[:, :-1] if self.diagnostics.with_q else None
        return np.zeros(self.size) if influence is None else influence.leverage(self.solved, q)

    @cached_property
    def one_minus_h(self) -> Vector:
        return 1 - self.leverage

    @cached_property
    def standardised(self) -> Vector:
        return standardised_residuals(self.whitened, self.leverage, self.diagnostics.sigma)

    @property
    def normal(self) -> Vector:
        """Residuals that are standard normal if the model is right."""
        scores = self.diagnostics.normal_scores
        return self.standardised if scores is None else scores(self.raw)

    @cached_property
    def cooks(self) -> Vector:
        influence = self.diagnostics.influence
        assert influence is not None
        return cooks_distance(self.standardised, self.leverage, influence.parameters)


def usable(one_minus_h: Vector) -> Vector:
    """1 − h as a divisor. A row of leverage 1 has no residual to speak of, and drops out."""
    return np.where(one_minus_h > LEVERAGE_ONE, one_minus_h, np.inf)
