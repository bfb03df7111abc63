"""One row mask for all inputs: which rows a fit uses, and why it drops the others."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from olskit.data.chunk import Chunk, Request, missing
from olskit.design.evaluate import evaluate, floats_of, lag_key
from olskit.errors import OlskitError, public_name
from olskit.formula.syntax import Node
from olskit.linalg.arrays import Indices, Mask, Vector

#: `time` has this name when periods are simply the order of the rows.
ROW_ORDER_NAME = "<row order>"
#: Why `where=` drops a row: its condition is false, or rests on a missing value.
OUTSIDE, UNDECIDED = "outside where", "undecided by where"
_MEANINGS = {
    "weight": "a precision, 1/variance",
    "sampling weight": "how much of the population a row stands for",
    "frequency": "a count of repeated rows",
}


@dataclass(frozen=True)
class Roles:
    """The columns that are not regressors. A vector passed as such has a name like `<weights>`."""

    weights: str | None = None
    freq: str | None = None
    cluster: tuple[tuple[str, ...], ...] = ()  # each dimension's columns: several if interacted
    time: str | None = None
    unit: str | None = None
    folds: str | None = None
    #: Whether `weights` define the population, and say nothing of a row's variance.
    sampling: bool = False
    mean_weight: float = 1.0  # of sampling weights, which are divided by it
    trials: str | None = None  # of a binomial response
    where: str | None = None  # the condition that the rows meet, as it was typed

    @property
    def precisions(self) -> str | None:
        return None if self.sampling else self.weights

    @property
    def sampling_weights(self) -> str | None:
        return self.weights if self.sampling else None

    def check_classical(self) -> None:
        if self.sampling:
            raise OlskitError(
                "Classical errors take weights for precisions, so they are wrong with "
                "sampling_weights. Leave vcov out, or name a robust one."
            )

    @cached_property
    def request(self) -> Request:
        time = None if self.time == ROW_ORDER_NAME else self.time
        values = (self.weights, self.freq, time, self.trials)
        labels = (*(name for names in self.cluster for name in names), self.unit, self.folds)
        return Request(
            tuple(name for name in values if name is not None),
            tuple(name for name in labels if name is not None),
        )


@dataclass(frozen=True, slots=True)
class UsedRows:
    """The rows of a chunk that are used."""

    kept: Indices | None  # None if all are
    dropped: dict[str, int]
    weight: Vector | None
    freq: Vector | None

    def of(self, values: Vector) -> Vector:
        return values if self.kept is None else values[self.kept]


@dataclass(frozen=True)
class Selection:
    """A row is dropped for the first reason that applies to it."""

    request: Request
    lags: tuple[tuple[str, int], ...] = ()
    roles: Roles = Roles()
    filters: tuple[tuple[str, Callable[[Chunk], Mask]], ...] = ()
    where: Node | None = None
    #: Columns, by `lag_key`, whose gaps cost no row: the formula mends them, or only `where` reads
    #: them, and its other side may settle it.
    mended: frozenset[str] = frozenset()
    deciding: frozenset[str] = frozenset()

    @cached_property
    def _needed(self) -> list[tuple[str, str]]:
        only_lagged = {name for name, lag in self.lags if lag} - {
            n for n, lag in self.lags if not lag
        }
        only_lagged -= {*self.roles.request.names, *self.request.labels}
        now = [(n, f"missing {public_name(n)}") for n in self.request.names if n not in only_lagged]
        shifted = [
            (lag_key(n, lag), f"no {'earlier' if lag > 0 else 'later'} {n}")
            for n, lag in self.lags
            if lag
        ]
        optional = (self.mended | self.deciding).difference(self.roles.request.names)
        return [(key, reason) for key, reason in now + shifted if key not in optional]

    def gapped(self, dropped: Collection[str]) -> frozenset[str]:
        """The columns whose missing values are among these reasons for dropping rows."""
        return frozenset([name for name, reason in self._needed if reason in dropped])

    def rows(self, chunk: Chunk, complete: Collection[str] = ()) -> UsedRows:
        """Columns in `complete` are known to have no missing values."""
        reasons, outside = [], None
        if self.where is not None:
            truth = _truth(self.where, chunk)
            reasons, outside = [(OUTSIDE, truth == 0), (UNDECIDED, np.isnan(truth))], truth != 1
        for name, reason in self._needed:
            if name not in complete:
                absent = missing(chunk.labels[name] if name in chunk.labels else chunk.values[name])
                if absent is not None:
                    reasons.append((reason, absent))
        noun = "sampling weight" if self.roles.sampling else "weight"
        weight = _weights(chunk, self.roles.weights, noun, reasons, outside)
        if weight is not None and self.roles.sampling:
            weight = weight / self.roles.mean_weight
        freq = _weights(chunk, self.roles.freq, "frequency", reasons, outside)
        reasons += [(reason, excluded(chunk)) for reason, excluded in self.filters]
        gone, total = None, 0
        dropped: dict[str, int] = {}
        for reason, mask in reasons:
            gone = mask if gone is None else gone | mask
            more = int(np.count_nonzero(gone)) - total
            if more:
                dropped[reason], total = dropped.get(reason, 0) + more, total + more
        if gone is None or not total:
            return UsedRows(None, dropped, weight, freq)
        kept = np.flatnonzero(~gone)
        return UsedRows(
            kept,
            dropped,
            None if weight is None else weight[kept],
            None if freq is None else freq[kept],
        )


def _truth(condition: Node, chunk: Chunk) -> Vector:
    """1, 0, or NaN where it is unknown."""
    with np.errstate(all="ignore"):
        truth: Vector = evaluate(condition, chunk, {})
    other = (np.abs(truth) > 0) & (truth != 1)
    if other.any():
        row = int(other.argmax())
        raise OlskitError(
            f"where= must be true or false, but `{condition.text}` is {truth[row]:g} in "
            f'{chunk.locate(row)}. Write a comparison, such as "{condition.text} > 0".'
        )
    return truth


def _weights(
    chunk: Chunk, name: str | None, noun: str, reasons: list[tuple[str, Mask]], outside: Mask | None
) -> Vector | None:
    if name is None:
        return None
    values = floats_of(name, chunk)
    if noun != "frequency" and values.min(initial=1) > 0 and values.max(initial=1) < np.inf:
        return values
    values = values if outside is None else np.where(outside, 1, values)
    faults = [("negative", values < 0), ("infinite", np.isinf(values))]
    if noun == "frequency":
        faults.append(("a fraction", values > np.floor(values)))
    for fault, rows in faults:
        if rows.any():
            row = int(rows.argmax())
            raise OlskitError(
                f"A {noun} must not be {fault}, but `{public_name(name)}` is {values[row]:g} in "
                f"{chunk.locate(row)}. Each is {_MEANINGS[noun]}; use 0 to leave a row out."
            )
    reasons.append((f"zero {noun}", values == 0))
    return values


def no_rows_error(dropped: dict[str, int]) -> OlskitError:
    if not dropped:
        return OlskitError("The data has no rows.")
    why = ", ".join(f"{count:,} for {reason}" for reason, count in dropped.items())
    mend = "Fill in or leave out those columns."
    if set(dropped) <= {OUTSIDE, UNDECIDED}:
        return OlskitError("No row meets where=. Check its numbers, and its labels' spelling.")
    if max(dropped, key=dropped.__getitem__).startswith(("no earlier", "no later")):
        mend = "Lags count periods, and gaps are kept, so number the periods 1, 2, 3, …."
    return OlskitError(f"No rows are left: dropped {why}. {mend}")


def not_finite_error(label: str, value: float, where: str) -> OlskitError:
    if np.isfinite(value):
        return OlskitError(f"`{label}` is {value:g} in {where}, too large to square. Rescale it.")
    mend = "Fix or drop that row."
    if "log" in label:
        mend = "A logarithm needs positive values: drop that row, or use log1p() for counts."
    return OlskitError(f"`{public_name(label)}` is {value} in {where}. {mend}")
