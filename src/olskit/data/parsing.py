"""Parse one block of delimited text, as far as can be done before all of it has been seen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from olskit.data.evidence import Evidence, Text, gather
from olskit.data.header import Header, position
from olskit.data.lazy import POLARS_FAULTS
from olskit.data.notations import POINT, blank_out
from olskit.data.paths import DataFile, reading
from olskit.data.reading import Judge, Reading
from olskit.data.records import Block
from olskit.data.stray import as_factor, quoted
from olskit.data.streaming import Flow
from olskit.errors import OlskitError
from olskit.linalg.arrays import Vector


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
    block: Block

    def locate(self, row: int) -> str:
        return _where(self.part.file.name, self.block.row + row)

    def parse(self, names: Sequence[str], floats: Mapping[str, str]) -> dict[str, pl.Series]:
        """The named columns as text, except `floats`, which gives each one's word for missing."""
        part, block = self.part, self.block
        header = part.header
        stored = {
            position(name, header.names, part.file.name): name
            for name in names
            if name in header.names or name not in part.keys
        }
        columns = {
            name: pl.repeat(part.keys[name], block.size, eager=True)
            for name in set(names).difference(stored.values())
        }
        if not stored:
            return columns
        frame = pl.read_csv(
            block.data,
            has_header=False,
            separator=header.separator,
            columns=sorted(stored),
            schema={
                str(at): pl.Float64 if stored.get(at) in floats else pl.String
                for at in range(len(header.names))
            },
            null_values={str(at): floats[n] for at, n in stored.items() if floats.get(n)} or None,
            missing_columns="insert",
        )
        if frame.height != block.size:
            raise OlskitError(f"Cannot tell where the rows end, from {self.locate(0)} on.")
        return columns | {name: frame.get_column(str(at)) for at, name in stored.items()}

    def text(self, names: Sequence[str]) -> dict[str, pl.Series]:
        with reading(self.part.file.name, *POLARS_FAULTS):
            try:
                return self.parse(names, {})
            except POLARS_FAULTS:
                self.block.data.decode()  # the usual cause, which has a better message
                raise


@dataclass(frozen=True)
class Parsed:
    """A block's columns: numbers where the type is settled, and text where it is not."""

    numbers: Mapping[str, Vector]
    text: Mapping[str, Text]
    size: int
    part: int  # which of the table's parts it is from
    file: str
    row: int  # position of the first row in the file
    last: list[str]  # the cells of the last row

    @property
    def cells(self) -> int:
        return self.size * (len(self.numbers) + len(self.text))

    def locate(self, row: int) -> str:
        return _where(self.file, self.row + row)


@dataclass
class Parser:
    """Parses blocks for one request."""

    numbers: Mapping[str, Reading]
    text: Sequence[str]
    evidence: Mapping[str, Evidence]
    judge: Judge
    parts: Mapping[Part, int]
    direct: bool = True  # polars' own float parser has met no cell that it cannot read

    def __call__(self, piece: Piece) -> Parsed:
        columns, block = self._columns(piece), piece.block
        return Parsed(
            {name: self._typed(name, columns[name], piece).to_numpy() for name in self.numbers},
            {name: Text.of(columns[name]) for name in self.text},
            block.size,
            self.parts[piece.part],
            piece.part.file.name,
            block.row,
            block.last,
        )

    def _columns(self, piece: Piece) -> dict[str, pl.Series]:
        names = [*self.numbers, *self.text]
        floats = {
            name: min(self.evidence[name].spellings, default="")
            for name, reading in self.numbers.items()
            if reading.notation is POINT
        }
        if self.direct and floats:
            try:
                return piece.parse(names, floats)
            except POLARS_FAULTS:
                self.direct = False
        return piece.text(names)

    def _typed(self, name: str, column: pl.Series, piece: Piece) -> pl.Series:
        reading = self.numbers[name]
        if column.dtype == pl.Float64:
            return blank_out(column, reading.na_values)
        typed, early = reading(column), self.evidence[name]
        # Integers settle a column, but do not say what a later `1,234` means.
        unsure = reading.notation is POINT and not early.marked
        if typed is not None and not (unsure and column.str.contains(",", literal=True).any()):
            return typed
        evidence = early + gather(column, False, reading.na_values, piece.locate)
        if self.judge.values(name, evidence) == reading and typed is not None:
            return typed
        cell = evidence.misfits.get(reading.notation or POINT) or evidence.marked
        assert cell is not None
        raise OlskitError(
            f"Column `{name}` starts as numbers, but has {quoted(cell.text)} in {cell.where}. Fix "
            f"the cell, pass decimal= or na_values= to scan(), or write {as_factor(name)} if the "
            "column holds labels."
        )


def _where(file: str, row: int) -> str:
    return f"row {row + 1:,} of {file}"
