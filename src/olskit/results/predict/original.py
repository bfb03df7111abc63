"""The original scale of a fit: what it means there, and the passes that learn the way back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.design.evaluate import evaluate
from olskit.design.sample import Sample
from olskit.errors import OlskitError, listing
from olskit.formula.transforms import INVERTIBLE, Transform, is_untransformed, transform_of
from olskit.inference.prediction.noise import learn_noise
from olskit.inference.prediction.ranges import Ranges
from olskit.inference.prediction.residuals import Residuals, Scaling
from olskit.inference.prediction.retransformation import Retransformation, calibrate
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Estimate, Feature

SCALES = ("response", "original", "link")


def undoable(estimate: Estimate) -> Transform | None:
    """The response's function, if it has one that can be undone."""
    additive = _can_undo(estimate)
    return transform_of(estimate.design.formula.response) if additive else None


def has_original(estimate: Estimate) -> bool:
    return is_untransformed(estimate.design.formula.response) or undoable(estimate) is not None


def _can_undo(estimate: Estimate) -> bool:
    """A quantile is simply taken back, and a mean is learned from the errors."""
    return estimate.details.predicts_quantile or estimate.supports(Feature.ADDITIVE_ERRORS)


def require_original(estimate: Estimate) -> None:
    if has_original(estimate):
        return
    estimate.require_whole("a mean on the original scale")
    if not _can_undo(estimate):
        what = f"undoing the response `{estimate.design.response_name}`"
        raise OlskitError(estimate.details.refusal(Feature.ADDITIVE_ERRORS, what))
    raise OlskitError(
        f"`{estimate.design.response_name}` cannot be taken back to its original scale. That is "
        f"done where the whole response is one of {listing(f'{f}()' for f in INVERTIBLE)}."
    )


def original_name(estimate: Estimate) -> str:
    transform = undoable(estimate)
    return transform.original.label if transform else estimate.design.response_name


def observed_original(estimate: Estimate, trials: str | None, chunk: Chunk) -> Vector:
    """y itself, which may have values that its function does not take."""
    design, transform = estimate.design, undoable(estimate)
    if transform is None:
        return estimate.details.observed(design, trials, chunk)
    with np.errstate(all="ignore"):
        return np.asarray(evaluate(transform.original, chunk, design.state), np.float64)


@dataclass(frozen=True)
class _AsTheyAre(Scaling):
    """Residuals that are neither weighted, whitened nor enlarged.

    So a mean needs no weights for new rows. And the residuals are too small by just what exp() of
    a fitted value is too large, since the two share the error's variance between them.
    """

    def over(self, sample: Sample, summarise: Callable[[Residuals], Any]) -> Any:
        return super().over(sample, partial(_unweighted, summarise))


def _unweighted(summarise: Callable[[Residuals], Any], rows: Residuals) -> Any:
    block = replace(rows.block, precision=None)
    return summarise(Residuals(block, rows.fit, rows.scaled / np.sqrt(rows.weight)))


def learn_retransformation(
    estimate: Estimate, transform: Transform, rows: Sample, scaling: Scaling, ranges: Ranges
) -> Retransformation:
    """`rows` have no steps, and `scaling` is that of the fit's prediction intervals."""
    plain = Retransformation(transform.function, transform.shift)
    raw = _AsTheyAre(**vars(replace(scaling, whitening=(), leverage=0.0, pull=None)))
    noise = learn_noise(rows, raw, ranges, max(estimate.df_resid, 1))
    if noise is None:
        return plain
    spread = noise.spread
    # With instruments the errors go with the regressors, and following that would undo their work.
    if instrumented := bool(estimate.design.formula.instruments):
        spread = replace(spread, coef=spread.coef * np.eye(1, len(spread.coef))[0])
    # Under a penalty the residuals rise with the fit, and following that would undo the penalty.
    bends = not (instrumented or estimate.details.shrinks)
    start = replace(plain, spread=spread, bends=bends)
    return calibrate(start, partial(raw.over, rows), _design_effect(estimate))


def _design_effect(estimate: Estimate) -> float:
    """The variance of the average fit, over what it would be with independent rows; at least 1."""
    constant, covariance = estimate.solution.constant, estimate.covariance
    if constant is None or covariance is None or not estimate.measures.sigma > 0:
        return 1.0
    return float(np.fmax(covariance.variances(constant[None])[0] / estimate.measures.sigma**2, 1))
