"""The flags that make a table ready for a paper."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from olskit.cli.options import Texts, items
from olskit.errors import OlskitError
from olskit.options import Flag

TABLE = "The table"


@dataclass(frozen=True)
class TableFlags:
    stars: Annotated[bool, Flag(TABLE, "--stars", "Mark p below 0.05, 0.01 and 0.001.")] = False
    star_levels: Annotated[
        Texts, Flag(TABLE, "--star-levels LEVELS", "Mark p below these: .1,.05,.01.")
    ] = None
    keep: Annotated[
        Texts, Flag(TABLE, "--keep TERMS", "Show only these coefficients, in this order.")
    ] = None
    drop: Annotated[Texts, Flag(TABLE, "--drop TERMS", "Hide these coefficients.")] = None
    label: Annotated[
        Texts, Flag(TABLE, "--label NAME=TEXT", "Show a name as this text. Repeat for each.")
    ] = None
    digits: Annotated[int | None, Flag(TABLE, "--digits N", "Decimals to show.")] = None
    rows: Annotated[Texts, Flag(TABLE, "--rows NAMES", "Show only these statistics: nobs,r2.")] = (
        None
    )
    row: Annotated[
        Texts, Flag(TABLE, "--row LABEL=CELLS", "Add a row: Controls=no,yes. Repeat for each.")
    ] = None

    def options(self) -> dict[str, Any]:
        """As keywords of `compare`."""
        try:
            levels = [float(level) for level in items(self.star_levels)]
        except ValueError:
            raise OlskitError("--star-levels takes p-values, such as .1,.05,.01.") from None
        added = {label: cells.split(",") for label, cells in _pairs("--row", self.row).items()}
        return {
            "stars": levels or self.stars,
            "keep": items(self.keep) or None,
            "drop": items(self.drop),
            "labels": _pairs("--label", self.label),
            "digits": self.digits,
            "rows": [*items(self.rows), added] if self.rows else added,
        }


def _pairs(flag: str, given: Texts) -> dict[str, str]:
    """Each is split at its first `=` outside brackets, so that a name may be `bs(x, df=4)`."""
    pairs = {}
    for pair in given or ():
        if not (
            found := re.fullmatch(r"((?:\([^()]*\)|\[[^\[\]]*\]|[^=])++)=(.*)", pair, re.DOTALL)
        ):
            raise OlskitError(f"{flag} takes a name, `=` and its text, not {pair!r}.")
        pairs[found[1]] = found[2]
    return pairs
