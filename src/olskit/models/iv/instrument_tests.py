"""Instrument strength, endogeneity and over-identification."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from olskit.design.block import Block
from olskit.inference.covariance import Covariance
from olskit.inference.linearised import Linearised
from olskit.inference.vcov.choice import covariance
from olskit.inference.wald import Test, chi_squared_test, subspace_test, two_sided_p
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.extended import extend
from olskit.models.iv.two_stage import with_dense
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
    #: Of each coefficient. A model that was saved without them has those of `f`'s df.
    p: Vector | None = None


@dataclass(frozen=True)
class InstrumentTests:
    strength: dict[str, Strength]
    wu_hausman: Test
    overidentification: Test | None  # Sargan's under classical errors, else Hansen's J


def stage_covariance(regression: Regression, kind: str, lags: int | None) -> Covariance:
    return covariance(Linearised.of(regression), kind, lags)


def instrument_qty(stage: Regression, vcov: Covariance) -> tuple[Vector, Matrix, Matrix]:
    """The effects of the excluded instruments, their covariance, and their directions in Q."""
    directions = _excluded_directions(stage)
    return directions @ stage.solution.qty, vcov.joint_variance(directions), directions


def _noise(stage: Regression, vcov: Covariance) -> float:
    """The sum of the variances of the instruments' effects, without the jackknife's bias."""
    _, variance, directions = instrument_qty(stage, vcov)
    squares = vcov.reference(directions)[0] ** 2
    return float(variance.trace() / squares.mean()) if len(squares) else 0.0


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
        vcov = stage_covariance(stage, kind, lags)
        qty, _, directions = instrument_qty(stage, vcov)
        explained, noise = float(qty @ qty), _noise(stage, vcov)
        total = explained + stage.solution.rss
        solution = stage.solution
        coef = np.where(solution.estimated, solution.coef, np.nan)
        se = np.sqrt(np.where(solution.estimated, vcov.variances(solution.r_inverse), np.nan))
        bias, df = vcov.coefficient_reference(solution.r_inverse)
        strength[name] = Strength(
            solution.names,
            coef,
            se,
            subspace_test(vcov, directions, qty),
            explained / noise if noise > 0 else np.nan if stage.solution.rss else np.inf,
            explained / total if total else np.nan,
            _conditional_f(stage, others, kind, lags) if others and name in estimated else np.nan,
            two_sided_p(coef / np.where(se > 0, se, np.nan) * bias, df),
        )
    return InstrumentTests(
        strength,
        _wu_hausman(stages, kind, lags),
        _overidentification(second, stages[0], vcov.kind, lags),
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
    noise = _noise(left, stage_covariance(left, kind, lags))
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
    vcov = stage_covariance(control, kind, lags)
    qty, _, directions = instrument_qty(control, vcov)
    return subspace_test(vcov, directions, qty)


def _with_residuals(vectors: Matrix, places: list[int], block: Block) -> Block:
    residuals = block.times(vectors)
    block, at = with_dense(block, np.array(places))
    block.dense[:, at] = residuals
    return replace(block, low=None)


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
        vcov = stage_covariance(replace(stage, solution=solution), plain, lags)
        if vcov.adjustments:  # a few cosines estimate it, so χ² would reject too often
            return subspace_test(vcov, directions, moments)
        if vcov.clusters and min(vcov.clusters) <= stage.solution.rank:
            return Test(np.nan, np.nan, surplus, note="there are more instruments than clusters")
        variance = vcov.joint_variance(directions) / vcov.correction
    if np.linalg.eigvalsh(variance)[0] <= 0:
        return Test(
            np.nan, np.nan, surplus, note="the moments' covariance is not positive definite"
        )
    return chi_squared_test(moments @ np.linalg.solve(variance, moments), surplus)


declare(InstrumentTests, "instrument_tests", "strength wu_hausman overidentification")
declare(Strength, "strength", "names coef se f effective_f partial_r2 conditional_f p")
