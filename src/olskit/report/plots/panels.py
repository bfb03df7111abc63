"""A figure as a grid of panels, whose scatters share their passes over the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from olskit.errors import OlskitError
from olskit.report.plots.style import PANEL, dress, new_figure
from olskit.report.views.cloud import Scatter, clouds
from olskit.report.views.input import PlotInput


@dataclass(frozen=True)
class Subplot:
    draw: Callable[[Axes, Any], None]  # given the scatter's cloud, if there is a scatter
    scatter: Scatter | None = None
    height: float = PANEL[1]


def drawings_of(plotted: PlotInput, panels: Sequence[Subplot]) -> list[Callable[[Axes], None]]:
    """Run the passes. What is returned only draws."""
    found = iter(clouds(plotted, [panel.scatter for panel in panels if panel.scatter]))

    def ready(panel: Subplot) -> Callable[[Axes], None]:
        cloud = next(found) if panel.scatter else None

        def draw(ax: Axes) -> None:
            dress(ax)
            panel.draw(ax, cloud)

        return draw

    return [ready(panel) for panel in panels]


def compose(
    plotted: PlotInput, panels: Sequence[Subplot], ax: Any = None, figsize: Any = None
) -> Figure:
    if ax is not None:
        return _on_own_axes(plotted, panels, ax)
    drawings = drawings_of(plotted, panels)
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = -(-len(panels) // columns)
    scale = 1.3 if len(panels) == 1 else 1
    height = max(PANEL[1] * scale, *(panel.height for panel in panels))
    figure = new_figure(*(figsize or (columns * PANEL[0] * scale, rows * height)))
    grid = figure.add_gridspec(rows, columns, wspace=0.06, hspace=0.07)
    for at, draw in enumerate(drawings):
        draw(figure.add_subplot(grid[divmod(at, columns)]))
    return figure


def _on_own_axes(plotted: PlotInput, panels: Sequence[Subplot], given: Any) -> Figure:
    axes = list(getattr(given, "flat", given if isinstance(given, list | tuple) else [given]))
    if len(axes) != len(panels) or not all(isinstance(ax, Axes) for ax in axes):
        raise OlskitError(
            f"ax= must be {len(panels)} matplotlib Axes, one for each panel. For one panel, name "
            'the kind and any term, as in plot("residuals", ax=ax).'
        )
    for ax, draw in zip(axes, drawings_of(plotted, panels), strict=True):
        draw(ax)
    figure: Figure = axes[0].figure.figure
    return figure
