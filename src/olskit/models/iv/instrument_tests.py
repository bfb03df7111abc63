"""Instrument strength, endogeneity, over-identification, and Anderson-Rubin intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import special
from scipy.linalg import eigvals

from olskit.design.block import Block
from olskit.errors import warn
from olskit.inference.covariance import Covariance
from olskit.inference.linearised import Linearised
from olskit.inference.vcov.choice import covariance
from olskit.inference.wald import Test, chi_squared_test, subspace_test
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.extended import extend
from olskit.models.iv.two_stage import first_stage_columns
from olskit.models.records import declare
from olskit.solve.regression import Regression, regressors


@dataclass(frozen=True)
class Strength:
    """How well the instruments explain one endogenous column."""

    names: tuple[str, ...]
    coef: Vector
    se: Vector
    f: Test  # under the fit's covariance
    effective_f: float  # Montiel Olea and Pflueger (2013)
    partial_r2: float
    #: Given the other endogenous columns, if there are any (Sanderson and Windmeijer, 2016).
    conditional_f: float = np.nan


@dataclass(frozen=True)
class InstrumentTests:
    strength: dict[str, Strength]
    wu_hausman: Test
    overidentification: Test | None  # Sargan's under classical errors, else Hansen's J


def _covariance(regression: Regression, kind: str, lags: int | None) -> Covariance:
    return covariance(Linearised.of(regression), kind, lags)


def instrument_qty(stage: Regression, vcov: Covariance) -> tuple[Vector, Matrix, Matrix]:
    """The effects of the excluded instruments, their covariance, and their directions in Q."""
    directions = _excluded_directions(stage)
    return directions @ stage.solution.qty, vcov.times(directions) @ directions.T, directions


def _excluded_directions(stage: Regression) -> Matrix:
    solution, excluded = stage.solution, stage.sample.design.layout.instruments
    count = int((solution.estimated & (solution.columns >= excluded.start)).sum())
    return np.eye(solution.rank)[solution.rank - count :]


def instrument_tests(
    second: Regression, stages: Sequence[Regression], kind: str, lags: int | None
) -> InstrumentTests:
    sample, strength = stages[0].sample, {}
    named = {
        sample.names[column]: stage
        for column, stage in zip(sample.design.layout.endogenous, stages, strict=True)
    }
    estimated = {name: s for name, s in named.items() if name not in second.solution.aliased}
    for name, stage in named.items():
        others = [other for other in estimated.values() if other is not stage]
        vcov = _covariance(stage, kind, lags)
        qty, variance, directions = instrument_qty(stage, vcov)
        explained, noise = float(qty @ qty), float(np.trace(variance))
        total = explained + stage.solution.rss
        strength[name] = Strength(
            stage.solution.names,
            np.where(stage.solution.estimated, stage.solution.coef, np.nan),
            np.sqrt(
                np.where(stage.solution.estimated, vcov.variances(stage.solution.r_inverse), np.nan)
            ),
            subspace_test(vcov, directions, qty),
            explained / noise if noise > 0 else np.nan if stage.solution.rss else np.inf,
            explained / total if total else np.nan,
            _conditional_f(stage, others, kind, lags) if others and name in estimated else np.nan,
        )
    return InstrumentTests(
        strength,
        _wu_hausman(stages, kind, lags),
        _overidentification(second, stages[0], kind, lags),
    )


def _conditional_f(
    stage: Regression, others: list[Regression], kind: str, lags: int | None
) -> float:
    """The instruments' strength for x − X·δ, with δ from 2SLS of x on the other endogenous X.

    Instruments can move every column, but all in one way. This is the effective F of x − X·δ times
    L/(L − m), for L instruments and m other columns. Under classical errors that is Sanderson and
    Windmeijer's (2016) conditional F.
    """
    directions, solutions = _excluded_directions(stage), [s.solution for s in (stage, *others)]
    qty = directions @ np.column_stack([solution.qty for solution in solutions])
    scale = np.linalg.norm(qty[:, 1:], axis=0)
    delta = np.linalg.lstsq(qty[:, 1:] / scale, qty[:, 0])[0] / scale
    contrast = np.append(1, -delta)
    residual = np.column_stack([solution.residual.hi for solution in solutions]) @ contrast
    rss = max(float(residual @ stage.moments.gram.hi @ residual), 0.0)
    if not rss:
        return np.inf
    left = replace(stage, solution=replace(stage.solution, residual=extend(residual), rss=rss))
    noise = float(np.trace(instrument_qty(left, _covariance(left, kind, lags))[1]))
    explained, count = float(((qty @ contrast) ** 2).sum()), len(directions)
    return explained / noise * count / (count - len(others)) if noise > 0 else np.nan


def _wu_hausman(stages: Sequence[Regression], kind: str, lags: int | None) -> Test:
    """Add the first stages' residuals to the OLS regression, and test them together."""
    sample, layout = stages[0].sample, stages[0].sample.design.layout
    spare = list(layout.instruments[: len(stages)])
    solutions = [stage.solution for stage in stages]
    shift = sample.shift.copy()
    shift[spare] = 0
    step = partial(_with_residuals, np.column_stack([s.residual.hi for s in solutions]), spare)
    noise = np.zeros(len(shift)) if sample.noise is None else sample.noise.copy()
    noise[spare] = 1e-9 * np.sqrt(stages[0].moments.gram.hi.diagonal()[layout.endogenous])
    augmented = sample.then(step, shift=shift, noise=noise)
    control = stages[0].on(augmented, regressors(sample) + spare)
    vcov = _covariance(control, kind, lags)
    qty, _, directions = instrument_qty(control, vcov)
    return subspace_test(vcov, directions, qty)


