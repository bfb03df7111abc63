"""Orthogonal polynomials of a column, from one pass. Degree 1 also gives `center` and `scale`."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh_tridiagonal

from olskit.linalg.arrays import Matrix, Vector

# Stieltjes' procedure has run out of distinct values when a step is this small beside the first.
EXHAUSTED = 1e-10


@dataclass(frozen=True)
class Recurrence:
    """β[j]·q[j+1](z) = (z − α[j])·q[j](z) − β[j−1]·q[j−1](z), with z = x − origin and q[0] = 1.

    The q are orthonormal in the mean over the rows, so α[0] and β[0] are z's mean and spread.
    """

    origin: float
    count: float
    alpha: Vector
    beta: Vector

    @classmethod
    def of(cls, values: Vector, freq: Vector | None, degree: int) -> "PartialRecurrence":
        origin = float(values[0])
        mass = np.ones(len(values)) if freq is None else freq
        return PartialRecurrence(_stieltjes(origin, values - origin, mass, degree), degree)

    def centred(self, values: Vector) -> Vector:
        return (values - self.origin) - self.alpha[0]  # type: ignore[no-any-return]

    def about_mean(self) -> "Recurrence":
        """The same polynomials, with an origin that is not one row's value."""
        origin = float(self.origin + self.alpha[0])
        return Recurrence(origin, self.count, self.alpha - (origin - self.origin), self.beta)

    @property
    def sample_sd(self) -> float:
        return float(self.beta[0] * np.sqrt(self.count / (self.count - 1)))

    def basis(self, values: Vector) -> Matrix:
        """R's `poly`: one row for each degree, each with a unit sum of squares over the fit."""
        rows = np.empty((len(self.beta) + 1, len(values)))
        rows[0] = self.count**-0.5
        z = values - self.origin
        for j, beta in enumerate(self.beta):
            rows[j + 1] = (z - self.alpha[j]) * rows[j]
            if j:
                rows[j + 1] -= self.beta[j - 1] * rows[j - 1]
            rows[j + 1] /= beta
        return rows[1:]

    def slopes(self, values: Vector) -> Matrix:
        """The derivative of each row of `basis`, from that of the recurrence."""
        basis, z = [self.count**-0.5, *self.basis(values)], values - self.origin
        rows = np.zeros((len(self.beta) + 1, len(values)))
        for j, beta in enumerate(self.beta):
            earlier = self.beta[j - 1] * rows[j - 1] if j else 0
            rows[j + 1] = (basis[j] + (z - self.alpha[j]) * rows[j] - earlier) / beta
        return rows[1:]


@dataclass(frozen=True)
class PartialRecurrence:
    """Two recurrences merge through their Gauss rules: few points with the rows' own moments."""

    recurrence: Recurrence
    degree: int

    def __add__(self, other: "PartialRecurrence") -> "PartialRecurrence":
        origin, points, masses = self.recurrence.origin, [], []
        for part in (self.recurrence, other.recurrence):
            nodes, vectors = eigh_tridiagonal(part.alpha, part.beta)
            points.append(nodes + (part.origin - origin))
            masses.append(part.count * vectors[0] ** 2)
        merged = _stieltjes(origin, np.concatenate(points), np.concatenate(masses), self.degree)
        count = self.recurrence.count + other.recurrence.count
        return PartialRecurrence(Recurrence(origin, count, merged.alpha, merged.beta), self.degree)


def _stieltjes(origin: float, z: Vector, mass: Vector, degree: int) -> Recurrence:
    count = float(mass.sum())
    basis, alpha = [np.sqrt(mass / count)], []
    beta: list[float] = []
    while True:
        step = z * basis[-1]
        alpha.append(step @ basis[-1])
        if len(beta) == degree:
            break
        for earlier in (*basis[-2:], *basis):  # twice, against the loss of orthogonality
            step -= (step @ earlier) * earlier
        size = np.sqrt(step @ step)
        if size <= EXHAUSTED * (beta[0] if beta else abs(alpha[0])):
            break
        beta.append(size)
        basis.append(step / size)
    return Recurrence(origin, count, np.array(alpha), np.array(beta))
