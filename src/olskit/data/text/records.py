"""Cut a text file into blocks of whole rows, each with exactly as many cells as the header.

polars parses quickly but trusts its input: when it reads only some columns, it accepts a row with
a cell too many, and a stray quote makes it skip rows. So every block is checked first, and one
that is not strictly regular is rewritten by Python's `csv` module.
"""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from typing import IO

from olskit.data.files.paths import DataFile, reading
from olskit.data.files.scan import Scan
from olskit.data.streams.streaming import Flow
from olskit.data.text.bitmaps import find_rows
from olskit.data.text.header import Header, find_header
from olskit.errors import OlskitError, counted

# The first block shows the header and suggests each column's type, so it is read more than once.
FIRST_BLOCK_BYTES = 1 << 17
BLOCK_BYTES = 8 << 20
# A row longer than this is a quote that never closes.
ROW_BYTES = 32 << 20
# polars would take a block that starts so for zlib, gzip or zstd.
_COMPRESSED = (b"x\x01", b"x^", b"x\x9c", b"x\xda", b"\x1f\x8b", b"(\xb5/\xfd")
# Rows are cut apart without reading their cells, so bytes that are not UTF-8 pass through as they
# are. They are refused where a cell that holds them is used.
_UNREAD = "surrogateescape"


@dataclass(frozen=True)
class TextBlock:
    """Regular rows: no blank lines, and quotes only around whole cells."""

    data: bytes
    size: int
    row: int  # position of the first row among the file's data rows
    last: list[str]  # the cells of the last row
    share: float  # of the file that had been read by the end of this block
    quoted: bool  # polars is quicker when it need not look for quotes


def text_lines(file: DataFile, encoding: str | None) -> Flow[tuple[bytes, float]]:
    """Runs of whole lines as UTF-8, each with the share of the file read so far."""
    with reading(file.name, EOFError, zlib.error), open(file.path, "rb") as disk:
        packed = disk.peek(2).startswith(b"\x1f\x8b")
        stream = io.BufferedReader(gzip.GzipFile(fileobj=disk), 1 << 16) if packed else disk
        text = None
        if encoding or re.search(rb"\r[^\n]", stream.peek(1 << 16)) or b"\n" not in stream.peek():
            # This also unifies line ends. Other files stay bytes, which is five times as quick.
            text = io.TextIOWrapper(stream, encoding or "utf-8", None if encoding else _UNREAD)
        size, first = FIRST_BLOCK_BYTES, True
        while True:
            if text:
                data = (text.read(size) + text.readline()).encode(errors=_UNREAD)
            elif packed:
                data = stream.read(size) + stream.readline()
            else:
                data = _read_lines(disk, size)
            if not data:
                return
            data = data.removeprefix(codecs.BOM_UTF8) if first else data
            size, first = BLOCK_BYTES, False
            yield data, min(1, disk.tell() / file.size)


def read_header(file: DataFile, options: Scan, wanted: Collection[str]) -> Header | None:
    with closing(text_lines(file, options.encoding)) as lines, reading(file.name):
        text = next(lines, (b"", 1))[0].decode(errors=_UNREAD)
        header = find_header(text, wanted, options.separator)
        if header is not None:  # every name is used, if only to be matched
            "".join(text.split("\n", header.lines)[: header.lines]).encode()
        return header


def blocks(lines: Flow[tuple[bytes, float]], header: Header, name: str) -> Flow[TextBlock]:
    """The rows below the header. Blank lines, and empty rows at the very end, are left out."""
    blank = b" \t\r\n" + header.separator.encode()
    held, row, skip = b"", 0, header.lines
    with closing(lines), reading(name):
        for data, share in lines:
            data = held + (data if data.endswith(b"\n") else data + b"\n")
            if skip:
                data, skip = data.split(b"\n", skip)[-1], 0
            end = _end_of_content(data, blank)
            body, used, size, last = _regular(data[:end], header) or _rewritten(
                data[:end], header, name, row
            )
            held = data[used:]
            if size:
                yield TextBlock(body, size, row, last, share, b'"' in body)
                row += size
            if len(held) > ROW_BYTES and held.strip(blank):
                break
    if held.strip(blank):
        raise _unclosed(name, row)


