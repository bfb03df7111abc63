"""The findings in order: by status, by stage, and by what their remedies showed them to cost."""

import math
from typing import get_args

from olskit.audit.findings import Stage, Status, Verdict
from olskit.audit.remedies.change import Change, Outcome

# An effect is not asked to be right to less than this share of its size, however many the rows.
TOLERATED_SHARE = 0.1
# A formula that leaves this share of the held-out error has not shown its effects to be the truer.
SLIGHT_CURVE = 0.95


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
    elif effect and change.aim != "simplicity" and not _is_slight_curve(change, outcome):
        tolerated = max(effect.se_before, TOLERATED_SHARE * abs(effect.before))
        factors.append(math.hypot(1, (effect.after - effect.before) / tolerated))
    return max(factor for factor in factors if not math.isnan(factor))


def _is_slight_curve(change: Change, outcome: Outcome) -> bool:
    return change.kind in ("add_terms", "log_response") and outcome.error_ratio > SLIGHT_CURVE


def ranked(verdicts: dict[str, Verdict]) -> list[Verdict]:
    """A finding also bears the cost of any other that its first remedy clears, and so leads it."""
    own = {key: max([each.cost, *map(cost, each.remedies)]) for key, each in verdicts.items()}
    grave = {
        k
        for k, v in verdicts.items()
        if v.status == "matters" and v.stage not in ("scale", "judgement")
    }

    def order(verdict: Verdict) -> tuple[int, int, float, int]:
        first = verdict.remedies[0] if verdict.remedies else None
        left = first.outcome.remaining if first and first.outcome and first.aim == "fit" else None
        borne = {verdict.key} | (set() if left is None else grave - left)
        # A kind of response that no model here suits must not hold up what can be mended.
        stage = "fit" if verdict.stage == "response" and first is None else verdict.stage
        places = get_args(Status).index(verdict.status), get_args(Stage).index(stage)
        return *places, -round(max(own[key] for key in borne), 6), -len(borne)

    return sorted(verdicts.values(), key=order)
