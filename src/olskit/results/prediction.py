"""Predictions for new rows, with intervals. A row with a missing value is predicted as NaN."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk, Coded
from olskit.data.columns import is_instance
from olskit.data.memory import MemorySource
from olskit.data.source import Source, Table
from olskit.design.block import Block
from olskit.design.building import check_columns, read, select
from olskit.design.design import unseen_error
from olskit.design.evaluate import evaluate
from olskit.design.parts import multiply
from olskit.design.polynomials import Recurrence
from olskit.design.sample import clock_of
from olskit.design.selection import ROW_ORDER_NAME, Roles, Selection, not_finite_error
from olskit.design.timeline import Timeline
from olskit.errors import OlskitError, listing, public_name, warn
from olskit.estimators.autoregression import RESTART, Process
from olskit.estimators.scores import Scores
from olskit.inference.wald import critical_t
from olskit.linalg.arrays import Matrix, Vector
from olskit.results.estimate import Estimate
from olskit.results.new_data import open_new
from olskit.results.questions import sampling_covariance
from olskit.results.roles import attach
from olskit.results.tables import frame

INTERVAL_COLUMNS = ("fit", "se", "lower", "upper")


@dataclass(frozen=True)
class Predictor:
    """Turns a chunk into a column of predictions, or into the four columns of an interval."""

    estimate: Estimate
    scores: Scores
    selection: Selection
    unseen: str
    interval: str | None = None
    multiplier: float = np.nan
    precision: float = 1.0  # of every new row, when it is one number
    forecast: bool = False  # whether AR errors are carried forward
    timeline: Timeline | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return INTERVAL_COLUMNS[: 4 if self.interval else 1]

    def __call__(self, chunk: Chunk) -> Matrix:
        design = self.estimate.design
        result = np.full((len(self.names), chunk.size), np.nan)
        for at in range(0, chunk.size, design.block_rows):
            part = chunk.slice(at, at + design.block_rows)
            whole = design.block(part, self.selection, exact=self.scores.exact, unseen=self.unseen)[
                0
            ]
            for block in whole.pieces() if self.interval else [whole]:
                if block.size:
                    rows = slice(at, at + part.size) if block.kept is None else at + block.kept
                    result[:, rows] = self._predict(block)
        return result

    def _predict(self, block: Block) -> Any:
        estimate = self.estimate
        rotated = self.scores.rotated(block) if self.interval else None
        fit = -(self.scores.residuals(block) if rotated is None else rotated[:, -1])
        if (
            estimate.solution.aliased
            and not estimate.effects
            and not estimate.solution.minimum_norm
        ):
            self._warn_off_span(block)
        if estimate.effects:
            fit += self._effects(block)
        noise: Any = 1.0
        if self.forecast:
            carried, noise = self._forecast(block)
            fit += carried / np.sqrt(self._precision(block))
        if rotated is None:
            return fit
        assert estimate.covariance is not None
        variance = estimate.covariance.variances(rotated[:, :-1])
        if self.interval == "prediction":
            variance += estimate.sigma**2 * noise / self._precision(block)
        se = np.sqrt(variance)
        return fit, se, fit - self.multiplier * se, fit + self.multiplier * se

    def _precision(self, block: Block) -> Any:
        precision, model = (
            self.precision if block.precision is None else block.precision,
            self.estimate.variance,
        )
        if model is None:
            return precision
        spread = model.design.block(block.chunk, self.selection, unseen=self.unseen)[0]
        modelled = np.full(block.chunk.size, np.nan)
        modelled[slice(None) if spread.kept is None else spread.kept] = model.precision(spread)
        return precision * block.of(modelled)

    def _effects(self, block: Block) -> Vector:
        effects = self.estimate.effects
        codes = [block.of(effect.groups.codes(block.chunk)) for effect in effects]
        total = np.zeros(block.size)
        for effect, levels in zip(effects, codes, strict=True):
            known = levels >= 0
            if effect.sets is not None:  # a pair from unconnected sets is as unknown as a new level
                known &= effect.sets[0][codes[0]] == effect.sets[1][levels]
            if self.unseen != "nan" and not known.all():
                row = int(block.of(np.arange(block.chunk.size))[known.argmin()])
                name, level = effect.groups.label, effect.groups.describe(block.chunk, row)
                if levels[known.argmin()] >= 0:
                    name = f"{effects[0].groups.label} with {name}"
                    level = f"{effects[0].groups.describe(block.chunk, row)} with {level}"
                raise unseen_error(name, level, block.chunk.locate(row), self.unseen)
            total += np.where(known, effect.values[levels], np.nan)
        return total

    def _forecast(self, block: Block) -> tuple[Vector, Vector]:
        """What is left of each series' last residuals, and the share of variance that is new."""
        errors, timeline = self.estimate.ar, self.timeline
        assert errors is not None and timeline is not None
        series, period = np.divmod(clock_of(block), timeline.span)
        if errors.units is not None and timeline.units is not None:
            series = errors.units.codes(Coded(series, timeline.units.labels))
        ahead = period + 1
        if timeline.time != ROW_ORDER_NAME:
            ahead = period + timeline.first - errors.last_period[series]
        gaps, kinds = np.unique(
            np.where((ahead > 0) & (series >= 0), ahead, RESTART), return_inverse=True
        )
        carry, added = Process(errors.partial).transitions(gaps)
        weights = carry[kinds, 0]
        left = np.einsum("ni,nij,nj->n", weights, errors.last_spread[series], weights)
        return (weights * errors.last_state[series]).sum(axis=1), added[kinds, 0, 0] + left

    def _warn_off_span(self, block: Block) -> None:
        estimate = self.estimate
        solution = estimate.solution
        typical = solution.norms / np.sqrt(estimate.moments.gram.hi[0, 0])
        size = typical @ np.abs(solution.null[solution.columns])
        broken = (np.abs(block.times(solution.null)) > 1e-6 * size).any(axis=0)
        if broken.any():
            held = listing(np.array(list(solution.aliased.values()))[broken], 3)
            warn(f"In the fit {held}, but not in the new rows, so their predictions are arbitrary.")


