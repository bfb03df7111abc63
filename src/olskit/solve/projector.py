"""A block's residuals, orthonormal regressors and leverage, as carefully as the fit requires."""

from dataclasses import dataclass, replace

import numpy as np

from olskit.design.block import Block
from olskit.linalg import extended
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.extended import Extended
from olskit.linalg.products import empty_columns, row_dots
from olskit.linalg.tiles import product, sandwich
from olskit.solve.solution import Solution

# A meat built from the columns as they are loses log10(inflation) digits, and one built from
# Q = Z·basis half as many. These keep about 10.
DIRECT_INFLATION = 1e6
PLAIN_INFLATION = 1e11
PLAIN_CANCELLATION = 1e5
# With more columns than this, and far more than Q has, a matrix over the columns is too large.
WIDE_COLUMNS = 1_000


@dataclass(frozen=True)
class Projector:
    both: Extended  # the basis, and last the residual vector
    exact: bool  # blocks must carry their low parts, and products be taken in double-double
    direct: bool  # meats may be summed over the columns of Z, and mapped to Q afterwards
    bread: Matrix | None = None  # basis·basisᵀ, which is quicker on a block that has codes

    @classmethod
    def of(cls, solution: Solution, with_bread: bool = False) -> "Projector":
        basis, residual = solution.basis, solution.residual
        both = Extended(*np.empty((2, len(residual.hi), solution.rank + 1)))
        both[:, :-1], both[:, -1] = basis, residual
        exact = cls.needs_exact(solution)
        wide = len(residual.hi) > max(2 * solution.rank, WIDE_COLUMNS)
        direct = not exact and not wide and solution.inflation <= DIRECT_INFLATION
        bread = product(basis.hi, basis.hi.T, symmetric=True) if direct and with_bread else None
        return cls(both, exact, direct, bread)

    @classmethod
    def of_residuals(cls, solution: Solution) -> "Projector":
        """With no basis, which takes a copy of k² numbers."""
        return cls(solution.residual[:, None], cls.needs_exact(solution), direct=False)

    @staticmethod
    def needs_exact(solution: Solution) -> bool:
        return solution.inflation > PLAIN_INFLATION or solution.cancellation > PLAIN_CANCELLATION

    def residuals(self, block: Block) -> Vector:
        if self.exact:
            return block.exact_times(self.both[:, -1:])[:, 0]
        return block.times(np.ascontiguousarray(self.both.hi[:, -1]))

    def rotated(self, block: Block) -> Matrix:
        """[Q, e], unweighted."""
        return block.exact_times(self.both) if self.exact else block.times(self.both.hi)

    def along(self, block: Block, direction: Vector) -> Vector:
        """Q·direction, unweighted."""
        if self.exact:
            return self.rotated(block)[:, :-1] @ direction
        return block.times(self.both.hi[:, :-1] @ direction)

    def regressors(self, block: Block) -> tuple[Block, Vector]:
        """The columns to sum a meat over, and the residuals."""
        if self.direct:
            return block, self.residuals(block)
        rows = self.rotated(block)
        return block.holding(rows[:, :-1]), rows[:, -1]

    def columns(self, block: Block) -> Block:
        """Those of `regressors`, without the residuals."""
        return block if self.direct else self.regressors(block)[0]

    def to_basis(self, meat: Matrix) -> Matrix:
        """A meat over the columns of `regressors`, as one over Q."""
        return sandwich(self.both.hi[:, :-1].T, meat) if self.direct else meat

    def sums_to_basis(self, sums: Vector) -> Vector:
        """Sums of the columns of `regressors`, as those of Q."""
        return sums @ self.both.hi[:, :-1] if self.direct else sums

    def moved(self, step: Vector) -> "Projector":
        """With Q·step added to the fit, and so taken from the residuals."""
        both = self.both.copy()
        if self.exact:
            both[:, -1] = both[:, -1] + extended.matmul(both[:, :-1], -step[:, None])[:, 0]
        else:
            both.hi[:, -1] -= both.hi[:, :-1] @ step
        return replace(self, both=both)

    def with_residuals(self, block: Block, residuals: Vector) -> Block:
        """The block, with the response that would leave this fit these residuals."""
        dense, low = empty_columns(*block.dense.shape), block.low
        dense[:, :-1], dense[:, -1] = block.dense[:, :-1], 0
        if low is not None:
            low = low.copy(order="K")
            low[:, -1] = 0
        block = replace(block, cells=dense, low=low)
        dense[:, -1] = residuals - self.residuals(block)
        return block

    def leverage_and_residuals(self, block: Block) -> tuple[Vector, Vector]:
        """Both by one product, for a fit that is not `exact`."""
        spread, residuals = block.squares_and_last(self.both.hi)
        return spread if block.precision is None else spread * block.precision, residuals

    def leverage(self, block: Block, q: Matrix | None = None) -> Vector:
        """hᵢ = wᵢ·qᵢᵀqᵢ. With `freq`, it is that of one of the repeats."""
        if q is None and self.bread is not None and block.parts:
            spread = block.quadratic(self.bread)
        else:
            q = self.rotated(block)[:, :-1] if q is None else q
            spread = row_dots(q, q)
        return spread if block.precision is None else spread * block.precision
