"""The factors to absorb, the singletons that they leave, and whether clusters contain them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.source import Source
from olskit.design.learned.groups import Groups, learn_groups
from olskit.design.sample import Sample
from olskit.design.selection import Selection
from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Mask, Vector
from olskit.solve.absorbing.crosstab import Crosstab, drop_singletons, tabulate
from olskit.solve.absorbing.schur import Patterns


@dataclass(frozen=True)
class Panel:
    """The absorbed factors, largest first, over the rows that are left without singletons."""

    factors: tuple[Groups, ...]
    cells: Crosstab
    counts: list[Vector]
    patterns: Patterns = field(default_factory=dict, repr=False)


def find_panel(
    source: Source, selection: Selection, absorbed: Sequence[Sequence[str]]
) -> tuple[Panel, Selection]:
    """The factors, and the selection without the rows that their own effect would fit exactly."""
    factors = [learn_groups(source, names) for names in absorbed]
    cells = tabulate(source, selection, factors)
    cells, counts, any_dropped = drop_singletons(cells, [factor.count for factor in factors])
    if not len(cells.codes[0]):
        raise OlskitError(
            "No rows are left once singletons are dropped: each is alone in a level of "
            f"`{'` or `'.join(factor.label for factor in factors)}`. Absorb a coarser factor."
        )
    if any_dropped:
        singleton = ("singleton", in_levels(factors, [count == 0 for count in counts]))
        selection = replace(selection, filters=(*selection.filters, singleton))
    order = np.argsort([-np.count_nonzero(count) for count in counts], kind="stable")
    cells = replace(cells, codes=tuple(cells.codes[j] for j in order))
    return Panel(tuple(factors[j] for j in order), cells, [counts[j] for j in order]), selection


def in_levels(factors: Sequence[Groups], marked: Sequence[Mask]) -> Callable[[Chunk], Mask]:
    """A filter for the rows that are in a marked level of any factor."""
    return partial(_in_levels, factors, [np.append(levels, False) for levels in marked])


def _in_levels(factors: Sequence[Groups], marked: list[Mask], chunk: Chunk) -> Mask:
    rows = np.zeros(chunk.size, bool)
    for factor, levels in zip(factors, marked, strict=True):
        if levels.any():
            rows |= levels.take(factor.codes(chunk))
    return rows


def is_nested(sample: Sample, factor: Groups, clusters: Groups) -> bool:
    """Whether each level of `factor` lies within one cluster."""
    if set(clusters.names) <= set(factor.names):
        return True
    selection, size = sample.selection, factor.count

    def homes(chunk: Chunk) -> _Homes:
        rows = selection.rows(chunk)
        levels, cluster = rows.of(factor.codes(chunk)), rows.of(clusters.codes(chunk))
        home = np.full(size, -1)
        home[levels] = cluster
        return _Homes(home, bool((home[levels] == cluster).all()))

    if not homes(sample.source.head().slice(0, 4096)).single:  # which nearly always settles it
        return False
    found = sample.source.reduce(homes)
    return found is not None and found.single


@dataclass(frozen=True)
class _Homes:
    cluster: Indices
    single: bool

    def __add__(self, other: "_Homes") -> "_Homes":
        agree = (self.cluster == other.cluster) | (self.cluster < 0) | (other.cluster < 0)
        single = self.single and other.single and bool(agree.all())
        return _Homes(np.maximum(self.cluster, other.cluster), single)
