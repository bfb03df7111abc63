"""The bias and degrees of freedom of the jackknife, for any contrast (B. E. Hansen, 2025).

They depend on the regressors alone, through T_g = Q_gᵀ(I − H_g)⁻¹Q_g for each row or cluster g.
Only sums over the groups are kept, so that a saved model has them and holds no rows. *Heavy* groups
are counted one by one. The *light* rest count as if each had their mean leverage.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from olskit.inference.adjustment import Adjustment
from olskit.inference.linearised import Linearised
from olskit.inference.vcov.satterthwaite import Stack, batch_times, traces
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.extended import EPS
from olskit.linalg.products import row_dots

HEAVY_CELLS = 4_000_000  # of the rows that are held to count degrees of freedom: 32 MB
# The meat's covariance has about k⁴/4 entries, and takes k²K² to make with K − k effects.
EXACT_RANK, EXACT_CELLS = 16, 2000
SHARP = 10.0  # with a larger tr T_g, a group's products with itself would swamp those with others
THIN_DF = 6.0  # with fewer, a variance estimate is too often near zero for Hotelling's T²
PARALLEL = 1 - 1e-12  # the squared cosine at which a contrast is a coefficient


@dataclass(frozen=True, eq=False)
class JackknifeAdjustment(Adjustment):
    """With errors of variance 1, the meat is `scale` times a matrix V."""

    scale: float
    group_rows: int  # the most that any group has, after rotation
    mean: Matrix  # E V
    #: Rows u that each add uuᵀ to `mean`: those of a leverage too near 1 to be summed with others.
    spikes: Matrix
    coefficients: Matrix  # their contrasts, of length 1
    coef_df: Vector
    thinness: Matrix  # as `mean`, with each group weighted by 1/df of its own worst contrast
    covariance: (
        Matrix | None
    )  # of the upper triangle of V, halved. None if wide, or if all is light.
    #: The least `coef_df` of the slopes. The intercept is left out, since it depends on the origin.
    fewest: float = field(default_factory=float)

    if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

        def __getattr__(self, name):
            """A field is worked out when first asked for, since many fits never need it."""
            if name not in self.__dataclass_fields__:
                raise AttributeError(name)
            vars(self)[name] = getattr(self._groups, name)
            return vars(self)[name]

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def of(self, contrasts: Matrix) -> tuple[Vector, Vector]:
        lengths = np.sqrt(row_dots(contrasts, contrasts))
        unit = contrasts / np.where(lengths > 0, lengths, 1)[:, None]
        mean, df = row_dots(unit @ self.mean, unit), np.full(len(unit), np.nan)
        if self.coefficients.size:
            cosines = (unit @ self.coefficients.T) ** 2
            rows, matches = np.nonzero(cosines > PARALLEL)
            df[rows] = self.coef_df[matches]
        if (other := np.isnan(df) & (mean > 0)).any():
            df[other] = self._df(unit[other], mean[other])
        mean += ((unit @ self.spikes.T) ** 2).sum(axis=1)
        return np.sqrt(np.where(mean > 0, self.scale * mean, 1)), np.fmax(df, 1)

    def _df(self, unit: Matrix, mean: Vector) -> Vector:
        """Exact for a narrow model. For a wide one, the better of two cautious figures."""
        if self.covariance is None:
            return np.maximum(mean / row_dots(unit @ self.thinness, unit), self.fewest)
        i, j = np.triu_indices(unit.shape[1])
        pairs = unit[:, i] * unit[:, j] * np.where(i == j, 1, 2)
        rounding = EPS * np.abs(self.covariance).max()
        return mean**2 / np.maximum(row_dots(pairs @ self.covariance, pairs), rounding)  # type: ignore[no-any-return]

    def joint(self, directions: Matrix, variance: Matrix) -> tuple[Matrix, float]:
        """The Wishart that matches the total variance (Tipton and Pustejovsky, 2015)."""
        count = len(directions)
        if count == 1:
            return super().joint(directions, variance)
        # Through a model's bread the directions are no longer orthonormal, as they must be here.
        root = np.linalg.cholesky(directions @ directions.T)
        inverse = np.linalg.inv(root)
        directions, variance = inverse @ directions, inverse @ variance @ inverse.T
        mean, spikes = directions @ self.mean @ directions.T, directions @ self.spikes.T
        values, vectors = np.linalg.eigh(mean + spikes @ spikes.T)
        whiten = vectors / np.sqrt(np.maximum(values, EPS * values[-1])) @ vectors.T
        standard, unbiased = whiten @ directions, whiten @ variance @ whiten / self.scale
        thinness = standard @ self.thinness @ standard.T
        df = self._wishart_df(standard, thinness.trace())
        if np.abs(thinness).sum(axis=1).max() > 1 / THIN_DF:
            # A direction that rests on a few rows would swamp a test of many whenever those rows
            # happen to agree. It is scaled to have the others' critical value.
            odds, axes = np.linalg.eigh(thinness)
            thin = self.of(axes.T @ standard)[1] < min(THIN_DF, df / 2)
            if thin.any() and not thin.all():
                df = self._wishart_df(axes.T[~thin] @ standard, odds[~thin].sum()) + thin.sum()
                own = 1 / np.clip(odds, 1 / df, 1)
                ratio = np.where(thin, stdtrit(own, 0.975) / stdtrit(df, 0.975), 1)
                widen = axes * ratio @ axes.T
                unbiased = widen @ unbiased @ widen
        return root @ unbiased @ root.T, df

    def _wishart_df(self, standard: Matrix, thinness: float) -> float:
        """For directions along which `mean` is the identity, and `thinness` has this trace."""
        count = len(standard)
        if self.covariance is None:
            df = count * (count + 1) / (1 + min(count, self.group_rows)) / thinness
            return float(max(df, self.fewest))
        place, metric = _triangle_places(len(self.mean)), standard.T @ standard
        total = (self.covariance[np.ix_(place, place)] * np.kron(metric, metric)).sum()
        return float(count * (count + 1) / (2 * max(total, EPS)))


def _triangle_places(size: int) -> Any:
    """For each entry of a symmetric matrix, row by row, its place in the upper triangle."""
    place, (i, j) = np.empty((size, size), int), np.triu_indices(size)
    place[i, j] = place[j, i] = np.arange(len(i))
    return place.ravel()


def jackknife_adjustment(
    model: Linearised,
    heavy: Sequence[tuple[Matrix, Vector | None]],
    light_leverage: float,
    *,
    light_bias: float = 1.0,
    scale: float = 1.0,
    spikes: Matrix | None = None,
) -> JackknifeAdjustment:
    """`heavy` holds whitened rows of Q, as group × row × column, and how often each group occurs.

    `light_bias` is the mean of the light groups' part of V, over the truth.
    """
    solution, result = model.solution, object.__new__(JackknifeAdjustment)
    groups = _Groups(
        heavy, light_leverage, light_bias, solution.r_inverse, model.bread, solution.columns != 0
    )
    vars(result).update(
        _groups=groups,
        scale=scale,
        group_rows=max((q.shape[1] for q, _ in heavy), default=1),
        spikes=np.zeros((0, solution.rank)) if spikes is None else spikes,
    )
    return result


@dataclass(frozen=True)
class _Groups:
    """Makes the fields of the same names in `JackknifeAdjustment`."""

    heavy: Sequence[tuple[Matrix, Vector | None]]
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
        return [Stack.of(q, 1, repeats) for q, repeats in self.heavy if len(q)]

    def _sum(self, middle: Callable[[Stack], Matrix]) -> Matrix:
        """Σ Q_gᵀ·middle·Q_g."""
        total = np.zeros((self.rank, self.rank))
        for stack in self.stacks:
            q, flat = stack.q[:, :, : self.rank], (stack.q.shape[0] * stack.q.shape[1], self.rank)
            right = batch_times(middle(stack) * stack.repeats[:, None, None], q)
            total += q.reshape(flat).T @ right.reshape(flat)
        return total

    @cached_property
    def light(self) -> Matrix:
        """The light groups' part of `mean`."""
        if not self.light_leverage:
            return np.zeros((self.rank, self.rank))
        heavy = self._sum(lambda stack: np.eye(stack.q.shape[1]))
        return (np.eye(self.rank) - heavy) * self.light_bias

    @cached_property
    def mean(self) -> Matrix:
        return self._sum(lambda stack: stack.scaling) + self.light

    @property
    def thinness(self) -> Matrix:
        def weighted(stack: Stack) -> Matrix:
            odds = np.clip(np.linalg.eigvalsh(stack.scaling)[:, -1] - 1, 0, 1)  # h/(1 − h)
            return stack.scaling * odds[:, None, None]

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
            light = row_dots(self.coefficients @ self.light, self.coefficients)
            first, second = first + light, second + light**2 * self.light_leverage
        return np.where(
            first > np.sqrt(EPS), first**2 / np.where(second > 0, second, np.nan), np.nan
        )

    @property
    def covariance(self) -> Matrix | None:
        """Cov(V_ij, V_lm) = Σ_gh P_il·P_jm + P_im·P_jl, with P_gg = T_g and P_gh = −T_g·T_h."""
        k, width = self.rank, self.stacks[0].q.shape[2] if self.stacks else self.rank
        if not self.stacks or k > EXACT_RANK or k * width > EXACT_CELLS:
            return None
        parts = [batch_times(s.q[:, :, :k].mT, batch_times(s.scaling, s.q)) for s in self.stacks]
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


def _products(stack: Matrix, repeats: Vector) -> Matrix:
    """Σ repeats·(P ⊗ P) over the matrices P of a stack."""
    count, rows, columns = stack.shape
    flat = stack.reshape(count, rows * columns)
    sums = (flat.T * repeats @ flat).reshape(rows, columns, rows, columns)
    return sums.swapaxes(1, 2).reshape(rows * rows, columns * columns)  # type: ignore[no-any-return]
