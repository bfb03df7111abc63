"""Does a straight line suit this kind of response? Judged by the predictions that cannot be true.

A logged response is looked at too. Where its errors' variance is uneven, the slopes of the mean of
log y are not those of the log of the mean of y (Santos Silva and Tenreyro, 2006).
"""

from dataclasses import dataclass

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import LEVEL, Move, Status, Verdict
from olskit.audit.measurements.outcome import Outcome
from olskit.audit.measurements.passes import Measurements
from olskit.audit.remedies.families import by_family, for_the_mean
from olskit.inference.wald import two_sided_p

# A line is the wrong shape if this share of its predictions are impossible,
IMPOSSIBLE = 0.01
# or its predictions' distance from a limit varies by this factor, from the 5th to the 95th in 100.
BENDING = 3.0
# Even errors about it are the wrong shape if, for this share of the rows, a limit is within so many
# of their standard deviations.
CRAMPED, REACH = 0.25, 2.0
# Effects on the mean differ if they are this many standard errors, and this share, apart.
WORTHWHILE_SHIFT, WORTHWHILE_MOVE = 2.0, 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class Response(Verdict):
    name: str
    outcome: Outcome | None = None
    bends: bool = False  # the line itself is wrong, and not only the errors about it
    move: Move | None = None  # from the effect on log y to that on the mean of y


def response(audited: AuditedFit, measured: Measurements, uneven: bool) -> Response:
    name, outcome = audited.design.response_name, measured.outcome
    if outcome is None:
        logged = _logged(audited, measured) if uneven and audited.facts.keeps_rows else None
        return logged or Response("response", "ok", "continuous", name=name)
    excerpt = measured.screening.excerpt
    slack = 1e-9 * np.ptp(excerpt.response)
    room = np.minimum(excerpt.fitted - outcome.low, outcome.high - excerpt.fitted) + slack
    impossible, (near, far) = excerpt.mean(room < 0), np.quantile(room, [0.05, 0.95])
    cramped = excerpt.mean(
        room < REACH * excerpt.mean((excerpt.response - excerpt.fitted) ** 2) ** 0.5
    )
    # A model with a mean for each cell fits any shape, and every family gives the same means.
    cells = len(np.unique((excerpt.fitted / slack / 10).round())) <= audited.regression.parameters
    bends = not cells and (impossible >= IMPOSSIBLE or far > BENDING * near)
    # Those say all that there is to say of a chance, but not of a count, which has a spread too.
    remedies = [] if cells and outcome.kind != "count" else by_family(audited, outcome)
    spills = cramped >= CRAMPED and bool(remedies) and not audited.focus
    status: Status = "matters" if bends or spills else "minor"
    if bends and audited.facts.instrument_tests:  # no family here takes instruments
        status = "inconclusive"
    measures = {"impossible_predictions": impossible, "share_at_limit": outcome.at_limit}
    return Response(
        "response",
        status,
        outcome.kind,
        measures | {"near_limit": cramped},
        remedies=remedies,
        stage="response",
        name=name,
        outcome=outcome,
        bends=bool(bends),
    )


def _logged(audited: AuditedFit, measured: Measurements) -> Response | None:
    """log E[y] is E[log y] plus log E[exp e], whose slopes are those of exp(e) over its mean."""
    node, excerpt = audited.design.formula.response, measured.screening.excerpt
    if not node.is_call("log") or audited.roles.precisions or audited.facts.weights_rows:
        return None
    sigma, share = audited.estimate.measures.sigma, excerpt.count.sum() / audited.regression.nobs
    # To second order, which has the same sign and far less noise, exp(e) is 1 + e + e²/2.
    halves = (excerpt.e / excerpt.root) ** 2 * sigma / 2
    halves -= excerpt.weight @ halves / excerpt.weight.sum()
    scores = (excerpt.q @ audited.directions.T) * (halves * excerpt.root)[:, None]
    moves, noise = excerpt.count @ scores / share, np.sqrt(excerpt.count @ scores**2) / share
    beyond_noise = two_sided_p(moves / noise, audited.df) * len(moves) < LEVEL
    move = audited.largest_move(moves * beyond_noise, np.fmax(audited.reported, 1))
    if not move.shift:
        return None
    large = move.shift >= WORTHWHILE_SHIFT
    large &= abs(move.after - move.before) >= WORTHWHILE_MOVE * abs(move.before)
    return Response(
        "response",
        "matters" if large else "minor",
        "logged",
        {"coef_shift_se": move.shift},
        remedies=for_the_mean(audited),
        subject=move.name,
        stage="judgement",
        name=node.args[0].label,
        move=move,
    )
