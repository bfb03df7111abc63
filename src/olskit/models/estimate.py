"""Everything that a fit knows without its data, and the part of it that is its model's own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np

from olskit.data.chunk import Chunk
from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.kinds import Kinds
from olskit.design.sample import Moments, Sample
from olskit.design.selection import Roles, Selection
from olskit.design.time.calendar import Calendar
from olskit.design.time.timeline import Timeline
from olskit.errors import OlskitError
from olskit.inference.covariance import Covariance
from olskit.inference.linearised import Linearised
from olskit.inference.prediction.direct import DirectFit
from olskit.inference.prediction.noise import Noise
from olskit.inference.prediction.ranges import Ranges
from olskit.inference.prediction.retransformation import Retransformation
from olskit.inference.wald import Test
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.threads import serial_blas
from olskit.solve.absorbing.effects import Effect
from olskit.solve.regression import Regression
from olskit.solve.solution import NEGLIGIBLE_SHARE, Solution

#: Words, numbers and tests, which `report` sets in one style. A test stands for its p-value.
Phrase: TypeAlias = tuple[str | float | Test, ...]


def listed(numbers: Iterable[float]) -> Phrase:
    return tuple(part for number in numbers for part in (", ", number))[1:]


class Feature(Enum):
    """What can be asked of some models and not of others."""

    TESTS = auto()  # p-values, intervals, tests and ANOVA, which need an unbiased estimate
    LEVERAGE = auto()
    PRESS = auto()
    INFLUENCE = auto()
    PROJECTION = auto()  # the hat matrix and the pseudoinverse
    SUMS_OF_SQUARES = auto()  # nested fits differ in RSS by what the added columns explain
    UPDATE = auto()  # the fit follows from cross-products, to which rows can be added
    FORECAST = auto()  # the last residuals tell of the next periods
    ADDITIVE_ERRORS = auto()  # y is the fit plus an error, so residuals give prediction intervals
    DEVIANCE = auto()  # a family gives each row's distribution, and likelihood-ratio tests
    AUDIT = auto()


@dataclass(frozen=True)
class Measures:
    """How well a model fits. It leaves as NaN what it does not define."""

    rss: float = np.nan
    tss: float = np.nan
    sigma: float = np.nan
    r2: float = np.nan
    r2_adj: float = np.nan
    r2_within: float = np.nan
    loglik: float = np.nan
    aic: float = np.nan
    bic: float = np.nan


@dataclass(frozen=True, eq=False)
class Details(ABC):
    """What a model adds to an estimate. It supports nothing that it does not list."""

    supports: ClassVar[frozenset[Feature]] = frozenset()
    #: Whether a penalty biases it, so that its solution is not that of X's own columns.
    shrinks: ClassVar[bool] = False
    #: Whether its coefficients have standard errors.
    has_errors: ClassVar[bool] = True
    #: Whether it mixes the rows to whiten them, so that its sums of squares are not the data's.
    whitens: ClassVar[bool] = False
    #: Whether it weights the rows by what it estimated, beyond any `weights`.
    estimates_weights: ClassVar[bool] = False
    #: Whether the steps after `plain` only shape its scores, and so hide the rows' own residuals.
    bounds_scores: ClassVar[bool] = False
    #: Whether it was told each row's variance, and so must be told a new row's.
    given_variances: ClassVar[bool] = False
    #: Whether it predicts a quantile, which a rising function of the response keeps.
    predicts_quantile: ClassVar[bool] = False

    method: str  # the name that is shown, which nothing tests

    def refusal(self, feature: Feature, what: str) -> str:
        return f"A {self.method} fit does not support {what[0].lower()}{what[1:]}."

    def under(self, fitted: "Fitted", covariance: Covariance) -> "Details":
        """These details, with whatever in them depends on the covariance."""
        return self

    @abstractmethod
    def measures(self, estimate: "Estimate") -> Measures: ...

    def extras(self, estimate: "Estimate") -> dict[str, Any]:
        """Further results as plain data, under the names that `Fit` and `to_dict` give them."""
        return {}

    # What a summary and a table say of it.

    def likelihood_name(self) -> str:
        return "Log-likelihood"

    def facts(self, estimate: "Estimate") -> dict[str, Phrase]:
        """Label → what was fitted, above the coefficients."""
        return {}

    def lines(self, estimate: "Estimate") -> list[Phrase]:
        """How well it fits, below the coefficients."""
        return []

    def cells(self, estimate: "Estimate") -> dict[str, Phrase]:
        """Label → its cell in a table of several fits."""
        return {}

    def alarms(self, estimate: "Estimate") -> list[str]:
        """The notes that are also warnings."""
        return []

    def remarks(self, estimate: "Estimate") -> list[str]:
        return []

    def caveat(self, others: bool) -> str:
        """What a table must say of such fits, alone or beside `others`. `{}` lists them."""
        return ""

    # What prediction needs of it.

    @abstractmethod
    def mean(self, linear: Vector) -> Vector:
        """The expected response, given X·b + offset."""

    def slope(self, linear: Vector) -> Vector:
        """The derivative of `mean`."""
        return np.ones(len(linear))

    def curvature(self, linear: Vector) -> Vector:
        """The second derivative of `mean`."""
        return np.zeros(len(linear))

    def observed(self, design: Design, trials: str | None, chunk: Chunk) -> Vector:
        """The response, on the scale of `mean`."""
        return design.response(chunk)

    @property
    def without_estimate(self) -> tuple[str, ...]:
        """The coefficients whose estimates are not finite."""
        return ()

    def limits(self, block: Block) -> Vector | None:
        """What infinite coefficients add to X·b: 0, ±inf, or NaN. None if there are none."""
        return None

    def outcomes(
        self, estimate: "Estimate", linear: Vector, variance: Any, prior: Any, level: float
    ) -> tuple[Vector, Vector, Vector]:
        """A new outcome's sd and its interval's ends, given X·b + offset and its variance."""
        raise OlskitError(self.refusal(Feature.DEVIANCE, "an interval from a family"))

    @property
    def designs(self) -> tuple[Design, ...]:
        """Any further designs that `precision` reads."""
        return ()

    def precision(self, block: Block, selection: Selection, unseen: str) -> Vector | float:
        """Of each new row, as far as the model estimates it."""
        return 1.0

    def hat(self, estimate: "Estimate", sample: Sample) -> tuple[Matrix, float] | None:
        """B such that w·‖z·B‖² is a row's pull on its own fit, and the sum of those, if known."""
        if Feature.PRESS not in self.supports:
            return None
        return estimate.solution.basis.hi, estimate.parameters

    @property
    def shock_share(self) -> float:
        """The share of an error's variance that earlier rows could not foretell."""
        return 1.0

    def forecast(self, block: Block, timeline: Timeline) -> tuple[Vector, Vector]:
        """What is left of each series' last residuals, and the share of variance that is new."""
        raise OlskitError(self.refusal(Feature.FORECAST, "a forecast"))


