"""An event study's path: the estimate for each period, against the reference."""

from dataclasses import dataclass

import numpy as np

from olskit.design.events import EventStudy, event_studies
from olskit.design.learned.levels import label_text
from olskit.errors import OlskitError
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Estimate
from olskit.results.coefficients import coefficient_table
from olskit.results.effects.marginal import effects
from olskit.results.result import Result

COLUMNS = ("estimate", "se", "lower", "upper")


@dataclass(frozen=True)
class EventPath:
    period: str
    treated: str | None
    periods: Vector
    references: Vector
    table: dict[str, Vector]  # `COLUMNS`, on the link's scale
    averaged: bool  # over cohorts, or whatever else `i()` is crossed with


def studies_by_name(estimate: Estimate) -> dict[str, list[EventStudy]]:
    """Terms that share a period and a treatment are one study."""
    found: dict[str, list[EventStudy]] = {}
    for study in event_studies(estimate.design):
        name = study.period.label + (f":{study.treated.label}" if study.treated else "")
        found.setdefault(name, []).append(study)
    return found


def event_path(result: Result, studies: list[EventStudy], level: float) -> EventPath:
    study = studies[0]
    averaged = len(studies) > 1 or len(set(study.periods.tolist())) < len(study.periods)
    periods, table = (_averages if averaged else _coefficients)(result, study, level)
    treated = study.treated.label if study.treated else None
    return EventPath(study.period.label, treated, periods, study.references, table, averaged)


def _coefficients(
    result: Result, study: EventStudy, level: float
) -> tuple[Vector, dict[str, Vector]]:
    table = coefficient_table(result.estimate, level)
    at = np.searchsorted(result.estimate.solution.columns, study.columns)
    table["estimate"] = table["coef"]
    return study.periods, {key: table[key][at] for key in COLUMNS}


def _averages(result: Result, study: EventStudy, level: float) -> tuple[Vector, dict[str, Vector]]:
    """Each period's effect, averaged over its treated rows (Sun and Abraham, 2021)."""
    if study.treated is None:
        raise OlskitError(
            "To average cohorts by period, i() must name the treated rows, as in "
            "`i(since, ever, ref=-1):C(cohort)`."
        )
    table = effects(
        result,
        study.treated.label,
        by=study.period.label,
        where=f"({study.treated.text}) != 0",
        scale="link",
        level=level,
    )
    periods = np.asarray(list(table.values())[2])  # the column of `by`, under whatever name
    references = set(map(label_text, study.references))
    kept = np.array([label_text(period) not in references for period in periods])
    return periods[kept], {key: table[key][kept] for key in COLUMNS}
