"""Panels that show residuals: against the fit, a term, normal quantiles, and leverage."""

import numpy as np
from matplotlib.axes import Axes

from olskit.report.numbers import number
from olskit.report.plots import marks, style
from olskit.report.plots.panels import Subplot
from olskit.report.plots.style import caption, short
from olskit.report.views import scatters
from olskit.report.views.cloud import Cloud, Scatter
from olskit.report.views.components import Component, find_component, partial_residuals
from olskit.report.views.input import PlotInput
from olskit.report.views.outcomes import quantile_of
from olskit.report.views.quantiles import envelope, normal_quantiles

COOKS_CONTOURS = (0.5, 1.0)


def residual_name(plotted: PlotInput) -> str:
    if plotted.by_family:
        return "Pearson residual"
    if plotted.facts.whitened:
        return "Whitened residual"
    weighted = plotted.estimate.roles.weights or plotted.facts.weights_rows
    return "Weighted residual" if weighted else "Residual"


def _scaled_name(plotted: PlotInput) -> str:
    if plotted.by_family:
        return "quantile residual"
    return "residual / σ" if plotted.lacks_leverage else "standardised residual"


def _axis(plotted: PlotInput, term: str | None) -> tuple[scatters.Axis, str]:
    if term is not None:
        component = find_component(plotted, term)
        return component.axis, _component_name(component)
    if plotted.by_family:
        return scatters.FITTED, "Linear predictor"
    name = f"Fitted {short(plotted.estimate.design.response_name)}"
    return scatters.FITTED, name + ", from the instruments" * bool(plotted.facts.instrument_tests)


def _component_name(component: Component) -> str:
    return "Fitted share of " * component.interaction + short(component.name)


def _quantile_hint(plotted: PlotInput, line: str) -> str | None:
    """A quantile fit says nothing of the residuals' mean, so it is given no local mean."""
    q = quantile_of(plotted.estimate)
    return None if q is None else f"All along, {100 * q:g}% of rows should be below {line}"


def residuals(plotted: PlotInput, term: str | None = None) -> list[Subplot]:
    axis, across = _axis(plotted, term)

    def draw(ax: Axes, cloud: Cloud) -> None:
        marks.draw_cloud(ax, cloud, axis.levels)
        style.reference_line(ax)
        title = f"Residuals against {short(axis.name or 'fitted', 20)}"
        hint = _quantile_hint(plotted, "zero")
        if hint is None:
            marks.draw_trend(ax, cloud.trend, band=True)
            hint = "The mean should be flat, and the ±2 sd band even"
        caption(
            ax, title, hint, marks.axis_name(ax, across, cloud, axis.dated), residual_name(plotted)
        )
        marks.name_points(ax, plotted, cloud, axis.levels)

    return [Subplot(draw, scatters.residuals(plotted, axis))]


def scale_location(plotted: PlotInput, term: str | None = None) -> list[Subplot]:
    axis, across = _axis(plotted, term)

    def draw(ax: Axes, cloud: Cloud) -> None:
        marks.draw_cloud(ax, cloud, axis.levels)
        style.reference_line(ax, scatters.MEAN_ROOT)
        marks.draw_trend(ax, cloud.trend)
        ax.set_ylim(bottom=0)
        hint = "A slope means that the variance changes"
        caption(
            ax,
            "Scale-location",
            hint,
            marks.axis_name(ax, across, cloud, axis.dated),
            f"√|{_scaled_name(plotted)}|",
        )
        marks.name_points(ax, plotted, cloud, axis.levels)

    return [Subplot(draw, scatters.scale_location(plotted, axis))]


def qq(plotted: PlotInput) -> list[Subplot]:
    found = normal_quantiles(plotted)

    def draw(ax: Axes, _: None) -> None:
        x, y = found.expected, found.observed
        across = np.linspace(x[0], x[-1], 120)
        low, high = envelope(across, found.count)
        ax.fill_between(across, low, high, color=style.PALE_ORANGE, alpha=0.8, lw=0, zorder=1)
        ax.plot(x[[0, -1]], x[[0, -1]], color=style.ORANGE, linewidth=1.2, zorder=1.8)
        marks.draw_points(ax, x, y, float(np.clip(220 / np.sqrt(len(x)), 7, 26)), 0.75)
        marks.say_undefined(ax, found.undefined)
        hint = "19 in 20 normal samples stay inside the envelope"
        up = _scaled_name(plotted)
        caption(ax, "Normal Q-Q", hint, "Normal quantile", up[0].upper() + up[1:])
        far = np.argsort(-np.abs(y) * (found.position >= 0), kind="stable")[: marks.NAMED_ROWS]
        marks.name_rows(ax, x[far], y[far], plotted.row_names(found.position[far]))

    return [Subplot(draw)]


