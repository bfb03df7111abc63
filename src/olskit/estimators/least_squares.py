"""The one solver: cross-products in float64 while an error estimate allows, else double-double."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from olskit.design.block import Block
from olskit.design.sample import Moments, Sample
from olskit.errors import OlskitError, listing
from olskit.estimators.solution import Solution, describe_dependency, unshift, weighted_sum
from olskit.linalg import extended
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.extended import ALL_SLICES, Extended, extend
from olskit.linalg.orthogonal import Orthogonal, orthogonalise, refine

SOLVERS = ("auto", "normal", "qr", "svd")

EPS = float(np.finfo(np.float64).eps)
# The error of an entry of a float64 cross-product, relative to the norms of its two columns.
GRAM_ERROR = 2 * EPS
# float64 is accepted when it keeps about 11 digits of each variance and each coefficient. A
# coefficient near zero has no digits to keep, so it is instead held to a share of the slope that
# would move y by one residual standard deviation.
TOLERANCE = 1e-11
ZERO_TOLERANCE = 3e-13
# One slice of the double-double product makes good an excess of this much.
ONE_SLICE_GAIN = 1e5
# Householder's error in a column, relative to its norm.
QR_ERROR = 1e-13


def solve(
    sample: Sample,
    columns: Sequence[int],
    response: int = -1,
    solver: str = "auto",
    moments: Callable[[int], Moments] | None = None,
) -> tuple[Solution, Moments]:
    """Regress one column of the blocks on others. Column 0, if it is among them, comes first.

    `moments(slices)` stands in for the sample's own cross-products.
    """
    taken = (moments or sample.moments)(0)
    problem = _Problem(sample, [*columns, response % len(sample.names)], taken.gram.hi)
    everything = np.ones(len(columns), bool)
    if solver in ("qr", "svd"):
        return _solve_by_qr(problem, everything, solver), taken
    transform, squares, independent = orthogonalise(problem.gram, everything)
    vanishing = (squares <= problem.rounding**2 @ transform**2)[:-1]
    settled = independent & ~vanishing
    redundant = problem.gram.diagonal()[:-1] == 0
    if solver == "normal" and not settled.all():
        names = listing(f"`{sample.names[at]}`" for at in problem.at[:-1][~settled])
        raise OlskitError(
            f"The normal equations are singular, or too nearly so, at {names}. Use "
            'solver="auto", which names the dependency, or "svd" for the minimum-norm solution.'
        )
    unsure = moments is None and not taken.slices and not settled.all()
    if unsure and not (independent & vanishing).any():
        redundant |= _confirm_redundant(problem, transform, ~independent & ~redundant)
    excess = np.inf
    if (settled | redundant).all():
        solution = problem.solution(taken.gram, transform, squares, independent, "normal")
        excess = _excess_error(problem, solution)
        if excess <= 1:
            return solution, taken
        if solver == "normal":
            return _with_lost_digits(solution, excess, 'Use solver="auto" for all of them.'), taken
    slices = 1 if excess < ONE_SLICE_GAIN else ALL_SLICES
    taken = (moments or sample.moments)(slices)
    rounding = problem.rounding
    if not taken.slices:  # earlier rows are gone, and only their float64 products remain
        rounding = np.maximum(rounding, np.sqrt(64 * GRAM_ERROR) * problem.norms)
    found = problem.refine(taken.gram, transform, ~redundant, rounding, slices)
    solution = problem.solution(taken.gram, *found, "extended")
    if not taken.slices:
        solution = _with_lost_digits(solution, excess, "Fit all the rows at once for more.")
    return solution, taken


class _Problem:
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
        self.sizes = np.sqrt(self.gram.diagonal() + shift**2 * whole[0, 0])
        self.norms = np.sqrt(self.gram.diagonal()) if self.lift is None else self.sizes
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
        kept = slice(0, count) if independent.all() else np.flatnonzero(independent)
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
            effects = weighted_sum(response, basis).hi
        else:
            basis = extend(block.hi[:, kept] / lengths)
            effects = self.whole[self.at[-1]] @ basis.hi
        base, constant = np.zeros(count), None
        if self.has_intercept:
            constant = np.zeros(len(lengths))
            base[0], constant[0] = self.shift[-1], 1
        spread = self.norms**2 @ plain**2
        rss = max(float(squares[-1]), 0.0)
        (lost,) = (~independent).nonzero()
        null = block.hi[:, lost]
        return Solution(
            names=tuple(sample.names[at] for at in columns.tolist()),
            columns=columns,
            residual=block[:, -1].copy(),
            basis=basis,
            coef=0.0 - user[:-1, -1],
            loadings=user[:-1, kept] / lengths,
            effects=effects,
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


def _excess_error(problem: _Problem, solution: Solution) -> float:
    """The estimated error of a float64 solution, over what is tolerated.

    An error δG in the cross-products moves the coefficients by G⁻¹·δG·(−b, 1).
    """
    if not solution.rss:
        return np.inf if problem.norms[-1] else GRAM_ERROR * solution.inflation / TOLERANCE
    excess = GRAM_ERROR * max(solution.inflation, solution.cancellation**2) / TOLERANCE
    scaled = solution.basis.hi[problem.at[:-1]] * problem.norms[:-1, None]
    reach = solution.loadings @ scaled.T
    error = np.vecdot(reach, reach) * (GRAM_ERROR * solution.cancellation) ** 2
    allowed = np.maximum(
        TOLERANCE**2 / solution.rss * solution.coef**2,
        ZERO_TOLERANCE**2 * np.vecdot(solution.loadings, solution.loadings),
    )
    return max(excess, float((error / (allowed + (allowed == 0))).max(initial=0)) ** 0.5)


def _with_lost_digits(solution: Solution, excess: float, mend: str) -> Solution:
    digits = max(0.0, np.floor(-np.log10(min(excess * TOLERANCE, 1))))
    note = f"In float64 cross-products, as few as {digits:.0f} digits may be right. {mend}"
    return replace(solution, notes=(note,))


def _confirm_redundant(problem: _Problem, transform: Matrix, doubtful: Mask) -> Mask:
    """Settle dependencies with whole-number weights, as among dummies, by one light pass.

    The weights in `transform` are rounded in place, and tried on the rows themselves.
    """
    confirmed = np.zeros(len(doubtful), bool)
    at = np.flatnonzero(doubtful)
    guess = transform[:, at]
    whole = np.rint(guess)
    close = np.abs(guess - whole) * problem.norms[:, None] < 1e-6 * problem.norms[at]
    if not len(at) or not close[int(problem.has_intercept) :].all():
        return confirmed
    transform[:, at] = guess = np.where(close, whole, guess)
    vectors = problem.embed(guess).hi

    def squares(block: Block) -> Vector:
        left = block.times(vectors) ** 2
        return left.sum(axis=0) if block.weight is None else block.weight @ left  # type: ignore[no-any-return]

    confirmed[at] = problem.sample.reduce(squares) <= problem.rounding**2 @ guess**2
    return confirmed


@dataclass(frozen=True)
class _Triangle:
    """R in Z = QR. Stacking two and factoring again merges them (tall-skinny QR)."""

    r: Matrix

    @classmethod
    def of(cls, block: Block) -> "_Triangle":
        total = None
        for piece in block.pieces():
            rows, weight = piece.densified().dense, piece.weight
            rows = rows if weight is None else rows * np.sqrt(weight)[:, None]
            mine = cls(np.asarray(np.linalg.qr(rows, mode="r")))
            total = mine if total is None else total + mine
        assert total is not None
        return total

    def __add__(self, other: "_Triangle") -> "_Triangle":
        return _Triangle(np.asarray(np.linalg.qr(np.vstack([self.r, other.r]), mode="r")))


def _solve_by_qr(problem: _Problem, candidates: Mask, route: str) -> Solution:
    """Householder QR of the rows. R's own cross-product is exact, so rank is decided as ever."""
    r = problem.sample.reduce(_Triangle.of).r
    rounding = np.maximum(problem.rounding, QR_ERROR * problem.norms)
    start = np.eye(len(problem.at))
    gram = extended.matmul(r.T, r)
    found = problem.refine(gram, start, candidates, rounding, ALL_SLICES)
    return problem.solution(gram, *found, route)


def find_constant(sample: Sample, solution: Solution, moments: Moments) -> Solution:
    """The solution, knowing whether its columns span a constant although none is the intercept."""
    if solution.constant is not None or not solution.rank:
        return solution
    constant = weighted_sum(moments.gram[0], solution.basis).hi / np.sqrt(moments.gram.hi[0, 0])
    if constant @ constant < 1 - 1e-6:
        return solution
    if not sample.design.layout.spans_constant and solve(sample, solution.columns, 0)[0].rss:  # type: ignore[arg-type]
        return solution
    # The response's shift moves out of the effects, where it would cancel in R².
    effects = weighted_sum(moments.gram[-1], solution.basis).hi
    base = solution.coef - solution.loadings @ effects
    return replace(
        solution, constant=constant / np.linalg.norm(constant), effects=effects, base=base
    )
