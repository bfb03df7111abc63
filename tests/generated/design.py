"""The reference's rows and dense columns, worked out with no help from olskit."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from tests.generated.rows import present

# The generator's columns are either dependent to rounding or nowhere near it.
DEPENDENT = 1e-9


@dataclass(frozen=True)
class Term:
    values: Callable  # rows → a value for each, which may be missing
    factor: bool = False
    reference: str | None = None  # else the first level in the rows used
    timed: bool = False
    #: (values, rows, used) → its columns in every row, if they are not the values or their dummies.
    columns: Callable | None = None
    mends: bool = False  # a row may lack its value
    #: Whether some of the rows would give it another meaning, so that an update is not a refit.
    learns: bool = False


def lag(rows, name, k):
    """The same firm's value k periods before, from any row, used or not."""
    keys = list(zip(rows["firm"], rows["period"].tolist(), strict=True))
    placed = present(rows["firm"]) & present(rows["period"])
    known = {key: value for key, value, ok in zip(keys, rows[name], placed, strict=True) if ok}
    return np.array([known.get((firm, period - k), np.nan) for firm, period in keys])


def _dates(rows, part):
    return np.array([part(date(1970, 1, 1) + timedelta(day)) for day in rows["day"]], float)


def _imputed(values, rows, used):
    gaps = np.isnan(values)
    return [
        np.where(gaps, np.nanmean(values[used]), values),
        *[gaps * 1.0] * bool(gaps[used].any()),
    ]


def _pooled(values, rows, used):
    """Missing labels are "none", which comes last. Those of under 4 rows, or none, follow it."""
    values = np.array([value or "none" for value in values])
    levels, counts = np.unique(values[used], return_counts=True)
    common = levels[counts >= 4]
    found, rare = [(values == level) * 1.0 for level in common[1:]], ~np.isin(values, common)
    return [*found, rare * 1.0] if rare[used].any() else [np.where(rare, np.nan, c) for c in found]


def _contrasted(column):
    """For a factor whose columns are `column(values, levels, rows)`."""

    def columns(values, rows, used):
        levels = sorted(set(values[used]))
        seen = np.array([value in levels for value in values])
        return [np.where(seen, each, np.nan) for each in column(values, levels, rows)]

    return columns


@_contrasted
def _summed(values, levels, rows):
    return [(values == level) * 1.0 - (values == levels[-1]) for level in levels[:-1]]


@_contrasted
def _listed(values, levels, rows):
    return [values == level for level in levels[-2::-1]]


@_contrasted
def _events(values, levels, rows):
    return [(values == level) * rows["v"] for level in levels if level not in (1, 3)]


def _quarter(rows):
    return _dates(rows, lambda day: (day.month + 2) // 3)


TERMS = {
    "asinh(x)": Term(lambda rows: np.log(rows["x"] + np.hypot(rows["x"], 1))),
    "floor(pi * v)": Term(lambda rows: np.pi * rows["v"] // 1),
    "year(day)": Term(lambda rows: _dates(rows, lambda day: day.year)),
    "quarter(day)": Term(_quarter, factor=True),
    "impute(v)": Term(lambda rows: rows["v"], columns=_imputed, mends=True, learns=True),
    "C(g, missing='none', min_count=4)": Term(
        lambda rows: rows["g"], columns=_pooled, mends=True, learns=True
    ),
    "C(g, Sum)": Term(lambda rows: rows["g"], factor=True, columns=_summed),
    "C(g, levels=['e', 'd', 'cc', 'c', 'b', 'a'])": Term(
        lambda rows: rows["g"], factor=True, columns=_listed
    ),
    "i(quarter(day), v, ref=[1, 3])": Term(
        lambda rows: _quarter(rows) + 0 * rows["v"], columns=_events
    ),
    "lead(v, 2)": Term(lambda rows: lag(rows, "v", -2), timed=True),
    "lag(x, 1:2)": Term(
        lambda rows: lag(rows, "x", 1) + lag(rows, "x", 2),
        timed=True,
        columns=lambda values, rows, used: [lag(rows, "x", 1), lag(rows, "x", 2)],
    ),
    **{name: Term(lambda rows, name=name: rows[name]) for name in ("x", "d", "z1", "z2")},
    "log(v)": Term(lambda rows: np.log(rows["v"])),
    "x:d": Term(lambda rows: rows["x"] * rows["d"]),
    "g": Term(lambda rows: rows["g"], factor=True),
    "C(g, ref='c')": Term(lambda rows: rows["g"], factor=True, reference="c"),
    "lag(x)": Term(lambda rows: lag(rows, "x", 1), timed=True),
    "lag(y, 2)": Term(lambda rows: lag(rows, "y", 2), timed=True),
    "diff(v)": Term(lambda rows: rows["v"] - lag(rows, "v", 1), timed=True),
}


CONDITIONS = {
    None: lambda rows: True,
    "z1 > -1.5 | v > 8": lambda rows: (rows["z1"] > -1.5) | (rows["v"] > 8),
    "shop != 3 & g != 'a'": lambda rows: (
        (np.abs(rows["shop"] - 3) > 0) & present(rows["g"]) & (rows["g"] != "a")
    ),
}


def used_rows(model, rows):
    """Positions of the rows that count. A row with a frequency comes that many times."""
    roles = ["y", *model.weights.values(), *model.cluster, *model.estimator.absorbed]
    roles += ["firm", "period"] if model.timed else []
    needed = [rows[name] for name in roles]
    terms = [TERMS[term] for term in (*model.terms, *model.estimator.reads)]
    needed += [term.values(rows) for term in terms if not term.mends]
    kept = np.all([present(column) for column in needed], axis=0)
    for name in model.weights.values():
        kept &= rows[name] > 0
    kept &= CONDITIONS[model.where](rows)
    kept[list(model.drop_rows)] = False
    used = np.flatnonzero(kept)
    if "freq" in model.weights:
        used = np.repeat(used, rows["f"][used].astype(int))
    return _without_singletons(used, [rows[name] for name in model.estimator.absorbed])


def _without_singletons(used, factors):
    for factor in factors:
        marks = dummies(factor[used])
        alone = marks @ marks.sum(axis=0) == 1
        if alone.any():
            return _without_singletons(used[~alone], factors)
    return used


def dummies(labels):
    return (labels[:, None] == np.unique(labels)).astype(float)


def columns(terms, rows, used):
    """The terms' columns in every row, under the levels of the rows used. NaN marks a row that is
    missing a value or has another level."""
    found = []
    for term in (TERMS[name] for name in terms):
        values = term.values(rows)
        if term.columns:
            found += term.columns(values, rows, used)
            continue
        if not term.factor:
            found.append(values)
            continue
        levels = sorted(set(values[used]))
        seen = np.array([value in levels for value in values])
        levels.remove(term.reference or levels[0])
        found += [np.where(seen, values == level, np.nan) for level in levels]
    return np.column_stack(found)


def constants(absorbed, rows, used):
    """An intercept, or else independent dummies that span the absorbed effects, in every row."""
    if not absorbed:
        return np.ones((len(rows["y"]), 1))
    found = []
    for labels in (rows[name] for name in absorbed):
        marks = (labels[:, None] == np.unique(labels[used])).astype(float)
        found.append(np.where(marks.any(axis=1, keepdims=True), marks, np.nan))
    found = np.hstack(found)
    return found[:, np.abs(np.diag(np.linalg.qr(found[used], "r"))) > DEPENDENT]
