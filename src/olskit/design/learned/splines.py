"""B-spline and natural cubic spline bases, column for column as R's `bs` and `ns`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from olskit.errors import OlskitError
from olskit.formula.arguments import options
from olskit.formula.syntax import Node
from olskit.linalg.arrays import Matrix, Vector


@dataclass(frozen=True)
class Spline:
    """Beyond its outer knots a B-spline continues its end pieces; a natural one is straight."""

    knots: Vector  # the outer two and those between
    degree: int
    natural: bool
    intercept: bool

    @property
    def width(self) -> int:
        return len(self.knots) + self.degree - 2 + self.intercept - 2 * self.natural

    def basis(self, values: Vector) -> Matrix:
        """One row for each basis function."""
        x = values - self.knots[0]
        if not self.natural:
            return self._curve(x).T
        inside = np.clip(x, 0, self.knots[-1] - self.knots[0])
        rows = self._curve(inside)
        outside = np.flatnonzero(x != inside)
        rows[outside] += (x - inside)[outside, None] * self._curve(inside[outside], 1)
        return rows.T

    def slopes(self, values: Vector) -> Matrix:
        """The derivative of each row of `basis`."""
        x = values - self.knots[0]
        return self._curve(x.clip(0, self.knots[-1] - self.knots[0]) if self.natural else x, 1).T

    @cached_property
    def _curve(self) -> Callable[..., Matrix]:
        from scipy.interpolate import BSpline

        knots = np.pad(self.knots - self.knots[0], self.degree, "edge")
        weights = np.eye(len(knots) - self.degree - 1)[:, 0 if self.intercept else 1 :]
        if self.natural:
            bend = BSpline(knots, weights, 3)(knots[[0, -1]], 2)
            weights = weights @ np.linalg.qr(bend.T, "complete")[0][:, 2:]
        return BSpline(knots, np.ascontiguousarray(weights), self.degree)  # type: ignore[no-any-return]


def learn_spline(call: Node, quantiles: Callable[[Vector, Vector | None], Vector]) -> Spline:
    """`quantiles(shares, bounds)` are those of the column's values within the bounds."""
    settings, natural = options(call), call.value == "ns"
    degree, given = settings.get("degree", 3), settings["knots"]
    count = 0
    if given is None and settings["df"] is not None:
        count = settings["df"] - settings["intercept"] - (1 if natural else degree)
        if count < 0:
            raise OlskitError(f"In `{call.text}`, df must be at least {settings['df'] - count}.")
    bounds = None if settings["bounds"] is None else np.array(settings["bounds"])
    knots = quantiles(np.linspace(0, 1, count + 2), bounds)
    inner = knots[1:-1] if given is None else np.array(given)
    low, high = knots[[0, -1]] if bounds is None else bounds
    if low == high or not ((low < inner) & (inner < high)).all():
        raise OlskitError(
            f"The knots of `{call.text}` must lie strictly between {low:g} and {high:g}. If the "
            "column has many ties, lower df or choose knots=[...]."
        )
    return Spline(np.concatenate([[low], inner, [high]]), degree, natural, settings["intercept"])
