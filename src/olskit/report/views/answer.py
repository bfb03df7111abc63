"""The numbers behind a fit's plain sentences: each variable's effect, in the data's own units."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from olskit.design.events import EventStudy
from olskit.design.learned.levels import label_text
from olskit.errors import OlskitError, OlskitWarning
from olskit.formula.functions import column_name
from olskit.linalg.arrays import Vector
from olskit.report.views.events import COLUMNS, event_path, studies_by_name
from olskit.report.views.input import PlotInput
from olskit.report.views.outcomes import Predicted, predicted
from olskit.report.views.variables import as_given, dispersions, held, percentiles
from olskit.results.coefficients import t_values
from olskit.results.effects.marginal import Columns, effects
from olskit.results.effects.variables import ByVariable, Variable, keys_of

MOST_VARIABLES = 12
#: Scales and kinds, the plainest first. Absorbed effects, or a response that cannot be undone,
#: rule some out.
READINGS = (("original", "difference"), ("response", "difference"))
ABSORBED_READINGS = (("original", "difference"), ("response", "ratio"), ("link", "difference"))
ENDS = np.array([0.1, 0.9])  # the percentiles at which a curve's slope is also given
DAYS = (1, 7, 30, 365)
SECONDS = (1, 60, 3_600, 86_400)


@dataclass(frozen=True)
class Effect:
    """A number's slope, or the change from the reference to each other level or period."""

    name: str
    of: Predicted
    table: dict[str, Vector]  # `COLUMNS`. A slope is for one unit.
    ratio: bool = False
    levels: tuple[str, ...] = ()
    reference: str | None = None
    held: str = "numbers"
    step: float = 1.0  # a round change in a number, of about its standard deviation
    ends: tuple[tuple[object, float], ...] = ()  # a curve's slope at a low and a high value
    partners: tuple[str, ...] = ()  # the variables that it is crossed with
    event: bool = False
    treated: str | None = None  # in an event study


@dataclass(frozen=True)
class Answer:
    effects: list[Effect]
    scale: str
    level: float
    unlisted: int  # variables
    adjusted: bool  # the model has several variables
    refusal: str | None = None


def answer(
    plotted: PlotInput, first: Collection[str] = (), level: float = 0.95, only: bool = False
) -> Answer:
    """Of many variables, those in `first` and then the clearest; with `only`, just those."""
    model, estimate, studies = (
        plotted.by_variable,
        plotted.estimate,
        studies_by_name(plotted.estimate),
    )
    # Without a treatment, `i()` is a factor like any other.
    studies = {name: own for name, own in studies.items() if own[0].treated or estimate.effects}
    in_events = set(keys_of(node for own in studies.values() for s in own for node in s.term))
    in_events -= {
        key
        for term in estimate.design.layout.terms
        if not any(node.is_call("i") for node in term)
        for key in keys_of(term)
    } - set(keys_of(n for own in studies.values() for n in (own[0].period, own[0].treated) if n))
    every = [v for v in model.variables if v.has_effect and v.key not in in_events]
    every = [v for v in every if v.name in first] if only else every
    shown = _clearest(plotted, every, first)
    found, scale, refusal = [], "response", None
    with warnings.catch_warnings(action="ignore", category=OlskitWarning):  # the sentences say it
        try:
            if shown:
                found, scale = _by_variable(plotted, shown, level)
            for own in studies.values():
                found.insert(0, _event(plotted, own, level))
        except OlskitError as error:
            refusal = str(error)
    adjusted = len(model.variables) + len(estimate.effects) > 1
    return Answer(found, scale, level, len(every) - len(shown), adjusted, refusal)


def _clearest(
    plotted: PlotInput, variables: list[Variable], first: Collection[str]
) -> list[Variable]:
    """By the largest t of their columns, in the formula's order."""
    if len(variables) <= MOST_VARIABLES:
        return variables
    estimate, model = plotted.estimate, plotted.by_variable
    solution, size = estimate.solution, np.zeros(estimate.design.width)
    t = t_values(estimate)
    size[solution.columns] = np.nan_to_num(
        np.abs(t if np.isfinite(t).any() else estimate.coef * solution.norms)
    )

    def rank(variable: Variable) -> tuple[bool, float]:
        own = [size[run.columns].max(initial=0) for run in model.runs_of(variable)]
        return variable.name not in first, -max(own, default=0)

    kept = set(sorted(variables, key=rank)[:MOST_VARIABLES])
    return [variable for variable in variables if variable in kept]


