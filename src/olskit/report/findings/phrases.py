"""Quantities as a finding's message puts them."""

import math
from collections.abc import Iterable, Sequence

from olskit.audit.findings import Move
from olskit.errors import listing

FEW_ROWS = " With so few rows, only a gross one would."
WRONG_ERRORS = "This fit's standard errors and p-values are wrong"


def percent(share: float) -> str:
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{100 * share:.{0 if abs(share) >= 0.095 or not share else 1}f}%"


def factor(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 2 else 1 if ratio < 100 else 0}f}"


def compared(ratio: float) -> str:
    """'12% larger than', '2.3 times'."""
    if ratio >= 1.995:  # which would round to 100% larger
        return f"{factor(ratio)} times"
    return f"{percent(abs(ratio - 1))} {'larger' if ratio >= 1 else 'smaller'} than"


def chance(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {min(p, 1):.2g}"


def change(move: Move) -> str:
    """With enough digits to tell the two apart."""
    before, after = move.before, move.after
    gap = abs(after - before)
    digits = 2 + math.ceil(math.log10(abs(before) / gap)) if gap and before else 3
    whole = len(f"{max(abs(before), abs(after)):.0f}")
    digits = min(max(digits, 3, whole if whole < 8 else 0), 12)
    return f"from {before:.{digits}g} to {after:.{digits}g}"


def named(names: Iterable[str], most: int = 5) -> str:
    return listing((f"`{name}`" for name in dict.fromkeys(names)), most)


def new_terms(curved: Sequence[str], crossed: Sequence[str]) -> str:
    parts = [f"{'curves' if curved[1:] else 'a curve'} in {named(curved)}"] if curved else []
    parts += [f"the interaction{'s' * (len(crossed) > 1)} {named(crossed)}"] if crossed else []
    return listing(parts) or "an intercept"