def prepare(
    estimate: Estimate,
    new: Any,
    given: dict[str, Any],
    interval: str | None = None,
    level: float = 0.95,
    unseen: str = "error",
    y: Any = None,
    scoring: bool = False,
    own_rows: bool = False,
) -> tuple[Table, Predictor]:
    """`given` holds the new rows' weights, time and unit, where the fit's names do not serve.

    Under ROW_ORDER new rows follow the fit's, unless they are its `own_rows`.
    """
    _check_options(estimate, interval, unseen)
    design, roles = estimate.design, estimate.roles
    formulas, factors = (design.formula,), design.factors
    if estimate.variance is not None and interval == "prediction":
        formulas += (estimate.variance.design.formula,)  # type: ignore[assignment]
        factors += estimate.variance.design.factors
    if design.formula.instruments:
        formulas, design = _without_instruments(estimate)
    plain = select(formulas, Roles(), scoring, factors)
    optional = [name for name in (roles.weights, roles.time, roles.unit) if name and name[0] != "<"]
    table = open_new(design, new, [*plain.request.names, *optional], y)
    precision = given.get("weights")
    if isinstance(precision, Real):
        if not 0 < float(precision) < np.inf:
            raise OlskitError(f"A weight must be positive and finite, not {precision}.")
        given["weights"] = None
    table, own = attach(table, given)

    def carried_over(name: str | None) -> str | None:
        return name if name == ROW_ORDER_NAME or name in table.names else None

    weights = own.weights or (None if precision is not None else carried_over(roles.weights))
    weighted = roles.weights is not None or (estimate.method == "GLS" and estimate.ar is None)
    time, unit = own.time or carried_over(roles.time), own.unit or carried_over(roles.unit)
    timed = time is not None and (roles.unit is None or unit is not None)
    if plain.lags and not timed:
        needed = listing(f"`{public_name(name)}`" for name in (roles.time, roles.unit) if name)
        raise OlskitError(f"The formula has lags, so the new rows need {needed}.")
    forecast = timed and estimate.ar is not None and not (own_rows and time == ROW_ORDER_NAME)
    if (
        weighted
        and weights is None
        and precision is None
        and (forecast or interval == "prediction")
    ):
        what = "a forecast" if forecast else "a prediction interval"
        raise OlskitError(
            f"The rows of this fit differ in variance, so {what} needs the new rows' "
            "weights (1/variance, on the fit's scale). Pass weights= with a column or a number."
        )
    timed = forecast or bool(plain.lags)
    wanted = Roles(
        weights if interval == "prediction" or scoring or forecast else None,
        carried_over(roles.freq) if scoring else None,
        time=time if timed else None,
        unit=unit if timed else None,
    )
    selection = select(formulas, wanted, scoring, factors)
    check_columns(table, selection)
    multiplier = critical_t(level, estimate.joint_df()) if interval else np.nan
    scale = float(precision) if isinstance(precision, Real) else 1.0
    estimate = estimate if design is estimate.design else replace(estimate, design=design)
    scores = Scores.of(estimate.solution)
    return table, Predictor(
        estimate, scores, selection, unseen, interval, multiplier, scale, forecast
    )


