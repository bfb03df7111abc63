"""Fixed effects, absorbed: each block has its projection on the dummies taken away."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from olskit import limits
from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.design.sample import Sample
from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.extended import EPS
from olskit.linalg.loops import add_rows, subtract_rows
from olskit.linalg.products import scale_rows
from olskit.solve.absorbing.crosstab import (
    Crosstab,
    components,
    reweighed,
)
from olskit.solve.absorbing.exact_demeaning import (
    Projection,
    exact_demeaning,
    loses_digits,
    total_squares,
)
from olskit.solve.absorbing.panel import Panel
from olskit.solve.absorbing.schur import Patterns, Schur
from olskit.solve.absorbing.trends import centred, column_weights, entries
from olskit.solve.effect_basis import MOST_LEVELS, EffectBasis

# As without absorbed effects, a fit is exact only if its residuals are the response's last digit.
RESPONSE_NOISE = 4 * EPS
COUNTED_LEVELS = 200  # of all factors but the largest, up to which their rank is found exactly


@dataclass(frozen=True)
class Absorbed:
    factors: tuple[Groups, ...]
    weights: list[Vector]  # of each level
    effects: list[Matrix]  # a factor's column × column of a block, from column 1
    linked: dict[tuple[int, int], tuple[Indices, Indices]]  # the components of each two factors
    tss: float  # of the response about its mean, before demeaning
    norms: Vector  # of each column of a block, before demeaning

    counted: int | None = None  # the exact rank of three or more factors, where that is cheap
    null: list[Vector] | None = None  # with trends: see `EffectBasis.null`

    @property
    def df(self) -> int:
        return self.rank(range(len(self.factors)))

    def rank(self, among: Sequence[int]) -> int:
        """The rank of some factors' dummies, with a constant.

        Each factor loses a level for each connected component that it forms with a larger one,
        taking the pairing with the most. This is exact for two factors and errs high for more.
        """
        if self.counted is not None and len(among) == len(self.factors):
            return self.counted
        total = 0
        for turn, j in enumerate(among):
            present = self.weights[j] > 0
            shared = (np.bincount(self.linked[i, j][1][present]) for i in among[:turn])
            total += int(present.sum()) - int(max(map(np.count_nonzero, shared), default=0))
            if (trend := self.factors[j].trend) is not None:
                total += int(np.count_nonzero(trend.squares))
        return max(total, 1)


def absorb(sample: Sample, panel: Panel) -> tuple[Sample, Absorbed]:
    """The sample less its projection on the dummies, under the weights that its steps leave."""
    factors, width = panel.factors, len(sample.names)
    cells = reweighed(sample, factors) if sample.blocks.steps else panel.cells
    sizes = [factor.count for factor in factors]
    limits.check_dense(
        sum(f.width for f in factors), width, "The effects", "Absorb the other large factors too."
    )
    weights: list[Vector] = [count.astype(np.float64) for count in panel.counts]
    if cells.weight is not None:
        weights = [np.bincount(c, cells.weight, n) for c, n in zip(cells.codes, sizes, strict=True)]
    factors = tuple(map(partial(centred, sample), factors, weights))
    totals = list(map(column_weights, factors, weights))
    *sums, squares = sample.fold(
        lambda: (*(np.zeros((f.width, width - 1)) for f in factors), np.zeros(width - 1)),
        partial(_add_sums, factors),
    )
    project: Projection
    if len(factors) > 1 and any(factor.trend for factor in factors):
        basis = _beside_trends(sample, factors)
        project, null = partial(basis.project, totals[0]), basis.null
        rank: int | None = int(np.count_nonzero(totals[0])) + basis.rank
    elif len(factors) > 2:
        schur = Schur(cells, totals)
        project, null, rank = schur.solve, None, _rank(panel, schur)
    else:
        project, null, rank = projection(cells, totals), None, None
    effects = list(map(np.ascontiguousarray, project(sums, squares)))
    total = weights[0].sum()
    mean = sums[0][: sizes[0], -1].sum() / total
    tss = max(squares[-1] - total * mean**2, 0.0)
    norms = np.sqrt(np.append(total, squares))
    # Demeaning takes a column's size away, but leaves the rounding that came with it.
    noise = sample.rounding * np.maximum(norms, np.abs(sample.shift) * norms[0])
    noise[-1] = RESPONSE_NOISE * norms[-1]
    demeaned = partial(sample.then, shift=np.zeros(width), noise=np.maximum(noise, 1e-150))
    within = demeaned(partial(demean, factors, effects))
    # Columns that an earlier step made are rounded already, so they have no more digits to keep.
    if not sample.blocks.steps and width <= limits.COLUMNS and loses_digits(within, norms):
        step = exact_demeaning(sample, factors, totals, project, effects, squares)
        within, effects, tss = demeaned(step), step.effects, total_squares(sample, mean)
    linked = links(cells, weights)
    return within, Absorbed(factors, weights, effects, linked, float(tss), norms, rank, null)


def _beside_trends(sample: Sample, factors: Sequence[Groups]) -> EffectBasis:
    """With trends, connected sets no longer tell the rank, so the smaller factors are factored."""
    major, *minors = factors
    if (count := sum(factor.width for factor in minors)) > MOST_LEVELS:
        raise OlskitError(
            f"With trends, the factors beside `{major.term}` may have {MOST_LEVELS:,} effects "
            f"together, but they have {count:,}. Absorb coarser factors."
        )
    return EffectBasis.of(sample, major, minors)


def _rank(panel: Panel, schur: Schur) -> int | None:
    """Of all the dummies, if the smaller factors are small. Weights would only blur it."""
    if sum(map(np.count_nonzero, panel.counts[1:])) > COUNTED_LEVELS:
        return None
    # Whole numbers are their own codes, so most of a factor's levels may have no rows.
    if schur.cells.weight is not None or len(schur.diagonal) > COUNTED_LEVELS:
        pairs = zip(panel.counts, panel.cells.codes, strict=True)
        codes = tuple((np.cumsum(count > 0) - 1)[codes] for count, codes in pairs)
        counts = [count[count > 0].astype(np.float64) for count in panel.counts]
        schur = Schur(Crosstab(codes, None, panel.cells.count), counts)
    return schur.rank()


def links(cells: Crosstab, weights: list[Vector]) -> dict[tuple[int, int], tuple[Indices, Indices]]:
    """The connected components of each two factors."""
    pairs = list(combinations(range(len(weights)), 2))

    def link(pair: tuple[int, int]) -> tuple[Indices, Indices]:
        i, j = pair
        return components(cells.codes[i], cells.codes[j], len(weights[i]), weights[j] > 0)

    return dict(zip(pairs, cells.each(link, pairs), strict=True))


def projection(
    cells: Crosstab, weights: list[Vector], patterns: Patterns | None = None
) -> Callable[..., list[Matrix]]:
    """What gives each factor's effects, from each level's weighted sums: see `Schur.solve`."""
    if len(weights) == 1:
        return partial(_means, weights[0])
    return Schur(cells, weights, patterns).solve


def _means(weights: Vector, sums: list[Matrix], *_: object) -> list[Matrix]:
    """The effects of a lone factor, which need no iteration."""
    return [sums[0] / np.where(weights > 0, weights, 1)[:, None]]


def _add_sums(factors: Sequence[Groups], summary: tuple[Matrix, ...], block: Block) -> None:
    *sums, squares = summary
    rows, weight = block.densified().dense[:, 1:], block.weight
    weighted = rows if weight is None else scale_rows(rows, weight)
    squares += [np.dot(a, b) for a, b in zip(weighted.T, rows.T, strict=True)]
    for total, factor in zip(sums, factors, strict=True):
        for codes, values in entries(factor, block.chunk, block.kept):
            add_rows(total, codes, weighted, values)


def demean(factors: Sequence[Groups], effects: list[Matrix], block: Block) -> Block:
    """Column 0 stays a column of ones, which no regression uses but sums of weights do."""
    dense = block.densified().dense
    for factor, effect in zip(factors, effects, strict=True):
        for codes, values in entries(factor, block.chunk, block.kept):
            if values is None:
                subtract_rows(dense[:, 1:], effect, codes)
            else:
                dense[:, 1:] -= effect[codes] * values[:, None]
    return block.holding(dense)
