"""The average prediction along one variable, and the rows about it."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from olskit.design.learned.levels import label_text
from olskit.diagnostics.row_values import RowValues
from olskit.errors import OlskitError, OlskitWarning, warn
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Estimate, Feature
from olskit.report.views.cloud import Scatter
from olskit.report.views.input import PlotInput
from olskit.report.views.outcomes import Predicted, predicted
from olskit.report.views.points import Points
from olskit.report.views.variables import as_given, held, percentiles, positions, variable_spreads
from olskit.results.effects.averaging import GRADIENT, VALUE, WEIGHT, Prediction, sums
from olskit.results.effects.delta import Linearisation, inference
from olskit.results.effects.marginal import means
from olskit.results.effects.scales import Scale
from olskit.results.effects.values import FEW_VALUES, chosen, usual_values
from olskit.results.effects.variables import ByVariable, Variable
from olskit.results.predict.original import observed_original, undoable

# A curve is computed at these percentiles, where the rows are, and evenly in between.
SHARES = np.linspace(0, 1, 21)
EVEN_POINTS = 41
STEPPED_POINTS = 201  # enough for a jump to look like one
MOST_LINES = 8


@dataclass(frozen=True)
class Line:
    label: str  # the value of `by`
    estimate: Vector
    lower: Vector
    upper: Vector


@dataclass(frozen=True)
class EffectCurves:
    variable: Variable
    of: Predicted
    x: Vector  # a level's number, days since 1970, seconds, or the value
    dated: bool
    levels: tuple[str, ...]  # of a factor or a 0/1 variable
    percentiles: Vector  # of a number, at `SHARES`
    lines: list[Line]
    #: If the height has no standard error: the place from which the lines give the change.
    base: int | None

    @property
    def reference(self) -> int:
        return self.variable.levels.reference if self.variable.levels else 0


def effect_curves(
    plotted: PlotInput, variable: Variable, scale: str, level: float, by: str | None = None
) -> EffectCurves:
    """Every row is given each value in turn, and keeps its other variables, as in `means`."""
    model, estimate = plotted.by_variable, plotted.estimate
    if variable.absorbed:
        raise OlskitError(f"`{variable.name}` is absorbed. Its effects are in fit.fixed_effects.")
    if variable.levels is not None:
        given, spread = list(variable.levels.names), np.zeros(0)
        x, levels = np.arange(len(given), dtype=float), tuple(map(label_text, given))
    else:
        spread = percentiles(plotted.population, variable, SHARES)
        x = _grid(plotted, variable, spread)
        given = as_given(held(model, variable), x)
        levels = ("0", "1") if x.tolist() == [0, 1] else ()
    at, groups = _groups(plotted, variable, by)
    at[variable.name], base = given, None
    table = _means(plotted, at, scale, level)
    if table is None:
        middle = 0 if levels else int(np.abs(x - spread[len(spread) // 2]).argmin())
        scale, base = "link", variable.levels.reference if variable.levels else middle
        table = _changes(plotted, variable, at, base, level)
    parts = (np.reshape(table[key], (-1, len(x))) for key in ("estimate", "lower", "upper"))
    lines = [Line(*each) for each in zip(groups, *parts, strict=True)]
    dated = not levels and held(model, variable) == "dates"
    return EffectCurves(variable, predicted(estimate, scale), x, dated, levels, spread, lines, base)


def _means(
    plotted: PlotInput, at: dict[str, Any], scale: str, level: float
) -> dict[str, Vector] | None:
    """None if the height has no standard error, though changes in it may have.

    Absorbed effects have none, and nor has a level that the jackknife would leave with no rows.
    """
    estimate = plotted.estimate
    undone = scale == "original" and undoable(estimate) is not None
    if estimate.effects and undone:
        raise OlskitError(
            "The original scale depends on the absorbed effects, which have no standard errors. "
            "Leave scale out, or write those factors as C() terms."
        )
    if estimate.effects:
        return None
    with warnings.catch_warnings(record=True, action="always", category=OlskitWarning) as raised:
        table = means(plotted.checked, at, scale=scale, level=level)
    linear = not undone and (scale == "link" or not plotted.by_family)
    if linear and np.isnan(table["lower"]).all() and estimate.supports(Feature.TESTS):
        return None
    for each in raised or ():
        warn(str(each.message))
    return table


def _grid(plotted: PlotInput, variable: Variable, spread: Vector) -> Vector:
    """Values that the variable can take: whole numbers and whole days stay whole."""
    count = STEPPED_POINTS if plotted.by_variable.steps_of(variable) else EVEN_POINTS
    x = np.append(spread, np.linspace(spread[0], spread[-1], count))
    whole = variable_spreads(plotted.population, [variable])[variable].whole
    return np.unique(x.round() + 0.0 if whole else x)


def _groups(
    plotted: PlotInput, variable: Variable, by: str | None
) -> tuple[dict[str, Any], list[str]]:
    if by is None:
        return {}, [""]
    other = plotted.by_variable.named(by)
    if other is variable:
        raise OlskitError(f"by= takes a variable other than `{variable.name}`.")
    values = usual_values(other, plotted.population).labels
    if other.levels is None and MOST_LINES < len(values) <= FEW_VALUES:
        values = values[[0, len(values) // 2, -1]]
    if len(values) > MOST_LINES:
        raise OlskitError(
            f"`{other.name}` has {len(values):,} levels, and by= draws up to {MOST_LINES} lines. "
            "Take the numbers from fit.means()."
        )
    texts = [f"{v:.4g}" if other.levels is None else label_text(v) for v in values]
    return {other.name: list(values)}, texts


def _changes(
    plotted: PlotInput, variable: Variable, at: dict[str, Any], base: int, level: float
) -> dict[str, Vector]:
    """The linear predictor less its value at `base`, in which absorbed effects cancel."""
    estimate, choices = plotted.estimate, chosen(plotted.by_variable, at)
    quantities = [Prediction(variable, value) for value in choices.pop(variable).values]
    settings = [{other: v} for other, each in choices.items() for v in each.values] or [{}]
    totals = sums(estimate.solution, plotted.population, Scale(), settings, quantities)[:, :, 0]
    averages = totals / totals[..., WEIGHT, None]
    change = (averages - averages[:, [base]]).reshape(-1, averages.shape[-1])
    found = Linearisation.of(estimate, change[:, VALUE], change[:, GRADIENT], (0.0, 0.0))
    names = [f"the change at {label_text(v)}" for v in at[variable.name]] * len(settings)
    return inference(plotted.checked, found, names, level)


def is_adjusted(plotted: PlotInput, found: EffectCurves, scale: str) -> bool:
    """Whether rows are drawn net of other variables, which needs errors that add to the mean."""
    estimate = plotted.estimate
    others = len([v for v in plotted.by_variable.variables if v.step is None]) > 1
    undone = scale == "original" and undoable(estimate) is not None
    return (others or found.base is not None) and not (plotted.by_family or undone)


def rows_about(plotted: PlotInput, found: EffectCurves, scale: str) -> Scatter:
    """The response against the variable; if adjusted, the line plus each row's residual."""
    estimate = plotted.estimate
    if estimate.supports(Feature.DEVIANCE) and (scale == "link" or estimate.effects):
        why = "With absorbed effects the line is on" if estimate.effects else "You asked for"
        raise OlskitError(
            f'{why} the link\'s scale, where the rows have no place. Use plot("effect"), or '
            'plot("partial").'
        )
    line = (found.x, found.lines[0].estimate) if is_adjusted(plotted, found, scale) else None
    place = partial(_placed, estimate, plotted.by_variable, found.variable, scale, line)
    return Scatter(place, len(found.levels), whole=True)


def observed(estimate: Estimate, scale: str, rows: RowValues) -> Vector:
    trials, chunk = estimate.roles.trials, rows.raw.chunk
    if scale == "original":
        return rows.raw.of(observed_original(estimate, trials, chunk))
    return rows.raw.of(estimate.details.observed(estimate.design, trials, chunk))


def _placed(
    estimate: Estimate,
    model: ByVariable,
    variable: Variable,
    scale: str,
    line: tuple[Vector, Vector] | None,
    rows: RowValues,
) -> Points:
    x = rows.raw.of(positions(model, variable, model.split(rows.raw.chunk)))
    y = observed(estimate, scale, rows) if line is None else np.interp(x, *line) + rows.residual
    return Points.of(rows, x, y, np.abs(rows.whitened))
