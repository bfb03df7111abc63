"""A column of an `(X, y)` call's X that holds one number, and so is the intercept."""

from dataclasses import replace
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.memory.tables import MATRIX, MemorySource
from olskit.data.source import Source
from olskit.design.block import Block
from olskit.design.building import dense_columns
from olskit.design.sample import Sample

FAR_FROM_ZERO = 30  # times a column's range: unshifted, its variance would lose 4 digits


def with_constant_column(sample: Sample, sparse: tuple[int, float] | None) -> Sample:
    """The sample, knowing which of its columns, if any, is a constant other than zero."""
    if sparse and sample.design.formula.intercept and sample.design.sparse_matrix:
        at, value = sparse
        return sample.with_design(replace(sample.design, constant_column=at, constant_left=value))
    suspects = list(sample.alike)
    if not suspects:
        return sample

    def varying(block: Block) -> Any:
        return block.dense[:, dense_columns(block).searchsorted(suspects)].any(axis=0)

    if len(sample.names) <= limits.COLUMNS:
        varies = sample.moments().gram.hi[suspects, suspects] > 0
    else:
        varies = sample.reduce(varying)
    if varies.all():
        return sample
    return sample.with_design(replace(sample.design, constant_column=suspects[varies.argmin()]))


def sparse_levels(source: Source) -> tuple[tuple[int, float] | None, bool]:
    """A sparse X's constant column with its value, and whether any column needs a shift."""
    matrix: Any = source.whole.values[MATRIX] if isinstance(source, MemorySource) else None
    if matrix is None or isinstance(matrix, np.ndarray) or matrix.shape[0] < 2:
        return None, False
    rows, far = min(matrix.shape[0], 64), False
    columns, values = (part[: matrix.indptr[rows]] for part in (matrix.indices, matrix.data))
    for at in np.flatnonzero(np.bincount(columns) == rows):
        early = values[columns == at].astype(np.float64)
        early = early[~np.isnan(early)]
        if len(early) and np.ptp(early) < np.abs(early).max() / FAR_FROM_ZERO:
            far = True
            if not np.ptp(early) and (matrix[:, [at]].toarray() == early[0]).all():
                return (int(at) + 1, float(early[0])), True
    return None, far
