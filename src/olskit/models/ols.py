"""Ordinary and weighted least squares, with or without absorbed effects."""

from dataclasses import dataclass

from olskit.inference.linearised import Linearised
from olskit.models.estimate import Feature, Fitted
from olskit.models.gaussian import Projected, total_squares
from olskit.models.model import Model
from olskit.models.problem import Problem
from olskit.models.records import declare
from olskit.options import ERROR_OPTIONS, ROW_OPTIONS
from olskit.solve.absorbing.effects import fitted_effects
from olskit.solve.regression import Regression, regress


@dataclass(frozen=True, eq=False)
class OLSDetails(Projected):
    supports = frozenset(Feature) - {Feature.FORECAST, Feature.DEVIANCE}


@dataclass(frozen=True)
class OLS(Model):
    name = "ols"
    takes = (*ROW_OPTIONS, *ERROR_OPTIONS, "solver")
    absorbs = True

    def fit(self, problem: Problem) -> Fitted:
        sample, absorbed = problem.demeaned()
        return least_squares(regress(sample, problem.solver, absorbed))


def least_squares(regression: Regression) -> Fitted:
    method = "OLS" if regression.sample.selection.roles.weights is None else "WLS"
    details = OLSDetails(method, total_squares(regression))
    return Fitted(details, Linearised.of(regression), regression.sample, fitted_effects(regression))


declare(OLSDetails, "ols", "method tss")
