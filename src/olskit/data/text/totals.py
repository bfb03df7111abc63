"""Notice a last row that sums up the rows above it."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from olskit.errors import OlskitError, listing
from olskit.linalg.arrays import Matrix

TOTAL = re.compile(
    r"(?i)((grand |sub-?)?total(s|e|es)?|totaal|sum(me|a)?|(ins)?gesamt"
    r"|итого|всего|合[计計]|합계)\s*:?"
)
_AVERAGE = re.compile(r"(?i)(average|mean)\s*:?")
# A labelled total may have been rounded for show. An unlabelled one must be exact to be believed.
LABELLED_TOLERANCE = 1e-3
UNLABELLED_TOLERANCE = 1e-9
# With fewer rows than this above it, an unlabelled row equals their sum too easily by chance.
ROWS_FOR_ONE_COLUMN = 10
ROWS_FOR_SEVERAL = 3
# A total and two terms. Most columns show that many in their first few rows.
LEAST_NONZERO = 3
EARLY_ROWS = 16


@dataclass(frozen=True)
class ColumnTotal:
    """Of a run of numbers. It merges in row order."""

    total: float
    count: int
    nonzero: int  # exact only below LEAST_NONZERO
    last: float | None

    @classmethod
    def each(cls, columns: Matrix) -> list["ColumnTotal"]:
        """One for each row of `columns`."""
        with np.errstate(all="ignore"):
            totals = np.einsum("ij->i", columns)  # twice as quick as `sum`
            counts = np.full(len(columns), columns.shape[1])
            for at in np.flatnonzero(np.isnan(totals)):
                present = columns[at][~np.isnan(columns[at])]
                totals[at], counts[at] = present.sum(), len(present)
        nonzero = (np.abs(columns[:, :EARLY_ROWS]) > 0).sum(axis=1)
        for at in np.flatnonzero(nonzero < LEAST_NONZERO):
            nonzero[at] = np.count_nonzero(np.abs(columns[at]) > 0)
        last = [None if math.isnan(cell) else cell for cell in columns[:, -1].tolist()]
        return list(map(cls, totals.tolist(), counts.tolist(), nonzero.tolist(), last))

    def __add__(self, later: "ColumnTotal") -> "ColumnTotal":
        return ColumnTotal(
            self.total + later.total,
            self.count + later.count,
            self.nonzero + later.nonzero,
            later.last,
        )

    def ends_in(self, tolerance: float, mean: bool = False) -> bool:
        """Whether the last number is the sum, or the mean, of at least two others."""
        if not self.last or self.nonzero < LEAST_NONZERO or not math.isfinite(self.total):
            return False
        above = (self.total - self.last) / (self.count - 1 if mean else 1)
        return math.isclose(self.last, above, rel_tol=tolerance)


def check_last_row(
    cells: Sequence[str],
    tallies: Mapping[str, ColumnTotal],
    where: str,
    note: Callable[[str], None],
) -> None:
    """Refuse a totals row. A label alone earns only a note, since Total is also a company."""
    label = next((cell for cell in map(str.strip, cells) if TOTAL.fullmatch(cell)), None)
    present = {name: tally for name, tally in tallies.items() if tally.last is not None}
    if label:
        summed = [name for name, tally in present.items() if tally.ends_in(LABELLED_TOLERANCE)]
    else:
        mean = any(_AVERAGE.fullmatch(cell.strip()) for cell in cells)
        tolerance = LABELLED_TOLERANCE if mean else UNLABELLED_TOLERANCE
        least = ROWS_FOR_SEVERAL if len(present) > 1 else ROWS_FOR_ONE_COLUMN
        sure = all(t.count > least and t.ends_in(tolerance, mean) for t in present.values())
        summed = list(present) if sure else []
    if summed:
        raise OlskitError(
            f"The last row ({where}) looks like a totals row: it sums up the rows above it in "
            f"{listing(f'`{name}`' for name in summed)}. Delete it, or if it is data, read the "
            "file with polars or pandas and pass the frame."
        )
    if label and present:
        note(f"The last row ({where}) is labelled {label!r}. It was used as data.")
