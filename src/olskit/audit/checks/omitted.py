"""Does the model leave out something that the data holds? Judged by how far a coefficient moves.

Whether a column belongs is not in the data: it may be a common cause, or an effect of the response.
"""

from dataclasses import dataclass, replace

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import LEVEL, Move, Status, Verdict
from olskit.audit.measurements.dependence import Dependence
from olskit.audit.measurements.omissions import Omission, other_columns, over_time
from olskit.audit.measurements.passes import Measurements
from olskit.audit.remedies.change import Change
from olskit.audit.remedies.formulas import rewrite

# A conclusion changes if a coefficient moves by this many standard errors and this share of its
# size. Nearly any real data set has a column that moves one by less.
DECISIVE_SHIFT, DECISIVE_MOVE = 3.0, 0.5
NOTABLE_SHIFT, NOTABLE_MOVE = 2.0, 0.2
# An omission is worth a word if it explains this share of the errors; a season or a break matters.
WORTHWHILE_GAIN = 0.05
NAMED = 3


@dataclass(frozen=True)
class Weighed:
    omission: Omission
    move: Move
    status: Status
    reverses: bool  # an effect that was clearly of one sign becomes clearly of the other


@dataclass(frozen=True, eq=False, kw_only=True)
class Omitted(Verdict):
    found: tuple[Weighed, ...] = ()  # the gravest first
    columns: int = 0  # that were tried
    timed: bool = False  # seasons and breaks were


def omitted(
    audited: AuditedFit, measured: Measurements, dependence: Dependence, curved: bool
) -> Omitted:
    if audited.facts.whitened or audited.facts.instrument_tests:
        return Omitted("omitted", "not_checked", "estimator")
    screening, curve = measured.screening, measured.cleaner.curvature
    columns = list(other_columns(audited, screening, measured.columns, dependence.of_means))
    timed = over_time(audited, screening, measured.columns)
    if not columns and not timed:
        return Omitted("omitted", "not_checked", "nothing")
    curve_gain = curve.effects @ curve.effects / audited.df if curve and curved else 0.0
    weighed = [
        _weighed(audited, each, curve_gain)
        for tried in (timed, columns)
        for each in tried
        if each.p * len(tried) < LEVEL
    ]
    order = ["matters", "inconclusive", "minor"]
    found = sorted(
        (each for each in weighed if each.status in order),
        key=lambda each: (
            order.index(each.status),
            not each.reverses,
            -round(each.omission.added.gain, 9),
        ),
    )
    # A second length of season, or a second break, is the first one seen again.
    kinds = [each.omission.kind for each in found]
    again = [k in ("season", "break") and k in kinds[:at] for at, k in enumerate(kinds)]
    found = [each for each, repeat in zip(found, again, strict=True) if not repeat][:NAMED]
    clear = Omitted("omitted", "ok", "clear", columns=len(columns), timed=bool(timed))
    if not found:
        return clear
    first = found[0]
    return replace(
        clear,
        status=first.status,
        case=first.omission.kind,
        measures={
            "coef_shift_se": first.move.shift,
            "gain": first.omission.added.gain,
            "reverses": float(first.reverses),
        },
        remedies=[
            _remedy(audited, each.omission)
            for each in found
            if each.omission.terms and each.status != "minor"
        ],
        subject=first.move.name,
        found=tuple(found),
    )


def _weighed(audited: AuditedFit, omission: Omission, curve_gain: float) -> Weighed:
    added = omission.added
    moves, errors = added.after - added.before, added.errors * np.fmax(audited.reported, 1)
    scale = audited.lengths * audited.estimate.measures.sigma
    before = audited.regression.solution.coef[audited.judged] / scale
    size = np.abs(moves) / np.maximum(np.abs(before), np.abs(before + moves))
    shift = np.abs(moves) / errors
    decisive = (shift >= DECISIVE_SHIFT) & (size >= DECISIVE_MOVE)
    notable = (shift >= NOTABLE_SHIFT) & (size >= NOTABLE_MOVE)
    among = decisive if decisive.any() else notable if notable.any() else np.isfinite(shift)
    move, gains = audited.largest_move(moves * among, errors), added.gain >= WORTHWHILE_GAIN
    status: Status
    if omission.kind in ("season", "break") and (decisive.any() or (gains and not audited.focus)):
        status = (
            "inconclusive" if omission.kind == "break" and curve_gain > added.gain else "matters"
        )
    elif notable.any():
        status = "matters" if decisive.any() else "inconclusive"
    else:
        status = "minor" if gains else "ok"
    clear = min(abs(move.before), abs(move.after)) * move.shift / abs(move.after - move.before or 1)
    return Weighed(omission, move, status, move.before * move.after < 0 and clear >= NOTABLE_SHIFT)


def _remedy(audited: AuditedFit, omission: Omission) -> Change:
    if omission.kind in ("season", "break"):
        about = (omission.when or omission.name,)
        return Change(f"add_{omission.kind}", rewrite(audited, {}, omission.terms), about=about)
    absorbs = omission.kind == "groups"
    formula = rewrite(audited, {}, () if absorbs else omission.terms)
    return Change(
        "absorb" if absorbs else "add_column",
        f"{formula} | {omission.terms[0]}" if absorbs else formula,
        about=(omission.name,),
        aim="comparison",
        changes_question=True,
    )
