"""CSV and its relatives, small or large, through one reader."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from olskit.data.chunk import Column, Request
from olskit.data.files.paths import DataFile
from olskit.data.files.scan import Scan
from olskit.data.memory.coding import spread
from olskit.data.memory.columns import to_column
from olskit.data.source import merge
from olskit.data.streams.streaming import Batch, Flow, Stream, StreamTable, ordered_map
from olskit.data.text.cell_types import CellTypes, gather
from olskit.data.text.header import respell
from olskit.data.text.parsing import Parsed, Parser, Part, Piece
from olskit.data.text.records import blocks, read_header, text_lines
from olskit.data.text.replay import Replay
from olskit.data.text.survey import survey
from olskit.data.text.totals import ColumnTotal, check_last_row
from olskit.data.text.type_inference import Marks, Reading, TypeInference
from olskit.errors import OlskitError


class DelimitedTable(StreamTable):
    """Each column gets one type for all its rows, so that no answer depends on the blocks.

    The first block settles a column of plain numbers. Any other column is surveyed before the
    fit starts, since its last cell can change the meaning of its first.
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
        self._judge = TypeInference(marks, na_values, self.note)
        self._surveyed: dict[tuple[str, bool], CellTypes] = {}
        unnamed = [at for at, name in enumerate(header.names) if not name]
        # With only the response named, the formula may have meant every other column.
        if (
            unnamed
            and len(wanted) == 1
            and any(row[at].strip() for row in header.sample() for at in unnamed if at < len(row))
        ):
            self.note(f"Columns of {parts[0].file.name} that have no name were left out.")

    def stream(self, request: Request) -> Stream:
        with closing(self._pieces()) as pieces:
            first = next(pieces, None)
            alone = first is not None and first.block.share == 1 and next(pieces, None) is None
        if first is None:
            empty = pl.DataFrame(schema=dict.fromkeys(request.names, pl.Float64))
            return Stream(lambda: (batch for batch in [Batch.of(empty, request)]), 0)
        size = sum(part.file.size for part in self._parts)
        rows = round(first.block.size * size / (first.block.share * first.part.file.size))
        judge, keys = self._judge, {name: (name, name in request.labels) for name in request.names}
        fresh = [name for name, key in keys.items() if key not in self._surveyed]
        evidence = {name: self._surveyed[key] for name, key in keys.items() if name not in fresh}
        first = replace(first, seen=first.text(request.names))
        for name in fresh:
            evidence[name] = gather(
                first.seen[name], name in request.labels, judge.na_values, first.locate
            )
        text = [n for n in keys if n in request.labels or not judge.is_settled(evidence[n])]
        numbers = {name: judge.values(name, evidence[name]) for name in keys if name not in text}
        parts = {part: at for at, part in enumerate(self._parts)}
        parse = Parser(numbers, text, dict(evidence), judge, parts)

        opening = parse(first)

        def parse_all() -> Flow[Parsed]:
            self._check_unchanged()
            yield opening
            if not alone:
                with closing(self._pieces()) as rest:
                    next(rest)
                    yield from ordered_map(parse, rest)

        parsed = Replay(parse_all, rows, len(keys), self._check_unchanged)
        doubtful = {name: name in request.labels for name in fresh if name in text}
        if doubtful and not alone:
            evidence |= survey(parsed(), doubtful, judge.na_values, rows)
        self._surveyed |= {key: evidence[name] for name, key in keys.items()}
        decoder = _Decoder(
            list(numbers),
            {name: judge.values(name, evidence[name]) for name in request.values},
            {name: judge.labels(name, evidence[name]) for name in request.labels},
            len(self._parts) > 1,
        )

        def joined() -> dict[str, Column]:
            matrix = parsed.numbers()
            return {} if matrix is None else dict(zip(numbers, matrix, strict=True))

        return Stream(
            lambda: self._batches(parsed, decoder), rows, lambda: decoder(opening), joined
        )

    def _check_unchanged(self) -> None:
        for part in self._parts:
            part.file.check_unchanged()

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

    def _batches(self, parsed: Replay, decoder: "_Decoder") -> Flow[Batch]:
        def decode(block: Parsed) -> tuple[Parsed, Batch, dict[str, ColumnTotal]]:
            batch = decoder(block)
            return block, batch, {} if decoder.checked else decoder.tallies(block, batch)

        ends: dict[int, tuple[list[str], str, dict[str, ColumnTotal]]] = {}
        with closing(ordered_map(decode, parsed())) as decoded:
            for block, batch, tallies in decoded:
                if block.part in ends:
                    tallies = merge(ends[block.part][2], tallies)
                ends[block.part] = block.last, block.locate(block.size - 1), tallies
                yield batch
        for cells, where, tallies in ends.values():
            check_last_row(cells, tallies, where, self.note)
        decoder.checked = True


@dataclass
class _Decoder:
    """Gives the text of a parsed block the types that the survey found."""

    settled: Sequence[str]  # the names of `Parsed.numbers`
    values: Mapping[str, Reading]
    labels: Mapping[str, Reading]
    several_files: bool
    checked: bool = False  # for a totals row, which one whole pass does

    def __call__(self, block: Parsed) -> Batch:
        numbers: dict[str, Column] = dict(zip(self.settled, block.numbers, strict=True))

        def column(name: str, reading: Reading, as_labels: bool) -> Column:
            if name in numbers:
                return numbers[name]
            text = block.text[name]
            typed = reading(text.cells)
            if typed is None:
                raise OlskitError(f"{block.file} has changed since it was first read. Fit again.")
            return spread(to_column(name, typed, as_labels), text.codes)

        return Batch(
            {name: column(name, reading, False) for name, reading in self.values.items()},
            {name: column(name, reading, True) for name, reading in self.labels.items()},
            block.size,
            block.file if self.several_files else "",
            block.row,
        )

    def tallies(self, block: Parsed, batch: Batch) -> dict[str, ColumnTotal]:
        found = dict(zip(self.settled, ColumnTotal.each(block.numbers), strict=True))
        for name, reading in self.values.items():
            if name not in found and reading.is_numeric:
                (found[name],) = ColumnTotal.each(np.asarray(batch.values[name])[None])
        return {name: found[name] for name in self.values if name in found}


def open_delimited(
    files: Sequence[DataFile], options: Scan, wanted: Collection[str]
) -> DelimitedTable:
    def part(file: DataFile, names: Collection[str]) -> Part | None:
        header = read_header(file, options, names)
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
    marks = Marks.of(options.decimal, parts[0].header.separator, parts[0].header.sample())
    return DelimitedTable(parts, marks, options.na_values, wanted)
