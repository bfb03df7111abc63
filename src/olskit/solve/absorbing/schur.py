"""The normal equations of several factors' dummies, solved from their cross-tabulations.

The largest factor is eliminated exactly. What is left is the Schur complement
S = D₂ᵀWD₂ − CᵀN⁻¹C, where N holds the largest factor's weights and C crosses it with the rest.
"""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cached_property, partial, reduce
from itertools import combinations, combinations_with_replacement
from operator import iadd
from typing import Any, TypeAlias

import numpy as np

from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.threads import parallel_map
from olskit.solve.absorbing.crosstab import Crosstab

# The error in a demeaned column, relative to what is left of it, or at best to what it was. The
# error in a coefficient is the square of this.
TOLERANCE = 1e-10
FLOOR = 1e-14
# Conjugate gradients settle a well-connected graph within this many steps.
QUICK_STEPS = 25
TRIAL_STEPS = 4  # after these, the rate so far shows whether they will
MOST_STEPS = 20_000
FEW_LEVELS = 150  # so few that factoring is quicker than any iteration
NARROW = 24  # levels
MANY_LEVELS = 8_000  # from here, ordering around hubs saves more than a second factoring costs
FEW_CELLS = 50_000
MOST_FACTOR_WORK = 2e11
# Added to the diagonal of S, which is singular. Refinement removes its effect.
REGULARISER = 1e-13

#: For each two factors, a sparse table that holds the number of each of its cells.
Patterns: TypeAlias = dict[tuple[int, int], Any]


class Schur:
    def __init__(self, cells: Crosstab, weights: list[Vector], patterns: Patterns | None = None):
        """`weights` are each level's total; the first factor is the largest.

        `patterns` is filled in, for the next system that has the same cells with other weights.
        """
        self.sizes, self.cells = [len(weight) for weight in weights], len(cells.codes[0])
        self.major = np.divide(1, weights[0], np.zeros(self.sizes[0]), where=weights[0] > 0)
        self.diagonal = np.concatenate(weights[1:])
        self.jacobi = 1 / np.where(self.diagonal > 0, self.diagonal, 1)
        ends = np.cumsum([0, *self.sizes[1:]])
        self.spans = {j: slice(ends[j - 1], ends[j]) for j in range(1, len(weights))}
        pairs = list(combinations(range(len(weights)), 2))

        def cross(pair: tuple[int, int]) -> Any:
            i, j = pair
            shape = self.sizes[i], self.sizes[j]
            tabulate = partial(_cross_tabulate, cells.codes[i], cells.codes[j], shape=shape)
            if patterns is None or cells.weight is None or _fits_densely(shape, self.cells):
                return tabulate(cells.weight)
            if pair not in patterns:
                patterns[pair] = tabulate(np.arange(self.cells))
            table = copy(patterns[pair])
            table.data = cells.weight.take(table.data)
            return table

        self.tables = dict(zip(pairs, parallel_map(cross, pairs), strict=True))
        self.transposed = {pair: table.T for pair, table in self.tables.items()}
        # A factor with few levels, such as years, has its rows of S formed once, to keep it out of
        # the long products of each iteration.
        few = [j for j in self.spans if self.sizes[j] <= NARROW and self._is_dense(0, j)]
        self.long = [j for j in self.spans if j not in few]
        self.formed = {j: self._rows_of(j) for j in few}

    def _is_dense(self, i: int, j: int) -> bool:
        return isinstance(self.tables[i, j], np.ndarray)

    def _rows_of(self, j: int) -> Matrix:
        means = self.tables[0, j] * self.major[:, None]

        def block(i: int) -> Any:
            if i == j:
                return np.diag(self.diagonal[self.spans[j]]) - self.transposed[0, j] @ means
            crossed = self.tables[i, j] if i < j else self.transposed[j, i]
            return crossed - self.transposed[0, i] @ means

        return np.vstack(parallel_map(block, list(self.spans))).T.copy()

    def solve(self, sums: list[Matrix], squares: Vector, enough: float = 0.0) -> list[Matrix]:
        """Each factor's effects, from each level's weighted sums and each column's squares.

        Iteration may stop early, once the error in the equations is `enough` of what it was.
        """
        count = len(squares)
        left = squares - np.einsum("g,gj,gj->j", self.major, sums[0], sums[0])
        means = sums[0] * self.major[:, None]
        right = np.vstack([sums[j] - self.transposed[0, j] @ means for j in self.spans]).T.copy()
        dense = all(self._is_dense(*pair) for pair in self.tables)
        direct = len(self.diagonal) <= FEW_LEVELS and (dense or self.cells <= FEW_CELLS)

        def iterate(j: int, steps: int = QUICK_STEPS) -> Vector | None:
            return self._conjugate_gradients(right[j], left[j], squares[j], steps, enough)

        found = [None] * count if direct else parallel_map(iterate, range(count))
        slow = [j for j, effects in enumerate(found) if effects is None]
        if slow and self._factored is not None:
            retried = parallel_map(lambda j: self._refine(right[j], squares[j]), slow)
        else:
            retried = parallel_map(lambda j: iterate(j, MOST_STEPS), slow)
        for j, effects in zip(slow, retried, strict=True):
            if effects is None:
                raise OlskitError(
                    "The fixed effects did not converge: their groups are too weakly connected. "
                    "Absorb fewer factors, or keep to the largest connected set."
                )
            found[j] = effects  # type: ignore[call-overload]
        minor = np.array(found).T
        major = means - self._spread(minor, self.spans) * self.major[:, None]
        return [major, *(minor[span] for span in self.spans.values())]

    def _spread(self, effects: Matrix, among: Iterable[int]) -> Any:
        return reduce(iadd, (self.tables[0, j] @ effects[self.spans[j]] for j in among))

    def _apply(self, effects: Vector) -> Vector:
        """S · effects."""
        result: Vector = self.diagonal * effects
        means = self._spread(effects, self.long) * self.major if self.long else None
        for j in self.long:
            result[self.spans[j]] -= self.transposed[0, j] @ means
        for i, j in combinations(self.long, 2):
            result[self.spans[i]] += self.tables[i, j] @ effects[self.spans[j]]
            result[self.spans[j]] += self.transposed[i, j] @ effects[self.spans[i]]
        for j, rows in self.formed.items():
            result += effects[self.spans[j]] @ rows
        for j, rows in self.formed.items():
            result[self.spans[j]] = rows @ effects
        return result

    def _conjugate_gradients(
        self, right: Vector, left: float, squares: float, steps: int, enough: float
    ) -> Vector | None:
        effects, residual = np.zeros(len(right)), right.copy()
        direction = self.jacobi * residual
        size: Any = residual @ direction
        first = size
        for step in range(steps):
            goal = max(TOLERANCE**2 * (left - float(effects @ right)), FLOOR**2 * squares)
            goal = max(goal, enough**2 * first)
            if size <= goal:
                return effects
            hopeless = step >= TRIAL_STEPS and size / first > (goal / first) ** (step / steps)
            if hopeless and steps == QUICK_STEPS:
                break
            image = self._apply(direction)
            curvature = direction @ image
            if curvature <= 0:
                break
            effects += size / curvature * direction
            residual -= size / curvature * image
            previous, size = size, residual @ (self.jacobi * residual)
            direction = self.jacobi * residual + size / previous * direction
        return None

    def _refine(self, right: Vector, squares: float) -> Vector | None:
        effects, residual, size = np.zeros(len(right)), right, np.inf
        for _ in range(100):
            previous, size = size, float(residual @ (self.jacobi * residual))
            if size <= (FLOOR / 100) ** 2 * squares or size > previous / 2:
                break
            effects += self._factored(residual)
            residual = right - self._apply(effects)
        return effects if size <= (TOLERANCE / 10) ** 2 * squares else None

    @cached_property
    def _factored(self) -> Any:
        """What solves S by a sparse factorisation, or None if that would take too long."""
        from scipy import sparse

        crossed = [self.tables[0, j] for j in self.spans]
        spread = sum(np.diff(t.indptr) for t in crossed if not isinstance(t, np.ndarray))
        if np.sum(np.square(spread, dtype=float)) > MOST_FACTOR_WORK / 100:
            return None
        grid: Any = [[None] * len(self.spans) for _ in self.spans]
        for i, j in combinations_with_replacement(self.spans, 2):
            through = self.transposed[0, i] @ (sparse.diags_array(self.major) @ self.tables[0, j])
            if i == j:
                own = sparse.diags_array((1 + REGULARISER) / self.jacobi[self.spans[j]])
            else:
                own = sparse.csr_array(self.tables[i, j])
            grid[i - 1][j - 1] = own - sparse.csr_array(through)
            grid[j - 1][i - 1] = grid[i - 1][j - 1].T
        system = sparse.block_array(grid, format="csr")
        if len(self.diagonal) ** 3 > MOST_FACTOR_WORK and _envelope_work(system) > MOST_FACTOR_WORK:
            return None
        return _factor(system)