def _by_variable(
    plotted: PlotInput, variables: list[Variable], level: float
) -> tuple[list[Effect], str]:
    estimate, model = plotted.estimate, plotted.by_variable
    *plainer, last = ABSORBED_READINGS if estimate.effects else READINGS

    def read(names: list[str], scale: str, kind: str, at: object = None) -> Columns:
        options = {"scale": scale, "kind": kind, "level": level, "learner": plotted.learner}
        return effects(plotted.checked, names, at=at, **options)  # type: ignore[arg-type]

    for scale, kind in (*plainer, last):
        try:
            table = read([variable.name for variable in variables], scale, kind)
            break
        except OlskitError:
            if (scale, kind) == last:
                raise
    ratio = kind == "ratio"
    of = predicted(estimate, "original" if ratio else scale)
    spreads = dispersions(plotted.population, [v for v in variables if v.levels is None])
    found = []
    for variable in variables:
        own = [at for at, name in enumerate(table["variable"]) if name == variable.name]
        if not own:
            continue
        numbers = {key: table[key][own] for key in COLUMNS}
        effect = Effect(variable.name, of, numbers, ratio, partners=_partners(model, variable))
        if variable.levels is not None:
            labels = list(map(label_text, variable.levels.labels))
            reference = labels.pop(variable.levels.reference)
            effect = replace(effect, levels=tuple(labels), reference=reference)
        elif table["contrast"][own[0]] not in ("slope", "+1"):
            effect = replace(effect, levels=("1",), reference="0")
        else:
            holds, spread = held(model, variable), spreads[variable]
            effect = replace(effect, held=holds, step=_step(holds, spread.sd, spread.whole))
            if _is_curved(model, variable):
                ends = np.unique(percentiles(plotted.population, variable, ENDS))
                values = as_given(holds, ends.round() if spread.whole else ends)
                try:
                    slopes = read([variable.name], scale, kind, {variable.name: values})["estimate"]
                    effect = replace(effect, ends=tuple(zip(values, slopes, strict=False)))
                except OlskitError:  # a slope is infinite there
                    pass
        found.append(effect)
    return found, scale


def _event(plotted: PlotInput, studies: list[EventStudy], level: float) -> Effect:
    path = event_path(plotted.checked, studies, level)
    return Effect(
        path.period,
        predicted(plotted.estimate, "link"),
        path.table,
        levels=tuple(map(label_text, path.periods)),
        reference=", ".join(map(label_text, path.references)),
        event=True,
        treated=path.treated,
    )


def _step(holds: str, sd: float, whole: bool) -> float:
    """The largest round change that is no more than a standard deviation."""
    if not sd > 0:
        return 1.0
    units = {"dates": DAYS, "durations": SECONDS}.get(holds, ())
    if fitting := [unit for unit in units if unit <= sd]:
        return float(fitting[-1])
    step = 10.0 ** np.floor(np.log10(2 * sd))
    return float(max(step, 1) if whole else step)


def _is_curved(model: ByVariable, variable: Variable) -> bool:
    """Whether it enters other than as itself, times other variables."""
    nodes = {node for run in model.runs_of(variable) for node in run.variables}
    own = [node for node in nodes if variable.key in keys_of([node])]
    straight = ("center", "scale", "impute", "lag", "lead", "diff", "missing")
    return any(column_name(node) is None and not node.is_call(*straight) for node in own)


def _partners(model: ByVariable, variable: Variable) -> tuple[str, ...]:
    crossed = [run for run in model.runs_of(variable) if len(run.variables) > 1]
    keys = set(keys_of(node for run in crossed for node in run.variables))
    return tuple(v.name for v in model.variables if v.key in keys and v is not variable)