def _read_lines(disk: IO[bytes], size: int) -> bytes:
    """`size` bytes and the rest of that line, in one read so that they are not copied again."""
    start = disk.tell()
    disk.seek(size, io.SEEK_CUR)
    size += len(disk.readline())
    disk.seek(start)
    return disk.read(size)


def _end_of_content(data: bytes, blank: bytes) -> int:
    """Where the last line ends that holds more than separators."""
    if data[data.rfind(b"\n", 0, -1) + 1 :].strip(blank):
        return len(data)
    content = len(data.rstrip(blank))
    return data.index(b"\n", content) + 1 if content else 0


def _regular(data: bytes, header: Header) -> tuple[bytes, int, int, list[str]] | None:
    """The whole rows in `data`, their bytes, their count and the last, if polars can be trusted."""
    if data.startswith(_COMPRESSED):
        return None
    rows = find_rows(data, header.separator, len(header.names))
    if rows is None:
        return None
    count, last_start, used = rows
    last = data[last_start:used].decode(errors=_UNREAD).split(header.separator)
    return data[:used], used, count, [cell.strip('" \r\n') for cell in last]


def _rewritten(
    data: bytes, header: Header, name: str, row: int
) -> tuple[bytes, int, int, list[str]]:
    """As `_regular`, for rows with blank lines, loose quotes or spare separators among them."""
    lines = data.splitlines(keepends=True)
    text = [line.decode(errors=_UNREAD) for line in lines]
    width = len(header.names)
    named = max(at for at, column in enumerate(header.names) if column) + 1
    # A quote that is still open swallows the extra line, which shows that its row goes on.
    reader = csv.reader([*text, "\n"], delimiter=header.separator, skipinitialspace=True)
    rows: list[list[str]] = []
    done = 0
    try:
        for cells in reader:
            if reader.line_num > len(lines):
                break
            if reader.line_num > done + 1:  # two loose quotes must not join their rows
                joined = text[done : reader.line_num]
                next(csv.reader(joined, reader.dialect, strict=True))
            done = reader.line_num
            if len(cells) != width:
                if len(cells) < 2 and not "".join(cells).strip() and width > 1:
                    continue
                if "".join(cells[width:] if len(cells) >= named else cells).strip():
                    raise _ragged(cells, header, f"Row {row + len(rows) + 1:,} of {name}")
                cells = (cells + [""] * width)[:width]
            rows.append(cells)
    except csv.Error as error:
        raise _unclosed(name, row + len(rows)) from error
    body = io.StringIO()
    csv.writer(body, delimiter=header.separator, quoting=csv.QUOTE_ALL).writerows(rows)
    return (
        body.getvalue().encode(errors=_UNREAD),
        sum(map(len, lines[:done])),
        len(rows),
        rows[-1] if rows else [],
    )


def _ragged(cells: list[str], header: Header, where: str) -> OlskitError:
    if len(cells) > len(header.names):
        mend = f"A cell that contains {header.separator!r} needs quotes around it."
        if len(cells) == len(header.names) + 1:
            mend += " If the first cells are R's row names, give their column a header."
    else:
        mend = "If the file was cut short, save it again. If the row is a footnote, delete it."
    return OlskitError(
        f"{where} has {counted(len(cells), 'cell')} but the header has {len(header.names):,}: "
        f"{header.separator.join(cells)[:60]!r}. {mend}"
    )


def _unclosed(name: str, row: int) -> OlskitError:
    return OlskitError(
        f"Row {row + 1:,} of {name} opens a quote that does not close. Close it, or write a quote "
        'inside a quoted cell as "".'
    )
