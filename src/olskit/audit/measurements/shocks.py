"""Shocks that the fit's covariance does not allow for: those of a period, or of other groups.

Each grouping is tried by clustering on it. Where it holds the fit's own clusters, its variance is
set against theirs, and otherwise against that of independent rows (MacKinnon, Nielsen and Webb,
2023). With no shocks, either ratio is about χ²/df on the effective number of groups.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.excerpt import Added, Excerpt, Regressed, group_sums
from olskit.audit.measurements.other_columns import DataColumn, DataColumns
from olskit.audit.measurements.passes import Measurements
from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.results.revising import with_vcov

# Each grouping takes a few passes, so only so many are tried, on so many coefficients.
GROUPINGS, COEFFICIENTS = 3, 30
# Text with fewer values than this is more likely a factor that was left out than a cluster,
# unless each has as many rows, as the blocks of an experiment do.
FEWEST_UNNAMED = 8
# A regressor is shared within groups if its sums over them vary this many times more than chance.
SHARED = 2.0
# Units that were each measured several times have about as many rows: the sizes' sd is at most this
# share of their mean. Regions and makes differ more. A few groups must be all but equal.
LIKE_SIZES, EQUAL_SIZES, MANY_GROUPS = 0.5, 0.1, 15


@dataclass(frozen=True)
class Shocks:
    name: str
    count: int
    coarser: bool  # each of its groups holds whole clusters of the fit's
    ratio: Vector  # the standard errors that allow for it too, over the fit's
    p: float  # that there are none, allowing for the search
    regressor_shared: bool  # so that any shock to the errors would count
    is_unit: bool  # the groups look like things that were each measured several times
    within: float  # for such units, the correlation of two errors in one
    within_p: float  # that it is zero, allowing for the search


def examine_shocks(audited: AuditedFit, measured: Measurements) -> list[Shocks]:
    excerpt, columns = measured.screening.excerpt, measured.columns
    directions, own = audited.directions[:COEFFICIENTS], audited.estimate.covariance
    weights = excerpt.q @ directions.T
    fine = columns.codes(audited.roles.cluster[0]) if audited.roles.cluster else None
    screened = [
        (column, *_screened(excerpt, weights, column.codes, fine))
        for column in _groupings(audited, columns, fine)
    ]
    screened.sort(key=lambda each: (each[0].name != audited.roles.time, each[2]))
    found, plain = [], measured.hc1(audited)[:COEFFICIENTS]
    for column, coarser, p, df, shared in screened[:GROUPINGS] if own else ():
        try:
            theirs = _clustered(audited, column.name, directions)
            base = _clustered(audited, None, directions) if coarser else plain
        except OlskitError:  # such as a missing label
            continue
        assert own is not None
        ratio = np.sqrt(np.maximum(1 + (theirs - base) / own.variances(directions), 0))
        by_scores = np.nan_to_num(special.chdtrc(df, df * theirs / base), nan=1).min() * len(df)
        p = min(1.0, 2 * min(p, float(by_scores)) * len(screened))
        period = column.name == audited.roles.time or column.is_time
        unit = not period and _are_units(audited, excerpt, column)
        effects = _own_effects(audited, excerpt, column) if unit else None
        within = (effects.gain, min(1.0, effects.p() * len(screened))) if effects else (0.0, 1.0)
        found.append(Shocks(column.name, column.distinct, coarser, ratio, p, shared, unit, *within))
    return found


def _are_units(audited: AuditedFit, excerpt: Excerpt, column: DataColumn) -> bool:
    sizes, drawn = np.bincount(column.codes), min(len(excerpt) / audited.regression.nobs, 1)
    spread = sizes.var() - (1 - drawn) * sizes.mean()  # less what drawing the excerpt adds
    allowed = LIKE_SIZES if len(sizes) >= MANY_GROUPS else EQUAL_SIZES
    return bool(sizes.mean() >= 2 * drawn and spread <= (allowed * sizes.mean()) ** 2)


def _own_effects(audited: AuditedFit, excerpt: Excerpt, column: DataColumn) -> Added | None:
    """The analysis of variance, which needs far fewer groups than clustered errors do."""
    if audited.roles.cluster or audited.estimate.effects or audited.roles.unit:
        return None
    return Regressed.of(excerpt, audited.directions, False).with_groups(column.codes)


def lasting_shocks(audited: AuditedFit, measured: Measurements) -> tuple[float, float] | None:
    """For clusters that are periods: how far the errors' sums over them follow one another, and
    the p of that. Only what the regressors' sums have too makes standard errors wrong."""
    column, excerpt = (
        measured.columns.roles.get(audited.roles.time or ""),
        measured.screening.excerpt,
    )
    if column is None or (column.name,) not in audited.roles.cluster or not column.repeats:
        return None
    weights = excerpt.q @ audited.directions[:COEFFICIENTS].T
    sums = group_sums(np.column_stack([excerpt.e, weights]), column.codes, excerpt.count)
    rho = np.nan_to_num((sums[1:] * sums[:-1]).sum(axis=0) / (sums * sums).sum(axis=0))
    return float((rho[0] * rho[1:]).max()), float(special.ndtr(-rho[0] * np.sqrt(len(sums))))


