"""The rows, summed into cells of time. The sums merge, and need the rows in no order.

A cell is one period of one series, or a run of periods where there are many. What follows works on
the cells alone, so its cost does not grow with the rows.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.design.block import Block
from olskit.design.learned.levels import Tally, tally_numbers
from olskit.design.sample import Sample
from olskit.design.selection import Selection
from olskit.design.time.timeline import Timeline
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.products import empty_columns, scale_rows, take_rows
from olskit.solve.projector import Projector

# The working covariance is dense in the cells: with this many, a product takes a millisecond.
MOST_CELLS = 1024
# Each cell holds k × k sums, so a wide design has fewer cells: 64 MB of them, or else the fewest.
MOST_SUMS, FEWEST_CELLS = 8_000_000, 32


def cell_budget(rank: int) -> int:
    return int(np.clip(MOST_SUMS // (rank + 2) ** 2, FEWEST_CELLS, MOST_CELLS))


@dataclass(frozen=True)
class Grid:
    """Series × runs of `width` periods. Periods in which no row is used are closed up."""

    timeline: Timeline
    periods: Indices  # that have rows, in order
    units: Indices  # the codes of those that have rows, in order of their labels
    repeats: bool  # whether any period has several rows
    width: int = 1
    by_unit: bool = False  # if not, all units make one series

    @classmethod
    def of(cls, sample: Sample, timeline: Timeline) -> "Grid":
        found = sample.source.reduce(partial(_occupied, timeline, sample.selection))
        assert found is not None
        periods, units = found
        repeats = periods.counts.max() > 1 or sample.selection.roles.freq is not None
        codes = units.labels
        if timeline.units is not None:
            codes = codes[np.argsort(timeline.units.labels[codes], kind="stable")]
        return cls(timeline, np.sort(periods.labels), codes, bool(repeats))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.units) if self.by_unit else 1, -(-len(self.periods) // self.width)

    @property
    def count(self) -> int:
        return self.shape[0] * self.shape[1]

    def codes(self, chunk: Chunk) -> Indices:
        """Each row's cell. It means nothing for a row that is not used."""
        unit, period = np.divmod(self.timeline.clock(chunk), self.timeline.span)
        run = np.searchsorted(self.periods, period) // self.width
        if not self.by_unit:
            return run
        series = np.zeros(self.units.max() + 1, np.intp)
        series[self.units] = np.arange(len(self.units))
        run += series.take(unit, mode="clip") * self.shape[1]
        return run

    def positions(self) -> Indices:
        """Of the runs in time, with gaps kept, counted in the usual step from one to the next."""
        steps = np.diff(self.periods[:: self.width])
        usual = np.sort(steps)[(len(steps) - 1) // 2]
        return np.append(0, np.cumsum(np.clip(np.rint(steps / usual), 1, MOST_CELLS))).astype(int)


def _occupied(timeline: Timeline, selection: Selection, chunk: Chunk) -> tuple[Tally, Tally]:
    unit, period = np.divmod(selection.rows(chunk).of(timeline.clock(chunk)), timeline.span)
    return tally_numbers(period), tally_numbers(unit)


@dataclass(frozen=True)
class CellSums:
    """Sums over the whitened rows of each cell. The leading axes are series and time.

    A shock to a cell moves its whitened errors in proportion to g. That is 1, unless the weights
    are sampling weights, which leave the errors as they are, so that g = √w.
    """

    gram: Matrix  # Σ q·qᵀ
    scores: Matrix  # Σ q·e
    size: Matrix  # √Σ g²
    q: Matrix  # Σ g·q / size
    e: Matrix  # Σ g·e / size
    rss: float


def sum_cells(sample: Sample, projector: Projector, grid: Grid) -> CellSums:
    width = projector.both.hi.shape[1] + 1
    limits.check_dense(grid.count * width, width, "The periods' sums", "Give lags=.")
    sums = sample.fold(
        lambda: np.zeros((grid.count, width, width)),
        partial(_add_cells, projector, grid, sample.selection.roles.sampling),
        projector.exact,
    ).reshape(*grid.shape, width, width)
    size = np.sqrt(sums[..., -1, -1])
    along = sums[..., -1, :-1] / np.where(size > 0, size, 1)[..., None]
    gram, rss = np.ascontiguousarray(sums[..., :-2, :-2]), float(sums[..., -2, -2].sum())
    return CellSums(gram, sums[..., -2, :-2], size, along[..., :-1], along[..., -1], rss)


def _add_cells(
    projector: Projector, grid: Grid, sampling: bool, sums: Matrix, whole: Block
) -> None:
    """Add each cell's cross-product of [q, e, g]."""
    all_codes, done = whole.of(grid.codes(whole.chunk)), 0
    for block in whole.pieces():
        codes, done = all_codes[done : done + block.size], done + block.size
        rows = empty_columns(block.size, sums.shape[-1])
        rows[:, :-1] = projector.rotated(block)
        rows[:, -1] = 1 if sampling or block.precision is None else block.precision**-0.5
        weight: Vector | None = block.weight
        rows = rows if weight is None else scale_rows(rows, np.sqrt(weight))
        if (codes[1:] > codes[:-1]).all():
            sums[codes] += rows[:, :, None] * rows[:, None, :]
            continue
        if (codes[1:] < codes[:-1]).any():
            order = np.argsort(codes.astype(np.int16), kind="stable")
            codes, rows = codes[order], take_rows(rows, order)
        edges = [0, *(np.flatnonzero(np.diff(codes)) + 1).tolist(), len(codes)]
        for start, end in pairwise(edges):
            sums[codes[start]] += rows[start:end].T @ rows[start:end]
