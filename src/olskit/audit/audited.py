"""What an audit examines, which coefficients it judges by, and the level of its tests."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from olskit import api
from olskit.audit.findings import Remedy
from olskit.data.memory import MemoryTable
from olskit.design.design import Design
from olskit.design.selection import Roles
from olskit.errors import OlskitError, unknown_name
from olskit.estimators.regression import Regression, regress
from olskit.formula.terms import Term, term_label
from olskit.inference.anova import term_positions
from olskit.inference.vcov import covariance
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.results.assembly import assemble
from olskit.results.context import Context
from olskit.results.estimate import Estimate
from olskit.results.fit import Fit

# An audit has about ten ways to reach "matters". Each, after allowing for its own search, is
# tested at a tenth of 5%.
LEVEL = 0.005
# Evidence below this level is worth a mention, though not a verdict.
SUGGESTIVE = 0.05
# A standard error that is 10% too small turns a 95% interval into a 92.5% one.
WRONG_SE = 1.1
# Standard errors 15% smaller are worth 38% more rows.
WORTHWHILE_SE = 0.85
# With fewer residual degrees of freedom, finding no pattern says little.
TELLING_DF = 15


@dataclass(frozen=True, eq=False)
class Study:
    """A penalised fit is studied through least squares on the same columns."""

    fit: Fit
    context: Context
    estimate: Estimate
    regression: Regression
    judged: Indices  # the positions of the coefficients that costs are measured on
    focus: tuple[str, ...]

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
    def penalised(self) -> bool:
        return self.fit._estimate.penalty is not None

    @property
    def vcov(self) -> str:
        return self.fit.vcov or "classical"

    @property
    def has_constant(self) -> bool:
        return self.estimate.centred

    @property
    def ordinary(self) -> bool:
        """Whether `gls` and `ridge` could fit the same formula."""
        return self.estimate.method not in ("GLS", "2SLS") and not self.estimate.effects

    @cached_property
    def terms(self) -> dict[Term, list[int]]:
        return term_positions(self.design, self.regression.solution)

    @cached_property
    def names(self) -> list[str]:
        return [self.regression.solution.names[at] for at in self.judged]

    @cached_property
    def lengths(self) -> Vector:
        """Each judged coefficient's classical standard error, for unit σ."""
        lengths: Vector = np.linalg.norm(self.regression.solution.loadings[self.judged], axis=1)
        return lengths

    @cached_property
    def directions(self) -> Matrix:
        """Each judged coefficient as a unit vector in Q, which frees every cost of units."""
        return np.asarray(self.regression.solution.loadings[self.judged] / self.lengths[:, None])

    @cached_property
    def reported(self) -> Vector:
        """The fit's own standard errors, over the classical ones."""
        return self.estimate.se[self.judged] / self.lengths / self.estimate.sigma

    def in_units(self, changes: Vector) -> Vector:
        """Changes in classical standard errors, as changes in the judged coefficients."""
        return np.asarray(changes * self.lengths * self.estimate.sigma)

    def refit(self, description: str, *formula: str, **options: Any) -> Remedy:
        if "estimator" in options and self.context.call.options.get("solver") == "svd":
            options |= {"solver": "auto"} if options["estimator"] is api.gls else {}
        return Remedy(description, self.fit, "refit", formula, options)

    def can_apply(self, remedy: Remedy) -> bool:
        """An updated fit has no one call to repeat, and distributed arrays take no formula."""
        call = self.context.call
        if remedy.method != "refit":
            return True
        by_name = isinstance(call.first, str) or isinstance(self.context.table, MemoryTable)
        return call.data is not None and (
            by_name or not (remedy.arguments or "variance" in remedy.options)
        )

    def with_vcov(self, description: str, vcov: str, **options: Any) -> Remedy:
        if self.penalised:
            description += " They are for least squares, so this drops the penalty."
            return self.refit(description, estimator=api.ols, vcov=vcov, **options)
        return Remedy(description, self.fit, "with_vcov", (vcov,), options)


def open_study(fit: Fit, focus: Any) -> Study | None:
    """None if the columns are so many that least squares has no residuals to examine."""
    context, estimate = fit._data(), fit._estimate
    regression, chosen = context.regression, _focus(estimate, focus)
    if estimate.penalty or estimate.solution.minimum_norm:
        if len(estimate.solution.names) >= estimate.nobs:
            return None
        regression = regress(regression.sample)
        spread = covariance(regression, "classical")
        estimate = assemble("OLS", regression, spread, context.table)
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
    return Study(fit, context, estimate, regression, judged, chosen)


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
