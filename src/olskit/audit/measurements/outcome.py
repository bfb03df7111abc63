"""What kind of thing the response is: yes or no, a count, a share, or piled at a limit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.other_columns import words
from olskit.audit.measurements.variables import Screening
from olskit.linalg.arrays import Vector

Kind = Literal["binary", "count", "share", "pile"]

# A pile holds this share of the rows, and this many times as many as the values next to it.
PILE, PILE_OVER_NEIGHBOURS, FEWEST_IN_PILE = 0.04, 4, 5
# With fewer distinct values than this, a heap at one end is only the commonest of a few.
CONTINUOUS = 10
# Whole numbers are counts if this share of them is at the least, or their name says so.
AT_LEAST_COUNT = 0.02
COUNTS = frozenset({
    "accidents", "arrests", "cases", "claims", "cnt", "count", "counts", "deaths", "defects",
    "events", "failures", "freq", "incidents", "injuries", "n", "num", "number", "visits",
})  # fmt: skip
# Without a zero, those with such a name are an amount that was rounded.
AMOUNTS = frozenset({"age", "cost", "duration", "income", "price", "salary", "time", "wage"})
# Values between 0 and 1 are a share only if a tenth of them come this near to an end.
NEAR_AN_END = 0.15
FEWEST_ROWS = 8


@dataclass(frozen=True)
class Outcome:
    kind: Kind
    low: float  # the least and the greatest that it can be
    high: float
    at_limit: float  # the share of rows at `limit`; for yes or no, the share of yes
    limit: float


def classify(audited: AuditedFit, screening: Screening) -> Outcome | None:
    excerpt, span = screening.excerpt, screening.response
    y = excerpt.response
    if len(y) < FEWEST_ROWS or audited.facts.family is not None:
        return None
    low, high = float(y.min()), float(y.max())
    if not audited.design.formula.offsets and not audited.estimate.effects:  # of all the rows
        low, high = (float(f"{span.origin + end:.12g}") for end in (span.low, span.high))
        low, high = (0.0 if abs(end) < 1e-12 * abs(span.origin) else end for end in (low, high))
    values, codes = np.unique(y, return_inverse=True)
    shares = np.bincount(codes, excerpt.count) / excerpt.count.sum()
    if np.isin(values, (low, high)).all():
        return Outcome("binary", low, high, excerpt.mean(y == high), high)
    unit = low >= 0 and high <= 1
    if not unit and _is_piled(values, shares, len(y)):
        return Outcome("pile", float(values[0]), np.inf, float(shares[0]), float(values[0]))
    if not unit and _is_piled(values[::-1], shares[::-1], len(y)):
        return Outcome("pile", -np.inf, float(values[-1]), float(shares[-1]), float(values[-1]))
    if unit and excerpt.mean(np.minimum(y, 1 - y) < NEAR_AN_END) >= 0.1 and high > NEAR_AN_END:
        return Outcome("share", 0.0, 1.0, excerpt.mean((y == 0) | (y == 1)), 0.0)
    if low >= 0 and not (values % 1).any():
        said = set(words(audited.design.response_name))
        named = bool(COUNTS & said)
        if low > 0 and AMOUNTS & said and not named:
            return None
        skewed = excerpt.mean((y - excerpt.mean(y)) ** 3) > (0 if low == 0 else y.std() ** 3)
        if named or (low <= 1 and skewed and excerpt.mean(y <= low + 1) >= AT_LEAST_COUNT):
            return Outcome("count", 0.0, np.inf, excerpt.mean(y == 0), 0.0)
    return None


def _is_piled(values: Vector, shares: Vector, rows: int) -> bool:
    """At the first of the distinct values. A count's zeros are no pile: its ones are common too."""
    if len(shares) < CONTINUOUS or shares[0] < max(PILE, FEWEST_IN_PILE / rows):
        return False
    if values[:2].tolist() == [0, 1] and not (values % 1).any() and shares[1] > shares[2:].max():
        return False  # a count of something rare
    if values[0] and abs(values[1] - values[0]) > values[1:].std():
        return False  # the others do not come up to it, so it is a clump and no limit
    return bool(shares[0] >= PILE_OVER_NEIGHBOURS * shares[1:4].sum())


def tail_df(audited: AuditedFit, outcome: Outcome | None) -> float:
    """The t whose tails are as long as this response's may be, with no row wrong.

    With 2 degrees of freedom they fall as 1/t², which is the chance of a rare event whose residual
    is t. A family that gives each row its own variance has taken most of that out.
    """
    family = audited.facts.family
    if family is None:
        return np.inf if outcome is None else 2.0
    return 2.0 if audited.facts.binary else 4.0
