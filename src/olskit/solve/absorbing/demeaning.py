"""Fixed effects, absorbed: each block has its projection on the dummies taken away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.data.source import Source
from olskit.design.block import Block
from olskit.design.learned.groups import Groups, learn_groups
from olskit.design.sample import Sample
from olskit.design.selection import Selection
from olskit.errors import OlskitError
from olskit.solve.absorbing.crosstab import Crosstab, components, drop_singletons, tabulate
from olskit.solve.absorbing.exact_demeaning import exact_demeaning, loses_digits, total_squares
from olskit.solve.absorbing.schur import Schur
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.extended import EPS
from olskit.linalg.loops import add_rows, subtract_rows
from olskit.linalg.products import scale_rows
from olskit.linalg.threads import parallel_map

# As without absorbed effects, a fit is exact only if its residuals are the response's last digit.
RESPONSE_NOISE = 4 * EPS


@dataclass(frozen=True)
class Panel:
    """The absorbed factors, largest first, over the rows that are left without singletons."""

    factors: tuple[Groups, ...]
    cells: Crosstab
    counts: list[Vector]


@dataclass(frozen=True)
class Absorbed:
    factors: tuple[Groups, ...]
    weights: list[Vector]  # of each level
    effects: list[Matrix]  # level × column of a block, from column 1
    linked: dict[tuple[int, int], tuple[Indices, Indices]]  # the components of each two factors
    tss: float  # of the response about its mean, before demeaning

    @property
    def df(self) -> int:
        return self.rank(range(len(self.factors)))

    def rank(self, among: Sequence[int]) -> int:
        """The rank of some factors' dummies, with a constant.

        Each factor loses a level for each connected component that it forms with a larger one,
        taking the pairing with the most. This is exact for two factors and errs high for more.
        """
        total = 0
        for turn, j in enumerate(among):
            present = self.weights[j] > 0
            shared = (len(np.unique(self.linked[i, j][1][present])) for i in among[:turn])
            total += int(present.sum()) - max(shared, default=0)
        return max(total, 1)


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
        empty = [np.append(count == 0, False) for count in counts]
        singleton = ("singleton", partial(_in_empty_level, factors, empty))
        selection = replace(selection, filters=(*selection.filters, singleton))
    order = np.argsort([-np.count_nonzero(count) for count in counts], kind="stable")
    cells = replace(cells, codes=tuple(cells.codes[j] for j in order))
    return Panel(tuple(factors[j] for j in order), cells, [counts[j] for j in order]), selection


def _in_empty_level(factors: Sequence[Groups], empty: list[Mask], chunk: Chunk) -> Mask:
    rows = np.zeros(chunk.size, bool)
    for factor, levels in zip(factors, empty, strict=True):
        if levels.any():
            rows |= levels.take(factor.codes(chunk))
    return rows


def absorb(sample: Sample, panel: Panel) -> tuple[Sample, Absorbed]:
    factors, cells, width = panel.factors, panel.cells, len(sample.names)
    sizes = [factor.count for factor in factors]
    limits.check_dense(sum(sizes), width, "The effects", "Absorb the other large factors too.")
    weights: list[Vector] = [count.astype(np.float64) for count in panel.counts]
    if cells.weight is not None:
        weights = [np.bincount(c, cells.weight, n) for c, n in zip(cells.codes, sizes, strict=True)]
    *sums, squares = sample.fold(
        lambda: (*(np.zeros((size, width - 1)) for size in sizes), np.zeros(width - 1)),
        partial(_add_sums, factors),
    )
    pairs = list(combinations(range(len(factors)), 2))

    def link(pair: tuple[int, int]) -> tuple[Indices, Indices]:
        i, j = pair
        return components(cells.codes[i], cells.codes[j], sizes[i], weights[j] > 0)

    linked = dict(zip(pairs, parallel_map(link, pairs), strict=True))
    project = partial(_means, weights[0]) if len(factors) == 1 else Schur(cells, weights).solve
    effects = list(map(np.ascontiguousarray, project(sums, squares)))
    total = weights[0].sum()
    mean = sums[0][:, -1].sum() / total
    tss = max(squares[-1] - total * mean**2, 0.0)
    norms = np.sqrt(np.append(total, squares))
    # Demeaning takes a column's size away, but leaves the rounding that came with it.
    noise = sample.rounding * np.maximum(norms, np.abs(sample.shift) * norms[0])
    noise[-1] = RESPONSE_NOISE * norms[-1]
    demeaned = partial(sample.then, shift=np.zeros(width), noise=np.maximum(noise, 1e-150))
    within = demeaned(partial(_demean, factors, effects))
    # Columns that an earlier step made are rounded already, so they have no more digits to keep.
    if not sample.blocks.steps and width <= limits.COLUMNS and loses_digits(within, norms):
        step = exact_demeaning(sample, factors, weights, project, effects, squares)
        within, effects, tss = demeaned(step), step.effects, total_squares(sample, mean)
    return within, Absorbed(factors, weights, effects, linked, float(tss))


def _means(weights: Vector, sums: list[Matrix], squares: Vector) -> list[Matrix]:
    """The effects of a lone factor. `squares` only tell `Schur.solve` when to stop."""
    return [sums[0] / np.where(weights > 0, weights, 1)[:, None]]


def _add_sums(factors: Sequence[Groups], summary: tuple[Matrix, ...], block: Block) -> None:
    *sums, squares = summary
    rows, weight = block.densified().dense[:, 1:], block.weight
    weighted = rows if weight is None else scale_rows(rows, weight)
    squares += [np.dot(a, b) for a, b in zip(weighted.T, rows.T, strict=True)]
    for total, factor in zip(sums, factors, strict=True):
        add_rows(total, block.of(factor.codes(block.chunk)), weighted)


def _demean(factors: Sequence[Groups], effects: list[Matrix], block: Block) -> Block:
    """Column 0 stays a column of ones, which no regression uses but sums of weights do."""
    dense = block.densified().dense
    for factor, effect in zip(factors, effects, strict=True):
        subtract_rows(dense[:, 1:], effect, block.of(factor.codes(block.chunk)))
    return block.holding(dense)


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


@dataclass(frozen=True)
class Effect:
    """One factor's fitted effects, over the levels that have rows."""

    groups: Groups
    values: Vector
    # The connected sets that it forms with the largest factor: those of that factor's levels,
    # and those of its own. Effects can be compared only within a set.
    sets: tuple[Indices, Indices] | None = None


def fitted_effects(absorbed: Absorbed, residual: Vector) -> tuple[Effect, ...]:
    """In each connected set, the first level of every factor but the largest is zero."""
    values = [effect @ residual[1:] for effect in absorbed.effects]
    present = [np.flatnonzero(weight > 0) for weight in absorbed.weights]
    values = [value[levels] for value, levels in zip(values, present, strict=True)]
    groups = [factor.only(at) for factor, at in zip(absorbed.factors, present, strict=True)]
    others = []
    for j in range(1, len(values)):
        major, own = absorbed.linked[0, j][0][present[0]], absorbed.linked[0, j][1][present[j]]
        reference = np.zeros(len(absorbed.weights[j]))
        reference[own[::-1]] = values[j][::-1]
        values[0] = values[0] + reference[major]
        sets = (major, own) if own.min() < own.max() else None
        others.append(Effect(groups[j], values[j] - reference[own], sets))
    return (Effect(groups[0], values[0]), *others)
