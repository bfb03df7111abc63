"""Values by their row's position in the data, which is how different models' rows are matched."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.source import Source
from olskit.errors import OlskitError
from olskit.linalg.arrays import Vector


def refuse_distributed(source: Source) -> None:
    if source.distributed:
        raise OlskitError(
            "Held-out error keeps a few numbers for each row on this machine, so compare() does "
            "not take a Spark or Dask frame. Write the rows to Parquet, or use score()."
        )


def by_position(source: Source, compute: Callable[[Chunk], Vector], blank: Any = np.nan) -> Vector:
    """One pass. A row that the source lacks is `blank`."""
    refuse_distributed(source)
    parts = source.in_fixed_order().reduce(partial(_placed, compute)) or []
    ends = (at.stop if isinstance(at, slice) else at.max() + 1 for at, _ in parts)
    result = np.full(max(ends, default=0), blank, parts[0][1].dtype if parts else float)
    for at, values in parts:
        result[at] = values
    return result


def _placed(compute: Callable[[Chunk], Vector], chunk: Chunk) -> list[tuple[Any, Vector]]:
    run = slice(chunk.start, chunk.start + chunk.size)
    return [(run if chunk.positions is None else chunk.positions, compute(chunk))]


def padded(values: Vector, size: int, blank: Any) -> Vector:
    """Cut or filled to a length, since rows with no time are left off a series' end."""
    if len(values) >= size:
        return values[:size]
    return np.append(values, np.full(size - len(values), blank, values.dtype))
