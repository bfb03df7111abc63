"""A bounded, seeded sample of the fit's rows, as arrays, and regressions on further columns of it.

It rides the first pass. Whatever needs rows side by side, such as a robust fit or a search of the
data's other columns, works on it, and so costs the same however large the data is.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from olskit.diagnostics.added_columns import SPANNED, added_test, orthonormal
from olskit.diagnostics.row_values import RowValues
from olskit.inference.wald import Test, f_test
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.hashing import uniform
from olskit.linalg.loops import add_rows
from olskit.linalg.products import row_dots

# Enough to see a column that explains 1% of the errors, or a clump of 1% of the rows.
ROWS = 5_000
# The search for a robust fit takes time as the cube of the columns, so wider rows are not kept.
ROBUST_COLUMNS = 50
# A regression on so few rows more than its columns says nothing.
FEWEST_DF = 4


@dataclass(frozen=True)
class Excerpt:
    """Each field has an entry, or a row, for each row drawn."""

    positions: Indices
    count: Vector  # its repeats, if the fit has `freq`
    root: Vector  # of its precision
    q: Matrix  # whitened, as `e` is
    e: Vector
    response: Vector  # as the formula writes it
    fitted: Vector  # for a GLM, the linear predictor
    levels: Indices  # of the largest absorbed factor
    numbers: Matrix  # the model's numeric variables, less their origins
    solved: Matrix  # the columns of the block that was solved, unless they are too many

    @classmethod
    def of(cls, rows: RowValues, numbers: Matrix, nobs: float) -> "Excerpt":
        """Each row is kept by a hash of its position, so chunks and backends make no difference."""
        raw, rate = rows.raw, min(ROWS / nobs, 1)
        chance = np.minimum(rate * rows.count, 1)
        at = np.flatnonzero(uniform(raw.positions()) < chance)
        narrow = rows.solved.width <= ROBUST_COLUMNS + 2 and len(at)
        return cls(
            raw.positions()[at],
            rows.count[at] * rate / chance[at],
            np.ones(len(at)) if rows.root is None else rows.root[at],
            rows.q[at],
            rows.e[at],
            raw.of(rows.diagnostics.design.response(raw.chunk))[at],
            rows.fitted[at],
            rows.levels[at],
            numbers[at],
            rows.solved[at].densified().dense if narrow else np.zeros((len(at), 0)),
        )

    def __add__(self, later: "Excerpt") -> "Excerpt":
        if not len(self) or not len(later):
            return self if len(self) else later
        names = [field.name for field in fields(self)]
        return Excerpt(*(np.concatenate([getattr(self, n), getattr(later, n)]) for n in names))

    def __getitem__(self, rows: Indices | Mask) -> "Excerpt":
        return Excerpt(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.e)

    def mean(self, values: Any) -> float:
        return float(self.count @ values / self.count.sum())

    @cached_property
    def weight(self) -> Vector:
        return np.asarray(self.count * self.root**2)


@dataclass(frozen=True)
class Added:
    """What further columns do to a regression. Moves and errors are in classical errors."""

    test: Test  # F, made smaller if the rows that bear on the columns are the noisy ones
    gain: float  # the share of the residual variance that they explain, beyond chance
    before: Vector  # each judged coefficient on these rows, less the fit's own
    after: Vector
    errors: Vector  # the larger of those before and after
    residuals: Vector

    def p(self, discount: float = 1.0) -> float:
        """With dependence that multiplies the variance of a mean by `discount`."""
        return f_test(self.test.statistic / discount, self.test.df, self.test.df_resid).p


@dataclass(frozen=True)
class Regressed:
    """The fit's own regression, on some rows of an excerpt."""

    rows: Matrix  # [Q, e], times √count
    root: Vector  # what a further column must be multiplied by
    levels: Indices | None  # the absorbed effects, which a further column must lose too
    directions: Matrix
    df: float

    @classmethod
    def of(cls, excerpt: Excerpt, directions: Matrix, absorbed: bool) -> "Regressed":
        rows = np.column_stack([excerpt.q, excerpt.e]) * np.sqrt(excerpt.count)[:, None]
        root, df = np.sqrt(excerpt.weight), excerpt.count.sum() - excerpt.q.shape[1]
        if not absorbed:
            return cls(rows, root, None, directions, df)
        levels = np.unique(excerpt.levels, return_inverse=True)[1]
        return cls(within(rows, root, levels), root, levels, directions, df - levels.max() - 1)

    @cached_property
    def gram(self) -> Matrix:
        return self.rows.T @ self.rows

    @cached_property
    def own(self) -> tuple[Vector, Vector, Vector]:
        return self._solved(self.rows, self.gram)

    def with_columns(self, columns: Matrix) -> Added | None:
        return self.with_weighted(columns * self.root[:, None])

    def with_weighted(self, columns: Matrix) -> Added | None:
        """None if the model spans the columns already."""
        floor = SPANNED * row_dots(columns.T, columns.T)
        if self.levels is not None:
            columns = within(columns, self.root, self.levels)
        basis = columns @ orthonormal(columns.T @ columns, floor, range(len(floor)))
        along = basis.T @ self.rows
        new = basis - self.rows[:, :-1] @ self._inverse @ along[:, :-1].T
        new = new @ orthonormal(new.T @ new, np.full(len(along), 1e-6), range(len(along)))
        rest = self.rows - basis @ along
        return self._added(rest, self.gram - along.T @ along, row_dots(new, new), new.shape[1])

    def with_groups(self, codes: Indices) -> Added | None:
        """With an effect for each group, which may be many."""
        rest, weights = within(self.rows, self.root, codes), self.root**2
        totals = np.bincount(codes, weights)
        gram = rest.T @ rest
        lost = np.count_nonzero(np.linalg.eigvalsh(gram[:-1, :-1]) < 1e-8 * self.gram[0, 0])
        return self._added(
            rest, gram, weights / totals[codes], int(np.count_nonzero(totals) - lost)
        )

    def differenced(self, rho: float, adjacent: Mask) -> "Regressed":
        """With AR(1) errors taken out. `adjacent` marks the rows that follow the one before."""
        return replace(self, rows=quasi_differences(self.rows, rho, adjacent))

    @cached_property
    def _inverse(self) -> Matrix:
        return self._inverted(self.gram)

    def _inverted(self, gram: Matrix) -> Matrix:
        """A direction that these rows do not determine gets an enormous variance."""
        ridge = 1e-11 * self.gram.diagonal()[:-1].max()
        return np.linalg.inv(gram[:-1, :-1] + ridge * np.eye(len(gram) - 1))

    def _solved(self, rows: Matrix, gram: Matrix) -> tuple[Vector, Vector, Vector]:
        """The judged coefficients, their variances for unit σ, and the residuals."""
        inverse = self._inverted(gram)
        effects, variances = inverse @ gram[:-1, -1], self.directions @ inverse
        residuals = rows[:, -1] - rows[:, :-1] @ effects
        return self.directions @ effects, row_dots(variances, self.directions), residuals

    def _added(self, rows: Matrix, gram: Matrix, leverage: Vector, rank: int) -> Added | None:
        if rank <= 0 or self.df - rank < FEWEST_DF:
            return None
        before, variances, old = self.own
        after, new_variances, new = self._solved(rows, gram)
        total, rss = float(old @ old), float(new @ new)
        if not total > 0:
            return None
        test = added_test(max(total - rss, 0), rank, total, self.df)
        uneven = max(leverage @ old**2 / leverage.sum() / (total / len(old)), 1)
        old_size, new_size = total / self.df, rss / (self.df - rank)
        errors = np.sqrt(np.maximum(variances * old_size, new_variances * new_size))
        test = f_test(test.statistic / uneven, rank, self.df - rank)
        return Added(test, float(1 - new_size / old_size), before, after, errors, new)


def group_sums(columns: Matrix, codes: Indices, scale: Vector) -> Matrix:
    sums = np.zeros((codes.max() + 1, columns.shape[1]))
    add_rows(sums, codes, np.asfortranarray(columns), scale)
    return sums


def within(columns: Matrix, root: Vector, codes: Indices) -> Matrix:
    """Columns that have been multiplied by `root`, less their groups' weighted means."""
    means = group_sums(columns, codes, root) / (np.bincount(codes, root**2) + 1e-300)[:, None]
    return columns - means[codes] * root[:, None]  # type: ignore[no-any-return]


def quasi_differences(columns: Matrix, rho: float, adjacent: Mask) -> Matrix:
    """Prais and Winsten's (1954) transform, begun again after each gap."""
    earlier = np.roll(columns, 1, axis=0)
    return np.where(adjacent[:, None], columns - rho * earlier, columns * np.sqrt(1 - rho**2))
