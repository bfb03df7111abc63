"""Regression with AR(p) errors as a model: its likelihood, its notes and its forecasts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from olskit.data.chunk import Coded
from olskit.design.block import Block
from olskit.design.sample import clock_of
from olskit.design.selection import ROW_ORDER_NAME
from olskit.design.time.timeline import Timeline
from olskit.errors import OlskitError
from olskit.inference.linearised import Linearised
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Estimate, Feature, Fitted, Phrase, listed
from olskit.models.gaussian import PROJECTED, Projected, log_likelihood, total_squares
from olskit.models.gls.ar_likelihood import ARErrors, fit_ar
from olskit.models.gls.ar_process import RESTART, Process
from olskit.models.problem import Problem
from olskit.models.records import declare

METHODS = {"ml": "maximum likelihood", "reml": "REML", "prais": "Prais-Winsten"}
# The 5% point of n(1 − ρ) under a unit root, with a constant (Fuller, 1976).
UNIT_ROOT = 14.1


def fit_autoregressive(problem: Problem, order: int, method: str) -> Fitted:
    if problem.roles.freq is not None:
        raise OlskitError("freq repeats rows, but AR errors need one row for each period.")
    plain, _ = problem.sample(ordered=True)
    regression, errors = fit_ar(plain, order, method, problem.solver)
    details = ARDetails("GLS", total_squares(regression), errors)
    return Fitted(details, Linearised.of(regression), plain)


@dataclass(frozen=True, eq=False)
class ARDetails(Projected):
    supports = PROJECTED | {Feature.FORECAST}
    whitens = True

    errors: ARErrors

    @property
    def restricted(self) -> bool:
        return self.errors.method == "reml"

    def likelihood(self, estimate: Estimate) -> tuple[float, float, float]:
        """Under REML it is nlme's: that of the n − k contrasts which the coefficients leave."""
        solution, rows, log_det = estimate.solution, estimate.nobs, self.errors.log_det
        if self.restricted:
            rows -= solution.rank
            log_det -= 2 * np.linalg.slogdet(solution.r_inverse[~estimate.is_aliased])[1]
        parameters = estimate.parameters + 1 + len(self.errors.partial)
        return log_likelihood(estimate, rows, log_det), parameters, rows

    def likelihood_name(self) -> str:
        return "Restricted log-likelihood" if self.restricted else "Log-likelihood"

    def extras(self, estimate: Estimate) -> dict[str, Any]:
        return {"ar_coef": self.errors.coef.copy()}

    def facts(self, estimate: Estimate) -> dict[str, Phrase]:
        coef = self.errors.coef
        return {"Errors": (f"AR({len(coef)}) by {METHODS[self.errors.method]}: ", *listed(coef))}

    def cells(self, estimate: Estimate) -> dict[str, Phrase]:
        return {"AR coefficients": listed(self.errors.coef)}

    def caveat(self, others: bool) -> str:
        return (
            "AIC and BIC of {} are from REML, so they compare only with those of other REML fits "
            "of the same terms."
        ) * (self.restricted and others)

    def alarms(self, estimate: Estimate) -> list[str]:
        if not near_unit_root(self.errors, estimate.nobs):
            return []
        return [
            "The AR errors are too near a unit root to be told from a drifting series, so the "
            "standard errors are unreliable. Consider fitting the differences."
        ]

    @property
    def shock_share(self) -> float:
        return float(Process(self.errors.partial).innovation_variance.real)

    def forecast(self, block: Block, timeline: Timeline) -> tuple[Vector, Vector]:
        errors = self.errors
        series, period = np.divmod(clock_of(block), timeline.span)
        if errors.units is not None and timeline.units is not None:
            series = errors.units.codes(Coded(series, timeline.units.labels))
        ahead = period + 1
        if timeline.time != ROW_ORDER_NAME:
            ahead = period + timeline.first - errors.last_period[series]
        gaps, kinds = np.unique(
            np.where((ahead > 0) & (series >= 0), ahead, RESTART), return_inverse=True
        )
        carry, added = Process(errors.partial).transitions(gaps)
        weights = carry[kinds, 0]
        left = np.einsum("ni,nij,nj->n", weights, errors.last_spread[series], weights)
        return (weights * errors.last_state[series]).sum(axis=1), added[kinds, 0, 0] + left


def near_unit_root(errors: ARErrors, nobs: float) -> bool:
    """Whether the sample cannot tell the largest root, of either sign, from one on the circle."""
    persistence = np.abs(np.roots(np.append(1, -errors.coef))).max()
    return bool(persistence > 0.9 and nobs * (1 - persistence) < UNIT_ROOT)


def errors_of(estimate: Estimate) -> ARErrors | None:
    return estimate.details.errors if isinstance(estimate.details, ARDetails) else None


declare(ARDetails, "gls_ar", "method tss errors")
