"""The sums over rows or clusters g of T_g = Q_gᵀ(I − H_g)⁻¹Q_g and its products, for the jackknife.

*Heavy* groups are counted one by one. The *light* rest count as if each had their mean leverage.
In a wide model the heavy rows span few of Q's directions, and all the others are alike. The sums
are then kept over that span alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import qr

from olskit.inference.vcov.coded_effects import CodedEffects
from olskit.inference.vcov.satterthwaite import Stack, batch_times, traces
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.blas import serial_blas
from olskit.linalg.extended import EPS
from olskit.linalg.products import row_dots
from olskit.linalg.threads import parallel_map
from olskit.linalg.tiles import TILE, product, quadratic_forms

HEAVY_CELLS = 4_000_000  # of the rows that are held to count degrees of freedom: 32 MB
RUN_CELLS = 1 << 18
# The meat's covariance has about k⁴/4 entries, and takes k²K² to make with K − k effects.
EXACT_RANK, EXACT_CELLS = 16, 2000
TRIANGLE_CELLS = 500_000  # of `triangles`: 4 MB
SHARP = 10.0  # with a larger tr T_g, a group's products with itself would swamp those with others
WIDE_RANK = 200  # with fewer columns, finding the span costs more than it saves

#: Whitened rows of Q, as group × row × column; how often each group occurs; any further columns.
Heavy = tuple[Matrix, Vector | None] | tuple[Matrix, Vector | None, CodedEffects | None]


@dataclass(frozen=True)
class GroupSums:
    """Makes the fields of the same names in `JackknifeAdjustment`."""

    heavy: Sequence[Heavy]
    light_leverage: float
    light_bias: float
    r_inverse: Matrix
    bread: Matrix | None
    slopes: Mask

    @property
    def rank(self) -> int:
        return int(self.r_inverse.shape[1])

    @cached_property
    def stacks(self) -> list[Stack]:
        runs = [run for each in self.heavy for run in _runs(*each)]
        return parallel_map(lambda run: Stack.of(run[0], 1, *run[1:]), runs)

    @cached_property
    def span(self) -> Matrix | None:
        """The eigenvectors of QᵀQ over the heavy rows, which show no more than that sum does."""
        count = sum(q.shape[0] * q.shape[1] for q, *_ in self.heavy)
        if self.rank <= WIDE_RANK or count >= self.rank or not self.light_leverage:
            return None
        if not count:
            return np.zeros((0, self.rank))
        rows = np.vstack([s.q[:, :, : self.rank].reshape(-1, self.rank) for s in self.stacks])
        basis, triangle = tall_qr(rows.T)
        return product(np.linalg.eigh(triangle @ triangle.T)[1].T, basis.T)

    @property
    def outside(self) -> tuple[float, float]:
        bias = self.light_bias if self.light_leverage else 0.0
        return bias, bias * self.light_leverage

    @cached_property
    def _over_span(self) -> list[Stack]:
        """The stacks, without any columns of absorbed effects."""

        def moved(q: Matrix) -> Matrix:
            if self.span is None:
                return q
            return (q.reshape(-1, self.rank) @ self.span.T).reshape(*q.shape[:2], -1)

        return [replace(stack, q=moved(stack.q[:, :, : self.rank])) for stack in self.stacks]

    def _sum(self, middle: Callable[[Stack], Matrix]) -> Matrix:
        """Σ Q_gᵀ·middle·Q_g."""
        size = self.rank if self.span is None else len(self.span)

        def of(stack: Stack) -> Matrix:
            q, flat = stack.q, (stack.q.shape[0] * stack.q.shape[1], size)
            weights = middle(stack) * stack.repeats[:, None, None]
            if q.shape[1] == 1 and weights.min() >= 0:  # a square, which is half the work
                q = right = q * np.sqrt(weights)
            else:
                right = batch_times(weights, q)
            return product(q.reshape(flat).T, right.reshape(flat), symmetric=True)

        total, stacks = np.zeros((size, size)), self._over_span
        step = max(HEAVY_CELLS // max(total.size, 1), 1)  # of these matrices are held at a time
        for at in range(0, len(stacks), step):
            for term in parallel_map(of, stacks[at : at + step]):
                total += term
        return total

    @cached_property
    def light(self) -> Matrix:
        """The light groups' part of `mean`."""
        if not self.light_leverage:
            return np.zeros((self.rank, self.rank))
        heavy = self._sum(lambda stack: np.eye(stack.q.shape[1]))
        return (np.eye(len(heavy)) - heavy) * self.light_bias

    @cached_property
    def mean(self) -> Matrix:
        """The heavy groups' part and `light`, in one sum."""
        bias = self.outside[0]
        excess = self._sum(lambda stack: stack.scaling - bias * np.eye(stack.q.shape[1]))
        return excess + bias * np.eye(len(excess))

    @property
    def thinness(self) -> Matrix:
        def weighted(stack: Stack) -> Matrix:
            """T_g² has the middle S·(S − I). S's eigenvalues less 1 are the odds h/(1 − h)."""
            values, vectors = np.linalg.eigh(stack.scaling)
            weighted = vectors * (values * np.clip(values - 1, 0, 1))[:, None]
            return batch_times(weighted, vectors.mT)

        return self._sum(weighted) + self.light * self.light_leverage

    @cached_property
    def coefficients(self) -> Matrix:
        rows = self.r_inverse
        rows = rows if self.bread is None else np.linalg.solve(self.bread, rows.T).T
        lengths = np.sqrt(row_dots(rows, rows))
        return rows / np.where(lengths > 0, lengths, 1)[:, None]

    @property
    def fewest(self) -> float:
        return float(
            np.nan_to_num(np.fmin.reduce(self.coef_df[self.slopes], initial=np.nan), nan=1)
        )

    @cached_property
    def coef_df(self) -> Vector:
        first, second = traces(self.stacks, self.coefficients, enough_df=0)
        if self.light_leverage:
            light = (
                diagonal_over_span(self.coefficients, self.span, self.mean, self.light_bias) - first
            )
            first, second = first + light, second + light**2 * self.light_leverage
        return np.where(
            first > np.sqrt(EPS), first**2 / np.where(second > 0, second, np.nan), np.nan
        )

    @cached_property
    def covariance(self) -> Matrix | None:
        """Cov(V_ij, V_lm) = Σ_gh P_il·P_jm + P_im·P_jl, with P_gg = T_g and P_gh = −T_g·T_h."""
        k, width = self.rank, self.stacks[0].width if self.stacks else self.rank
        if not self.stacks or k > EXACT_RANK or k * width > EXACT_CELLS:
            return None
        parts = [
            batch_times(s.q[:, :, :k].mT, batch_times(s.scaling, s.whole())) for s in self.stacks
        ]
        t = np.concatenate([np.zeros((0, k, width)), *parts])
        repeats = np.concatenate([np.zeros(0), *(stack.repeats for stack in self.stacks)])
        total = _products(t[:, :, :k], repeats)
        total += _products(self.light[None], np.array([self.light_leverage]))
        # All pairs of ordinary groups at once, less each with itself. Sharp ones go pair by pair.
        sharp = np.trace(t[:, :, :k], axis1=1, axis2=2) > SHARP
        pairs = _products(t[~sharp], repeats[~sharp])
        total += pairs @ pairs.T - _products(t[~sharp] @ t[~sharp].mT, repeats[~sharp])
        for g in np.flatnonzero(sharp):
            times = repeats * np.where(sharp, 1, 2) - (np.arange(len(t)) == g)
            total += repeats[g] * _products(t[g] @ t.mT, times)
        both = (total + total.T).reshape(k, k, k, k)
        i, j = np.triu_indices(k)
        return (both[i, j][:, i, j] + both[i, j][:, j, i]) / 4  # type: ignore[no-any-return]

    @cached_property
    def triangles(self) -> Matrix | None:
        """A triangular root of Σ T_g ⊗ T_g, which shows no more than that sum does."""
        count, size = sum(len(q) for q, *_ in self.heavy), self.rank * (self.rank + 1) // 2
        clustered = any(q.shape[1] > 1 for q, *_ in self.heavy)
        if not clustered or self.span is not None or self.covariance is not None:
            return None
        if min(count, size) * size > TRIANGLE_CELLS or count * size > HEAVY_CELLS:
            return None
        i, j = np.triu_indices(self.rank)
        rows = [self.light[None, i, j] * np.sqrt(self.light_leverage)]
        for stack in self._over_span:
            t = batch_times(stack.q.mT, batch_times(stack.scaling, stack.q))
            rows.append(t[:, i, j] * np.sqrt(stack.repeats)[:, None])
        return np.linalg.qr(np.vstack(rows), mode="r")  # type: ignore[return-value]


