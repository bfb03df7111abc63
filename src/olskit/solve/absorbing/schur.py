"""The normal equations of several factors' dummies, solved from their cross-tabulations.

The largest factor is eliminated exactly. What is left is the Schur complement
S = D₂ᵀWD₂ − CᵀN⁻¹C, where N holds the largest factor's weights and C crosses it with the rest.
"""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cached_property, partial, reduce
from itertools import combinations, combinations_with_replacement, compress
from operator import iadd
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import lapack

from olskit.errors import OlskitError
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.solve.absorbing.crosstab import Crosstab, as_array, cross_tabulate, fits_densely
from olskit.solve.absorbing.trends import reciprocal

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
MOST_FACTOR_WORK = 2e11
# Added to the diagonal of S, which is singular. Refinement removes its effect.
REGULARISER = 1e-13
# Of a dummy's own weight: a combination with less than this left is redundant.
REDUNDANT = 1e-11

#: For each two factors, a sparse table that holds the number of each of its cells.
Patterns: TypeAlias = dict[tuple[int, int], Any]


class Schur:
    def __init__(self, cells: Crosstab, weights: list[Vector], patterns: Patterns | None = None):
        """`weights` are each level's total; the first factor is the largest.

        `patterns` is filled in, for the next system that has the same cells with other weights.
        """
        self.sizes, self.cells = [len(weight) for weight in weights], cells
        # As columns, to scale the rows of a matrix of level × column.
        self.major = reciprocal(weights[0])[:, None]
        self.diagonal = np.concatenate(weights[1:])[:, None]
        self.jacobi = 1 / np.where(self.diagonal > 0, self.diagonal, 1)
        ends = np.cumsum([0, *self.sizes[1:]])
        self.spans = {j: slice(ends[j - 1], ends[j]) for j in range(1, len(weights))}
        pairs = list(combinations(range(len(weights)), 2))

        def cross(pair: tuple[int, int]) -> Any:
            i, j = pair
            shape = self.sizes[i], self.sizes[j]
            count = len(cells.codes[0])
            dense = fits_densely(shape, count)
            if patterns is None or cells.weight is None or dense:
                return cross_tabulate(cells.codes[i], cells.codes[j], cells.weight, shape, dense)
            if pair not in patterns:
                numbers = np.arange(count)
                patterns[pair] = cross_tabulate(
                    cells.codes[i], cells.codes[j], numbers, shape, dense
                )
            table = copy(patterns[pair])
            table.data = cells.weight.take(table.data)
            return table

        self.tables = dict(zip(pairs, cells.each(cross, pairs), strict=True))
        self.transposed = {pair: table.T for pair, table in self.tables.items()}
        self.formed: dict[int, Matrix] = {}

    def solve(self, sums: list[Matrix], squares: Vector, enough: float = 0.0) -> list[Matrix]:
        """Each factor's effects, from each level's weighted sums and each column's squares.

        Iteration may stop early, once the error in the equations is `enough` of what it was.
        """
        means = sums[0] * self.major
        left = squares - _dots(means, sums[0])
        right = np.vstack([sums[j] - self.transposed[0, j] @ means for j in self.spans])
        dense = all(isinstance(table, np.ndarray) for table in self.tables.values())
        direct = len(self.diagonal) <= FEW_LEVELS and (dense or self.cells.few)
        # Few cells leave each step to the interpreter, so all columns take their steps together.
        count = len(squares)
        batches = [slice(None)] if self.cells.few else [slice(j, j + 1) for j in range(count)]
        minor = np.empty(right.shape)

        def unsolved(method: Callable[..., Matrix | None], among: list[slice]) -> list[slice]:
            def fails(at: slice) -> bool:
                effects = method(np.ascontiguousarray(right[:, at]), left[at], squares[at])
                if effects is not None:
                    minor[:, at] = effects
                return effects is None

            return list(compress(among, self.cells.each(fails, among)))

        iterate = partial(self._conjugate_gradients, enough=enough)
        self._form(list(self.spans) if direct else self._narrow())
        slow = batches if direct else unsolved(partial(iterate, steps=QUICK_STEPS), batches)
        if slow and unsolved(
            self._refine if self._factored else partial(iterate, steps=MOST_STEPS), slow
        ):
            raise OlskitError(
                "The fixed effects did not converge: their groups are too weakly connected. "
                "Absorb fewer factors, or keep to the largest connected set."
            )
        major = means - self._spread(minor, self.spans) * self.major
        return [major, *(minor[span] for span in self.spans.values())]

    def rank(self) -> int:
        """Of all the dummies. The smaller factors must have few levels."""
        scale = np.sqrt(self.jacobi)
        system = as_array(self._system) * scale * scale.T
        return int(np.count_nonzero(self.major) + (np.linalg.eigvalsh(system) > REDUNDANT).sum())

    def _narrow(self) -> list[int]:
        tables = ((j, self.tables[0, j]) for j in self.spans)
        return [j for j, t in tables if isinstance(t, np.ndarray) and t.shape[1] <= NARROW]

    def _form(self, factors: list[int]) -> None:
        """Form the rows of S for factors of few levels, to keep them out of the long products."""
        self.long = [j for j in self.spans if j not in factors]
        for j in factors:
            if not self.long:
                self.formed[j] = self._system[self.spans[j]]
            elif j not in self.formed:
                blocks = self.cells.each(partial(self._block, j=j), list(self.spans))
                self.formed[j] = np.vstack(list(map(as_array, blocks))).T.copy()

    def _block(self, i: int, j: int) -> Any:
        """Of S, for two factors. It is dense if either's table with the largest is."""
        table = self.tables[0, j]
        if isinstance(table, np.ndarray):
            through = self.transposed[0, i] @ (table * self.major)
        else:
            means = copy(table)
            means.data = table.data * np.repeat(self.major, np.diff(table.indptr))
            through = self.transposed[0, i] @ means
        if i != j:
            return (self.tables[i, j] if i < j else self.transposed[j, i]) - through
        if isinstance(through, np.ndarray):
            return np.diag(self.diagonal[self.spans[j], 0]) - through
        from scipy import sparse

        return sparse.diags_array(self.diagonal[self.spans[j], 0]) - through

    @cached_property
    def _system(self) -> Any:
        """S, which is dense if it has few levels."""
        if few := len(self.diagonal) <= FEW_LEVELS:
            convert = as_array
        else:
            from scipy import sparse

            convert = sparse.csr_array
        grid: Any = [[None] * len(self.spans) for _ in self.spans]
        for i, j in combinations_with_replacement(self.spans, 2):
            grid[i - 1][j - 1] = convert(self._block(i, j))
            grid[j - 1][i - 1] = grid[i - 1][j - 1].T
        return np.block(grid) if few else sparse.block_array(grid, format="csr")

    def _spread(self, effects: Matrix, among: Iterable[int]) -> Any:
        return reduce(iadd, (self.tables[0, j] @ effects[self.spans[j]] for j in among))

    def _apply(self, effects: Matrix) -> Matrix:
        """S · effects."""
        result: Matrix = self.diagonal * effects
        means = self._spread(effects, self.long) * self.major if self.long else None
        for j in self.long:
            result[self.spans[j]] -= self.transposed[0, j] @ means
        for i, j in combinations(self.long, 2):
            result[self.spans[i]] += self.tables[i, j] @ effects[self.spans[j]]
            result[self.spans[j]] += self.transposed[i, j] @ effects[self.spans[i]]
        for j, rows in self.formed.items():
            result += rows.T @ effects[self.spans[j]]
        for j, rows in self.formed.items():
            result[self.spans[j]] = rows @ effects
        return result

    def _conjugate_gradients(
        self, right: Matrix, left: Vector, squares: Vector, steps: int, enough: float
    ) -> Matrix | None:
        """Each column takes steps of its own length, and none once it has settled."""
        effects, residual = np.zeros(right.shape), right.copy()
        direction = self.jacobi * residual
        size = first = _dots(residual, direction)
        floor = np.maximum(FLOOR**2 * squares, enough**2 * first)
        for step in range(steps):
            goal = np.maximum(TOLERANCE**2 * (left - _dots(effects, right)), floor)
            if not (live := size > goal).any():
                return effects
            if step >= TRIAL_STEPS and steps == QUICK_STEPS:
                needed = (goal[live] / first[live]) ** (step / steps)
                if (size[live] / first[live] > needed).any():
                    break
            image = self._apply(direction)
            curvature = np.where(live, _dots(direction, image), np.inf)
            if curvature.min() <= 0:
                break
            effects += size / curvature * direction
            residual -= size / curvature * image
            scaled = self.jacobi * residual
            previous, size = np.where(live, size, np.inf), _dots(residual, scaled)
            direction = scaled + size / previous * direction
        return None

    def _refine(self, right: Matrix, _: Vector, squares: Vector) -> Matrix | None:
        effects, residual, size = np.zeros(right.shape), right, np.full(len(squares), np.inf)
        live = np.ones(len(squares), bool)
        for _step in range(100):
            previous, size = size, _dots(residual, self.jacobi * residual)
            live &= (size > (FLOOR / 100) ** 2 * squares) & (size <= previous / 2)
            if not live.any():
                break
            effects += self._factored(residual) * live
            residual = right - self._apply(effects)
        return effects if (size <= (TOLERANCE / 10) ** 2 * squares).all() else None

    @cached_property
    def _factored(self) -> Any:
        """What solves S by a factorisation, or None if that would take too long."""
        crossed = [self.tables[0, j] for j in self.spans]
        spread = sum(np.diff(t.indptr) for t in crossed if not isinstance(t, np.ndarray))
        if np.sum(np.square(spread, dtype=float)) > MOST_FACTOR_WORK / 100:
            return None
        ridge = np.where(self.diagonal > 0, REGULARISER * self.diagonal, 1)[:, 0]
        if isinstance(self._system, np.ndarray):
            lu, pivots, _ = lapack.dgetrf(self._system + np.diag(ridge))
            # SciPy shifts the pivots in place while it solves, so threads cannot share them.
            return lambda right: lapack.dgetrs(lu, pivots.copy(), right)[0]
        from scipy import sparse

        system = sparse.csr_array(self._system + sparse.diags_array(ridge))
        if len(self.diagonal) ** 3 > MOST_FACTOR_WORK and _envelope_work(system) > MOST_FACTOR_WORK:
            return None
        return _factor(system)


def _dots(a: Matrix, b: Matrix) -> Vector:
    """Of each column with its fellow."""
    return np.vecdot(a.T, b.T)  # type: ignore[no-any-return]


def _factor(system: Any) -> Callable[[Matrix], Matrix]:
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
