"""Labels as integer codes, with NumPy alone: polars cannot run in a forked child."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk, Coded, Column
from olskit.data.time.zones import Zoned, concatenate
from olskit.linalg.arrays import Indices

# Integers are their own codes while their range is at most this many times their count.
DIRECT_CODE_RANGE = 4


def encode(values: Any) -> Coded:
    """Codes for an array of numbers or times."""
    values, kind = values if isinstance(values, Zoned) else np.asarray(values), values.dtype.kind
    if kind == "b":
        return Coded(values.astype(np.int8), np.array([False, True]))
    absent = np.isnan(values) if kind in "fmM" else None
    if absent is not None and absent.any():
        return with_gaps(encode(values[~absent]), ~absent)
    if kind in "iuf" and len(values):
        low, high = values.min().item(), values.max().item()
        if high - low <= DIRECT_CODE_RANGE * len(values) and max(-low, high) < 2**53:
            whole = values.astype(np.int64, copy=False)
            if kind != "f" or (whole == values).all():
                labels = np.arange(int(low), int(high) + 1, dtype=float if kind == "f" else None)
                return Coded(whole - int(low), labels)
    if isinstance(values, Zoned):
        _, first, codes = np.unique(np.asarray(values), return_index=True, return_inverse=True)
        return Coded(codes, values[first])
    labels, codes = np.unique(values, return_inverse=True)
    return Coded(codes, labels)


def encode_objects(cells: Sequence[Any]) -> Coded:
    """Codes for Python objects, numbered in order of first sight."""
    numbers = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
    codes = np.fromiter(map(numbers.__getitem__, cells), np.intp, len(cells))
    return Coded(codes, np.fromiter(numbers, object, len(numbers)))


def with_gaps(coded: Coded, present: Any) -> Coded:
    """A column that has these codes in the rows marked present, and is missing elsewhere."""
    codes = np.full(len(present), -1)
    codes[present] = coded.codes
    return Coded(codes, coded.labels)


def spread(distinct: Column, codes: Indices) -> Column:
    """`distinct[codes]`, missing where a code is −1."""
    if isinstance(distinct, Coded):
        if np.array_equal(distinct.codes, np.arange(len(distinct))):
            return Coded(codes, distinct.labels)
        return Coded(np.append(distinct.codes, -1).take(codes), distinct.labels)
    if len(codes) and codes.min() < 0:
        gap = np.array("NaT", distinct.dtype) if distinct.dtype.kind in "mM" else np.nan
        last = distinct[np.zeros(min(len(distinct), 1), np.intp)]  # in the same zone
        last = last if len(last) and last.dtype.kind == "M" else np.array([gap])
        last[:] = gap
        distinct = concatenate([distinct, last])
    return distinct[codes]


def join_chunks(chunks: Sequence[Chunk]) -> Chunk:
    values = {name: join([chunk.values[name] for chunk in chunks]) for name in chunks[0].values}
    labels = {name: join([chunk.labels[name] for chunk in chunks]) for name in chunks[0].labels}
    return Chunk(values, labels, sum(chunk.size for chunk in chunks))


def join(parts: Sequence[Any]) -> Any:
    """Columns of one kind end to end. Each may have labels or a zone of its own."""
    if isinstance(parts[0], np.ndarray):
        return concatenate(parts)
    if not isinstance(parts[0], Coded):
        from scipy.sparse import vstack

        return vstack(parts, format="csr")
    labelled = [part.labels for part in parts if len(part.labels)] or [parts[0].labels]
    labels = concatenate(labelled)
    merged = encode_objects(labels.tolist()) if labels.dtype.kind == "O" else encode(labels)
    ends = np.cumsum([len(part.labels) for part in parts])
    codes = [
        np.append(merged.codes[end - len(part.labels) : end], -1).take(part.codes)
        for part, end in zip(parts, ends, strict=True)
    ]
    return Coded(np.concatenate(codes), merged.labels)
