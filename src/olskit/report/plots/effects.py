"""Panels that show what a model says: its line, a variable's curve, an event, its calibration."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from olskit.design.evaluate import as_numbers
from olskit.design.events import EventStudy
from olskit.design.learned.levels import label_text
from olskit.errors import OlskitError, counted
from olskit.linalg.arrays import Vector
from olskit.report.numbers import number
from olskit.report.plots import marks, style
from olskit.report.plots.panels import Subplot
from olskit.report.plots.style import PANEL, caption, short
from olskit.report.views import calibration as calibrating
from olskit.report.views import curves
from olskit.report.views.cloud import Cloud
from olskit.report.views.curves import EffectCurves, Line
from olskit.report.views.events import EventPath, event_path, studies_by_name
from olskit.report.views.input import PlotInput
from olskit.report.views.outcomes import Predicted, predicted, quantile_of
from olskit.report.views.variables import held
from olskit.report.wording import phrase_text
from olskit.results.effects.pretrends import pretrend_test
from olskit.results.effects.variables import Variable

MOST_ROWS = 16  # levels that each get a row and a name
LONGEST_LABEL = 40  # of an axis


def _intervals(level: float, lower: Vector, what: str = "intervals") -> str:
    return f"{100 * level:g}% {what}" if np.isfinite(lower).any() else "no intervals"


def _height_name(found: EffectCurves) -> str:
    name = found.of.label
    if found.base is not None:
        name = f"Change in {found.of.plain}"
    return short(name, LONGEST_LABEL)


def _variable_name(plotted: PlotInput, variable: Variable) -> str:
    in_seconds = variable.levels is None and held(plotted.by_variable, variable) == "durations"
    return short(variable.name, 48) + ", in seconds" * in_seconds


def _percent(share: float, _: float) -> str:
    return f"{100 * share:z.6g}%"


def _as_percent(axis: Any, of: Predicted) -> None:
    if of.is_chance:
        axis.set_major_formatter(_percent)


def _bounds(found: EffectCurves, line: Line) -> tuple[Vector, Vector]:
    """A chance's interval is cut at 0 and 1."""
    limits = (0, 1) if found.of.is_chance else (-np.inf, np.inf)
    return np.clip(line.lower, *limits), np.clip(line.upper, *limits)


def _draw_curve(ax: Axes, found: EffectCurves, line: Line, colour: str) -> Any:
    band = {"color": colour, "alpha": 0.2, "linewidth": 0, "zorder": 3, "gid": "band"}
    ax.fill_between(found.x, *_bounds(found, line), **band)  # type: ignore[arg-type]
    if found.dated:
        style.date_axis(ax)
    elif len(found.x) < curves.EVEN_POINTS and not (found.x % 1).any():
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return ax.plot(found.x, line.estimate, color=colour, linewidth=2, zorder=5, gid="model")[0]


def _draw_means(
    ax: Axes, x: Vector, y: Vector, bounds: Any, colour: str, across: bool = False
) -> Any:
    """Points with their intervals, which stand upright unless `across`."""
    size, width = (34, 2.0) if len(x) <= 40 else (7, 0.8)
    bars = ax.hlines if across else ax.vlines
    bars(
        x,
        bounds[0],
        bounds[1],
        colors=colour,
        linewidth=width,
        alpha=0.55,
        zorder=4,
        gid="intervals",
    )
    edge = {"edgecolors": "white", "linewidths": 0.7 * (size > 7)}
    return ax.scatter(*((y, x) if across else (x, y)), size, colour, zorder=5, gid="model", **edge)  # type: ignore[arg-type]


def fit(plotted: PlotInput, variable: Variable, scale: str, level: float) -> Subplot:
    found = curves.effect_curves(plotted, variable, scale, level)
    (line,), adjusted = found.lines, curves.is_adjusted(plotted, found, scale)

    def draw(ax: Axes, cloud: Cloud) -> None:
        marks.draw_cloud(ax, replace(cloud, undefined=0), found.levels)
        if len(found.levels) > MOST_ROWS:  # a rare level's interval would flatten the rows
            ax.set_ylim(ax.get_ylim())
        if found.levels:
            _draw_means(ax, found.x, line.estimate, _bounds(found, line), style.ORANGE)
        else:
            _draw_curve(ax, found, line, style.ORANGE)
        if cloud.undefined:
            style.footnote(ax, f"Not shown: {counted(cloud.undefined, 'row')} with no value")
        _as_percent(ax.yaxis, found.of)
        hint = f"The fit, with {_intervals(level, line.lower)}"
        if adjusted:
            hint += "; rows are net of the rest"
        elif len(plotted.by_variable.variables) > 1:
            hint += "; rows are as observed"
        up = _height_name(found)
        if quantile_of(plotted.estimate) is not None:
            hint = hint.replace("The fit", f"The {quantile_of(plotted.estimate):g} quantile")
            up = up.partition(" of ")[2]
        caption(
            ax, f"Fit along {short(variable.name, 28)}", hint, _variable_name(plotted, variable), up
        )

    return Subplot(draw, curves.rows_about(plotted, found, scale))


