"""The rule that one bad cell must not turn a column of numbers into a factor."""

import re
from collections.abc import Callable

import numpy as np

from olskit.data.chunk import Coded
from olskit.data.text.totals import TOTAL
from olskit.errors import OlskitError

# Above this share of numbers, a column is numbers with faults rather than labels. A refusal costs
# the user a `C()` and a wrong guess costs the answer, so a bare majority is enough.
NUMERIC_SHARE = 0.5

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")

# Numbers as a spreadsheet shows them, in patterns that Python and polars read alike.
CURRENCY = r"[A-Z]{0,2}\$|[¢£¥฿₠-₿＄￡￥]|USD|EUR|GBP|CHF|kr\.?|zł|Kč"
SIGNED = rf"{CURRENCY}|[%(]"
AMOUNT = (
    rf"^(?P<outer>[-−+(])?\s*(?P<before>{CURRENCY}|%)?\s*(?P<inner>[-−+(])?\s*"
    r"(?P<digits>[.,]?[0-9]+(?:[.,'’\s][0-9]+)*|-)"
    rf"\s*(?P<closed>\))?\s*(?P<after>{CURRENCY}|%)?(?P<closed_last>\))?$"
)
# What shortens a large amount, as in `$1.2M`, `3 Mio. €` or `4.5bn`.
_MAGNITUDE = re.compile(
    r"(?<=\d)\s*(?:[kmbt]|mm|[mbt]n|mil|mio|mrd|thousand|(?:m|b|tr)illion|lakh|crore)\b\.?", re.I
)
# Text is taken for amounts only if one of its first few distinct cells is a number of some kind.
AMOUNT_PROBES = 16


def may_be_amounts(text: Coded) -> bool:
    if text.declared or text.labels.dtype.kind != "O":
        return False
    probes = (" ".join(str(cell).split()) for cell in text.labels[:AMOUNT_PROBES])
    return any(re.match(AMOUNT, cell) for cell in probes) and bool(
        re.search(SIGNED, " ".join(map(str, text.labels)))
    )


def refuse_streamed_amounts(name: str, text: Coded) -> None:
    """One chunk cannot show the currency or the decimal mark of the others."""
    if may_be_amounts(text):
        cells = [" ".join(str(cell).split()) for cell in text.labels]
        amounts = [cell for cell in cells if re.match(AMOUNT, cell) and re.search(SIGNED, cell)]
        if mostly(len(amounts), len(cells)):
            raise OlskitError(
                f"Column `{name}` holds amounts as text, such as {quoted(amounts[0])}, which are "
                "read only from text files and from data in memory. Convert it to numbers, or "
                f"write {as_factor(name)} if it holds labels."
            )


def mostly(fitting: int, cells: int) -> bool:
    """Whether so many cells fit a type that the others are faults."""
    return fitting > NUMERIC_SHARE * cells


def quoted(cell: str) -> str:
    """A cell as a message shows it: short, with control characters spelt out."""
    return repr(cell if len(cell) <= 60 else cell[:60] + "…")


def as_factor(name: str) -> str:
    """`C(name)`, as it is typed in a formula."""
    return f"C({name})" if name.replace(".", "_").isidentifier() else f"C(`{name}`)"


def refuse_stray(name: str, kind: str, fitting: int, cells: int, stray: str, where: str) -> None:
    """Refuse a column if most of its `cells` fit a type. `stray` is the first that does not."""
    if not mostly(fitting, cells):
        return
    hint = ""
    if TOTAL.fullmatch(stray):
        hint = "If that is a totals row, delete it. "
    elif where.split()[:2] == ["row", "1"] and not stray[:1].isdecimal():
        hint = "If that row holds units or a second header, delete it. "
    raise OlskitError(
        f"Column `{name}` is {kind} except for {quoted(stray)} in {where}. {hint}Fix the cell, "
        f"read it as missing with scan(path, na_values=[{quoted(stray)}]), or write "
        f"{as_factor(name)} if the column holds labels."
    )


def check_stray_text(name: str, coded: Coded, locate: Callable[[int], str]) -> None:
    """Refuse a text column that is nearly all numbers. `locate` turns an index into 'row 5'.

    Declared categories pass, and so do whole numbers alone: `astype(str)` is a common way to ask
    for a factor.
    """
    if coded.declared or coded.labels.dtype.kind != "O":
        return
    _refuse_shortened_amounts(name, coded)
    numeric = np.array([bool(_NUMBER.fullmatch(str(label))) for label in coded.labels], bool)
    if not numeric.any():
        return
    counts = np.bincount(coded.codes[coded.codes >= 0], minlength=len(numeric))
    if counts[~numeric].any():
        row = int(np.argmax(np.append(~numeric, False)[coded.codes]))
        stray = str(coded.labels[coded.codes[row]])
        refuse_stray(name, "numeric", counts[numeric].sum(), counts.sum(), stray, locate(row))
        return
    for label in coded.labels[counts > 0]:
        if not float(label).is_integer():
            raise OlskitError(
                f"Column `{name}` holds numbers stored as text, such as {quoted(label)}. Convert "
                f"it to numbers, or write {as_factor(name)} if it holds labels."
            )


def _refuse_shortened_amounts(name: str, coded: Coded) -> None:
    """They are not read, since M is a thousand in some accounts.

    One must have a currency or a fraction, since `5K` and `2B` may well be names.
    """
    if not any(map(_as_amount, coded.labels[:AMOUNT_PROBES])):
        return
    amounts = [str(label) for label in coded.labels if _as_amount(label)]
    shortened = (cell for cell in amounts if _MAGNITUDE.search(cell))
    sure = next((cell for cell in shortened if re.search(rf"{CURRENCY}|\d[.,]\d", cell)), None)
    if sure and mostly(len(amounts), len(coded.labels)):
        raise OlskitError(
            f"Column `{name}` holds shortened amounts, such as {quoted(sure)}, and would become a "
            f"factor. Write the numbers out in full, or write {as_factor(name)} if it holds labels."
        )


def _as_amount(label: object) -> re.Match[str] | None:
    return re.match(AMOUNT, _MAGNITUDE.sub("", str(label)).strip())
