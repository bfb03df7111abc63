"""The sandwich that all covariances share.

In the orthonormal basis Q the bread is the identity, so a covariance is its meat alone.
With b = R⁻¹Qᵀy, a combination cᵀb has the variance aᵀ·meat·a, where aᵀ = cᵀR⁻¹. The methods take
such rows as `r_inverse`.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, qr

from olskit.inference.adjustment import Adjustment
from olskit.inference.ties import Ties
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.products import row_dots
from olskit.linalg.tiles import product, quadratic_forms, sandwich

AUTO = "auto"
# The share of a contrast, in squares, that may lie along a direction of unknown variance.
UNDEFINED_SHARE = 1e-12


@dataclass(frozen=True)
class Covariance:
    kind: str
    label: str
    meat: Matrix  # a vector stands for a diagonal matrix
    df: float  # for t and F
    coef_df: Vector | None = None  # when each coefficient has its own
    unknown: Matrix | None = None  # Σvvᵀ over the directions v whose variance cannot be estimated
    why_unknown: str = ""
    clusters: tuple[int, ...] = ()  # or periods: the meat's rank is below the least of them
    lags: int | None = None
    correction: float = 1.0  # the small-sample factor that `meat` includes
    floor: float = 0.0  # a variance below this, for each unit of aᵀa, is only rounding
    #: Rows u that each add uuᵀ to the meat, kept apart since they would swamp its digits.
    spikes: Matrix | None = None
    automatic: bool = False  # whether it was chosen by default. `kind` is then what was chosen.
    #: One for each way of clustering, of which the most cautious counts. Without any, `df` does.
    adjustments: tuple[Adjustment, ...] = ()
    inverse_bread: Matrix | None = None  # takes a contrast to the scores, which adjustments see
    #: The meat of each way of clustering alone. A variance is at least what these give.
    one_way: tuple[Matrix, ...] = ()
    ties: Ties | None = None  # if the default's meat is nearly singular

    @property
    def name(self) -> str:
        """What to ask for, to get this covariance again."""
        return AUTO if self.automatic else self.kind

    def reference(self, r_inverse: Matrix) -> tuple[Vector, Vector]:
        """Each contrast's bias and degrees of freedom: bias·estimate/se is t with that many."""
        if not self.adjustments:
            return np.ones(len(r_inverse)), np.full(len(r_inverse), self.fewest_df())
        contrasts = self.on_scores(r_inverse)
        bias, df = np.min([each.of(contrasts) for each in self.adjustments], axis=0)
        return bias, np.minimum(df, self.df)

    def coefficient_reference(self, r_inverse: Matrix) -> tuple[Vector, Vector]:
        """As `reference`, for the coefficients themselves, whose own df CR2 has kept."""
        bias, df = self.reference(r_inverse)
        return bias, df if self.adjustments or self.coef_df is None else self.coef_df

    def fewest_df(self, involved: Mask | slice = slice(None)) -> float:
        """Without adjustments: `df`, or under CR2 the least of the coefficients involved."""
        if self.coef_df is None:
            return float(self.df)
        return float(np.fmin.reduce(self.coef_df[involved], initial=self.df))

    def on_scores(self, r_inverse: Matrix) -> Matrix:
        return r_inverse if self.inverse_bread is None else product(r_inverse, self.inverse_bread)

    def between(self, inverse_bread: Matrix) -> "Covariance":
        """B⁻¹·meat·B⁻¹, for a model whose bread in Q is not the identity."""
        unknown = None if self.unknown is None else sandwich(inverse_bread, self.unknown)
        spikes = None if self.spikes is None else self.spikes @ inverse_bread
        meat, *one_way = (sandwich(inverse_bread, m) for m in (self.meat, *self.one_way))
        result = replace(self, meat=meat, unknown=unknown, spikes=spikes, one_way=tuple(one_way))
        return replace(result, inverse_bread=inverse_bread) if self.adjustments else result

    def joint_variance(self, r_inverse: Matrix) -> Matrix:
        """As the meat gives it, with no regard to `one_way` or to what is unknown."""
        if self.meat.ndim == 1:
            scaled = r_inverse * np.sqrt(self.meat)
            return product(scaled, scaled.T, symmetric=True)
        result = sandwich(r_inverse, self.meat)
        if self.spikes is not None:
            along = r_inverse @ self.spikes.T
            result += along @ along.T
        return result

    def _plain_variances(self, r_inverse: Matrix) -> Vector:
        """The diagonal of `joint_variance`."""
        if self.meat.ndim == 1:
            return row_dots(r_inverse * self.meat, r_inverse)
        result = quadratic_forms(r_inverse, self.meat)
        if self.spikes is not None:
            result += ((r_inverse @ self.spikes.T) ** 2).sum(axis=1)
        return result

    def variances(self, r_inverse: Matrix) -> Vector:
        """NaN where the variance is unknown, is only rounding, or (two-way) is negative."""
        variances = self._plain_variances(r_inverse)
        for meat in self.one_way:
            variances = np.maximum(variances, quadratic_forms(r_inverse, meat))
        floor = self.floor * row_dots(r_inverse, r_inverse) if self.floor else 0
        variances[variances < floor] = np.nan
        if self.unknown is not None:
            variances[self.undefined(r_inverse)] = np.nan
        return variances

    def undefined(self, r_inverse: Matrix) -> Mask:
        if self.unknown is None:
            return np.zeros(len(r_inverse), bool)
        along = quadratic_forms(r_inverse, self.unknown)
        return along > UNDEFINED_SHARE * row_dots(r_inverse, r_inverse)

    def why_undefined(self, r_inverse: Matrix) -> list[tuple[Mask, str]]:
        """Each cause of a NaN among `variances`, with the rows of `r_inverse` that it explains."""
        lost, unknown = np.isnan(self.variances(r_inverse)), self.undefined(r_inverse)
        plain = self._plain_variances(r_inverse)
        negative = lost & ~unknown & (plain < -self.floor * row_dots(r_inverse, r_inverse))
        cancelled = lost & ~unknown & ~negative
        causes = [
            (unknown, self.why_unknown + ". Try classical errors" * (not self.clusters)),
            (negative, "its two-way variance is negative. Cluster one way, by the coarser column"),
            (cancelled, "the residuals that would measure it cancel, since dummies fit them"),
        ]
        return [(rows, why) for rows, why in causes if rows.any()]

    def known_part(self, directions: Matrix) -> Matrix:
        """Orthonormal combinations of orthonormal `directions`: all those with a known variance."""
        if self.unknown is None:
            return np.eye(len(directions))
        # Few directions are unknown, so a pivoted factor finds them far sooner than eigenvectors.
        shares = sandwich(directions, self.unknown)
        if shares.diagonal().max(initial=0) <= UNDEFINED_SHARE:
            return np.eye(len(directions))
        root, order, rank, _ = lapack.dpstrf(shares.T, UNDEFINED_SHARE, overwrite_a=1)
        spanning = np.triu(root[:rank])[:, np.argsort(order)]
        return qr(spanning.T, check_finite=False)[0][:, rank:].T  # type: ignore[no-any-return]

    def matrix(self, r_inverse: Matrix) -> Matrix:
        matrix = self.joint_variance(r_inverse)
        if self.one_way:
            np.fill_diagonal(matrix, self.variances(r_inverse))
        return matrix


def positive_part(matrix: Matrix) -> Matrix:
    """With its negative eigenvalues set to zero."""
    values, vectors = np.linalg.eigh(matrix)
    root = vectors * np.sqrt(np.maximum(values, 0))
    return root @ root.T  # type: ignore[no-any-return]
