"""What a mend does to each variable's effect. Effects outlast a change of terms or of scale."""

from dataclasses import dataclass

import numpy as np

from olskit.models.estimate import Estimate
from olskit.report.comparison import side_by_side
from olskit.report.notes import alarms, remarks
from olskit.report.numbers import number
from olskit.report.views.answer import Answer, answer
from olskit.report.views.input import PlotInput
from olskit.results.result import Result

NAMES = ("“Before”", "“After”")
MOST_COMPARED = 12  # rows
MOST_LEVELS = 4  # of one variable
# An estimate, and a standard error, is marked if it moves by this many standard errors.
MARKED = (0.5, 0.1)
ON_ANY_SCALE = ("Response", "Estimator", "Weights", "Standard errors", "Clustered by", "Rows")
#: For each variable, its contrasts by name, each with an estimate and a standard error.
Contrasts = dict[str, dict[str, tuple[float, float]]]


@dataclass(frozen=True)
class Compared:
    name: str
    before: tuple[str, str]  # the estimate and its standard error
    after: tuple[str, str]
    moved: tuple[bool, bool]


@dataclass(frozen=True)
class BeforeAfter:
    of: str  # what the effects are on
    changes: list[Compared]
    unlisted: int
    statistics: list[list[str]]
    notes: list[str]


def before_after(fit: Estimate, found: Answer, mended: Result) -> BeforeAfter:
    later = answer(PlotInput(mended), [effect.name for effect in found.effects])
    old, new = _contrasts(fit, found), _contrasts(mended.estimate, later)
    outcomes = [_outcome(fit, found), _outcome(mended.estimate, later)]
    alike, rows, count = outcomes[0] == outcomes[1], [], 0
    for variable in old | new:
        before, after = old.get(variable, {}), new.get(variable, {})
        own = [_compared(name, before.get(name), after.get(name), alike) for name in before | after]
        kept = sorted(own, key=lambda row: not any(row.moved))[:MOST_LEVELS]
        rows += [(kept.index(row), row) for row in own if row in kept]
        count += len(own)
    # Every variable has a row before any has a second.
    ranked = sorted(range(len(rows)), key=lambda at: rows[at][0])[
        : max(MOST_COMPARED, len(old | new))
    ]
    both = side_by_side([fit, mended.estimate], NAMES)
    statistics = [["Response", *both.head[1][1:]], *both.statistics]
    notes = both.notes[any(each.covariance for each in (fit, mended.estimate)) :]
    if alike and fit.design.response_name != mended.estimate.design.response_name:
        # Such fits' effects compare, and their measures of fit do not.
        statistics, notes = [row for row in statistics if row[0] in ON_ANY_SCALE], []
    known, said = (alarms(each) + remarks(each) for each in (fit, mended.estimate))
    return BeforeAfter(
        outcomes[0] if alike else f"{outcomes[0]} before, and {outcomes[1]} after",
        [rows[at][1] for at in sorted(ranked)],
        count - len(ranked),
        [row for row in statistics if row[1] != row[2] and row[0] not in ("Adjusted R²", "BIC")],
        notes + [note for note in said if note not in known],
    )


def _outcome(fit: Estimate, found: Answer) -> str:
    return found.effects[-1].of.phrase if found.effects else f"`{fit.design.response_name}`"


def _contrasts(fit: Estimate, found: Answer) -> Contrasts:
    """A model with no effects to read, such as a plain mean, has its coefficients instead."""
    if not found.effects:
        pairs = zip(fit.solution.names, fit.coef, fit.se, strict=True)
        return {name: {name: (coef, se)} for name, coef, se in pairs}
    contrasts = {}
    for effect in found.effects:
        names = [f"{effect.name}: {label} - {effect.reference}" for label in effect.levels]
        numbers = zip(effect.table["estimate"], effect.table["se"], strict=True)
        contrasts[effect.study or effect.name] = dict(
            zip(names or [effect.name], numbers, strict=True)
        )
    return contrasts


def _compared(
    name: str, before: tuple[float, float] | None, after: tuple[float, float] | None, alike: bool
) -> Compared:
    moved = [alike and after is not None] * 2
    if alike and before is not None and after is not None:
        moved = [abs(after[at] - before[at]) > least * before[1] for at, least in enumerate(MARKED)]
    return Compared(name, _cells(before), _cells(after), (moved[0], moved[1]))


def _cells(pair: tuple[float, float] | None) -> tuple[str, str]:
    if pair is None:
        return "", ""
    return number(pair[0]), "" if np.isnan(pair[1]) else number(pair[1])
