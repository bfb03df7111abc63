"""A source seen through a design: the passes that every statistic is computed by.

The functions given to a pass may be sent to other machines, so they must not hold the sample.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.data.memory.tables import MemorySource
from olskit.data.rereading import Reading
from olskit.data.source import Source, merge_all
from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.layout import Layout
from olskit.design.selection import Selection, no_rows_error
from olskit.design.time.ordering import carry_forward, in_order, rows_before
from olskit.design.time.timeline import CLOCK, Timeline, survey
from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.extended import ALL_SLICES, Extended, extend
from olskit.linalg.products import LINE, RUN

S = TypeVar("S")

#: A transformation of blocks: whitening, absorbing effects, replacing endogenous columns.
Step = Callable[[Block], Block]
#: A block's clock and rows, led by some earlier ones.
History = Callable[[Block], tuple[Indices, Matrix]]


@dataclass(frozen=True)
class Moments:
    """ZᵀWZ, and the counts that go with it."""

    gram: Extended
    slices: int  # of the double-double product; 0 for plain float64
    nobs: float
    log_precision: float  # Σ log w, for the likelihood
    dropped: dict[str, int]


@dataclass(frozen=True)
class Blocks:
    """The way from a chunk to its blocks."""

    design: Design
    selection: Selection
    steps: tuple[Step, ...] = ()
    #: What whole passes have found finite in every row that they used: a layout, its selection if
    #: that dropped rows, and the columns that cost any. These need no more checks.
    finite: list[tuple[Layout, Selection | None, Collection[str]]] = field(default_factory=list)

    def found_finite(self, dropped: dict[str, int]) -> None:
        selection = self.selection if dropped else None
        self.finite.append((self.design.layout, selection, self.selection.gapped(dropped)))

    def _known_gaps(self) -> Collection[str] | None:
        for layout, selection, gapped in self.finite:
            if layout is self.design.layout and (selection is None or selection is self.selection):
                return gapped
        return None

    def parts(self, chunk: Chunk) -> Iterator[Chunk]:
        count = -(-chunk.size // self.design.block_rows)
        unit = RUN if self.design.block_rows > 4 * RUN else LINE
        rows = -(-chunk.size // (count * unit)) * unit if count else 1
        return (chunk.slice(at, at + rows) for at in range(0, chunk.size, rows))

    def one(
        self, part: Chunk, exact: bool, gapped: Collection[str] | None = None
    ) -> tuple[Block | None, dict[str, int]]:
        """The block, if any rows are left, and the rows dropped.

        Given the columns that may be `gapped`, all else is trusted to be finite.
        """
        gapped = self._known_gaps() if gapped is None else gapped
        block, dropped = self.design.block(
            part, self.selection, exact=exact, trusting=gapped is not None, gapped=gapped or ()
        )
        for step in self.steps:
            block = step(block) if block.size else block
        return block if block.size else None, dropped

    def of(self, chunk: Chunk, exact: bool = False) -> Iterator[Block]:
        blocks = (self.one(part, exact)[0] for part in self.parts(chunk))
        return (block for block in blocks if block is not None)


@dataclass(frozen=True, eq=False)
class Sample:
    source: Source
    blocks: Blocks
    #: Of each column of a block: its name, what was subtracted from it, and the relative rounding
    #: that it arrived with.
    names: tuple[str, ...]
    shift: Vector
    rounding: Vector
    timeline: Timeline | None = None  # once the rows are in order
    #: The norm of the error that steps have left in each column.
    noise: Vector | None = None
    notes: tuple[str, ...] = ()
    alike: tuple[int, ...] = ()  # regressors that hold one value, not zero, in the first rows
    #: Where the rows came from, in order. Only an updated fit has several.
    readings: tuple[Reading, ...] = ()
    _moments: dict[int, Moments] = field(default_factory=dict, init=False, repr=False)

    @property
    def design(self) -> Design:
        return self.blocks.design

    @property
    def selection(self) -> Selection:
        return self.blocks.selection

    def then(self, step: Step, **changes: Any) -> "Sample":
        """This sample with its blocks transformed."""
        blocks = replace(self.blocks, steps=(*self.blocks.steps, step))
        return replace(self, blocks=blocks, **changes)

    def before_steps(self) -> "Sample":
        """The rows as the design makes them, not yet whitened or demeaned."""
        return replace(self, blocks=replace(self.blocks, steps=()))

    def with_design(self, design: Design) -> "Sample":
        """This sample under a design that makes the same blocks."""
        sample = replace(self, blocks=replace(self.blocks, design=design))
        sample._moments.update(self._moments)
        return sample

    def ordered(self) -> "Sample":
        """This sample in order of unit and time, with a clock."""
        if self.timeline is not None:
            return self
        if self.selection.roles.freq is not None:
            raise OlskitError(
                "freq repeats rows, but a time series has one row for each period. Use weights."
            )
        source = self.source.numbered()
        source, timeline = in_order(source, survey(source, self.selection.roles), ())
        return replace(self, source=source, timeline=timeline)

    def reduce(self, summarise: Callable[[Block], S], exact: bool = False) -> S:
        """Summarise each block and merge, in row order."""
        blocks = self.blocks
        return self._some(
            self.source.reduce(lambda chunk: merge_all(map(summarise, blocks.of(chunk, exact))))
        )

    def fold(
        self, start: Callable[[], S], add: Callable[[S, Block], None], exact: bool = False
    ) -> S:
        """As `reduce`, for a summary so large that a chunk's blocks should add to one in place."""
        blocks = self.blocks

        def summarise(chunk: Chunk) -> S:
            summary = start()
            for block in blocks.of(chunk, exact):
                add(summary, block)
            return summary

        return self._some(self.source.reduce(summarise))

    def collect(
        self, compute: Callable[[Block], Matrix], exact: bool = False
    ) -> tuple[Indices, Matrix]:
        """A value, or a row of them, for each row used: their positions, and the values."""
        if self.source.distributed:
            raise OlskitError(
                "Values for each row would bring a distributed frame to this machine. "
                "Use predict(), which stays lazy."
            )
        if not isinstance(self.source, MemorySource):
            fixed = replace(self, source=self.source.in_fixed_order())
            found = fixed.reduce(lambda block: [(block.positions(), compute(block))], exact)
            values = np.concatenate([rows.T for _, rows in found], axis=-1).T
            return np.concatenate([at for at, _ in found]), values
        # Each block writes its rows into place, so that no second copy of them is held.
        used = np.zeros(self.source.whole.size, bool)
        made: dict[str, Matrix] = {}

        def place(block: Block) -> int:
            rows, chunk = compute(block).T, block.chunk
            result = made.setdefault("result", np.empty((*rows.shape[:-1], len(used)), rows.dtype))
            plain = block.kept is None and chunk.positions is None
            at = slice(chunk.start, chunk.start + chunk.size) if plain else block.positions()
            result[..., at], used[at] = rows, True
            return block.size

        count, result = self.reduce(place, exact), made["result"]
        return np.flatnonzero(used), (result if count == len(used) else result.compress(used, -1)).T

    def history(self, rows: Callable[[Block], Matrix], depth: int, exact: bool = False) -> History:
        """One pass that lets later ones look back across the edges of blocks.

        The result gives the clock and `rows` of a block, led by up to `depth` earlier rows.
        """

        def tail(block: Block) -> list[Any]:
            last = block[max(block.size - depth, 0) :]
            return [(block.chunk.start, (clock_of(last), np.array(rows(last))))]

        return partial(_with_history, rows, carry_forward(self.reduce(tail, exact), depth))

    def moments(self, slices: int = 0) -> Moments:
        """The cross-products, taken once for each precision."""
        if slices not in self._moments:
            known = self._moments.get(0)
            enough = known is not None and known.slices >= slices
            self._moments[slices] = known if known and enough else self.measure(slices)
        return self._moments[slices]

    def measure(self, slices: int) -> Moments:
        if len(self.names) > limits.COLUMNS + 2:
            raise OlskitError(
                f"The design has {len(self.names) - 1:,} columns, above the limit of "
                f"{limits.COLUMNS:,}. Absorb large factors after `|`."
            )
        found = self.source.reduce(partial(_moments, self.blocks, slices))
        gram, nobs, log_precision, dropped, rounded = found or (None, 0, 0, {}, 0)
        if gram is None:
            raise no_rows_error(dropped)
        if not rounded and gram.diagonal().max() < 2.0**53:
            slices = ALL_SLICES
        moments = Moments(extend(gram), slices, nobs, log_precision, dropped)
        self._check_magnitude(moments)
        self.blocks.found_finite(dropped)
        return moments

    def _check_magnitude(self, moments: Moments) -> None:
        least, most = moments.nobs / limits.MAGNITUDE**2, moments.nobs * limits.MAGNITUDE**2
        for at, size in enumerate(moments.gram.hi.diagonal().tolist()):
            if size and not least < size < most:
                raise magnitude_error(self.names[at] if at else "weights")

    def _some(self, summary: S | None) -> S:
        if summary is None:
            raise no_rows_error(self.moments().dropped)
        return summary


