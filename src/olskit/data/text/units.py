"""The note on a column of amounts, which is also a saved model's record of the column's unit."""

import re
from collections.abc import Iterable

from olskit.data.memory.stray import CURRENCY
from olskit.errors import OlskitError, listing

_NOTE = re.compile(rf"Column `(.*)` was read as numbers: .*?({CURRENCY}|%)", re.DOTALL)
_SIGNS = {"USD": "$", "US$": "$", "＄": "$", "EUR": "€", "GBP": "£", "￡": "£", "￥": "¥"}
_SIGNS |= {"kr.": "kr"}


def amounts_note(name: str, examples: Iterable[str]) -> str:
    """Saved models hold this sentence, so `_NOTE` must go on reading it if the wording changes."""
    return f"Column `{name}` was read as numbers: {listing(examples)}."


def check_units(fit_notes: Iterable[str], new_notes: Iterable[str]) -> None:
    """Refuse new rows in another unit than the fit's. Bare numbers are taken to be in the same."""
    fitted = _units(fit_notes)
    for name, unit in _units(new_notes).items():
        if fitted.get(name, unit) != unit:
            raise OlskitError(
                f"`{name}` was in {fitted[name]} in the fit, but is in {unit} in the new rows. "
                f"Convert it to {fitted[name]}, or give plain numbers if the two are the same."
            )


def _units(notes: Iterable[str]) -> dict[str, str]:
    found = filter(None, map(_NOTE.match, notes))
    return {note[1]: _SIGNS.get(note[2], note[2]) for note in found}
