"""The marks that scatter plots share: points or a density, the trend, and the names of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.patheffects import withStroke

from olskit.errors import counted
from olskit.linalg.arrays import Vector
from olskit.linalg.hashing import uniform
from olskit.report.numbers import number
from olskit.report.plots import style
from olskit.report.views.cloud import Cloud
from olskit.report.views.input import PlotInput
from olskit.report.views.points import Points
from olskit.report.views.smoother import LocalMean

NAMED_ROWS = 3
# More points than this are stored as pixels in vector formats, to keep the file small.
VECTOR_POINTS = 400
MOST_LEVELS_NAMED = 24
SAMPLED_LEVELS = 10  # that are named, of more than that
STRIP = 0.5  # the width of a level's rows
HALO = [withStroke(linewidth=3.6, foreground="white")]


def draw_cloud(ax: Axes, cloud: Cloud, levels: Sequence[str] = ()) -> None:
    density, points = cloud.density, cloud.points
    if density is not None and density.counts.any():
        edges, cells = density.x_edges, density.counts
        if levels:  # a strip for each, with a gap between them
            edges = (np.arange(len(levels))[:, None] + [-STRIP / 2, STRIP / 2]).ravel()
            cells = np.insert(cells, np.arange(1, len(levels)), 0, axis=0)
        counts = np.ma.masked_equal(cells.T, 0)
        norm = LogNorm(1, max(counts.max(), 10))
        mesh = ax.pcolormesh(
            edges, density.y_edges, counts, cmap=style.DENSITY, norm=norm, zorder=1.5
        )
        mesh.set_rasterized(True)
        ax.use_sticky_edges = False
    size = 5 if density is not None else float(np.clip(260 / np.sqrt(len(points)), 5, 26))
    alpha = 0.55 if density is not None else float(np.clip(9 / np.sqrt(len(points)), 0.25, 0.75))
    if cloud.window != cloud.extent:
        points = _cut_axis(ax, cloud)
    sizes = size * np.minimum(points.count, 16) ** 0.5 if (points.count > 1).any() else size
    draw_points(ax, _across(points, levels), points.y, sizes, alpha)
    if levels:
        name_levels(ax, levels)
    say_undefined(ax, cloud.undefined)


def _cut_axis(ax: Axes, cloud: Cloud) -> Points:
    """Draw the rows beyond the window as arrows at its edges, and return the others."""
    points, (begin, end) = cloud.points, cloud.window
    for edge, beyond, marker in ((begin, points.x < begin, "<"), (end, points.x > end, ">")):
        heights = points.y[beyond]
        look: dict[str, Any] = {"color": style.BLUE, "alpha": 0.7, "linewidths": 0, "gid": marker}
        ax.scatter(np.full(len(heights), edge), heights, 20, marker=marker, **look)
    ax.set_xlim(begin - 0.03 * (end - begin), end + 0.03 * (end - begin))
    return points[(points.x >= begin) & (points.x <= end)]


def axis_name(ax: Axes, name: str, cloud: Cloud, dated: bool) -> str:
    """The name of the x axis, whose ticks become dates if it holds them."""
    if dated:
        style.date_axis(ax)
    if cloud.window == cloud.extent:
        return name
    low, high = (style.day(x) if dated else number(x, 3) for x in cloud.extent)
    return f"{style.short(name, 20)} (axis cut: {low} to {high} in all)"


def draw_points(ax: Axes, x: Vector, y: Vector, size: Vector | float, alpha: float) -> None:
    dots = ax.scatter(x, y, size, color=style.BLUE, alpha=alpha, linewidths=0, zorder=2, gid="rows")
    dots.set_rasterized(len(x) > VECTOR_POINTS)


def say_undefined(ax: Axes, rows: int) -> None:
    if rows:
        style.footnote(ax, f"Not shown: {counted(rows, 'row')} with leverage 1")


def _across(points: Points, levels: Sequence[str]) -> Vector:
    """The rows of one level are spread sideways, so that they can be seen."""
    return points.x + (uniform(points.position) - 0.5) * STRIP if levels else points.x


def name_levels(ax: Axes, levels: Sequence[str]) -> None:
    most = MOST_LEVELS_NAMED if len(levels) <= MOST_LEVELS_NAMED else SAMPLED_LEVELS
    at = range(0, len(levels), -(-len(levels) // most))
    names = [style.short(levels[j], 14) for j in at]
    crowded = len(names) * max(map(len, names)) > 44
    turned = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    style.name_ticks(ax.xaxis, at, names, **turned)
    ax.grid(False, axis="x")


def draw_trend(ax: Axes, trend: LocalMean | None, band: bool = False) -> None:
    """The local mean, and with `band` two local standard deviations on each side."""
    if trend is None:
        return
    low, high = trend.mean - 2 * trend.spread, trend.mean + 2 * trend.spread
    if trend.stepped:
        if band:
            ax.vlines(trend.x, low, high, color=style.ORANGE, linewidth=1.2, alpha=0.7, zorder=4)
        size = 6 if len(trend.x) <= MOST_LEVELS_NAMED else 3
        ax.plot(
            trend.x,
            trend.mean,
            "D",
            color=style.ORANGE,
            ms=size,
            mec="white",
            zorder=5,
            gid="trend",
        )
        return
    if band:
        ax.fill_between(trend.x, low, high, color=style.PALE_ORANGE, alpha=0.6, lw=0, zorder=1)
        for edge in (low, high):
            ax.plot(trend.x, edge, color=style.ORANGE, linewidth=0.9, alpha=0.8, zorder=4)
    ax.plot(trend.x, trend.mean, color=style.ORANGE, lw=2, zorder=5, path_effects=HALO, gid="trend")


def name_points(
    ax: Axes, plotted: PlotInput, cloud: Cloud, levels: Sequence[str] = (), most: int = NAMED_ROWS
) -> None:
    points = cloud.notable[np.arange(min(most, len(cloud.notable)))]
    across = _across(points, levels) if levels else np.clip(points.x, *cloud.window)
    name_rows(ax, across, points.y, plotted.row_names(points.position))


def name_rows(ax: Axes, x: Vector, y: Vector, names: Sequence[str]) -> None:
    """Ring each point, and name it on a side where no other name is. Call this last."""
    ax.scatter(x, y, 30, facecolors="none", edgecolors=style.INK, linewidths=0.8, zorder=5)
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    places = np.column_stack([(x - left) / (right - left), (y - bottom) / (top - bottom)])
    taken = [(across - 0.008, across + 0.008, up) for across, up in places]
    for at, (across, up), name in zip(zip(x, y, strict=True), places, names, strict=True):
        name = style.short(name, 20)
        length = 0.021 * len(name)
        inward = -1 if across > 0.6 else 1
        for side, lift in ((inward, 0), (-inward, 0), (inward, 1), (inward, -1)):
            start, end = sorted((across + side * 0.02, across + side * (0.02 + length)))
            height = up + 0.06 * lift
            clear = all(end < a or start > b or abs(height - c) > 0.055 for a, b, c in taken)
            if clear and start > -0.01 and end < 1.02 and 0 < height < 1:
                taken.append((start, end, height))
                align = "left" if side > 0 else "right"
                style.note(
                    ax,
                    name,
                    at,
                    (6 * side, 10 * lift),
                    ha=align,
                    bbox=style.CLEARED,
                    va="center",
                    color=style.INK,
                )
                break
