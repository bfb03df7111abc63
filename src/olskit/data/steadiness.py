"""Notice a query whose rows differ from one pass to the next, as a random sample's do."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.errors import OlskitError
from olskit.linalg.arrays import Vector

# Room for an engine that adds up in another order each time, and for no more than that.
SAME_SUM = 1e-11


class Witness:
    """Holds the first pass's row count and sums of squares, for later ones to reproduce."""

    def __init__(self, mend: str) -> None:
        self._mend = mend
        self._first: Vector | None = None

    def watch(self, reduce: Callable[[Any], Any], summarise: Callable[[Chunk], Any]) -> Any:
        """`reduce(summarise)`, if it met the same rows as before."""
        summary, sums = reduce(partial(_with_sums, summarise)) or (None, np.zeros(1))
        first = self._first = sums if self._first is None else self._first
        if sums[0] != first[0]:
            how = f"it had {first[0]:,.0f} rows, then {sums[0]:,.0f}"
        elif not np.allclose(sums, first, SAME_SUM, 0):
            how = "its values were not the same"
        else:
            return summary
        raise OlskitError(f"The data changed between passes: {how}. {self._mend}")


def _with_sums(summarise: Callable[[Chunk], Any], chunk: Chunk) -> tuple[Any, Vector]:
    return summarise(chunk), np.array([chunk.size, *map(_squares, chunk.values.values())])


def _squares(column: Any) -> float:
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "biuf":
        return 0.0
    values = column.astype(np.float64, copy=False).ravel("K")
    with np.errstate(over="ignore"):
        total = values @ values
        if np.isnan(total):
            values = values[~np.isnan(values)]
            total = values @ values
    return float(total)