def _runs(q: Matrix, repeats: Vector | None, effects: CodedEffects | None = None) -> list[Heavy]:
    """Runs of groups that stay in cache, and that threads can share."""
    if effects is not None or q.shape[2] > 2 * TILE:  # whose products are cut into tiles
        return [(q, repeats, effects)] * bool(len(q))
    step = max(RUN_CELLS // max(q.shape[1] * q.shape[2], 1), 1)
    runs = [slice(at, at + step) for at in range(0, len(q), step)]
    return [(q[run], None if repeats is None else repeats[run]) for run in runs]


def _products(stack: Matrix, repeats: Vector) -> Matrix:
    """Σ repeats·(P ⊗ P) over the matrices P of a stack."""
    count, rows, columns = stack.shape
    flat = stack.reshape(count, rows * columns)
    sums = (flat.T * repeats @ flat).reshape(rows, columns, rows, columns)
    return sums.swapaxes(1, 2).reshape(rows * rows, columns * columns)  # type: ignore[no-any-return]


def diagonal_over_span(rows: Matrix, span: Matrix | None, inside: Matrix, outside: float) -> Vector:
    """That of rows·M·rowsᵀ, where M is `inside` over the span, and `outside`·I beyond it."""
    if span is None:
        return quadratic_forms(rows, inside)
    along = product(rows, span.T)
    beyond = row_dots(rows, rows) - row_dots(along, along)
    return quadratic_forms(along, inside) + outside * beyond  # type: ignore[no-any-return]


def tall_qr(matrix: Matrix) -> tuple[Matrix, Matrix]:
    with serial_blas():  # its steps are short, and threads would mostly wait for one another
        return qr(matrix, mode="economic", check_finite=False)  # type: ignore[no-any-return]
