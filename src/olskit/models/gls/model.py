"""The options of `gls`, and which of its three descriptions of the errors they mean."""

from dataclasses import dataclass

from olskit import limits
from olskit.errors import OlskitError, check_choice, check_whole
from olskit.models.estimate import Fitted
from olskit.models.gls.autoregressive import METHODS, fit_autoregressive
from olskit.models.gls.feasible import fit_feasible, variance_columns
from olskit.models.gls.known import fit_known
from olskit.models.model import Model
from olskit.models.problem import Problem
from olskit.options import ERROR_OPTIONS, ROW_OPTIONS, SOLVERS, GLSOptions


@dataclass(frozen=True)
class GLS(Model, GLSOptions):
    name = "gls"
    takes = (*ROW_OPTIONS, *ERROR_OPTIONS, "solver")

    def __post_init__(self) -> None:
        if sum(option is not None for option in (self.sigma, self.ar, self.variance)) != 1:
            raise OlskitError("gls needs exactly one of sigma=, ar= and variance=.")
        if self.ar is not None:
            check_whole("ar", self.ar, 1, limits.AR_ORDER)
            check_choice("method", self.method or "ml", METHODS)
            if self.method == "prais" and self.ar != 1:
                raise OlskitError('Prais-Winsten is for ar=1. For higher orders use method="ml".')
        elif self.method not in (None, "ml"):
            raise OlskitError("method= chooses how AR errors are fitted, so it belongs with ar=.")
        if self.variance is not None and not isinstance(self.variance, str):
            raise OlskitError(
                'variance= takes terms, such as "log(income)". For known variances, use sigma=.'
            )

    @property
    def default_vcov(self) -> str:
        return "classical" if self.variance is None else "HC3"

    @property
    def columns(self) -> tuple[str, ...] | None:
        return None if self.variance is None else variance_columns(self.variance)

    def fit(self, problem: Problem) -> Fitted:
        check_choice("solver", problem.solver, SOLVERS[:3])
        if problem.roles.sampling:
            raise OlskitError(
                "gls weights the rows by their errors, which would undo the population that "
                "sampling_weights define. Use ols, whose standard errors allow for uneven or "
                "correlated errors."
            )
        if self.ar is not None:
            return fit_autoregressive(problem, int(self.ar), self.method or "ml")
        if self.variance is not None:
            return fit_feasible(problem, self.variance)
        return fit_known(problem, self.sigma)
