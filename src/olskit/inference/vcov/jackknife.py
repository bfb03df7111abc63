"""The bias and degrees of freedom of the jackknife, for any contrast (B. E. Hansen, 2025).

They depend on the regressors alone, through T_g = Q_gᵀ(I − H_g)⁻¹Q_g for each row or cluster g.
Only sums over the groups are kept, so that a saved model has them and holds no rows. *Heavy* groups
are counted one by one. The *light* rest count as if each had their mean leverage.

In a wide model the heavy rows span few of Q's directions, and all the others are alike. The sums
are then kept over that span alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import qr, solve_triangular

from olskit.inference.adjustment import Adjustment, Joint
from olskit.inference.linearised import Linearised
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
SHARP = 10.0  # with a larger tr T_g, a group's products with itself would swamp those with others
THIN_DF = 6.0  # with fewer, a variance estimate is too often near zero for Hotelling's T²
UNLIKE = 3.0  # a thin direction has at most a third of the df of the firmest
SPARE_DF = 0.25  # for each constraint: with fewer left over, Hotelling's T² seldom rejects
# Figures this close are equal but for rounding, as 1/`THIN_DF` and the odds of 7 rows' mean are.
TIED = 1e-8
WIDE_RANK = 200  # with fewer columns, finding the span costs more than it saves
PARALLEL = 1 - 1e-12  # the squared cosine at which a contrast is a coefficient

#: Whitened rows of Q, as group × row × column; how often each group occurs; any further columns.
Heavy = tuple[Matrix, Vector | None] | tuple[Matrix, Vector | None, CodedEffects | None]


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
    #: Orthonormal rows, over which `mean` and `thinness` are given. None stands for the identity.
    span: Matrix | None = field(default_factory=lambda: None)
    #: What `mean` and `thinness` are in each direction outside the span.
    outside: tuple[float, float] = field(default_factory=lambda: (0.0, 0.0))

    if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

        def __getattr__(self, name):
            """A field is worked out when first asked for, since many fits never need it."""
            if name not in self.__dataclass_fields__:
                raise AttributeError(name)
            with serial_blas():
                vars(self)[name] = getattr(self._groups, name)
            return vars(self)[name]

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def of(self, contrasts: Matrix) -> tuple[Vector, Vector]:
        lengths = np.sqrt(row_dots(contrasts, contrasts))
        unit = contrasts / np.where(lengths > 0, lengths, 1)[:, None]
        mean, df = _diagonal(unit, self.span, self.mean, self.outside[0]), self._matching_df(unit)
        if (other := np.isnan(df) & (mean > 0)).any():
            df[other] = self._df(unit[other], mean[other])
        mean += ((unit @ self.spikes.T) ** 2).sum(axis=1)
        return np.sqrt(np.where(mean > 0, self.scale * mean, 1)), np.fmax(df, 1)

    def _matching_df(self, unit: Matrix) -> Vector:
        """That of the coefficient to which each contrast is parallel, or else NaN."""
        df, left = np.full(len(unit), np.nan), np.arange(len(unit))
        if unit.shape == self.coefficients.shape:  # most likely the coefficients, in order
            same = row_dots(unit, self.coefficients) ** 2 > PARALLEL
            df[same], left = self.coef_df[same], left[~same]
        if len(left) and self.coefficients.size:
            rows, matches = np.nonzero(product(unit[left], self.coefficients.T) ** 2 > PARALLEL)
            df[left[rows]] = self.coef_df[matches]
        return df

    def _df(self, unit: Matrix, mean: Vector) -> Vector:
        """Exact for a narrow model. For a wide one, the better of two cautious figures."""
        if self.covariance is None:
            thinness = _diagonal(unit, self.span, self.thinness, self.outside[1])
            return np.maximum(mean / thinness, self.fewest)
        i, j = np.triu_indices(unit.shape[1])
        pairs = unit[:, i] * unit[:, j] * np.where(i == j, 1, 2)
        rounding = EPS * np.abs(self.covariance).max()
        return mean**2 / np.maximum(row_dots(pairs @ self.covariance, pairs), rounding)  # type: ignore[no-any-return]

    def joint(self, directions: Matrix, values: Matrix, orthonormal: bool) -> Joint:
        """The Wishart that matches the total variance (Tipton and Pustejovsky, 2015)."""
        count = len(directions)
        if count == 1:
            return super().joint(directions, values, orthonormal)
        if orthonormal:
            return self._orthonormal_joint(directions, values)
        # Through a model's bread the directions are no longer orthonormal, as they must be here.
        root = np.linalg.cholesky(product(directions, directions.T, symmetric=True))
        directions, values = (
            solve_triangular(root, each, lower=True, check_finite=False)
            for each in (directions, values)
        )
        return self._orthonormal_joint(directions, values).mapped(root)

    def _orthonormal_joint(self, directions: Matrix, values: Matrix) -> Joint:
        """Only the combinations that reach the span, or the values, need be told apart."""
        along = directions if self.span is None else product(directions, self.span.T)
        if self.span is None or len(directions) <= len(self.span) + values.shape[1]:
            return self._corrected(directions, along, values, 0)
        mix, parts = _tall_qr(np.hstack([along, values]))
        along, values = np.hsplit(parts, [len(self.span)])
        others = len(mix) - len(parts)
        return self._corrected(product(mix.T, directions), along, values, others).mapped(mix)

    def _corrected(self, directions: Matrix, along: Matrix, values: Matrix, others: int) -> Joint:
        """`along` is `directions` over the span. So many `others` lie wholly outside it."""

        def between(inside: Matrix, outside: float) -> Matrix:
            excess = inside - outside * np.eye(len(inside))
            return along @ excess @ along.T + outside * np.eye(len(along))

        spikes = directions @ self.spikes.T
        sizes, vectors = np.linalg.eigh(between(self.mean, self.outside[0]) + spikes @ spikes.T)
        roots = np.sqrt(np.maximum(sizes, EPS * sizes[-1]))
        whiten = vectors / roots @ vectors.T
        colour = vectors * (roots * np.sqrt(self.scale))
        thinness = whiten @ between(self.thinness, self.outside[1]) @ whiten
        other_odds = self.outside[1] / self.outside[0] if others else 0.0
        count = len(directions) + others
        df = self._wishart_df(whiten, directions, count, thinness.trace() + others * other_odds)
        values = colour @ (vectors.T @ values)
        if np.abs(thinness).sum(axis=1).max() <= 1 / THIN_DF:
            return Joint.firm(values, df)
        odds, axes = np.linalg.eigh(thinness)
        thin = odds > self._most_firm_odds(other_odds if others else odds[0], df, count)
        if not thin.any():
            return Joint.firm(values, df)

        def df_of(chosen: Mask, beyond: int) -> float:
            size, total = int(chosen.sum()) + beyond, odds[chosen].sum() + beyond * other_odds
            mix = axes.T[chosen] @ whiten
            return self._wishart_df(mix, directions, size, total) if size else np.inf

        own = 1 / odds[thin]
        if self.group_rows > 1:  # the same few clusters may bear all the thin directions
            own = np.minimum(own, df_of(thin, 0) - len(own) + 1)
        columns = colour @ (vectors.T @ axes[:, thin])
        return Joint(values, df_of(~thin, others), columns, np.maximum(own, 1))

    def _most_firm_odds(self, least_odds: float, df: float, count: int) -> float:
        """Directions that are alike stay in Hotelling's test, while it has the df for any power."""
        powerless = self.group_rows == 1 and df - count + 1 < count * SPARE_DF
        return max(1 / THIN_DF, 0 if powerless else UNLIKE * least_odds) + TIED

    def _wishart_df(self, mix: Matrix, directions: Matrix, count: int, thinness: float) -> float:
        """For `count` directions, along which `mean` is the identity and `thinness` has this trace.

        In a narrow model they are all among mix·directions.
        """
        if self.covariance is None:
            df = count * (count + 1) / (1 + min(count, self.group_rows)) / thinness
            return float(max(df, self.fewest))
        standard = mix @ directions
        place, metric = _triangle_places(len(self.mean)), standard.T @ standard
        total = (self.covariance[np.ix_(place, place)] * np.kron(metric, metric)).sum()
        return float(count * (count + 1) / (2 * max(total, EPS)))