def _factor(system: Any) -> Callable[[Vector], Vector]:
    """Minimum degree takes quadratic time on hubs, so it orders the rest, and they go last."""
    from scipy.sparse.linalg import splu

    factor = partial(splu, diag_pivot_thresh=0, options={"SymmetricMode": True})
    hubs = _hubs(system)
    if not hubs.any() or hubs.all() or len(hubs) < MANY_LEVELS:
        return factor(system.tocsc(), "MMD_AT_PLUS_A").solve  # type: ignore[no-any-return]
    rest = np.flatnonzero(~hubs)
    ranks = factor(system[rest][:, rest].tocsc(), "MMD_AT_PLUS_A").perm_c
    order = np.append(rest[np.argsort(ranks)], np.flatnonzero(hubs))
    solve, back = factor(system[order][:, order].tocsc(), "NATURAL").solve, np.argsort(order)
    return lambda right: solve(right[order])[back]


def _hubs(system: Any) -> Mask:
    """Levels, such as years, that are linked to very many others."""
    return np.diff(system.indptr) > 10 * np.sqrt(system.shape[0])  # type: ignore[no-any-return]


def _fits_densely(shape: tuple[int, int], cells: int) -> bool:
    return shape[0] * shape[1] <= 2 * cells


def _cross_tabulate(
    rows: Indices, columns: Indices, weight: Vector | None, shape: tuple[int, int]
) -> Any:
    if _fits_densely(shape, len(rows)):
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


def _envelope_work(system: Any) -> float:
    """A bound on the work of factoring, with hubs such as years put last."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    ordinary = np.flatnonzero(~_hubs(system))
    hubs = system.shape[0] - len(ordinary)
    graph = system[ordinary][:, ordinary]
    width = np.zeros(len(ordinary))
    if len(ordinary):
        place, graph = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True)), graph.tocoo()
        np.maximum.at(width, graph.row, place[graph.row] - place[graph.col])
    return float(((width + hubs) ** 2).sum() + hubs**3)
