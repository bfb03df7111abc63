"""Rows that a call leaves out although its own columns would let them in."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk, Request, missing
from olskit.data.memory.tables import MATRIX
from olskit.data.rereading import Reading
from olskit.data.source import Source
from olskit.design.sample import Sample
from olskit.design.selection import Selection
from olskit.errors import VECTOR_NAMES, OlskitError, public_name
from olskit.linalg.arrays import Indices, Mask

_BY_USER = "left out"
_NO_COLUMNS = Request()


@dataclass(frozen=True, eq=False)
class AtPositions:
    """A filter for the rows at some positions."""

    positions: Indices

    def __call__(self, chunk: Chunk) -> Mask:
        return np.isin(chunk.row_positions(), self.positions)


@dataclass(frozen=True)
class Lacking:
    """A filter for the rows without a value in a column. Rows added later need not have it."""

    name: str

    def __call__(self, chunk: Chunk) -> Mask:
        column = chunk.labels.get(self.name, chunk.values.get(self.name))
        absent = None if column is None else missing(column)
        return np.zeros(chunk.size, bool) if absent is None else absent


@dataclass(frozen=True)
class LeftOut:
    """The rows of `drop_rows=`, and those that a refit keeps out because its fit lacked them."""

    #: Each reason, and the rows that it applies to.
    at: tuple[tuple[str, AtPositions], ...] = ()
    #: Columns in which a row must have a value, whether or not the model uses them.
    needed: Request = _NO_COLUMNS
    #: What `.` stood for, which leaves out any column that has been added or freed since.
    dot: tuple[str, ...] = ()

    def with_positions(self, drop_rows: Any) -> "LeftOut":
        if drop_rows is None or not np.size(drop_rows):
            return self
        positions = np.ravel(drop_rows).copy()
        if positions.dtype.kind not in "iu" or positions.min() < 0:
            raise OlskitError("drop_rows lists the positions of rows, counting from 0.")
        return replace(self, at=(*self.at, (_BY_USER, AtPositions(positions))))

    def select(self, selection: Selection) -> Selection:
        if self is NONE_LEFT_OUT:
            return selection
        own = selection.request
        values = tuple(name for name in self.needed.values if name not in own.names)
        labels = tuple(name for name in self.needed.labels if name not in own.names)
        request = Request(own.values + values, own.labels + labels)
        # A column that the formula mends lets its rows back in, unlike one that `where` reads.
        deciding = selection.deciding.difference(self.needed.names)
        return replace(selection, request=request, filters=self.at, deciding=deciding)

    def source(self, reading: Reading) -> Source:
        """The rows read, in an order that can be relied on if any are dropped by position."""
        if not self.at:
            return reading.source
        source = reading.by_position()
        rows = source.reduce(lambda chunk: chunk.size) or 0
        last = max(rule.positions.max() for reason, rule in self.at if len(rule.positions))
        if last >= rows and self.at[-1][0] == _BY_USER:
            raise OlskitError(f"drop_rows has {last}, but the last row is {rows - 1}.")
        return source


NONE_LEFT_OUT = LeftOut()


def incomplete_rows(sample: Sample, dropped: Collection[str], kept: Collection[str]) -> LeftOut:
    """The rows that a sample `dropped` for a missing value, for another call to drop too.

    A column can be read again by its name. A vector may not be passed again, unless it is among
    those `kept`, so its gaps are remembered by position.
    """
    request = sample.selection.request
    gappy = [n for n in request.names if _reason(n) in dropped and n not in kept]
    at = [
        (reason, rule)
        for reason, rule in sample.selection.filters
        if isinstance(rule, AtPositions) and reason != _BY_USER
    ]
    columns = sample.design.matrix_names if MATRIX in gappy else None
    if columns:  # the other call has X as named columns, and may mend some of them
        gappy.remove(MATRIX)
    for name in (name for name in gappy if name in VECTOR_NAMES):
        found = sample.readings[0].by_position().reduce(partial(_gaps, name))
        if found and len(positions := np.concatenate(found)):
            at.append((_reason(name), AtPositions(positions)))
    named = set(gappy) - VECTOR_NAMES
    values, labels = (tuple(n for n in ns if n in named) for ns in (request.values, request.labels))
    return LeftOut(tuple(at), Request(values + (columns or ()), labels))


def left_out_by_user(selection: Selection) -> list[int] | None:
    rule = dict(selection.filters).get(_BY_USER)
    return rule.positions.tolist() if isinstance(rule, AtPositions) else None


def still_left_out(earlier: Selection, later: Selection) -> tuple[Any, ...]:
    """Filters under which `later` drops those rows of an `earlier` sample that it dropped."""
    unread = [name for name in earlier.request.names if name not in later.request.names]
    return (*((_reason(name), Lacking(name)) for name in unread), *earlier.filters)


def _reason(name: str) -> str:
    return f"missing {public_name(name)}"


def _gaps(name: str, chunk: Chunk) -> list[Indices]:
    return [chunk.row_positions()[Lacking(name)(chunk)]]
