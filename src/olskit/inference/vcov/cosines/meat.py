"""The equal-weighted cosine estimate (Lazarus, Lewis, Stock and Watson, 2018), made unbiased.

The meat is Σⱼ Λⱼ·Λⱼᵀ, where Λⱼ sums the scores times the j-th cosine of time. It is then mapped to
A·meat·A, with the symmetric A that makes it unbiased for every contrast under the working model,
as CR2 does for clusters. HAC takes a panel's units to be independent, and Driscoll-Kraay sums them.
"""

from dataclasses import replace

import numpy as np

from olskit.errors import OlskitError, counted, public_name
from olskit.inference.covariance import AUTO, Covariance, positive_part
from olskit.inference.linearised import Linearised
from olskit.inference.vcov.clustered import score_sums
from olskit.inference.vcov.cosines.cells import Grid, cell_budget, sum_cells
from olskit.inference.vcov.cosines.moments import (
    AnchoredDf,
    degrees_of_freedom,
    expected_meat,
    true_variance,
)
from olskit.inference.vcov.cosines.working import fit_working
from olskit.inference.vcov.periods import period_words, with_timeline
from olskit.linalg.arrays import Matrix
from olskit.linalg.products import row_dots
from olskit.solve.projector import Projector

# Fewer periods than this cannot tell persistence from chance, and would give a single cosine.
FEWEST_PERIODS = 10
# A series needs this many cells for a cosine beside the constant. With fewer it is a cluster.
FEWEST_RUNS = 4
# The residuals tell nothing of a direction in which they keep this small a share of the variance.
UNSEEN = 1e-9
# A variance from G units has about G/3 degrees of freedom if the regressor is normal across them.
KURTOSIS = 3


def cosine_count(periods: int) -> int:
    """0.4·T^⅔, which balances a test's size against its power."""
    return max(round(0.4 * periods ** (2 / 3)), 2)


