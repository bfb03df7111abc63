"""The groups that `by=` makes of a table, and the `Spec` of each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk, Request
from olskit.data.memory.columns import is_sparse
from olskit.data.memory.tables import MATRIX, MemorySource, MemoryTable
from olskit.data.source import Source, Table
from olskit.data.subset import Subset, in_memory, take
from olskit.design.learned.groups import Groups, learn_groups
from olskit.design.learned.levels import Levels, label_text, tally
from olskit.design.stacks import sorted_by_code
from olskit.errors import OlskitError, unknown_name
from olskit.linalg.arrays import Indices
from olskit.results.arrays import Arrays
from olskit.results.roles import ROW_ORDER, cluster_dimensions
from olskit.results.spec import Spec

#: The name of `by` when it is a vector.
BY = "<by>"


def by_names(by: Any) -> tuple[str, ...]:
    """The columns that `by` names. A list that repeats a label is itself a vector."""
    if by is None or isinstance(by, str):
        return () if by is None else (by,)
    if not hasattr(by, "__len__"):
        raise OlskitError(f"by= takes a column's name, a list of them, or a vector, not {by!r}.")
    listed = isinstance(by, list | tuple) and all(isinstance(name, str) for name in by)
    if listed and not by:
        raise OlskitError("by= lists no column. Name one, or leave it out.")
    return tuple(by) if listed and len(set(by)) == len(by) else (BY,)


@dataclass(frozen=True, eq=False)
class GroupedTable:
    table: Table
    groups: Groups
    counts: Indices  # of the rows with no group, and then of each group's
    codes: Indices | None  # of each row, if the rows are in memory
    loads: bool
    _sources: dict[Request, Source] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, by: Any, loads: bool = False) -> "GroupedTable":
        """`loads` brings the columns of a stream into memory."""
        names = by_names(by)
        table = table.vector(BY, by) if names == (BY,) else table
        for name in names:
            if name != BY and not table.has(name):
                raise unknown_name("column", name, table.names)
        source = table.read(Request(labels=names))
        if loads and source.distributed:
            raise OlskitError("Fits route rows in memory. Use fits[key].predict(its rows).")
        source = in_memory(source) if loads else source
        if (
            names == (BY,)
            and isinstance(table, MemoryTable)
            and (size := table.read(Request()).head().size) != len(by)
        ):
            raise OlskitError(f"`by` has {len(by):,} rows but the data has {size:,}.")
        if not isinstance(source, MemorySource):
            groups = learn_groups(source, names)
            counts = source.reduce(lambda chunk: _counts(groups, groups.codes(chunk)))
            return cls(table, groups, np.zeros(1, int) if counts is None else counts, None, loads)
        # In memory, labels come in any order, and some may have no rows.
        columns = (source.whole.labels[name] for name in names)
        present = (c if c.codes.min(initial=0) >= 0 else c[c.codes >= 0] for c in columns)
        groups = Groups(names, tuple(Levels(tally(c).ordered().labels) for c in present))
        codes = groups.codes(source.whole)
        if len(names) > 1:
            groups = replace(groups, keys=np.unique(codes[codes >= 0]))
            codes = groups.codes(source.whole)
        return cls(table, groups, _counts(groups, codes), codes, loads)

    @cached_property
    def keys(self) -> list[tuple[Any, ...]]:
        """As plain values, with dates and durations as text."""
        every = np.arange(self.groups.count)
        # New rows are sent to their fits by these, whatever zone they come in.
        columns = self.groups.labels(every, local=False) if len(every) else []
        plain = ([*map(label_text, c)] if c.dtype.kind in "mM" else c.tolist() for c in columns)
        return list(zip(*plain, strict=True))

    def without(self, positions: Indices) -> "GroupedTable":
        """With the rows of `drop_rows=` in no group."""
        if self.codes is None:
            raise OlskitError("With by= on data that is streamed, choose rows by where=.")
        if (last := positions.max()) >= len(self.codes):
            raise OlskitError(f"drop_rows has {last}, but the last row is {len(self.codes) - 1}.")
        codes = self.codes.copy()
        codes[positions] = -1
        return replace(self, codes=codes, counts=_counts(self.groups, codes))

    @cached_property
    def _sorted(self) -> tuple[Indices, Indices]:
        assert self.codes is not None
        return sorted_by_code(self.codes, self.groups.count), np.cumsum(self.counts)

    def rows(self, group: int) -> Indices:
        order, ends = self._sorted
        return order[ends[group] : ends[group + 1]]

    def subset(self, group: int) -> Table:
        rows = None if self.codes is None else self.rows(group)
        if isinstance(self.table, MemoryTable) and rows is not None:
            return take(self.table, rows)  # type: ignore[no-any-return]
        chooses = partial(_members, self.groups, group)
        return Subset(self.table, self.groups.names, chooses, rows, self._sources, self.loads)

    def data(self, group: int) -> Any:
        """The subset, but a bare X as a matrix again."""
        table: Any = self.subset(group)
        return table.fetch(MATRIX) if list(table.names) == [MATRIX] else table

    def vector(self, role: str, value: Any, group: int) -> Any:
        """A group's part of an option, if that is a vector."""
        if value is None or value is ROW_ORDER or np.isscalar(value):
            return value
        if not isinstance(self.table, MemoryTable):
            raise OlskitError(f"With by= on a file or a query, {role} must name a column.")
        aligned = self.table.vector(f"<{role}>", value).extras[f"<{role}>"]
        if len(aligned) != (size := self.counts.sum()):
            raise OlskitError(f"`{role}` has {len(aligned):,} rows but the data has {size:,}.")
        return take(aligned, self.rows(group))

    def spec(self, spec: Spec, group: int) -> Spec:
        """The call, on one group's rows."""
        if self.codes is None and spec.options.time is ROW_ORDER:
            raise OlskitError("With by= on data that is streamed, time must name a column.")
        part = partial(self.vector, group=group)
        roles = {r: part(r, v) for r, v in spec.options.roles.items() if r != "cluster"}
        clusters: Sequence[Any] = [
            part("cluster", v) for v in cluster_dimensions(spec.options.cluster)
        ]
        roles["cluster"] = clusters[0] if len(clusters) == 1 else clusters or None
        own = {r: part(r, v) for r, v in spec.model.roles.items() if v is not None}
        sigma = getattr(spec.model, "sigma", None)
        if self.codes is not None and np.shape(sigma)[:1] == self.codes.shape:  # type: ignore[arg-type]
            own["sigma"] = take(sigma, self.rows(group))
            if np.ndim(own["sigma"]) == 2:
                block = own["sigma"] if is_sparse(sigma) else np.asarray(own["sigma"])
                own["sigma"] = block[:, self.rows(group)]
        model = replace(spec.model, **own) if own else spec.model
        data = self.data(group)
        if spec.formula is None:
            y = part("y", spec.data.y)
            data = Arrays(data, y, spec.data.intercept, spec.data.names)
        options = replace(spec.options, **roles, drop_rows=None)
        return replace(spec, model=model, data=data, options=options)


def _counts(groups: Groups, codes: Indices) -> Indices:
    return np.bincount(codes + 1, minlength=groups.count + 1)


def _members(groups: Groups, group: int, chunk: Chunk) -> Indices:
    return np.flatnonzero(groups.codes(chunk) == group)
