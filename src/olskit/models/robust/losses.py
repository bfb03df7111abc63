"""The losses ρ of a standardised residual u, each with ψ = ρ′, the weight ψ(u)/u and ψ′."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from olskit.linalg.arrays import Vector


@dataclass(frozen=True)
class Huber:
    """u²/2 up to c, and straight beyond (Huber, 1964)."""

    c: float

    def rho(self, u: Vector) -> Vector:
        psi = self.psi(u)
        return psi * (u - psi / 2)

    def psi(self, u: Vector) -> Vector:
        return u.clip(-self.c, self.c)

    def weight(self, u: Vector) -> Vector:
        return self.c / np.maximum(np.abs(u), self.c)

    def slope(self, u: Vector) -> Vector:
        return (np.abs(u) <= self.c).astype(float)


@dataclass(frozen=True)
class Bisquare:
    """(c²/6)·(1 − (1 − (u/c)²)³) up to c, and level beyond (Beaton and Tukey, 1974)."""

    c: float

    @property
    def ceiling(self) -> float:
        return self.c**2 / 6

    def rho(self, u: Vector) -> Vector:
        room = self._room(u)
        return self.ceiling * (1 - room * room * room)  # type: ignore[no-any-return]

    def psi(self, u: Vector) -> Vector:
        return u * self.weight(u)

    def weight(self, u: Vector) -> Vector:
        return self._room(u) ** 2

    def slope(self, u: Vector) -> Vector:
        room = self._room(u)
        return room * (5 * room - 4)  # type: ignore[no-any-return]

    def _room(self, u: Vector) -> Vector:
        return np.maximum(1 - u * u * self.c**-2, 0)  # type: ignore[no-any-return]


Loss: TypeAlias = Huber | Bisquare

#: Each of these has 95% of the efficiency of least squares when the errors are normal.
HUBER = Huber(1.345)
EFFICIENT = Bisquare(4.685061)
#: With mean ρ held at half its ceiling, the scale is σ at the normal and half the rows may be bad.
RESISTANT = Bisquare(1.54764)