def effect(
    plotted: PlotInput, variable: Variable, scale: str, level: float, by: str | None = None
) -> Subplot:
    found = curves.effect_curves(plotted, variable, scale, level, by)
    in_rows = 0 < len(found.levels) <= MOST_ROWS

    def draw(ax: Axes, _: None) -> None:
        across, up = _variable_name(plotted, variable), _height_name(found)
        if in_rows:
            handles, across, up = _level_rows(ax, found), up, ""
        elif found.levels:
            handles, order = _many_levels(ax, found)
            across = short(variable.name, 24) + order
        else:
            pairs = zip(found.lines, style.LINES, strict=False)
            handles = [_draw_curve(ax, found, line, colour) for line, colour in pairs]
            rug = {"transform": ax.get_xaxis_transform(), "color": style.MUTED, "gid": "rug"}
            ax.plot(found.percentiles, np.full(len(found.percentiles), 0.015), "|", ms=6, **rug)  # type: ignore[arg-type]
            ax.margins(y=0.08)
        if found.base is not None:
            (ax.axvline if in_rows else ax.axhline)(0, zorder=2, **style.DASHED)
        _as_percent(ax.xaxis if in_rows else ax.yaxis, found.of)
        if by is not None:
            style.legend(
                ax, handles, [short(line.label, 18) for line in found.lines], short(by, 18)
            )
        what = "Average prediction" if found.base is None else f"Against {_base_name(found)}"
        hint = f"{what}, with {_intervals(level, found.lines[0].lower)}"
        caption(ax, short(variable.name, 30), hint, across, up)

    rows = len(found.levels) * (1 + len(found.lines)) / 2 * in_rows
    return Subplot(draw, height=max(PANEL[1], 1.2 + 0.135 * rows))


def _base_name(found: EffectCurves) -> str:
    assert found.base is not None
    if found.levels:
        return short(found.levels[found.base], 16)
    value = found.x[found.base]
    return style.day(value) if found.dated else number(value, 3)


def _side_by_side(ax: Axes, found: EffectCurves, places: Vector, across: bool) -> list[Any]:
    count = len(found.lines)
    shifts = (np.arange(count) - (count - 1) / 2) * 0.6 / count
    return [
        _draw_means(ax, places + shift, line.estimate, _bounds(found, line), colour, across)
        for line, shift, colour in zip(found.lines, shifts, style.LINES, strict=False)
    ]


def _level_rows(ax: Axes, found: EffectCurves) -> list[Any]:
    handles = _side_by_side(ax, found, found.x, across=True)
    names = [short(name, 22) for name in found.levels]
    names[found.reference] = short(names[found.reference], 16) + " (ref.)"
    style.name_bars(ax, names)
    return handles


def _many_levels(ax: Axes, found: EffectCurves) -> tuple[list[Any], str]:
    """Numbers and dates keep their order. Names are sorted by height, and the ends are named."""
    assert found.variable.levels is not None
    labels, heights = found.variable.levels.names, found.lines[0].estimate
    if labels.dtype.kind in "iufM":
        handles = _side_by_side(ax, found, as_numbers("", labels).astype(float), across=False)
        if labels.dtype.kind == "M":
            style.date_axis(ax)
        return handles, ""
    order = np.argsort(heights, kind="stable")
    places = np.argsort(order) + 1.0
    handles = _side_by_side(ax, found, places, across=False)
    known = order[np.isfinite(heights[order])]
    named = list(dict.fromkeys([known[-1], known[0], found.reference]))
    names = [
        short(found.levels[at], 13) + " (ref.)" if at == found.reference else found.levels[at]
        for at in named
    ]
    ax.set_xticks([])
    # A level with a row or two has an interval that would flatten all the others.
    lower, upper = _bounds(found, found.lines[0])
    widths = (upper - lower)[np.isfinite(upper - lower)]
    if len(widths) and len(found.lines) == 1:
        (bottom, top), usual = ax.get_ylim(), float(np.median(widths))
        ax.set_ylim(max(bottom, heights[known[0]] - usual), min(top, heights[known[-1]] + usual))
    marks.name_rows(ax, places[named], heights[named], names)
    return handles, f": {len(order):,} levels, lowest first"


