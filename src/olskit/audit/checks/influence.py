"""Do a few rows decide the answer? Judged by how far deleting them moves a coefficient."""

import numpy as np

from olskit.audit.deletion import Deleted
from olskit.audit.evidence import Evidence
from olskit.audit.findings import Finding, Remedy, Status
from olskit.audit.measures import largest
from olskit.audit.other_columns import row_names
from olskit.audit.phrases import CURVE, change, factor, named, percent
from olskit.audit.study import LEVEL, Study
from olskit.errors import listing
from olskit.inference.covariance import UNDEFINED_SHARE

# Rows matter if they move a coefficient by this many of its standard errors without them,
WORTHWHILE_SHIFT = 1.0
# or widen every classical interval by this factor.
WIDENING = 1.5
# A mild outlier, of the kind that heavy tails make in small samples, must move it this far.
MILD_SHIFT, MILD_P = 2.0, LEVEL**2
# One row that moves it this far matters even if a changing variance put it there.
GROSS_SHIFT = 2.5


def influence(study: Study, evidence: Evidence, explained_by: str | None) -> Finding:
    deleted, leverages = evidence.deleted, evidence.leverages
    measures = {
        "max_leverage": float(leverages.largest),
        "max_cooks_d": float(leverages.cooks / study.regression.parameters),
    }
    alone, decisive = _alone(study, evidence)
    if deleted is None:
        message = "There are too few rows to compare the fit with and without one."
        return Finding("influence", "inconclusive", message + alone, measures)
    # A row inflates the standard error that it is measured by, so use the one without it: the
    # larger of the classical and the robust, and wider still if the fit's clusters or lags say so.
    dependent = np.fmax(study.reported / np.sqrt(evidence.sums["hc3"]), 1)
    errors = np.sqrt(np.fmax(deleted.classical, evidence.sums["hc3_without"]))
    moves = -study.directions @ deleted.shift
    errors *= dependent if study.vcov.startswith(("CR", "HAC", "DK")) else 1
    shifts = np.abs(moves) / errors
    first = (np.abs(study.directions @ deleted.first_shift) / errors).max()
    gross = first >= GROSS_SHIFT and explained_by != CURVE  # which the other rows confirm
    at = largest(shifts)
    shift, subject, widening = float(shifts[at]), study.names[at], float(1 / deleted.sigma)
    before = float(study.regression.solution.coef[study.judged[at]])
    after = before + float(study.in_units(moves)[at])
    measures |= {"coef_shift_se": shift, "coef_with": before, "coef_without": after}
    measures |= {"sigma_ratio": widening, "rows": len(deleted.rows), "p": float(deleted.p)}
    positions = deleted.positions.tolist()
    places = [deleted.suspects.locate(row) for row in deleted.rows]
    approximate = study.estimate.method in ("GLS", "2SLS") or len(study.estimate.effects) > 1
    they, them = ("those rows", "them") if positions[1:] else ("that row", "it")
    effect = (
        f"Without {listing(row_names(study, positions, places), 5)}, `{subject}` would go "
        f"{'roughly ' * approximate}{change(before, after)}, a move of {factor(shift)} standard "
        f"errors of the fit without {them}"
    )
    if widening >= 1.1:
        effect += f", and the residual standard deviation would fall by {percent(1 - 1 / widening)}"
    large = shift >= WORTHWHILE_SHIFT or widening >= WIDENING
    status: Status = "inconclusive"
    if large and deleted.p < LEVEL and explained_by and not gross:
        message = f"{effect}. But {explained_by} can explain {they}: mend that first."
    elif large and deleted.p < (LEVEL if shift >= MILD_SHIFT else MILD_P):
        status = "matters"
        damage = "The estimate" if shift >= WORTHWHILE_SHIFT else "The width of the intervals"
        message = f"{effect}. {damage} rests on {they}, far from where the others point."
        message += f" Check {them} for errors"
        message += f", though {explained_by} may be the cause." if explained_by else "."
    elif large:
        message = f"{effect}. But noise, if its tails are a little heavy, could do as much."
    else:
        status, message = "minor", f"No few rows decide the fit. {effect}."
    remedies = [_without(study, deleted)] if large else []
    if decisive and leverages.first_alone and status != "matters":
        rows = (leverages.first_alone[0],)
        return Finding("influence", "matters", alone.strip(), measures, subject=decisive, rows=rows)
    return Finding(
        "influence", status, message + alone, measures, {}, remedies, subject, tuple(positions)
    )


def _alone(study: Study, evidence: Evidence) -> tuple[str, str | None]:
    """Coefficients that rest on rows of leverage 1. A factor's rare level is only mentioned."""
    first, factors = evidence.leverages.first_alone, set(study.design.factors)
    resting = evidence.leverages.alone > UNDEFINED_SHARE
    if first is None or not resting.any():
        return "", None
    levels = [at for term, own in study.terms.items() if factors & set(term) for at in own]
    decisive = resting if study.focus else resting & ~np.isin(study.judged, levels)
    sentence = (
        f" Without the rows of leverage 1, of which the first is "
        f"{row_names(study, [first[0]], [first[1]])[0]}, "
        f"{named(name for name, rests in zip(study.names, resting, strict=True) if rests)} could "
        "hardly be estimated, if at all. Nothing in the data can check such a row."
    )
    return sentence, study.names[decisive.argmax()] if decisive.any() else None


def _without(study: Study, deleted: Deleted) -> Remedy:
    already = study.context.call.options.get("drop_rows")
    earlier = [] if already is None else np.ravel(already).tolist()
    return study.refit(
        f"Fit without {'them' if deleted.rows[1:] else 'it'}, for comparison (positions count from "
        "0). Report both fits unless the data is known to be wrong.",
        drop_rows=sorted({*earlier, *deleted.positions.tolist()}),
    )
