"""`Fit`: the front of a fitted model. Each method hands over to the module that does the work.

Modules that a plain fit does not need are imported by the methods that do, to keep start-up short.
"""

import os
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, overload

from olskit.api.by_coefficient import ReadByCoefficient
from olskit.api.by_row import ReadByRow
from olskit.api.by_variable import ReadByVariable
from olskit.api.testing import Tested
from olskit.diagnostics.collinearity import term_inflation
from olskit.errors import check_choice, warn
from olskit.formula.terms import term_label
from olskit.habits import advising, no_attribute
from olskit.linalg.threads import serial_blas
from olskit.models.catalogue import MODELS
from olskit.models.estimate import Estimate
from olskit.report.notes import alarms
from olskit.report.plain_data import fit_data
from olskit.results import revising
from olskit.results.refitting import refit
from olskit.results.result import Result

if TYPE_CHECKING:
    from olskit.api.audit import Audit
    from olskit.api.first_stage import FirstStage
    from olskit.report.summary import Summary


def _for_maketables(name: str) -> Any:
    def read(fit: "Fit") -> Any:
        return getattr(import_module("olskit.report.maketables"), name)(fit._estimate)

    return property(read)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(ReadByCoefficient, ReadByRow, ReadByVariable, Tested):
    """A fitted model, as an estimator or `load` returns it.

    It holds nothing that grows with the rows. Values for each row are computed from the data on
    request, so a fit that was loaded or unpickled does not have them.
    """

    _begun: Result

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
        return present(refit(self._begun, formula, MODELS.get(name), options))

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
        result = self._result if interval or scale == "original" else self._begun
        return predict(result, new, given, interval, level, unseen, scale)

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
        return score(
            self._result if scale == "original" else self._begun, new, y, given, unseen, scale
        )

    @advising("keyword of a method")
    @serial_blas()
    def summary(self, level: float = 0.95) -> "Summary":
        from olskit.report.summary import summarise

        return summarise(self._begun.at_hand.estimate, level)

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
        return fit_data(self._estimate)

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
        return Fit, (Result(self._begun.at_hand.learner.completed()),)


def present(result: Result) -> Fit:
    """The fit, after warning of whatever in it must not pass unnoticed."""
    for note in alarms(result.estimate):
        warn(note)
    return Fit(result)


def savable(fit: Fit) -> Estimate:
    """The estimate, with all that it needs to predict without its data."""
    estimate = fit._begun.at_hand.learner.completed()
    if estimate.noise_lost and fit._begun.link is not None:
        warn(
            "The data has changed or gone since the fit, so the saved model has no prediction "
            "intervals. To keep them, save while the data is as it was."
        )
    return estimate
