"""A solved least-squares problem, in the coordinates of a block and in the user's own."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from olskit.linalg import extended
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.extended import Extended

# A part of a dependency this small, beside the largest, is rounding.
NEGLIGIBLE_SHARE = 1e-7


@dataclass(frozen=True)
class Solution:
    """With Z a block, the residuals are Z·`residual` and Q = Z·`basis` is orthonormal.

    Inference is done on Q, which is perfectly conditioned, and mapped back last: the coefficients
    are `base` + `r_inverse`·`qty`, and their covariance is `r_inverse`·Cov(`qty`)·`r_inverse`ᵀ.
    """

    names: tuple[str, ...]
    columns: Indices  # of a block, one for each coefficient
    residual: Extended
    basis: Extended
    coef: Vector  # zero where aliased
    r_inverse: Matrix
    qty: Vector  # QᵀWy
    base: Vector
    constant: Vector | None  # the unit vector, in Q's coordinates, of a constant that X spans
    norms: Vector  # of each column of X
    rss: float
    route: str
    inflation: float  # about the squared condition number of the shifted, scaled columns
    cancellation: float  # the size of the fitted terms over that of the residuals
    aliased: dict[str, str]
    null: Matrix  # one combination of a block's columns that vanishes, for each aliased column
    minimum_norm: bool = False
    notes: tuple[str, ...] = ()

    def deferring(self, spans: Callable[[], tuple[Extended, Matrix]]) -> "Solution":
        """This solution, with a `basis` and `r_inverse` that are made when first asked for."""
        result = copy(self)
        del vars(result)["basis"], vars(result)["r_inverse"]
        vars(result)["_spans"] = spans
        return result

    if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

        def __getattr__(self, name):
            if name not in ("basis", "r_inverse"):
                raise AttributeError(name)
            vars(self)["basis"], vars(self)["r_inverse"] = self._spans()
            return vars(self)[name]

    def __getstate__(self) -> dict[str, Any]:
        """The fields alone, since what would make them holds rows of the data."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def rank(self) -> int:
        return len(self.qty)

    @property
    def estimated(self) -> Mask:
        """Which coefficients have a value."""
        if self.minimum_norm or not self.aliased:
            return np.ones(len(self.names), bool)
        return np.array([name not in self.aliased for name in self.names])

    @property
    def explained(self) -> float:
        """The sum of squares that X explains, about the mean if it spans a constant."""
        qty = self.qty
        if self.constant is not None:
            qty = qty - self.constant * (self.constant @ qty)
        return float(qty @ qty)

    def null_space(self, shift: Vector) -> Matrix:
        """The changes to the coefficients that leave the fit as it is."""
        return unshift(self.null, shift)[self.columns]

    def in_order(self, order: Indices) -> "Solution":
        """The same solution, with its coefficients listed in another order."""
        names, lost = tuple(self.names[at] for at in order), list(self.aliased)
        aliased = {name: self.aliased[name] for name in names if name in self.aliased}
        return replace(
            self,
            names=names,
            columns=self.columns[order],
            coef=self.coef[order],
            r_inverse=self.r_inverse[order],
            base=self.base[order],
            norms=self.norms[order],
            aliased=aliased,
            null=self.null[:, [lost.index(name) for name in aliased]],
        )

    def with_intercept_at(self, position: int, name: str, value: float) -> "Solution":
        """Report the intercept as the coefficient of a column of X that holds `value`."""
        order = np.insert(np.arange(1, len(self.names)), position, 0)
        scale = np.where(order == 0, 1 / value, 1)
        return replace(
            self,
            names=tuple(self.names[at] if at else name for at in order),
            columns=self.columns[order],
            coef=self.coef[order] * scale,
            r_inverse=self.r_inverse[order] * scale[:, None],
            base=self.base[order] * scale,
            norms=self.norms[order] / np.abs(scale),
        )


def unshift(vectors: Extended | Matrix, shift: Vector) -> Matrix:
    """Combinations of shifted columns as combinations of the originals: the constant changes."""
    if isinstance(vectors, Extended):
        result = vectors.hi.copy()
        result[0] = (vectors[0] - weighted_sum(shift, vectors)).hi
    else:
        result = vectors.copy()
        result[0] -= shift @ vectors
    return result


def weighted_sum(weights: Extended | Vector, vectors: Extended | Matrix) -> Extended:
    """weights @ vectors in double-double."""
    products = extended.extend(vectors) * weights[:, None]
    return extended.sums(products, lambda rows: rows.sum(axis=0), extended.ALL_SLICES)


def describe_dependency(names: tuple[str, ...], null: Vector, sizes: Vector, column: int) -> str:
    """'total = x + b', from a combination of the columns that vanishes."""
    shares = np.abs(null) * sizes
    involved = np.flatnonzero(shares > NEGLIGIBLE_SHARE * sizes[column])
    involved = np.roll(involved, -1) if 0 in involved[:1] else involved
    involved = involved[involved != column]
    words = []
    for at in involved[:8]:
        size = f"{abs(null[at]):.6g}"
        word = size if at == 0 else names[at] if size == "1" else f"{size}*{names[at]}"
        words.append(("- " if null[at] > 0 else "+ ") + word)
    if len(involved) > 8:
        words.append(f"… ({len(involved) - 8:,} more)")
    right = " ".join(words).removeprefix("+ ")
    return f"{names[column]} = {'-' + right[2:] if right.startswith('- ') else right or 0}"