def cosine_covariance(model: Linearised, kind: str) -> Covariance | None:
    """None for HAC in a panel of so many units, or so few periods, that each unit is a cluster."""
    sample, timeline = with_timeline(model.sample)
    roles, rank, grid = sample.selection.roles, model.solution.rank, Grid.of(sample, timeline)
    if kind == AUTO:
        kind = "DK" if grid.repeats else "HAC"
    elif kind == "HAC" and grid.repeats and roles.unit is None:
        raise OlskitError(
            f"The time `{public_name(grid.timeline.time)}` is repeated in some rows. If this is a "
            'panel, pass unit= with the column that tells its series apart, or use vcov="DK".'
        )
    periods, by_unit = len(grid.periods), kind == "HAC" and len(grid.units) > 1
    runs = cell_budget(rank) // (len(grid.units) if by_unit else 1)
    if by_unit and (periods < FEWEST_PERIODS or runs < FEWEST_RUNS):
        return None
    if periods < FEWEST_PERIODS:
        return _too_few(kind, periods, rank)
    grid = replace(grid, width=-(-periods // runs), by_unit=by_unit)
    projector, cosines = Projector.of(model.solution), _cosines(grid)
    cells = sum_cells(sample, projector, grid)
    demeaned, uncounted = _absorbed(model, grid)
    working = fit_working(cells, grid.positions(), model.df_resid, demeaned)
    truth = true_variance(cells, working)
    expected = expected_meat(cells, working, cosines) * (1 - uncounted / model.nobs)
    unbias, seen, unseen = _correction(expected, truth)
    sums = np.concatenate(cosines.T @ cells.scores) @ unbias
    meat, anchors = sums.T @ sums, _anchors(model, seen)
    means = row_dots(anchors @ unbias @ expected, anchors @ unbias) / (1 - uncounted / model.nobs)
    df = degrees_of_freedom(cells, working, cosines, anchors @ unbias, means)
    most = float(len(sums))
    if len(grid.units) > 1:
        lasting = _lasting(replace(model, sample=sample), projector, grid, cosines.shape[1] + 1)
        own, added = (row_dots(anchors @ part, anchors) for part in (meat, lasting))
        share, units = added / np.where(added > 0, own + added, 1), len(grid.units) - 1
        df = 1 / ((1 - share) ** 2 / df + share**2 / max(units / KURTOSIS, 1))
        meat, most = meat + lasting, most + units
    return Covariance(
        kind,
        _label(model, kind, grid, cosines.shape[1]),
        meat,
        most,
        unknown=unseen @ unseen.T if unseen.size else None,
        why_unknown="it rests on too few periods for the residuals to show their variance. Pool "
        "those periods with others, or test them with a prediction interval",
        clusters=(periods * grid.shape[0],),
        adjustments=(AnchoredDf(anchors, df),),
    )


def _cosines(grid: Grid) -> Matrix:
    """Time × cosine. The scores of a lone series sum to zero, so it has no use for the constant."""
    runs = grid.shape[1]
    first = 0 if grid.by_unit else 1
    orders = np.arange(first, min(cosine_count(len(grid.periods)) + 1, runs // 2 + first))
    cycle = np.cos(np.pi * np.arange(4 * runs) / (2 * runs))
    values = cycle[np.outer(2 * np.arange(runs) + 1, orders) % len(cycle)]
    return values * np.sqrt(np.where(orders, 2, 1) / len(orders))


def _absorbed(model: Linearised, grid: Grid) -> tuple[bool, int]:
    """Whether each series' mean is absorbed, and how many other effects cost the cosines a row.

    A cosine is constant within a period, so effects of time cost nothing once units are summed.
    """
    if model.absorbed is None:
        return False, 0
    for factor in model.absorbed.factors:
        if factor.trend is not None:
            raise OlskitError(
                f"HAC and DK errors need lags= with the trends of `{factor.term}`. Give lags, or "
                "leave vcov out to cluster."
            )
    roles, names = model.sample.selection.roles, [each.names for each in model.absorbed.factors]
    demeaned = not grid.by_unit or (roles.unit,) in names
    timed = not grid.by_unit and (roles.time,) in names
    free = len(grid.periods) if timed else grid.shape[0] * demeaned
    return demeaned, max(model.absorbed.df - free, 0)


def _correction(expected: Matrix, truth: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """A with A·expected·A = truth, and the directions, as columns, where that can and cannot be."""
    values, vectors = np.linalg.eigh(expected)
    known = values > UNSEEN * row_dots(vectors.T @ truth, vectors.T)
    seen, roots = vectors[:, known], np.sqrt(values[known])
    values, turned = np.linalg.eigh((seen * roots).T @ truth @ (seen * roots))
    half = (seen / roots) @ turned * np.maximum(values, 0) ** 0.25
    return half @ half.T, seen, vectors[:, ~known]


def _anchors(model: Linearised, seen: Matrix) -> Matrix:
    coefficients = model.solution.r_inverse
    if model.bread is not None:
        coefficients = coefficients @ np.linalg.inv(model.bread)
    anchors = np.vstack([coefficients[coefficients.any(axis=1)], seen.T])
    return anchors / np.linalg.norm(anchors, axis=1, keepdims=True)  # type: ignore[no-any-return]


def _lasting(model: Linearised, projector: Projector, grid: Grid, runs: int) -> Matrix:
    """What a unit's scores share over longer spans than the cosines reach, if it is positive.

    A lasting trait of a unit is the same in every period, so the cosines cannot show it. This
    is the meat clustered by unit, less that clustered by unit and run of periods, which the
    cosines have counted (after Thompson, 2011, and Chiang, Hansen and Sasaki, 2024).
    """
    summed = not grid.by_unit
    grid = replace(grid, width=-(-len(grid.periods) // runs), by_unit=True)
    units, runs = grid.shape
    # Summed units have no constant among their cosines, and so lose one run's share as well.
    factor = units / (units - 1) * runs / (runs - summed)
    ((by_run, _),) = score_sums(model, projector, [grid])
    by_unit = by_run.reshape(*grid.shape, by_run.shape[1]).sum(axis=1)
    return positive_part(projector.to_basis(by_unit.T @ by_unit - by_run.T @ by_run)) * factor


def _label(model: Linearised, kind: str, grid: Grid, cosines: int) -> str:
    name = "HAC" if kind == "HAC" else "Driscoll-Kraay"
    within = f" within each of {len(grid.units):,} units" * grid.by_unit
    period = period_words(model.sample, grid.timeline)
    return (
        f"{name}, allowing for dependence over time{within} ({counted(cosines, 'cosine')} over "
        f"{len(grid.periods):,} periods){period}"
    )


def _too_few(kind: str, periods: int, rank: int) -> Covariance:
    why = (
        f"{counted(periods, 'period')} cannot show how errors depend on one another over time, "
        f'which takes {FEWEST_PERIODS}. If they do not, use vcov="HC3"; in a panel, cluster by unit'
    )
    label, everything = f"{kind}, {counted(periods, 'period')}", np.eye(rank)
    return Covariance(
        kind, label, everything, 1, unknown=everything, why_unknown=why, clusters=(periods,)
    )
