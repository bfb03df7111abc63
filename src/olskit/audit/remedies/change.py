"""A remedy: one change to the call that made a fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from olskit.audit.input import ModelFacts

#: What a change is for, and so what it must show when it is tried.
#:   fit: it clears the finding or predicts better, and does not predict worse.
#:   precision: it narrows the intervals or clears the finding, and leaves the effects as they were.
#:   errors: the estimates stay, and their standard errors become right.
#:   simplicity: it predicts no worse.
#:   comparison: it is a second fit to set beside the first, and it tells another story.
Aim = Literal["fit", "precision", "errors", "simplicity", "comparison"]


@dataclass(frozen=True)
class Change:
    kind: str  # which `report/findings/remedies.py` puts into words
    formula: str | None = None
    estimator: str | None = None  # by name
    options: Mapping[str, Any] = field(default_factory=dict)
    refits: bool = True  # if not, only the covariance changes
    drops_penalty: bool = False
    about: tuple[str, ...] = ()  # the terms, groups or rows that it concerns
    interactions: tuple[str, ...] = ()  # that it adds
    gain: float = 0.0  # the share by which it should cut the squared error, or the standard errors
    aim: Aim = "fit"
    #: It estimates something else: other rows, another population, short-run effects.
    changes_question: bool = False


def other_errors(facts: ModelFacts, kind: str, vcov: str, **options: Any) -> Change:
    """Standard errors are for least squares, so a shrunken fit must be made again."""
    options = {"vcov": vcov, **options}
    if facts.shrinkage:
        return Change(kind, estimator="ols", options=options, drops_penalty=True, aim="errors")
    return Change(kind, options=options, refits=False, aim="errors")


def by_gls(facts: ModelFacts, kind: str, **options: Any) -> Change:
    options |= {"solver": "auto"} if facts.asked_for_svd else {}
    shrunk = bool(facts.shrinkage)
    return Change(kind, estimator="gls", options=options, drops_penalty=shrunk, aim="precision")


def without_rows(facts: ModelFacts, positions: list[int]) -> Change:
    options = {"drop_rows": sorted({*facts.dropped_rows, *positions})}
    rows = tuple(map(str, positions))
    return Change("drop_rows", options=options, about=rows, aim="comparison", changes_question=True)


def can_apply(facts: ModelFacts, change: Change) -> bool:
    names_columns = change.formula is not None or "variance" in change.options
    return not change.refits or (facts.can_refit and (facts.can_name_columns or not names_columns))


def distinct(changes: Iterable[Change]) -> list[Change]:
    changes = list(changes)
    return [change for at, change in enumerate(changes) if change not in changes[:at]]
