"""The values β at which the instruments do not explain y − β·x (Anderson and Rubin, 1949)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import eigvals

from olskit.design.block import Block
from olskit.errors import warn
from olskit.inference.covariance import Covariance
from olskit.inference.wald import Test, subspace_test
from olskit.linalg.arrays import Matrix, Vector
from olskit.models.iv.instrument_tests import instrument_qty, stage_covariance
from olskit.models.iv.two_stage import first_stage_columns, with_dense
from olskit.solve.regression import Regression

Intervals = list[tuple[float, float]]

# Where the set must be searched for: the values tried, which are about a fifth of a standard error
# apart near the estimate, and the tolerance of an end, as an angle.
TRIALS, TOLERANCE = 33, 1e-9
_EDGE = np.pi / 2 - 1e-5  # the angle that stands for infinity


def anderson_rubin(
    stage: Regression, estimate: float, kind: str, lags: int | None, level: float
) -> Intervals:
    """With t = β − estimate, their effects are g − t·p and have covariance A − t·B + t²·C."""
    sample = stage.sample
    x, columns = sample.design.layout.endogenous[0], first_stage_columns(sample)

    def reduced_form(beta: float) -> tuple[Regression, Covariance]:
        shift = sample.shift.copy()
        shift[-1] -= beta * shift[x]
        form = stage.on(sample.then(partial(_less, x, beta), shift=shift), columns)
        return form, stage_covariance(form, kind, lags)

    def test(form: Regression, vcov: Covariance) -> Test:
        qty, _, directions = instrument_qty(form, vcov)
        return subspace_test(vcov, directions, qty)

    p, c, _ = _effects(stage, stage_covariance(stage, kind, lags))
    form, vcov = reduced_form(estimate)
    g, a, reference = _effects(form, vcov)
    if np.isnan((first := test(form, vcov)).p):
        why = first.note or "the first stage has no degrees of freedom left"
        warn(f"The Anderson-Rubin set is undefined: {why}.")
        return [(np.nan, np.nan)]
    rss = form.solution.rss
    unit = np.sqrt(rss / stage.solution.rss) if rss and stage.solution.rss else 1.0
    p, c = p * unit, c * unit**2
    if reference is None or vcov.one_way or (vcov.kind in ("HAC", "DK") and lags is None):
        # These tests adapt to the residuals, and so are not quadratic in β.
        error = unit * min(np.sqrt(a.trace() / len(g) / (p @ p)), 1)
        return _searched(
            lambda beta: test(*reduced_form(beta)).p - (1 - level), estimate, 2 * error
        )
    b = a + c - _effects(*reduced_form(estimate + unit))[1]
    limit = reference.factor * len(g) * special.fdtri(len(g), reference.df, level)
    # The statistic equals its limit where limit·V(t) − m(t)·m(t)ᵀ is singular.
    terms = [limit * a - np.outer(g, g), np.outer(g, p) + np.outer(p, g) - limit * b]
    terms.append(limit * c - np.outer(p, p))
    edges = [-np.inf, *_singular_points(*terms), np.inf]
    intervals = []
    for low, high in pairwise(edges):
        t = np.tan((np.arctan(low) + np.arctan(high)) / 2)
        if np.linalg.eigvalsh(terms[0] + t * terms[1] + t * t * terms[2])[0] > 0:
            intervals.append((float(estimate + unit * low), float(estimate + unit * high)))
    return intervals


class _Reference(NamedTuple):
    """The Wald statistic over its number of constraints is `factor` times an F."""

    factor: float
    df: float


def _effects(form: Regression, vcov: Covariance) -> tuple[Vector, Matrix, _Reference | None]:
    """The instruments' effects, their unbiased covariance, and any one F that tests them."""
    qty, variance, directions = instrument_qty(form, vcov)
    if vcov.undefined(directions).any() or (vcov.ties and len(qty) > 1):
        return qty, variance, None
    if not vcov.adjustments:
        return qty, variance, _Reference(1, vcov.df)
    joint = vcov.adjustments[0].joint(directions, np.eye(len(qty)), orthonormal=True)
    variance = np.linalg.solve(joint.values, np.linalg.solve(joint.values, variance).T)
    eta, left = joint.hotelling(vcov.df)
    return qty, variance, _Reference(eta / left, left) if left > 0 and not joint.thin.size else None


def _searched(margin: Callable[[float], float], centre: float, scale: float) -> Intervals:
    """Where `margin` is not negative, along the whole line β = centre + scale·tan(angle)."""
    from scipy.optimize import brentq, minimize_scalar

    def at(angle: float) -> float:
        found = margin(centre + scale * np.tan(angle))
        return 1.0 if np.isnan(found) else found  # what cannot be tested is not rejected

    angles = np.linspace(-_EDGE, _EDGE, TRIALS)
    margins = np.array([at(angle) for angle in angles])
    if margins.max() < 0:  # where the instruments disagree, a set can lie between two trials
        best = int(np.clip(margins.argmax(), 1, TRIALS - 2))
        peak = minimize_scalar(lambda angle: -at(angle), bounds=angles[[best - 1, best + 1]])
        angles[best], margins[best] = peak.x, -peak.fun
    inside = margins >= 0
    ends = [
        float(centre + scale * np.tan(brentq(at, angles[j], angles[j + 1], xtol=TOLERANCE)))
        for j in np.flatnonzero(np.diff(inside))
    ]
    ends = [-np.inf] * int(inside[0]) + ends + [np.inf] * int(inside[-1])
    return list(zip(ends[::2], ends[1::2], strict=True))


def _singular_points(constant: Matrix, linear: Matrix, quadratic: Matrix) -> Vector:
    """The real roots of det(constant + t·linear + t²·quadratic), by its companion pencil."""
    size = max(np.abs(term).max() for term in (constant, linear, quadratic)) or 1
    identity, zero = size * np.eye(len(constant)), np.zeros(constant.shape)
    roots = eigvals(
        np.block([[zero, identity], [-constant, -linear]]),
        np.block([[identity, zero], [zero, quadratic]]),
    )
    return np.sort(roots[np.isfinite(roots) & (roots.imag == 0)].real)


def _less(column: int, beta: float, block: Block) -> Block:
    block, (place,) = with_dense(block, np.array([column]))
    block.dense[:, -1] -= beta * block.dense[:, place]
    return replace(block, low=None)
