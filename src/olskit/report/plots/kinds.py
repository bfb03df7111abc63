"""`Fit.plot`: the kinds of plot, and the options that each takes."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from olskit.audit.views.components import components, find_component, is_endogenous
from olskit.audit.views.estimates import slope_names
from olskit.audit.views.subject import Subject
from olskit.errors import OlskitError, unknown_name
from olskit.report.plots import dependence, diagnostics, estimates
from olskit.report.plots.panels import Panel, compose
from olskit.results.fit import Fit

MOST_PANELS = 12


def overview(subject: Subject) -> list[Panel]:
    """R's four panels. A fit without leverage shows its path or its coefficients instead."""
    panels = diagnostics.residuals(subject) + diagnostics.qq(subject)
    panels += diagnostics.scale_location(subject)
    if not subject.lacks_leverage:
        return panels + diagnostics.leverage(subject)
    return panels + (estimates.path if estimates.has_path(subject) else estimates.coefficients)(
        subject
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
    panels: Callable[[Subject, str | None], list[Panel]],
) -> Callable[..., list[Panel]]:
    def kind(subject: Subject, term: Any = None) -> list[Panel]:
        if term is None:
            return panels(subject, None)
        return [panel for name in _names(term, []) for panel in panels(subject, name)]

    return kind


def _partial(subject: Subject, term: Any = None) -> list[Panel]:
    found = components(subject)
    usable = [each for each in found if not is_endogenous(subject, each)] or found
    names = _names(term, [each.name for each in usable])
    return diagnostics.partial(subject, [find_component(subject, name) for name in names])


def _added_variable(subject: Subject, term: Any = None) -> list[Panel]:
    names = _names(term, slope_names(subject.estimate))
    return [diagnostics.added_variable(subject, name) for name in names]


def _sensitivity(subject: Subject, term: Any = None) -> list[Panel]:
    names = _names(term, slope_names(subject.estimate))
    return [estimates.sensitivity(subject, name) for name in names]


def _coefficients(
    subject: Subject, term: Any = None, level: float = 0.95, standardize: bool = False
) -> list[Panel]:
    names = None if term is None else _names(term, [])
    return estimates.coefficients(subject, names, level, standardize)


KINDS: dict[str, Callable[..., list[Panel]]] = {
    "residuals": _against(diagnostics.residuals),
    "qq": diagnostics.qq,
    "scale_location": _against(diagnostics.scale_location),
    "leverage": lambda subject: diagnostics.leverage(subject),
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
    fit: Fit, kind: str | None = None, *, ax: Any = None, figsize: Any = None, **options: Any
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
    subject = Subject(fit)
    return compose(subject, panels(subject, **options), ax, figsize)
