"""What ridge and lasso share: centred, scaled columns, and the way back to the user's units."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from olskit.design.sample import Moments, Sample
from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.extended import Extended, extend
from olskit.solve.regression import regressors
from olskit.solve.solution import Solution, unshift
from olskit.solve.wide import WideRows

# With this small a share of its variance outside a fold, a column is constant there.
CONSTANT_IN_FOLD = 1e-10


@dataclass(frozen=True)
class Standardised:
    """The penalised columns, and last the response: (column − mean)/scale."""

    sample: Sample
    columns: Indices
    intercept: bool
    mean: Vector  # in a block's shifted terms; with no intercept it undoes the shift
    scale: Vector
    total_weight: float

    @classmethod
    def of(cls, sample: Sample, data: Moments | WideRows, standardize: bool) -> "Standardised":
        at, intercept = penalised_columns(sample)
        if isinstance(data, WideRows):
            total = data.weight.sum()
            sums = data.weight @ data.values
            squares = data.weight @ np.square(data.values) if standardize else sums
        else:
            total, sums, squares = data.gram.hi[0, 0], data.gram.hi[0], data.gram.hi.diagonal()
        mean, scale = sums[at] / total, np.ones(len(at))
        if standardize:
            variance = squares[at] / total - mean**2
            varies = variance > 1e-14 * squares[at] / total
            scale[:-1] = np.sqrt(np.where(varies, variance, 1))[:-1]
        return cls(sample, at, intercept, mean if intercept else -sample.shift[at], scale, total)

    def gram(self, gram: Matrix, recentre: bool = False) -> Matrix:
        """Cross-products of the standardised columns. `recentre` uses these rows' own means."""
        mean = gram[0, self.columns] / gram[0, 0] if recentre and self.intercept else self.mean
        half = np.outer(mean, gram[0, self.columns] - mean * (gram[0, 0] / 2))
        centred = gram[np.ix_(self.columns, self.columns)] - half - half.T
        return centred / self.scale / self.scale[:, None]  # type: ignore[no-any-return]

    def response_squares(self, gram: Matrix) -> float:
        """The last entry of `gram(gram)`."""
        mean = self.mean[-1]
        return float(gram[-1, -1] - mean * (2 * gram[0, -1] - mean * gram[0, 0]))

    def rows(self, rows: WideRows) -> Matrix:
        """The standardised rows, times the roots of their weights."""
        values = rows.values.T[self.columns]
        values -= self.mean[:, None]
        if (self.scale != 1).any():
            values /= self.scale[:, None]
        if (rows.weight != 1).any():
            values *= np.sqrt(rows.weight)
        return values.T

    def to_block(self, vectors: Matrix) -> Matrix:
        """Combinations of the standardised columns (response last, or absent) as a block's."""
        result, count = np.zeros((len(self.sample.names), vectors.shape[1])), len(vectors)
        result[self.columns[:count]] = scaled = vectors / self.scale[:count, None]
        result[0] = -self.mean[:count] @ scaled
        return result

    def coefficients(self, slopes: Matrix) -> Matrix:
        """The user's coefficients for each column of standardised slopes."""
        residuals = self.to_block(np.vstack([-slopes, np.ones(slopes.shape[1])]))
        return 0.0 - unshift(residuals, self.sample.shift)[self.coefficient_columns]

    @property
    def coefficient_columns(self) -> Indices:
        return np.append(0, self.columns[:-1]) if self.intercept else self.columns[:-1]

    def spans(self, spread: Matrix) -> tuple[Extended, Matrix]:
        """A solution's basis and loadings. spread·spreadᵀ inverts the penalised cross-product."""
        columns, first = self.coefficient_columns, int(self.intercept)
        r_inverse = np.zeros((len(columns), first + spread.shape[1]))
        scaled = np.divide(spread, self.scale[:-1, None], r_inverse[first:, first:])
        basis = np.zeros((len(self.sample.names), r_inverse.shape[1]))
        basis[columns], basis[0, first:] = r_inverse, -self.mean[:-1] @ scaled
        if self.intercept:
            basis[0, 0] = self.total_weight**-0.5
            r_inverse[0] = basis[0] - self.sample.shift @ basis
        return extend(basis), r_inverse

    def solution(self, slopes: Vector, rss: float, route: str, directions: int = 0) -> Solution:
        """With `directions`, the caller must supply a basis that has so many slopes."""
        basis, r_inverse = self.spans(np.zeros((len(slopes), 0)))
        columns, rank = self.coefficient_columns, self.intercept + directions
        coef = self.coefficients(slopes[:, None])[:, 0]
        return Solution(
            names=tuple(self.sample.names[at] for at in columns.tolist()),
            columns=columns,
            residual=extend(self.to_block(np.append(-slopes, 1)[:, None])[:, 0].copy()),
            basis=basis,
            coef=coef,
            r_inverse=r_inverse,
            qty=np.zeros(rank),
            base=coef,
            constant=np.eye(1, rank)[0] if self.intercept else None,
            norms=np.full(len(columns), np.nan),
            rss=max(rss, 0.0),
            route=route,
            inflation=1.0,
            cancellation=1.0,
            aliased={},
            null=np.zeros((len(self.sample.names), 0)),
        )


def penalised_columns(sample: Sample) -> tuple[Indices, bool]:
    """Those of a block, and last the response; and whether there is an intercept."""
    columns = regressors(sample)
    intercept = columns[:1] == [0]
    if len(columns) == intercept:
        raise OlskitError("The formula has no terms, so there is nothing to penalise.")
    return np.array([*columns[intercept:], len(sample.names) - 1]), intercept


def is_given(alpha: Any) -> bool:
    """Whether `alpha` is one number, and so is not to be chosen."""
    return isinstance(alpha, int | float | np.number)


def alpha_choices(alpha: Any, rules: tuple[str, ...]) -> Vector | None:
    """The alphas given, largest first, or None if `alpha` names a rule for finding them."""
    if isinstance(alpha, str) and alpha in rules:
        return None
    if type(alpha) in (int, float) and 0 <= alpha < 1e300:
        return np.array([float(alpha)])
    values = np.atleast_1d(np.asarray(alpha, dtype=object))
    numbers = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    if not numbers or values.ndim != 1 or not len(values):
        names = " or ".join(f'"{rule}"' for rule in rules)
        raise OlskitError(f"alpha must be a number, a list of numbers, {names}, not {alpha!r}.")
    values = values.astype(np.float64)
    bad = values[~(np.isfinite(values) & (values >= 0))]
    if len(bad):
        raise OlskitError(f"alpha must be finite and not negative, but it is {bad[0]:g}.")
    return np.unique(values)[::-1]
