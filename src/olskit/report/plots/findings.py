"""The plots behind an audit's findings."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from olskit.audit.auditing import Verdicts
from olskit.audit.findings import Verdict
from olskit.errors import OlskitError
from olskit.report.findings import TITLES
from olskit.report.plots import dependence, diagnostics, effects, estimates, style
from olskit.report.plots.panels import Subplot, compose
from olskit.report.views.components import Component, components, is_endogenous
from olskit.report.views.estimates import slope_names
from olskit.report.views.input import PlotInput

MOST_NAMED = 5
#: Each status in words, with the colours of its text and its ground.
BADGES = {
    "matters": ("Matters", "#ffffff", "#c2410c"),
    "inconclusive": ("Inconclusive", "#6f4e00", "#fcefc4"),
    "handled": ("Handled", "#0b5a42", "#d5f0e5"),
    "untestable": ("Untestable", "#463580", "#e8e3f7"),
    "not_checked": ("Not checked", "#45515e", "#e9edf1"),
    "minor": ("Minor", "#1d4f85", "#dfeaf6"),
    "ok": ("OK", "#0b5a42", "#eef7f2"),
}


def panels_of(plotted: PlotInput, finding: Verdict) -> list[Subplot]:
    """The finding's panels, the most telling first, less those that this fit cannot have."""
    if finding.key != "collinearity" and not _has_residuals(plotted):
        return []
    panels: list[Subplot] = []
    for make, *arguments in _wanted(plotted, finding):
        with suppress(OlskitError):  # the plot does not apply to this kind of fit
            made = make(plotted, *arguments)
            panels += made if isinstance(made, list) else [made]
    return panels[:2]


def _wanted(plotted: PlotInput, finding: Verdict) -> list[tuple[Any, ...]]:
    """Each plot with its arguments. A finding that is not listed has none."""
    blamed = _blamed(plotted, finding)
    slope = finding.subject if finding.subject in slope_names(plotted.estimate) else None
    wanted: dict[str, list[tuple[Any, ...]]] = {
        "collinearity": [(estimates.vif,)] * bool(_has_vif(plotted)),
        "linearity": [(diagnostics.partial, [blamed])] * bool(blamed) + [(diagnostics.residuals,)],
        "homoscedasticity": [
            (diagnostics.residuals, blamed and blamed.name),
            (diagnostics.scale_location,),
        ],
        "normality": [(diagnostics.qq,)],
        "independence": [(dependence.clusters,), (dependence.acf,), (dependence.time,)],
        "influence": [(diagnostics.leverage, finding.rows[:MOST_NAMED])]
        + [(diagnostics.added_variable, slope)] * bool(slope and not plotted.lacks_leverage),
        "exogeneity": [(estimates.sensitivity, slope)] * bool(slope),
        "response": [(effects.calibration,)] * (finding.status != "ok"),
    }
    return wanted.get(finding.key, [])


def _has_residuals(plotted: PlotInput) -> bool:
    try:
        plotted.check_residuals(scaled=False)
    except OlskitError:
        return False
    return True


def _blamed(plotted: PlotInput, finding: Verdict) -> Component | None:
    if finding.subject is None:
        return None
    named = (each for each in components(plotted) if finding.subject in each.names)
    return next((each for each in named if not is_endogenous(plotted, each)), None)


def _has_vif(plotted: PlotInput) -> bool:
    """With one term there is nothing to compare, and with too few rows nothing to compute."""
    estimate = plotted.estimate
    return len(components(plotted)) + len(estimate.solution.aliased) > 1 and (
        len(estimate.solution.names) < estimate.nobs
    )


def checked_input(audit: Verdicts) -> PlotInput:
    """Changed data is refused here, so that it cannot pass for a plot that does not apply."""
    plotted = PlotInput(audit.result)
    _ = plotted.link
    return plotted


def plot_audit(audit: Verdicts, keys: tuple[str, ...] | None = None, figsize: Any = None) -> Figure:
    """One panel for each finding that has a plot, or for those in `keys`, under its status."""
    plotted = checked_input(audit)
    panels = [
        replace(panel, draw=partial(_headed, panel, finding))
        for finding in (audit.ranked if keys is None else [audit.by_key[key] for key in keys])
        for panel in panels_of(plotted, finding)[:1]
    ]
    if not panels:
        plotted.check_residuals()
        raise OlskitError("None of these findings has a plot for this fit.")
    return compose(plotted, panels, figsize=figsize)


def _headed(panel: Subplot, finding: Verdict, ax: Axes, cloud: Any) -> None:
    panel.draw(ax, cloud)
    font: dict[str, Any] = {"fontsize": style.LARGE, "weight": "bold", "color": style.INK}
    title = ax.set_title(TITLES[finding.key], loc="left", pad=21, **font, **style.LITERAL)
    word, colour, ground = BADGES[finding.status]
    box = {"boxstyle": "round,pad=0.32,rounding_size=0.7", "facecolor": ground, "linewidth": 0}
    look = {"color": colour, "weight": "bold", "fontsize": 8, "va": "center", "bbox": box}
    style.note(ax, word, (1, 0.55), (10, 0), xycoords=title, annotation_clip=False, **look)
