"""Panels that show whether errors are independent."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from olskit.design.selection import ROW_ORDER_NAME
from olskit.report.plots import marks, style
from olskit.report.plots.diagnostics import residual_name
from olskit.report.plots.panels import Subplot
from olskit.report.plots.style import caption, short
from olskit.report.views import dependence
from olskit.report.views.cloud import Cloud
from olskit.report.views.input import PlotInput

Z = 1.959964  # the normal quantile for 95%
JOINED_ROWS = 600  # beyond this, a line through every period is a blot
NAMED_CLUSTERS = 6
UNNAMED = {ROW_ORDER_NAME: "Position, from 0", "<time>": "Time"}


def acf(plotted: PlotInput, lags: int | None = None) -> list[Subplot]:
    found = dependence.autocorrelation(plotted, lags)

    def draw(ax: Axes, _: None) -> None:
        r, half = found.correlation, Z * found.se
        lag = np.arange(1, len(r) + 1)
        edges, band = np.append(lag, len(r) + 1) - 0.5, np.append(half, half[-1])
        ax.fill_between(edges, -band, band, step="post", color=style.PALE_BLUE, lw=0, zorder=1)
        colours = np.where(np.abs(r) > half, style.ORANGE, style.BLUE).tolist()
        ax.vlines(lag, 0, np.nan_to_num(r), colors=colours, linewidth=1.6, zorder=3)
        ax.scatter(lag, r, min(22, 900 / len(r)), colours, zorder=4, gid="acf")
        ax.axhline(0, color=style.MUTED, linewidth=0.9)
        ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        hint = "By chance, 1 lag in 20 leaves the band"
        caption(ax, "Autocorrelation", hint, "Lag", f"{residual_name(plotted)} correlation")

    return [Subplot(draw)]


def time(plotted: PlotInput) -> list[Subplot]:
    scatter, dated = dependence.through_time(plotted)
    roles = plotted.estimate.roles

    def draw(ax: Axes, cloud: Cloud) -> None:
        marks.draw_cloud(ax, cloud)
        style.reference_line(ax)
        if roles.unit is None and cloud.density is None and len(cloud.points) <= JOINED_ROWS:
            points = cloud.points[np.argsort(cloud.points.x)]
            ax.plot(points.x, points.y, color=style.BLUE, linewidth=0.9, alpha=0.6)
        else:
            marks.draw_trend(ax, cloud.trend, band=True)
        if dated:
            style.date_axis(ax)
        hint = "Long runs on one side mean dependence"
        across = short(UNNAMED.get(str(roles.time), str(roles.time)))
        caption(ax, "Residuals through time", hint, across, residual_name(plotted))

    return [Subplot(draw, scatter)]


def clusters(plotted: PlotInput) -> list[Subplot]:
    found = dependence.cluster_means(plotted)

    def draw(ax: Axes, _: None) -> None:
        z, count = found.z, len(found.z)
        ends = np.arange(min(count, 200))
        evenly = np.linspace(0, count - 1, min(count, 2_000)).round().astype(int)
        shown = np.unique(np.concatenate([ends, evenly, count - 1 - ends]))
        ax.axhspan(-Z, Z, color=style.PALE_BLUE, linewidth=0, zorder=1)
        style.reference_line(ax)
        colours = np.where(np.abs(z[shown]) > Z, style.ORANGE, style.BLUE).tolist()
        size = float(np.clip(900 / count, 6, 28))
        dots = ax.scatter(shown, z[shown], size, colours, linewidths=0, zorder=4, gid="clusters")
        dots.set_rasterized(count > marks.VECTOR_POINTS)
        hint = f"{np.mean(np.abs(z) > Z):.0%} leave the band; by chance 5% would"
        across = f"{short(found.groups.label, 24)}: {count:,} clusters, lowest first"
        caption(ax, "Mean residual by cluster", hint, across, "Standard errors from zero")
        if count <= marks.MOST_LEVELS_NAMED:
            marks.name_levels(ax, found.names(np.arange(count)))
        else:
            ax.set_xticks([])
            far = np.argsort(-np.abs(z), kind="stable")[:NAMED_CLUSTERS]
            marks.name_rows(ax, far.astype(float), z[far], found.names(far))

    return [Subplot(draw)]
