"""The finding about influential rows, in words."""

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.influence import WORTHWHILE_SHIFT, InfluentialRows
from olskit.errors import listing
from olskit.report.findings.phrases import change, factor, named, percent

CAUSES = {
    "curve": "the curve in the mean",
    "variance": "the errors' uneven spread",
    "instruments": "the instruments' weakness",
    "omitted": "what the model leaves out",
    "log": "a response that is better taken in logarithms",
}


def message(found: InfluentialRows, audit: Verdicts) -> str:
    move, cause, alone = found.move, CAUSES.get(found.explained_by or ""), ""
    if found.resting:
        alone = (
            f" {named(found.resting)} could hardly be estimated without {found.first_alone}, "
            "counting from 0, or others like it. The fit must pass through such a row (its "
            "leverage is 1), so nothing in the data can check it."
        )
    if move is None:
        return f"There are too few rows to compare the fit with and without one.{alone}"
    if found.case == "leverage_one":
        return alone.strip()
    count = int(found.measures["rows"])
    rows, them = (f"{count:,} rows", "them") if count > 1 else ("one row", "it")
    more = [f"{count - len(found.row_names):,} more"] * (count > len(found.row_names))
    effect = (
        f"Without {listing([*found.row_names, *more], 6)}, counting from 0, `{move.name}` would go "
        f"{'roughly ' * found.approximate}{change(move)} ({factor(move.shift)} standard errors)"
    )
    if (widening := found.measures["sigma_ratio"]) >= 1.1:
        effect += f", and the typical error would fall by {percent(1 - 1 / widening)}"
    damage = "The estimate" if move.shift >= WORTHWHILE_SHIFT else "The width of the intervals"
    text = {
        "codes": f"{_codes(found)}, and the fit takes {rows} at face value. {effect}.",
        "explained": f"{effect}. But {cause} can explain {them}: mend that first.",
        "decisive": f"{damage} rests on {rows}, far from where the others point. {effect}. "
        f"{_shared(found)}Check {them} for errors"
        + (f", though {cause} may be the cause." if cause else "."),
        "maybe_noise": f"{effect}. But errors with a long tail could do as much by chance.",
        "natural": f"{effect}. Such values are natural for this kind of response, so keep {them}.",
        "resisted": f"This fit resists {rows} that would sway least squares. {effect}.",
        "clear": f"No outliers were found to decide the fit. {effect}.",
    }[found.case]
    return text + alone


def _codes(found: InfluentialRows) -> str:
    codes = [f"{c.value:.12g} in `{c.name}`" for c in (found.clump.codes if found.clump else ())]
    looks = "look like codes" if codes[1:] else "looks like a code"
    return f"{listing(codes)} {looks} for a missing value"


def _shared(found: InfluentialRows) -> str:
    if found.clump is None or found.clump.shared is None:
        return ""
    name, value = found.clump.shared
    return f"`{name}` is {value:.12g} in them, which may be a code for a missing value. "
