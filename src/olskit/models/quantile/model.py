"""The options of `quantile`, its fit, and what that says of itself."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from olskit import limits
from olskit.design.sample import Moments, Sample
from olskit.errors import OlskitError, counted
from olskit.inference.covariance import Covariance
from olskit.inference.linearised import Linearised
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Details, Estimate, Feature, Fitted, Measures, Phrase
from olskit.models.model import Model
from olskit.models.problem import Problem
from olskit.models.quantile.density import has_ties, sandwich
from olskit.models.quantile.optimum import Plane, optimum
from olskit.models.records import declare, require
from olskit.options import ERROR_OPTIONS, ROW_OPTIONS, QuantileOptions
from olskit.solve.regression import Regression, regress
from olskit.solve.solution import Solution

# With fewer rows than this beyond the fit for each coefficient, its error is far from normal
# (Chernozhukov and Fernández-Val, 2011, ask for more still).
TAIL_ROWS_EACH = 5


@dataclass(frozen=True, eq=False)
class QuantileDetails(Details):
    supports = frozenset({Feature.TESTS, Feature.AUDIT})
    predicts_quantile = True
    bounds_scores = True

    q: float
    objective: float
    unique: bool
    on_the_fit: int  # rows

    def refusal(self, feature: Feature, what: str) -> str:
        refusal = super().refusal(feature, what)
        if feature is Feature.ADDITIVE_ERRORS and "interval" in what:
            return f"{refusal} Its ends are quantiles: fit q=[0.025, 0.975], and predict those."
        return refusal

    def under(self, fitted: Fitted, covariance: Covariance) -> Details:
        if covariance.kind == "classical" and fitted.plain.selection.roles.weights:
            raise OlskitError(
                "Classical errors take every row's density to be the same, which weights deny. "
                "Leave vcov out, or name a robust one."
            )
        return self

    def measures(self, estimate: Estimate) -> Measures:
        return Measures()

    def mean(self, linear: Vector) -> Vector:
        """The fitted quantile, which is what such a fit predicts."""
        return linear

    def extras(self, estimate: Estimate) -> dict[str, Any]:
        return {"q": self.q, "objective": self.objective, "unique": self.unique}

    def facts(self, estimate: Estimate) -> dict[str, Phrase]:
        return {"Quantile": (f"{self.q:.10g}",)}

    def cells(self, estimate: Estimate) -> dict[str, Phrase]:
        return self.facts(estimate)

    def lines(self, estimate: Estimate) -> list[Phrase]:
        return [("Check loss ", self.objective, ", certified as the least")]

    def alarms(self, estimate: Estimate) -> list[str]:
        if self.on_the_fit >= estimate.nobs > estimate.rank:
            return ["The model fits every row exactly, so standard errors are undefined."]
        return []

    def remarks(self, estimate: Estimate) -> list[str]:
        notes, tail = [], min(self.q, 1 - self.q) * estimate.nobs
        if not self.unique:
            notes.append(
                "The optimum is not unique: other coefficients have the same loss. These are at "
                "the low end of them."
            )
        if self.on_the_fit >= estimate.nobs:
            return notes
        if has_ties(self.on_the_fit, estimate.solution.rank):
            notes.append(
                f"{counted(self.on_the_fit, 'row')} lie exactly on the fit. Standard errors "
                "assume a response without ties, so they are only a rough guide."
            )
        if tail < TAIL_ROWS_EACH * estimate.rank:
            notes.append(
                f"Only about {counted(round(tail), 'row')} can lie beyond this quantile, which is "
                f"few for {counted(estimate.rank, 'coefficient')}, so intervals are rough."
            )
        return notes


@dataclass(frozen=True)
class Quantile(Model, QuantileOptions):
    name = "quantile"
    takes = (*ROW_OPTIONS, *ERROR_OPTIONS)

    def __post_init__(self) -> None:
        if not isinstance(self.q, Real) or not 0 < float(self.q) < 1:
            raise OlskitError(
                f"q must be a number above 0 and below 1, such as 0.9, not {self.q!r}."
            )

    def fit(self, problem: Problem) -> Fitted:
        sample, q = problem.sample(shifted=True)[0], float(self.q)
        limits.check_resistant(len(sample.names) - 2, self.name)
        frame = _frame(sample)
        found = optimum(frame, q)
        solution = _moved(frame, found.plane)
        parts = sandwich(found, q) if frame.df_resid > 0 else None
        scores, bread, dispersion = sample, None, np.nan
        if parts is not None:
            score, bread = parts
            scores, dispersion = sample.then(score), q * (1 - q) / score.density**2
        regression = Linearised(
            scores,
            replace(solution, rss=0.0 if parts is None else dispersion * frame.df_resid),
            sample.moments(),
            dispersion=dispersion,
            dispersion_df=frame.df_resid,
            bread=bread,
        )
        details = QuantileDetails("Quantile", q, found.loss, found.unique, round(found.counts[1]))
        return Fitted(details, regression, sample)


def _frame(sample: Sample) -> Regression:
    """Least squares of a constant response: a basis for X, and a start that no wild y can spoil."""

    def without_response(slices: int) -> Moments:
        moments = sample.moments(slices)
        gram = moments.gram.copy()
        for part in (gram.hi, gram.lo):
            part[-1] = part[:, -1] = 0
        return replace(moments, gram=gram)

    frame = regress(sample, moments=without_response)
    if not frame.solution.rank:
        raise OlskitError("Every regressor is zero, so there is nothing to fit.")
    # Its cancellation is that of a response that is not the real one.
    return replace(frame, solution=replace(frame.solution, cancellation=1.0))


def _moved(frame: Regression, plane: Plane) -> Solution:
    solution, design = frame.solution, frame.sample.design
    coef = solution.coef + solution.r_inverse @ plane.step
    residual = plane.projector.both[:, -1].copy()
    if design.constant_column is not None and not design.formula.intercept:
        residual.hi[design.constant_column] = -coef[
            design.constant_column - 1
        ]  # see name_intercept
    return replace(
        solution, coef=coef, residual=residual, qty=solution.qty + plane.step, route="simplex"
    )


def _check(details: QuantileDetails) -> None:
    require(0 < details.q < 1, "the quantile")


declare(QuantileDetails, "quantile", "method q objective unique on_the_fit", check=_check)
