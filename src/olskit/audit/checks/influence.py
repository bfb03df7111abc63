"""Do a few rows decide the answer? Judged by how far deleting them moves a coefficient."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.checks.exogeneity import has_weak_instruments
from olskit.audit.findings import (
    DECISIVE_BIC,
    LEVEL,
    SUGGESTIVE,
    TELLING_DF,
    Move,
    Status,
    Verdict,
)
from olskit.audit.measurements.clumps import Clump
from olskit.audit.measurements.other_columns import row_names
from olskit.audit.measurements.outliers import Deleted
from olskit.audit.measurements.passes import FITS_AS_WELL, ORDINARY, Measurements, are_ordinary
from olskit.audit.remedies.change import Change, distinct, without_rows
from olskit.audit.remedies.families import robust_fit
from olskit.audit.remedies.mean import log_response
from olskit.formula.syntax import quote
from olskit.inference.covariance import UNDEFINED_SHARE

# Rows matter if they move a coefficient by this many of its standard errors without them,
WORTHWHILE_SHIFT = 1.0
# or widen every classical interval by this factor.
WIDENING = 1.5
# A mild outlier, of the kind that heavy tails make, must move it this far and be this unlikely.
MILD_SHIFT, MILD_P = 2.0, LEVEL / 2
# It is mild below the first of these studentised residuals, or the second if it widens intervals.
MILD_T, MILD_WIDENING_T = 11.0, 7.0
# Rows with this Cook's distance, twice the usual mark, need only be suggestive as outliers. They
# are far out among the regressors, where a long tail of errors seldom puts any. A count's can.
GREAT_COOKS = 2.0
# Among few rows, a long tail can leave a gap that has this p, and must then move it as far.
SURE_CLUMP = 1e-4
# One row that moves it this far matters even if a changing variance put it there.
GROSS_SHIFT = 2.5
# So many rows are named, and a call that lists more than so many is no longer one to read.
NAMED, MOST_DROPPED = 5, 100


@dataclass(frozen=True, eq=False, kw_only=True)
class InfluentialRows(Verdict):
    resting: tuple[str, ...]  # the coefficients that rest on rows of leverage 1
    first_alone: str  # the first such row
    move: Move | None = None  # without the rows
    row_names: tuple[str, ...] = ()
    approximate: bool = False
    explained_by: str | None = None
    clump: Clump | None = None


def influence(
    audited: AuditedFit, measured: Measurements, curved: bool, uneven: bool, omitted: float
) -> InfluentialRows:
    """`omitted` is the share of the errors' variance that something left out would explain."""
    deleted, sums, alone = measured.deleted, measured.sums, _leverage_one(audited, measured)
    if deleted is None:
        return replace(alone, status="inconclusive", case="few_rows", subject=None, rows=())
    # A row inflates the standard error that it is measured by, so use the one without it: the
    # larger of the classical and the robust, and wider still if the fit's clusters or lags say so.
    errors = np.sqrt(np.fmax(deleted.classical, sums.hc3_without))
    if len(audited.estimate.effects) > 1:  # whose leverage, and so HC3, is only approximate
        errors = np.sqrt(deleted.classical) * np.fmax(audited.reported, 1)
    elif audited.facts.vcov.startswith(("CR", "HAC", "DK")):
        errors *= np.fmax(audited.reported / np.sqrt(sums.hc3), 1)
    move, widening = (
        audited.largest_move(-audited.directions @ deleted.shift, errors),
        float(1 / deleted.sigma),
    )
    measures = dict(alone.measures)
    measures |= {"coef_shift_se": move.shift, "coef_with": move.before, "coef_without": move.after}
    measures |= {"sigma_ratio": widening, "rows": deleted.count, "p": float(deleted.p)}
    explained_by = _explanation(audited, measured, deleted, curved, uneven, omitted)
    first = (np.abs(audited.directions @ deleted.first_shift) / errors).max()
    # The other rows confirm a curve, and under weak instruments any rows move the estimate far.
    gross = first >= GROSS_SHIFT and explained_by not in ("curve", "instruments")
    large = move.shift >= WORTHWHILE_SHIFT or widening >= WIDENING
    clump, natural = deleted.clump, measured.outcome is not None or audited.facts.family is not None
    level = _level(audited, deleted, move, widening, natural)
    status: Status
    if clump and clump.codes:
        status, case, explained_by = "matters" if large else "minor", "codes", None
    elif large and deleted.p < max(level, LEVEL) and explained_by and not gross:
        status, case = "inconclusive", "explained"
    elif large and deleted.p < level:
        status, case = "matters", "decisive"
    elif large and natural:
        status, case = "minor", "natural"
    elif large:
        status, case = "inconclusive", "maybe_noise"
    else:
        status, case = "minor" if deleted.p < LEVEL else "ok", "clear"
    if large and _resisted(audited, move, clump):
        status, case = "handled", "resisted"
    if alone.subject and status != "matters":
        return replace(alone, measures=measures, move=move)
    positions = deleted.positions.tolist()
    remedies = []
    if case == "codes" and clump:
        remedies = [_without_codes(audited, clump)]
    elif large and case not in ("natural", "resisted"):
        remedies = _remedies(audited, measured, positions, case == "explained")
    return replace(
        alone,
        status=status,
        case=case,
        measures=measures,
        remedies=remedies,
        subject=move.name,
        rows=tuple(positions),
        stage="source" if case == "codes" or (clump and not explained_by and not curved) else "fit",
        move=move,
        row_names=tuple(row_names(audited, measured.columns, positions[:NAMED])),
        approximate=not audited.facts.keeps_rows or len(audited.estimate.effects) > (not clump),
        explained_by=explained_by,
        clump=clump,
    )


