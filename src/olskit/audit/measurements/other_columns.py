"""The columns that the model does not use, at the excerpt's rows; and what they look like."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.data.chunk import Chunk, Coded, Column, Request
from olskit.data.memory.columns import to_column
from olskit.data.memory.tables import MATRIX, MemoryTable
from olskit.data.source import Table
from olskit.data.subset import take
from olskit.errors import OlskitError, printable
from olskit.linalg.arrays import Indices, Mask

# The last word of a column's name.
TIMES = frozenset({
    "date", "datetime", "day", "hour", "minute", "month", "period", "quarter", "t", "time",
    "timestamp", "wave", "week", "year", "yr",
})  # fmt: skip
GROUPS = frozenset({
    "batch", "city", "class", "cluster", "company", "country", "county", "customer", "district",
    "family", "firm", "group", "hospital", "household", "id", "patient", "person", "plant",
    "region", "school", "site", "state", "store", "subject", "team", "unit", "user", "village",
    "worker",
})  # fmt: skip
PLACES = frozenset({"lat", "latitude", "lng", "lon", "longitude"})
# Only so many other columns are looked into.
COLUMNS = 40
FEWEST_GROUPS = 5
# Fewer values than this may first appear in their own order by chance, or as the levels of a dose.
FEWEST_IN_TURN = 8


def words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower())


@dataclass(frozen=True, eq=False)
class DataColumn:
    name: str
    values: Any  # floats, dates or text, with NaN, NaT or "" where missing

    @property
    def is_text(self) -> bool:
        return bool(self.values.dtype.kind == "U")

    @property
    def is_date(self) -> bool:
        return bool(self.values.dtype.kind == "M")

    @cached_property
    def present(self) -> Mask:
        return np.asarray(self.values != "" if self.is_text else np.isfinite(self.values))

    @cached_property
    def codes(self) -> Indices:
        """In the order of the values. Those that are missing share one."""
        return np.unique(self.values, return_inverse=True)[1]

    @property
    def distinct(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def is_time(self) -> bool:
        said = words(self.name)
        return self.is_date or bool(TIMES & set(said[-1:]) or {"date", "time"} & set(said[:1]))

    @cached_property
    def is_label(self) -> bool:
        """Text, or whole numbers that are named as groups are, or that come in runs or in turn."""
        if self.is_text or self.is_date or (self.values[self.present] % 1).any():
            return self.is_text
        runs = np.count_nonzero(np.diff(self.codes)) + 1
        in_turn = (np.diff(np.unique(self.codes, return_index=True)[1]) > 0).all()
        sorted_by = runs == self.distinct or (in_turn and self.distinct >= FEWEST_IN_TURN)
        sorted_by &= FEWEST_GROUPS <= self.distinct <= len(self.codes) / 2
        return bool(GROUPS & set(words(self.name)[-1:]) or (sorted_by and not self.is_time))

    @property
    def repeats(self) -> bool:
        """Whether it could make groups. An excerpt has few rows of each, if they are many."""
        return FEWEST_GROUPS <= self.distinct <= 0.9 * len(self.codes)


@dataclass(frozen=True)
class DataColumns:
    unused: list[DataColumn]
    roles: dict[str, DataColumn]  # the time, the unit, the clusters and the absorbed factors

    def codes(self, names: Sequence[str]) -> Indices | None:
        """Of the groups that some of `roles` make together."""
        if not names or not all(name in self.roles for name in names):
            return None
        codes = self.roles[names[0]].codes
        for column in (self.roles[name] for name in names[1:]):
            codes = np.unique(codes * column.distinct + column.codes, return_inverse=True)[1]
        return codes


def data_columns(audited: AuditedFit, positions: Indices) -> DataColumns:
    table, roles, formula = audited.table, audited.roles, audited.design.formula
    used = set(audited.regression.sample.selection.request.names)
    unused = [name for name in table.names if name not in used and name != MATRIX][:COLUMNS]
    given = [*roles.request.labels, *(n for names in formula.absorbed for n in names)]
    given += [roles.time] if roles.time in roles.request.values else []
    found = _read(table, list(dict.fromkeys([*unused, *given])), positions)
    return DataColumns(
        _without_synonyms([found[name] for name in unused if name in found]),
        {name: found[name] for name in given if name in found},
    )


def _without_synonyms(columns: list[DataColumn]) -> list[DataColumn]:
    """A state's name and its code make the same groups, so only the first is kept."""
    kept: dict[str | bytes, DataColumn] = {}
    for column in columns:
        if column.is_label and column.repeats and not column.is_time:
            firsts = np.unique(column.codes, return_index=True)[1][column.codes]
            kept.setdefault(np.where(column.present, firsts, -1).tobytes(), column)
        else:
            kept[column.name] = column
    return list(kept.values())


