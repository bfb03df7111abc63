"""Numbers as text."""

import math


def number(value: float | None, digits: int = 4) -> str:
    """So many significant digits at any scale. What is undefined is shown as a dash."""
    if value is None or math.isnan(value):
        return "-"
    if value == 0 or math.isinf(value):
        return f"{value:zg}"
    size = int(f"{value:.{digits - 1}e}".partition("e")[2])
    if not -5 < size < max(7, digits):
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(digits - 1 - size, 0)}f}"


def precise_digits(value: float, se: float) -> int:
    """At least 4 digits, and enough to show the second digit of the standard error."""
    if not (se > 0 and math.isfinite(value) and value):
        return 4
    return min(max(4, math.floor(math.log10(abs(value))) - math.floor(math.log10(se)) + 2), 15)


def share(value: float) -> str:
    """An R², with enough digits that it is not rounded up to 1."""
    if not abs(value) < 10:  # with instruments or few rows, it may be far below zero
        return number(value)
    digits = min(1 - math.floor(math.log10(1 - value)), 12) if 0 < 1 - value < 1e-3 else 4
    return f"{value:z.{digits}f}"


def p_value(p: float) -> str:
    return "-" if math.isnan(p) else "<0.0001" if p < 1e-4 else f"{p:.4f}"


def degrees(df: float) -> str:
    """Degrees of freedom, which are fractional under a penalty or Satterthwaite's rule."""
    return f"{df:,.1f}".removesuffix(".0")
