"""The cross-classification of rows by absorbed factors: singletons and connected components."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.memory.tables import MemorySource
from olskit.data.source import Source
from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.design.parts import multiply
from olskit.design.sample import Sample
from olskit.design.selection import Selection, no_rows_error
from olskit.linalg.arrays import Indices, Mask, Vector
from olskit.linalg.threads import parallel_map

# So many edges for each node nearly always connect whatever is connected.
TRIAL_EDGES = 8
# With no more cells, a product is over before another thread has woken.
FEW_CELLS = 50_000
# A table this small (2 MB) is filled and multiplied sooner than SciPy builds a sparse one.
SMALL_TABLE = 1 << 18


@dataclass(frozen=True)
class Crosstab:
    """Combinations of levels, each with its rows' count and weight. None stands for ones."""

    codes: tuple[Indices, ...]
    count: Vector | None
    weight: Vector | None

    def __getitem__(self, cells: Indices) -> "Crosstab":
        count, weight = (None if v is None else v[cells] for v in (self.count, self.weight))
        return Crosstab(tuple(codes[cells] for codes in self.codes), count, weight)

    def __add__(self, other: "Crosstab") -> "Crosstab":
        assert self.count is not None and other.count is not None
        assert self.weight is not None and other.weight is not None
        return Crosstab(
            tuple(map(np.concatenate, zip(self.codes, other.codes, strict=True))),
            np.concatenate([self.count, other.count]),
            np.concatenate([self.weight, other.weight]),
        ).compacted()

    @property
    def few(self) -> bool:
        return len(self.codes[0]) <= FEW_CELLS

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """For jobs that each go through all the cells: on threads, unless those are few."""
        return list(map(function, items)) if self.few else parallel_map(function, items)

    def compacted(self) -> "Crosstab":
        """One entry for each distinct combination."""
        key = self.codes[0]
        for turn, codes in enumerate(self.codes[1:]):
            key = np.unique(key, return_inverse=True)[1] if turn else key
            key = key * (codes.max(initial=0) + 1) + codes
        distinct, cell = np.unique(key, return_inverse=True)
        example = np.empty(len(distinct), np.intp)
        example[cell] = np.arange(len(cell))
        count, weight = (np.bincount(cell, v).astype(float) for v in (self.count, self.weight))
        return Crosstab(tuple(codes[example] for codes in self.codes), count, weight)


def tabulate(source: Source, selection: Selection, factors: Sequence[Groups]) -> Crosstab:
    """Rows in memory are their own cells. A stream's are merged as they arrive."""
    if isinstance(source, MemorySource):
        cells, dropped = _cells(selection, factors, False, source.whole)
    else:
        cells, dropped = source.reduce(partial(_cells, selection, factors, True)) or (None, {})
    if cells is None:
        raise no_rows_error(dropped)
    return cells


def _cells(
    selection: Selection, factors: Sequence[Groups], compact: bool, chunk: Chunk
) -> tuple[Crosstab | None, dict[str, int]]:
    rows = selection.rows(chunk)
    codes = tuple(rows.of(factor.codes(chunk)) for factor in factors)
    cells = Crosstab(codes, rows.freq, multiply(rows.weight, rows.freq))
    return None if not len(codes[0]) else cells.compacted() if compact else cells, rows.dropped


def reweighed(sample: Sample, factors: Sequence[Groups]) -> Crosstab:
    """The crosstab of a sample's blocks, whose steps may have changed the weights."""

    def cells(block: Block) -> Crosstab:
        codes = tuple(block.of(factor.codes(block.chunk)) for factor in factors)
        return Crosstab(codes, block.freq, block.weight).compacted()

    return sample.reduce(cells)


def fits_densely(shape: tuple[int, int], cells: int) -> bool:
    """Whether the table does, and its cross-product too."""
    return max(shape) * shape[1] <= max(2 * cells, SMALL_TABLE)


