"""The plots behind an audit's findings."""

from dataclasses import replace
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from olskit.audit.auditing import Verdicts
from olskit.audit.findings import Verdict
from olskit.errors import OlskitError
from olskit.report.findings import TITLES
from olskit.report.plots import dependence, diagnostics, estimates, style
from olskit.report.plots.panels import Subplot, compose
from olskit.report.views.components import Component, components, is_endogenous
from olskit.report.views.estimates import slope_names
from olskit.report.views.input import PlotInput

MOST_NAMED = 5
#: Each status in words, with the colours of its text and its ground. The gravest is first.
BADGES = {
    "matters": ("Matters", "#ffffff", "#c2410c"),
    "inconclusive": ("Inconclusive", "#6f4e00", "#fcefc4"),
    "handled": ("Handled", "#0b5a42", "#d5f0e5"),
    "untestable": ("Untestable", "#463580", "#e8e3f7"),
    "not_checked": ("Not checked", "#45515e", "#e9edf1"),
    "minor": ("Minor", "#1d4f85", "#dfeaf6"),
    "ok": ("OK", "#0b5a42", "#eef7f2"),
}


def gravest_first(audit: Verdicts) -> list[Verdict]:
    return sorted(audit.by_key.values(), key=lambda finding: list(BADGES).index(finding.status))


def panels_of(plotted: PlotInput, finding: Verdict) -> list[Subplot]:
    """The finding's panels, the most telling first. A fit that cannot have them has none."""
    estimate, key, blamed = plotted.estimate, finding.key, _blamed(plotted, finding)
    if key == "collinearity":
        return estimates.vif(plotted) if _has_vif(plotted) else []
    if not estimate.measures.sigma > 0:
        return []
    if key == "linearity":
        own = diagnostics.partial(plotted, [blamed]) if blamed else []
        return own + diagnostics.residuals(plotted)
    if key == "homoscedasticity":
        name = blamed.name if blamed else None
        return diagnostics.residuals(plotted, name) + diagnostics.scale_location(plotted)
    if key == "normality":
        return diagnostics.qq(plotted)
    if key == "independence":
        timed = dependence.acf(plotted) + dependence.time(plotted) if estimate.roles.time else []
        return (_unless_refused(dependence.clusters, plotted) + timed)[:2]
    name = finding.subject if finding.subject in slope_names(estimate) else None
    if key == "influence" and not plotted.lacks_leverage:
        moved = _unless_refused(diagnostics.added_variable, plotted, name) if name else []
        return diagnostics.leverage(plotted, finding.rows[:MOST_NAMED]) + moved
    if key == "exogeneity" and name:
        return _unless_refused(estimates.sensitivity, plotted, name)
    return []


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


def _unless_refused(make: Any, *arguments: Any) -> list[Subplot]:
    try:
        made = make(*arguments)
    except OlskitError:  # the plot does not apply to this kind of fit
        return []
    return made if isinstance(made, list) else [made]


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
        for finding in (
            gravest_first(audit) if keys is None else [audit.by_key[key] for key in keys]
        )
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
