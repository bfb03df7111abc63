"""Families: each row's likelihood as a function of its linear predictor η.

Formulas are for a prior weight of 1, as in McCullagh and Nelder (1989), chapter 2. A binomial
response is a share, and its trials are part of its prior weight.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from olskit.linalg.arrays import Mask, Vector
from olskit.models.glm.links import LARGEST_LOG, LINKS, Link, ProbabilityLink, held_exp

# A product such as share × trials is a count if it is this near to a whole number.
WHOLE = 1e-6


class Terms(NamedTuple):
    """Of each row: dl/dη, −d²l/dη² or its expectation, and the deviance."""

    score: Vector
    information: Vector
    deviance: Vector


@dataclass(frozen=True)
class Family(ABC):
    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]] = ("log",)  # the first is the default
    allowed: ClassVar[str] = "0 or more"
    #: The ends of the range that a response can reach, and a mean only in the limit.
    ends: ClassVar[tuple[float, float]] = (0.0, np.inf)
    has_dispersion: ClassVar[bool] = False

    link_name: str = "log"

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def title(self) -> str:
        return self.name.replace("_", " ").capitalize()

    @property
    def is_canonical(self) -> bool:
        """Whether the observed information is the expected."""
        return False

    @property
    def nuisance(self) -> int:
        """The parameters that AIC counts beside the coefficients."""
        return int(self.has_dispersion)

    def outside(self, y: Vector) -> Mask:
        return (y < self.ends[0]) | (y > self.ends[1])

    def side(self, y: Vector) -> Vector:
        """−1 or 1 for a row that is fitted ever better as η falls or rises, and otherwise 0."""
        return (y == self.ends[1]).astype(np.float64) - (y == self.ends[0])  # type: ignore[no-any-return]

    @abstractmethod
    def variance(self, mean: Vector) -> Any:
        """V(μ)."""

    @abstractmethod
    def terms(self, y: Vector, linear: Vector, expected: bool = False) -> Terms: ...

    def score(self, y: Vector, linear: Vector) -> Any:
        """That of `terms`, which a family may give more quickly by not guarding its extremes."""
        return self.terms(y, linear).score

    @abstractmethod
    def saturated(self, y: Vector, size: Any) -> Any:
        """The log-likelihood where μ = y. `size` is the number of trials."""


@dataclass(frozen=True)
class Binomial(Family):
    name = "binomial"
    links = ("logit", "probit", "cloglog")
    allowed = "between 0 and 1"
    ends = (0.0, 1.0)

    @property
    def title(self) -> str:
        return self.link_name.capitalize()

    @property
    def is_canonical(self) -> bool:
        return self.link_name == "logit"

    def variance(self, mean: Vector) -> Any:
        return mean * (1 - mean)

    def terms(self, y: Vector, linear: Vector, expected: bool = False) -> Terms:
        link, rest = self.link, 1 - y
        assert isinstance(link, ProbabilityLink)
        if self.is_canonical and max(linear.max(), -linear.min()) < LARGEST_LOG:
            found = _logit_terms(y, rest, linear)
        else:
            event, none = link.tails(linear)
            observed = y * event.information + rest * none.information
            found = Terms(
                y * event.slope + rest * none.slope,
                -event.slope * none.slope if expected else observed,
                -2 * (y * event.log + rest * none.log),
            )
        if np.dot(y, rest):
            return found._replace(deviance=found.deviance + 2 * _negentropy(y))
        return found

    def score(self, y: Vector, linear: Vector) -> Any:
        return y - 1 + 1 / (1 + np.exp(linear)) if self.is_canonical else super().score(y, linear)

    def saturated(self, y: Vector, size: Any) -> Any:
        if not np.dot(y, 1 - y):
            return np.zeros(len(y))
        events = y * size
        ways = -np.log1p(size) - special.betaln(events + 1, size - events + 1)
        return np.where(is_whole(events), ways, 0) + size * _negentropy(y)


def _logit_terms(y: Vector, rest: Vector, linear: Vector) -> Terms:
    """What `tails` gives, from one exponential and one logarithm."""
    p = np.exp(linear)
    total = 1 + p
    q = 1 / total
    p *= q
    deviance = np.log(total, out=total)
    deviance -= y * linear
    deviance *= 2
    return Terms(y * q - rest * p, p * q, deviance)


def _negentropy(share: Vector) -> Any:
    return special.xlogy(share, share) + special.xlogy(1 - share, 1 - share)


@dataclass(frozen=True)
class Poisson(Family):
    name = "poisson"

    @property
    def is_canonical(self) -> bool:
        return True

    def variance(self, mean: Vector) -> Any:
        return mean

    def terms(self, y: Vector, linear: Vector, expected: bool = False) -> Terms:
        mean = held_exp(linear)
        score = y - mean
        return Terms(score, mean, 2 * (_y_log_ratio(y, mean) - score))

    def score(self, y: Vector, linear: Vector) -> Any:
        return y - np.exp(linear)

    def saturated(self, y: Vector, size: Any) -> Any:
        return special.xlogy(y, y) - y - special.gammaln(y + 1)


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """V(μ) = μ + μ²/θ, as in MASS."""

    name = "negative_binomial"

    theta: float = np.inf

    @property
    def nuisance(self) -> int:
        return 1

    def variance(self, mean: Vector) -> Any:
        return mean + mean**2 / self.theta

    def terms(self, y: Vector, linear: Vector, expected: bool = False) -> Terms:
        theta = self.theta
        if theta == np.inf:
            return Poisson().terms(y, linear)
        mean = held_exp(linear)
        share = theta / (theta + mean)
        information = mean * share * (1 if expected else (theta + y) / (theta + mean))
        deviance = _y_log_ratio(y, mean) - (y + theta) * log_ratio(y, mean, theta)
        return Terms((y - mean) * share, information, 2 * deviance)

    def saturated(self, y: Vector, size: Any) -> Any:
        theta = self.theta
        if theta == np.inf:
            return Poisson().saturated(y, size)
        ways = -np.log(y + theta) - special.betaln(theta, y + 1)
        return ways + special.xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta)


def log_ratio(y: Vector, mean: Vector, theta: float) -> Any:
    """log((y + θ)/(μ + θ)), with all its digits whether the ratio is near 1 or near 0."""
    return np.sign(y - mean) * np.log1p(np.abs(y - mean) / (np.minimum(y, mean) + theta))


@dataclass(frozen=True)
class Gamma(Family):
    name = "gamma"
    allowed = "above 0"
    has_dispersion = True

    def outside(self, y: Vector) -> Mask:
        return y <= 0

    def variance(self, mean: Vector) -> Any:
        return mean**2

    def terms(self, y: Vector, linear: Vector, expected: bool = False) -> Terms:
        ratio = y / held_exp(linear)
        information = np.ones(len(y)) if expected else ratio
        return Terms(ratio - 1, information, 2 * (ratio - 1 - np.log(ratio)))

    def score(self, y: Vector, linear: Vector) -> Any:
        return y / np.exp(linear) - 1

    def saturated(self, y: Vector, size: Any) -> Any:
        """Only the part that is free of the dispersion."""
        return -np.log(y)


def _y_log_ratio(y: Vector, mean: Vector) -> Any:
    """y·log(y/μ), which is 0 where y is."""
    ratio = y + (y == 0)
    ratio /= mean
    return y * np.log(ratio, out=ratio)


def is_whole(values: Vector) -> Mask:
    return np.abs(values - np.rint(values)) <= WHOLE * np.minimum(np.abs(values), 1)  # type: ignore[no-any-return]


FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Binomial, Poisson, NegativeBinomial, Gamma)
}
