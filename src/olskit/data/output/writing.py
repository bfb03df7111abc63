"""Output that is complete or absent, and that a spreadsheet can open safely."""

import atexit
import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from olskit.data.output.suffixes import table_format
from olskit.errors import OlskitError

if TYPE_CHECKING:
    import polars as pl

SEPARATORS = {"CSV": ",", "TSV": "\t", "PSV": "|"}
# Spreadsheets run a cell that starts like this, unless it is a plain number.
_FORMULA = r"^(\s*[-=+@＝＋－＠]|[\t\r])"
_PLAIN_NUMBER = r"^[-+]?[0-9]*\.?[0-9]+$"


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only if the block ends without an error."""
    try:
        given = Path(os.path.expanduser(path))
        if given.exists() and not given.is_file():  # a device or a pipe must not be replaced
            with open(given, "wb") as device, _held_back(device) as file:
                yield file
            return
        target = Path(os.path.realpath(given))
        draft = target.with_name(f".olskit-{os.urandom(8).hex()}.tmp")
        # One Ctrl-C inside polars raises twice, and the second may cut short the clean-up below.
        discard = atexit.register(lambda: draft.unlink(missing_ok=True))
        try:
            with open(draft, "xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
            os.replace(draft, target)
        finally:
            discard()
            atexit.unregister(discard)
    except OSError as error:
        raise OlskitError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error


def write_frames(frames: Iterable["pl.DataFrame"], path: str | os.PathLike[str] | None) -> None:
    """Write frames with the same columns as one table, holding one in memory at a time.

    The suffix chooses the format. None or "-" is CSV on standard output.
    """
    if path is None or path == "-":
        sys.stdout.flush()
        with _held_back(sys.stdout.buffer) as file:
            _write_text(frames, file, ",")
        return
    form = table_format(path)
    with atomic_write(path) as file:
        if form == "Parquet":
            _write_parquet(frames, file)
        elif form == "Excel":
            from olskit.data.output.workbook import write_workbook

            write_workbook(frames, file)
        elif os.fspath(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file) as packed:
                _write_text(frames, cast(IO[bytes], packed), SEPARATORS[form])
        else:
            _write_text(frames, file, SEPARATORS[form])


@contextmanager
def _held_back(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """A stream cannot take bytes back, so it gets none until all are ready."""
    with tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, stream)
        stream.flush()


def _write_text(frames: Iterable["pl.DataFrame"], file: IO[bytes], separator: str) -> None:
    import polars as pl

    for turn, frame in enumerate(frames):
        tables = [frame]
        if turn == 0:
            tables.insert(0, pl.DataFrame({name: [name] for name in frame.columns}))
        for table in tables:
            safe = pl.DataFrame([_defused(column) for column in table])
            file.write(safe.write_csv(include_header=False, separator=separator).encode())


def _defused(column: "pl.Series") -> "pl.Series":
    """A leading apostrophe makes a spreadsheet show the cell as text."""
    import polars as pl

    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.alias("").cast(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
    return ("'" + text).zip_with(runs, text).alias(column.name)


def _write_parquet(frames: Iterable["pl.DataFrame"], file: IO[bytes]) -> None:
    """polars cannot append to Parquet, so the frames wait on disk and are joined in one stream."""
    import polars as pl

    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for turn, frame in enumerate(frames):
            parts.append(Path(folder, f"{turn}.arrow"))
            frame.write_ipc(parts[-1])
        (pl.scan_ipc(parts, glob=False) if parts else pl.LazyFrame()).sink_parquet(file)
