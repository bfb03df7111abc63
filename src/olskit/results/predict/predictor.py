"""One chunk's predictions and intervals. A row with a missing value is predicted as NaN."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.source import merge
from olskit.design.block import Block
from olskit.design.evaluate import floats_of
from olskit.design.selection import Selection
from olskit.design.time.timeline import Timeline
from olskit.errors import listing, warn
from olskit.inference.prediction.ranges import Extremes
from olskit.inference.prediction.retransformation import Original, Retransformation
from olskit.inference.wald import margins
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import row_dots
from olskit.models.estimate import Estimate
from olskit.results.predict.absorbed import SAME_VALUE, absorbed_effects, effects_leverage
from olskit.results.predict.interval import Errors, MeanError, prediction_interval
from olskit.solve.projector import Projector

INTERVAL_COLUMNS = ("fit", "se", "lower", "upper")
# Where the mean's variance is below this share of the row's, its own degrees of freedom would
# hardly move a prediction interval, and are not worth their cost.
SLIGHT_SHARE = 1e-3


@dataclass(frozen=True)
class Predictor:
    """Turns a chunk into a column of predictions, or into the four columns of an interval."""

    estimate: Estimate
    projector: Projector
    selection: Selection
    unseen: str
    interval: str | None = None
    level: float = 0.95
    precision: float = 1.0  # of every new row, when it is one number
    forecast: bool = False  # whether AR errors are carried forward
    errors: Errors | None = None  # for a prediction interval
    timeline: Timeline | None = None
    scale: str = "response"
    back: Retransformation | None = None  # on the original scale, if the response is not

    @property
    def names(self) -> tuple[str, ...]:
        return INTERVAL_COLUMNS[: 4 if self.interval else 1]

    def __call__(self, chunk: Chunk) -> tuple[Matrix, Extremes | None]:
        """The columns, and the extremes of the rows that they were made from."""
        design, extremes = self.estimate.design, None
        result = np.full((len(self.names), chunk.size), np.nan)
        for at in range(0, chunk.size, design.block_rows):
            part = chunk.slice(at, at + design.block_rows)
            whole = design.block(
                part, self.selection, exact=self.projector.exact, unseen=self.unseen
            )[0]
            extremes = merge(extremes, Extremes.of(whole) if whole.size else None)
            for block in whole.pieces() if self.interval else [whole]:
                if block.size:
                    rows = slice(at, at + part.size) if block.kept is None else at + block.kept
                    result[:, rows] = self._predict(block)
        return result, extremes

    def _predict(self, block: Block) -> Any:
        estimate, limits = self.estimate, self.estimate.details.limits(block)
        noise = self.errors.noise if self.errors else None
        with_mean = self.interval and not (estimate.effects or (noise and noise.includes_mean))
        rotated = self.projector.rotated(block) if with_mean else None
        fit = -(self.projector.residuals(block) if rotated is None else rotated[:, -1])
        if (
            estimate.solution.aliased
            and not estimate.effects
            and not estimate.solution.minimum_norm
        ):
            self._warn_off_span(block if limits is None else block[np.flatnonzero(limits == 0)])
        if estimate.design.constant_column is not None:
            self._warn_not_constant(block, estimate.design.constant_column)
        if estimate.effects:
            fit += absorbed_effects(estimate, block, self.unseen)
        regression, unforeseen = fit, np.ones(1)
        if self.forecast and self.timeline is not None:
            carried, unforeseen = estimate.details.forecast(block, self.timeline)
            fit = regression + carried / np.sqrt(self._precision(block))
        q = None if rotated is None else rotated[:, :-1]
        original = None
        if self.back is not None:
            original = self.back.at(block, regression, fit - regression, unforeseen)
        if self.errors is not None:
            newest = np.minimum(estimate.details.shock_share / unforeseen, 1)
            weight = self.precision if block.precision is None else block.precision
            error = self.errors.of(block, regression, weight, newest)
            scale = unforeseen / self._precision(block)
            mean_error = self._mean_error(block, q, error.sd, scale)
            _, se, *ends = found = prediction_interval(fit, error, scale, mean_error)
            if self.back is None or original is None:
                return found
            return original.mean, se * np.abs(original.slope), *map(self.back.inverse, ends)
        if original is not None:
            return original.mean if q is None else self._original_interval(original, fit, q)
        linear = fit if limits is None else fit + limits
        centre = linear if self.scale == "link" else estimate.details.mean(linear)
        if not self.interval:
            return centre
        ends = self._interval(block, fit, q)
        return centre, *(ends if limits is None else np.where(limits == 0, ends, np.nan))

    def _interval(self, block: Block, linear: Vector, q: Matrix | None) -> Any:
        """`se`, `lower` and `upper`. Those of a mean are made on the link's scale."""
        estimate, details = self.estimate, self.estimate.details
        if self.interval == "prediction":
            prior, trials = self._precision(block), self.selection.roles.trials
            prior = prior * block.of(floats_of(trials, block.chunk)) if trials else prior
            if q is None:
                variance = details.extras(estimate)["dispersion"] * effects_leverage(
                    estimate, block
                )
            else:
                variance = self._sampling_variance(q)
            return details.outcomes(estimate, linear, variance, prior, self.level)
        assert q is not None
        se = np.sqrt(self._sampling_variance(q))
        margin = self._multiplier(q) * se
        if self.scale == "link":
            return se, linear - margin, linear + margin
        return se * details.slope(linear), *map(details.mean, (linear - margin, linear + margin))

    def _original_interval(self, original: Original, fit: Vector, q: Matrix) -> Any:
        assert self.back is not None
        variance, multiplier = self._sampling_variance(q), self._multiplier(q)
        return original.mean, *self.back.confidence(original, fit, variance, multiplier)

    def _multiplier(self, q: Matrix) -> Vector:
        assert self.estimate.covariance is not None
        return margins(self.estimate.covariance, q, self.level)

    def _sampling_variance(self, q: Matrix) -> Vector:
        assert self.estimate.covariance is not None
        variance = self.estimate.covariance.variances(q)
        if np.isnan(variance).any():
            self._warn_no_interval(q)
        return variance

    def _mean_error(self, block: Block, q: Matrix | None, sd: Any, scale: Any) -> MeanError:
        """With independent rows it is the row's own variance times its leverage.

        That is steadier than a robust covariance, which may rest on the few rows of one level.
        Dependent rows and sampling weights add to it, as only the covariance knows.
        """
        estimate, errors, covariance = self.estimate, self.errors, self.estimate.covariance
        assert errors is not None
        if q is None:
            leverage = effects_leverage(estimate, block) if estimate.effects else 0.0
            return MeanError(sd**2 * leverage, errors.student)
        if errors.noise is None:
            return MeanError(self._sampling_variance(q), self._multiplier(q))
        own = MeanError(sd**2 * row_dots(q, q), errors.student)
        if covariance is None or estimate.details.shrinks:
            return own
        sampling, multiplier = covariance.variances(q), np.full(len(q), errors.student)
        if (notable := sampling > SLIGHT_SHARE * sd**2 * scale).any():
            multiplier[notable] = self._multiplier(q[notable])
        margin = np.nan_to_num(multiplier * np.sqrt(sampling))
        if covariance.kind.startswith("HC") and not estimate.roles.sampling:
            return replace(own, least=margin)
        larger = margin**2 > own.multiplier**2 * own.variance
        return MeanError(
            np.where(larger, sampling, own.variance),
            np.where(larger, multiplier, own.multiplier),
        )

    def _precision(self, block: Block) -> Any:
        given = self.precision if block.precision is None else block.precision
        return given * self.estimate.details.precision(block, self.selection, self.unseen)

    def _warn_no_interval(self, r_inverse: Matrix) -> None:
        vcov = self.estimate.covariance
        assert vcov is not None
        causes = ["there are no residual degrees of freedom"]
        if self.estimate.df_resid > 0:
            causes = [why for _, why in vcov.why_undefined(r_inverse)]
        for why in causes:
            warn(
                f"Some predictions have no interval, since their {vcov.kind} standard error is "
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
