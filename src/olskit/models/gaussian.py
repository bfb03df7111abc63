"""The details that least squares of every kind shares: sums of squares and their likelihood."""

from dataclasses import dataclass

import numpy as np

from olskit.linalg.arrays import Vector
from olskit.models.estimate import Details, Estimate, Feature, Measures
from olskit.solve.regression import Regression

ROUNDING_LEVEL = 1e-15  # of a float64, with room for having been written as decimals
#: What any projection of the response allows.
PROJECTED = frozenset(
    {Feature.TESTS, Feature.LEVERAGE, Feature.PRESS, Feature.INFLUENCE, Feature.AUDIT}
) | {Feature.ADDITIVE_ERRORS}


@dataclass(frozen=True, eq=False)
class Gaussian(Details):
    tss: float

    def refusal(self, feature: Feature, what: str) -> str:
        if feature in (Feature.LEVERAGE, Feature.INFLUENCE, Feature.PROJECTION):
            return f"{what} has no closed form for a {self.method} fit. Use ols()."
        return super().refusal(feature, what)

    def mean(self, linear: Vector) -> Vector:
        return linear

    def r2(self, estimate: Estimate) -> float:
        return 1 - estimate.solution.rss / self.tss

    def likelihood(self, estimate: Estimate) -> tuple[float, float, float]:
        """log L, and the parameters and rows that AIC and BIC count. NaN if there is none."""
        return np.nan, np.nan, np.nan

    def measures(self, estimate: Estimate) -> Measures:
        rss, tss, df = estimate.solution.rss, self.tss, estimate.df_resid
        variance = rss / df if df > 1e-9 else np.nan
        within = estimate.moments.gram.hi[-1, -1] if estimate.effects else 0
        loglik, parameters, rows = self.likelihood(estimate) if variance > 0 else (np.nan,) * 3
        return Measures(
            rss=rss,
            tss=tss,
            sigma=float(np.sqrt(variance)),
            r2=self.r2(estimate) if tss else np.nan,
            r2_adj=1 - rss / tss * (estimate.nobs - estimate.centred) / df
            if tss and df > 1e-9
            else np.nan,
            r2_within=float(1 - rss / within) if within else np.nan,
            loglik=loglik,
            aic=float(-2 * loglik + 2 * parameters),
            bic=float(-2 * loglik + np.log(max(rows, 1)) * parameters),
        )

    def remarks(self, estimate: Estimate) -> list[str]:
        response, shift, notes = estimate.design.layout.names[-1], estimate.design.shift, []
        assert shift is not None
        last_digit = (
            0 if estimate.roles.weights or self.shrinks else ROUNDING_LEVEL * abs(shift[-1])
        )
        if not self.tss:
            notes.append(f"`{response}` is constant, so R², t and p are undefined.")
        elif not estimate.solution.rss and estimate.df_resid > 0:
            notes.append(
                "The model fits every row exactly, so t, p and the likelihood are undefined."
            )
        elif 0 < estimate.measures.sigma < last_digit:
            notes.append("The residuals are no larger than the rounding of the data itself.")
        if not estimate.centred:
            notes.append(
                "The model has no constant, so R² is uncentred: it is measured about zero."
            )
        return notes


@dataclass(frozen=True, eq=False)
class Projected(Gaussian):
    """The fit is an orthogonal projection of the response, once the rows are whitened."""

    def r2(self, estimate: Estimate) -> float:
        """From the explained sum of squares, which keeps its digits when it is small."""
        return super().r2(estimate) if estimate.effects else estimate.solution.explained / self.tss

    def likelihood(self, estimate: Estimate) -> tuple[float, float, float]:
        """As R's `logLik`, which counts the variance as a parameter."""
        return log_likelihood(estimate, estimate.nobs), estimate.parameters + 1, estimate.nobs


def log_likelihood(estimate: Estimate, rows: float, log_det: float = 0.0) -> float:
    """−½·(n·log(2π·RSS/n) + n + log |Σ|), where `log_det` is of Σ apart from the weights."""
    if not estimate.roles.sampling:  # such weights count rows, which makes a pseudo-likelihood
        log_det -= estimate.moments.log_precision
    return float(-(rows * (np.log(2 * np.pi * estimate.solution.rss / rows) + 1) + log_det) / 2)


def total_squares(regression: Regression) -> float:
    """Of the response, about its mean if the model has a constant."""
    solution, absorbed = regression.solution, regression.absorbed
    return solution.rss + solution.explained if absorbed is None else absorbed.tss