def _read(table: Table, names: list[str], positions: Indices) -> dict[str, DataColumn]:
    """A column that cannot be read is left out: the fit does not depend on it."""
    found = {}
    if isinstance(table, MemoryTable):
        for name in names:
            try:
                vector = table.extras[name] if name in table.extras else table.fetch(name)
                found[name] = _plain(to_column(name, take(vector, positions)))
            except (OlskitError, TypeError, ValueError, IndexError):
                continue
    elif names and len(positions):
        try:
            source = table.read(Request(tuple(names))).numbered()
            parts = source.reduce(partial(_rows_at, np.sort(positions))) or []
            order = np.argsort(np.argsort(positions))
            found = {n: np.concatenate([part[n] for part in parts])[order] for n in names}
        except (OlskitError, TypeError, ValueError, IndexError):
            return {}
    return {name: DataColumn(name, values) for name, values in found.items()}


def _rows_at(positions: Indices, chunk: Chunk) -> list[dict[str, Any]]:
    first, last = np.searchsorted(positions, [chunk.start, chunk.start + chunk.size])
    rows = positions[first:last] - chunk.start
    return [{name: _plain(c[rows]) for name, c in chunk.values.items()}] if len(rows) else []


def _plain(column: Column) -> Any:
    if isinstance(column, Coded):
        return np.append(column.labels.astype(str), "")[column.codes]
    return np.asarray(column) if column.dtype.kind == "M" else column.astype(np.float64)


@dataclass(frozen=True)
class Hints:
    times: list[str]
    groups: list[str]
    places: list[str]


def hints(audited: AuditedFit, columns: DataColumns) -> Hints:
    """Columns that a user might pass as `time` or `cluster`. Regressors go by their names."""
    design = audited.design
    response = {node.value for node in design.formula.response.walk() if node.kind == "name"}
    names = design.matrix_names or audited.table.names
    names = [name for name in names if name not in response | {audited.roles.weights}]
    read = {column.name: column for column in columns.unused}
    return Hints(
        [name for name in names if read.get(name, DataColumn(name, np.zeros(0))).is_time],
        [c.name for c in columns.unused if c.is_label and c.repeats and not c.is_time],
        [name for name in names if name.lower() in PLACES],
    )


def row_names(audited: AuditedFit, columns: DataColumns, positions: Sequence[int]) -> list[str]:
    """'row 1 (Alaska)': its position, and its index or its entry in a column of distinct text."""
    at = np.array(positions, np.int64)
    index, labels = audited.table.row_labels(at), [""] * len(at)
    naming = [c.name for c in columns.unused if c.is_text and c.distinct == len(c.values)][:1]
    if index is not None and index.tolist() != list(positions):
        labels = [f"index {label}" if isinstance(label, int) else label for label in index.tolist()]
    elif found := _read(audited.table, naming, at):
        labels = found[naming[0]].values.tolist()
    return [
        f"row {position:,}" + (f" ({printable(str(label))[:60]})" if label != "" else "")
        for position, label in zip(positions, labels, strict=True)
    ]
