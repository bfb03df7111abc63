"""A remedy: one change to the call that made a fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from olskit.audit.input import ModelFacts

Kind = Literal[
    "add_terms", "log_response", "lag_response", "difference", "centre",
    "drop_collinear", "drop_aliased", "drop_rows",
    "ridge", "weight", "ar_errors",
    "robust_errors", "hac_errors", "cluster_errors", "few_clusters",
]  # fmt: skip


@dataclass(frozen=True)
class Change:
    kind: Kind
    formula: str | None = None
    estimator: str | None = None  # by name
    options: Mapping[str, Any] = field(default_factory=dict)
    refits: bool = True  # if not, only the covariance changes
    drops_penalty: bool = False
    about: tuple[str, ...] = ()  # the terms, groups or rows that it concerns
    interactions: tuple[str, ...] = ()  # that it adds
    gain: float = 0.0  # the share by which it should cut the squared error, or the standard errors


def other_errors(facts: ModelFacts, kind: Kind, vcov: str, **options: Any) -> Change:
    """Standard errors are for least squares, so a shrunken fit must be made again."""
    options = {"vcov": vcov, **options}
    if facts.shrinkage:
        return Change(kind, estimator="ols", options=options, drops_penalty=True)
    return Change(kind, options=options, refits=False)


def by_gls(facts: ModelFacts, kind: Kind, **options: Any) -> Change:
    options |= {"solver": "auto"} if facts.asked_for_svd else {}
    return Change(kind, estimator="gls", options=options, drops_penalty=bool(facts.shrinkage))


def without_rows(facts: ModelFacts, positions: list[int]) -> Change:
    options = {"drop_rows": sorted({*facts.dropped_rows, *positions})}
    return Change("drop_rows", options=options, about=tuple(map(str, positions)))


def can_apply(facts: ModelFacts, change: Change) -> bool:
    names_columns = change.formula is not None or "variance" in change.options
    return not change.refits or (facts.can_refit and (facts.can_name_columns or not names_columns))


def distinct(changes: Iterable[Change]) -> list[Change]:
    changes = list(changes)
    return [change for at, change in enumerate(changes) if change not in changes[:at]]
