"""The numbers behind a fit's plain sentences: each variable's effect, in the data's own units."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from olskit.design.events import EventStudy
from olskit.design.learned.levels import label_text
from olskit.errors import OlskitError, OlskitWarning
from olskit.formula.functions import MENDS, SHIFTS, column_name
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Estimate
from olskit.report.views.events import COLUMNS, event_path, studies_by_name
from olskit.report.views.input import PlotInput
from olskit.report.views.outcomes import Predicted, predicted
from olskit.report.views.variables import (
    VariableSpread,
    as_given,
    held,
    percentiles,
    variable_spreads,
)
from olskit.results.coefficients import t_values
from olskit.results.effects.marginal import effects, means
from olskit.results.effects.variables import ByVariable, Variable, event_keys, keys_of
from olskit.results.predict.original import undoable

MOST_VARIABLES = 12
STOPS = np.array([0.1, 0.5, 0.9])  # the percentiles between which a curve is read
ROUND_SPANS = {"dates": (1, 7, 30, 365), "durations": (1, 60, 3_600, 86_400)}
_STRAIGHT = ("center", "scale", *MENDS, *SHIFTS)


@dataclass(frozen=True)
class Stretch:
    """The change from one value of a variable to another."""

    start: Any
    end: Any
    table: dict[str, Vector]  # of one row


@dataclass(frozen=True)
class VariableEffect:
    """A number's average slope, or the change from the reference to each other level or period."""

    name: str
    of: Predicted
    table: dict[str, Vector]  # `COLUMNS`. A slope is for one unit.
    levels: tuple[str, ...] = ()
    reference: str | None = None
    held: str = "numbers"
    step: float = 1.0  # a round change in a number, of no more than its standard deviation
    stretches: tuple[Stretch, ...] = ()  # of a curve, which no one slope describes
    partners: tuple[str, ...] = ()  # the variables that it is crossed with
    #: Of an event study: its name, its treatment, and which periods follow the reference.
    study: str | None = None
    treated: str | None = None
    after: tuple[int, ...] = ()


@dataclass(frozen=True)
class Answer:
    effects: list[VariableEffect]
    references: dict[str, str]  # of every factor and event study
    scale: str
    level: float
    unlisted: int  # variables
    adjusted: bool  # the model has several variables
    troubles: list[str]  # why a number or an interval is lacking


def plainest_scale(estimate: Estimate) -> str:
    """The response's own units, unless they need absorbed effects, which have no errors."""
    if estimate.effects:
        return "link"
    return "original" if undoable(estimate) else "response"


def answer(
    plotted: PlotInput, first: Collection[str] = (), level: float = 0.95, only: bool = False
) -> Answer:
    """Of many variables, those in `first` and then the clearest; with `only`, just those."""
    model, estimate = plotted.by_variable, plotted.estimate
    studies = {name: own for name, own in studies_by_name(estimate).items() if own[0].treated}
    in_events = event_keys(estimate.design)
    every = [v for v in model.variables if v.has_effect and v.key not in in_events]
    if only:
        every = [v for v in every if v.name in first]
        studies = {n: own for n, own in studies.items() if set(n.split(":")) & set(first)}
    shown, scale = _clearest(plotted, every, first), plainest_scale(estimate)
    found, troubles = [], []
    with warnings.catch_warnings(record=True, action="always", category=OlskitWarning) as raised:
        for name, own in studies.items():
            try:
                found.append(_event(plotted, name, own, level))
            except OlskitError as error:
                troubles.append(str(error))
        try:
            found += _by_variable(plotted, shown, scale, level) if shown else []
        except OlskitError as error:
            troubles.append(str(error))
    troubles += [str(each.message) for each in raised or () if each.category is OlskitWarning][:1]
    adjusted = len(model.variables) + len(estimate.effects) > 1
    references = {
        v.name: _label(v.levels.names[v.levels.reference])
        for v in model.variables
        if v.levels is not None and v.key not in in_events
    } | {each.name: each.reference for each in found if each.study and each.reference}
    return Answer(found, references, scale, level, len(every) - len(shown), adjusted, troubles)


def _clearest(
    plotted: PlotInput, variables: list[Variable], first: Collection[str]
) -> list[Variable]:
    """By the largest t of their columns, in the formula's order."""
    if len(variables) <= MOST_VARIABLES:
        return variables
    estimate, model = plotted.estimate, plotted.by_variable
    solution, size, t = estimate.solution, np.zeros(estimate.design.width), t_values(estimate)
    telling = t if np.isfinite(t).any() else estimate.coef * solution.norms
    size[solution.columns] = np.nan_to_num(np.abs(telling))

    def rank(variable: Variable) -> tuple[bool, float]:
        own = [size[run.columns].max(initial=0) for run in model.runs_of(variable)]
        return variable.name not in first, -max(own, default=0)

    kept = set(sorted(variables, key=rank)[: max(MOST_VARIABLES, len(first))])
    return [variable for variable in variables if variable in kept]


