"""Parquet files, whose columns come typed but may be typed differently from file to file."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from olskit.data.chunk import Request
from olskit.data.files.common_type import common_order, common_type, converted
from olskit.data.files.parquet_file import ParquetFile
from olskit.data.files.paths import DataFile
from olskit.data.files.scan import Scan
from olskit.data.memory.columns import to_column
from olskit.data.streams.streaming import Batch, Flow, Stream, StreamTable
from olskit.data.text.cell_types import gather
from olskit.data.text.notations import blank_out
from olskit.data.text.type_inference import Marks, TypeInference
from olskit.data.time.periods import NO_PERIOD, period_starts
from olskit.data.time.zones import in_zone
from olskit.errors import OlskitError

# Counting rows costs a query. Files this small are simply read, up to what may be loaded.
UNCOUNTED_BYTES = 16 << 20


@dataclass(frozen=True)
class _Plan:
    """How one column is read from every file."""

    name: str
    dtype: pl.DataType
    as_labels: bool
    mixed: bool  # the files store it in several types
    is_factor: bool  # pandas' categories that are not text, which are stored as plain values
    zone: str | None  # an offset, which polars cannot hold
    frequency: str | None  # of pandas' Periods, which are stored as counts

    def read(self, column: pl.Series, file: str, na_values: Collection[str]) -> Any:
        if self.mixed or column.dtype != self.dtype:
            column = converted(self.name, column, self.dtype, self.as_labels, file)
        read: Any
        if self.frequency:
            read = period_starts(column.fill_null(NO_PERIOD).to_numpy(), self.frequency)
        elif self.zone:
            read = in_zone(column.to_numpy(), self.zone)
        else:
            read = blank_out(column, na_values)
        return to_column(self.name, read, as_labels=True) if self.is_factor else read


class ParquetTable(StreamTable):
    def __init__(self, files: Sequence[DataFile], options: Scan, wanted: Collection[str]) -> None:
        self._na_values = options.na_values
        self._parts = [ParquetFile(file, wanted) for file in files]
        self._plans: dict[tuple[str, bool], _Plan] = {}
        counted = sum(file.size for file in files) > UNCOUNTED_BYTES
        self._rows = sum(part.rows() for part in self._parts) if counted else None
        first = self._parts[0]
        super().__init__([*first.names, *first.keys])
        self.index_names = first.index_names

    def stream(self, request: Request) -> Stream:
        keyed = [n for n in request.names if all(n in part.keys for part in self._parts)]
        plans = {n: self._plan(n, n in request.labels) for n in request.names if n not in keyed}
        values = {name: self._key_column(name, False) for name in keyed if name in request.values}
        labels = {name: self._key_column(name, True) for name in keyed if name in request.labels}

        def batches() -> Flow[Batch]:
            for turn, part in enumerate(self._parts):
                file, row = part.file.name, 0
                for columns, size in part.read(list(plans)):
                    read = {n: plans[n].read(columns[n], file, self._na_values) for n in plans}
                    yield Batch(
                        {n: read[n] for n in request.values if n in read}
                        | _repeated(values, turn, size),
                        {n: read[n] for n in request.labels if n in read}
                        | _repeated(labels, turn, size),
                        size,
                        file if len(self._parts) > 1 else "",
                        row,
                    )
                    row += size

        return Stream(batches, self._rows or None)

    def _plan(self, name: str, as_labels: bool) -> _Plan:
        if (name, as_labels) in self._plans:
            return self._plans[name, as_labels]
        types = {part: part.dtype(name) for part in self._parts}
        parts = [part for part in self._parts if types[part] != pl.Null] or self._parts
        holders: dict[pl.DataType, str] = {}
        for part in parts:
            holders.setdefault(types[part], part.file.name)
        dtype = common_type(name, holders, as_labels)
        is_text = dtype in (pl.String, pl.Categorical, pl.Enum)
        if is_text and dtype != pl.Enum:
            orders = [order for part in parts if (order := part.categories(name)) is not None]
            dtype = pl.Enum(common_order(orders)) if len(orders) == len(parts) else dtype
        is_factor = not is_text and all(name in part.factors for part in parts)
        if is_factor:
            self.note(
                f"Column `{name}` was saved as categories, and is a factor. Parquet keeps the "
                "order only of text categories, so its levels ascend."
            )
        zones = {p.offset_zone(name) or getattr(types[p], "time_zone", None) for p in parts}
        if len(zones) > 1:
            self.note(f"The files hold `{name}` in different zones, so its calendar is UTC's.")
        zone = parts[0].offset_zone(name) if len(zones) == 1 else None
        frequency = _frequency(name, parts) if dtype == pl.Int64 else None
        mixed = len(holders) > 1
        plan = _Plan(name, dtype, as_labels or is_factor, mixed, is_factor, zone, frequency)
        return self._plans.setdefault((name, as_labels), plan)

    def _key_column(self, name: str, as_labels: bool) -> pl.Series:
        """The value that each file's folder gives, typed as a column of a CSV file would be."""
        files = [part.file for part in self._parts]
        cells = pl.Series([part.keys[name] for part in self._parts])
        evidence = gather(cells, as_labels, self._na_values, lambda at: files[at].name)
        judge = TypeInference(Marks(), self._na_values, self.note)
        typed = (judge.labels if as_labels else judge.values)(name, evidence)(cells)
        assert typed is not None
        return typed


def _frequency(name: str, parts: Sequence[ParquetFile]) -> str | None:
    holders = {part.frequencies.get(name): part.file.name for part in parts}
    if len(holders) > 1:
        one, other, *_ = holders.values()
        raise OlskitError(
            f"Column `{name}` does not hold the same kind of Period in {one} and {other}. Save "
            "both with the same type."
        )
    return next(iter(holders))


def _repeated(columns: Mapping[str, pl.Series], at: int, size: int) -> dict[str, pl.Series]:
    return {name: column.new_from_index(at, size) for name, column in columns.items()}
