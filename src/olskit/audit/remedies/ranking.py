"""The findings in order: by status, and then by what their remedies showed them to cost."""

import math
from typing import get_args

from olskit.audit.findings import Status, Verdict
from olskit.audit.remedies.change import Change

# An effect is not asked to be right to less than this share of its size, however many the rows.
TOLERATED_SHARE = 0.1


def cost(change: Change) -> float:
    """The factor by which the fit's error is too large, or larger than it says, without a remedy.

    That is the largest of three: in predictions, in a standard error, and in an effect, whose bias
    adds to its standard error in squares.
    """
    if (outcome := change.outcome) is None:
        return 1.0
    factors = [1.0, 1 / outcome.error_ratio if outcome.error_ratio else math.inf]
    if (effect := outcome.effect) and change.aim == "errors":
        factors += [effect.se_after / effect.se_before, effect.se_before / effect.se_after]
    elif effect and change.aim != "simplicity":
        tolerated = max(effect.se_before, TOLERATED_SHARE * abs(effect.before))
        factors.append(math.hypot(1, (effect.after - effect.before) / tolerated))
    return max(factor for factor in factors if not math.isnan(factor))


def ranked(verdicts: dict[str, Verdict]) -> list[Verdict]:
    """A finding also bears the cost of any other that its first remedy clears, and so leads it."""
    own = {key: max(map(cost, each.remedies), default=1.0) for key, each in verdicts.items()}
    # Whether a column belongs is a judgement, so its cost counts only if it reverses an effect.
    for key, each in verdicts.items():
        if each.case in ("column", "groups") and not each.measures["reverses"]:
            own[key] = 0.0
    grave = {key for key, each in verdicts.items() if each.status == "matters"}

    def order(verdict: Verdict) -> tuple[int, float, int]:
        first = verdict.remedies[0] if verdict.remedies else None
        left = first.outcome.remaining if first and first.outcome and first.aim == "fit" else None
        borne = {verdict.key} | (set() if left is None else grave - left)
        status = get_args(Status).index(verdict.status)
        return status, -round(max(own[key] for key in borne), 6), -len(borne)

    return sorted(verdicts.values(), key=order)
