"""Tests and tables that are asked of a fit after it is made."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.design.building import select
from olskit.design.learned.levels import label_text
from olskit.errors import OlskitError, listing, warn
from olskit.solve.projector import Projector
from olskit.solve.solution import NEGLIGIBLE_SHARE, unshift
from olskit.formula.hypothesis import parse_hypothesis
from olskit.formula.terms import term_label
from olskit.inference.anova import term_directions, term_positions
from olskit.inference.vcov.cluster_leverage import leverage_adjusted
from olskit.inference.covariance import Covariance
from olskit.models.iv.instrument_tests import Strength
from olskit.inference.wald import Test, constraint_directions, subspace_test, two_sided_p
from olskit.linalg.arrays import Matrix, Vector
from olskit.results.context import Context
from olskit.models.estimate import Estimate
from olskit.results.predict.new_data import RESPONSE
from olskit.report.notes import shortfall
from olskit.results.tables import NamedVector, frame


def sampling_covariance(estimate: Estimate, purpose: str) -> Covariance:
    if estimate.covariance is None or estimate.penalty:
        raise OlskitError(
            f"{estimate.method} estimates are biased on purpose, so {purpose} would mislead. "
            "Use ols() for inference."
        )
    return estimate.covariance


def hypothesis_test(estimate: Estimate, context: Context | None, text: str) -> Test:
    matrix, right = parse_hypothesis(text, estimate.solution.names)
    _check_estimable(estimate, matrix, text)
    return _linear_test(estimate, context, matrix, right)


def _check_estimable(estimate: Estimate, matrix: Matrix, text: str) -> None:
    solution = estimate.solution
    if solution.rank == len(solution.names) or estimate.penalty:
        return
    assert estimate.design.shift is not None
    null = solution.null_space(estimate.design.shift)
    shares = np.abs(null) * solution.norms[:, None]
    own = np.array([[name == lost for lost in solution.aliased] for name in solution.names], bool)
    null = np.where(own | (shares > NEGLIGIBLE_SHARE * shares.max(axis=0)), null, 0)
    broken = (np.abs(matrix @ null) > 1e-7 * (np.abs(matrix) @ np.abs(null))).any(axis=0)
    if broken.any() or not solution.aliased:
        why = (
            listing(np.array(list(solution.aliased.values()))[broken], 3)
            or "there are too few rows"
        )
        raise OlskitError(
            f"`{text}` is not estimable, since {why}. Test a combination that this leaves fixed, "
            "or drop one of those columns."
        )


def _linear_test(
    estimate: Estimate, context: Context | None, matrix: Matrix, right: Vector
) -> Test:
    vcov, solution = sampling_covariance(estimate, "a test"), estimate.solution
    directions, values = constraint_directions(solution, matrix, right)
    df = estimate.joint_df(np.abs(matrix).sum(axis=0) > 0)
    if vcov.kind == "CR2" and len(matrix) == 1 < np.count_nonzero(matrix) and context is not None:
        context.verify()
        df = float(leverage_adjusted(context.regression, "CR2", directions).coef_df[0])  # type: ignore[index]
    result = subspace_test(vcov, directions, values, df)
    if len(matrix) > 1:
        return result
    se = np.sqrt(vcov.variances(matrix @ solution.r_inverse))
    return replace(result, estimate=float((matrix @ solution.coef - right)[0]), se=float(se[0]))


def nested_test(estimate: Estimate, context: Context | None, smaller: Estimate) -> Test:
    """The Wald test of what the larger model adds. Under classical errors it is the usual F."""
    vcov, solution = sampling_covariance(estimate, "a test"), estimate.solution
    sampling_covariance(smaller, "a test")
    if rows_differ(estimate, smaller):
        raise OlskitError(
            "The models differ in their response, rows or weights, so they are not nested. Drop "
            "the rows that either one is missing, and fit both again."
        )
    absorbed = [{frozenset(f) for f in e.design.formula.absorbed} for e in (estimate, smaller)]
    if absorbed[0] != absorbed[1] or smaller.solution.rank >= solution.rank:
        raise _not_nested()
    kept = set(np.array(smaller.solution.names)[smaller.solution.estimated])
    if kept <= set(np.array(solution.names)[solution.estimated]) and not solution.minimum_norm:
        added = solution.estimated & np.array([name not in kept for name in solution.names])
        matrix, right = np.eye(len(added))[added], np.zeros(added.sum())
        _check_same_columns(estimate, smaller, constraint_directions(solution, matrix, right)[1])
        return _linear_test(estimate, context, matrix, right)
    if context is None or estimate.method not in ("OLS", "WLS"):
        raise _not_nested()
    context.verify()
    selection, design = context.plain.selection, smaller.design
    if not set(select((design.formula,), smaller.roles).request.names) <= set(
        selection.request.names
    ):
        raise _not_nested()
    outer, inner = Projector.of(solution), Projector.of(smaller.solution)

    def overlap(block: Block) -> Matrix:
        small = inner.rotated(design.block(block.chunk, selection, exact=inner.exact)[0])
        small = small if block.weight is None else small * block.weight[:, None]
        return outer.rotated(block)[:, :-1].T @ small[:, :-1]

    directions, cosines, _ = np.linalg.svd(context.regression.sample.reduce(overlap, outer.exact))
    if (np.abs(cosines - 1) > 1e-9).any():
        raise _not_nested()
    directions = directions[:, len(cosines) :].T
    values = solution.qty
    if smaller.solution.constant is None and solution.base.any():
        values = values + np.linalg.lstsq(solution.r_inverse, solution.base)[0]
    return subspace_test(vcov, directions, directions @ values, estimate.joint_df())


def _check_same_columns(estimate: Estimate, smaller: Estimate, added: Vector) -> None:
    """Names can mislead, as `x2` does in two arrays. What is added must explain the fall in RSS."""
    if any(fit.ar or fit.variance or fit.instruments for fit in (estimate, smaller)):
        same = estimate.design.formula.response.value != RESPONSE  # these have no such identity
    else:
        rss = smaller.solution.rss
        same = abs(rss - estimate.solution.rss - added @ added) <= 1e-7 * rss + 1e-14 * smaller.tss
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
    if first.variance or second.variance:  # whose weights are estimates, not data
        return False
    if not np.isclose(first.moments.log_precision, second.moments.log_precision, 1e-9, 1e-9):
        return True
    comparable = first.centred == second.centred and "GLS" not in (first.method, second.method)
    return comparable and not np.isclose(first.tss, second.tss, 1e-9, 0)


def _not_nested() -> OlskitError:
    return OlskitError(
        "The other model is not nested in this one: call test() on the larger model, which must "
        "have all of the smaller one's terms and absorb the same effects."
    )


def anova(estimate: Estimate, kind: int) -> Any:
    vcov, solution = sampling_covariance(estimate, "an ANOVA"), estimate.solution
    if solution.minimum_norm:
        raise OlskitError('An ANOVA needs columns taken in order. Fit with solver="auto".')
    positions, rows = term_positions(estimate.design, solution), []
    for term, directions in term_directions(estimate.design, solution, kind).items():
        values = directions @ solution.qty
        if (
            solution.constant is not None
            and np.abs(directions @ solution.constant).max(initial=0) > 1e-9
        ):
            directions, values = _without_constant(directions, solution.constant, solution.qty)
        test = subspace_test(
            vcov, directions, values, estimate.joint_df(np.array(positions[term], int))
        )
        for note in shortfall(f"The F test of `{term_label(term)}`", test):
            warn(note)
        rows.append((term_label(term), len(values), float(values @ values), test.statistic, test.p))
    rows.append(("Residuals", int(estimate.df_resid), solution.rss, np.nan, np.nan))
    columns = map(list, zip(*rows, strict=True))
    return frame(
        dict(zip(("term", "df", "sum_sq", "f", "p"), columns, strict=True)), estimate.pandas
    )


def _without_constant(
    directions: Matrix, constant: Vector, effects: Vector
) -> tuple[Matrix, Vector]:
    """A factor that stands in for the intercept is tested for its differences alone."""
    directions = np.linalg.svd((directions @ constant)[None])[2][1:] @ directions
    return directions, directions @ effects


def penalty_path(estimate: Estimate) -> Any:
    penalty = estimate.penalty
    if penalty is None:
        return None
    columns = {"alpha": penalty.alphas, "df": penalty.path_df, "score": penalty.scores}
    path = penalty.path_coef
    if (at := estimate.design.constant_column) is not None:
        path = np.insert(path[:, 1:], at - 1, path[:, 0] / estimate.design.constant_value, axis=1)
    for name, values in zip(estimate.solution.names, path.T, strict=True):
        columns[f"coef[{name}]" if name in columns else name] = values
    return frame({name: values.copy() for name, values in columns.items()}, estimate.pandas)


def fixed_effects(estimate: Estimate) -> dict[str, dict[Any, float]]:
    if not estimate.effects:
        raise OlskitError("This fit absorbs no effects. Add them after a bar: `y ~ x | firm`.")
    assert estimate.design.shift is not None
    level = -unshift(estimate.solution.residual.hi, estimate.design.shift)[0]
    result = {}
    for effect in estimate.effects:
        parts = effect.groups.labels(np.arange(len(effect.values)))
        keys = (
            parts[0].tolist()
            if len(parts) == 1
            else [":".join(map(label_text, labels)) for labels in zip(*parts, strict=True)]
        )
        values = effect.values + (level if effect is estimate.effects[0] else 0)
        result[effect.groups.label] = dict(zip(keys, values.tolist(), strict=True))
    return result


@dataclass(frozen=True, repr=False)
class FirstStage:
    """The regression of one endogenous column on the instruments and the exogenous terms."""

    coef: NamedVector
    se: NamedVector
    t: NamedVector
    p: NamedVector
    f_stat: float  # of the excluded instruments, under the fit's covariance
    f_p: float
    effective_f: float
    partial_r2: float

    @classmethod
    def of(cls, strength: Strength) -> "FirstStage":
        t = strength.coef / np.where(strength.se > 0, strength.se, np.nan)
        vectors = (strength.coef, strength.se, t, two_sided_p(t, strength.f.df_resid))
        coef, se, t_values, p = (NamedVector(strength.names, vector) for vector in vectors)
        f = strength.f
        return cls(
            coef, se, t_values, p, f.statistic, f.p, strength.effective_f, strength.partial_r2
        )

    def __repr__(self) -> str:
        return (
            f"FirstStage(f_stat={self.f_stat:.4g}, effective_f={self.effective_f:.4g}, "
            f"partial_r2={self.partial_r2:.3g})"
        )