def event(plotted: PlotInput, studies: list[EventStudy], level: float) -> Subplot:
    path, estimate = event_path(plotted.result, studies, level), plotted.estimate
    try:
        test = pretrend_test(estimate)
        before = f"; pre-trend test: {phrase_text((test,))}" * bool(np.isfinite(test.p))
    except OlskitError:  # there is no earlier period, or the model has no tests
        before = ""
    if len(studies_by_name(estimate)) > 1:
        before = ""  # the test is of all the studies together

    def draw(ax: Axes, _: None) -> None:
        x, references = _event_places(ax, path)
        y, lower, upper = (path.table[key] for key in ("estimate", "lower", "upper"))
        style.reference_line(ax)
        every = np.append(x, references)
        order, heights = np.argsort(every), np.append(y, np.zeros(len(references)))
        ax.plot(every[order], heights[order], color=style.PALE_BLUE, linewidth=1.4, zorder=2)
        _draw_means(ax, x, y, (lower, upper), style.BLUE)
        hollow = {"facecolors": "white", "edgecolors": style.ORANGE, "linewidths": 1.6}
        ax.scatter(references, np.zeros(len(references)), 40, zorder=6, gid="reference", **hollow)  # type: ignore[arg-type]
        if len(references):
            last = references.max()
            ax.axvline(last, color=style.ORANGE, linewidth=0.9, alpha=0.6, zorder=1)
            place = {"xycoords": ax.get_xaxis_transform(), "va": "top", "color": style.ORANGE}
            side = -1 if last > every.mean() else 1
            align = "left" if side > 0 else "right"
            style.note(
                ax, "reference", (last, 1), (4 * side, -2), ha=align, bbox=style.CLEARED, **place
            )
        if lost := int(np.isnan(y).sum()):
            style.footnote(ax, f"{counted(lost, 'period')} with no estimate")
        title = "Event study" + (f": {short(path.treated, 16)}" if path.treated else "")
        title += ", over cohorts" * path.averaged
        hint = _intervals(level, lower).capitalize() + before
        up = short(f"Change in {predicted(estimate, 'link').plain}", LONGEST_LABEL)
        caption(ax, title, hint, short(path.period, 48), up)

    return Subplot(draw)


def _event_places(ax: Axes, path: EventPath) -> tuple[Vector, Vector]:
    """Of the periods and the references. One far from all periods stands for the never treated."""
    if path.periods.dtype.kind not in "iufM":
        names = sorted(map(label_text, [*path.periods, *path.references]))
        marks.name_levels(ax, names)
        own, references = (
            np.array([names.index(label_text(p)) for p in each], float)
            for each in (path.periods, path.references)
        )
        return own, references
    own, references = (as_numbers("", p).astype(float) for p in (path.periods, path.references))
    if path.periods.dtype.kind == "M":
        style.date_axis(ax)
    else:
        ax.xaxis.set_major_locator(
            MaxNLocator(10, integer=not (own % 1).any(), steps=[1, 2, 5, 10])
        )
    if len(references) > 1:
        distance = np.abs(references[:, None] - own).min(axis=1)
        references = references[distance <= max(np.ptp(own), distance.min())]
    return own, references


def calibration(
    plotted: PlotInput, scale: str = "response", bins: int | None = None, level: float = 0.95
) -> list[Subplot]:
    pair = calibrating.pairing(plotted, scale)
    found = calibrating.binned(plotted, pair, bins, level)
    of, q = predicted(plotted.estimate, scale), quantile_of(plotted.estimate)
    with_rows = q is None and not of.is_chance

    def draw(ax: Axes, cloud: Cloud | None) -> None:
        if cloud is not None:
            marks.draw_cloud(ax, cloud)
        colour = style.ORANGE if with_rows else style.BLUE
        _draw_means(ax, found.predicted, found.observed, (found.lower, found.upper), colour)
        if q is None:
            middle = float(found.predicted.mean())
            ax.axline((middle, middle), slope=1, zorder=3, **style.DASHED)
        else:
            style.reference_line(ax, q)
        _as_percent(ax.xaxis, of)
        if not with_rows:
            ax.yaxis.set_major_formatter(_percent)
        name = of.plain.removeprefix("the ")
        up = f"Observed {name}" if with_rows else "Observed share"
        up = up if q is None else "Share of rows below the prediction"
        hint = f"Each bin's {100 * level:g}% interval should meet the line"
        caption(ax, "Calibration", hint, short(f"Predicted {name}", 48), short(up, LONGEST_LABEL))

    return [Subplot(draw, calibrating.against_predicted(pair) if with_rows else None)]
