"""The findings about the errors' size, in words: variance, influential rows and normality."""

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.influence import WORTHWHILE_SHIFT, InfluentialRows
from olskit.errors import listing
from olskit.report.findings.phrases import (
    change,
    factor,
    named,
    percent,
)

CAUSES = {
    "curve": "the curve in the mean",
    "outliers": "a few outlying rows",
    "variance": "the changing variance",
    "log": "a response that is better taken in logarithms",
}


def influence(found: InfluentialRows, audit: Verdicts) -> str:
    move, cause, alone = found.move, CAUSES.get(found.explained_by or ""), ""
    if found.resting:
        alone = (
            f" Without the rows of leverage 1, of which the first is {found.first_alone}, "
            f"{named(found.resting)} could hardly be estimated, if at all. Nothing in the data can "
            "check such a row."
        )
    if move is None:
        return f"There are too few rows to compare the fit with and without one.{alone}"
    they, them = ("those rows", "them") if found.rows[1:] else ("that row", "it")
    effect = (
        f"Without {listing(found.row_names, 5)}, `{move.name}` would go "
        f"{'roughly ' * found.approximate}{change(move)}, a move of {factor(move.shift)} standard "
        f"errors of the fit without {them}"
    )
    if (widening := found.measures["sigma_ratio"]) >= 1.1:
        effect += f", and the residual standard deviation would fall by {percent(1 - 1 / widening)}"
    damage = "The estimate" if move.shift >= WORTHWHILE_SHIFT else "The width of the intervals"
    text = {
        "explained": f"{effect}. But {cause} can explain {they}: mend that first.",
        "decisive": f"{effect}. {damage} rests on {they}, far from where the others point. Check "
        f"{them} for errors" + (f", though {cause} may be the cause." if cause else "."),
        "maybe_noise": f"{effect}. But noise, if its tails are a little heavy, could do as much.",
        "clear": f"No few rows decide the fit. {effect}.",
        "leverage_one": "",
    }[found.case]
    return (text + alone).strip()