def _by_variable(
    plotted: PlotInput, variables: list[Variable], scale: str, level: float
) -> list[VariableEffect]:
    model, of = plotted.by_variable, predicted(plotted.estimate, scale)
    options: dict[str, Any] = {"scale": scale, "level": level}
    table = effects(plotted.checked, [variable.name for variable in variables], **options)
    spreads = variable_spreads(plotted.population, [v for v in variables if v.levels is None])
    found = []
    for variable in variables:
        own = [at for at, name in enumerate(table["variable"]) if name == variable.name]
        if not own:
            continue
        numbers = {key: table[key][own] for key in COLUMNS}
        effect = VariableEffect(variable.name, of, numbers, partners=_partners(model, variable))
        if variable.levels is not None:
            labels = list(map(_label, variable.levels.names))
            reference = labels.pop(variable.levels.reference)
            effect = replace(effect, levels=tuple(labels), reference=reference)
        elif table["contrast"][own[0]] != "slope":
            low, high = ("0", "1") if variable.step is None else ("False", "True")
            effect = replace(effect, levels=(high,), reference=low)
        else:
            holds, spread = held(model, variable), spreads[variable]
            effect = replace(effect, held=holds, step=_step(holds, spread))
            if _is_curved(model, variable):
                effect = replace(effect, stretches=_stretches(plotted, variable, spread, options))
        found.append(effect)
    return found


def _stretches(
    plotted: PlotInput, variable: Variable, spread: VariableSpread, options: dict[str, Any]
) -> tuple[Stretch, ...]:
    """From the 10th percentile to the median, and on to the 90th, each rounded to be read."""
    stops = percentiles(plotted.population, variable, STOPS)
    holds = held(plotted.by_variable, variable)
    if holds == "numbers" and (gaps := np.diff(np.unique(stops))).size:
        # No coarser than a tenth of a gap or of a value, so that a positive stop stays positive.
        finest = np.abs(np.append(gaps, stops[stops != 0])).min()
        stops = stops.round(1 - int(np.floor(np.log10(finest))))
    values = as_given(holds, np.unique(stops.round() if spread.whole else stops))
    return tuple(
        Stretch(*pair, means(plotted.checked, {variable.name: pair}, pairwise=True, **options))
        for pair in pairwise(values)
    )


def _event(
    plotted: PlotInput, name: str, studies: list[EventStudy], level: float
) -> VariableEffect:
    path = event_path(plotted.checked, studies, level)
    ordered = path.periods.dtype.kind in "iufM" and len(path.references)
    after = np.flatnonzero(path.periods > path.references.max()) if ordered else np.zeros(0, int)
    return VariableEffect(
        path.period,
        predicted(plotted.estimate, "link"),
        path.table,
        levels=tuple(map(_label, path.periods)),
        reference=", ".join(map(_label, path.references)),
        study=name,
        treated=path.treated,
        after=tuple(after.tolist()),
    )


def _label(label: Any) -> str:
    return label_text(label).removesuffix(".0") if isinstance(label, float) else label_text(label)


def _step(holds: str, spread: VariableSpread) -> float:
    if not spread.sd > 0:
        return 1.0
    if fitting := [span for span in ROUND_SPANS.get(holds, ()) if span <= spread.sd]:
        return float(fitting[-1])
    # A column that was standardised has an sd just under 1, and is read by 1.
    step = 10.0 ** np.floor(np.log10(1.1 * spread.sd))
    return float(max(step, 1) if spread.whole else step)


def _is_curved(model: ByVariable, variable: Variable) -> bool:
    """Whether it enters other than as itself, times other variables."""
    nodes = {node for run in model.runs_of(variable) for node in run.variables}
    parts = [part for node in nodes if variable.key in keys_of([node]) for part in node.walk()]
    return any(
        part.args and column_name(part) is None and not part.is_call(*_STRAIGHT) for part in parts
    )


def _partners(model: ByVariable, variable: Variable) -> tuple[str, ...]:
    crossed = [run for run in model.runs_of(variable) if len(run.variables) > 1]
    keys = set(keys_of(node for run in crossed for node in run.variables))
    return tuple(v.name for v in model.variables if v.key in keys and v is not variable)
