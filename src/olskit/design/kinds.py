"""What each column held in a fit, so that new rows are read as the fit's were, or refused."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from olskit.data.chunk import Chunk, Coded, Column, Counted, missing
from olskit.data.memory.coding import spread
from olskit.data.memory.tables import MemorySource
from olskit.data.source import Source
from olskit.data.time.dates import read_dates
from olskit.data.time.zones import Zoned, from_wall_time, in_zone, wall_time
from olskit.errors import OlskitError, public_name

S = TypeVar("S")

_NOUNS = {"M": "dates", "m": "durations", "O": "text"}
#: Stands for the zone of dates that each came with an offset from UTC.
OFFSETS = "<offsets>"


class InSeconds(np.ndarray[Any, Any]):
    """Dates for a model of format 1, whose slopes are for a second and whose clock is UTC."""


@dataclass(frozen=True)
class Kinds:
    """A column that is not named here held numbers or plain labels."""

    held: dict[str, str]  # "dates", "durations" or "text"
    zones: dict[str, str]
    value_labels: dict[str, dict[float | str, str]]  # of Stata or SPSS, by the code behind each
    numbered: tuple[str, ...]  # the factors and groups whose labels were numbers

    @classmethod
    def of(cls, head: Chunk) -> "Kinds":
        kinds = cls({}, {}, {}, tuple(n for n, c in head.labels.items() if kind_of(c) == "numbers"))
        for name, column in head.values.items():
            if (kind := kind_of(column)) != "numbers":
                kinds.held[name] = kind
            if isinstance(column, Zoned):
                kinds.zones[name] = column.zone or OFFSETS
        for name, coded in head.labels.items():
            if coded.stored is not None:
                kinds.value_labels[name] = dict(
                    zip(coded.stored.tolist(), coded.labels, strict=True)
                )
        return kinds

    def renamed(self, old: str | None, new: str | None) -> "Kinds":
        """These kinds, with the column `new` taking that of `old`."""
        if old is None or new is None or old == new:
            return self
        held, zones = ({**d, new: d[old]} if old in d else d for d in (self.held, self.zones))
        return replace(self, held=held, zones=zones)


def kind_of(column: Column) -> str:
    return _NOUNS.get(
        (column.labels if isinstance(column, Coded) else column).dtype.kind, "numbers"
    )


def conform(kinds: Kinds | None, time: str | None, chunk: Chunk) -> Chunk:
    """New rows in the fit's kinds, zones and labels. A model of format 1 has no `kinds`.

    The column `time` may be text in one and dates in the other: its calendar judges that.
    """
    if kinds is None:
        return replace(chunk, values={n: _in_seconds(c) for n, c in chunk.values.items()})
    plain = all(type(c) is np.ndarray and c.dtype.kind not in "mM" for c in chunk.values.values())
    if plain and not kinds.held and not chunk.labels:
        return chunk
    values = {n: _conformed(n, c, kinds, n == time) for n, c in chunk.values.items()}
    labels = {n: _by_code(n, c, kinds) for n, c in chunk.labels.items()}
    return replace(chunk, values=values, labels=labels)


def _in_seconds(column: Column) -> Column:
    if isinstance(column, Counted):
        return (column - column.origin) / column.unit  # type: ignore[no-any-return]
    if kind_of(column) != "dates":
        return column
    dates = spread(column.labels, column.codes) if isinstance(column, Coded) else column
    return np.asarray(dates).view(InSeconds)


def _conformed(name: str, column: Any, kinds: Kinds, is_time: bool) -> Any:
    held, holds = kinds.held.get(name, "numbers"), kind_of(column)
    if held == "dates" and isinstance(column, Coded):
        dates = read_dates(column.labels.tolist()) if holds == "text" else column.labels
        if dates.dtype.kind == "M" and not np.isnat(dates).any():
            column, holds = spread(dates, column.codes), "dates"
    if held == holds == "dates":
        return _on_the_fits_clock(name, column, kinds.zones.get(name))
    if held == holds or held == "text" or (holds == "text" and (is_time or held == "numbers")):
        return column
    absent = missing(column)
    if not len(column) or (absent is not None and absent.all()):
        return np.full(
            len(column), None, {"dates": "M8[us]", "durations": "m8[us]"}.get(held, "f8")
        )
    example = ', such as "2024-01-31"' * (held == "dates")
    raise OlskitError(
        f"`{public_name(name)}` held {held} in the fit, but holds {holds} in the new rows. "
        f"Give {held}{example}."
    )


def _on_the_fits_clock(name: str, dates: Any, zone: str | None) -> Any:
    if zone is None:
        return wall_time(dates) if isinstance(dates, Zoned) else dates
    if zone != OFFSETS:
        return in_zone(dates, zone) if isinstance(dates, Zoned) else from_wall_time(dates, zone)
    if isinstance(dates, Zoned) or np.isnat(dates).all():
        return dates
    raise OlskitError(
        f"The dates in `{public_name(name)}` had offsets from UTC in the fit, so the new ones need "
        'them too, as in "2024-01-31T09:00+01:00".'
    )


def _by_code(name: str, column: Coded, kinds: Kinds) -> Coded:
    """Value labels are for show: rows match the fit's levels by the codes behind them."""
    known = kinds.value_labels.get(name)
    if known is None:
        numbered = column.stored is not None and name in kinds.numbered
        return Coded(column.codes, column.stored) if numbered else column  # type: ignore[arg-type]
    if column.stored is None and set(column.labels.tolist()) & set(known.values()):
        return column
    codes = (column.labels if column.stored is None else column.stored).tolist()
    codes_of = {label: code for code, label in known.items()}
    for code, label in zip(codes, column.labels, strict=True):
        if codes_of.get(label, code) != code:
            raise OlskitError(
                f"In `{name}`, the label {label!r} had the code {codes_of[label]} in the fit, but "
                f"has {code} in the new rows. Give both files the same codes."
            )
    labels = [known.get(code, str(label)) for code, label in zip(codes, column.labels, strict=True)]
    return Coded(column.codes, np.array(labels, object), declared=True)


def conformed(source: Source, change: Callable[[Chunk], Chunk]) -> Source:
    """The source with `change`, a partial `conform`, made to each chunk."""
    if isinstance(source, MemorySource):
        whole = change(source.whole)
        return source if whole is source.whole else replace(source, whole=whole)
    return _Conformed(source, change)


@dataclass(frozen=True)
class _Conformed(Source):
    inner: Source
    change: Callable[[Chunk], Chunk]

    @property
    def distributed(self) -> bool:  # type: ignore[override]
        return self.inner.distributed

    def head(self) -> Chunk:
        return self.change(self.inner.head())

    def chunks(self) -> Iterator[Chunk]:
        return map(self.change, self.inner.chunks())

    def numbered(self) -> Source:
        return replace(self, inner=self.inner.numbered())

    def reduce(self, summarise: Callable[[Chunk], S | None]) -> S | None:
        change = self.change
        return self.inner.reduce(lambda chunk: summarise(change(chunk)))
