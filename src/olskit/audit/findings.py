"""What a check returns, and the thresholds that the checks share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from olskit.audit.remedies.change import Change
from olskit.inference.wald import Test
from olskit.linalg.arrays import Vector

#: The gravest first. `minor` is real but cheap, and `ok` is nothing found.
Status = Literal["matters", "inconclusive", "handled", "minor", "ok", "not_checked", "untestable"]
#: The order in which a model is built. A cost that is measured before an earlier stage is mended
#: belongs to a model that will not be kept.
#:   source: values that are no data, or a design that is biased whatever the formula.
#:   response: the kind of model.
#:   layout: how the rows were collected: several for each unit, or one after another.
#:   fit: curves, outliers, the errors' spread and so on.
#:   scale: a logarithm that suits the errors far better, though it predicts no better.
#:   judgement: a fault only if the user means to ask another question, or knows a column's role.
Stage = Literal["source", "response", "layout", "fit", "scale", "judgement"]

# An audit has about ten ways to reach "matters". Each, after allowing for its own search, is
# tested at a tenth of 5%.
LEVEL = 0.005
# Evidence below this level is worth a mention, though not a verdict.
SUGGESTIVE = 0.05
# A standard error that is 10% too small turns a 95% interval into a 92.5% one.
WRONG_SE = 1.1
# Standard errors 15% smaller are worth 38% more rows.
WORTHWHILE_SE = 0.85
# With fewer residual degrees of freedom, finding no pattern says little.
TELLING_DF = 15
# Kass and Raftery's (1995) mark of very strong evidence.
DECISIVE_BIC = 10
# A gain on held-out rows is more than luck if it is this many standard errors.
SURE_GAIN = 2.0
# Values this close, relatively, differ by rounding alone.
TIED = 1e-8


@dataclass(frozen=True, eq=False)
class Verdict:
    """What the data says about one assumption. Each check adds the facts that it judged by."""

    key: str
    status: Status
    case: str  # the check's name for the way in which it reached the status
    measures: dict[str, float] = field(default_factory=dict)
    tests: dict[str, Test] = field(default_factory=dict)
    remedies: list[Change] = field(default_factory=list)  # the one that helps most is first
    subject: str | None = None  # the coefficient whose column is to blame, or that is hurt most
    rows: tuple[int, ...] = ()  # positions in the data
    withheld: tuple[Change, ...] = ()  # remedies that were tried, and did not help
    stage: Stage = "fit"
    cost: float = 1.0  # as a factor, where the trial of a remedy would not show it


@dataclass(frozen=True)
class Move:
    """What a change of terms or rows would do to one coefficient."""

    name: str
    before: float
    after: float
    shift: float  # in standard errors


def decisive_log(nobs: float) -> float:
    """The advantage in BIC from which log y is believed without predicting better.

    The likelihood takes errors to be normal. Among 30 rows, skewed ones that add to the mean pass
    the usual mark in one sample of 30, so there it is doubled.
    """
    return DECISIVE_BIC * (1 + 30 / nobs)


def farthest(ratios: Vector) -> int:
    """Which ratio is farthest from 1, either way. Ties go to the first, whatever the rounding."""
    return largest(np.abs(np.log(ratios)))


def largest(values: Vector) -> int:
    values = np.where(np.isnan(values), -np.inf, values)
    top = float(values.max())
    return int((values >= top * (1 - TIED if top > 0 else 1 + TIED)).argmax())


def each(measure: str, names: Iterable[str], values: Vector) -> dict[str, float]:
    """One measure for each coefficient: `se_ratio[x]`."""
    pairs = zip(names, values.tolist(), strict=False)
    return {f"{measure}[{name}]": value for name, value in pairs}
