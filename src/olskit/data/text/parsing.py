"""Parse one block of delimited text, as far as can be done before all of it has been seen.

polars decodes only the cells that are asked for, so an unused column may hold any bytes. In those
that are not UTF-8 it marks a string with U+FFFD, which no number has, and it refuses a category. So
strings are only ever read as numbers, and a column that may be text is parsed as categories.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from olskit.data.files.paths import DataFile, encoding_error, reading
from olskit.data.memory.stray import as_factor, quoted
from olskit.data.streams.lazy import POLARS_FAULTS
from olskit.data.streams.streaming import Flow
from olskit.data.text.cell_types import CellTypes, Text, gather
from olskit.data.text.header import Header, position
from olskit.data.text.notations import POINT, blank_out
from olskit.data.text.records import TextBlock
from olskit.data.text.type_inference import Reading, TypeInference
from olskit.errors import OlskitError
from olskit.linalg.arrays import Matrix

# Instances, since polars is slow to make a schema of the classes.
_FLOAT: pl.DataType = pl.Float64()
_CELLS: pl.DataType = pl.String()


@dataclass(frozen=True, eq=False)
class Part:
    """The text of one file or sheet."""

    file: DataFile
    header: Header
    lines: Callable[[], Flow[tuple[bytes, float]]]
    keys: Mapping[str, str] = field(default_factory=dict)  # columns that its folders give


@dataclass(frozen=True)
class Piece:
    """One block of a part."""

    part: Part
    block: TextBlock
    seen: Mapping[str, pl.Series] = field(default_factory=dict)  # columns already cut out as text

    def locate(self, row: int) -> str:
        return _where(self.part.file.name, self.block.row + row)

    def parse(
        self, dtypes: Mapping[str, pl.DataType], missing: Mapping[str, str]
    ) -> dict[str, pl.Series]:
        """Columns in these types. `missing` gives some of them a word for no value."""
        part, block = self.part, self.block
        header = part.header
        stored = {
            header.positions.get(name) or position(name, header.names, part.file.name): name
            for name in dtypes
            if name not in part.keys or name in header.names
        }
        columns = {
            name: pl.Series(f"key {name}", [part.keys[name]]).new_from_index(0, block.size)
            for name in dtypes.keys() - stored.values()
        }
        if not stored:
            return columns
        query = pl.scan_csv(
            block.data,
            has_header=False,
            separator=header.separator,
            quote_char='"' if block.quoted else None,
            schema={
                str(at): dtypes[stored[at]] if at in stored else _CELLS
                for at in range(len(header.names))
            },
            null_values={str(at): missing[n] for at, n in stored.items() if n in missing} or None,
            encoding="utf8-lossy",
            missing_columns="insert",
        )
        positions = sorted(stored)
        frame = (
            query.select(pl.nth(positions)) if len(stored) < len(header.names) else query
        ).collect()
        if frame.height != block.size:
            raise OlskitError(f"Cannot tell where the rows end, from {self.locate(0)} on.")
        return columns | dict(
            zip(map(stored.__getitem__, positions), frame.get_columns(), strict=True)
        )

    def text(self, cells: Sequence[str], labels: Sequence[str] = ()) -> dict[str, pl.Series]:
        """Columns as strings, and columns as categories."""
        with reading(self.part.file.name, *POLARS_FAULTS):
            try:
                return self.parse(dict.fromkeys(cells, _CELLS) | _categories(labels), {})
            except pl.exceptions.ComputeError as error:  # regular rows leave it no other cause
                raise encoding_error(self.part.file.name, "utf-8") from error


def _categories(names: Sequence[str]) -> dict[str, pl.DataType]:
    return {name: pl.Categorical(pl.Categories.random()) for name in names}


@dataclass(frozen=True)
class Parsed:
    """A block's columns: numbers where the type is settled, and text where it is not."""

    numbers: Matrix  # one row for each of `Parser.numbers`
    text: Mapping[str, Text]
    size: int
    part: int  # which of the table's parts it is from
    file: str
    row: int  # position of the first row in the file
    last: list[str]  # the cells of the last row

    def locate(self, row: int) -> str:
        return _where(self.file, self.row + row)


@dataclass
class Parser:
    """Parses blocks for one request."""

    numbers: Mapping[str, Reading]
    text: Sequence[str]
    evidence: Mapping[str, CellTypes]
    judge: TypeInference
    parts: Mapping[Part, int]
    direct: bool = True  # polars' own float parser has met no cell that it cannot read

    def __call__(self, piece: Piece) -> Parsed:
        columns, block = self._columns(piece), piece.block
        typed = [self._typed(name, columns[name], piece) for name in self.numbers]
        return Parsed(
            pl.DataFrame(typed).to_numpy(order="fortran").T if typed else np.empty((0, block.size)),
            {name: Text.of(columns[name]) for name in self.text},
            block.size,
            self.parts[piece.part],
            piece.part.file.name,
            block.row,
            block.last,
        )

    def _columns(self, piece: Piece) -> dict[str, pl.Series]:
        if piece.seen:
            return {**piece.seen, **piece.text((), self.text)}
        floats = [name for name, reading in self.numbers.items() if reading.notation is POINT]
        if self.direct and floats:
            dtypes = dict.fromkeys(self.numbers, _CELLS) | dict.fromkeys(floats, _FLOAT)
            missing = {n: min(words) for n in floats if (words := self.evidence[n].spellings)}
            try:
                return piece.parse(dtypes | _categories(self.text), missing)
            except POLARS_FAULTS:
                self.direct = False
        return piece.text(list(self.numbers), self.text)

    def _typed(self, name: str, column: pl.Series, piece: Piece) -> pl.Series:
        reading = self.numbers[name]
        if isinstance(column.dtype, pl.Float64):
            return blank_out(column, reading.na_values)
        typed, early = reading(column), self.evidence[name]
        # Integers settle a column, but do not say what a later `1,234` means.
        unsure = reading.notation is POINT and not early.marked and not piece.seen
        if typed is not None and not (unsure and column.str.contains(",", literal=True).any()):
            return typed.alias(column.name)
        evidence = early + gather(column, False, reading.na_values, piece.locate)
        later = self.judge.values(name, evidence)
        # Brackets may come late. A currency may not, since another block could have another.
        if later.notation is reading.notation and not any(evidence.units):
            typed = later(column)
            if typed is not None:
                return typed.alias(column.name)
        cell = evidence.amount or evidence.misfits.get(reading.notation or POINT) or evidence.marked
        assert cell is not None
        raise OlskitError(
            f"Column `{name}` starts as numbers, but has {quoted(cell.text)} in {cell.where}. Fix "
            f"the cell, pass decimal= or na_values= to scan(), or write {as_factor(name)} if the "
            "column holds labels."
        )


def _where(file: str, row: int) -> str:
    return f"row {row + 1:,} of {file}"