def clock_of(block: Block) -> Indices:
    clock: Any = block.chunk.values[CLOCK]
    return block.of(clock)


def magnitude_error(name: str) -> OlskitError:
    return OlskitError(
        f"`{name}` is outside the range {1 / limits.MAGNITUDE:g} to {limits.MAGNITUDE:g} in size, "
        "where its variances fit in float64. Rescale it."
    )


def _with_history(
    rows: Callable[[Block], Matrix], before: dict[int, tuple[Indices, Matrix]], block: Block
) -> tuple[Indices, Matrix]:
    clock, earlier = rows_before(before, block.chunk)
    values = np.concatenate([earlier.T, rows(block).T], axis=-1).T
    return np.concatenate([clock, clock_of(block)]), values


def _moments(blocks: Blocks, slices: int, chunk: Chunk) -> Any:
    """NaN and infinity show in the cross-product's diagonal, so they are sought only once seen.

    At first no column is searched. Then all are, for missing values; and last for any fault.
    """
    whole = not slices and not blocks.steps
    searches = [(), blocks.selection.request.values] if whole else []

    def sums(part: Chunk) -> tuple[Any, float, float, dict[str, int], int]:
        nonlocal whole
        block, dropped = blocks.one(part, slices > 0, searches[0] if searches else None)
        if dropped and len(searches) == 2:  # a gap may be an earlier reason to drop those rows
            del searches[0]
            return sums(part)
        if block is None:
            return None, 0, 0.0, dropped, int(not whole)
        gram: Any = block.exact_gram(slices) if slices else block.gram(block.weight)
        if searches and not sum(gram.diagonal().tolist()) < np.inf:
            del searches[0]
            return sums(part)
        logs = 0.0 if block.precision is None else _log_sum(block.precision, block.freq)
        whole = whole and block.is_whole()
        return gram, block.count, logs, dropped, int(not whole)

    with np.errstate(over="ignore", invalid="ignore"):
        return merge_all(map(sums, blocks.parts(chunk)))


def _log_sum(values: Vector, freq: Vector | None) -> float:
    logs = np.log(values)
    return float(logs.sum() if freq is None else logs @ freq)
