"""The coefficients and measures of a `Fit`, which need none of its data."""

from functools import cached_property
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np

from olskit.api.front import Front
from olskit.diagnostics.collinearity import condition_number
from olskit.errors import OlskitError
from olskit.habits import advising
from olskit.linalg.arrays import Matrix, Vector
from olskit.models.estimate import Estimate, Feature
from olskit.report.notes import all_notes
from olskit.report.plain_data import whole
from olskit.results import coefficients
from olskit.results.tables import NamedVector, frame


def _from_estimate(path: str, doc: str) -> Any:
    return property(attrgetter(f"_begun.estimate.{path}"), doc=doc)


def _with_df(path: str, doc: str) -> Any:
    """A measure that needs the degrees of freedom, which a ridge may have yet to count."""
    return property(attrgetter(f"_estimate.{path}"), doc=doc)


def _extra(name: str, doc: str) -> Any:
    """A result that only some models have, and that is None for the others."""
    return property(lambda fit: (own := fit._begun.estimate).details.extras(own).get(name), doc=doc)


class ReadByCoefficient(Front):
    method: ClassVar[str] = _from_estimate("details.method", "The estimator's name.")
    formula: ClassVar[str] = _from_estimate("design.formula_text", "The model, as text.")
    rss: ClassVar[float] = _from_estimate("measures.rss", "Weighted residual sum of squares.")
    tss: ClassVar[float] = _from_estimate("measures.tss", "Total sum of squares, centred as R² is.")
    sigma: ClassVar[float] = _with_df("measures.sigma", "The root of rss/df_resid.")
    r2: ClassVar[float] = _from_estimate("measures.r2", "Centred if the columns span a constant.")
    r2_adj: ClassVar[float] = _with_df("measures.r2_adj", "R² adjusted for degrees of freedom.")
    r2_within: ClassVar[float] = _from_estimate("measures.r2_within", "R² net of absorbed effects.")
    loglik: ClassVar[float] = _from_estimate("measures.loglik", "As R's `logLik`.")
    solver: ClassVar[str] = _from_estimate("solution.route", "How it was solved in the end.")
    aic: ClassVar[float] = _from_estimate("measures.aic", "As R's, which counts the variance.")
    bic: ClassVar[float] = _from_estimate("measures.bic", "As R's, which counts the variance.")
    alpha: ClassVar[float | None] = _extra("alpha", "The penalty.")
    deviance: ClassVar[float | None] = _extra("deviance", "Twice a GLM's shortfall in loglik.")
    null_deviance: ClassVar[float | None] = _extra("null_deviance", "That of a constant alone.")
    dispersion: ClassVar[float | None] = _extra("dispersion", "Pearson's for a gamma; else 1.")
    theta: ClassVar[float | None] = _extra("theta", "Negative binomial: Var = mean + mean²/theta.")
    ar_coef: ClassVar[Vector | None] = _extra("ar_coef", "The coefficients of the AR errors.")
    variance_coef: ClassVar[dict[str, float] | None] = _extra(
        "variance_coef", "The slopes of feasible WLS's model for the log variance."
    )

    @property
    def names(self) -> list[str]:
        return list(self._begun.estimate.solution.names)

    @cached_property
    def coef(self) -> NamedVector:
        return NamedVector(self.names, self._begun.estimate.coef)

    @cached_property
    def se(self) -> NamedVector:
        return NamedVector(self.names, self._with_errors("standard errors").se)

    @cached_property
    def df(self) -> NamedVector:
        """The degrees of freedom of each t test."""
        return NamedVector(self.names, coefficients.degrees_of_freedom(self._estimate))

    @cached_property
    def t(self) -> NamedVector:
        return NamedVector(self.names, coefficients.t_values(self._estimate))

    @cached_property
    def p(self) -> NamedVector:
        return NamedVector(self.names, coefficients.p_values(self._estimate))

    @property
    def cov(self) -> Matrix:
        """The coefficients' covariance, NaN in the row and column of an undefined error."""
        return coefficients.covariance_matrix(self._with_errors("a covariance"))

    @property
    def vcov(self) -> str | None:
        """The covariance's name."""
        return self._estimate.covariance.kind if self._estimate.covariance else None

    @property
    def nobs(self) -> int:
        return int(self._begun.estimate.nobs)

    @property
    def rank(self) -> float:
        """Of X, without absorbed effects. For a penalised fit, its effective degrees of freedom."""
        return whole(self._counted().rank)

    @property
    def df_resid(self) -> float:
        return whole(self._counted().df_resid)

    @property
    def f_stat(self) -> float:
        """The Wald test of all slopes, under the fit's covariance."""
        return coefficients.slopes_test(self._estimate).statistic

    @property
    def f_p(self) -> float:
        return coefficients.slopes_test(self._estimate).p

    @property
    def condition_number(self) -> float:
        """Of X with columns of unit length."""
        return condition_number(self._estimate)

    @property
    def path(self) -> Any:
        """For each alpha tried: `alpha`, `df`, `score`, and the coefficients."""
        from olskit.models.penalised.details import penalty_path

        path = penalty_path(self._estimate)
        return path and frame(path, self._estimate.pandas)

    @property
    def notes(self) -> list[str]:
        return all_notes(self._begun.at_hand.estimate)

    @property
    def dropped(self) -> dict[str, int]:
        return dict(self._begun.estimate.moments.dropped)

    @property
    def aliased(self) -> dict[str, str]:
        return dict(self._begun.estimate.solution.aliased)

    @advising("keyword of a method")
    def conf_int(self, level: float = 0.95) -> Any:
        """A table of `term`, `lower` and `upper`."""
        self._estimate.require(Feature.TESTS, "an interval")
        table = self.tidy(level)
        if level < 0.5:  # statsmodels takes alpha in this place
            raise OlskitError(
                f"conf_int takes the coverage, not alpha: write conf_int({1 - level:g}). For an "
                f"interval that holds only {level:g} of the time, use tidy({level:g})."
            )
        return table[["term", "lower", "upper"]]

    def tidy(self, level: float = 0.95, *, exponentiate: bool = False) -> Any:
        """A table of `term`, `coef`, `se`, `t`, `p`, `lower` and `upper`.

        `exponentiate` gives odds or rate ratios, with `se` by the delta method.
        """
        columns = coefficients.coefficient_table(self._estimate, level)
        if exponentiate:
            with np.errstate(over="ignore"):
                columns |= {key: np.exp(columns[key]) for key in ("coef", "lower", "upper")}
            columns["se"] = columns["se"] * columns["coef"]
        return frame({"term": self.names} | columns, self._estimate.pandas)

    def _with_errors(self, what: str) -> Estimate:
        if self._estimate.details.has_errors:
            self._estimate.require_whole(what)
        return self._estimate

    def _counted(self) -> Estimate:
        estimate = self._begun.estimate
        if np.isnan(estimate.parameters):
            return self._with_errors("its effective degrees of freedom")
        return estimate
