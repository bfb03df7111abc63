"""Tests of hypotheses on a fit: equations, a nested model, and each term in turn."""

from dataclasses import replace
from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.design.building import select
from olskit.errors import OlskitError, listing, warn
from olskit.formula.hypothesis import parse_hypothesis
from olskit.formula.terms import term_label
from olskit.inference.anova import term_directions, term_positions
from olskit.inference.vcov.cluster_leverage import leverage_adjusted
from olskit.inference.wald import Test, constraint_directions, critical_t, shortfall, subspace_test
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.models.estimate import Estimate, Feature
from olskit.results.coefficients import joint_df
from olskit.results.result import DataLink
from olskit.results.tables import frame
from olskit.solve.projector import Projector


def hypothesis_test(estimate: Estimate, link: DataLink | None, text: str) -> Test:
    matrix, right = parse_hypothesis(text, estimate.solution.names)
    check_estimable(estimate, matrix, text)
    return _linear_test(estimate, link, matrix, right)


def check_estimable(estimate: Estimate, matrix: Matrix, text: str) -> None:
    broken = np.asarray(broken_relations(estimate, matrix).any(axis=0))
    if broken.any():
        raise OlskitError(
            f"`{text}` is not estimable, since {why_not_estimable(estimate, broken)}. Test a "
            "combination that this leaves fixed, or drop one of those columns."
        )


def broken_relations(estimate: Estimate, matrix: Matrix) -> Mask:
    """For each combination of coefficients, the relations among the columns that leave it open."""
    solution = estimate.solution
    if solution.rank == len(solution.names) or estimate.details.shrinks:
        return np.zeros((len(matrix), 0), bool)
    if not solution.aliased:
        return np.ones((len(matrix), 1), bool)
    null = estimate.dependencies
    return np.abs(matrix @ null) > 1e-7 * (np.abs(matrix) @ np.abs(null))  # type: ignore[no-any-return]


def why_not_estimable(estimate: Estimate, broken: Mask) -> str:
    relations = np.array(list(estimate.solution.aliased.values()))
    return listing(relations[broken], 3) if len(relations) else "there are too few rows"


def _linear_test(estimate: Estimate, link: DataLink | None, matrix: Matrix, right: Vector) -> Test:
    vcov, solution = estimate.sampling_covariance("a test"), estimate.solution
    directions, values = constraint_directions(solution, matrix, right)
    df = joint_df(estimate, np.abs(matrix).sum(axis=0) > 0)
    if vcov.kind == "CR2" and len(matrix) == 1 < np.count_nonzero(matrix) and link is not None:
        link.verify()
        df = float(leverage_adjusted(link.regression, "CR2", directions).coef_df[0])  # type: ignore[index]
    result = subspace_test(vcov, directions, values, df)
    if len(matrix) > 1:
        return result
    contrast, value = matrix @ solution.r_inverse, float((matrix @ solution.coef - right)[0])
    se, bias = float(np.sqrt(vcov.variances(contrast)[0])), vcov.reference(contrast)[0][0]
    half = float(critical_t(0.95, result.df_resid) / bias * se)
    return replace(result, estimate=value, se=se, lower=value - half, upper=value + half)


def nested_test(estimate: Estimate, link: DataLink | None, smaller: Estimate) -> Test:
    """The Wald test of what the larger model adds. Under classical errors it is the usual F."""
    vcov, solution = estimate.sampling_covariance("a test"), estimate.solution
    smaller.sampling_covariance("a test")
    if rows_differ(estimate, smaller):
        raise OlskitError(
            "The models differ in their response, rows or weights, so they are not nested. Drop "
            "the rows that either one is missing, and fit both again."
        )
    absorbed = [each.design.formula.absorbed_set for each in (estimate, smaller)]
    if absorbed[0] != absorbed[1] or smaller.solution.rank >= solution.rank:
        raise _not_nested()
    kept = set(np.array(smaller.solution.names)[smaller.solution.estimated])
    if kept <= set(np.array(solution.names)[solution.estimated]) and not solution.minimum_norm:
        added = solution.estimated & np.array([name not in kept for name in solution.names])
        matrix, right = np.eye(len(added))[added], np.zeros(added.sum())
        _check_same_columns(estimate, smaller, constraint_directions(solution, matrix, right)[1])
        return _linear_test(estimate, link, matrix, right)
    if link is None or not estimate.supports(Feature.SUMS_OF_SQUARES) or estimate.details.whitens:
        raise _not_nested()
    link.verify()
    selection, design = link.plain.selection, smaller.design
    if not set(select((design.formula,), smaller.roles).request.names) <= set(
        selection.request.names
    ):
        raise _not_nested()
    outer, inner = Projector.of(solution), Projector.of(smaller.solution)

    def overlap(block: Block) -> Matrix:
        small = inner.rotated(design.block(block.chunk, selection, exact=inner.exact)[0])
        small = small if block.weight is None else small * block.weight[:, None]
        return outer.rotated(block)[:, :-1].T @ small[:, :-1]

    directions, cosines, _ = np.linalg.svd(link.regression.sample.reduce(overlap, outer.exact))
    if (np.abs(cosines - 1) > 1e-9).any():
        raise _not_nested()
    directions = directions[:, len(cosines) :].T
    values = solution.qty
    if smaller.solution.constant is None and solution.base.any():
        values = values + np.linalg.lstsq(solution.r_inverse, solution.base)[0]
    return subspace_test(vcov, directions, directions @ values, joint_df(estimate))


