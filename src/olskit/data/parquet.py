"""Parquet files, whose columns come typed but may be typed differently from file to file."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from olskit.data.chunk import Coded, Request
from olskit.data.evidence import gather
from olskit.data.files import Scan
from olskit.data.header import position, respell
from olskit.data.lazy import POLARS_FAULTS, frames, select
from olskit.data.notations import blank_out
from olskit.data.paths import DataFile, reading
from olskit.data.reading import Judge, Marks
from olskit.data.source import Source
from olskit.data.stray import check_stray_text
from olskit.data.streaming import Batch, Flow, Stream, StreamTable
from olskit.errors import OlskitError

UNCOUNTED_BYTES = 16 << 20


class ParquetTable(StreamTable):
    def __init__(self, files: Sequence[DataFile], options: Scan, wanted: Collection[str]) -> None:
        self._na_values = options.na_values
        self._scans: dict[DataFile, pl.LazyFrame] = {}
        self._schemas: dict[DataFile, dict[str, pl.DataType]] = {}
        self._keys: dict[DataFile, dict[str, str]] = {}
        # Counting rows costs a query. Files this small are simply read, up to what may be loaded.
        counted = sum(file.size for file in files) > UNCOUNTED_BYTES
        self._rows = 0
        for file in files:
            with reading(file.name, *POLARS_FAULTS):
                scan = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
                schema = scan.collect_schema()
                stored = schema.names()
                self._rows += scan.select(pl.len()).collect().item() if counted else 0
                keys = {key: value for key, value in file.keys.items() if key not in stored}
                names = respell([*stored, *keys], wanted)
                self._scans[file] = scan
                self._schemas[file] = dict(zip(names, schema.values(), strict=False))
                self._keys[file] = dict(zip(names[len(stored) :], keys.values(), strict=True))
        super().__init__([*self._schemas[files[0]], *self._keys[files[0]]])

    def read(self, request: Request) -> Source:
        source = super().read(request)
        schema = next(iter(self._schemas.values()))
        for name in request.values:
            if schema.get(name) == pl.String:
                head = source.head()
                if isinstance(column := head.values[name], Coded):
                    check_stray_text(name, column, head.locate)
        return source

    def stream(self, request: Request) -> Stream:
        keyed = [n for n in request.names if all(n in keys for keys in self._keys.values())]
        types = {
            name: self._common_type(name, name in request.labels)
            for name in request.names
            if name not in keyed
        }
        values = {name: self._key_column(name, False) for name in keyed if name in request.values}
        labels = {name: self._key_column(name, True) for name in keyed if name in request.labels}
        stored = Request(
            tuple(name for name in request.values if name in types),
            tuple(name for name in request.labels if name in types),
        )

        def batches() -> Flow[Batch]:
            for turn, file in enumerate(self._scans):
                for batch in self._file_batches(file, stored, types):
                    yield replace(
                        batch,
                        values={**batch.values, **_repeated(values, turn, batch.size)},
                        labels={**batch.labels, **_repeated(labels, turn, batch.size)},
                    )

        return Stream(batches, self._rows or None)

    def _file_batches(
        self, file: DataFile, request: Request, types: Mapping[str, pl.DataType]
    ) -> Flow[Batch]:
        place, row = file.name if len(self._scans) > 1 else "", 0
        file.check_unchanged()
        schema = self._schemas[file]
        query = select(self._scans[file], list(schema), list(types))
        with reading(file.name, *POLARS_FAULTS):
            for frame in frames(query, len(types), as_stored=True):
                columns = {
                    name: blank_out(c if schema[name] == dtype else c.cast(dtype), self._na_values)
                    for (name, dtype), c in zip(types.items(), frame.get_columns(), strict=False)
                }
                values = {name: columns[name] for name in request.values}
                labels = {name: columns[name] for name in request.labels}
                yield Batch(values, labels, frame.height, place, row)
                row += frame.height
        file.check_unchanged()

    def _common_type(self, name: str, as_labels: bool) -> pl.DataType:
        """A type that holds the column of every file without changing what it means."""
        holders: dict[pl.DataType, DataFile] = {}
        for file, schema in self._schemas.items():
            if name not in schema:
                position(name, list(schema), file.name)
            holders.setdefault(schema[name], file)
        types = [dtype for dtype in holders if dtype != pl.Null] or [pl.Null()]
        if len(types) == 1:
            return types[0]
        common = [
            _widened(dtype, as_labels or all(t.is_integer() for t in types)) for dtype in types
        ]
        for dtype, wide in zip(types, common, strict=True):
            if wide != common[0]:
                raise OlskitError(
                    f"Column `{name}` is {types[0]} in {holders[types[0]].name} but {dtype} in "
                    f"{holders[dtype].name}. Save both with the same type."
                )
        return common[0]

    def _key_column(self, name: str, as_labels: bool) -> pl.Series:
        """The value that each file's folder gives, typed as a column of a CSV file would be."""
        files = list(self._keys)
        cells = pl.Series([keys[name] for keys in self._keys.values()])
        evidence = gather(cells, as_labels, self._na_values, lambda at: files[at].name)
        judge = Judge(Marks(), self._na_values, self.note)
        typed = (judge.labels if as_labels else judge.values)(name, evidence)(cells)
        assert typed is not None
        return typed


def _widened(dtype: pl.DataType, keep_integers: bool) -> pl.DataType:
    if dtype.is_numeric():
        return pl.Int64() if keep_integers and dtype.is_integer() else pl.Float64()
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return pl.String()
    if isinstance(dtype, pl.Datetime):
        return pl.Datetime("us", dtype.time_zone and "UTC")
    return pl.Datetime("us") if dtype == pl.Date else dtype


def _repeated(columns: Mapping[str, pl.Series], at: int, size: int) -> dict[str, pl.Series]:
    return {name: column.new_from_index(at, size) for name, column in columns.items()}
