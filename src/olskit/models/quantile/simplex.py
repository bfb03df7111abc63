"""The simplex method for min Σ wᵢ·ρ(yᵢ − xᵢᵀd) − pullᵀd, where ρ(e) = e·(q − [e < 0]).

A vertex is a fit through k rows, the basis. Each step frees one of them and follows that edge past
as many rows as lower the loss, as in Barrodale and Roberts (1973). `pull` is Σ w·ψ·x over rows that
are left out because their side is known, with ψ = q above the fit and q − 1 below.
"""

from dataclasses import dataclass

import numpy as np

from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.extended import EPS
from olskit.linalg.products import row_dots

# A row that an edge moves by less than this share of their lengths is parallel to it.
PARALLEL = 1e-11
# Updating the inverse gathers rounding, so it is made afresh this often.
REFRESH = 64
# Rows that an edge meets are sorted this many at a time, since it seldom passes more.
NEAREST = 256
STEPS_EACH = 200  # for each coefficient; about 6 are usual
# The tilt that picks one of several optima, as a multiple of the rounding of the slopes.
TILT = 1000
TINY = 1e-150


@dataclass(frozen=True)
class Vertex:
    step: Vector  # d
    basis: Indices
    bounded: bool  # if not, the loss falls without end, and `step` is at the last row on the way


class Simplex:
    """x is about orthonormal. No two rows of y may tie, or the steps could cycle."""

    def __init__(self, x: Matrix, y: Vector, weight: Vector, q: float, pull: Vector, mass: float):
        """`mass` is the sum of all the weights, with those in `pull`."""
        width = x.shape[1]
        self.x, self.weight, self.q, self.pull, self.mass = x, weight, q, pull, mass
        self.lengths = np.sqrt(row_dots(x, x))
        # Sides are kept apart from distances, so that rounding never moves a row across.
        self.side, self.distance = np.where(y < 0, -1.0, 1.0), np.abs(y) + TINY
        # The search starts at d = 0, held there by k stand-ins of no weight, numbered −1.
        self.basis, self.edges, self.step = np.full(width, -1), np.eye(width), np.zeros(width)
        self.score = self._score()

    def solve(self, enough: float = 0.0) -> Vertex:
        """The optimum, or else a vertex at which the norm of the score is below `enough`."""
        width, fresh = len(self.basis), True
        for count in range(1, STEPS_EACH * width + 1000):
            falls, rounding = self._falls()
            lengths = np.sqrt(np.vecdot(self.edges.T, self.edges.T))
            if count <= width and self.basis[count - 1] < 0:
                edge = count - 1
                sign = int(falls[1, edge] > falls[0, edge])
            elif (falls > rounding).any() and self.score @ self.score >= enough**2:
                sign, edge = divmod(int(((falls - rounding) / lengths).argmax()), width)
            elif fresh:
                return Vertex(self.step.copy(), self.basis.copy(), True)
            else:
                fresh = self._refresh()
                continue
            fall = falls[sign, edge] - rounding[edge]
            # A stand-in on a level edge must leave, by whichever end has a row.
            if not self._follow(edge, 1 - 2 * sign, fall, lengths[edge]) and (
                fall > 0 or not self._follow(edge, 2 * sign - 1, fall, lengths[edge])
            ):
                return Vertex(self.step.copy(), self.basis.copy(), False)
            fresh = count % REFRESH == 0 and count >= width and self._refresh()
        raise OlskitError(
            "The quantile fit did not reach its optimum. Drop regressors that are nearly collinear."
        )

    def extremes(self) -> tuple[Vertex, Vertex] | None:
        """From an optimum with a level edge, the highest and the lowest optimum along a fixed line.

        The line is mostly the first coordinate, which is the mean of the fit.
        """
        falls, rounding = self._falls()
        if (falls < -rounding).all():
            return None
        line = np.sqrt(np.arange(len(self.basis)) + np.pi) % 1 / np.sqrt(len(self.basis)) / 8
        line[0] = 1
        tilt = line * TILT * (rounding / np.linalg.norm(self.edges, axis=0)).max()
        found, pull = [], self.pull
        for sign in (1, -1):
            for self.pull in (pull + sign * tilt, pull):  # and back, in case the tilt went too far
                self._refresh()
                vertex = self.solve()
                if not vertex.bounded:  # the optima reach beyond these rows
                    return vertex, vertex
            found.append(vertex)
        return found[0], found[1]

    def _falls(self) -> tuple[Matrix, Vector]:
        """How fast the loss falls up each edge and down it, and the rounding of those."""
        along = self.score @ self.edges
        own = np.where(self.basis < 0, 0, self.weight[self.basis])
        falls = np.array([along - own * (1 - self.q), -along - own * self.q])
        return falls, 4 * EPS * self.mass * np.abs(self.edges).sum(axis=0)

    def _follow(self, edge: int, sign: int, fall: float, length: float) -> bool:
        """Go along an edge until the loss stops falling. False if it never does."""
        direction = sign * self.edges[:, edge]
        closing = self.x @ direction
        closing *= self.side
        met, stops = self._rows_met(closing, fall, length)
        if not len(met):
            return False
        entering, passed, leaving = met[-1], met[:-1], self.basis[edge]
        reach = self.distance[entering] / closing[entering]
        self.step += reach * direction
        if not stops:
            return False
        closing *= reach
        self.distance -= closing
        np.abs(self.distance, out=self.distance)
        self.distance += TINY
        self.score -= (self.weight[passed] * self.side[passed]) @ self.x[passed]
        self.side[passed] *= -1
        self.score -= self._pull_of(entering)
        self.side[entering] = 0
        if leaving >= 0:
            self.side[leaving], self.distance[leaving] = -sign, reach + TINY
            self.score += self._pull_of(leaving)
        row = self.x[entering] @ self.edges
        column = self.edges[:, edge] / row[edge]
        self.edges -= column[:, None] * row
        self.edges[:, edge], self.basis[edge] = column, entering
        return True

    def _rows_met(self, closing: Vector, fall: float, length: float) -> tuple[Indices, bool]:
        """The rows that an edge meets, in order, up to the one that stops it, if any does."""
        haste, count = closing / self.distance, NEAREST
        while True:
            every = count >= len(haste)
            near = (haste > 0).nonzero()[0] if every else haste.argpartition(-count)[-count:]
            near = near[closing[near] > PARALLEL * length * self.lengths[near]]
            near = near[(-haste[near]).argsort()]
            stop = (self.weight[near] * closing[near]).cumsum().searchsorted(fall)
            if stop < len(near) or every:
                return near[: stop + 1], bool(stop < len(near))
            count *= 8

    def _pull_of(self, row: int) -> Vector:
        return self.weight[row] * (self.q - (self.side[row] < 0)) * self.x[row]  # type: ignore[no-any-return]

    def _score(self) -> Vector:
        psi = (self.q - (self.side < 0)) * (self.side != 0)
        return self.pull + (self.weight * psi) @ self.x  # type: ignore[no-any-return]

    def _refresh(self) -> bool:
        self.score = self._score()
        if self.basis.min() >= 0:
            self.edges = np.linalg.inv(self.x[self.basis])
        return True
