"""The Huber and MM estimates of a sample, and the least squares that each is near its solution."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from olskit import limits
from olskit.design.block import Block
from olskit.design.parts import multiply
from olskit.design.sample import Sample
from olskit.errors import OlskitError, counted, listing
from olskit.inference.linearised import Linearised
from olskit.linalg.arrays import Matrix, Vector
from olskit.models.robust.descent import Plane, bread, chord, converge, descend
from olskit.models.robust.losses import EFFICIENT, HUBER, RESISTANT, Loss
from olskit.models.robust.scales import MAD, Fixed, MScale, total
from olskit.models.robust.starts import rounding_floor, s_starts
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression, regress
from olskit.solve.subsample import Subsample, draw

# A start is found on about this many rows, or this many for each coefficient.
START_ROWS, START_ROWS_EACH = 2_000, 40
# A start from a subsample need be no nearer to that subsample's own solution.
START_TOLERANCE = 1e-3
# Starts whose fits differ by less than this many scales are on their way to one minimum.
SAME_START = 0.05
# Stands for a weight of zero, so that a rejected row is still counted and has a logarithm.
REJECTED = 1e-120
# A residual within this many roundings lies on an exact fit.
ON_THE_FIT = 16
# Prediction intervals learn from rows within this many scales: heavy tails, but not blunders.
GROSS = 15
# A rival fit takes rows this many times as noisy as the rest for ordinary ones.
RIVAL_SCALE = 4
# The bread is about 0.8 in every direction. Below the first of these the loss is level there, and
# the bread is raised to the second, which makes the errors large but finite.
LEVEL, LEAST_CURVATURE = 1e-8, 0.01


@dataclass(frozen=True)
class Reweighting:
    """The weight that a fit gives to each row of a block, from 0 for an outlier to 1."""

    plane: Plane
    loss: Loss
    sampling: bool  # whether the block's own weights are sampling weights

    def standardised(self, block: Block) -> Vector:
        return self.plane.standardised(_as_counts(block) if self.sampling else block)

    def without_gross(self, block: Block) -> Block:
        return block[np.flatnonzero(np.abs(self.standardised(block)) <= GROSS)]

    def __call__(self, block: Block) -> Vector:
        u = self.standardised(block)
        if self.plane.is_exact:
            return (np.abs(u) <= ON_THE_FIT).astype(float)
        return self.loss.weight(u)


@dataclass(frozen=True)
class RobustFit:
    #: Its solution holds the coefficients, and gives the residuals of the plain sample's blocks.
    regression: Linearised
    weights: Reweighting
    scale: float  # of the errors; 0 if most rows are fitted exactly
    rejected: int  # how many rows have no weight
    unique: bool = True  # false if the loss is level in some direction


def mm_estimate(sample: Sample, seed: int = 0) -> RobustFit:
    """Yohai (1987): the S-estimate and its scale, then an efficient M-estimate from there."""
    ols, drawn = _prepared(sample, seed)
    rule = MScale(ols.df_resid)
    first, second = s_starts(ols, drawn, seed)
    apart = first.standardised(drawn.block) - second.standardised(drawn.block) * (
        second.scale / first.scale
    )
    starts = [first] if np.median(np.abs(apart)) < SAME_START else [first, second]
    rows = drawn if drawn.whole else ols.sample
    found = [converge(rows, start, RESISTANT, rule, ols.nobs) for start in starts]
    plane = min(found, key=lambda plane: plane.scale)
    if not plane.is_exact:
        plane = converge(rows, plane, EFFICIENT, Fixed(), ols.nobs)
    weights = Reweighting(plane, EFFICIENT, sample.selection.roles.sampling)
    return _linearised(sample, ols, weights, weighted=not plane.is_exact)


def huber_estimate(sample: Sample) -> RobustFit:
    """From least squares, with the MAD of its own residuals as the scale."""
    ols, drawn = _prepared(sample, 0)
    projector, block = Projector.of(ols.solution), drawn.block
    plane = Plane(projector, np.sqrt(ols.solution.rss / ols.nobs), np.inf)
    # Wild responses inflate the rounding of the first fit, so it is measured again.
    while (floor := _floor(ols, drawn, plane)) < plane.floor / 2:
        plane = replace(plane, scale=max(plane.scale, 2 * floor), floor=floor)
        tolerance = {} if drawn.whole else {"tolerance": START_TOLERANCE}
        plane = descend(drawn, plane, HUBER, MAD(block.count), ols.nobs, **tolerance)
    if not drawn.whole:
        plane = converge(ols.sample, plane, HUBER, MAD(ols.nobs), ols.nobs)
    weights = Reweighting(plane, HUBER, sample.selection.roles.sampling)
    return _linearised(sample, ols, weights, weighted=False)


def _floor(ols: Regression, drawn: Subsample, plane: Plane) -> float:
    return rounding_floor(ols, drawn, plane.projector.both.hi[:, -1])


def _prepared(sample: Sample, seed: int) -> tuple[Regression, Subsample]:
    """Least squares, which finds the aliased columns, and the rows to start from."""
    limits.check_resistant(len(sample.names) - 2, "robust")
    ols = regress(sample.then(_as_counts) if sample.selection.roles.sampling else sample)
    if ols.df_resid <= 0 or not ols.solution.rank:
        raise OlskitError(
            f"A robust fit needs a coefficient to estimate and more rows than coefficients, but "
            f"has {counted(ols.nobs, 'row')} for {ols.solution.rank:,}."
        )
    return ols, draw(ols, max(START_ROWS, START_ROWS_EACH * ols.solution.rank), seed)


def _as_counts(block: Block) -> Block:
    """A sampling weight multiplies a row's loss, as a count does, and leaves its residual alone."""
    return replace(block, precision=None, freq=block.weight)


