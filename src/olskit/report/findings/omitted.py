"""The finding about what the model leaves out, in words."""

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.omitted import NOTABLE_SHIFT, Omitted, Weighed
from olskit.errors import counted, listing
from olskit.report.findings.phrases import change, percent


def message(found: Omitted, audit: Verdicts) -> str:
    if found.case == "estimator":
        return "Other columns are not tried with instruments or with modelled correlation."
    if found.case == "nothing":
        return "There is no other column to try. Seasons and breaks need one series with time=."
    if not found.found:
        tried = [f"the data's {counted(found.columns, 'other column')}"] * bool(found.columns)
        tried += ["a season", "a break"] * found.timed
        return f"Adding {listing(tried, last='or')} would change little."
    text = " ".join(map(_sentence, found.found))
    if any(each.omission.kind in ("column", "groups") for each in found.found):
        text += (
            " Whether a column belongs is your judgement: add it if it drives both a regressor and "
            "the response, and leave it out if it is a result of either."
        )
    return text


def _sentence(found: Weighed) -> str:
    omission, move = found.omission, found.move
    broken = f"the slope of `{omission.name}`" if omission.name else "the level"
    what = {
        "column": f"Adding `{omission.name}`",
        "groups": f"Comparing rows only within each `{omission.name}`",
        "season": f"There is a season. Allowing for {omission.name}",
        "break": f"The relation changes at {omission.when}. Letting {broken} change there",
    }[omission.kind]
    effects = []
    if move.shift >= NOTABLE_SHIFT and not (omission.kind == "break" and omission.name):
        # An estimate that ends within a standard error of zero has no sign to speak of.
        signed = abs(move.after) * move.shift >= abs(move.after - move.before)
        verb = "reverse" if move.before * move.after < 0 and signed else "move"
        effects.append(f"{verb} `{move.name}`, {change(move)}")
    if omission.added.gain >= 0.01 or not effects:
        effects.append(f"explain {percent(max(omission.added.gain, 0))} of what is now error")
    rival = omission.kind == "break" and found.status == "inconclusive"
    return f"{what} would {', and '.join(effects)}." + " A curve may do as well." * rival
