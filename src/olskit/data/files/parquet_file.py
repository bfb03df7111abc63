"""One Parquet file, with what pandas and Arrow noted in it of the frame that was saved.

polars reads it. pyarrow does where polars cannot: for the order of categories, and for a file with
a column, used or not, that polars has no type for.
"""

import base64
import json
import re
from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from olskit.data.files.paths import DataFile, reading
from olskit.data.streams.lazy import POLARS_FAULTS, frames, select
from olskit.data.streams.sizing import chunk_rows_for
from olskit.data.streams.streaming import Flow
from olskit.data.text.header import position, respell
from olskit.errors import OlskitError, import_extra

CLAMPED = (2**63 - 1) // 1000  # the last microsecond that nanoseconds can count
# A zone such as +05:30 in Arrow's stored schema. polars would print a panic before it raised.
_OFFSET_ZONE = re.compile(rb"\x06\0\0\0[-+][0-9]{2}:(?!00)[0-9]{2}\0")
_UNNAMED_INDEX = re.compile(r"__index_level_[0-9]+__|__null_dask_index__")
_PERIOD = re.compile(r"period\[(.+)\]")
_PANDAS_FAULTS = (ValueError, KeyError, TypeError, AttributeError)


class ParquetFile:
    def __init__(self, file: DataFile, wanted: Collection[str]) -> None:
        self.file = file
        self._scan: pl.LazyFrame | None = None
        self._narrowed: list[str] = []  # from nanoseconds to microseconds
        with reading(file.name, *POLARS_FAULTS):
            metadata = pl.read_parquet_metadata(file.path)
        with reading(file.name, *_PANDAS_FAULTS):
            arrow = base64.b64decode(metadata.get("ARROW:schema", ""))
            pandas = json.loads(metadata.get("pandas", "{}"))
            index = pandas.get("index_columns", [])
            ranges = {
                str(level["name"]): range(level["start"], level["stop"], level["step"])
                for level in index
                if isinstance(level, dict) and level["name"] is not None
            }
            factors = {
                column.get("field_name")
                for column in pandas.get("columns", [])
                if column["pandas_type"] == "categorical"
            }
            periods = {
                column.get("field_name"): period[1]
                for column in pandas.get("columns", [])
                if (period := _PERIOD.fullmatch(str(column.get("numpy_type"))))
            }
        # polars' own categories have no order, and every other writer's have.
        self._orders_categories = b"_PL_CATEGORICAL" not in arrow
        self._types = {} if _OFFSET_ZONE.search(arrow) else self._open_with_polars()
        if not (arrow or pandas) and pl.Datetime("ns") in self._types.values():
            self._read_microseconds()
        self._held = list(self._types) if self._scan is not None else self._arrow_schema().names
        # A range is noted and not stored, so it is stale if another program has dropped rows.
        ranges = {n: r for n, r in ranges.items() if n not in self._held and len(r) == self.rows()}
        stored = [*self._held, *ranges]
        keys = {key: value for key, value in file.keys.items() if key not in stored}
        spelt = respell([*stored, *keys], wanted)
        self._names = spelt[: len(stored)]
        self._stored = dict(zip(self._names, stored, strict=True))
        self._ranges = {n: ranges[s] for n, s in self._stored.items() if s in ranges}
        self.keys = dict(zip(spelt[len(stored) :], keys.values(), strict=True))
        self.factors = {n for n, s in self._stored.items() if s in factors}
        self.frequencies = {n: periods[s] for n, s in self._stored.items() if s in periods}
        levels = [n for n, s in self._stored.items() if s in index or s in ranges]
        self.names = [name for name in self._names if name not in levels]
        self.index_names = [name for name in levels if not _UNNAMED_INDEX.fullmatch(name)]

    def rows(self) -> int:
        with reading(self.file.name, *POLARS_FAULTS):
            if self._scan is not None:
                return int(self._scan.select(pl.len()).collect().item())
            with self._open_with_arrow() as file:
                return int(file.metadata.num_rows)

    def dtype(self, name: str) -> pl.DataType:
        position(name, self._names, self.file.name)
        if name in self._ranges:
            return pl.Int64()
        if self._scan is not None:
            dtype = self._types[self._stored[name]]
            extension = isinstance(dtype, pl.BaseExtension)
            return _as_stored(pl.Series(dtype=dtype)).dtype if extension else dtype
        field = self._arrow_schema().field(self._stored[name])
        with reading(f"column `{name}` of {self.file.name}", *POLARS_FAULTS):
            return _series(_pyarrow("pyarrow").nulls(0, field.type)).dtype

    def offset_zone(self, name: str) -> str | None:
        """The column's zone, if it is one that polars does not know and so calls UTC."""
        if self._scan is not None or name in self._ranges:
            return None
        return _offset_zone(self._arrow_schema().field(self._stored[name]).type)

    def categories(self, name: str) -> list[str] | None:
        """A column's labels in their declared order, if they have one."""
        dtype = self.dtype(name)
        if isinstance(dtype, pl.Enum):
            return dtype.categories.to_list()
        ordered = dtype == pl.Categorical and self._orders_categories
        if not (ordered or (dtype == pl.String and name in self.factors)):  # as fastparquet has it
            return None
        labels: dict[str, None] = {}
        last, column, what = None, [self._stored[name]], f"the order of the levels of `{name}`"
        with self._faults(), self._open_with_arrow(what, read_dictionary=column) as file:
            for batch in file.iter_batches(columns=column):
                dictionary = batch.column(0).dictionary
                if last is None or not dictionary.equals(last):
                    labels |= dict.fromkeys(dictionary.to_pylist())
                last = dictionary
        return list(labels)

    def read(self, names: Sequence[str]) -> Flow[tuple[dict[str, pl.Series], int]]:
        """Runs of rows of the named columns, each with its length. There is at least one."""
        held = [name for name in names if name not in self._ranges]
        row = 0
        self.file.check_unchanged()
        for frame in self._frames([self._stored[name] for name in held]):
            columns = dict(zip(held, map(_as_stored, frame.get_columns()), strict=False))
            for name, column in columns.items():
                if self._stored[name] in self._narrowed and column.to_physical().max() == CLAMPED:
                    raise OlskitError(
                        f"Column `{name}` of {self.file.name} has dates outside 1677 to 2262, "
                        "which this version of polars cannot read. Upgrade polars to 2.2 or later."
                    )
            for name in self._ranges.keys() & names:
                part = self._ranges[name][row : row + frame.height]
                columns[name] = pl.int_range(part.start, part.stop, part.step, eager=True)
            yield columns, frame.height
            row += frame.height
        self.file.check_unchanged()

    def _frames(self, stored: list[str]) -> Flow[pl.DataFrame]:
        if self._scan is not None:
            with reading(self.file.name, *POLARS_FAULTS):
                query = select(self._scan, self._held, stored)
                yield from frames(query, len(stored), as_stored=True)
            return
        with self._faults(), self._open_with_arrow() as file:
            if not stored:
                yield pl.DataFrame([pl.repeat(None, file.metadata.num_rows, eager=True)])
                return
            batches = file.iter_batches(chunk_rows_for(len(stored)), columns=stored)
            for batch in batches if file.metadata.num_rows else [file.read(stored)]:
                yield pl.DataFrame({name: _series(batch.column(name)) for name in stored})

    def _open_with_polars(self) -> dict[str, pl.DataType]:
        scan = pl.scan_parquet(self.file.path, glob=False, hive_partitioning=False)
        try:
            schema = scan.collect_schema()
        except POLARS_FAULTS:  # it gives up on the whole file for the sake of one column
            return {}
        self._scan = scan
        return dict(schema)

    def _read_microseconds(self) -> None:
        """Spark's and Hive's INT96 times would be nanoseconds, in which 9999 is clamped to 2262."""
        self._narrowed = [name for name, held in self._types.items() if held == pl.Datetime("ns")]
        self._types |= dict.fromkeys(self._narrowed, pl.Datetime("us"))
        self._scan = pl.scan_parquet(
            self.file.path,
            glob=False,
            hive_partitioning=False,
            schema=self._types,
            cast_options=pl.ScanCastOptions(datetime_cast="nanosecond-downcast"),
        )

    def _open_with_arrow(self, what: str = "the types of the columns", **options: Any) -> Any:
        purpose = f"Reading {what} in {self.file.name}"
        return _pyarrow("pyarrow.parquet", purpose).ParquetFile(self.file.path, **options)

    def _arrow_schema(self) -> Any:
        with self._faults(), self._open_with_arrow() as file:
            return file.schema_arrow

    def _faults(self) -> Any:
        """pyarrow's errors are kinds of these."""
        return reading(self.file.name, ValueError, NotImplementedError, *POLARS_FAULTS)


def _pyarrow(module: str, purpose: str = "Reading this Parquet file") -> Any:
    return import_extra(module, "arrow", purpose)


def _offset_zone(kind: Any) -> str | None:
    zone = getattr(kind, "tz", None)
    return zone if zone and zone[0] in "+-" else None


def _series(array: Any) -> pl.Series:
    if _offset_zone(array.type):
        array = array.cast(_pyarrow("pyarrow").timestamp(array.type.unit, "UTC"))
    return _as_stored(pl.Series(array))


def _as_stored(column: pl.Series) -> pl.Series:
    """The plain values under one of Arrow's extension types, such as the counts of Periods."""
    return column.ext.storage() if isinstance(column.dtype, pl.BaseExtension) else column
