"""The finding on linearity, in words."""

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.linearity import Linearity
from olskit.report.findings.phrases import FEW_ROWS, chance, change, named, new_terms, percent

BIASED = "Predictions are too high in parts of the range and too low in others"
# A move of fewer standard errors than this is not worth a sentence.
NOTABLE_SHIFT = 0.5


def message(found: Linearity, audit: Verdicts) -> str:
    best, move, reset = found.best, found.move, chance(found.powers.p)
    if best is None or move is None:
        return {
            "few_rows": "There are too few rows to try a curve.",
            "no_terms": "No term can bend, and no pair of terms is left to multiply.",
            "only_reset": "Instrumented columns can be checked only for a curve in the fit as a "
            f"whole ({reset}).",
        }[found.case]
    terms = new_terms(best.curve.curved, best.curve.crossed)
    what = f"{terms} ({chance(found.measures['p'])})"
    mended = " ".join(new for remedy in found.remedies for _, new in remedy.swaps)
    instead = any(variable.node.text not in mended for variable in best.curve.variables)
    other = " A formula without all of that did as well when tried." * bool(mended and instead)
    moved = f" Allowing for that would move `{move.name}` {change(move)}."
    moved *= move.shift >= NOTABLE_SHIFT
    gain = percent(1 - (1 - max(found.gain, 0)) ** 0.5)
    return {
        "curved": f"{BIASED}, and slopes are only averages over this sample. The model lacks "
        f"{what}.{moved}{other}",
        "log_scale": f"{BIASED}, and the largest values decide the slopes. The response changes by "
        "percentages, not by amounts.",
        "fit_curves": f"{BIASED}. The response curves with the fit as a whole ({reset}), and no "
        "one term is to blame.",
        "unmended": f"Predictions may be off in parts of the range: there are signs of {what}. But "
        "no formula that allows for that predicted unseen rows better.",
        "maybe_noise": f"Predictions may be off in parts of the range: there are signs of {terms}, "
        f"which could be noise ({chance(found.measures['p'])}).{moved}",
        "unsure_gain": f"Predictions may be off in parts of the range: the model lacks {what}. "
        f"Allowing for that cut the typical error by {gain}, which could be luck.{moved}",
        "random_walk": f"There are signs of {terms}, but errors that wander trace such curves by "
        "chance. Mend independence first, and audit again.",
        "outliers": f"There are signs of {terms}, but mostly in a few outlying rows. See "
        "influence.",
        "shared": f"There are signs of {terms}, but groups that share their errors trace such "
        "curves by chance. Mend independence first, and audit again.",
        "small": f"Little is lost. The model lacks {what}, but allowing for that would cut the "
        f"typical error by only {gain}.{moved}",
        "outside_focus": f"This leaves {named(audit.focus)} much as it is, though it matters for "
        f"prediction: the model lacks {what}, which would cut the typical error by {gain}.",
        "clear": "No curve or product of terms stands out from noise."
        + FEW_ROWS * (found.status != "ok"),
    }[found.case]