def _diagonal(rows: Matrix, span: Matrix | None, inside: Matrix, outside: float) -> Vector:
    """That of rows·M·rowsᵀ, where M is `inside` over the span, and `outside`·I beyond it."""
    if span is None:
        return quadratic_forms(rows, inside)
    along = product(rows, span.T)
    beyond = row_dots(rows, rows) - row_dots(along, along)
    return quadratic_forms(along, inside) + outside * beyond  # type: ignore[no-any-return]


def _tall_qr(matrix: Matrix) -> tuple[Matrix, Matrix]:
    with serial_blas():  # its steps are short, and threads would mostly wait for one another
        return qr(matrix, mode="economic", check_finite=False)  # type: ignore[no-any-return]


def _triangle_places(size: int) -> Any:
    """For each entry of a symmetric matrix, row by row, its place in the upper triangle."""
    place, (i, j) = np.empty((size, size), int), np.triu_indices(size)
    place[i, j] = place[j, i] = np.arange(len(i))
    return place.ravel()


def jackknife_adjustment(
    model: Linearised,
    heavy: Sequence[Heavy],
    light_leverage: float,
    *,
    light_bias: float = 1.0,
    scale: float = 1.0,
    spikes: Matrix | None = None,
) -> JackknifeAdjustment:
    """`light_bias` is the mean of the light groups' part of V, over the truth."""
    solution, result = model.solution, object.__new__(JackknifeAdjustment)
    groups = _Groups(
        heavy, light_leverage, light_bias, solution.r_inverse, model.bread, solution.columns != 0
    )
    vars(result).update(
        _groups=groups,
        scale=scale,
        group_rows=max((q.shape[1] for q, *_ in heavy), default=1),
        spikes=np.zeros((0, solution.rank)) if spikes is None else spikes,
    )
    return result


@dataclass(frozen=True)
class _Groups:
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
        basis, triangle = _tall_qr(rows.T)
        return product(np.linalg.eigh(triangle @ triangle.T)[1].T, basis.T)

    @property
    def outside(self) -> tuple[float, float]:
        bias = 0.0 if self.span is None else self.light_bias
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

        return sum(parallel_map(of, self._over_span), np.zeros((size, size)))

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
        bias = self.light_bias if self.light_leverage else 0.0
        excess = self._sum(lambda stack: stack.scaling - bias * np.eye(stack.q.shape[1]))
        return excess + bias * np.eye(len(excess))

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
            light = _diagonal(self.coefficients, self.span, self.mean, self.light_bias) - first
            first, second = first + light, second + light**2 * self.light_leverage
        return np.where(
            first > np.sqrt(EPS), first**2 / np.where(second > 0, second, np.nan), np.nan
        )

    @property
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
