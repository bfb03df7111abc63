"""One pass: the weighted sums of predictions and slopes, with their gradients.

With μ = h(η) and η = z·b, a prediction has the gradient h′·z. A slope is h′·η′, where ′ on η and z
is the derivative by the variable, and it has the gradient h″·η′·z + h′·z′. These are sums over
rows, so they merge, and the delta method needs no finite differences.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.chunk import missing
from olskit.design.block import Block
from olskit.design.derivatives import derivative, derivative_columns, smooth_keys
from olskit.design.evaluate import as_numbers
from olskit.design.layout import Run
from olskit.formula.syntax import Node, column
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.extended import Extended
from olskit.results.effects.rows import Batch, Population
from olskit.results.effects.scales import Curve, Scale
from olskit.results.effects.variables import ByVariable, Setting, Variable, block_of
from olskit.solve.projector import Projector
from olskit.solve.solution import Solution

_DERIVATIVE = column("<derivative>")
# The places in a row of sums. The gradient is by the coefficient of each column of a block,
# and then of each curve that the way to the original scale has.
WEIGHT, VALUE, GRADIENT = 0, 1, slice(2, None)


@dataclass(frozen=True)
class Prediction:
    """With a variable set to one value in every row."""

    variable: Variable
    value: Any


@dataclass(frozen=True)
class Moved:
    """A prediction with a variable raised by `change`, in the rows that have it."""

    variable: Variable
    change: float


@dataclass(frozen=True)
class Slope:
    """By a variable or, if `relative`, by its logarithm, in the rows that have it."""

    variable: Variable
    relative: bool = False


Quantity = Prediction | Moved | Slope


@dataclass(frozen=True)
class Averager:
    model: ByVariable
    scale: Scale
    residual: Extended  # η is minus the residual of a response of zero
    exact: bool
    groups: int


def sums(
    solution: Solution,
    rows: Population,
    scale: Scale,
    settings: Sequence[Setting],
    quantities: Sequence[Quantity],
) -> Matrix:
    """setting × quantity × group × (weight, value, gradient)."""
    model = rows.batching.model
    count = len(settings) * len(quantities) * rows.groups
    mend = "Ask for fewer variables, values or groups."
    # Several blocks' sums are alive at once.
    limits.check_dense(8 * count, model.design.width, "The work on these averages", mend)
    averager = Averager(
        model, scale, solution.residual, Projector.needs_exact(solution), rows.groups
    )

    def summarise(batch: Batch) -> Matrix:
        with np.errstate(all="ignore"):
            each = (_Rows(averager, batch, setting) for setting in settings)
            return np.array([[under.sums(quantity) for quantity in quantities] for under in each])

    return rows.reduce(summarise)


def error_shares(solution: Solution, rows: Population, scale: Scale) -> tuple[float, float]:
    """What having estimated the errors' distribution adds to a variance on the original scale.

    It is a share of the variance from the coefficients, and a share of the squared estimate.
    """
    if (back := scale.back) is None:
        return 0.0, 0.0
    averager = Averager(
        rows.batching.model, scale, solution.residual, Projector.needs_exact(solution), 1
    )

    def summarise(batch: Batch) -> Vector:
        own = _Rows(averager, batch, {})
        at = back.at(own.block, own.linear)
        parts = [
            at.spread_share,
            at.slope**2,
            np.sqrt(at.own_variance),
            np.abs(at.mean + back.shift),
        ]
        return np.array(parts) @ batch.weight  # type: ignore[no-any-return]

    spread, slope, deviation, mean = rows.reduce(summarise)
    return spread / slope, (deviation / mean) ** 2


class _Rows:
    """A batch under one setting."""

    def __init__(self, averager: Averager, batch: Batch, setting: Setting):
        self.averager, self.batch, self.setting = averager, batch, setting
        self.model, self.scale = averager.model, averager.scale
        self.coef: Vector = -averager.residual.hi
        self.chunk = self.model.set(batch.chunk, setting)
        self._without: tuple[Variable, Indices, Vector, Vector] | None = None

    def sums(self, quantity: Quantity) -> Matrix:
        variable = quantity.variable
        if isinstance(quantity, Prediction):
            if self.model.is_additive(variable) and not self.scale.follows_columns:
                return self._additive_predictions(variable, quantity.value)
            return self._under(variable, quantity.value)._predictions()
        absent = missing(self.chunk.values[variable.key])
        rows = self if absent is None else self._weighted(self.batch.weight * ~absent)
        if isinstance(quantity, Slope):
            return rows._slopes(variable, quantity.relative)
        if not quantity.change:
            return rows._predictions()
        own: Any = self.chunk.values[variable.key]
        unit = {"M": np.timedelta64(1, "D"), "m": np.timedelta64(1, "s")}.get(own.dtype.kind, 1.0)
        return rows._under(variable, own + quantity.change * unit)._predictions()

    def _under(self, variable: Variable, value: Any) -> "_Rows":
        return _Rows(self.averager, self.batch, {**self.setting, variable: value})

    def _weighted(self, weight: Vector) -> "_Rows":
        return _Rows(self.averager, replace(self.batch, weight=weight), self.setting)

    @cached_property
    def block(self) -> Block:
        return self.model.block(self.chunk, self.averager.exact)

    @cached_property
    def linear(self) -> Vector:
        if self.averager.exact:
            return -self.block.exact_times(self.averager.residual[:, None])[:, 0]
        return self.block.times(self.coef)

    @cached_property
    def curve(self) -> Curve:
        return self.scale(self.block, self.linear)

    def _total(self, values: Any) -> Vector:
        """Σ w·values in each group."""
        batch = self.batch
        if not np.ndim(values):
            return self._weights * values  # type: ignore[no-any-return]
        if batch.groups is None:
            return np.array([batch.weight @ values])
        return np.bincount(batch.groups, batch.weight * values, self.averager.groups)

    def _column_totals(self, block: Block, values: Any) -> Matrix:
        """Σ w·values·z in each group."""
        weight = self.batch.weight * values
        if self.batch.groups is None:
            return block.sums(weight)[None]
        totals = np.zeros((self.averager.groups, block.width))
        block.add_group_sums(totals, self.batch.groups, weight)
        return totals

    @cached_property
    def _weights(self) -> Vector:
        return self._total(np.ones(self.chunk.size))

    def _row(self, value: Vector, *gradients: Matrix) -> Matrix:
        return np.column_stack([self._weights, value, *gradients])

    def _by_curves(self, by_linear: Any, derivatives: Matrix | None = None) -> list[Matrix]:
        """The rest of a gradient, as if the scale's own curves were further columns of η."""
        if self.scale.back is None or not self.scale.follows_columns:
            return []
        curves = self.block.holding(self.scale.back.curves(self.block, self.linear))
        gradient = self._column_totals(curves, by_linear)
        if derivatives is not None:
            gradient += self._column_totals(self.block.holding(derivatives), self.curve.slope)
        return [gradient]

    def _predictions(self) -> Matrix:
        curve = self.curve
        gradient = self._column_totals(self.block, curve.slope)
        return self._row(self._total(curve.mean), gradient, *self._by_curves(curve.slope))

    @cached_property
    def _own_predictions(self) -> Matrix:
        return self._predictions()

    def _additive_predictions(self, variable: Variable, value: Any) -> Matrix:
        """A short cut, which builds one row for each level and not a whole block."""
        if self._without is None or self._without[0] is not variable:
            own = np.concatenate([run.columns for run in self.model.runs_of(variable)])
            picked = np.zeros(len(self.coef))
            picked[own] = self.coef[own]
            rest = self.linear - self.block.times(picked)
            self._without = variable, own, rest, self._total(rest)
        _, own, rest, rest_total = self._without
        first = self.model.set(self.chunk.slice(0, 1), {**_first(self.setting), variable: value})
        row = self.model.block(first).densified().dense[0, own]
        part = row @ self.coef[own]
        if self.scale.is_linear:
            total = rest_total + self._weights * part
            gradient = self._own_predictions[:, GRADIENT].copy()
        else:
            curve = self.scale(self.block, rest + part)
            total, gradient = self._total(curve.mean), self._column_totals(self.block, curve.slope)
        gradient[:, own] = gradient[:, :1] * row
        return self._row(total, gradient)

    @cached_property
    def _slope_totals(self) -> tuple[Vector, Matrix]:
        return self._total(self.curve.slope), self._curvature_totals(self.curve.curvature)

    def _curvature_totals(self, by_linear: Any) -> Matrix:
        if self.scale.is_linear:
            return np.zeros((self.averager.groups, len(self.coef)))
        return self._column_totals(self.block, by_linear)

    def _slopes(self, variable: Variable, relative: bool) -> Matrix:
        runs, key = self.model.runs_of(variable), variable.key
        plain = self.model.is_additive(variable) and [run.source for run in runs] == [key]
        if plain and not relative and self.scale.back is None:
            # A short cut for a plain column, whose η′ is its coefficient.
            at, (slope, curvature) = runs[0].first, self._slope_totals
            gradient = curvature * self.coef[at]
            gradient[:, at] += slope
            return self._row(slope * self.coef[at], gradient)
        design = self.model.design
        unit = np.nan_to_num(as_numbers(key, self.chunk.values[key])) if relative else 1.0
        blocks = self._derivatives(key, runs, unit)
        if blocks is None:
            return self._row(
                self._total(np.nan), self._curvature_totals(0.0), *self._by_curves(0.0)
            )
        offsets = (
            derivative(node, key, self.chunk, design.state) for node in design.formula.offsets
        )
        change = sum(offsets) * unit + sum(block.times(self.coef) for block in blocks)
        slopes, by_linear, curves = self.scale.changes(self.block, self.curve, change, blocks)
        gradient = self._curvature_totals(by_linear)
        for block in blocks:
            gradient += self._column_totals(block, self.curve.slope)
        return self._row(self._total(slopes), gradient, *self._by_curves(by_linear, curves))

    def _derivatives(self, key: str, runs: list[Run], unit: Any) -> list[Block] | None:
        """unit·z′ by the product rule: a block for each part of a term that moves.

        None if a slope is infinite, as that of √x is at 0.
        """
        design, blocks = self.model.design, []
        numeric = (node for run in runs for node in run.variables if node not in run.coding)
        for node in dict.fromkeys(node for node in numeric if key in smooth_keys(node)):
            slopes = derivative_columns(node, key, self.chunk, design.state)
            slopes = np.where(unit == 0, 0.0, slopes * unit)
            if not np.isfinite(slopes).all():
                return None
            moved = tuple(_differentiated(run, node) for run in runs if node in run.variables)
            part = replace(
                design,
                shift=None,
                formula=replace(design.formula, offsets=()),
                layout=replace(design.layout, runs=moved),
            )
            chunk = replace(self.chunk, values=self.chunk.values | {_DERIVATIVE.value: slopes})
            blocks.append(_without_constant(block_of(part, chunk)))
        return blocks


def _first(setting: Setting) -> Setting:
    return {variable: value[:1] for variable, value in setting.items()}


def _differentiated(run: Run, node: Node) -> Run:
    variables = tuple(_DERIVATIVE if each == node else each for each in run.variables)
    return replace(run, variables=variables, source=None)


def _without_constant(block: Block) -> Block:
    block.dense[:, 0] = 0
    return block
