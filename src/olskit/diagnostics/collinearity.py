"""Variance inflation factors and the condition number, from the cross-products alone."""

import numpy as np

from olskit.design.design import Design
from olskit.design.sample import Moments
from olskit.errors import OlskitError
from olskit.formula.terms import Term
from olskit.inference.anova import term_positions
from olskit.linalg import extended
from olskit.linalg.arrays import Indices, Matrix
from olskit.models.estimate import Estimate
from olskit.results.result import Result
from olskit.solve.projector import DIRECT_INFLATION
from olskit.solve.regression import regress
from olskit.solve.solution import Solution


def variance_inflation(design: Design, solution: Solution, moments: Moments) -> dict[Term, float]:
    """1/(1 − R²) of each term on the others, generalised as by Fox and Monette (1992).

    That is 1/Π sin² of the angles between the term's centred columns and all the others'.
    Aliased columns are left out, and a term with nothing else is infinitely inflated.
    """
    gram, constant = moments.gram, solution.constant
    squares = gram.hi.diagonal()
    if constant is not None:
        squares = squares - gram.hi[0] ** 2 / gram.hi[0, 0]
    result = {}
    for term, positions in term_positions(design, solution).items():
        own = [at for at in positions if solution.names[at] not in solution.aliased]
        dual, columns = solution.r_inverse[own], solution.columns[own]
        if not own:
            result[term] = np.inf if positions else np.nan
        elif len(own) == 1:
            size = solution.norms[own[0]] ** 2 if constant is None else squares[columns[0]]
            result[term] = float(size * (dual[0] @ dual[0]))
        else:
            spans = _coordinates(gram, columns, solution)
            if constant is not None:
                spans -= np.outer(spans @ constant, constant)
            elif not design.formula.absorbed and design.shift is not None:
                spans += np.outer(design.shift[columns], gram.hi[0] @ solution.basis.hi)
            # A factor with all its levels holds the constant, and centring takes a column from it.
            dual = _span(dual, len(own))
            holds = constant is not None and np.linalg.norm(dual @ constant) > 1e-7
            cosines = _span(spans, len(own) - int(holds)) @ dual.T
            result[term] = float(
                np.exp(-2 * np.log(np.linalg.svd(cosines, compute_uv=False)).sum())
            )
    return result


def term_inflation(result: Result) -> dict[Term, float]:
    """A penalised or minimum-norm fit has those of least squares on the same columns."""
    estimate = result.estimate
    if not estimate.details.shrinks and not estimate.solution.minimum_norm:
        return variance_inflation(estimate.design, estimate.solution, estimate.moments)
    if len(estimate.solution.names) > estimate.nobs:
        raise OlskitError("With more columns than rows, every VIF is infinite.")
    plain = regress(result.verified().regression.sample)
    return variance_inflation(estimate.design, plain.solution, plain.moments)


def _coordinates(gram: extended.Extended, columns: Indices, solution: Solution) -> Matrix:
    """Some of a block's columns, in the basis Q."""
    if solution.inflation <= DIRECT_INFLATION:
        return gram.hi[columns] @ solution.basis.hi
    size = extended.power_of_two(np.sqrt(gram.hi.diagonal()))
    return extended.matmul(gram[columns].scaled(1 / size), solution.basis.scaled(size[:, None])).hi


def _span(rows: Matrix, count: int) -> Matrix:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.linalg.svd(rows / np.where(lengths > 0, lengths, 1), full_matrices=False)[2][:count]


def condition_number(estimate: Estimate) -> float:
    """Of X with its columns scaled to unit length, as Belsley (1991) has it: free of units."""
    solution = estimate.solution
    if estimate.details.shrinks:
        return np.nan
    if solution.rank < len(solution.names):
        return np.inf
    if not solution.rank:
        return np.nan
    return float(np.linalg.cond(solution.r_inverse * solution.norms[:, None]))
