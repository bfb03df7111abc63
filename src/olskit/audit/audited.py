"""What an audit examines, and which coefficients it judges by."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from olskit.audit.findings import Move, largest
from olskit.audit.input import (
    ModelFacts,
    absorbing,
    least_squares,
    model_facts,
    row_diagnostics,
    working,
)
from olskit.data.source import Table
from olskit.design.design import Design
from olskit.design.selection import Roles
from olskit.diagnostics.row_values import RowDiagnostics, RowValues
from olskit.errors import OlskitError, unknown_name
from olskit.formula.terms import Term, term_label
from olskit.inference.anova import term_positions
from olskit.inference.linearised import Linearised
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.models.estimate import Estimate, Feature
from olskit.results.result import Result

S = TypeVar("S")


@dataclass(frozen=True, eq=False)
class AuditedFit:
    """Every fit is studied through some least squares: see `open_audit`."""

    facts: ModelFacts
    table: Table
    estimate: Estimate
    regression: Linearised
    diagnostics: RowDiagnostics
    judged: Indices  # the positions of the coefficients that costs are measured on
    focus: tuple[str, ...]
    result: Result  # that holds `estimate`
    set_aside: tuple[str, ...]  # a term of the user's formula that `design` has absorbed
    #: The search for hidden outliers is the slowest part, and a remedy's trial may do without.
    seeks_clumps: bool = True

    @property
    def design(self) -> Design:
        return self.estimate.design

    @property
    def roles(self) -> Roles:
        return self.estimate.roles

    @property
    def df(self) -> float:
        return self.regression.df_resid

    @property
    def has_constant(self) -> bool:
        return self.estimate.centred

    @property
    def ordinary(self) -> bool:
        """Whether `gls` and `ridge` could fit the same formula."""
        return self.facts.keeps_rows and not self.estimate.effects

    @cached_property
    def terms(self) -> dict[Term, list[int]]:
        return term_positions(self.design, self.regression.solution)

    @cached_property
    def names(self) -> list[str]:
        return [self.regression.solution.names[at] for at in self.judged]

    @cached_property
    def lengths(self) -> Vector:
        """Each judged coefficient's classical standard error, for unit σ."""
        lengths: Vector = np.linalg.norm(self.regression.solution.r_inverse[self.judged], axis=1)
        return lengths

    @cached_property
    def directions(self) -> Matrix:
        """Each judged coefficient as a unit vector in Q, which frees every cost of units."""
        return np.asarray(self.regression.solution.r_inverse[self.judged] / self.lengths[:, None])

    @cached_property
    def reported(self) -> Vector:
        """The fit's own standard errors, over the classical ones."""
        return self.estimate.se[self.judged] / self.lengths / self.estimate.measures.sigma

    def largest_move(self, moves: Vector, errors: Vector) -> Move:
        """Both are in classical standard errors, and `errors` are what moves are measured by."""
        shifts = np.abs(moves) / errors
        at = largest(shifts)
        before = float(self.regression.solution.coef[self.judged[at]])
        after = before + float(moves[at] * self.lengths[at] * self.estimate.measures.sigma)
        return Move(self.names[at], before, after, float(shifts[at]))

    def reduce(self, summarise: Callable[[RowValues], S]) -> S:
        """One pass."""
        return self.diagnostics.reduce(self.regression.sample.before_steps(), summarise)


def open_audit(result: Result, focus: Any) -> AuditedFit | None:
    """None if the columns are so many that least squares has no residuals to examine."""
    table, facts = result.verified(Feature.AUDIT, "An audit").table, model_facts(result)
    chosen = _focus(result.estimate, focus)
    result, set_aside = absorbing(result, chosen)
    if facts.shrinkage or facts.resistant or result.estimate.solution.minimum_norm:
        if len(result.estimate.solution.names) >= result.estimate.nobs:
            return None
        result = least_squares(result)
    diagnostics = row_diagnostics(result, with_leverage=True, with_q=True)
    if facts.family:
        result = working(result)
        diagnostics = replace(diagnostics, sigma=result.estimate.measures.sigma)
    estimate, regression = result.estimate, result.linked().regression
    if regression.sample.source.distributed:  # so that rows can be named
        numbered = replace(regression.sample, source=regression.sample.source.numbered())
        regression = replace(regression, sample=numbered)
    solution = regression.solution
    known = solution.estimated & ~estimate.is_aliased
    if chosen:
        wanted = np.array([name in chosen for name in solution.names])
        if not (wanted & known).any():
            raise OlskitError(
                f"`{chosen[0]}` is aliased ({solution.aliased[chosen[0]]}), so it has no estimate "
                "to judge by. Audit without focus, or drop one of those columns."
            )
    else:  # the intercept depends on where the zeros of the columns happen to be
        wanted = solution.columns != 0
        wanted = wanted if (wanted & known).any() else known
    judged = np.flatnonzero(wanted & known)
    if chosen:
        judged = np.array(sorted(judged, key=lambda at: chosen.index(solution.names[at])))
    return AuditedFit(
        facts, table, estimate, regression, diagnostics, judged, chosen, result, set_aside
    )


def _focus(estimate: Estimate, focus: Any) -> tuple[str, ...]:
    if focus is None:
        return ()
    asked = list(focus) if isinstance(focus, list | tuple | np.ndarray) else [focus]
    if not all(isinstance(name, str) for name in asked):
        raise OlskitError('focus is the name of a coefficient or term, such as "x", or a list.')
    names = estimate.solution.names
    known = {
        term_label(term): [names[at] for at in positions]
        for term, positions in term_positions(estimate.design, estimate.solution).items()
    } | {name: [name] for name in names}
    for name in asked:
        if name not in known:
            raise unknown_name("coefficient or term", name, known)
    return tuple(dict.fromkeys(each for name in asked for each in known[name]))
