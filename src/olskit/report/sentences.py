"""Each variable's effect in a plain sentence, for the report and the terminal alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from olskit.design.learned.levels import label_text
from olskit.errors import counted, listing
from olskit.linalg.arrays import Vector
from olskit.report.numbers import number, precise_digits
from olskit.report.text import wrap
from olskit.report.views.answer import Answer, VariableEffect

MOST_LEVELS = 4  # with more, a sentence gives only the lowest and the highest
_SPANS = {
    "dates": {1: "one day", 7: "one week", 365: "one year"},
    "durations": {1: "one second", 60: "one minute", 3_600: "one hour", 86_400: "one day"},
}


def answer_text(answer: Answer) -> str:
    """For the terminal."""
    said = [text for effect in answer.effects for text in sentences(effect, answer.level)]
    lines = [line for text in said for line in wrap(text, "- ", "  ")]
    return "\n".join([*lines, "", *wrap(" ".join(caveats(answer)), "", "")]).strip()


def caveats(answer: Answer) -> list[str]:
    notes = []
    if answer.effects:
        notes += ["Each holds the model's other variables fixed."] * answer.adjusted
        notes.append(
            "These are averages over the data. Whether changing a variable would bring such a "
            "difference about depends on how the data arose."
        )
    if answer.unlisted:
        notes.append(f"Not shown: {counted(answer.unlisted, 'more variable')}.")
    return notes + answer.troubles


def sentences(effect: VariableEffect, level: float) -> list[str]:
    """One for a slope or for many levels, and one for each of a few levels or stretches."""
    name, table = f"`{effect.name}`", effect.table
    if effect.stretches:
        found = [
            f"{name} being {_value(each.end)}, and not {_value(each.start)}, goes with "
            f"{_finding(effect, each.table, 0, level)}."
            for each in effect.stretches
        ]
    elif not np.isfinite(table["estimate"]).any():
        return [f"The data does not determine what goes with {name}."]
    elif not effect.levels:
        found = [f"{_increase(effect)} goes with {_finding(effect, table, 0, level, effect.step)}."]
    elif effect.study:
        found = [_event(effect, level)]
    elif len(effect.levels) > MOST_LEVELS:
        found = [
            f"Against `{effect.reference}`, each of the {len(effect.levels):,} other levels of "
            f"{name} goes with {_range(effect, range(len(effect.levels)))}."
        ]
    else:
        found = [
            f"{name} being `{label}`, and not `{effect.reference}`, goes with "
            f"{_finding(effect, table, at, level)}."
            for at, label in enumerate(effect.levels)
        ]
    if effect.partners:
        found[-1] += f" The model lets this vary with {listing(f'`{n}`' for n in effect.partners)}."
    return found


def _increase(effect: VariableEffect) -> str:
    step = f"{effect.step:,.0f}" if effect.step >= 1 else f"{effect.step:g}"
    if effect.held not in _SPANS:
        return f"A rise of {step} in `{effect.name}`"
    unit, more = ("days", "later") if effect.held == "dates" else ("seconds", "longer")
    span = _SPANS[effect.held].get(int(effect.step), f"{step} {unit}")
    return f"`{effect.name}` being {span} {more}"


def _value(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return label_text(value.astype("M8[s]"))
    if isinstance(value, np.timedelta64):
        return f"{number(value / np.timedelta64(1, 's'), 3)} seconds"
    return f"{value:z,.12g}" if abs(value) >= 1e4 else f"{value:z.12g}"


def _in_units(effect: VariableEffect, change: float) -> float:
    """A change in a logarithm is read in per cent, and one in a chance in percentage points."""
    if effect.of.log_of:
        with np.errstate(over="ignore"):
            return float(100 * np.expm1(change))
    return float(change * (100 if effect.of.is_chance else 1))


def _amount(effect: VariableEffect, value: float, signed: bool = False, digits: int = 3) -> str:
    return "+" * (signed and value > 0) + number(value, digits) + "%" * bool(effect.of.log_of)


def _outcome(effect: VariableEffect) -> tuple[str, str]:
    """What changes, and the unit that follows an amount."""
    return effect.of.log_of or effect.of.phrase, " percentage points" * effect.of.is_chance


def _finding(
    effect: VariableEffect, table: dict[str, Vector], at: int, level: float, step: float = 1.0
) -> str:
    value, lower, upper = (
        _in_units(effect, step * table[key][at]) for key in ("estimate", "lower", "upper")
    )
    (of, unit), interval = _outcome(effect), f"{100 * level:g}% interval"
    if np.isnan(value):
        return f"a change in {of} that the data does not determine"
    if value == 0:
        return f"no change in {of}"
    if lower <= 0 <= upper:
        middle, low, high = (_amount(effect, v, True) for v in (value, lower, upper))
        return f"no clear change in {of}: {middle}{unit} ({interval} {low} to {high})"
    digits = min(precise_digits(value, upper - lower) - 1, 6)
    sizes = abs(value), *sorted((abs(lower), abs(upper)))
    size, low, high = (_amount(effect, v, digits=digits) for v in sizes)
    bounds = f"{interval} {low} to {high}" if np.isfinite(lower) else "no interval"
    return f"a {'rise' if value > 0 else 'fall'} of {size}{unit} in {of} ({bounds})"


def _range(effect: VariableEffect, among: Sequence[int]) -> str:
    values, (of, unit) = effect.table["estimate"], _outcome(effect)
    known = [at for at in among if np.isfinite(values[at])]
    if not known:
        return f"a change in {of} that the data does not determine"
    low, high = (
        f"{_amount(effect, _in_units(effect, values[at]), True)}{unit} (`{effect.levels[at]}`)"
        for at in (min(known, key=values.__getitem__), max(known, key=values.__getitem__))
    )
    return f"a change in {of} of between {low} and {high}"


def _event(effect: VariableEffect, level: float) -> str:
    among = effect.after or range(len(effect.levels))
    periods = counted(len(among), "period") + f" of `{effect.name}`"
    if effect.reference:
        periods += f" {'after' if effect.after else 'other than'} `{effect.reference}`"
    found = _range(effect, among) if among[1:] else _finding(effect, effect.table, among[0], level)
    return f"In the {periods}, `{effect.treated}` goes with {found}."