def _without_instruments(estimate: Estimate) -> tuple[Any, Any]:
    """New rows need no instruments, so their columns of a block are left at zero."""
    design = estimate.design
    formula, layout = replace(design.formula, instruments=()), design.layout
    runs = tuple(run for run in layout.runs if run.first not in layout.instruments)
    return (formula,), replace(design, formula=formula, layout=replace(layout, runs=runs))


def _check_options(estimate: Estimate, interval: str | None, unseen: str) -> None:
    if interval not in (None, "confidence", "prediction"):
        raise OlskitError(f'interval must be "confidence" or "prediction", not {interval!r}.')
    if unseen not in ("error", "nan"):
        raise OlskitError(f'unseen must be "error" or "nan", not {unseen!r}.')
    if interval:
        sampling_covariance(estimate, "an interval")
    if interval and estimate.effects:
        raise OlskitError(
            "Absorbed effects have no standard errors, so an interval would be too narrow. Write "
            "the factor as a C() term."
        )


def _source(table: Table, predictor: Predictor) -> tuple[Source, Predictor]:
    ordered = predictor.selection.roles.time is not None
    source, timeline = read(table, predictor.selection, predictor.estimate.calendar, ordered)
    if source.distributed:
        raise OlskitError("Lags and AR forecasts are not predicted on a distributed frame.")
    return source, replace(predictor, timeline=timeline)


def predict(table: Table, predictor: Predictor, new: Any) -> Any:
    if predictor.selection.roles.time is None:
        lazy = table.lazy_map(predictor.selection.request, predictor.names, predictor)  # type: ignore[arg-type]
        if lazy is not None:
            return lazy
    source, predictor = _source(table, predictor)
    columns = _gather(source, predictor)
    if not predictor.interval:
        return columns[0]
    pandas = table.is_pandas or (
        predictor.estimate.pandas and not is_instance(new, "polars", "DataFrame")
    )
    index = table.row_labels(np.arange(columns.shape[1]))
    return frame(dict(zip(predictor.names, columns, strict=True)), pandas, index)


def stream(table: Table, predictor: Predictor) -> Iterator[dict[str, Vector]]:
    """The predictions a chunk at a time, in the order of the rows."""
    source, predictor = _source(table, predictor)
    whole = isinstance(source, MemorySource)
    for columns in [_gather(source, predictor)] if whole else map(predictor, source.chunks()):
        yield dict(zip(predictor.names, columns, strict=True))


def _gather(source: Source, predictor: Predictor) -> Matrix:
    parts = source.reduce(lambda chunk: [predictor(chunk)]) or [np.zeros((len(predictor.names), 0))]
    columns = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
    positions = source.head().positions
    return columns if positions is None else columns[:, np.argsort(positions)]


def score(table: Table, predictor: Predictor) -> float:
    """1 − Σw(y − ŷ)²/Σw(y − ȳ)² over the new rows, about their own mean."""
    ordered = predictor.selection.roles.time is not None
    source, timeline = read(table, predictor.selection, predictor.estimate.calendar, ordered)
    predictor, design = replace(predictor, timeline=timeline), predictor.estimate.design

    def sums(chunk: Chunk) -> tuple[float, Any] | None:
        fit, rows = predictor(chunk)[0], predictor.selection.rows(chunk)
        with np.errstate(all="ignore"):
            y = evaluate(design.formula.response, chunk, design.state)
        at = rows.of(np.arange(chunk.size))
        weight = multiply(rows.weight, rows.freq)
        used = ~np.isnan(fit[at])
        at, weight = at[used], np.ones(used.sum()) if weight is None else weight[used]
        if not len(at):
            return None
        if not np.isfinite(y[at]).all():
            row = at[np.isfinite(y[at]).argmin()]
            raise not_finite_error(design.layout.names[-1], y[row], chunk.locate(row))
        return weight @ (y[at] - fit[at]) ** 2, Recurrence.of(y[at], weight, 1)

    found = source.reduce(sums)
    if found is None:
        raise OlskitError("No new row has every column, so there is nothing to score.")
    errors, spread = found[0], found[1].recurrence
    return float(1 - errors / (spread.count * spread.beta[0] ** 2)) if len(spread.beta) else np.nan
