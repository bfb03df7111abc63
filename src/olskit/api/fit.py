"""`Fit`: the front of a fitted model. Each method hands over to the module that does the work."""

import os
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from olskit.errors import OlskitError, warn
from olskit.solve.regression import regress
from olskit.formula.terms import term_label
from olskit.diagnostics.collinearity import variance_inflation
from olskit.models.iv.instrument_tests import InstrumentTests, anderson_rubin
from olskit.inference.wald import Test, critical_t
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.threads import serial_blas
from olskit.report import describing
from olskit.results.predict import prediction
from olskit.results import hypotheses as questions
from olskit.results import revising
from olskit.diagnostics import rows
from olskit.results.store import saving
from olskit.results import updating
from olskit.results.context import Context
from olskit.models.estimate import Estimate
from olskit.report.notes import alarms, remarks
from olskit.results.refitting import refit
from olskit.results.result import Result
from olskit.results.tables import NamedVector, frame

if TYPE_CHECKING:
    from olskit.api.audit import Audit
    from olskit.report.summary import Summary


def _from_estimate(path: str, doc: str) -> Any:
    return property(attrgetter(f"_estimate.{path}"), doc=doc)


def _for_maketables(name: str) -> Any:
    def read(fit: "Fit") -> Any:
        return getattr(import_module("olskit.report.maketables"), name)(fit)

    return property(read)


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model, as `ols`, `gls`, `ridge`, `lasso`, `iv` and `load` return it.

    It holds nothing that grows with the rows. Values for each row are computed from the data on
    request, so a fit that was loaded or unpickled does not have them.
    """

    _estimate: Estimate
    _context: Context | None = None

    method: ClassVar[str] = _from_estimate("method", "The estimator's name.")
    formula: ClassVar[str] = _from_estimate("formula", "The model, as text.")
    rss: ClassVar[float] = _from_estimate("solution.rss", "Weighted residual sum of squares.")
    tss: ClassVar[float] = _from_estimate("tss", "Total sum of squares, centred as R² is.")
    sigma: ClassVar[float] = _from_estimate("sigma", "√(rss/df_resid).")
    r2: ClassVar[float] = _from_estimate("r2", "Centred if the columns span a constant.")
    r2_adj: ClassVar[float] = _from_estimate("r2_adj", "R² adjusted for degrees of freedom.")
    r2_within: ClassVar[float] = _from_estimate("r2_within", "R² net of absorbed effects.")
    f_stat: ClassVar[float] = _from_estimate("slopes_test.statistic", "Wald test of all slopes.")
    f_p: ClassVar[float] = _from_estimate("slopes_test.p", "The p-value of `f_stat`.")
    loglik: ClassVar[float] = _from_estimate("loglik", "Gaussian log-likelihood.")
    solver: ClassVar[str] = _from_estimate("solution.route", "How it was solved in the end.")
    condition_number: ClassVar[float] = _from_estimate("condition_number", "With unit columns.")

    @property
    def names(self) -> list[str]:
        return list(self._estimate.solution.names)

    @cached_property
    def coef(self) -> NamedVector:
        return NamedVector(self.names, describing.coefficients(self._estimate))

    @cached_property
    def se(self) -> NamedVector:
        return NamedVector(self.names, self._estimate.se)

    @cached_property
    def t(self) -> NamedVector:
        return NamedVector(self.names, describing.t_values(self._estimate))

    @cached_property
    def p(self) -> NamedVector:
        return NamedVector(self.names, describing.p_values(self._estimate))

    @property
    def cov(self) -> Matrix:
        """The coefficients' covariance, NaN in the row and column of an undefined error."""
        return self._estimate.cov()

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
        estimate = self._estimate
        return describing.whole(estimate.parameters) if estimate.penalty else estimate.solution.rank

    @property
    def df_resid(self) -> float:
        return describing.whole(self._estimate.df_resid)

    @property
    def aic(self) -> float:
        return self._estimate.information(bayesian=False)

    @property
    def bic(self) -> float:
        return self._estimate.information(bayesian=True)

    @property
    def alpha(self) -> float | None:
        return self._estimate.penalty.alpha if self._estimate.penalty else None

    @property
    def path(self) -> Any:
        """For each alpha tried: `alpha`, `df`, `score`, and the coefficients."""
        return questions.penalty_path(self._estimate)

    @property
    def ar_coef(self) -> Vector | None:
        return None if self._estimate.ar is None else self._estimate.ar.coef.copy()

    @property
    def variance_coef(self) -> dict[str, float] | None:
        """The slopes of feasible WLS's model for the log variance."""
        return dict(self._estimate.variance.coef) if self._estimate.variance else None

    @property
    def notes(self) -> list[str]:
        return alarms(self._estimate) + remarks(self._estimate)

    @property
    def dropped(self) -> dict[str, int]:
        return dict(self._estimate.moments.dropped)

    @property
    def aliased(self) -> dict[str, str]:
        return dict(self._estimate.solution.aliased)

    def conf_int(self, level: float = 0.95) -> Any:
        """A table of `term`, `lower` and `upper`."""
        questions.sampling_covariance(self._estimate, "an interval")
        return frame({"term": self.names} | self._bounds(level), self._estimate.pandas)

    def tidy(self, level: float = 0.95) -> Any:
        """A table of `term`, `coef`, `se`, `t`, `p`, `lower` and `upper`."""
        columns = {key: np.asarray(getattr(self, key)) for key in ("coef", "se", "t", "p")}
        return frame({"term": self.names} | columns | self._bounds(level), self._estimate.pandas)

    def _bounds(self, level: float) -> dict[str, Any]:
        estimate = self._estimate
        half = critical_t(level, np.nan if estimate.penalty else estimate.coef_df) * estimate.se
        return {"lower": self.coef - half, "upper": self.coef + half}

    @property
    def rows(self) -> Indices:
        """The positions in the data, from 0, of the rows used. Row-level values follow these."""
        return rows.positions(self._data())

    @property
    def fitted(self) -> Vector:
        return rows.fitted(self._data())

    @property
    def residuals(self) -> Vector:
        """The response less its fitted value, neither weighted nor whitened."""
        return rows.residuals(self._data())

    @property
    @serial_blas()
    def leverage(self) -> Vector:
        return rows.leverage(self._data("Leverage", "Lasso", "Elastic net"))

    @property
    @serial_blas()
    def press(self) -> float:
        """The weighted sum of squared leave-one-out errors; NaN where it has no closed form."""
        estimate = self._estimate
        if estimate.covariance is None or estimate.instruments or len(estimate.effects) > 1:
            return np.nan
        return rows.press(self._data())

    @serial_blas()
    def influence(self) -> Any:
        """Each row's leverage, scaled residuals, Cook's distance, DFFITS and DFBETAS."""
        context = self._data("Influence", "Ridge", "Lasso", "Elastic net", "2SLS")
        return rows.influence(self._estimate, context)

    @property
    def projection(self) -> "rows.Projection":  # type: ignore[name-defined]
        return rows.Projection(self._geometry("The projection"))

    def pseudoinverse(self) -> Matrix:
        """The k × n matrix that takes the response to the coefficients."""
        return rows.pseudoinverse(self._estimate, self._geometry("The pseudoinverse"))

    def design_matrix(self) -> Matrix:
        """X for the rows used, with a column for each of `names`."""
        return rows.design_matrix(self._estimate, self._data())

    @serial_blas()
    def test(self, hypothesis: "str | list[str] | Fit") -> Test:
        """An F test of equations such as "x1 = x2, x3 = 0", or against a nested smaller fit."""
        if isinstance(hypothesis, Fit):
            return questions.nested_test(self._estimate, self._context, hypothesis._estimate)
        equations = hypothesis if isinstance(hypothesis, list | tuple) else [hypothesis]
        if not all(isinstance(equation, str) for equation in equations):
            raise OlskitError('A hypothesis is text, such as "x1 = x2", or a smaller fit.')
        return questions.hypothesis_test(self._estimate, self._context, ", ".join(equations))

    @serial_blas()
    def anova(self, type: int = 2) -> Any:
        """A table of `term`, `df`, `sum_sq`, `f` and `p`. F is under the fit's covariance."""
        return questions.anova(self._estimate, type)

    @serial_blas()
    def vif(self) -> dict[str, float]:
        """Each term's variance inflation factor, generalised if it has several columns."""
        estimate = self._estimate
        solution, moments = estimate.solution, estimate.moments
        if estimate.penalty or solution.minimum_norm:
            if len(solution.names) > estimate.nobs:
                raise OlskitError("With more columns than rows, every VIF is infinite.")
            unpenalised = regress(self._data().regression.sample)
            solution, moments = unpenalised.solution, unpenalised.moments
        found = variance_inflation(estimate.design, solution, moments)
        return {term_label(term): value for term, value in found.items()}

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
        return present(*revising.with_vcov(self._estimate, self._linked(), vcov, lags, given))

    def refit(self, formula: str | None = None, *, estimator: Any = None, **options: Any) -> "Fit":
        """The same call on the fit's rows, with another formula, estimator or options.

        Rows that the fit dropped for a missing value stay out. Data that has changed is refused.
        """
        return refit(self._estimate, self._linked(), formula, estimator, options)  # type: ignore[no-any-return]

    @serial_blas()
    def update(
        self, new: Any, y: Any = None, *, weights: Any = None, freq: Any = None, cluster: Any = None
    ) -> "Fit":
        """The OLS or WLS fit to the earlier rows and these, with levels and knots as they were."""
        given = {"weights": weights, "freq": freq, "cluster": cluster}
        return present(*updating.update(self._estimate, self._context, new, y, given))

    def fixed_effects(self) -> dict[str, dict[Any, float]]:
        """Factor → level → effect. The largest factor carries the constant."""
        return questions.fixed_effects(self._estimate)

    def first_stage(self) -> dict[str, questions.FirstStage]:
        """Endogenous column → its regression on the instruments, with their strength."""
        return {k: questions.FirstStage.of(v) for k, v in self._instruments().strength.items()}

    @property
    def wu_hausman(self) -> Test:
        """The test that the instrumented columns are exogenous after all."""
        return self._instruments().wu_hausman

    @property
    def overidentification(self) -> Test | None:
        """Sargan's test under classical errors, else Hansen's J. None if exactly identified."""
        return self._instruments().overidentification

    @serial_blas()
    def anderson_rubin(self, level: float = 0.95) -> list[tuple[float, float]]:
        """A confidence set that holds however weak the instruments; maybe unbounded or empty."""
        names, spread = list(self._instruments().strength), self._estimate.covariance
        if len(names) != 1 or spread is None:
            raise OlskitError("Anderson-Rubin intervals are for one endogenous column.")
        critical_t(level, 1)
        stage, centre = self._data().stages[0], np.nan_to_num(self.coef[names[0]])
        return anderson_rubin(stage, centre, spread.kind, spread.lags, level)

    @serial_blas()
    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        level: float = 0.95,
        *,
        unseen: str = "error",
        weights: Any = None,
        time: Any = None,
        unit: Any = None,
    ) -> Any:
        """An array; with `interval`, a table of `fit`, `se`, `lower`, `upper`. Lazy stays lazy."""
        given, own = {"weights": weights, "time": time, "unit": unit}, new is None
        passed = [f"<{role}>" for role, value in given.items() if value is not None]
        if own:
            call = revising.own_call(self._data())
            new = call.data if isinstance(call.first, str) else call.first
            given = {k: call.options.get(k) if v is None else v for k, v in given.items()}
        prepared = prediction.prepare(
            self._estimate, new, given, interval, level, unseen, own_rows=own
        )
        if own:
            self._linked().verify_reopened(prepared[0], prepared[1].selection.request, passed)
        return prediction.predict(*prepared, new)

    @serial_blas()
    def score(
        self, new: Any, y: Any = None, *, weights: Any = None, unseen: str = "error"
    ) -> float:
        """R² on new rows, about their own mean. It is negative if that mean would do better."""
        given = {"weights": weights}
        prepared = prediction.prepare(self._estimate, new, given, unseen=unseen, y=y, scoring=True)
        return prediction.score(*prepared)

    def summary(self, level: float = 0.95) -> "Summary":
        from olskit.report.summary import summarise

        return summarise(self, level)

    def audit(self, focus: Any = None) -> "Audit":
        """Which Gauss-Markov assumption breaks, what that costs, and how to mend it."""
        from olskit.api.audit import Audit
        from olskit.audit.auditing import audit

        return Audit(self, audit(Result(self._estimate, self._context), focus))

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """A matplotlib Figure: the diagnostic panels, or the one named."""
        from olskit.report.plots import plot_fit

        return plot_fit(Result(self._estimate, self._context), kind, **options)

    def to_dict(self) -> dict[str, Any]:
        """The results as plain data for JSON, with None for NaN."""
        return describing.describe(self._estimate)

    def save(self, path: str | os.PathLike[str]) -> None:
        saving.save(self._estimate, path)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    __maketables_coef_table__ = _for_maketables("coef_table")
    __maketables_stat__ = _for_maketables("statistics")
    __maketables_depvar__ = _for_maketables("response")
    __maketables_fixef_string__ = _for_maketables("absorbed")
    __maketables_vcov_info__ = _for_maketables("covariance")

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self._estimate,)

    def _linked(self) -> Context:
        return Result(self._estimate, self._context).linked()

    def _data(self, what: str = "", *refused: str) -> Context:
        """The link to the data, once that is seen to be unchanged."""
        if self.method in refused:
            raise OlskitError(f"{what} has no closed form for a {self.method} fit. Use ols().")
        self._linked().verify()
        return self._linked()

    def _geometry(self, what: str) -> Context:
        if self._estimate.effects:
            raise OlskitError(f"{what} needs the absorbed effects as columns. Write them as C().")
        return self._data(what, "Lasso", "Elastic net", "2SLS", "GLS")

    def _instruments(self) -> InstrumentTests:
        if self._estimate.instruments is None:
            raise OlskitError("This fit has no instruments. See ok.iv().")
        return self._estimate.instruments


def present(estimate: Estimate, context: Context | None) -> Fit:
    """The fit, after warning of whatever in it must not pass unnoticed."""
    for note in alarms(estimate):
        warn(note)
    return Fit(estimate, context)


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a model that `Fit.save` wrote. Nothing in the file is executed."""
    return Fit(saving.load(path))
