"""Audit, take the remedy that proves itself, and audit again."""

import math

from olskit.audit.auditing import Verdicts, audit, kept_focus
from olskit.audit.findings import SURE_GAIN, WORTHWHILE_SE, Verdict
from olskit.audit.remedies.change import Change, applied
from olskit.audit.remedies.trial import BETTER
from olskit.results.result import Result

MOST_STEPS = 8
# A remedy that is taken for the sake of the estimates may add this much to the held-out error.
NO_WORSE = 1.01
# Held-out errors within this factor are close, and the simpler way is taken.
CLOSE = 1.02
#: The mean comes first, since a curve leaves traces that look like the other faults.
AIMS = {"fit": 0, "family": 0, "errors": 1, "precision": 2, "simplicity": 3}


def mend(found: Verdicts) -> tuple[Result, list[Change]]:
    """The last fit, and the steps to it. None drops a row or changes the question."""
    result, steps = found.result, list[Change]()
    while True:
        offers = ((verdict, change) for verdict in found.ranked for change in verdict.remedies)
        proven = [change for verdict, change in offers if _proves(verdict, change, found.focus)]
        once = {step.kind for step in steps if step.aim != "fit"}
        proven = [change for change in proven if change.kind not in once]
        if not proven:
            return result, steps
        steps.append(_choice(proven))
        result = applied(result, steps[-1])
        if len(steps) == MOST_STEPS:
            return result, steps
        found = audit(result, kept_focus(found.focus, result))


def _choice(proven: list[Change]) -> Change:
    """The first, unless it leads to a clearly worse place than another kind of remedy does.

    A plain logarithm is judged with the curves that would follow it, since it is not undone.
    Clusters come before all: until whole groups are held out, a curve gains by tracing each one.
    """
    if clusters := [change for change in proven if change.kind == "cluster_errors"]:
        return clusters[0]
    turn = min(AIMS[change.aim] for change in proven)
    rivals = [change for change in proven if AIMS[change.aim] == turn]
    reach = {change.kind: 1.0 for change in rivals}
    for change in rivals:
        assert change.outcome is not None
        reach[change.kind] = min(reach[change.kind], change.outcome.error_ratio)
    return next(change for change in rivals if reach[change.kind] <= CLOSE * min(reach.values()))


def _proves(verdict: Verdict, change: Change, focus: tuple[str, ...]) -> bool:
    outcome, grave = change.outcome, verdict.status == "matters"
    if outcome is None or change.changes_question or change.aim not in AIMS:
        return False
    if change.aim == "errors":
        return grave
    if outcome.error_ratio > NO_WORSE:
        return False
    if change.aim == "precision":
        return outcome.se_ratio <= WORTHWHILE_SE
    better = outcome.error_ratio <= BETTER
    # A new formula is a risk to new rows, where a logarithm's errors are exponentiated. In focus,
    # it is there to take the bias from an effect.
    risky = bool(change.swaps) and not focus and not math.isnan(outcome.error_ratio)
    if risky or not grave or change.aim not in ("fit", "family"):
        # By absolute errors: a curve that reaches a few far rows costs all the others.
        # A finding that is itself in doubt needs the squared errors to agree.
        sure = outcome.gain_breadth >= SURE_GAIN and (grave or outcome.gain_z >= SURE_GAIN)
        return better and sure
    return better or bool(outcome.cleared)
