"""Clusters and absorbed factors: one integer for each group, the same in every chunk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.memory.coding import DIRECT_CODE_RANGE
from olskit.data.memory.tables import MemorySource
from olskit.data.source import Source
from olskit.design.learned.levels import Levels, Tally, find, label_text, tally, tally_numbers
from olskit.errors import OlskitError, public_name
from olskit.linalg.arrays import Indices, Vector


@dataclass(frozen=True)
class Trend:
    """Each group's time about its mean: τ = time − origin − centre."""

    time: str
    origin: Vector  # the group's first time, so that a time far from zero loses no digits
    centre: Vector
    squares: Vector  # Σ w·τ², which is 0 for a group that is seen at one time only


@dataclass(frozen=True)
class Groups:
    """The groups that one column, or several together, make. Some may have no rows."""

    names: tuple[str, ...]
    levels: tuple[Levels, ...]
    keys: Indices | None = None  # the combinations that occur, sorted, unless all are numbered
    row_codes: Indices | None = None  # for data in memory, by position, to save searching `keys`
    trend: Trend | None = None  # of an absorbed factor

    @property
    def label(self) -> str:
        return ":".join(public_name(name) for name in self.names)

    @property
    def term(self) -> str:
        return self.label + (f"[{self.trend.time}]" if self.trend else "")

    @property
    def width(self) -> int:
        """A dummy for each group, and then any trend for each."""
        return self.count * (2 if self.trend else 1)

    @property
    def count(self) -> int:
        return len(self.keys) if self.keys is not None else prod(map(len, self.levels))

    def codes(self, chunk: Chunk) -> Indices:
        """Each row's group, or −1 if it is missing or was never seen."""
        if self.row_codes is not None:
            if chunk.positions is None:
                return self.row_codes[chunk.start : chunk.start + chunk.size]
            return self.row_codes[chunk.positions]
        codes = self.levels[0].codes(chunk.labels[self.names[0]])
        for name, levels in zip(self.names[1:], self.levels[1:], strict=True):
            inner = levels.codes(chunk.labels[name])
            codes = np.where((codes < 0) | (inner < 0), -1, codes * len(levels) + inner)
        return codes if self.keys is None else find(self.keys, codes)

    def labels(self, groups: Indices, local: bool = True) -> list[Vector]:
        """For each column, its label in each of these groups. Zoned dates are `local`, or UTC."""
        keys = groups if self.keys is None else self.keys[groups]
        codes = np.unravel_index(keys, [len(levels) for levels in self.levels])
        columns = (levels.names if local else levels.labels for levels in self.levels)
        return [labels[at] for labels, at in zip(columns, codes, strict=True)]

    def texts(self, groups: Indices) -> list[str]:
        """Their labels as text, joined by colons."""
        return [":".join(map(label_text, each)) for each in zip(*self.labels(groups), strict=True)]

    def only(self, groups: Indices) -> "Groups":
        """These groups alone, renumbered in the same order, and tied to no data."""
        if (trend := self.trend) is not None:
            parts = trend.origin, trend.centre, trend.squares
            trend = Trend(trend.time, *(part[groups] for part in parts))
        if len(self.names) == 1:
            (whole,) = self.levels
            local = None if whole.local is None else self.labels(groups)[0]
            kept = Levels(self.labels(groups, local=False)[0], local=local)
            return Groups(self.names, (kept,), trend=trend)
        keys = groups if self.keys is None else self.keys[groups]
        return Groups(self.names, self.levels, keys, trend=trend)

    def describe(self, chunk: Chunk, row: int) -> str:
        columns = [chunk.labels[name] for name in self.names]
        return ":".join(label_text(column.labels[column.codes[row]]) for column in columns)


def learn_groups(source: Source, names: Sequence[str]) -> Groups:
    """Data in memory is coded already. A stream takes a pass, and another for an interaction."""
    names = tuple(dict.fromkeys(names))
    if isinstance(source, MemorySource):
        labels = [source.whole.labels[name].labels for name in names]
    else:
        found = source.reduce(partial(_tallies, names)) or ()
        labels = [seen.ordered().labels for seen in found] or [np.zeros(0)] * len(names)
    groups = Groups(names, tuple(map(Levels, labels)))
    if len(names) == 1:
        return groups
    if groups.count >= 1 << 63:
        raise OlskitError(f"`{groups.label}` has too many combinations to number.")
    if not isinstance(source, MemorySource):
        seen = source.reduce(lambda chunk: tally_numbers(groups.codes(chunk)))
        return replace(groups, keys=np.sort(seen.labels[seen.labels >= 0]) if seen else None)
    whole = source.whole
    if groups.count * DIRECT_CODE_RANGE <= whole.size:
        return groups
    keys, codes = np.unique(groups.codes(whole), return_inverse=True)
    if len(keys) and keys[0] < 0:
        keys, codes = keys[1:], codes - 1
    if whole.positions is not None:
        codes[whole.positions] = codes.copy()
    return replace(groups, keys=keys, row_codes=codes)


def _tallies(names: Sequence[str], chunk: Chunk) -> tuple[Tally, ...]:
    columns = [chunk.labels[name] for name in names]
    return tuple(tally(column[np.flatnonzero(column.codes >= 0)]) for column in columns)