def _reweighted(weights: Reweighting, block: Block) -> Block:
    return replace(block, precision=multiply(block.precision, np.maximum(weights(block), REJECTED)))


def _winsorised(weights: Reweighting, block: Block) -> Block:
    """The response pulled in to the fit plus s·ψ(u), so that its residual is the score's."""
    pulled = weights(block) * weights.plane.projector.residuals(block)
    return weights.plane.projector.with_residuals(block, pulled)


def _linearised(sample: Sample, ols: Regression, weights: Reweighting, weighted: bool) -> RobustFit:
    """Least squares on the reweighted rows, or on the winsorised response, gives the estimate.

    The dispersion is s²·κ²·Σψ²/(n − k)/(mean ψ′)², with Huber's (1981, §7.6) correction κ. If the
    rows are `weighted`, so that rejected ones lend no precision, it allows for the mean weight.
    """
    near = sample.then(partial(_reweighted if weighted else _winsorised, weights))
    regression, plane, nobs = regress(near), weights.plane, ols.nobs
    if lost := regression.solution.aliased.keys() - ols.solution.aliased.keys():
        names = listing(f"`{name}`" for name in sorted(lost))
        raise OlskitError(
            f"The rows that the robust fit keeps do not determine {names}. "
            "Drop such terms or merge rare levels, or use quantile()."
        )
    if plane.is_exact:
        return RobustFit(
            replace(Linearised.of(regression), dispersion=np.nan),
            weights,
            0.0,
            _rejected(sample, weights),
        )
    near_fit = ols.sample, plane, weights.loss, Projector.of(regression.solution)
    curvature, sums = bread(*near_fit)
    squares, slope, slope_squares, weight, none = sums / nobs
    kappa = 1 + ols.solution.rank * (slope_squares - slope**2) / (nobs - 1) / slope**2
    dispersion = (plane.scale * kappa / slope) ** 2 * squares * nobs / ols.df_resid
    linearised = replace(
        Linearised.of(regression),
        dispersion=dispersion * (weight if weighted else 1),
        bread=_curving(curvature),
        chord=None if weighted else lambda vcov: _curving(chord(*near_fit, vcov)),
        rival=partial(_rival, sample, ols, weights) if weighted else None,
    )
    rejected = _rejected(sample, weights) if weights.sampling else round(none * nobs)
    unique = bool(np.linalg.eigvalsh(curvature)[0] > LEVEL)
    return RobustFit(linearised, weights, float(plane.scale), rejected, unique)


def _curving(curvature: Matrix) -> Matrix:
    values, vectors = np.linalg.eigh(curvature)
    return (vectors * np.maximum(values, LEAST_CURVATURE)) @ vectors.T  # type: ignore[no-any-return]


def _rival(sample: Sample, ols: Regression, weights: Reweighting) -> Linearised | None:
    """The M-step again, from the estimate, at a scale that keeps noisy rows."""
    start = replace(weights.plane, scale=RIVAL_SCALE * weights.plane.scale)
    try:
        plane = converge(ols.sample, start, weights.loss, Fixed(), ols.nobs)
        found = _linearised(sample, ols, replace(weights, plane=plane), weighted=True)
    except OlskitError:  # which must not cost the user a fit that did converge
        return None
    return replace(found.regression, rival=None)


def _rejected(sample: Sample, weights: Reweighting) -> int:
    def count(block: Block) -> float:
        return total(weights(block) == 0, block.freq)

    return round(sample.reduce(count, weights.plane.projector.exact))
