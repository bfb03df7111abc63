"""CSV and its relatives, small or large, through one reader."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain

import polars as pl

from olskit.data.chunk import Request
from olskit.data.evidence import Evidence, gather
from olskit.data.files import Scan
from olskit.data.header import Header, find_header, position, respell
from olskit.data.lazy import POLARS_FAULTS
from olskit.data.notations import POINT, blank_out
from olskit.data.paths import DataFile, reading
from olskit.data.progress import progress
from olskit.data.reading import Judge, Marks, Reading
from olskit.data.records import Block, blocks, first_text, text_lines
from olskit.data.source import merge, merge_all
from olskit.data.stray import as_factor, quoted
from olskit.data.streaming import Batch, Flow, Stream, StreamTable, ordered_map
from olskit.data.totals import Tally, check_last_row
from olskit.errors import OlskitError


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
        return f"row {self.block.row + row + 1:,} of {self.part.file.name}"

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


class DelimitedTable(StreamTable):
    """Each column gets one type for all its rows, so that no answer depends on the blocks.

    The first block settles a column of plain numbers. Any other column is surveyed in one extra
    pass, since its last cell can change the meaning of its first.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        marks: Marks,
        na_values: tuple[str, ...],
        wanted: Collection[str],
    ) -> None:
        header = parts[0].header
        keys = [key for key in parts[0].keys if key not in header.names]
        super().__init__([*filter(None, header.names), *keys])
        self._parts = parts
        self._judge = Judge(marks, na_values, self.note)
        self._surveyed: dict[tuple[str, bool], Evidence] = {}
        unnamed = [at for at, name in enumerate(header.names) if not name]
        # With only the response named, the formula may have meant every other column.
        if len(wanted) == 1 and any(
            row[at].strip() for row in header.sample for at in unnamed if at < len(row)
        ):
            self.note(f"Columns of {parts[0].file.name} that have no name were left out.")

    def stream(self, request: Request) -> Stream:
        with closing(self._pieces()) as pieces:
            first = next(pieces, None)
        if first is None:
            empty = pl.DataFrame(schema=dict.fromkeys(request.names, pl.Float64))
            return Stream(lambda: (batch for batch in [Batch.of(empty, request)]), 0)
        size = sum(part.file.size for part in self._parts)
        rows = round(first.block.size * size / (first.block.share * first.part.file.size))
        evidence = self._evidence(request, first, rows)
        values = {name: self._judge.values(name, evidence[name]) for name in request.values}
        labels = {name: self._judge.labels(name, evidence[name]) for name in request.labels}
        decoder = _Decoder(request, values, labels, evidence, self._judge, len(self._parts) > 1)
        return Stream(lambda: self._batches(decoder), rows)

    def _pieces(self) -> Flow[Piece]:
        for part in self._parts:
            part.file.check_unchanged()
            try:
                with closing(blocks(part.lines(), part.header, part.file.name)) as run:
                    yield from (Piece(part, block) for block in run)
            except OlskitError:
                part.file.check_unchanged()  # then that is the cause
                raise
            part.file.check_unchanged()

    def _evidence(self, request: Request, first: Piece, rows: int) -> dict[str, Evidence]:
        def look(piece: Piece, names: Sequence[str]) -> dict[str, Evidence]:
            return {
                name: gather(column, name in request.labels, self._judge.na_values, piece.locate)
                for name, column in piece.text(names).items()
            }

        def later() -> Flow[Piece]:
            done = 0
            with closing(self._pieces()) as pieces, progress(rows) as show:
                for piece in pieces:
                    if done:
                        yield piece
                    show(done := done + piece.block.size)

        keys = {name: (name, name in request.labels) for name in request.names}
        early = look(first, [name for name, key in keys.items() if key not in self._surveyed])
        doubtful = [
            name
            for name, evidence in early.items()
            if name in request.labels or not self._judge.is_settled(evidence)
        ]
        if doubtful:
            with closing(ordered_map(lambda piece: look(piece, doubtful), later())) as rest:
                early = merge_all(chain([early], rest)) or {}
        self._surveyed |= {keys[name]: evidence for name, evidence in early.items()}
        return {name: self._surveyed[key] for name, key in keys.items()}

    def _batches(self, decoder: "_Decoder") -> Flow[Batch]:
        def decode(piece: Piece) -> tuple[Piece, Batch, dict[str, Tally]]:
            batch = decoder.decode(piece)
            numbers = {} if decoder.checked else batch.values
            return piece, batch, {n: Tally.of(c) for n, c in numbers.items() if c.dtype.is_float()}

        ends: dict[Part, tuple[list[str], str, dict[str, Tally]]] = {}
        with closing(ordered_map(decode, self._pieces())) as decoded:
            for piece, batch, tallies in decoded:
                if piece.part in ends:
                    tallies = merge(ends[piece.part][2], tallies)
                ends[piece.part] = piece.block.last, piece.locate(batch.size - 1), tallies
                yield batch
        for cells, where, tallies in ends.values():
            check_last_row(cells, tallies, where, self.note)
        decoder.checked = True


@dataclass
class _Decoder:
    """Turns blocks into batches, for one request."""

    request: Request
    values: Mapping[str, Reading]
    labels: Mapping[str, Reading]
    evidence: Mapping[str, Evidence]
    judge: Judge
    several_files: bool
    checked: bool = False  # for a totals row, which one whole pass does
    direct: bool = True  # polars' own float parser has met no cell that it cannot read

    def decode(self, piece: Piece) -> Batch:
        columns = self._columns(piece)
        return Batch(
            {n: self._typed(n, columns[n], reading, piece) for n, reading in self.values.items()},
            {n: self._typed(n, columns[n], reading, piece) for n, reading in self.labels.items()},
            piece.block.size,
            piece.part.file.name if self.several_files else "",
            piece.block.row,
        )

    def _columns(self, piece: Piece) -> dict[str, pl.Series]:
        floats = {
            name: min(self.evidence[name].spellings, default="")
            for name, reading in self.values.items()
            if reading.notation is POINT and name not in self.labels
        }
        if self.direct and floats:
            try:
                return piece.parse(self.request.names, floats)
            except POLARS_FAULTS:
                self.direct = False
        return piece.text(self.request.names)

    def _typed(self, name: str, column: pl.Series, reading: Reading, piece: Piece) -> pl.Series:
        if column.dtype == pl.Float64:
            return blank_out(column, reading.na_values)
        typed, early = reading(column), self.evidence[name]
        # Integers settle a column, but do not say what a later `1,234` means.
        unsure = reading is self.values.get(name) and reading.notation is POINT and not early.marked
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


def open_delimited(
    files: Sequence[DataFile], options: Scan, wanted: Collection[str]
) -> DelimitedTable:
    def part(file: DataFile, names: Collection[str]) -> Part | None:
        header = find_header(first_text(file, options.encoding), names, options.separator)
        if header is None:
            return None
        keys = dict(zip(respell(list(file.keys), names), file.keys.values(), strict=True))
        return Part(file, header, lambda: text_lines(file, options.encoding), keys)

    parts: list[Part] = []
    for file in files:
        # Later files are matched to the first, whose columns `.` stands for.
        if found := part(file, list(filter(None, parts[0].header.names)) if parts else wanted):
            parts.append(found)
    if not parts:
        raise OlskitError(f"{files[0].name} is empty: it has no header row.")
    marks = Marks.of(options.decimal, parts[0].header.separator, parts[0].header.sample)
    return DelimitedTable(parts, marks, options.na_values, wanted)
