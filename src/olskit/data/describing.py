"""Each column of a table as a formula would read it: its kind, its range and its gaps."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk, Coded, Column, Request, missing
from olskit.data.source import Table
from olskit.data.time.zones import Zoned, wall_time
from olskit.errors import OlskitError

# Levels are counted up to this many, so that a column of IDs takes bounded memory.
COUNTED_LEVELS = 1000
_KINDS = {"b": "true or false", "M": "dates", "m": "durations"}


@dataclass(frozen=True)
class Profile:
    """Of one column. It merges over chunks."""

    kind: str = "empty"
    rows: int = 0
    missing: int = 0
    ends: tuple[Any, ...] = ()  # the least and the greatest
    levels: tuple[str, ...] = ()  # the first in code-point order: one more than are counted

    @classmethod
    def of(cls, column: Column) -> "Profile":
        absent = missing(column)
        present: Any = column if absent is None else column[np.flatnonzero(~absent)]
        rows, gaps = len(column), len(column) - len(present)
        if not len(present):
            return cls(rows=rows, missing=gaps)
        if isinstance(present, Coded):
            levels = sorted(map(str, present.labels[np.unique(present.codes)]))
            return cls("text", rows, gaps, levels=tuple(levels[: COUNTED_LEVELS + 1]))
        values = np.asarray(wall_time(present) if isinstance(present, Zoned) else present)
        kind = _KINDS.get(values.dtype.kind, "numbers")
        return cls(kind, rows, gaps, (values.min(), values.max()))

    def __add__(self, later: "Profile") -> "Profile":
        ends = self.ends + later.ends
        return Profile(
            later.kind if self.kind == "empty" else self.kind,
            self.rows + later.rows,
            self.missing + later.missing,
            ends and (min(ends), max(ends)),
            tuple(sorted({*self.levels, *later.levels})[: COUNTED_LEVELS + 1]),
        )


def profiles(table: Table) -> dict[str, Profile | OlskitError]:
    """A column that cannot be read has the reason. If none can, the fault is the table's."""

    def summarise(chunk: Chunk) -> dict[str, Profile]:
        return {name: Profile.of(column) for name, column in chunk.values.items()}

    def read(names: tuple[str, ...]) -> dict[str, Profile | OlskitError]:
        try:
            found = table.read(Request(names)).reduce(summarise) or {}
        except OlskitError as error:
            if len(names) < 2:
                return dict.fromkeys(names, error)
            return read(names[: len(names) // 2]) | read(names[len(names) // 2 :])
        return {name: found.get(name, Profile()) for name in names}

    columns = read(tuple(dict.fromkeys(table.names)))
    faults = [fault for fault in columns.values() if isinstance(fault, OlskitError)]
    if len(faults) == len(columns) and len(set(map(str, faults))) == 1:
        raise faults[0]
    return columns