def _with_residuals(vectors: Matrix, places: list[int], block: Block) -> Block:
    residuals = block.times(vectors)
    block = replace(block.densified(), low=None)
    block.dense[:, places] = residuals
    return block


def _overidentification(
    second: Regression, stage: Regression, kind: str, lags: int | None
) -> Test | None:
    """The moments Zᵀe that estimating b leaves free, against their covariance (a score test)."""
    surplus = stage.solution.rank - second.solution.rank
    if surplus <= 0 or not second.solution.rss or second.df_resid <= 0:
        return None
    gram, basis = stage.moments.gram.hi, stage.solution.basis.hi
    residual = second.solution.residual.hi
    fitted = basis.T @ gram @ second.solution.basis.hi
    directions = np.linalg.svd(fitted)[0][:, second.solution.rank :].T
    moments = directions @ (basis.T @ (gram @ residual))
    if kind == "classical":
        variance = np.eye(surplus) * second.solution.rss / second.nobs
    else:
        # Hansen's J uses the plain meat, with no correction for leverage or degrees of freedom.
        plain = "HC0" if kind.startswith("HC") else "CR1" if kind.startswith("CR") else kind
        solution = replace(stage.solution, residual=extend(residual), rss=second.solution.rss)
        vcov = _covariance(replace(stage, solution=solution), plain, lags)
        if vcov.clusters and min(vcov.clusters) <= stage.solution.rank:
            return Test(np.nan, np.nan, surplus, note="there are more instruments than clusters")
        variance = vcov.times(directions) @ directions.T / vcov.correction
    if np.linalg.eigvalsh(variance)[0] <= 0:
        return Test(
            np.nan, np.nan, surplus, note="the moments' covariance is not positive definite"
        )
    return chi_squared_test(moments @ np.linalg.solve(variance, moments), surplus)


def anderson_rubin(
    stage: Regression, estimate: float, kind: str, lags: int | None, level: float
) -> list[tuple[float, float]]:
    """The values β at which the instruments do not explain y − β·x (Anderson and Rubin, 1949).

    With t = β − estimate, their effects are g − t·p and have covariance A − t·B + t²·C.
    """
    sample = stage.sample
    x, columns = sample.design.layout.endogenous[0], first_stage_columns(sample)

    def reduced_form(beta: float) -> tuple[Vector, Matrix, float, float]:
        shift = sample.shift.copy()
        shift[-1] -= beta * shift[x]
        form = stage.on(sample.then(partial(_less, x, beta), shift=shift), columns)
        vcov = _covariance(form, kind, lags)
        return *instrument_qty(form, vcov)[:2], vcov.df, form.solution.rss

    p, c, _ = instrument_qty(stage, _covariance(stage, kind, lags))
    g, a, df, rss = reduced_form(estimate)
    unit = np.sqrt(rss / stage.solution.rss) if rss and stage.solution.rss else 1.0
    p, c = p * unit, c * unit**2
    b = a + c - reduced_form(estimate + unit)[1]
    limit = len(g) * special.fdtri(len(g), df, level)
    if not np.isfinite([limit, *a.ravel(), *b.ravel()]).all():
        warn("The Anderson-Rubin set is undefined: the first stage has no degrees of freedom left.")
        return [(np.nan, np.nan)]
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
    block = block if block.at is None or column in block.at else block.densified()
    place = column if block.at is None else np.searchsorted(block.at, column)
    block.dense[:, -1] -= beta * block.dense[:, place]
    return replace(block, low=None)


declare(InstrumentTests, "instrument_tests", "strength wu_hausman overidentification")
declare(Strength, "strength", "names coef se f effective_f partial_r2 conditional_f")
