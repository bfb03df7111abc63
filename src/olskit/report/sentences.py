"""Each variable's effect in a plain sentence, for the report and the terminal alike."""

import numpy as np

from olskit.design.learned.levels import label_text
from olskit.errors import counted, listing
from olskit.report.numbers import number, precise_digits
from olskit.report.text import wrap
from olskit.report.views.answer import Answer, Effect

MOST_LEVELS = 4  # with more, a sentence gives only the lowest and the highest
_SPANS = {
    "dates": {1: "day", 7: "week", 30: "30 days", 365: "year"},
    "durations": {1: "second", 60: "minute", 3_600: "hour", 86_400: "day"},
}


def answer_text(answer: Answer) -> str:
    """For the terminal."""
    lines = [wrap(text, "- ", "  ") for each in answer.effects for text in sentences(each, answer)]
    lines += [[""], wrap(" ".join(caveats(answer)), "", "")]
    return "\n".join(line for wrapped in lines for line in wrapped)


def caveats(answer: Answer) -> list[str]:
    notes = [f"The effects could not be read. {answer.refusal}"] if answer.refusal else []
    if answer.effects:
        alike = " that are alike in the model's other variables" * answer.adjusted
        notes.append(
            f"These compare rows{alike}, and are averages over the data. Whether a change in a "
            "variable would bring the difference about depends on how the data arose."
        )
    if answer.unlisted:
        notes.append(f"Not shown: {counted(answer.unlisted, 'more variable')}.")
    return notes


def references(answer: Answer) -> list[str]:
    return [f"{each.name} = {each.reference}" for each in answer.effects if each.reference]


def sentences(effect: Effect, answer: Answer) -> list[str]:
    """One for a number, and one for each of a few levels."""
    if not np.isfinite(effect.table["estimate"]).any():
        return [f"The data does not determine what goes with `{effect.name}`."]
    if not effect.levels:
        found = [
            f"{_increase(effect)} goes with {_finding(effect, 0, answer.level)}.{_bend(effect)}"
        ]
    elif effect.event:
        found = [_event(effect, answer.level)]
    elif len(effect.levels) > MOST_LEVELS:
        found = [_range(effect)]
    else:
        found = [
            f"`{effect.name}` being `{name}`, and not `{effect.reference}`, goes with "
            f"{_finding(effect, at, answer.level)}."
            for at, name in enumerate(effect.levels)
        ]
    if effect.partners:
        found[-1] += f" The model lets this vary with {listing(f'`{n}`' for n in effect.partners)}."
    return found


def _increase(effect: Effect) -> str:
    span = _SPANS.get(effect.held, {}).get(int(effect.step))
    step = f"{effect.step:,.0f}" if effect.step >= 1 else f"{effect.step:g}"
    if effect.held == "numbers":
        return f"A rise of {step} in `{effect.name}`"
    span = span or f"{step} {'days' if effect.held == 'dates' else 'seconds'}"
    span = span if span[0].isdigit() else f"one {span}"
    return f"`{effect.name}` being {span} {'later' if effect.held == 'dates' else 'longer'}"


def _in_units(effect: Effect, value: float) -> float:
    """For the whole step, and in percent if it is a ratio or a chance."""
    if effect.ratio:
        return float(100 * (value**effect.step - 1))
    return float(value * effect.step * (100 if effect.of.is_chance else 1))


def _amount(effect: Effect, value: float, signed: bool = False, digits: int = 3) -> str:
    text = ("+" if signed and value > 0 else "") + number(value, digits)
    return text + "%" * effect.ratio


def _unit(effect: Effect) -> str:
    return " percentage points" if effect.of.is_chance and not effect.ratio else ""


def _finding(effect: Effect, at: int, level: float) -> str:
    value, lower, upper = (
        _in_units(effect, effect.table[k][at]) for k in ("estimate", "lower", "upper")
    )
    of, unit = effect.of.phrase, _unit(effect)
    if np.isnan(value):
        return f"a change in {of} that the data does not determine"
    if value == 0:
        return f"no change in {of}"
    digits = min(precise_digits(value, (upper - lower) / 4) - 1, 6)
    interval = f"{100 * level:g}% interval"
    if lower <= 0 <= upper:
        middle, low, high = (_amount(effect, v, True) for v in (value, lower, upper))
        return f"no clear change in {of}: {middle}{unit} ({interval} {low} to {high})"
    size, low, high = (
        _amount(effect, v, digits=digits) for v in (abs(value), *sorted(map(abs, (lower, upper))))
    )
    bounds = f" ({interval} {low} to {high})" if np.isfinite(lower) else ""
    return f"a {'rise' if value > 0 else 'fall'} of {size}{unit} in {of}{bounds}"


def _bend(effect: Effect) -> str:
    if len(effect.ends) < 2 or not np.isfinite([slope for _, slope in effect.ends]).all():
        return ""
    low, high = (
        f"{_amount(effect, _in_units(effect, slope), True)} at {_value(value)}"
        for value, slope in effect.ends
    )
    return f" That is the average along a curve, whose slope is {low} and {high}."


def _value(value: object) -> str:
    if isinstance(value, np.datetime64):
        return label_text(value.astype("M8[m]"))
    if isinstance(value, np.timedelta64):
        return f"{number(value / np.timedelta64(1, 's'), 3)} seconds"
    assert isinstance(value, float)
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e4 else number(value, 3)


def _range(effect: Effect) -> str:
    values = effect.table["estimate"]
    low, high = (
        f"{_amount(effect, _in_units(effect, values[at]), True)}{_unit(effect)} "
        f"(`{effect.levels[at]}`)"
        for at in (np.nanargmin(values), np.nanargmax(values))
    )
    return (
        f"Against `{effect.reference}`, each of the {len(values):,} other levels of "
        f"`{effect.name}` goes with a change in {effect.of.phrase} of between {low} and {high}."
    )


def _event(effect: Effect, level: float) -> str:
    last = int(np.flatnonzero(np.isfinite(effect.table["estimate"]))[-1])
    against = f", against `{effect.reference}`" * bool(effect.reference)
    subject = f"`{effect.treated}`" if effect.treated else "that period"
    return (
        f"Where `{effect.name}` is `{effect.levels[last]}`, the last of {len(effect.levels):,} "
        f"periods{against}, {subject} goes with {_finding(effect, last, level)}."
    )
