"""A remedy: one change to the call that made a fit."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from olskit.audit.input import ModelFacts
from olskit.models.catalogue import MODELS
from olskit.results.refitting import changed_spec, refit
from olskit.results.result import Result
from olskit.results.revising import with_vcov
from olskit.results.spec import Spec

if TYPE_CHECKING:
    from olskit.audit.measurements.candidates import Candidate
    from olskit.audit.measurements.variables import Variable

#: What a change is for, and so what it must show when it is tried.
#:   fit: it clears the finding or predicts better, and does not predict worse.
#:   family: it suits the kind of response, and does not predict far worse.
#:   precision: it narrows the intervals or clears the finding, and leaves the effects as they were.
#:   errors: the estimates stay, and their standard errors become right.
#:   simplicity: it predicts no worse.
#:   comparison: it is a second fit to set beside the first, and it tells another story.
Aim = Literal["fit", "family", "precision", "errors", "simplicity", "comparison"]


@dataclass(frozen=True)
class Lead:
    """Where a check saw the mean bend. The formula is left to `shapes.py`, which fits several."""

    logged: bool  # whether the response is to be taken in logarithms
    bends: tuple["Candidate", ...]
    loggable: tuple["Variable", ...] = ()  # which may go into logarithms with the response


@dataclass(frozen=True)
class Effect:
    """One variable's average effect, or one coefficient, without a change and with it."""

    name: str
    before: float
    after: float
    se_before: float
    se_after: float


@dataclass(frozen=True)
class Outcome:
    """What happened when a change was tried. What could not be measured is None or NaN."""

    rows: float
    sampled: bool
    parameters: float
    cleared: bool | None = None
    remaining: frozenset[str] | None = None  # the findings that still matter
    curve_left: float = 0.0  # the `loo_gain` of a curve that still matters
    #: Root mean squares on held-out rows, on the original scale, and the difference's error.
    error_before: float = math.nan
    error_after: float = math.nan
    error_se: float = math.nan
    #: The fall in their mean absolute error, in its standard errors. A few far rows cannot make it.
    gain_breadth: float = math.nan
    effect: Effect | None = None  # that changes most
    pile: float = 0.0  # the share of rows at one end of a curve, if `effect` averages its slope
    shift: float = math.nan  # its move, in the smaller of its standard errors
    widened: Effect | None = None  # whose standard error rises most, if that is enough to count
    se_ratio: float = math.nan  # the median, over the effects
    beyond_chance: bool = False  # whether two estimates of one thing could differ so much

    @property
    def error_ratio(self) -> float:
        return self.error_after / self.error_before if self.error_before else math.nan

    @property
    def gain_z(self) -> float:
        """The fall in the held-out error, in its standard errors."""
        fall = self.error_before - self.error_after
        return fall / self.error_se if self.error_se else 0.0


@dataclass(frozen=True)
class Change:
    kind: str  # which `report/findings/remedies.py` puts into words
    formula: str | None = None
    estimator: str | None = None  # by name
    options: Mapping[str, Any] = field(default_factory=dict)
    refits: bool = True  # if not, only the covariance changes
    drops_penalty: bool = False
    about: tuple[str, ...] = ()  # the terms, groups or rows that it concerns
    #: Each term that it rewrites, with what takes its place. A new term replaces "".
    swaps: tuple[tuple[str, str], ...] = ()
    aim: Aim = "fit"
    #: It estimates something else: other rows, another population, short-run effects.
    changes_question: bool = False
    #: One unit of its response in the fit's, where two values are recoded as 0 and 1.
    response_unit: float = 1.0
    lead: Lead | None = None
    outcome: Outcome | None = None  # once it has been tried


def applied(result: Result, change: Change) -> Result:
    if change.refits:
        return refit(result, change.formula, MODELS.get(change.estimator or ""), change.options)
    given = {role: change.options.get(role) for role in ("cluster", "time", "unit")}
    return with_vcov(result, change.options["vcov"], change.options.get("lags"), given)


def changed_spec_of(result: Result, change: Change) -> Spec:
    model = MODELS.get(change.estimator or "")
    return changed_spec(result, change.formula, model, change.options)


def other_errors(facts: ModelFacts, kind: str, vcov: str, **options: Any) -> Change:
    """Standard errors are for least squares, so a shrunken fit must be made again."""
    options = {"vcov": vcov, **options}
    if facts.shrinkage:
        return Change(kind, estimator="ols", options=options, drops_penalty=True, aim="errors")
    return Change(kind, options=options, refits=False, aim="errors")


def robust_errors(facts: ModelFacts) -> Change:
    """The default, but for the models whose default takes their own variances on trust."""
    trusting = facts.whitened or facts.error_covariance is not None
    return other_errors(facts, "robust_errors", "HC3" if trusting else "auto")


def by_gls(facts: ModelFacts, kind: str, **options: Any) -> Change:
    options |= {"solver": "auto"} if facts.asked_for_svd else {}
    shrunk = bool(facts.shrinkage)
    return Change(kind, estimator="gls", options=options, drops_penalty=shrunk, aim="precision")


def without_rows(facts: ModelFacts, positions: list[int]) -> Change:
    options = {"drop_rows": sorted({*facts.dropped_rows, *positions})}
    rows = tuple(map(str, positions))
    return Change("drop_rows", options=options, about=rows, aim="comparison", changes_question=True)


def can_apply(facts: ModelFacts, change: Change) -> bool:
    names_columns = change.formula or change.lead or "variance" in change.options
    return not change.refits or (facts.can_refit and (facts.can_name_columns or not names_columns))


def distinct(changes: Iterable[Change]) -> list[Change]:
    changes = list(changes)
    return [change for at, change in enumerate(changes) if change not in changes[:at]]