def _level(
    audited: AuditedFit, deleted: Deleted, move: Move, widening: float, natural: bool
) -> float:
    """The p below which the rows are taken to be outliers, and not the tail of the errors."""
    cooks = deleted.shift @ deleted.shift / len(deleted.shift)
    if deleted.clump:
        return LEVEL if move.shift >= MILD_SHIFT else SURE_CLUMP
    if cooks >= GREAT_COOKS and audited.df >= TELLING_DF and not natural:
        return SUGGESTIVE
    if np.abs(deleted.t).max() < (MILD_WIDENING_T if widening >= WIDENING else MILD_T):
        return MILD_P if move.shift >= MILD_SHIFT else 0.0
    return LEVEL


def _resisted(audited: AuditedFit, move: Move, clump: Clump | None) -> bool:
    """Whether a robust or quantile fit, for which least squares stands in, was left unmoved."""
    if not audited.facts.resistant:
        return False
    far = move.shift >= WORTHWHILE_SHIFT and (clump is None or clump.remote)
    own = audited.facts.resistant.get(move.name, np.nan)
    return not far or abs(own - move.after) < abs(own - move.before) / 2


def _remedies(
    audited: AuditedFit, measured: Measurements, positions: list[int], explained: bool
) -> list[Change]:
    """A fit that resists the rows, then a scale on which they are ordinary, and last deletion."""
    logged, facts = measured.curves.logged, audited.facts
    # Among few rows no residual can be large, so it takes several to speak for another scale.
    ordinary = are_ordinary(measured.sums.outliers_if_logged)
    ordinary &= len(positions) > 1 or audited.df > 2 * ORDINARY**2
    remedies = [log_response(measured)] if logged and logged.advantage > 0 and ordinary else []
    if explained:
        return remedies
    resistant = robust_fit(audited) if measured.outcome is None else []
    few = len(positions) <= MOST_DROPPED
    return distinct([*resistant, *remedies, *[without_rows(facts, positions)] * few])


def _without_codes(audited: AuditedFit, clump: Clump) -> Change:
    conditions = [f"({audited.roles.where})"] if audited.roles.where else []
    conditions += [f"{quote(code.name)} != {code.value:.12g}" for code in clump.codes]
    return Change(
        "drop_codes",
        options={"where": " & ".join(dict.fromkeys(conditions))},
        about=tuple(code.name for code in clump.codes),
        aim="comparison",
        changes_question=True,
    )


def _explanation(
    audited: AuditedFit,
    measured: Measurements,
    deleted: Deleted,
    curved: bool,
    uneven: bool,
    omitted: float,
) -> str | None:
    """Another fault, under whose mend the outliers would be ordinary rows."""
    sums, weighting, logged = measured.sums, measured.weighting, measured.curves.logged
    # A wild slope puts every row with an unusual regressor far from the fit.
    if deleted.clump and has_weak_instruments(audited):
        return "instruments"
    if measured.curve_chases_clump(audited.df):
        return None
    # The rows that a clump leaves were picked for fitting well, so a curve is allowed more.
    as_well = measured.cleaner.variance(audited.df) < FITS_AS_WELL**2 * deleted.sigma**2
    if curved and (are_ordinary(sums.outliers_if_curved) or (deleted.clump and as_well)):
        return "curve"
    if deleted.clump and omitted and 1 - omitted < FITS_AS_WELL * deleted.sigma**2:
        return "omitted"
    remote = deleted.clump is not None and deleted.clump.remote
    if uneven and not remote and weighting and are_ordinary(weighting.outliers):
        return "variance"
    better_logged = deleted.count > 1 and logged and logged.advantage > DECISIVE_BIC
    return "log" if better_logged and are_ordinary(sums.outliers_if_logged) else None


def _leverage_one(audited: AuditedFit, measured: Measurements) -> InfluentialRows:
    """The verdict on rows of leverage 1. With no subject, such as for a rare level, it is void."""
    leverages, factors = measured.leverages, set(audited.design.factors)
    resting = leverages.alone > UNDEFINED_SHARE
    first = (int(leverages.first_alone),) if leverages.first_alone < np.inf else ()
    levels = [at for term, own in audited.terms.items() if factors & set(term) for at in own]
    decisive = resting if audited.focus else resting & ~np.isin(audited.judged, levels)
    return InfluentialRows(
        "influence",
        "matters",
        "leverage_one",
        {"max_leverage": float(leverages.largest), "max_cooks_d": float(leverages.cooks)},
        subject=audited.names[decisive.argmax()] if decisive.any() else None,
        rows=first,
        resting=tuple(compress(audited.names, resting)),
        first_alone=row_names(audited, measured.columns, first)[0]
        if first and resting.any()
        else "",
    )
