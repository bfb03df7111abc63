"""`Fit`: the front of a fitted model. Each method hands over to the module that does the work.

Modules that a plain fit does not need are imported by the methods that do, to keep start-up short.
"""

import os
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, overload

import numpy as np

from olskit.api.by_variable import ReadByVariable
from olskit.diagnostics import projection, rows
from olskit.diagnostics.collinearity import condition_number, term_inflation
from olskit.diagnostics.projection import Projection
from olskit.errors import OlskitError, check_choice, warn
from olskit.formula.terms import term_label
from olskit.habits import advising, no_attribute
from olskit.inference.wald import Test, critical_t
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.threads import serial_blas
from olskit.models.catalogue import MODELS
from olskit.models.estimate import Estimate, Feature
from olskit.report import describing
from olskit.report.notes import alarms, all_notes
from olskit.results import coefficients, hypotheses, revising
from olskit.results.refitting import refit
from olskit.results.result import DataLink, Result
from olskit.results.tables import NamedVector, frame

if TYPE_CHECKING:
    from olskit.api.audit import Audit
    from olskit.api.first_stage import FirstStage
    from olskit.api.resampled import Resampled
    from olskit.models.iv.instrument_tests import InstrumentTests
    from olskit.report.summary import Summary


def _from_estimate(path: str, doc: str) -> Any:
    return property(attrgetter(f"_result.estimate.{path}"), doc=doc)


def _extra(name: str, doc: str) -> Any:
    """A result that only some models have, and that is None for the others."""
    return property(lambda fit: fit._estimate.details.extras(fit._estimate).get(name), doc=doc)


