"""The options of `robust`, and what its fits say of themselves."""

from dataclasses import dataclass
from typing import Any

from olskit.errors import OlskitError, check_choice, check_whole, counted
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Details, Estimate, Feature, Fitted, Measures, Phrase
from olskit.models.model import Model
from olskit.models.problem import Problem
from olskit.models.records import declare
from olskit.models.robust.fitting import Reweighting, huber_estimate, mm_estimate
from olskit.options import ERROR_OPTIONS, ROW_OPTIONS, RobustOptions

NAMES = {"mm": "Robust MM", "huber": "Robust Huber"}


@dataclass(frozen=True, eq=False)
class RobustDetails(Details):
    supports = frozenset({Feature.TESTS, Feature.ADDITIVE_ERRORS, Feature.AUDIT})
    estimates_weights = bounds_scores = True

    scale: float
    rejected: int
    unique: bool

    def measures(self, estimate: Estimate) -> Measures:
        return Measures(sigma=self.scale)

    def mean(self, linear: Vector) -> Vector:
        return linear

    def extras(self, estimate: Estimate) -> dict[str, Any]:
        return {"rejected": self.rejected}

    def lines(self, estimate: Estimate) -> list[Phrase]:
        outliers = f"; {counted(self.rejected, 'row')} given no weight" * bool(self.rejected)
        return [("Robust residual sd ", self.scale, f" on {estimate.df_resid:,.0f} df{outliers}")]

    def alarms(self, estimate: Estimate) -> list[str]:
        if not self.unique:
            return [
                "The fit is not unique, as when every row of a rare level is an outlier. Do not "
                "trust the coefficients whose errors are very large."
            ]
        if self.scale:
            return []
        note = (
            f"{estimate.nobs - self.rejected:,.0f} of the {estimate.nobs:,.0f} rows lie exactly on "
            "the fit, so the robust scale is 0 and standard errors are undefined."
        )
        advice = " The others are ignored: if they are not outliers, use ols() or glm()."
        return [note + advice * bool(self.rejected)]


@dataclass(frozen=True, kw_only=True)
class RobustFitted(Fitted):
    weights: Reweighting


@dataclass(frozen=True)
class Robust(Model, RobustOptions):
    name = "robust"
    takes = (*ROW_OPTIONS, *ERROR_OPTIONS)

    def __post_init__(self) -> None:
        check_choice("method", self.method, NAMES)
        check_whole("seed", self.seed, 0, 2**63 - 1)

    def fit(self, problem: Problem) -> Fitted:
        sample, _ = problem.sample(shifted=True)
        found = (
            mm_estimate(sample, int(self.seed)) if self.method == "mm" else huber_estimate(sample)
        )
        details = RobustDetails(NAMES[self.method], found.scale, found.rejected, found.unique)
        return RobustFitted(
            details,
            found.regression,
            sample,
            without_outliers=found.weights.without_gross,
            weights=found.weights,
        )


def robust_weights(fitted: Fitted) -> Vector:
    if not isinstance(fitted, RobustFitted):
        raise OlskitError(
            f"Only robust() gives robust weights. This fit is {fitted.details.method}."
        )
    return fitted.plain.collect(fitted.weights, fitted.weights.plane.projector.exact)[1]


declare(RobustDetails, "robust", "method scale rejected unique")
