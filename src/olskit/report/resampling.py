"""A bootstrap or placebo test in words: what was resampled, and what it cannot show."""

import math

from olskit.errors import counted, printable
from olskit.report.numbers import number, p_value
from olskit.results.resampling import Resampling

# With fewer treated clusters than this, the restricted bootstrap rejects too seldom and the
# unrestricted too often (MacKinnon and Webb, 2018).
FEW_EFFECTIVE = 5


def alarms(test: Resampling) -> list[str]:
    notes, noun = [], "cluster" if test.cluster else "row"
    if test.method != "placebo" and test.effective_clusters < FEW_EFFECTIVE:
        notes.append(
            f"In effect only {test.effective_clusters:.1f} of {counted(test.clusters, noun)} "
            "identify this estimate, so the bootstrap is unreliable. Trust it only if the "
            f"restricted p-value ({p_value(test.p)}) and the unrestricted one "
            f"({p_value(test.p_unrestricted)}) agree."
            + " With few treated clusters, see placebo()."
            * bool(test.cluster)
        )
    if math.isinf(test.lower) or math.isinf(test.upper):
        few = noun if test.enumerated or test.reps * (1 - test.level) >= 1 else "draw"
        notes.append(
            f"There are too few {few}s for this test to reject at {100 * (1 - test.level):.4g}%, "
            "so its interval is unbounded. A lower level may give one."
        )
    return notes


def notes(test: Resampling) -> list[str]:
    alike = "This takes the treated clusters' errors to be like the others', in size and in spread."
    return alarms(test) + [alike] * (test.method == "placebo")


def text(test: Resampling) -> str:
    groups = f"{counted(test.clusters, 'cluster')} of {test.cluster}"
    draws = f"all {test.reps:,} possible" if test.enumerated else f"{test.reps:,} random"
    if test.method == "placebo":
        title = "Placebo test"
        how = f"The treatment of {test.effective_clusters:.0f} among {groups}, in {draws} placings"
        others = ""
    else:
        title = f"Restricted wild{' cluster' * bool(test.cluster)} bootstrap"
        resampled = groups if test.cluster else counted(test.clusters, "row")
        how = f"Resampled {resampled}, in {draws} draws of {test.method} weights"
        others = f" (unrestricted {p_value(test.p_unrestricted)})"
    lines = [
        f"{title} of {test.hypothesis}",
        how,
        f"Estimate {number(test.estimate)}, p {p_value(test.p)}{others}, "
        f"{100 * test.level:.4g}% interval {number(test.lower)} to {number(test.upper)}",
        *(f"Note: {note}" for note in notes(test)),
    ]
    return "\n".join(map(printable, lines))