def leverage(plotted: PlotInput, named: tuple[int, ...] = ()) -> list[Subplot]:
    def draw(ax: Axes, cloud: Cloud) -> None:
        marks.draw_cloud(ax, cloud)
        style.reference_line(ax)
        ax.update_datalim([(0, 0)])
        ax.margins(0.06, 0.09)
        ax.set_xlim(-0.02 * ax.get_xlim()[1], ax.get_xlim()[1])
        ax.set_ylim(ax.get_ylim())
        drawn = _cooks_contours(ax, plotted.estimate.parameters)
        hint = "Rows past the Cook's distance curves steer the fit"
        hint = hint if drawn else "No row reaches a Cook's distance of 0.5"
        caption(ax, "Leverage and Cook's distance", hint, "Leverage", "Standardised residual")
        marks.name_points(ax, plotted, cloud, most=len(named) or marks.NAMED_ROWS)

    return [Subplot(draw, scatters.leverage(plotted, named))]


def _cooks_contours(ax: Axes, parameters: float) -> bool:
    """Where r²·h/(k·(1 − h)) is constant. Says whether any is in view."""
    right, (bottom, top) = min(ax.get_xlim()[1], 0.999), ax.get_ylim()
    h, drawn = np.linspace(right / 400, right, 400), False
    for distance in COOKS_CONTOURS:
        for sign in (1, -1):
            r = sign * np.sqrt(distance * parameters * (1 - h) / h)
            if bottom < r[-1] < top:
                ax.plot(h, r, color=style.ORANGE, lw=0.7 * distance + 0.5, zorder=3, gid="cook")
                at = len(h) * (2 if distance < 1 else 3) // 5
                at = at if bottom < r[at] < top else -1
                look = {"ha": "center", "va": "center", "bbox": style.CLEARED | {"alpha": 1}}
                style.note(ax, f"{distance:g}", (h[at], r[at]), (0, 0), color=style.ORANGE, **look)
                drawn = True
    return drawn


def cooks(plotted: PlotInput) -> list[Subplot]:
    def draw(ax: Axes, cloud: Cloud) -> None:
        stems = cloud.points if len(cloud.points) <= marks.VECTOR_POINTS else cloud.notable
        ax.vlines(stems.x, 0, stems.y, color=style.BLUE, linewidth=0.8, alpha=0.5)
        marks.draw_cloud(ax, cloud)
        hint = "How far the whole fit moves without each row"
        caption(ax, "Cook's distance", hint, "Row", "Cook's distance")
        marks.name_points(ax, plotted, cloud)

    return [Subplot(draw, scatters.cooks(plotted))]


def partial(plotted: PlotInput, chosen: list[Component]) -> list[Subplot]:
    def panel(component: Component, scatter: Scatter) -> Subplot:
        def draw(ax: Axes, cloud: Cloud) -> None:
            marks.draw_cloud(ax, cloud, component.axis.levels)
            hint = _quantile_hint(plotted, "the model")
            if hint is not None or not component.axis.levels:
                _draw_model(ax, cloud)
            if hint is None:
                marks.draw_trend(ax, cloud.trend)
                hint = "The mean should follow the dashed model"
                hint = "Each level's effect, with its rows" if component.axis.levels else hint
            title = f"Partial residuals: {short(component.name, 20)}"
            across = marks.axis_name(ax, _component_name(component), cloud, component.axis.dated)
            caption(ax, title, hint, across, "Component + residual")
            marks.name_points(ax, plotted, cloud, component.axis.levels)

        return Subplot(draw, scatter)

    return list(map(panel, chosen, partial_residuals(plotted, chosen)))


def _draw_model(ax: Axes, cloud: Cloud) -> None:
    x, y = cloud.points.x, cloud.points.guide
    if cloud.density is not None and cloud.trend is not None:
        x, y = np.append(x, cloud.trend.x), np.append(y, cloud.trend.guide)
    order = np.argsort(x)
    ax.plot(x[order], y[order], color=style.INK, lw=1.2, ls=(0, (4, 2)), zorder=5.5, gid="model")


def added_variable(plotted: PlotInput, name: str) -> Subplot:
    def draw(ax: Axes, cloud: Cloud) -> None:
        marks.draw_cloud(ax, cloud)
        solution = plotted.estimate.solution
        slope, ends = solution.coef[solution.names.index(name)], np.array(ax.dataLim.intervalx)
        ax.plot(ends, slope * ends, color=style.ORANGE, lw=2, zorder=5, gid="model")
        across, up = (
            f"{short(n, 22)}, given the rest" for n in (name, plotted.estimate.design.response_name)
        )
        hint = f"The slope is the coefficient, {number(slope)}"
        caption(ax, f"Added variable: {short(name, 22)}", hint, across, up)
        marks.name_points(ax, plotted, cloud)

    return Subplot(draw, scatters.added_variable(plotted, name))
