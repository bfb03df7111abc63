"""Links: the mean μ as a function of the linear predictor η."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from olskit.linalg.arrays import Vector

# Probabilities and means are held within exp(±this), where their squares still fit in float64.
LARGEST_LOG = 300.0


class Link(ABC):
    @abstractmethod
    def linear(self, mean: Any) -> Any:
        """η, given μ."""

    @abstractmethod
    def mean(self, linear: Vector) -> Any:
        """μ, given η."""

    @abstractmethod
    def slope(self, linear: Vector) -> Any:
        """dμ/dη."""

    @abstractmethod
    def curvature(self, linear: Vector) -> Any:
        """d²μ/dη²."""


class Log(Link):
    def linear(self, mean: Any) -> Any:
        return np.log(mean)

    def mean(self, linear: Vector) -> Any:
        with np.errstate(over="ignore"):
            return np.exp(linear)

    slope = curvature = mean


class Tail(NamedTuple):
    """The log probability of one outcome, with its slope and minus its second derivative in η."""

    log: Vector
    slope: Vector
    information: Vector


class ProbabilityLink(Link):
    @abstractmethod
    def tails(self, linear: Vector) -> tuple[Tail, Tail]:
        """Of the event and of its absence. Neither is taken as one less the other."""


class Logit(ProbabilityLink):
    def linear(self, mean: Any) -> Any:
        return special.logit(mean)

    def mean(self, linear: Vector) -> Any:
        return special.expit(linear)

    def slope(self, linear: Vector) -> Any:
        return special.expit(linear) * special.expit(-linear)

    def curvature(self, linear: Vector) -> Any:
        return -self.slope(linear) * np.tanh(linear / 2)

    def tails(self, linear: Vector) -> tuple[Tail, Tail]:
        held = linear.clip(-LARGEST_LOG, LARGEST_LOG)
        p, q = special.expit(held), special.expit(-held)
        return Tail(special.log_expit(linear), q, p * q), Tail(
            special.log_expit(-linear), -p, p * q
        )


class Probit(ProbabilityLink):
    def linear(self, mean: Any) -> Any:
        return special.ndtri(mean)

    def mean(self, linear: Vector) -> Any:
        return special.ndtr(linear)

    def slope(self, linear: Vector) -> Any:
        return np.exp(-(linear**2) / 2) / np.sqrt(2 * np.pi)

    def curvature(self, linear: Vector) -> Any:
        return -linear * self.slope(linear)

    def tails(self, linear: Vector) -> tuple[Tail, Tail]:
        def tail(sign: int) -> Tail:
            held = np.minimum(sign * linear, np.sqrt(2 * LARGEST_LOG))
            mills = np.sqrt(2 / np.pi) / special.erfcx(-held / np.sqrt(2))  # φ/Φ
            return Tail(special.log_ndtr(sign * linear), sign * mills, mills * np.abs(held + mills))

        return tail(1), tail(-1)


class Cloglog(ProbabilityLink):
    """μ = 1 − exp(−exp η): the chance of at least one event, when their rate is exp η."""

    def linear(self, mean: Any) -> Any:
        return np.log(-np.log1p(-mean))

    def mean(self, linear: Vector) -> Any:
        return -np.expm1(-held_exp(linear))

    def slope(self, linear: Vector) -> Any:
        return held_exp(linear) * np.exp(-held_exp(linear))

    def curvature(self, linear: Vector) -> Any:
        return self.slope(linear) * (1 - held_exp(linear))

    def tails(self, linear: Vector) -> tuple[Tail, Tail]:
        rate = held_exp(linear)
        held = np.minimum(rate, LARGEST_LOG)
        slope = held / np.expm1(held)
        # rate + slope − 1 cancels for a small rate, where its series is rate/2 + rate²/12.
        excess = np.where(held < 1e-4, held / 2 + held**2 / 12, held + slope - 1)
        return Tail(np.log(-np.expm1(-rate)), slope, slope * excess), Tail(-rate, -rate, rate)


def held_exp(linear: Vector) -> Vector:
    held: Vector = linear.clip(-LARGEST_LOG, LARGEST_LOG)
    return np.exp(held, out=held)


LINKS: dict[str, Link] = {"log": Log(), "logit": Logit(), "probit": Probit(), "cloglog": Cloglog()}