@dataclass(frozen=True)
class Fitted:
    """What a model makes of a problem. It reads the rows, so it is never saved."""

    details: Details
    #: Its rows are whitened, demeaned, instrumented or reweighted.
    regression: Linearised
    #: The same rows before any whitening, whose residuals are in the response's own terms.
    plain: Sample
    effects: tuple[Effect, ...] = ()
    #: Any other regressions on these rows that the details are made from.
    stages: tuple[Regression, ...] = ()
    #: The cross-products to keep, if not the regression's.
    moments: Moments | None = None
    #: X·b + offset + effects of a block of `plain`, if that is not the response less the residual.
    linear: Callable[[Block], Vector] | None = None
    #: Leaves out of a block of `plain` the rows that say nothing of a new row's error.
    without_outliers: Callable[[Block], Block] | None = None
    #: Why it has coefficients and predictions alone, if so.
    withheld: str = ""
    #: Reads the rows again for what a covariance needs, if the coefficients were found without it.
    finish: "Callable[[], Fitted] | None" = None


@dataclass(frozen=True, eq=False)
class Estimate:
    """This is what is saved."""

    details: Details
    design: Design
    roles: Roles
    solution: Solution
    moments: Moments
    covariance: Covariance | None  # the lasso has none
    parameters: float  # the rank, with absorbed effects; effective for a penalised fit
    effects: tuple[Effect, ...] = ()
    calendar: Calendar | None = None
    data_notes: tuple[str, ...] = ()
    pandas: bool = False
    kinds: Kinds | None = None  # a model of format 1 has none, and counts dates in seconds
    #: What predictions learn from the rows. A fit that has its data learns these on request.
    ranges: Ranges | None = None
    noise: Noise | None = None
    noise_lost: bool = False  # the data had changed or gone before `noise` was learned
    retransformation: Retransformation | None = None
    direct_fit: DirectFit | None = None
    #: Why it has coefficients and predictions alone, whatever its model supports.
    withheld: str = ""

    def supports(self, feature: Feature) -> bool:
        return feature in self.details.supports and not self.withheld

    def require(self, feature: Feature, what: str) -> None:
        if feature not in self.details.supports:
            raise OlskitError(self.details.refusal(feature, what))
        self.require_whole(what)

    def require_whole(self, what: str) -> None:
        if self.withheld:
            raise OlskitError(f"This fit cannot give {what[0].lower()}{what[1:]}. {self.withheld}")

    def sampling_covariance(self, purpose: str) -> Covariance:
        self.require(Feature.TESTS, purpose)
        assert self.covariance is not None
        return self.covariance

    @cached_property
    def measures(self) -> Measures:
        return self.details.measures(self)

    @property
    def nobs(self) -> float:
        return self.moments.nobs

    @property
    def df_resid(self) -> float:
        return self.nobs - self.parameters

    @property
    def rank(self) -> float:
        """Of X, without absorbed effects. For a penalised fit, its effective degrees of freedom."""
        return self.parameters if self.details.shrinks else self.solution.rank

    @property
    def centred(self) -> bool:
        return self.solution.constant is not None or bool(self.effects)

    @property
    def is_aliased(self) -> Mask:
        return np.array([name in self.solution.aliased for name in self.solution.names], bool)

    @property
    def coef(self) -> Vector:
        if not (self.solution.aliased or self.details.without_estimate):
            return self.solution.coef.copy()
        return np.where(self.solution.estimated & ~self.is_infinite, self.solution.coef, np.nan)

    @property
    def is_infinite(self) -> Mask:
        return np.array([n in self.details.without_estimate for n in self.solution.names], bool)

    @cached_property
    def se(self) -> Vector:
        solution = self.solution
        if self.covariance is None:
            return np.full(len(solution.names), np.nan)
        with serial_blas():
            se = np.sqrt(self.covariance.variances(solution.r_inverse))
        if solution.aliased:
            se[self.arbitrary if solution.minimum_norm else ~solution.estimated] = np.nan
            se[self.is_infinite] = np.nan
        elif solution.rank < len(se) and not self.details.shrinks:
            se[:] = np.nan
        return se

    @property
    def arbitrary(self) -> Mask:
        """The coefficients that could be changed without changing the fit."""
        return (self.dependencies != 0).any(axis=1)  # type: ignore[no-any-return]

    @property
    def dependencies(self) -> Matrix:
        """For each aliased column (across), a change of coefficients that leaves the fit as it is.

        Parts that are only rounding are zero.
        """
        solution = self.solution
        assert self.design.shift is not None
        null = solution.null_space(self.design.shift)
        shares = np.abs(null) * solution.norms[:, None]
        own = np.array(
            [[name == lost for lost in solution.aliased] for name in solution.names], bool
        )
        return np.where(own | (shares > NEGLIGIBLE_SHARE * shares.max(axis=0)), null, 0)

    @cached_property
    def column_moments(self) -> tuple[Vector, Vector] | None:
        """Each shifted column's weighted mean and sd, if the data's own cross-products are kept."""
        gram = self.moments.gram.hi
        if not gram.size or self.details.whitens:
            return None
        mean = gram[0] / gram[0, 0]
        return mean, np.sqrt(np.maximum(gram.diagonal() / gram[0, 0] - mean**2, 0))
