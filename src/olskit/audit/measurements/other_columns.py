"""What the columns that the model does not use suggest: times, groups, and names for rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.data.chunk import Coded, Request
from olskit.data.memory.columns import to_column
from olskit.data.memory.tables import MemorySource, MemoryTable
from olskit.errors import OlskitError, printable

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
# Only so many other columns are looked into, and only if that reads few rows.
COLUMNS, ROWS, FILE_ROWS = 20, 2_000, 50_000
FEWEST_GROUPS = 5


@dataclass(frozen=True)
class Hints:
    times: list[str]
    groups: list[str]
    places: list[str]


def hints(audited: AuditedFit) -> Hints:
    """By their names; and for small data by their contents, as dates or as labels that repeat."""
    design = audited.design
    response = {node.value for node in design.formula.response.walk() if node.kind == "name"}
    factors = {node.value for f in design.factors for node in f.walk() if node.kind == "name"}
    names = design.matrix_names or audited.table.names
    names = [name for name in names if name not in response | {audited.roles.weights}]
    contents, times, groups = _contents(audited), [], []
    for name in names:
        words = re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower())
        column = contents.get(name)
        kind = "" if column is None else column.labels.dtype.kind
        distinct = 0 if column is None else len(np.unique(column.codes))
        repeats = column is None or FEWEST_GROUPS <= distinct <= len(column) / 2
        grouped = GROUPS.intersection(words[-1:]) or kind == "O"
        if kind == "M" or TIMES.intersection(words[-1:]) or {"date", "time"} & set(words[:1]):
            times.append(name)
        elif name not in factors and repeats and grouped:
            groups.append(name)
    return Hints(times, groups, [name for name in names if name.lower() in PLACES])


def row_names(audited: AuditedFit, positions: Sequence[int], places: Sequence[str]) -> list[str]:
    """'row 2 (Alaska)': by the index if there is one, or by a column of distinct text."""
    index = audited.table.row_labels(np.array(positions))
    if index is not None and index.tolist() != list(positions):
        labels = [f"index {label}" if isinstance(label, int) else label for label in index.tolist()]
    else:
        labels = [None if index is None else f"index {at}" for at in positions]
        for name, column in _contents(audited).items():
            if column.labels.dtype.kind == "O" and len(column.labels) == len(column):
                labels = [_cell(audited, name, column, at) for at in positions]
                break
    return [
        place if label is None else f"{place} ({printable(str(label))[:60]})"
        for place, label in zip(places, labels, strict=True)
    ]


def _cell(audited: AuditedFit, name: str, early: Coded, position: int) -> object:
    table = audited.table
    if position >= len(early) and isinstance(table, MemoryTable):
        early, position = _labels(table, name, position, position + 1), 0
    return early.labels[early.codes[position]] if early.codes[position] >= 0 else None


def _labels(table: MemoryTable, name: str, begin: int, end: int) -> Coded:
    vector = table.fetch(name)
    column = to_column(name, getattr(vector, "iloc", vector)[begin:end], as_labels=True)
    assert isinstance(column, Coded)
    return column


def _contents(audited: AuditedFit) -> dict[str, Coded]:
    table, sample = audited.table, audited.regression.sample
    used = set(sample.selection.request.names)
    names = [name for name in table.names if name not in used][:COLUMNS]
    found: dict[str, Coded] = {}
    if isinstance(table, MemoryTable):
        for name in names:
            try:
                found[name] = _labels(table, name, 0, ROWS)
            except (OlskitError, TypeError):  # lists, objects: nothing that the fit depends on
                continue
    elif (
        names and isinstance(sample.source, MemorySource) and sample.source.whole.size <= FILE_ROWS
    ):
        try:
            source = table.read(Request(labels=tuple(names)))
        except OlskitError:
            return found
        found = source.whole.labels if isinstance(source, MemorySource) else {}
    return found