def _for_maketables(name: str) -> Any:
    def read(fit: "Fit") -> Any:
        return getattr(import_module("olskit.report.maketables"), name)(fit._estimate)

    return property(read)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(ReadByVariable):
    """A fitted model, as an estimator or `load` returns it.

    It holds nothing that grows with the rows. Values for each row are computed from the data on
    request, so a fit that was loaded or unpickled does not have them.
    """

    _result: Result

    method: ClassVar[str] = _from_estimate("details.method", "The estimator's name.")
    formula: ClassVar[str] = _from_estimate("design.formula_text", "The model, as text.")
    rss: ClassVar[float] = _from_estimate("measures.rss", "Weighted residual sum of squares.")
    tss: ClassVar[float] = _from_estimate("measures.tss", "Total sum of squares, centred as R² is.")
    sigma: ClassVar[float] = _from_estimate("measures.sigma", "√(rss/df_resid).")
    r2: ClassVar[float] = _from_estimate("measures.r2", "Centred if the columns span a constant.")
    r2_adj: ClassVar[float] = _from_estimate(
        "measures.r2_adj", "R² adjusted for degrees of freedom."
    )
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
        return list(self._estimate.solution.names)

    @cached_property
    def coef(self) -> NamedVector:
        return NamedVector(self.names, self._estimate.coef)

    @cached_property
    def se(self) -> NamedVector:
        return NamedVector(self.names, self._estimate.se)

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
        return coefficients.covariance_matrix(self._estimate)

    @property
    def vcov(self) -> str | None:
        """The covariance's name."""
        return self._estimate.covariance.kind if self._estimate.covariance else None

    @property
    def nobs(self) -> int:
        return int(self._estimate.nobs)

    @property
    def rank(self) -> float:
        """Of X, without absorbed effects. For a penalised fit, its effective degrees of freedom."""
        return describing.whole(self._estimate.rank)

    @property
    def df_resid(self) -> float:
        return describing.whole(self._estimate.df_resid)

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
        return all_notes(self._estimate)

    @property
    def dropped(self) -> dict[str, int]:
        return dict(self._estimate.moments.dropped)

    @property
    def aliased(self) -> dict[str, str]:
        return dict(self._estimate.solution.aliased)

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

    @property
    def rows(self) -> Indices:
        """The positions in the data, from 0, of the rows used. Row-level values follow these."""
        return rows.positions(self._result.verified())

    @property
    def fitted(self) -> Vector:
        return rows.fitted(self._result.verified())

    @property
    def residuals(self) -> Vector:
        """The response less its fitted value, neither weighted nor whitened."""
        return rows.residuals(self._result.verified())

    def residuals_of(self, kind: str = "deviance", *, seed: int = 0) -> Vector:
        """A GLM's "deviance", "pearson", "working", "response" or (seeded) "quantile" residuals."""
        from olskit.models.glm.residuals import residuals

        return residuals(self._estimate, self._result.verified().fitted, kind, seed)

    @property
    def robust_weights(self) -> Vector:
        """The weight that `robust` gave each row, from 0 for an outlier to 1."""
        from olskit.models.robust.model import robust_weights

        return robust_weights(self._result.verified().fitted)

    @property
    @serial_blas()
    def leverage(self) -> Vector:
        return rows.leverage(self._result.verified(Feature.LEVERAGE, "Leverage"))

    @property
    @serial_blas()
    def press(self) -> float:
        """The weighted sum of squared leave-one-out errors; NaN where it has no closed form."""
        if not self._estimate.supports(Feature.PRESS):
            return np.nan
        return rows.press(self._result.verified())

    @serial_blas()
    def influence(self) -> Any:
        """Each row's leverage, scaled residuals, Cook's distance, DFFITS and DFBETAS."""
        link = self._result.verified(Feature.INFLUENCE, "Influence")
        return rows.influence(self._estimate, link)

    @property
    def projection(self) -> Projection:
        return Projection(self._geometry("The projection"))

    def pseudoinverse(self) -> Matrix:
        """The k × n matrix that takes the response to the coefficients."""
        return projection.pseudoinverse(self._estimate, self._geometry("The pseudoinverse"))

    def design_matrix(self) -> Matrix:
        """X for the rows used, with a column for each of `names`."""
        return rows.design_matrix(self._estimate, self._result.verified())

    @serial_blas()
    def test(self, hypothesis: "str | list[str] | Fit") -> Test:
        """An F test of equations such as "x1 = x2, x3 = 0", or against a nested smaller fit."""
        if isinstance(hypothesis, Fit):
            from olskit.results import deviances

            return deviances.nested_test(self._result, hypothesis._estimate)
        equations = hypothesis if isinstance(hypothesis, list | tuple) else [hypothesis]
        if not all(isinstance(equation, str) for equation in equations):
            raise OlskitError('A hypothesis is text, such as "x1 = x2", or a smaller fit.')
        return hypotheses.hypothesis_test(self._estimate, self._result.link, ", ".join(equations))

    @serial_blas()
    def bootstrap(
        self,
        hypothesis: str,
        *,
        reps: int = 9999,
        seed: int = 0,
        level: float = 0.95,
        cluster: Any = None,
    ) -> "Resampled":
        """The restricted wild bootstrap of one equation, over the fit's clusters, or else rows."""
        from olskit.api.resampled import Resampled
        from olskit.results.resampling import bootstrap

        return Resampled.of(bootstrap(self._result, hypothesis, reps, seed, level, cluster))

    @serial_blas()
    def placebo(
        self,
        treatment: str,
        *,
        reps: int = 9999,
        seed: int = 0,
        level: float = 0.95,
        cluster: Any = None,
        time: Any = None,
    ) -> "Resampled":
        """A coefficient against those from giving its treatment to each other cluster in turn."""
        from olskit.api.resampled import Resampled
        from olskit.results.resampling import placebo

        given = {"cluster": cluster, "time": time}
        return Resampled.of(placebo(self._result, treatment, reps, seed, level, given))

    @serial_blas()
    def lr_test(self, smaller: "Fit") -> Test:
        """A GLM's likelihood-ratio test against a nested fit. It trusts the family's variance."""
        from olskit.results import deviances

        if not isinstance(smaller, Fit):
            raise OlskitError("lr_test takes a smaller fit. For equations, use test().")
        return deviances.lr_test(self._result, smaller._estimate)

    @serial_blas()
    def anova(self, type: int = 2) -> Any:
        """A table of `term`, `df`, `sum_sq`, `f` and `p`. F is under the fit's covariance.

        A GLM's has `term`, `df`, `deviance`, `statistic`, `p` and the `test` that gave them.
        """
        if self._estimate.supports(Feature.DEVIANCE):
            from olskit.results import deviances

            return deviances.anova(self._result, type)
        return hypotheses.anova(self._estimate, type)

    @serial_blas()
    def vif(self) -> dict[str, float]:
        """Each term's variance inflation factor, generalised if it has several columns."""
        return {term_label(term): value for term, value in term_inflation(self._result).items()}

    @serial_blas()
    def with_vcov(
        self,
        vcov: str | None = None,
        *,
        cluster: Any = None,
        time: Any = None,
        unit: Any = None,
        lags: int | None = None,
    ) -> "Fit":
        """The same coefficients with other standard errors."""
        given = {"cluster": cluster, "time": time, "unit": unit}
        return present(revising.with_vcov(self._result, vcov, lags, given))

    def refit(self, formula: str | None = None, *, estimator: Any = None, **options: Any) -> "Fit":
        """The same call on the fit's rows, with another formula, estimator or options.

        Rows that the fit dropped for a missing value stay out. Data that has changed is refused.
        """
        name = getattr(estimator, "__name__", str(estimator))
        if estimator is not None:
            check_choice("estimator", name, MODELS)
        return present(refit(self._result, formula, MODELS.get(name), options))

    @serial_blas()
    def update(
        self,
        new: Any,
        y: Any = None,
        *,
        weights: Any = None,
        sampling_weights: Any = None,
        freq: Any = None,
        cluster: Any = None,
    ) -> "Fit":
        """The OLS or WLS fit to the earlier rows and these, with levels and knots as they were."""
        from olskit.results.updating import update

        given = {
            "weights": weights,
            "sampling_weights": sampling_weights,
            "freq": freq,
            "cluster": cluster,
        }
        return present(update(self._result, new, y, given))

    def fixed_effects(self) -> dict[str, dict[Any, float]]:
        """Factor → level → effect, and slopes under `firm[year]`. The largest has the constant."""
        from olskit.results.fixed_effects import fixed_effects

        return fixed_effects(self._estimate)

    @overload
    def first_stage(self) -> "dict[str, FirstStage]": ...

    @overload
    def first_stage(self, name: str) -> "Fit": ...

    def first_stage(self, name: str | None = None) -> "dict[str, FirstStage] | Fit":
        """Endogenous column → its regression on the instruments, with their strength.

        Given a column's `name`, that regression as a `Fit`, for tables.
        """
        from olskit.api.first_stage import FirstStage
        from olskit.results import stages

        if name is not None:
            return present(stages.first_stage(self._result, name))
        return {k: FirstStage.of(v) for k, v in self._instrument_tests.strength.items()}

    def reduced_form(self) -> "Fit":
        """The response on the instruments and the exogenous terms, on this fit's rows."""
        from olskit.results import stages

        return present(stages.reduced_form(self._result))

    @property
    def wu_hausman(self) -> Test:
        """The test that the instrumented columns are exogenous after all."""
        return self._instrument_tests.wu_hausman

    @property
    def overidentification(self) -> Test | None:
        """Sargan's test under classical errors, else Hansen's J. None if exactly identified."""
        return self._instrument_tests.overidentification

    @serial_blas()
    def anderson_rubin(self, level: float = 0.95) -> list[tuple[float, float]]:
        """A confidence set that holds however weak the instruments; maybe unbounded or empty."""
        from olskit.models.iv.anderson_rubin import anderson_rubin

        names, vcov = list(self._instrument_tests.strength), self._estimate.covariance
        if len(names) != 1 or vcov is None:
            raise OlskitError("Anderson-Rubin intervals are for one endogenous column.")
        critical_t(level, 1)
        stage, centre = self._result.verified().fitted.stages[0], np.nan_to_num(self.coef[names[0]])
        return anderson_rubin(stage, centre, vcov.name, vcov.lags, level)

    @advising("keyword of a method")
    @serial_blas()
    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        level: float = 0.95,
        *,
        scale: str = "response",
        unseen: str = "error",
        weights: Any = None,
        time: Any = None,
        unit: Any = None,
    ) -> Any:
        """An array; with `interval`, a table of `fit`, `se`, `lower`, `upper`. Lazy stays lazy.

        `scale="original"` gives the mean of y itself after `log(y)`, `sqrt(y)` or `asinh(y)`.
        """
        from olskit.results.predict.prediction import predict

        given = {"weights": weights, "time": time, "unit": unit}
        return predict(self._result, new, given, interval, level, unseen, scale)

    @serial_blas()
    def score(
        self,
        new: Any,
        y: Any = None,
        *,
        weights: Any = None,
        sampling_weights: Any = None,
        scale: str = "response",
        unseen: str = "error",
    ) -> float:
        """R² on new rows, about their own mean. It is negative if that mean would do better."""
        from olskit.results.predict.scoring import score

        given = {"weights": weights, "sampling_weights": sampling_weights}
        return score(self._result, new, y, given, unseen, scale)

    @advising("keyword of a method")
    def summary(self, level: float = 0.95) -> "Summary":
        from olskit.report.summary import summarise

        return summarise(self._estimate, level)

    def audit(self, focus: Any = None) -> "Audit":
        """Which Gauss-Markov assumption breaks, what that costs, and how to mend it."""
        from olskit.api.audit import Audit
        from olskit.audit.auditing import audit

        return Audit(self, audit(self._result, focus))

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """A matplotlib Figure: the diagnostic panels, or the one named."""
        from olskit.report.plots import plot_fit

        return plot_fit(self._result, kind, **options)

    def to_dict(self) -> dict[str, Any]:
        """The results as plain data for JSON, with None for NaN."""
        return describing.describe(self._estimate)

    @serial_blas()
    def save(self, path: str | os.PathLike[str]) -> None:
        from olskit.results.store import saving

        saving.save(savable(self), path)

    if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

        def __getattr__(self, name):
            if hasattr(Fit, name):  # a property has failed, and its own error says why
                return object.__getattribute__(self, name)
            raise no_attribute("attribute", "'Fit' object", name)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    __maketables_coef_table__ = _for_maketables("coef_table")
    __maketables_stat__ = _for_maketables("statistics")
    __maketables_depvar__ = _for_maketables("response")
    __maketables_fixef_string__ = _for_maketables("absorbed")
    __maketables_vcov_info__ = _for_maketables("covariance")

    @serial_blas()
    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (Result(self._result.learner.completed()),)

    @property
    def _estimate(self) -> Estimate:
        return self._result.estimate

    @property
    def _instrument_tests(self) -> "InstrumentTests":
        from olskit.models.iv.model import tests_of

        return tests_of(self._estimate)

    def _geometry(self, what: str) -> DataLink:
        if self._estimate.effects:
            raise OlskitError(f"{what} needs the absorbed effects as columns. Write them as C().")
        return self._result.verified(Feature.PROJECTION, what)


def present(result: Result) -> Fit:
    """The fit, after warning of whatever in it must not pass unnoticed."""
    for note in alarms(result.estimate):
        warn(note)
    return Fit(result)


def savable(fit: Fit) -> Estimate:
    """The estimate, with all that it needs to predict without its data."""
    estimate = fit._result.learner.completed()
    if estimate.noise_lost and fit._result.link is not None:
        warn(
            "The data has changed or gone since the fit, so the saved model has no prediction "
            "intervals. To keep them, save while the data is as it was."
        )
    return estimate
