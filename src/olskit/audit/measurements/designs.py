"""Panel designs in which least squares is known to be biased, whatever the residuals look like."""

from dataclasses import dataclass

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.passes import Measurements
from olskit.formula.arguments import references
from olskit.formula.functions import column_name
from olskit.formula.terms import Term
from olskit.linalg.arrays import Indices, Mask, Vector

SWEEPS = 200


@dataclass(frozen=True)
class Staggered:
    position: int  # of the treatment's coefficient
    imputed: float  # the mean effect on treated rows, against untreated ones alone; NaN if unknown


def lagged_responses(audited: AuditedFit) -> list[Term]:
    response = {name for name, _ in references(audited.design.formula.response)}
    return [
        term
        for term in audited.terms
        if any(lag > 0 and name in response for node in term for name, lag in references(node))
    ]


def effects_of(audited: AuditedFit) -> list[str]:
    """The columns that have an effect for each level, absorbed or written out."""
    absorbed = [names[0] for names in audited.design.formula.absorbed if len(names) == 1]
    factors = [t[0] for t in audited.terms if len(t) == 1 and t[0] in audited.design.factors]
    written = (column_name(node.args[0] if node.is_call("C") else node) for node in factors)
    return absorbed + [name for name in written if name]


def periods_for_each_unit(audited: AuditedFit, measured: Measurements) -> float | None:
    """If each unit has an effect of its own."""
    unit = audited.roles.unit
    if unit is None or unit not in effects_of(audited) or unit not in measured.columns.roles:
        return None
    counts = [len(e.values) for e in audited.estimate.effects if e.groups.names == (unit,)]
    return audited.regression.nobs / (
        counts[0] if counts else measured.columns.roles[unit].distinct
    )


def staggered_adoption(audited: AuditedFit, measured: Measurements) -> Staggered | None:
    """Effects for units and periods, and a 0/1 term that comes on for good, at several dates."""
    screening, columns = measured.screening, measured.columns.roles
    effects = [columns[name] for name in effects_of(audited) if name in columns]
    switches = [v for v in screening.numbers if v.range.binary and v.positions[0] in audited.judged]
    for variable in switches if len(effects) > 1 and audited.facts.keeps_rows else ():
        on = screening.drawn(variable) == variable.range.high
        for unit, time in ((a.codes, b.codes) for a in effects for b in effects if a is not b):
            first, last_off = np.full(unit.max() + 1, np.inf), np.full(unit.max() + 1, -1.0)
            np.minimum.at(first, unit[on], time[on])
            np.maximum.at(last_off, unit[~on], time[~on])
            switched = np.isfinite(first) & (last_off >= 0)
            if not switched.any() or (last_off > first).any():
                continue
            if last_off[switched].max() >= first[switched].min():
                at, excerpt = variable.positions[0], screening.excerpt
                size = variable.range.high - variable.range.low
                sigma, coef = audited.estimate.measures.sigma, audited.regression.solution.coef[at]
                y = excerpt.e * sigma / excerpt.root + coef * size * on
                whole = excerpt.count.sum() >= audited.regression.nobs - 0.5
                effect = _imputed(y, on, unit, time, excerpt.weight) / size if whole else np.nan
                return Staggered(at, effect)
    return None


def _imputed(y: Vector, on: Mask, unit: Indices, time: Indices, weight: Vector) -> float:
    """Borusyak, Jaravel and Spiess (2024): the untreated rows' effects predict the others."""
    untreated = weight * ~on
    totals = [np.bincount(codes, untreated) for codes in (unit, time)]
    for _ in range(SWEEPS):
        for codes, total in zip((unit, time), totals, strict=True):
            y = y - (np.bincount(codes, untreated * y) / (total + 1e-300))[codes]
    known = weight * on * (totals[0][unit] > 0) * (totals[1][time] > 0)
    return float(known @ y / known.sum()) if known.any() else np.nan
