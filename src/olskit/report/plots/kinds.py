"""`Fit.plot`: the kinds of plot, and the options that each takes."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from olskit.errors import OlskitError, check_choice, unknown_name
from olskit.formula.terms import term_label
from olskit.report.plots import dependence, diagnostics, effects, estimates
from olskit.report.plots.panels import Subplot, compose
from olskit.report.views.components import components, find_component, is_endogenous
from olskit.report.views.estimates import slope_names
from olskit.report.views.events import studies_by_name
from olskit.report.views.input import PlotInput
from olskit.results.effects.variables import Variable, keys_of
from olskit.results.predict.original import SCALES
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
    plotted: PlotInput, term: Any = None, level: float = 0.95, standardize: bool | None = None
) -> list[Subplot]:
    names = None if term is None else _names(term, [])
    return estimates.coefficients(plotted, names, level, standardize)


def _variables(plotted: PlotInput, term: Any) -> list[Variable]:
    """By their own names, or by that of any term in one of them, such as `log(income)`."""
    model = plotted.by_variable
    every = [each.name for each in model.variables if each.has_effect]
    terms = {term_label(each): set(keys_of(each)) for each in plotted.estimate.design.layout.terms}

    def find(name: str) -> Variable:
        own = [each for each in model.variables if terms.get(name) == {each.key}]
        return own[0] if own and name not in every else model.named(name)

    return [find(name) for name in _names(term, every)]


def _fit(
    plotted: PlotInput, term: Any = None, scale: str = "response", level: float = 0.95
) -> list[Subplot]:
    check_choice("scale", scale, SCALES)
    return [effects.fit(plotted, each, scale, level) for each in _variables(plotted, term)]


def _effect(
    plotted: PlotInput,
    term: Any = None,
    by: str | None = None,
    scale: str = "response",
    level: float = 0.95,
) -> list[Subplot]:
    check_choice("scale", scale, SCALES)
    found = [each for each in _variables(plotted, term) if term is not None or each.name != by]
    if not found:
        raise OlskitError(f"The model has no variable but `{by}`. Leave by= out.")
    return [effects.effect(plotted, each, scale, level, by) for each in found]


def _event(plotted: PlotInput, term: Any = None, level: float = 0.95) -> list[Subplot]:
    studies = studies_by_name(plotted.estimate)
    if not studies:
        raise OlskitError(
            "This plot needs an event study, such as `y ~ i(since, treated, ref=-1)`."
        )
    chosen = []
    for name in _names(term, list(studies)):
        parts = [key for key in studies if name in key.split(":")]
        if name not in studies and not parts:
            raise unknown_name("event study", name, studies)
        chosen += [name] if name in studies else parts
    return [effects.event(plotted, studies[name], level) for name in chosen]


KINDS: dict[str, Callable[..., list[Subplot]]] = {
    "fit": _fit,
    "effect": _effect,
    "event": _event,
    "calibration": effects.calibration,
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
