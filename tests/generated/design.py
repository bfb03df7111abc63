"""The reference's rows and dense columns, worked out with no help from olskit."""

from collections.abc import Callable
from dataclasses import dataclass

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


def lag(rows, name, k):
    """The same firm's value k periods before, from any row, used or not."""
    keys = list(zip(rows["firm"], rows["period"].tolist(), strict=True))
    placed = present(rows["firm"]) & present(rows["period"])
    known = {key: value for key, value, ok in zip(keys, rows[name], placed, strict=True) if ok}
    return np.array([known.get((firm, period - k), np.nan) for firm, period in keys])


TERMS = {
    **{name: Term(lambda rows, name=name: rows[name]) for name in ("x", "d", "z1", "z2")},
    "log(v)": Term(lambda rows: np.log(rows["v"])),
    "x:d": Term(lambda rows: rows["x"] * rows["d"]),
    "g": Term(lambda rows: rows["g"], factor=True),
    "C(g, ref='c')": Term(lambda rows: rows["g"], factor=True, reference="c"),
    "lag(x)": Term(lambda rows: lag(rows, "x", 1), timed=True),
    "lag(y, 2)": Term(lambda rows: lag(rows, "y", 2), timed=True),
    "diff(v)": Term(lambda rows: rows["v"] - lag(rows, "v", 1), timed=True),
}


def used_rows(model, rows):
    """Positions of the rows that count. A row with a frequency comes that many times."""
    roles = ["y", *model.weights.values(), *model.cluster, *model.estimator.absorbed]
    roles += ["firm", "period"] if model.timed else []
    needed = [rows[name] for name in roles]
    needed += [TERMS[term].values(rows) for term in (*model.terms, *model.estimator.reads)]
    kept = np.all([present(column) for column in needed], axis=0)
    for name in model.weights.values():
        kept &= rows[name] > 0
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
