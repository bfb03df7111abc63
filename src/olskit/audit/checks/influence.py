"""Do a few rows decide the answer? Judged by how far deleting them moves a coefficient."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import (
    LEVEL,
    Move,
    Status,
    Verdict,
)
from olskit.audit.measurements.other_columns import row_names
from olskit.audit.measurements.passes import Measurements, are_ordinary
from olskit.audit.remedies.change import without_rows
from olskit.inference.covariance import UNDEFINED_SHARE

# Rows matter if they move a coefficient by this many of its standard errors without them,
WORTHWHILE_SHIFT = 1.0
# or widen every classical interval by this factor.
WIDENING = 1.5
# A mild outlier, of the kind that heavy tails make in small samples, must move it this far.
MILD_SHIFT, MILD_P = 2.0, LEVEL**2
# One row that moves it this far matters even if a changing variance put it there.
GROSS_SHIFT = 2.5
# Kass and Raftery's (1995) mark of very strong evidence.
DECISIVE_BIC = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class InfluentialRows(Verdict):
    resting: tuple[str, ...]  # the coefficients that rest on rows of leverage 1
    first_alone: str  # the first such row
    move: Move | None = None  # without the rows
    row_names: tuple[str, ...] = ()
    approximate: bool = False
    explained_by: str | None = None


def influence(
    audited: AuditedFit, measured: Measurements, curved: bool, uneven: bool
) -> InfluentialRows:
    deleted, sums, alone = measured.deleted, measured.sums, _leverage_one(audited, measured)
    if deleted is None:
        return replace(alone, status="inconclusive", case="few_rows", subject=None, rows=())
    # A row inflates the standard error that it is measured by, so use the one without it: the
    # larger of the classical and the robust, and wider still if the fit's clusters or lags say so.
    errors = np.sqrt(np.fmax(deleted.classical, sums.hc3_without))
    if audited.facts.vcov.startswith(("CR", "HAC", "DK")):
        errors *= np.fmax(audited.reported / np.sqrt(sums.hc3), 1)
    move, widening = (
        audited.largest_move(-audited.directions @ deleted.shift, errors),
        float(1 / deleted.sigma),
    )
    measures = dict(alone.measures)
    measures |= {"coef_shift_se": move.shift, "coef_with": move.before, "coef_without": move.after}
    measures |= {"sigma_ratio": widening, "rows": len(deleted.rows), "p": float(deleted.p)}
    explained_by = _explanation(measured, len(deleted.rows), curved, uneven)
    first = (np.abs(audited.directions @ deleted.first_shift) / errors).max()
    gross = first >= GROSS_SHIFT and explained_by != "curve"  # which the other rows confirm
    large = move.shift >= WORTHWHILE_SHIFT or widening >= WIDENING
    status: Status
    if large and deleted.p < LEVEL and explained_by and not gross:
        status, case = "inconclusive", "explained"
    elif large and deleted.p < (LEVEL if move.shift >= MILD_SHIFT else MILD_P):
        status, case = "matters", "decisive"
    elif large:
        status, case = "inconclusive", "maybe_noise"
    else:
        status, case = "minor", "clear"
    if alone.subject and status != "matters":
        return replace(alone, measures=measures, move=move)
    positions = deleted.positions.tolist()
    places = [deleted.suspects.locate(row) for row in deleted.rows]
    return replace(
        alone,
        status=status,
        case=case,
        measures=measures,
        remedies=[without_rows(audited.facts, positions)] if large else [],
        subject=move.name,
        rows=tuple(positions),
        move=move,
        row_names=tuple(row_names(audited, positions, places)),
        approximate=not audited.facts.keeps_rows or len(audited.estimate.effects) > 1,
        explained_by=explained_by,
    )


def _explanation(measured: Measurements, count: int, curved: bool, uneven: bool) -> str | None:
    """Another fault, under whose mend the outliers would be ordinary rows."""
    sums, weighting, logged = measured.sums, measured.weighting, measured.curves.logged
    if curved and are_ordinary(sums.outliers_if_curved):
        return "curve"
    if uneven and weighting and are_ordinary(weighting.outliers):
        return "variance"
    better_logged = count > 1 and logged and logged.advantage > DECISIVE_BIC
    return "log" if better_logged and are_ordinary(sums.outliers_if_logged) else None


def _leverage_one(audited: AuditedFit, measured: Measurements) -> InfluentialRows:
    """The verdict on rows of leverage 1. With no subject, such as for a rare level, it is void."""
    leverages, factors = measured.leverages, set(audited.design.factors)
    first, resting = leverages.first_alone, leverages.alone > UNDEFINED_SHARE
    levels = [at for term, own in audited.terms.items() if factors & set(term) for at in own]
    decisive = resting if audited.focus else resting & ~np.isin(audited.judged, levels)
    return InfluentialRows(
        "influence",
        "matters",
        "leverage_one",
        {"max_leverage": float(leverages.largest), "max_cooks_d": float(leverages.cooks)},
        subject=audited.names[decisive.argmax()] if decisive.any() else None,
        rows=(first[0],) if first else (),
        resting=tuple(compress(audited.names, resting)),
        first_alone=row_names(audited, [first[0]], [first[1]])[0]
        if first and resting.any()
        else "",
    )
