"""The scale that is read: a prediction as a function of η = X·b + offset, with two derivatives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.inference.prediction.retransformation import Retransformation
from olskit.linalg.arrays import Matrix, Vector
from olskit.models.estimate import Details


class Curve:
    """Some rows' predictions, and their first and second derivatives by η. Here, η itself."""

    def __init__(self, linear: Vector):
        self.linear = linear

    @cached_property
    def mean(self) -> Any:
        return self.linear

    @cached_property
    def slope(self) -> Any:
        return 1.0

    @cached_property
    def curvature(self) -> Any:
        return 0.0


class _Linked(Curve):
    def __init__(self, linear: Vector, details: Details):
        self.linear, self.details = linear, details

    @cached_property
    def mean(self) -> Any:
        return self.details.mean(self.linear)

    @cached_property
    def slope(self) -> Any:
        return self.details.slope(self.linear)

    @cached_property
    def curvature(self) -> Any:
        return self.details.curvature(self.linear)


def _known(linear: Vector, mean: Any, slope: Any, curvature: Any) -> Curve:
    curve = Curve(linear)
    curve.mean, curve.slope, curve.curvature = mean, slope, curvature
    return curve


@dataclass(frozen=True)
class Scale:
    details: Details | None = None  # whose mean it is, if there is a link
    exponential: bool = False  # whether it is exp η, which makes sums of effects products
    logged: bool = False  # whether the logarithm of all that is wanted, as by an elasticity
    back: Retransformation | None = None  # to the original scale

    @property
    def is_linear(self) -> bool:
        """Whether it is η itself."""
        return self.logged if self.exponential else not (self.details or self.back or self.logged)

    @property
    def follows_columns(self) -> bool:
        """Whether it has curves of its own, as a spread that follows the columns gives it."""
        return self.back is not None and self.back.curve_count > 0

    def __call__(self, block: Block, linear: Vector) -> Curve:
        if self.is_linear:
            return Curve(linear)
        if self.exponential:
            return _known(linear, *[np.exp(linear)] * 3)
        curve = _Linked(linear, self.details) if self.details else Curve(linear)
        if self.back is not None:
            original = self.back.at(block, linear)
            curve = _known(linear, original.mean, original.slope, original.curvature)
        if not self.logged:
            return curve
        mean = np.where(curve.mean > 0, curve.mean, np.nan)
        slope = curve.slope / mean
        return _known(linear, np.log(mean), slope, curve.curvature / mean - slope**2)

    def changes(
        self, block: Block, curve: Curve, change: Any, derivatives: list[Block]
    ) -> tuple[Vector, Any, Matrix | None]:
        """Each prediction's derivative by a variable, given those of η and z; and its own by η.

        Last are the derivatives of the scale's own curves, if it has any.
        """
        direct, by_linear = curve.slope * change, curve.curvature * change
        if self.back is None:
            return direct, by_linear, None
        columns = self.back.columns
        picked = np.zeros((block.width, len(columns)))
        picked[columns, np.arange(len(columns))] = 1
        moved = sum(
            (each.times(picked) for each in derivatives), np.zeros((block.size, len(columns)))
        )
        total, curves = self.back.derivative(block, curve.linear, change, moved)
        if self.logged:
            return total / np.exp(curve.mean), by_linear, curves
        # What comes through the errors' distribution grows with η as the mean's slope does.
        growth = np.divide(
            curve.curvature, curve.slope, out=np.zeros(block.size), where=curve.slope != 0
        )
        return total, by_linear + (total - direct) * growth * (self.back.function != "sqrt"), curves
