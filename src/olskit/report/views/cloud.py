"""A scatter plot of any number of rows, in at most two passes.

The first finds the range, the points to name, and a random sample, which for small data is all of
it. The second counts rows on a grid, keeps each row that is nearly alone in its cell, and sums
narrow bins for the smoother. So the trend is that of every row, and no outlier is lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from olskit.diagnostics.row_values import RowValues
from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.hashing import uniform
from olskit.report.views.input import PlotInput
from olskit.report.views.points import Least, Placing, Points
from olskit.report.views.smoother import TRIMMED, LocalMean, bin_sums, smooth

# Past this many rows, single points hide each other and a density shows more.
EVERY_ROW = 5_000
CELLS = (150, 110)  # each is about the size of a drawn point
LONELY = 2  # rows in a cell, up to which they are kept as points
BINS = 256
NAMED = 12
SAME_VALUE = 1e-13
# With fewer distinct values of x than this, there are this many cells across, so that each shows.
COARSE = 50
# If far rows would squeeze the middle 99% into less than this share of the x axis, it is cut.
SQUEEZED = 0.15


@dataclass(frozen=True)
class Density:
    x_edges: Vector
    y_edges: Vector
    counts: Matrix  # x × y, of the rows that are not kept as points


@dataclass(frozen=True)
class Cloud:
    points: Points  # every row, or with a density the lonely ones
    density: Density | None
    notable: Points  # the most salient first
    trend: LocalMean | None
    undefined: int  # rows that have no place in the plot
    extent: tuple[float, float]  # of x
    window: tuple[float, float]  # the part of that to show; rows beyond it are drawn at its edge


@dataclass(frozen=True)
class Scatter:
    place: Placing
    levels: int = 0  # how many, if x numbers the levels of a factor
    rounding: float = 0.0  # in x, beyond that of its own last digits
    whole: bool = False  # the far rows belong in the picture, so its axis is never cut

    def cuts(self, x: Vector) -> Vector:
        """Midway between the distinct values of x. Those that differ by rounding are one value."""
        x = np.sort(x)
        apart = np.diff(x) > max(self.rounding, SAME_VALUE * np.abs(x).max())
        cuts: Vector = (x[1:][apart] + x[:-1][apart]) / 2
        return cuts


@dataclass(frozen=True)
class _Survey:
    rows: int
    undefined: int
    low: Vector
    high: Vector
    sample: Least
    notable: Least

    @classmethod
    def of(cls, placed: Points) -> "_Survey":
        points = placed.finite()
        return cls(
            len(points),
            len(placed) - len(points),
            points.values[:2].min(axis=1, initial=np.inf),
            points.values[:2].max(axis=1, initial=-np.inf),
            Least.of(points, uniform(points.position), EVERY_ROW),
            Least.of(points, -np.nan_to_num(points.salience), NAMED),
        )

    @property
    def extent(self) -> tuple[float, float]:
        return float(self.low[0]), float(self.high[0])

    def window(self, scatter: Scatter) -> tuple[float, float]:
        x, (low, high) = np.sort(self.sample.points.x), self.extent
        if scatter.whole or scatter.levels or len(scatter.cuts(x)) < COARSE:
            return low, high
        far = max(round(TRIMMED * len(x)), 2)
        begin, end = float(x[far]), float(x[-1 - far])
        if not 0 < end - begin < SQUEEZED * (high - low):
            return low, high
        return max(begin - (end - begin) / 4, low), min(end + (end - begin) / 4, high)

    def cloud(
        self, scatter: Scatter, points: Points, density: Density | None, trend: LocalMean | None
    ) -> Cloud:
        notable, window = self.notable.in_order(), self.window(scatter)
        return Cloud(points, density, notable, trend, self.undefined, self.extent, window)

    def __add__(self, other: "_Survey") -> "_Survey":
        return _Survey(
            self.rows + other.rows,
            self.undefined + other.undefined,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.sample + other.sample,
            self.notable + other.notable,
        )


@dataclass(frozen=True)
class _Grid:
    low: Vector
    width: Vector  # of a cell
    shape: tuple[int, int]
    cuts: Vector  # between the smoother's bins
    origin: tuple[float, float]

    @classmethod
    def of(cls, survey: _Survey, scatter: Scatter) -> "_Grid":
        sample, low, extent = survey.sample.points, survey.low.copy(), survey.high - survey.low
        begin, end = survey.window(scatter)
        low[0], extent[0] = begin, end - begin
        flat = extent <= np.maximum(10 * SAME_VALUE * np.abs(low), [scatter.rounding, 0])
        extent[flat] = np.where(np.abs(low) > scatter.rounding, np.abs(low), 1)[flat]
        low[flat] -= 0.505 * extent[flat]  # which puts the one value inside a middle cell
        if levels := scatter.levels:
            low[0], extent[0] = -0.5, levels
            shape, cuts = (levels, CELLS[1]), np.arange(levels - 1) + 0.5
        else:
            x, between = np.sort(sample.x), scatter.cuts(sample.x)
            wanted = np.append(x[:: len(x) // BINS], np.linspace(begin, end, BINS // 4))
            at = np.unique(np.searchsorted(between, wanted))
            shape = CELLS if len(between) >= COARSE else (COARSE, CELLS[1])
            cuts = between if len(between) < BINS else between[at[at < len(between)]]
        return cls(low, extent / shape, shape, cuts, _middle(sample))

    def cells(self, points: Points) -> Indices:
        across, up = (
            np.clip((values - self.low[j]) / self.width[j], 0, self.shape[j] - 1).astype(np.intp)
            for j, values in enumerate((points.x, points.y))
        )
        cells: Indices = across * self.shape[1] + up
        return cells

    def edges(self, axis: int) -> Vector:
        edges: Vector = self.low[axis] + self.width[axis] * np.arange(self.shape[axis] + 1)
        return edges


@dataclass(frozen=True)
class _CellCounts:
    counts: Vector
    lonely: Points
    cells: Indices  # of the lonely points
    sums: Matrix

    @classmethod
    def of(cls, grid: _Grid, placed: Points) -> "_CellCounts":
        points = placed.finite()
        cells, bins = grid.cells(points), np.searchsorted(grid.cuts, points.x)
        counts = np.bincount(cells, points.count, grid.shape[0] * grid.shape[1])
        return cls.pruned(
            counts, points, cells, bin_sums(points, bins, len(grid.cuts) + 1, grid.origin)
        )

    @classmethod
    def pruned(cls, counts: Vector, points: Points, cells: Indices, sums: Matrix) -> "_CellCounts":
        lonely = np.flatnonzero(counts[cells] <= LONELY)
        return cls(counts, points[lonely], cells[lonely], sums)

    def __add__(self, other: "_CellCounts") -> "_CellCounts":
        counts, cells = self.counts + other.counts, np.append(self.cells, other.cells)
        return _CellCounts.pruned(counts, self.lonely + other.lonely, cells, self.sums + other.sums)


def clouds(plotted: PlotInput, scatters: Sequence[Scatter]) -> list[Cloud]:
    """All the scatters ride the same passes."""
    if not scatters:
        return []
    surveys = plotted.reduce(partial(_survey, scatters))
    if not all(survey.rows for survey in surveys):
        raise OlskitError("Every row is fitted exactly by a term of its own, so none can be drawn.")
    grids = {
        at: _Grid.of(survey, scatters[at])
        for at, survey in enumerate(surveys)
        if survey.rows > EVERY_ROW
    }
    cell_counts = plotted.reduce(partial(_count_cells, scatters, grids)) if grids else {}
    return [
        _dense(survey, grids[at], cell_counts[at], scatters[at])
        if at in grids
        else _whole(survey, scatters[at])
        for at, survey in enumerate(surveys)
    ]


def _survey(scatters: Sequence[Scatter], rows: RowValues) -> tuple[_Survey, ...]:
    return tuple(_Survey.of(scatter.place(rows)) for scatter in scatters)


def _count_cells(
    scatters: Sequence[Scatter], grids: dict[int, _Grid], rows: RowValues
) -> dict[int, _CellCounts]:
    return {at: _CellCounts.of(grid, scatters[at].place(rows)) for at, grid in grids.items()}


def _whole(survey: _Survey, scatter: Scatter) -> Cloud:
    points = survey.sample.points
    points = points[np.argsort(points.position)]
    origin, cuts = _middle(points), scatter.cuts(points.x)
    sums = bin_sums(points, np.searchsorted(cuts, points.x), len(cuts) + 1, origin)
    trend = smooth(sums, origin, bool(scatter.levels))
    return survey.cloud(scatter, points, None, trend)


def _dense(survey: _Survey, grid: _Grid, counted: _CellCounts, scatter: Scatter) -> Cloud:
    counts = np.where(counted.counts > LONELY, counted.counts, 0).reshape(grid.shape)
    points = counted.lonely[np.argsort(counted.lonely.position)]
    trend = smooth(counted.sums, grid.origin, bool(scatter.levels))
    return survey.cloud(scatter, points, Density(grid.edges(0), grid.edges(1), counts), trend)


def _middle(points: Points) -> tuple[float, float]:
    return float(np.median(points.x)), float(np.median(points.y))
