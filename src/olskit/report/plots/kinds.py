"""`Fit.plot`: the kinds of plot, and the options that each takes."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from olskit.errors import OlskitError, unknown_name
from olskit.report.plots import dependence, diagnostics, estimates
from olskit.report.plots.panels import Subplot, compose
from olskit.report.views.components import components, find_component, is_endogenous
from olskit.report.views.estimates import slope_names
from olskit.report.views.input import PlotInput
from olskit.results.result import Result

MOST_PANELS = 12


def overview(plotted: PlotInput) -> list[Subplot]:
    """R's four panels. A fit without leverage shows its path or its coefficients instead."""
    panels = diagnostics.residuals(plotted)
    if not plotted.lacks_sigma and plotted.has_normal_residuals:
        panels += diagnostics.qq(plotted) + diagnostics.scale_location(plotted)
    if not plotted.lacks_leverage:
        return panels + diagnostics.leverage(plotted)
    return panels + (estimates.path if estimates.has_path(plotted) else estimates.coefficients)(
        plotted
    )


def _names(term: Any, every: list[str]) -> list[str]:
    if term is None:
        if not every:
            raise OlskitError("The model has no term to plot.")
        if len(every) > MOST_PANELS:
            raise OlskitError(
                f"That would be {len(every):,} panels. Choose up to {MOST_PANELS} with term=, as "
                f"in term={every[:2]!r}."
            )
        return every
    names = list(term) if isinstance(term, list | tuple) else [term]
    if not names or not all(isinstance(name, str) for name in names):
        raise OlskitError(f"term= is a name or a list of names, not {term!r}.")
    return names


def _against(
    panels: Callable[[PlotInput, str | None], list[Subplot]],
) -> Callable[..., list[Subplot]]:
    def kind(plotted: PlotInput, term: Any = None) -> list[Subplot]:
        if term is None:
            return panels(plotted, None)
        return [panel for name in _names(term, []) for panel in panels(plotted, name)]

    return kind


def _partial(plotted: PlotInput, term: Any = None) -> list[Subplot]:
    found = components(plotted)
    usable = [each for each in found if not is_endogenous(plotted, each)] or found
    names = _names(term, [each.name for each in usable])
    return diagnostics.partial(plotted, [find_component(plotted, name) for name in names])


def _added_variable(plotted: PlotInput, term: Any = None) -> list[Subplot]:
    names = _names(term, slope_names(plotted.estimate))
    return [diagnostics.added_variable(plotted, name) for name in names]


def _sensitivity(plotted: PlotInput, term: Any = None) -> list[Subplot]:
    names = _names(term, slope_names(plotted.estimate))
    return [estimates.sensitivity(plotted, name) for name in names]


def _coefficients(
    plotted: PlotInput, term: Any = None, level: float = 0.95, standardize: bool = False
) -> list[Subplot]:
    names = None if term is None else _names(term, [])
    return estimates.coefficients(plotted, names, level, standardize)


KINDS: dict[str, Callable[..., list[Subplot]]] = {
    "residuals": _against(diagnostics.residuals),
    "qq": diagnostics.qq,
    "scale_location": _against(diagnostics.scale_location),
    "leverage": lambda plotted: diagnostics.leverage(plotted),
    "cooks": diagnostics.cooks,
    "partial": _partial,
    "added_variable": _added_variable,
    "acf": dependence.acf,
    "time": dependence.time,
    "clusters": dependence.clusters,
    "coefficients": _coefficients,
    "vif": estimates.vif,
    "sensitivity": _sensitivity,
    "path": estimates.path,
    "validation": estimates.validation,
}


def plot_fit(
    result: Result,
    kind: str | None = None,
    /,
    *,
    ax: Any = None,
    figsize: Any = None,
    **options: Any,
) -> Figure:
    if kind is not None and (not isinstance(kind, str) or kind not in KINDS):
        raise unknown_name("plot", str(kind), KINDS)
    panels = overview if kind is None else KINDS[kind]
    known = [*list(signature(panels).parameters)[1:], "ax", "figsize"]
    for option in options:
        if option not in known:
            raise unknown_name(f"{kind or 'overview'} plot option", option, known)
    if figsize is not None:
        size = np.asarray(figsize)
        if (
            ax is not None
            or size.shape != (2,)
            or size.dtype.kind not in "iuf"
            or not size.min() > 0
        ):
            raise OlskitError("figsize= is a width and a height in inches, and cannot go with ax=.")
        figsize = tuple(size)
    plotted = PlotInput(result)
    return compose(plotted, panels(plotted, **options), ax, figsize)
