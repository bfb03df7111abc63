"""Does the model leave out something that the data holds? Judged by how far a coefficient moves.

Whether a column belongs is not in the data: it may be a common cause, or an effect of the response.
"""

from dataclasses import dataclass, replace

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import DECISIVE_BIC, LEVEL, Move, Stage, Status, Verdict, largest
from olskit.audit.measurements.dependence import Dependence
from olskit.audit.measurements.omissions import Omission, other_columns, over_time
from olskit.audit.measurements.passes import Measurements
from olskit.audit.remedies.change import Change
from olskit.audit.remedies.formulas import response_text, rewrite

# A conclusion changes if a coefficient moves by this many standard errors and this share of its
# size. Nearly any real data set has a column that moves one by less.
DECISIVE_SHIFT, DECISIVE_MOVE = 3.0, 0.5
NOTABLE_SHIFT, NOTABLE_MOVE = 2.0, 0.2
# A notable move is decisive too if it is this share of the size, and so all but undoes the effect.
UNDONE = 0.75
# An omission is worth a word if it explains this share of the errors; a season or a break matters.
WORTHWHILE_GAIN = 0.05
# A column that explains this share of them is more likely the response measured again than a cause.
TWIN_GAIN = 0.9
NAMED = 3


@dataclass(frozen=True)
class Weighed:
    omission: Omission
    move: Move
    status: Status
    reverses: bool  # an effect that was clearly of one sign becomes clearly of the other
    overturns: bool  # the model's strongest effect is one of those that move decisively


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
    stage: Stage = "layout" if first.omission.kind == "season" else "fit"
    # Whether a column belongs is not in the data, so it leads only if the main conclusion turns.
    if first.omission.kind in ("column", "groups") and not (first.reverses and first.overturns):
        stage = "judgement"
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
            remedy
            for each in found
            if each.omission.terms and each.status != "minor"
            for remedy in _remedies(audited, measured, each.omission)
        ],
        subject=first.move.name,
        stage=stage,
        found=tuple(found),
    )


def _weighed(audited: AuditedFit, omission: Omission, curve_gain: float) -> Weighed:
    added = omission.added
    moves, errors = added.after - added.before, added.errors * np.fmax(audited.reported, 1)
    scale = audited.lengths * audited.estimate.measures.sigma
    before = audited.regression.solution.coef[audited.judged] / scale
    size = np.abs(moves) / np.maximum(np.abs(before), np.abs(before + moves))
    shift = np.abs(moves) / errors
    notable = (shift >= NOTABLE_SHIFT) & (size >= NOTABLE_MOVE)
    decisive = ((shift >= DECISIVE_SHIFT) & (size >= DECISIVE_MOVE)) | (notable & (size > UNDONE))
    among = decisive if decisive.any() else notable if notable.any() else np.isfinite(shift)
    move, gains = audited.largest_move(moves * among, errors), added.gain >= WORTHWHILE_GAIN
    status: Status
    if omission.kind in ("season", "break") and (decisive.any() or (gains and not audited.focus)):
        status = (
            "inconclusive" if omission.kind == "break" and curve_gain > added.gain else "matters"
        )
    elif notable.any():
        twin = omission.kind == "column" and added.test.df == 1 and added.gain >= TWIN_GAIN
        status = "matters" if decisive.any() and not twin else "inconclusive"
    else:
        status = "minor" if gains else "ok"
    clear = min(abs(move.before), abs(move.after)) * move.shift / abs(move.after - move.before or 1)
    reverses = move.before * move.after < 0 and clear >= NOTABLE_SHIFT
    return Weighed(omission, move, status, reverses, bool(decisive[largest(np.abs(before))]))


def _remedies(audited: AuditedFit, measured: Measurements, omission: Omission) -> list[Change]:
    if omission.kind in ("season", "break"):
        about = (omission.when or omission.name,)
        plain = Change(f"add_{omission.kind}", rewrite(audited, {}, omission.terms), about=about)
        logged, y = measured.curves.logged, response_text(audited)
        if omission.kind == "break" or not (logged and logged.advantage > DECISIVE_BIC):
            return [plain]
        # The season's swing grows with the level.
        formula = rewrite(audited, {}, omission.terms, response=f"log({y})")
        return [replace(plain, formula=formula, swaps=((y, f"log({y})"),)), plain]
    absorbs = omission.kind == "groups"
    formula = rewrite(audited, {}, () if absorbs else omission.terms)
    change = Change(
        "absorb" if absorbs else "add_column",
        f"{formula} | {omission.terms[0]}" if absorbs else formula,
        about=(omission.name,),
        aim="comparison",
        changes_question=True,
    )
    return [change]
