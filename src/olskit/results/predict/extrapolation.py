"""The warning for new rows that lie far outside the fitted range."""

import numpy as np

from olskit.design.design import Design
from olskit.errors import listing, warn
from olskit.formula.terms import term_label
from olskit.inference.prediction.ranges import Extremes, Ranges, regressor_mask
from olskit.linalg.arrays import Mask, Vector
from olskit.models.estimate import Estimate

# A value is far if it is outside the range by the range's own width, and this many standard
# deviations from the mean. Cross-products settle the second, so ordinary rows cost no pass.
FAR_DEVIATIONS = 6


def _deviant(new: Extremes, mean: Vector, sd: Vector) -> Mask:
    distance: Vector = np.maximum(new.greatest - mean, mean - new.least)
    return distance > FAR_DEVIATIONS * sd


def may_be_far(estimate: Estimate, new: Extremes) -> bool:
    """False if the fit's cross-products show that no new value is far."""
    if (moments := estimate.column_moments) is None:
        return True
    deviant = _deviant(new, *moments)
    if not np.count_nonzero(deviant[1:-1]):
        return False
    deviant &= regressor_mask(estimate.design)
    for run in estimate.design.layout.runs:
        if len(run.coding) == len(run.variables):  # a dummy cannot leave its range
            deviant[run.columns.start : run.columns.stop] = False
    return bool(deviant.any())


def warn_if_far(design: Design, ranges: Ranges, new: Extremes) -> None:
    width = ranges.high - ranges.low
    below = ranges.low - ranges.standardise(new.least)
    above = ranges.standardise(new.greatest) - ranges.high
    far = (np.maximum(below, above) > width) & _deviant(new, ranges.mean, ranges.sd)
    far &= regressor_mask(design)
    if not far.any():
        return
    assert design.shift is not None
    value = np.where(above > below, new.greatest, new.least) + design.shift
    low, high = (ranges.mean + design.shift + ranges.sd * end for end in (ranges.low, ranges.high))
    found = []
    for term, columns in design.layout.terms.items():
        if len(columns) == 1 and far[at := columns[0]]:
            found.append(
                f"`{design.layout.names[at]}` (at {value[at]:.6g}, where the fit saw about "
                f"{low[at]:.4g} to {high[at]:.4g})"
            )
        elif far[columns.start : columns.stop].any():
            found.append(f"`{term_label(term)}`")
    warn(
        f"Some new rows lie far outside the fitted range of {listing(found, 3)}. Their predictions "
        "and intervals assume that the formula holds out there. Check the units."
    )