def _check_same_columns(estimate: Estimate, smaller: Estimate, added: Vector) -> None:
    """Names can mislead, as `x2` does in two arrays. What is added must explain the fall in RSS."""
    if not all(fit.supports(Feature.SUMS_OF_SQUARES) for fit in (estimate, smaller)):
        same = not estimate.design.formula.from_arrays
    else:
        rss, tss = smaller.measures.rss, smaller.measures.tss
        same = abs(rss - estimate.solution.rss - added @ added) <= 1e-7 * rss + 1e-14 * tss
    if not same:
        raise OlskitError(
            "The other model is not nested in this one, as far as can be told: columns of the same "
            'name may hold different values. Write the hypothesis instead, as in test("x3 = 0").'
        )


def rows_differ(first: Estimate, second: Estimate) -> bool:
    """Whether two fits differ in their rows, weights or response, judged by the response's sums."""
    formulas = first.design.formula, second.design.formula
    if first.nobs != second.nobs or len({(f.response, f.offsets) for f in formulas}) > 1:
        return True
    if first.details.estimates_weights or second.details.estimates_weights:
        return False
    if not np.isclose(first.moments.log_precision, second.moments.log_precision, 1e-9, 1e-9):
        return True
    if first.centred != second.centred or first.details.whitens or second.details.whitens:
        return False
    return abs(first.measures.tss - second.measures.tss) > 1e-9 * second.measures.tss


def _not_nested() -> OlskitError:
    return OlskitError(
        "The other model is not nested in this one: call test() on the larger model, which must "
        "have all of the smaller one's terms and absorb the same effects."
    )


def anova(estimate: Estimate, kind: int) -> Any:
    estimate.require(Feature.TESTS, "an ANOVA")
    solution = estimate.solution
    if solution.minimum_norm:
        raise OlskitError('An ANOVA needs columns taken in order. Fit with solver="auto".')
    positions, rows = term_positions(estimate.design, solution), []
    for term, directions in term_directions(estimate.design, solution, kind).items():
        test, values = term_test(estimate, directions, positions[term])
        for note in shortfall(f"The F test of `{term_label(term)}`", test):
            warn(note)
        rows.append((term_label(term), len(values), float(values @ values), test.statistic, test.p))
    rows.append(("Residuals", int(estimate.df_resid), solution.rss, np.nan, np.nan))
    columns = map(list, zip(*rows, strict=True))
    table = dict(zip(("term", "df", "sum_sq", "f", "p"), columns, strict=True))
    if estimate.details.bounds_scores:  # the tests are Wald's, and no squares were minimised
        del table["sum_sq"]
    return frame(table, estimate.pandas)


def term_test(estimate: Estimate, directions: Matrix, positions: list[int]) -> tuple[Test, Vector]:
    """That the coefficients at `positions` add nothing along `directions`, and y along those.

    A factor that stands in for the intercept is tested for its differences alone.
    """
    vcov, constant = estimate.sampling_covariance("a test"), estimate.solution.constant
    if constant is not None and np.abs(directions @ constant).max(initial=0) > 1e-9:
        directions = np.linalg.svd((directions @ constant)[None])[2][1:] @ directions
    values, df = directions @ estimate.solution.qty, joint_df(estimate, np.array(positions, int))
    return subspace_test(vcov, directions, values, df), values