def cross_tabulate(
    rows: Indices, columns: Indices, weight: Vector | None, shape: tuple[int, int], dense: bool
) -> Any:
    """The total weight of each pair of levels."""
    if dense:
        cells = np.bincount(rows * shape[1] + columns, weight, shape[0] * shape[1])
        return cells.reshape(shape).astype(np.float64, copy=False)
    from scipy import sparse

    # Repeated entries are left unsummed: products add them up, and sorting them would be slower.
    values = np.ones(len(rows)) if weight is None else weight
    narrow = np.int32 if max(len(rows), *shape) < 2**31 else np.int64
    table = sparse.coo_array((values, (rows.astype(narrow), columns.astype(narrow))), shape)
    table.has_canonical_format = True
    table = table.tocsr()
    table.has_canonical_format = False
    return table


def drop_singletons(cells: Crosstab, sizes: Sequence[int]) -> tuple[Crosstab, list[Vector], bool]:
    """Drop rows that are alone in a level, until none is.

    Returns the cells that are left, each level's count, and whether any row was dropped.
    """
    counts = [np.bincount(c, cells.count, size) for c, size in zip(cells.codes, sizes, strict=True)]
    alone = [np.flatnonzero(count == 1) for count in counts]
    if not any(map(len, alone)):
        return cells, counts, False
    # The sum of the numbers of a level's cells is, once one is left, the number of that cell. So
    # each round costs only what it drops, and a long chain of singletons takes linear time.
    numbers = np.arange(len(cells.codes[0]), dtype=np.float64)
    totals = [np.bincount(c, numbers, size) for c, size in zip(cells.codes, sizes, strict=True)]
    kept: Mask = np.ones(len(numbers), bool)
    while any(map(len, alone)):
        found = [total[levels] for total, levels in zip(totals, alone, strict=True)]
        gone = np.unique(np.concatenate(found)).astype(np.intp)
        kept[gone] = False
        for j, codes in enumerate(cells.codes):
            levels = codes[gone]
            np.subtract.at(counts[j], levels, 1)
            np.subtract.at(totals[j], levels, gone.astype(np.float64))
            alone[j] = levels[counts[j][levels] == 1]
    return cells[np.flatnonzero(kept)], counts, True


def components(
    large: Indices, small: Indices, large_size: int, present: Mask
) -> tuple[Indices, Indices]:
    """The connected component of each level of two factors, where a cell joins its two levels.

    `present` marks the levels of the smaller factor that have rows.
    """
    partner, size = np.zeros(large_size, np.intp), len(present)
    partner[large] = small
    # Steps of the golden ratio sample the cells evenly, whatever period the rows have.
    trial = np.arange(min(TRIAL_EDGES * max(size, 256), len(small))) * (5**0.5 - 1) / 2
    trial = ((trial - np.floor(trial)) * len(small)).astype(np.intp)
    labels = _connect(partner[large[trial]], small[trial], size)
    if np.ptp(labels[present]):
        ends, starts = labels[small], labels[partner][large]
        across = np.flatnonzero(ends != starts)
        labels = _connect(starts[across], ends[across], size)[labels]
    return labels[partner], labels


def _connect(starts: Indices, ends: Indices, size: int) -> Indices:
    """Each node's component, numbered in the order of their first nodes.

    In each round every tree hangs from the least root beside it (Shiloach and Vishkin, 1982). A
    tree is joined to another at least every second round, so the rounds grow as log(size).
    """
    nodes, roots = np.arange(size), np.arange(size)
    while len(starts):
        np.minimum.at(roots, np.maximum(starts, ends), np.minimum(starts, ends))
        while ((above := roots[roots]) != roots).any():
            roots = above
        starts, ends = roots[starts], roots[ends]
        across = np.flatnonzero(starts != ends)
        starts, ends = starts[across], ends[across]
    return (np.cumsum(roots == nodes) - 1)[roots]  # type: ignore[no-any-return]


def as_array(table: Any) -> Any:
    return table if isinstance(table, np.ndarray) else table.toarray()
