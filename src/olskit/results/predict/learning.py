"""What predictions learn from the fit's rows. It is learned when first needed, and then kept."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from olskit.data.memory.tables import MemorySource
from olskit.design.block import Block
from olskit.design.sample import Sample
from olskit.errors import OlskitError
from olskit.inference.leverage import level_share
from olskit.inference.prediction.direct import DirectFit, direct_fit
from olskit.inference.prediction.noise import Noise, learn_noise
from olskit.inference.prediction.ranges import Extremes, Ranges, range_sums
from olskit.inference.prediction.residuals import Leverage, OwnPull, Scaling
from olskit.inference.prediction.retransformation import Retransformation
from olskit.models.estimate import Estimate, Feature
from olskit.results.predict.extrapolation import may_be_far
from olskit.results.predict.original import learn_retransformation, require_original, undoable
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
        ranges = self._verified_ranges(link, "prediction interval")
        scaling = _scaling(estimate, link)
        # Errors that include the mean's are as good as new rows', however closely the model fits.
        df = max(estimate.nobs - 1, 1) if scaling.includes_mean else estimate.df_resid
        return learn_noise(_usual_rows(link), scaling, ranges, df) if df > 1e-9 else None

    @cached_property
    def retransformation(self) -> Retransformation | None:
        """The way to the original scale. None if the response is on it already."""
        estimate, link = self.estimate, self.link
        require_original(estimate)
        transform = undoable(estimate)
        if transform is None:
            return None
        if estimate.details.predicts_quantile or estimate.solution.rss == 0:
            return Retransformation(transform.function, transform.shift)
        if link is not None:
            ranges = self._verified_ranges(link, "mean on the original scale")
            rows, scaling = _usual_rows(link), _scaling(estimate, link)
            return learn_retransformation(estimate, transform, rows, scaling, ranges)
        if estimate.retransformation is None:
            raise OlskitError(
                f"The mean of `{transform.original.label}` is learned from the residuals, and this "
                "model has neither that nor its rows. Fit it again."
            )
        return estimate.retransformation

    @cached_property
    def direct_fit(self) -> DirectFit | None:
        """What effects on the original scale take their errors from, beside the coefficients'.

        None where there are no such errors, or y must not be regressed on the model's columns.
        """
        estimate, link, back = self.estimate, self.link, self.retransformation
        if link is None:
            return estimate.direct_fit
        # A mean is kept from bending under instruments or a penalty, for the same reason.
        if back is None or not back.bends or estimate.effects or estimate.covariance is None:
            return None
        link.verify()
        return direct_fit(_usual_rows(link), estimate.solution, back, estimate.covariance)

    def _verified_ranges(self, link: DataLink, what: str) -> Ranges:
        try:
            link.verify()
        except OlskitError as error:
            raise OlskitError(
                f"A fit's first {what} is learned from its residuals. {error}"
            ) from error
        if "ranges" not in vars(self) or self.ranges is None:
            vars(self)["ranges"] = _ranges(link)
        assert self.ranges is not None
        return self.ranges

    def completed(self) -> Estimate:
        """The estimate with all that it needs to predict without its data."""
        if self.link is None:
            return self.estimate
        estimate = replace(self.estimate, ranges=self.ranges)
        with suppress(OlskitError):
            estimate = replace(estimate, retransformation=self.retransformation)
            estimate = replace(estimate, direct_fit=self.direct_fit)
        try:
            return replace(estimate, noise=self.noise)
        except OlskitError:
            return replace(estimate, noise_lost=True)


def has_textbook_interval(estimate: Estimate) -> bool:
    return estimate.supports(Feature.TESTS) and not estimate.effects


def _learns_noise(estimate: Estimate, link: DataLink) -> bool:
    """It does unless the user has said what the errors are, or there are none."""
    declared = link.spec.options.vcov == "classical" or estimate.details.given_variances
    exact = not estimate.solution.rss
    return estimate.supports(Feature.ADDITIVE_ERRORS) and not (
        exact or (declared and has_textbook_interval(estimate))
    )


def _usual_rows(link: DataLink) -> Sample:
    rows, step = link.plain.before_steps(), link.fitted.without_outliers
    return rows if step is None else rows.then(step)


def _ranges(link: DataLink) -> Ranges:
    return Ranges.of(link.plain.before_steps().reduce(range_sums))


def _scaling(estimate: Estimate, link: DataLink) -> Scaling:
    details, solution, own = estimate.details, estimate.solution, link.plain.blocks.steps
    # Weights that a new row cannot be given, such as a robust fit's, are no part of its error.
    later = link.regression.sample.blocks.steps[len(own) :]
    leverage, pull = _leverage(estimate, link)
    return Scaling(
        estimate.design,
        Projector.of(solution),
        own,
        later if details.whitens or details.designs else (),
        leverage,
        pull,
        includes_mean=details.shrinks and solution.rank < len(solution.names),
        rows_per_weight=_rows_per_weight(link) if estimate.roles.sampling else None,
    )


def _leverage(estimate: Estimate, link: DataLink) -> tuple[Leverage | float, OwnPull | None]:
    """Each row's where it is known and matters, or else the average."""
    nobs, absorbed = estimate.nobs, link.regression.absorbed
    columns = max(len(estimate.solution.names), estimate.parameters)
    matters = columns * ROWS_PER_COLUMN > nobs
    hat = estimate.details.hat(estimate, link.regression.sample) if matters else None
    if hat is None:
        return estimate.parameters / nobs, None
    basis, total = hat
    quick = len(basis) < min(nobs, 2 * basis.shape[1]) and Projector.of(estimate.solution).direct
    leverage = Leverage(basis, basis @ basis.T if quick else None)
    if estimate.details.shrinks and not estimate.supports(Feature.PRESS):
        leverage = replace(leverage, lone=(1 + total / nobs) / 2, least=total / nobs)
    if absorbed:
        first = partial(level_share, absorbed.factors[0], absorbed.weights[0])
        leverage = replace(leverage, level=first, others=(absorbed.df - absorbed.rank([0])) / nobs)
    if columns < MANY_COLUMNS:
        return leverage, None
    if not estimate.centred:
        return leverage, OwnPull(0.0, total / nobs)
    # A wide fit keeps no cross-products, but its basis begins with the constant, of length 1.
    gram = estimate.moments.gram.hi
    constant = 1 / gram[0, 0] if gram.size else basis[0, 0] ** 2
    return leverage, OwnPull(float(constant), (total - 1) / nobs)


def _rows_per_weight(link: DataLink) -> float:
    """Σw/Σw², which makes the weights add up to Kish's effective number of rows."""
    total, squares = link.plain.before_steps().reduce(_weight_sums)
    return total / squares


def _weight_sums(block: Block) -> tuple[float, float]:
    assert block.weight is not None and block.precision is not None
    return float(block.weight.sum()), float(block.weight @ block.precision)
