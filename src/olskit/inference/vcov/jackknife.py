"""The bias and degrees of freedom of the jackknife, for any contrast (B. E. Hansen, 2025).

They depend on the regressors alone, through T_g = Q_gᵀ(I − H_g)⁻¹Q_g for each row or cluster g.
Only sums over the groups are kept, so that a saved model has them and holds no rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import solve_triangular

from olskit.inference.adjustment import Adjustment, Joint
from olskit.inference.linearised import Linearised
from olskit.inference.vcov.jackknife_sums import GroupSums, Heavy, diagonal_over_span, tall_qr
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.blas import serial_blas
from olskit.linalg.extended import EPS
from olskit.linalg.products import row_dots
from olskit.linalg.tiles import product

# With fewer df, a variance is too often near zero for Hotelling's T² of many directions, or of few.
THIN_DF, THINNEST_DF = 10.0, 2.5
PAIRED = 2.5  # a thin direction leaves some coefficient fewer than this many times its own df
UNLIKE = 1.4  # directions whose df differ by this factor are no one Wishart matrix
SPARE_DF = 0.25  # for each constraint: with fewer left over, Hotelling's T² seldom rejects
# Figures this close are equal but for rounding, as `THIN_DF` and the df of 11 rows' mean are.
TIED = 1e-8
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
    thinness: Matrix  # Σ T_g², capped at T_g for each group. Over `mean`, it bounds 1/df.
    covariance: (
        Matrix | None
    )  # of the upper triangle of V, halved. None if wide, or if all is light.
    #: The least `coef_df` of the slopes. The intercept is left out, since it depends on the origin.
    fewest: float = field(default_factory=float)
    #: Orthonormal rows, over which `mean` and `thinness` are given. None stands for the identity.
    span: Matrix | None = field(default_factory=lambda: None)
    #: What `mean` and `thinness` are in a direction that only light groups bear, as outside it.
    outside: tuple[float, float] = field(default_factory=lambda: (0.0, 0.0))
    #: In a wider model of clusters, the upper triangles of some S with Σ S ⊗ S = Σ T_g ⊗ T_g.
    triangles: Matrix | None = field(default_factory=lambda: None)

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
        mean, df = (
            diagonal_over_span(unit, self.span, self.mean, self.outside[0]),
            self._matching_df(unit),
        )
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
            thinness = diagonal_over_span(unit, self.span, self.thinness, self.outside[1])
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
        mix, parts = tall_qr(np.hstack([along, values]))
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
        own, spare = 1 / np.maximum(odds, EPS), df - count + 1 >= count * SPARE_DF
        if spare or self.group_rows == 1:  # the odds give only a lower bound
            own = np.maximum(own, self.fewest / PAIRED)
        thin = own < self._least_firm_df(other_odds if others else odds[0], odds[-1], spare, count)
        if not thin.any():
            return Joint.firm(values, df)

        def df_of(chosen: Mask, beyond: int) -> float:
            size, total = int(chosen.sum()) + beyond, odds[chosen].sum() + beyond * other_odds
            mix = axes.T[chosen] @ whiten
            return self._wishart_df(mix, directions, size, total) if size else np.inf

        own = own[thin]
        if self.group_rows > 1:  # the same few clusters may bear all the thin directions
            own = np.minimum(own, df_of(thin, 0) - len(own) + 1)
        columns = colour @ (vectors.T @ axes[:, thin])
        return Joint(values, df_of(~thin, others), columns, np.maximum(own, 1))

    def _least_firm_df(self, least_odds: float, most_odds: float, spare: bool, count: int) -> float:
        """Hotelling's test copes with few directions, and with many alike if it has df to `spare`.

        The light groups' directions are not known one by one, so they count as firm.
        """
        light_odds = self.outside[1] / (self.outside[0] or 1)
        if self.group_rows > 1:
            light_odds = max(light_odds, least_odds)
        elif most_odds < UNLIKE * least_odds and spare:
            return 0.0
        limit = float(np.clip(count - 2, THINNEST_DF, THIN_DF))
        return min(limit, 1 / max(UNLIKE * light_odds, EPS)) - TIED

    def _wishart_df(self, mix: Matrix, directions: Matrix, count: int, thinness: float) -> float:
        """For `count` directions, along which `mean` is the identity and `thinness` has this trace.

        Without a `span` they are all among mix·directions. The total variance is each group's
        (tr T)² + tr T², and the terms between groups, which add about the odds h/(1 − h) to it.
        """
        if self.triangles is not None:
            standard, size = mix @ directions, len(self.mean)
            own = standard @ self.triangles[:, _triangle_places(size)].reshape(-1, size, size)
            own = own @ standard.T
            total = (np.trace(own, axis1=1, axis2=2) ** 2).sum() + (own**2).sum()
            return float(count * (count + 1) / max(total * (1 + thinness / count), EPS))
        if self.covariance is None:
            df = count * (count + 1) / (1 + min(count, self.group_rows)) / thinness
            return float(max(df, self.fewest))
        standard = mix @ directions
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
    heavy: Sequence[Heavy],
    light_leverage: float,
    *,
    light_bias: float = 1.0,
    scale: float = 1.0,
    spikes: Matrix | None = None,
) -> JackknifeAdjustment:
    """`light_bias` is the mean of the light groups' part of V, over the truth."""
    solution, result = model.solution, object.__new__(JackknifeAdjustment)
    groups = GroupSums(
        heavy, light_leverage, light_bias, solution.r_inverse, model.bread, solution.columns != 0
    )
    vars(result).update(
        _groups=groups,
        scale=scale,
        group_rows=max((q.shape[1] for q, *_ in heavy), default=1),
        spikes=np.zeros((0, solution.rank)) if spikes is None else spikes,
    )
    return result
