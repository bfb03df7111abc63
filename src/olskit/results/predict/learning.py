"""What predictions learn from the fit's rows. It is learned when first needed, and then kept."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from olskit.data.memory.tables import MemorySource
from olskit.design.block import Block
from olskit.design.sample import Sample
from olskit.errors import OlskitError
from olskit.inference.leverage import level_share
from olskit.inference.prediction.noise import Noise, learn_noise
from olskit.inference.prediction.ranges import Extremes, Ranges, range_sums
from olskit.inference.prediction.residuals import OwnPull, Scaling
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Estimate, Feature
from olskit.results.predict.extrapolation import may_be_far
from olskit.results.result import DataLink
from olskit.solve.projector import Projector

# With this many rows for each column, the average leverage serves for every row's.
ROWS_PER_COLUMN = 200
# With fewer columns than this, a row's own error is too small a part of its fit to matter.
MANY_COLUMNS = 20


@dataclass(frozen=True, eq=False)
class Learner:
    """With no `link`, it knows only what the estimate was saved with."""

    estimate: Estimate
    link: DataLink | None = None

    @cached_property
    def ranges(self) -> Ranges | None:
        """None if the fit's rows are gone or changed, which must not stop a prediction."""
        if self.link is None:
            return self.estimate.ranges
        try:
            self.link.verify()
            return _ranges(self.link)
        except OlskitError:
            return None

    def ranges_for(self, new: Extremes) -> Ranges | None:
        """The ranges, unless they would cost a pass and no new value can be far."""
        return self.ranges if self._has_ranges or may_be_far(self.estimate, new) else None

    def ranges_at_hand(self) -> Ranges | None:
        """The ranges, if they need no reading of a file or a frame."""
        in_memory = self.link and isinstance(self.link.plain.source, MemorySource)
        return self.ranges if self._has_ranges or in_memory else None

    @property
    def _has_ranges(self) -> bool:
        return self.link is None or "ranges" in vars(self)

    @cached_property
    def noise(self) -> Noise | None:
        """None where the interval is the textbook's."""
        estimate, link = self.estimate, self.link
        if link is None:
            if estimate.noise_lost:
                raise OlskitError(
                    "This model has no prediction intervals, since its data had changed or gone "
                    "when it was saved. Fit again, and save while the data is as it was."
                )
            return estimate.noise
        if not _learns_noise(estimate, link):
            return None
        try:
            link.verify()
        except OlskitError as error:
            raise OlskitError(
                f"A fit's first prediction interval is learned from its residuals. {error}"
            ) from error
        if "ranges" not in vars(self) or self.ranges is None:
            vars(self)["ranges"] = _ranges(link)
        assert self.ranges is not None
        scaling = _scaling(estimate, link)
        return learn_noise(_as_new_rows(link), scaling, self.ranges, estimate.df_resid)

    def completed(self) -> Estimate:
        """The estimate with all that it needs to predict without its data."""
        if self.link is None:
            return self.estimate
        try:
            return replace(self.estimate, noise=self.noise, ranges=self.ranges)
        except OlskitError:
            return replace(self.estimate, noise_lost=True, ranges=self.ranges)


def has_textbook_interval(estimate: Estimate) -> bool:
    return estimate.supports(Feature.TESTS) and not estimate.effects


def _learns_noise(estimate: Estimate, link: DataLink) -> bool:
    """It does unless the user has said what the errors are, or there are none."""
    declared = link.spec.options.vcov == "classical" or estimate.details.given_variances
    exact = not estimate.solution.rss or estimate.df_resid < 1e-9
    return estimate.supports(Feature.ADDITIVE_ERRORS) and not (
        exact or (declared and has_textbook_interval(estimate))
    )


def _as_new_rows(link: DataLink) -> Sample:
    return replace(link.plain, blocks=replace(link.plain.blocks, steps=()))


def _ranges(link: DataLink) -> Ranges:
    return Ranges.of(_as_new_rows(link).reduce(range_sums))


def _scaling(estimate: Estimate, link: DataLink) -> Scaling:
    details, solution, absorbed = estimate.details, estimate.solution, link.regression.absorbed
    own = link.plain.blocks.steps
    # Weights that a new row cannot be given, such as a robust fit's, are no part of its error.
    later = link.regression.sample.blocks.steps[len(own) :]
    average = estimate.parameters / estimate.nobs
    columns = max(len(solution.names), estimate.parameters)
    by_row = estimate.supports(Feature.PRESS) and columns * ROWS_PER_COLUMN > estimate.nobs
    projector = Projector.of(solution, with_bread=by_row and len(solution.names) < estimate.nobs)
    leverage: Any = projector.leverage if by_row else average
    if by_row and absorbed:
        first = partial(level_share, absorbed.factors[0], absorbed.weights[0])
        others = (absorbed.df - absorbed.rank([0])) / estimate.nobs
        leverage = partial(_with_effects, projector, first, others)
    return Scaling(
        estimate.design,
        projector,
        own,
        later if details.whitens or details.designs else (),
        leverage,
        _own_pull(estimate) if by_row and columns >= MANY_COLUMNS else None,
        includes_mean=details.shrinks and solution.rank < len(solution.names),
        rows_per_weight=_rows_per_weight(link) if estimate.roles.sampling else None,
    )


def _own_pull(estimate: Estimate) -> OwnPull:
    if not estimate.centred:
        return OwnPull(0.0, estimate.parameters / estimate.nobs)
    gram = estimate.moments.gram.hi
    # A wide fit keeps no cross-products, but its basis begins with the constant, of length 1.
    constant = 1 / gram[0, 0] if gram.size else estimate.solution.basis.hi[0, 0] ** 2
    return OwnPull(float(constant), (estimate.parameters - 1) / estimate.nobs)


def _rows_per_weight(link: DataLink) -> float:
    """Σw/Σw², which makes the weights add up to Kish's effective number of rows."""
    total, squares = _as_new_rows(link).reduce(_weight_sums)
    return total / squares


def _weight_sums(block: Block) -> tuple[float, float]:
    assert block.weight is not None and block.precision is not None
    return float(block.weight.sum()), float(block.weight @ block.precision)


def _with_effects(
    projector: Projector, first: Callable[[Block], Vector], others: float, block: Block
) -> Vector:
    """Leverage, with the largest factor's exactly and the others' on average."""
    leverage: Vector = projector.leverage(block) + first(block) + others
    return leverage