def _clustered(audited: AuditedFit, name: str | None, directions: Matrix) -> Vector:
    """CR1 variances by that column, or by the fit's own clusters."""
    revised = with_vcov(audited.result, "CR1", None, {"cluster": name, "time": None, "unit": None})
    assert revised.estimate.covariance is not None
    return revised.estimate.covariance.variances(directions)


def _groupings(
    audited: AuditedFit, columns: DataColumns, fine: Indices | None
) -> Iterator[DataColumn]:
    roles, time = audited.roles, columns.roles.get(audited.roles.time or "")
    if roles.time and not roles.cluster and (time is None or not time.repeats):
        return  # in a lone series, any group is a stretch of time
    clusters = [codes for names in roles.cluster if (codes := columns.codes(names)) is not None]
    examined = roles.cluster or (
        ((roles.unit,),) if roles.unit else audited.design.formula.absorbed
    )
    by_period = not roles.cluster and not roles.unit and audited.facts.vcov in ("HAC", "DK")
    for column in [*columns.roles.values(), *columns.unused]:
        if (column.name,) in examined[: len(roles.cluster) or 1] or not column.repeats:
            continue
        if any(_holds(codes, column.codes) for codes in clusters) or not column.present.all():
            continue
        if column is time:
            wanted = not by_period and audited.facts.vcov != "DK"
        elif fine is not None and _holds(column.codes, fine):
            wanted = column.is_text or not (column.values.astype(np.float64) % 1).any()
        else:
            sizes = np.bincount(column.codes)
            few = column.is_text and column.distinct < FEWEST_UNNAMED and np.ptp(sizes) > 0
            labels = column.is_label and not few
            wanted = labels or column.is_time or column.name in columns.roles
        if wanted and column.name in audited.table.names:
            yield column


def _holds(coarse: Indices, fine: Indices) -> bool:
    home = np.zeros(fine.max() + 1, np.int64)
    home[fine] = coarse
    return bool((home[fine] == coarse).all())


def _screened(
    excerpt: Excerpt, weights: Matrix, codes: Indices, fine: Indices | None
) -> tuple[bool, float, Vector, bool]:
    """Whether the groups hold the clusters; the p of the residuals' own sums; the degrees of
    freedom of each coefficient's clustered variance; and whether a regressor is shared."""
    coarser = fine is not None and _holds(codes, fine)
    values, count = np.column_stack([excerpt.e, weights]), excerpt.count
    if coarser:
        assert fine is not None
        home = np.zeros(fine.max() + 1, np.int64)
        home[fine] = codes
        sizes = np.column_stack([np.ones(len(codes)), weights**2])
        values, sizes = group_sums(values, fine, count), group_sums(sizes, fine, count)
        codes, count = home, np.ones(len(home))
    else:
        sizes = np.column_stack([np.ones(len(codes)), weights**2])
    squares = group_sums(values**2, codes, count)
    inflation = (group_sums(values, codes, count) ** 2).sum(axis=0) / squares.sum(axis=0)
    shares = group_sums(sizes, codes, count)
    shares[:, 0] = squares[:, 0] if len(shares) > len(values) / 10 else shares[:, 0]
    df = np.maximum(shares.sum(axis=0) ** 2 / (shares**2).sum(axis=0) - 1, 1)
    p = float(np.nan_to_num(special.chdtrc(df[0], df[0] * inflation[0]), nan=1))
    return coarser, p, df[1:], bool((inflation[1:] > SHARED).any())
