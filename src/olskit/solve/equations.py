"""The normal equations of some columns of a block, and the way from their factor to a solution."""

import numpy as np

from olskit.design.sample import Sample
from olskit.linalg import extended
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.extended import EPS, Extended, extend
from olskit.linalg.orthogonal import Orthogonal, refine
from olskit.solve.solution import Solution, describe_dependency, unshift, weighted_sum


class Equations:
    """The chosen columns, response last. With no intercept, their shifts are put back."""

    def __init__(self, sample: Sample, columns: list[int], whole: Matrix):
        """`whole` holds the float64 cross-products of all the columns of a block."""
        self.sample, self.at, self.whole = sample, np.array(columns), whole
        self.has_intercept = len(columns) > 1 and columns[0] == 0
        self.is_all = columns == list(range(len(whole)))
        self.shift = shift = sample.shift[self.at]
        self.lift = None if self.has_intercept or not shift.any() else shift
        self.gram = whole if self.is_all else whole[np.ix_(self.at, self.at)]
        #: A bound on each column's norm before it was shifted.
        self.sizes = np.sqrt((squares := self.gram.diagonal()) + shift * shift * whole[0, 0])
        self.norms = np.sqrt(squares) if self.lift is None else self.sizes
        if self.lift is not None:
            half = np.outer(shift, whole[0, self.at] + shift * whole[0, 0] / 2)
            self.gram = self.gram + half + half.T
        #: What may be left of a regressor that is a combination of others, as it was stored.
        self.rounding = sample.rounding[self.at] * self.sizes
        if self.has_intercept:
            self.rounding[0] = 4 * EPS * self.norms[0]
        if sample.noise is not None:
            self.rounding = np.maximum(self.rounding, sample.noise[self.at])

    def embed(self, vectors: Extended | Matrix) -> Extended:
        """Combinations of our columns as combinations of a block's."""
        if self.is_all:
            return extend(vectors)
        shape = len(self.whole), extend(vectors).hi.shape[1]
        result = Extended(np.zeros(shape), np.zeros(shape))
        if isinstance(vectors, Extended):
            result[self.at] = vectors
        else:
            result.hi[self.at] = vectors
        if self.lift is not None:
            result[0] = result[0] + weighted_sum(self.lift, vectors)
        return result

    def refine(
        self, gram: Extended, start: Matrix, candidates: Mask, rounding: Vector, slices: int
    ) -> Orthogonal:
        # Slices are cut from the largest entries, so all columns are first brought to one size.
        size = extended.power_of_two(np.sqrt(np.abs(gram.hi.diagonal())))
        scale = extended.power_of_two(self.norms)
        unit = gram.scaled(1 / size / size[:, None])

        def gram_of(transform: Matrix) -> Matrix:
            vectors = self.embed(transform / scale[:, None]).scaled(size[:, None])
            product = extended.matmul(vectors.T, extended.matmul(unit, vectors, slices), slices).hi
            return (product + product.T) / 2  # type: ignore[no-any-return]

        # The response is fitted exactly only when the arithmetic can see nothing left of it.
        unseen = 4 * EPS * self.norms
        if self.sample.noise is not None:
            unseen = np.maximum(unseen, self.sample.noise[self.at])
        if self.at[-1] == 0:
            unseen = rounding
        ratio = scale[:, None] / scale
        found = refine(gram_of, start * ratio, candidates, rounding / scale, unseen / scale, slices)
        return Orthogonal(
            found.transform.scaled(1 / ratio), found.squares * scale**2, found.independent
        )

    def solution(
        self,
        gram: Extended,
        transform: Extended | Matrix,
        squares: Vector,
        independent: Mask,
        route: str,
    ) -> Solution:
        sample, columns, count = self.sample, self.at[:-1], len(self.at) - 1
        lost = [j for j, known in enumerate(independent.tolist()) if not known]
        kept = np.flatnonzero(independent) if lost else slice(0, count)
        lengths = np.sqrt(squares[kept])
        block = self.embed(transform)
        plain = transform.hi if isinstance(transform, Extended) else transform
        user = plain
        if self.has_intercept:
            user = unshift(transform, self.shift)
        if isinstance(transform, Extended) or self.lift is not None:
            basis = block[:, kept] * (1 / lengths)
            response = gram[self.at[-1]]
            if self.lift is not None:
                response = response + gram[0] * self.lift[-1]
            qty = weighted_sum(response, basis).hi
        else:
            basis = extend(block.hi[:, kept] / lengths)
            qty = self.whole[self.at[-1]] @ basis.hi
        base, constant = np.zeros(count), None
        if self.has_intercept:
            constant = np.zeros(len(lengths))
            base[0], constant[0] = self.shift[-1], 1
        spread = self.norms**2 @ plain**2
        rss = max(float(squares[-1]), 0.0)
        null = block.hi[:, lost] if lost else np.zeros((len(block.hi), 0))
        return Solution(
            names=tuple([sample.names[at] for at in columns.tolist()]),
            columns=columns,
            residual=Extended(block.hi[:, -1].copy(), block.lo[:, -1].copy()),
            basis=basis,
            coef=0.0 - user[:-1, -1],
            r_inverse=user[:-1, kept] / lengths,
            qty=qty,
            base=base,
            constant=constant,
            norms=self._raw_norms(),
            rss=rss,
            route=route,
            inflation=float((spread[kept] / squares[kept]).sum()),
            cancellation=float(np.sqrt(spread[-1] / rss)) if rss else np.inf if spread[-1] else 1.0,
            aliased={
                sample.names[columns[j]]: self._describe(null[:, i], columns[j])
                for i, j in enumerate(lost)
            },
            null=null,
        )

    def _raw_norms(self) -> Vector:
        squares = self.sizes**2 + 2 * self.shift * self.whole[0][self.at]
        return np.sqrt(np.maximum(squares[:-1], 0))  # type: ignore[no-any-return]

    def _describe(self, null: Vector, column: int) -> str:
        sample, sizes = self.sample, np.sqrt(self.whole.diagonal())
        noise = 0.0 if sample.noise is None else sample.noise[column]
        absorbing = bool(sample.design.formula.absorbed)
        if absorbing and sizes[column] <= noise:
            return f"{sample.names[column]} is absorbed by the fixed effects"
        combination = unshift(null, sample.shift)
        if abs(combination[0]) <= 1e-11 * (np.abs(null) @ np.abs(sample.shift)):
            combination[0] = 0
        words = describe_dependency(sample.names, combination, sizes, column)
        return words + " + fixed effects" * absorbing
