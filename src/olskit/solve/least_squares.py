"""The one solver: cross-products in float64 while an error estimate allows, else double-double."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from olskit.design.block import Block
from olskit.design.sample import Moments, Sample
from olskit.errors import OlskitError, listing
from olskit.linalg import extended
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.extended import ALL_SLICES, EPS
from olskit.linalg.orthogonal import orthogonalise
from olskit.linalg.tiles import product
from olskit.solve.equations import Equations
from olskit.solve.solution import Solution, weighted_sum
from olskit.solve.triangle import Triangle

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
    slack: float = 1.0,
) -> tuple[Solution, Moments]:
    """Regress one column of the blocks on others. Column 0, if it is among them, comes first.

    `moments(slices)` stands in for the sample's own cross-products. `slack` multiplies the error
    that is tolerated, for a step of an iteration.
    """
    taken = (moments or sample.moments)(0)
    equations = Equations(sample, [*columns, response % len(sample.names)], taken.gram.hi)
    everything = np.ones(len(columns), bool)
    if solver in ("qr", "svd"):
        return _solve_by_qr(equations, everything, solver), taken
    transform, squares, independent = orthogonalise(equations.gram, everything)
    vanishing = (squares <= equations.rounding**2 @ transform**2)[:-1]
    settled = independent & ~vanishing
    redundant, all_settled = equations.gram.diagonal()[:-1] == 0, all(settled.tolist())
    if solver == "normal" and not all_settled:
        names = listing(f"`{sample.names[at]}`" for at in equations.at[:-1][~settled])
        raise OlskitError(
            f"The normal equations are singular, or too nearly so, at {names}. Use "
            'solver="auto", which names the dependency, or "svd" for the minimum-norm solution.'
        )
    unsure = moments is None and not taken.slices and not all_settled
    if unsure and not (independent & vanishing).any():
        redundant |= _confirm_redundant(equations, transform, ~independent & ~redundant)
    excess = np.inf
    if all_settled or (settled | redundant).all():
        solution = equations.solution(taken.gram, transform, squares, independent, "normal")
        excess = _excess_error(equations, solution)
        if excess <= slack:
            return solution, taken
        if solver == "normal":
            return _with_lost_digits(solution, excess, 'Use solver="auto" for all of them.'), taken
    slices = 1 if excess < ONE_SLICE_GAIN else ALL_SLICES
    taken = (moments or sample.moments)(slices)
    rounding = equations.rounding
    if not taken.slices:  # earlier rows are gone, and only their float64 products remain
        rounding = np.maximum(rounding, np.sqrt(64 * GRAM_ERROR) * equations.norms)
    found = equations.refine(taken.gram, transform, ~redundant, rounding, slices)
    solution = equations.solution(taken.gram, *found, "extended")
    if not taken.slices:
        solution = _with_lost_digits(solution, excess, "Fit all the rows at once for more.")
    return solution, taken


def _excess_error(equations: Equations, solution: Solution) -> float:
    """The estimated error of a float64 solution, over what is tolerated.

    An error δG in the cross-products moves the coefficients by G⁻¹·δG·(−b, 1).
    """
    if not solution.rss:
        return np.inf if equations.norms[-1] else GRAM_ERROR * solution.inflation / TOLERANCE
    excess = GRAM_ERROR * max(solution.inflation, solution.cancellation**2) / TOLERANCE
    # By Cauchy-Schwarz no coefficient exceeds this, which usually spares a product of k³.
    bound = GRAM_ERROR * solution.cancellation * solution.inflation**0.5 / ZERO_TOLERANCE
    if bound <= 1:
        return max(excess, bound)
    scaled = solution.basis.hi[equations.at[:-1]]
    scaled *= equations.norms[:-1, None]
    reach = product(solution.r_inverse, scaled.T)
    error = np.vecdot(reach, reach) * (GRAM_ERROR * solution.cancellation) ** 2
    allowed = np.maximum(
        TOLERANCE**2 / solution.rss * solution.coef**2,
        ZERO_TOLERANCE**2 * np.vecdot(solution.r_inverse, solution.r_inverse),
    )
    return max(excess, float((error / (allowed + (allowed == 0))).max(initial=0)) ** 0.5)


def _with_lost_digits(solution: Solution, excess: float, mend: str) -> Solution:
    digits = max(0.0, np.floor(-np.log10(min(excess * TOLERANCE, 1))))
    note = f"In float64 cross-products, as few as {digits:.0f} digits may be right. {mend}"
    return replace(solution, notes=(note,))


def _confirm_redundant(equations: Equations, transform: Matrix, doubtful: Mask) -> Mask:
    """Settle dependencies with whole-number weights, as among dummies, by one light pass.

    The weights in `transform` are rounded in place, and tried on the rows themselves.
    """
    confirmed = np.zeros(len(doubtful), bool)
    at = np.flatnonzero(doubtful)
    guess = transform[:, at]
    whole = np.rint(guess)
    close = np.abs(guess - whole) * equations.norms[:, None] < 1e-6 * equations.norms[at]
    if not len(at) or not close[int(equations.has_intercept) :].all():
        return confirmed
    transform[:, at] = guess = np.where(close, whole, guess)
    vectors = equations.embed(guess).hi

    def squares(block: Block) -> Vector:
        left = block.times(vectors) ** 2
        return left.sum(axis=0) if block.weight is None else block.weight @ left  # type: ignore[no-any-return]

    confirmed[at] = equations.sample.reduce(squares) <= equations.rounding**2 @ guess**2
    return confirmed


def _solve_by_qr(equations: Equations, candidates: Mask, route: str) -> Solution:
    """Householder QR of the rows. R's own cross-product is exact, so rank is decided as ever.

    Where float64 would lose digits, the factor is refined against double-double cross-products.
    """
    r = equations.sample.reduce(Triangle.of).r
    rounding = np.maximum(equations.rounding, QR_ERROR * equations.norms)
    start = np.eye(len(equations.at))
    gram = extended.matmul(r.T, r)
    found = equations.refine(gram, start, candidates, rounding, ALL_SLICES)
    solution = equations.solution(gram, *found, route)
    if not solution.aliased and _excess_error(equations, solution) <= 1:
        return solution
    gram = equations.sample.moments(ALL_SLICES).gram
    found = equations.refine(gram, found.transform.hi, candidates, equations.rounding, ALL_SLICES)
    return equations.solution(gram, *found, route)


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
    qty = weighted_sum(moments.gram[-1], solution.basis).hi
    base = solution.coef - solution.r_inverse @ qty
    return replace(solution, constant=constant / np.linalg.norm(constant), qty=qty, base=base)
