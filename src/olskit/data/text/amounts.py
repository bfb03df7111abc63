"""Numbers as a spreadsheet shows them: `$1,200`, `(35.00)`, `12%`."""

import re
from dataclasses import dataclass

import polars as pl

from olskit.data.memory.stray import AMOUNT, CURRENCY, SIGNED

# The places where a sign stands like this group thousands by commas, and write a decimal point.
_ENGLISH = re.compile(r"((?<!R)[$£¥₹]\s*|€|USD\s*|GBP\s*)[-(]?\d+,|(?<!R)[$£][-(]?\d+\.")


@dataclass(frozen=True)
class Amounts:
    """Cells taken apart. Any that is not an amount stays as it was."""

    bare: pl.Series  # `-1,200` for `($1,200)`
    unit: pl.Series  # a currency, "%" or ""
    bracketed: pl.Series

    @classmethod
    def of(cls, cells: pl.Series) -> "Amounts | None":
        """None if no cell has a currency, a per cent sign or brackets."""
        cells = cells.alias("cell")
        if not cells.str.contains(SIGNED).any():
            return None
        parts = cells.str.extract_groups(AMOUNT).struct.unnest().fill_null("").with_columns(cells)
        sign = pl.concat_str("outer", "inner", "closed", "closed_last")
        unit, digits = pl.concat_str("before", "after"), pl.col("digits")
        dash = digits == "-"  # the accounting format shows zero as `$ -`
        fits = (
            sign.is_in(["", "+", "-", "−", "()"])
            & ((unit != "") | (sign == "()"))
            & ((pl.col("before") == "") | (pl.col("after") == ""))
            & ~(dash & ((sign != "") | (unit == "%")))
        )
        number = pl.when(sign.is_in(["", "+"])).then(digits).otherwise("-" + digits)
        found = parts.select(
            bare=pl.when(~fits).then("cell").when(dash).then(pl.lit("0")).otherwise(number),
            unit=pl.when(fits).then(unit).otherwise(pl.lit("")),
            bracketed=fits & (sign == "()"),
        )
        return cls(*found.get_columns())

    def scaled(self, numbers: pl.Series) -> pl.Series:
        """Per cents as shares. Moving the point gives the float nearest 0.123; 12.3/100 may not."""
        percent = self.unit == "%"
        if not percent.any():
            return numbers
        shares = (numbers.cast(pl.String) + "e-2").cast(pl.Float64, strict=False)
        return shares.zip_with(shares.is_not_null(), numbers / 100).zip_with(percent, numbers)


def is_money(cell: str) -> bool:
    return bool(re.search(CURRENCY, cell))


def is_english(cell: str) -> bool:
    return bool(_ENGLISH.search(cell))
