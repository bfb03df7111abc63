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
from olskit.formula.terms import Formula
from olskit.linalg.arrays import Indices, Mask, Vector
from olskit.solve.absorbing.crosstab import Crosstab, drop_singletons, tabulate
from olskit.solve.absorbing.schur import Patterns
from olskit.solve.absorbing.trends import with_trend


@dataclass(frozen=True)
class Panel:
    """The absorbed factors, largest first, over the rows that are left without singletons."""

    factors: tuple[Groups, ...]
    cells: Crosstab
    counts: list[Vector]
    patterns: Patterns = field(default_factory=dict, repr=False)


def find_panel(source: Source, selection: Selection, formula: Formula) -> tuple[Panel, Selection]:
    """The factors, and the selection without the rows that their own effect would fit exactly."""
    factors = [learn_groups(source, names) for names in formula.absorbed]
    while True:
        cells, counts, selection = _without_singletons(source, selection, factors)
        pairs = [np.zeros(factor.count, bool) for factor in factors]
        for j, names in enumerate(formula.absorbed):
            if names in formula.trends:
                factors[j], varies = with_trend(
                    source, selection, factors[j], formula.trends[names]
                )
                pairs[j] = varies & (counts[j] == 2)  # a line passes through both rows
        if not any(levels.any() for levels in pairs):
            break
        for factor, count, levels in zip(factors, counts, pairs, strict=True):
            if not count[~levels].any():
                raise OlskitError(
                    f"Each level of `{factor.label}` has two rows, which its trend fits exactly. "
                    f"Absorb `{factor.label}` in place of `{factor.term}`."
                )
        selection = _without(selection, factors, pairs)
    sizes = [
        np.count_nonzero(n) * (2 if f.trend else 1) for f, n in zip(factors, counts, strict=True)
    ]
    order = np.argsort(np.negative(sizes), kind="stable")
    cells = replace(cells, codes=tuple(cells.codes[j] for j in order))
    return Panel(tuple(factors[j] for j in order), cells, [counts[j] for j in order]), selection


def _without_singletons(
    source: Source, selection: Selection, factors: Sequence[Groups]
) -> tuple[Crosstab, list[Vector], Selection]:
    cells = tabulate(source, selection, factors)
    cells, counts, any_dropped = drop_singletons(cells, [factor.count for factor in factors])
    if not len(cells.codes[0]):
        raise OlskitError(
            "No rows are left once singletons are dropped: each is alone in a level of "
            f"`{'` or `'.join(factor.label for factor in factors)}`. Absorb a coarser factor."
        )
    if any_dropped:
        selection = _without(selection, factors, [count == 0 for count in counts])
    return cells, counts, selection


def _without(selection: Selection, factors: Sequence[Groups], marked: list[Mask]) -> Selection:
    singleton = ("singleton", in_levels(tuple(factors), marked))
    return replace(selection, filters=(*selection.filters, singleton))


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
