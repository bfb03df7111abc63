"""One chunk's predictions and intervals. A row with a missing value is predicted as NaN."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk, Coded
from olskit.design.block import Block
from olskit.design.design import unseen_error
from olskit.design.sample import clock_of
from olskit.design.selection import ROW_ORDER_NAME, Selection
from olskit.design.time.timeline import Timeline
from olskit.errors import listing, warn
from olskit.models.gls.ar_process import RESTART, Process
from olskit.solve.projector import Projector
from olskit.linalg.arrays import Matrix, Vector
from olskit.models.estimate import Estimate

INTERVAL_COLUMNS = ("fit", "se", "lower", "upper")
# New rows keep a relation that held in the fit if they miss it by less, as float32 values may.
SAME_VALUE = 1e-6


@dataclass(frozen=True)
class Predictor:
    """Turns a chunk into a column of predictions, or into the four columns of an interval."""

    estimate: Estimate
    projector: Projector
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
            whole = design.block(part, self.selection, exact=self.projector.exact, unseen=self.unseen)[
                0
            ]
            for block in whole.pieces() if self.interval else [whole]:
                if block.size:
                    rows = slice(at, at + part.size) if block.kept is None else at + block.kept
                    result[:, rows] = self._predict(block)
        return result

    def _predict(self, block: Block) -> Any:
        estimate = self.estimate
        rotated = self.projector.rotated(block) if self.interval else None
        fit = -(self.projector.residuals(block) if rotated is None else rotated[:, -1])
        if (
            estimate.solution.aliased
            and not estimate.effects
            and not estimate.solution.minimum_norm
        ):
            self._warn_off_span(block)
        if estimate.design.constant_column is not None:
            self._warn_not_constant(block, estimate.design.constant_column)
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
        if np.isnan(variance).any():
            self._warn_no_interval(rotated[:, :-1])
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

    def _warn_no_interval(self, r_inverse: Matrix) -> None:
        spread = self.estimate.covariance
        assert spread is not None
        causes = ["there are no residual degrees of freedom"]
        if self.estimate.df_resid > 0:
            causes = [why for _, why in spread.why_undefined(r_inverse)]
        for why in causes:
            warn(
                f"Some predictions have no interval, since their {spread.kind} standard error is "
                f"undefined: in the fit, {why}."
            )

    def _warn_not_constant(self, block: Block, column: int) -> None:
        design = self.estimate.design
        assert design.shift is not None
        picked = np.zeros(design.width)
        picked[column] = 1
        values, constant = block.times(picked) + design.shift[column], design.constant_value
        if (np.abs(values - constant) > SAME_VALUE * abs(constant)).any():
            warn(
                f"`{design.layout.names[column]}` was {constant:g} in every row of the fit, and "
                "served as the intercept. It differs in the new rows, and the fit cannot tell "
                "what that does."
            )

    def _warn_off_span(self, block: Block) -> None:
        estimate = self.estimate
        solution = estimate.solution
        typical = solution.norms / np.sqrt(estimate.moments.gram.hi[0, 0])
        size = typical @ np.abs(solution.null[solution.columns])
        broken = (np.abs(block.times(solution.null)) > SAME_VALUE * size).any(axis=0)
        if broken.any():
            held = listing(np.array(list(solution.aliased.values()))[broken], 3)
            warn(f"In the fit {held}, but not in the new rows, so their predictions are arbitrary.")
