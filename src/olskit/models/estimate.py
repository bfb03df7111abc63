"""Everything that a fit knows without its data. This is what is saved."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from olskit.design.time.calendar import Calendar
from olskit.design.design import Design
from olskit.design.kinds import Kinds
from olskit.design.sample import Moments
from olskit.design.selection import Roles
from olskit.solve.absorbing.demeaning import Effect
from olskit.models.gls.ar_likelihood import ARErrors
from olskit.models.penalised.standardised import Penalty
from olskit.solve.solution import NEGLIGIBLE_SHARE, Solution
from olskit.models.gls.feasible import VarianceModel
from olskit.formula.syntax import quote
from olskit.diagnostics.collinearity import condition_number
from olskit.inference.covariance import Covariance
from olskit.models.iv.instrument_tests import InstrumentTests
from olskit.inference.wald import Test, f_test, slopes, subspace_test
from olskit.linalg.arrays import Mask, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Estimate:
    method: str  # "OLS", "WLS", "GLS", "Feasible WLS", "2SLS", "Ridge", "Lasso" or "Elastic net"
    design: Design
    roles: Roles
    solution: Solution
    moments: Moments
    covariance: Covariance | None  # the lasso has none
    parameters: float  # the rank, with absorbed effects; effective for a penalised fit
    tss: float
    data_notes: tuple[str, ...] = ()
    pandas: bool = False
    calendar: Calendar | None = None
    log_det: float = 0.0  # of the errors' covariance, as GLS whitened it
    effects: tuple[Effect, ...] = ()
    ar: ARErrors | None = None
    variance: VarianceModel | None = None
    penalty: Penalty | None = None
    instruments: InstrumentTests | None = None
    kinds: Kinds | None = None  # a model of format 1 has none, and counts dates in seconds

    @property
    def response(self) -> str:
        """The response's name. That of an `(X, y)` call is `y`, unless X has a column so named."""
        name = self.design.layout.names[-1]
        return "response" if name in self.solution.names else name

    @property
    def formula(self) -> str:
        formula = self.design.formula
        if formula.response.value != "<y>":
            return formula.text
        own = formula.intercept and self.design.constant_column is None
        terms = ["0"] * (not own) + [quote(n) for n in self.design.matrix_names or formula.dot]
        return f"{self.response} ~ {' + '.join(terms) or 1}"

    @property
    def condition_number(self) -> float:
        return np.nan if self.penalty else condition_number(self.solution)

    def cov(self) -> Matrix:
        lost = np.isnan(self.se)
        if self.covariance is None:
            return np.full((len(lost), len(lost)), np.nan)
        matrix = self.covariance.matrix(self.solution.r_inverse)
        matrix[lost] = matrix[:, lost] = np.nan
        return matrix

    @property
    def nobs(self) -> float:
        return self.moments.nobs

    @property
    def df_resid(self) -> float:
        return self.nobs - self.parameters

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.solution.rss / self.df_resid)) if self.df_resid > 1e-9 else np.nan

    @property
    def centred(self) -> bool:
        return self.solution.constant is not None or bool(self.effects)

    @property
    def r2(self) -> float:
        if not self.tss:
            return np.nan
        if self.effects or self.penalty or self.instruments:
            return 1 - self.solution.rss / self.tss
        return self.solution.explained / self.tss  # which keeps its digits when it is small

    @property
    def r2_adj(self) -> float:
        if not self.tss or not self.df_resid > 1e-9:
            return np.nan
        return 1 - self.solution.rss / self.tss * (self.nobs - self.centred) / self.df_resid

    @property
    def r2_within(self) -> float:
        within = self.moments.gram.hi[-1, -1] if self.effects else 0
        return float(1 - self.solution.rss / within) if within else np.nan

    @property
    def restricted(self) -> bool:
        return self.ar is not None and self.ar.method == "reml"

    @property
    def loglik(self) -> float:
        """The Gaussian log-likelihood, as R's `logLik`; under REML, as nlme's."""
        solution = self.solution
        if self.penalty or self.instruments or not solution.rss or self.df_resid <= 0:
            return np.nan
        count, log_det = self.nobs, self.log_det - self.moments.log_precision
        if self.restricted:
            count -= solution.rank
            log_det -= 2 * np.linalg.slogdet(solution.r_inverse[~self.is_aliased])[1]
        return float(-(count * (np.log(2 * np.pi * solution.rss / count) + 1) + log_det) / 2)

    def information(self, bayesian: bool) -> float:
        """AIC or BIC. The variance, and any parameters of a model for it, are counted."""
        count = self.parameters + 1 + (len(self.ar.partial) if self.ar else 0)
        count += len(self.variance.coef) if self.variance else 0
        rows = self.nobs - self.restricted * self.solution.rank
        return float(-2 * self.loglik + count * (np.log(max(rows, 1)) if bayesian else 2))

    @property
    def is_aliased(self) -> Mask:
        return np.array([name in self.solution.aliased for name in self.solution.names], bool)

    @cached_property
    def se(self) -> Vector:
        solution = self.solution
        if self.covariance is None:
            return np.full(len(solution.names), np.nan)
        se = np.sqrt(self.covariance.variances(solution.r_inverse))
        if solution.aliased:
            se[self.arbitrary if solution.minimum_norm else ~solution.estimated] = np.nan
        elif solution.rank < len(se) and not self.penalty:
            se[:] = np.nan
        return se

    @property
    def arbitrary(self) -> Mask:
        """The coefficients that could be changed without changing the fit."""
        solution = self.solution
        assert self.design.shift is not None
        shares = np.abs(solution.null_space(self.design.shift)) * solution.norms[:, None]
        involved = (shares > NEGLIGIBLE_SHARE * shares.max(axis=0)).any(axis=1)
        return involved | self.is_aliased  # type: ignore[no-any-return]

    @property
    def coef_df(self) -> Vector | float:
        spread = self.covariance
        return np.nan if spread is None else spread.df if spread.coef_df is None else spread.coef_df

    def joint_df(self, involved: Mask | slice = slice(None)) -> float:
        """Under CR2, the fewest degrees of freedom of the coefficients involved."""
        df = self.coef_df
        if isinstance(df, np.ndarray):
            return float(np.fmin.reduce(df[involved], initial=self.covariance.df))  # type: ignore[union-attr]
        return df

    @cached_property
    def slopes_test(self) -> Test:
        if self.covariance is None or self.penalty:
            return Test(np.nan, np.nan)
        solution, spread = self.solution, self.covariance
        count = solution.rank - (solution.constant is not None)
        if spread.kind == "classical" and count and self.sigma > 0:
            return f_test(solution.explained / count / self.sigma**2, count, spread.df)
        directions = slopes(solution)
        df = self.joint_df(solution.columns != 0)
        return subspace_test(spread, directions, directions @ solution.qty, df)
