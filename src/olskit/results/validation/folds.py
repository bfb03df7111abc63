"""Which rows are held out together. That depends on the rows alone, not on chunks or backends."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from olskit.data.chunk import Chunk, Request
from olskit.data.source import Table
from olskit.design.learned.groups import learn_groups
from olskit.design.selection import ROW_ORDER_NAME, Roles
from olskit.design.time.times import read_times
from olskit.errors import OlskitError, counted, public_name
from olskit.linalg.arrays import Indices, Mask, Vector
from olskit.linalg.hashing import dealt
from olskit.results.validation.positions import by_position, padded

#: The fold of a row that is never held out.
ONLY_FITTED = -1


@dataclass(frozen=True, eq=False)
class RowGroups:
    """Each row's cluster or period, numbered from 0 among the rows in use, or −1 if it has none."""

    name: str
    codes: Indices
    count: int


@dataclass(frozen=True, eq=False)
class Folds:
    kind: str  # "rows", "clusters" or "time"
    name: str  # of the clusters or the time
    count: int
    #: For each row. One with no cluster or time is in `count`, and is neither fitted nor tested.
    of_row: Indices

    def withheld(self, fold: int, among: Indices) -> Mask:
        """Which of some folds a fit must not see, if it is to be tested on `fold`."""
        return among >= fold if self.kind == "time" else (among == fold) | (among == self.count)


def clusters_of(models: Sequence[tuple[Roles, Table]], used: Mask) -> RowGroups | None:
    """Those of the first model that has clusters or units, in order of appearance."""
    for roles, table in models:
        names = roles.cluster[0] if roles.cluster else (roles.unit,) if roles.unit else ()
        if names and all(map(table.has, names)):
            source = table.read(Request(labels=names))
            groups = learn_groups(source, names)
            codes = padded(by_position(source, groups.codes, -1), len(used), -1)
            seen, first = np.unique(codes[used & (codes >= 0)], return_index=True)
            number = np.append(np.full(groups.count, len(seen)), -1)
            number[seen[np.argsort(first)]] = np.arange(len(seen))
            return RowGroups(groups.label, number[codes], len(seen))
    return None


def periods_of(models: Sequence[tuple[Roles, Table]], used: Mask) -> RowGroups | None:
    """Those of the first model that has a time, in order."""
    for roles, table in models:
        if roles.time == ROW_ORDER_NAME:
            times = np.arange(len(used), dtype=float)
        elif roles.time and table.has(roles.time):
            source = table.read(Request((roles.time,)))
            times = padded(by_position(source, partial(_times, roles.time)), len(used), np.nan)
        else:
            continue
        seen = np.unique(times[used & ~np.isnan(times)])
        codes = np.where(np.isnan(times), -1, np.searchsorted(seen, times))
        name = "row order" if roles.time == ROW_ORDER_NAME else public_name(roles.time)
        return RowGroups(name, codes, len(seen))
    return None


def _times(name: str, chunk: Chunk) -> Vector:
    times, absent = read_times(name, chunk.values[name])
    return np.where(False if absent is None else absent, np.nan, times.instants)


def ways_to_fold(
    count: int, seed: int, used: Mask, clusters: RowGroups | None, periods: RowGroups | None
) -> Iterator[Folds]:
    """The strictest first. Few clusters or periods make fewer folds."""
    if periods is not None and periods.count > 1:
        # The periods are cut into one run more than there are folds, since the first has no past.
        own = min(count, periods.count - 1)
        runs = periods.codes * (own + 1) // periods.count - 1
        yield Folds("time", periods.name, own, np.where(periods.codes < 0, own, runs))
    if clusters is not None and clusters.count > 1:
        own = min(count, clusters.count)
        folds = np.concatenate([dealt(clusters.count, own, seed), [ONLY_FITTED, own]])
        yield Folds("clusters", clusters.name, own, folds[clusters.codes])
    rows = int(np.count_nonzero(used))
    if rows < count:
        raise OlskitError(f"The fits share {counted(rows, 'row')}, too few for cv={count}.")
    folds = dealt(rows, count, seed)
    if rows < len(used):
        folds = np.where(used, folds[np.cumsum(used) - 1], ONLY_FITTED)
    yield Folds("rows", "", count, folds)


def dependent_groups(
    tested: Mask, clusters: RowGroups | None, periods: RowGroups | None
) -> tuple[Indices, ...]:
    """For standard errors: the clusters, and about √T runs of the T periods (batch means)."""
    ways = []
    if clusters is not None:
        ways.append(np.unique(clusters.codes[tested], return_inverse=True)[1])
    if periods is not None:
        seen, rank = np.unique(periods.codes[tested], return_inverse=True)
        ways.append(rank * int(np.ceil(np.sqrt(len(seen)))) // len(seen))
    return tuple(groups for groups in ways if groups.any())
