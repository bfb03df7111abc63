"""Amounts that a frame holds as text, which are read as they are in a file."""

from collections.abc import Callable

import numpy as np
import polars as pl

from olskit.data.chunk import Coded, Column
from olskit.data.memory.coding import spread
from olskit.data.memory.stray import mostly
from olskit.data.text.cell_types import Census, examine
from olskit.data.text.notations import COMMA, POINT
from olskit.data.text.type_inference import Marks, TypeInference
from olskit.errors import OlskitError


def read_amounts(name: str, text: Coded, note: Callable[[str], None]) -> Column:
    """Numbers, or the text as it was if it is not mostly amounts."""
    used, rows, counts = np.unique(text.codes, return_index=True, return_counts=True)
    order = np.argsort(rows)
    order = order[used[order] >= 0]
    cells = pl.Series(text.labels[used[order]].tolist(), dtype=pl.String)
    census = Census(cells, rows[order], counts[order])
    evidence = examine(census, False, (), lambda row: f"row {row + 1:,}")
    numeric = max(evidence.fitting[POINT], evidence.fitting[COMMA])
    if not evidence.amount or not mostly(numeric, evidence.cells):
        return text
    try:
        typed = TypeInference(Marks(), (), note).values(name, evidence)(cells)
    except OlskitError as error:
        raise OlskitError(f"{error} In a frame, convert the column to numbers.") from None
    assert typed is not None
    numbers = np.full(len(text.labels), np.nan)
    numbers[used[order]] = typed.to_numpy()
    return spread(numbers, text.codes)
