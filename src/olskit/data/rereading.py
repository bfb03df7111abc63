"""Notice, by their checksum, rows that are not what they were when they were first read."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.data.checksum import (
    NO_ROWS,
    QUERY_TOLERANCE,
    STORED_TOLERANCE,
    Checksum,
    changed_column,
    checksum,
    only_reordered,
)
from olskit.data.chunk import Chunk, Coded, Column, Request
from olskit.data.memory.tables import MATRIX, MemorySource, MemoryTable
from olskit.data.source import Source, Table
from olskit.errors import VECTOR_NAMES, OlskitError, public_name
from olskit.linalg.threads import serial_blas

# Up to this many cells (512 KB), a copy is quicker to make than a checksum, which can then wait.
COPIED_CELLS = 1 << 16
_REORDERED = "its rows came in another order"


def changed_error(how: str) -> OlskitError:
    return OlskitError(
        f"The data has changed since the fit: {how}. Fit again, or fit a copy of the data."
    )


def order_error() -> OlskitError:
    return OlskitError(
        "The rows of this query come in another order each time it runs, so a position does not "
        "name a row. Sort it by a unique key, or collect or save it, and fit again."
    )


def _difference(first: Checksum, now: Checksum, query: bool) -> str | None:
    if now.rows != first.rows:
        return f"it had {first.rows:,} rows, then {now.rows:,}"
    name = changed_column(first, now, QUERY_TOLERANCE if query else STORED_TOLERANCE)
    if name is None:
        return None
    if query and first.unplaced and now.unplaced and only_reordered(first, now):
        return _REORDERED
    return f"`{public_name(name)}` has other values, or the same in another order"


class Passes:
    """The checksum of a stream's first pass, which each later pass of a query must match.

    Stored rows are checked only on request. A query's may move, unless their positions are in use.
    """

    def __init__(self, query: bool, mend: str, take: Callable[..., Checksum] = checksum) -> None:
        self._query, self._mend, self._take = query, mend, take
        self.first: Checksum | None = None

    def watch(self, reduce: Callable[[Any], Any], summarise: Any, by_position: bool) -> Any:
        """`reduce(summarise)`, if it met the same rows as before."""
        if self.first is not None and not self._query:
            return reduce(summarise)
        take = partial(self._take, squares=True, unplaced=self._query)
        summary, now = reduce(partial(_with_checksum, summarise, take)) or (None, NO_ROWS)
        if self.first is None:
            self.first = now
        how = _difference(self.first, now, self._query)
        if how == _REORDERED and by_position:
            raise order_error()
        if how not in (None, _REORDERED):
            raise OlskitError(f"The data changed between passes: {how}. {self._mend}")
        return summary


def _with_checksum(summarise: Any, take: Any, chunk: Chunk) -> tuple[Any, Checksum]:
    return summarise(chunk), take(chunk)


def _as_read(chunk: Chunk) -> Chunk:
    return chunk


@dataclass(eq=False)
class Reading:
    """What was read from a table, and its checksum at the time.

    A source may hold views of the user's arrays, so whoever keeps a reading must `seal` it before
    the user can run again.
    """

    table: Table
    request: Request
    source: Source  # in the table's own order
    own: bool = False  # the rows are a copy that nobody else holds
    #: For rows that joined a fit later, what puts them in its zones and labels.
    conform: Callable[[Chunk], Chunk] = _as_read
    _taken: Checksum | None = None
    _copies: dict[str, Column] | None = None

    @property
    def is_query(self) -> bool:
        return self.table.is_query or self.source.distributed

    @property
    def rows(self) -> int:
        return self.source.head().size if self.source.passes is None else self.checksum().rows

    @property
    def _borrowed(self) -> bool:
        """Whether it may hold views. Rows loaded from a file or query are ours alone."""
        return (
            not self.own
            and isinstance(self.source, MemorySource)
            and (
                isinstance(self.table, MemoryTable)
                or not VECTOR_NAMES.isdisjoint(self.request.values)
            )
        )

    def seal(self) -> None:
        """Record the columns that may be views. Labels' codes are our own, and can wait."""
        if self._taken is not None or self._copies is not None or not self._borrowed:
            return
        whole = self.source.head()
        matrix_cells = getattr(whole.values.get(MATRIX), "size", 0)
        if whole.size * len(whole.values) + matrix_cells > COPIED_CELLS:
            with serial_blas():
                self._taken = self.source.reduce(lambda chunk: checksum(_views(chunk)))
        else:
            columns = whole.values.items()
            self._copies = {n: c.copy() for n, c in columns if not isinstance(c, Coded)}

    def checksum(self) -> Checksum:
        """That of the rows as they were when sealed."""
        if self.source.passes is not None:
            if self.source.passes.first is None:
                self.source.reduce(_nothing)
            return self.source.passes.first or NO_ROWS
        whole, query = self.source.head(), self.is_query
        if self._taken is not None:
            ours = {
                n: c for n, c in whole.values.items() if (n, "values") not in self._taken.placed
            }
            rest = checksum(replace(whole, values=ours), unplaced=query)
            return replace(rest, placed=rest.placed | self._taken.placed)
        return checksum(replace(whole, values=whole.values | (self._copies or {})), unplaced=query)

    def verify(self) -> None:
        """Refuse data that has changed: the rows that are held, or the frame they came from."""
        if self.source.passes is not None and self.is_query:
            self.source.reduce(_nothing)
            return
        if isinstance(self.table, MemoryTable):
            # Sorting a frame, or replacing a column, leaves the arrays that we hold as they were.
            again = self.read_from(self.table)
            self.compare(again)
            if _same_arrays(self.source.head(), again.head()):
                return
        if self._borrowed or self.source.passes is not None:
            self.compare(self.source)

    def verify_held(self) -> None:
        """Refuse rows in memory that were overwritten. The frame they came from may be another."""
        if self._borrowed:
            self.compare(self.source)

    def read_from(self, table: Table, but: Collection[str] = ()) -> Source:
        """The same columns, from the same data opened again."""
        values, labels = self.request.values, self.request.labels
        request = Request(*(tuple(n for n in names if n not in but) for names in (values, labels)))
        try:
            return table.read(request)
        except OlskitError as error:
            raise changed_error(str(error).rstrip(".")) from error

    def compare(self, now: Source, *, by_position: bool = False, but: Collection[str] = ()) -> None:
        """Refuse another reading of the data, if the columns that both have are not the same."""
        query = self.is_query
        with serial_blas():
            if now.passes is None or now is self.source:
                found = now.reduce(partial(checksum, squares=True, unplaced=query))
            else:
                found = Reading(self.table, self.request, now).checksum()
            how = _difference(self.checksum().without(but), found or NO_ROWS, query)
        if how == _REORDERED and by_position:
            raise order_error()
        if how not in (None, _REORDERED):
            raise changed_error(str(how))

    def by_position(self) -> Source:
        """The source, for a job that names rows by position. A query must keep its order."""
        if self.is_query and self.source.passes is None:  # it has run only once so far
            self.compare(self.read_from(self.table.afresh()), by_position=True)
        return self.source.numbered().in_fixed_order()


def _views(chunk: Chunk) -> Chunk:
    """The columns that may be views of the user's arrays."""
    views: dict[str, Column] = {
        name: column for name, column in chunk.values.items() if not isinstance(column, Coded)
    }
    return Chunk(views, {}, chunk.size, chunk.start)


def _same_arrays(held: Chunk, again: Chunk) -> bool:
    others: Any = again.values
    return all(
        column is others[name]
        or (
            isinstance(column, np.ndarray)
            and column.__array_interface__ == getattr(others[name], "__array_interface__", None)
        )
        for name, column in _views(held).values.items()
    )


def _nothing(chunk: Chunk) -> None:
    return None
