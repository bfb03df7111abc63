"""What `impute(x)` and `missing(x)` learn: the mean of x, and whether it has gaps."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Filling:
    mean: float  # of the rows that have a value
    gaps: bool
