"""Find the files that a path, a glob or a folder stands for."""

import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from olskit.errors import OlskitError

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "text"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"), "labelled"),
}
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True, eq=False)
class DataFile:
    """One file, as it was when it was found."""

    path: Path
    name: str  # as messages show it
    stamp: tuple[int, int]  # size and time of last change
    keys: Mapping[str, str] = field(default_factory=dict)  # from folders such as `year=2024`

    @property
    def size(self) -> int:
        return self.stamp[0]

    @property
    def format(self) -> str:
        if known := FORMATS.get(self.path.suffix.lower()):
            return known
        with reading(self.name), open(self.path, "rb") as file:
            return "parquet" if file.read(5) == b"PAR1\x15" else "text"

    def check_unchanged(self) -> None:
        with reading(self.name):
            stamp = _stamp(self.path)
        if stamp != self.stamp:
            raise OlskitError(
                f"{self.name} has changed since it was first read. Fit again once nothing is "
                "writing to it."
            )


@contextmanager
def reading(name: str, *faults: type[BaseException]) -> Iterator[None]:
    """Report the system's errors, and a library's `faults`, as bad input that names the file."""
    caught: tuple[type[BaseException], ...] = (OSError, *faults)
    try:
        yield
    except OlskitError:
        raise
    except UnicodeError as error:
        raise OlskitError(
            f"{name} is not {getattr(error, 'encoding', 'valid').upper()} text. Name its encoding "
            "with scan(path, encoding=...) or --encoding: Excel on Windows often writes 'cp1252' "
            "or 'utf-16'."
        ) from error
    except caught as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:300]
        doubt = "" if isinstance(error, OSError) else " It may be damaged or cut short."
        raise OlskitError(f"Cannot read {name}: {cause.rstrip('.')}.{doubt}") from error


def find_files(paths: Iterable[str]) -> list[DataFile]:
    """Paths keep their order. Within a glob or folder, `part-2` comes before `part-10`."""
    files = []
    for path in paths:
        with reading(path):
            files += _expand(path)
    return files


def _expand(given: str) -> list[DataFile]:
    if given == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise OlskitError("'-' reads standard input, but nothing is piped to it.")
        return [_spooled(sys.stdin.buffer, "standard input")]
    if "://" in given:
        raise OlskitError(
            f"{given} is not a local path. Download it, or pass a polars LazyFrame that scans it."
        )
    path = os.path.expanduser(given)
    if os.path.isfile(path):
        return [_found(Path(path), {})]
    if os.path.isdir(path):
        root, matches = Path(path), [path]
    elif os.path.exists(path):
        with open(path, "rb") as pipe:
            return [_spooled(pipe, given)]
    elif re.search(r"[*?[]", path):
        root = next(p for p in Path(path).parents if not re.search(r"[*?[]", str(p)))
        matches = glob.glob(path, recursive=True)
    else:
        raise OlskitError(f"There is no file {given!r}.")
    found = {file for match in matches for file in _data_files(Path(match))}
    if not found:
        raise OlskitError(f"There are no data files in {given!r}.")
    return [_found(file, _hive_keys(file, root)) for file in sorted(found, key=_natural_order)]


def _data_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in path.iterdir():
        # Writers keep their own records and unfinished work under such names.
        if not child.name.startswith((".", "_", "~$")) and (
            child.is_dir() or Path(child.name.lower().removesuffix(".gz")).suffix in FORMATS
        ):
            yield from _data_files(child)


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], str(path)


def _hive_keys(file: Path, root: Path) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in file.parts[len(root.parts) : -1] if "=" in folder)
    return {unquote(key): "" if value == HIVE_NULL else unquote(value) for key, value in pairs}


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _found(path: Path, keys: Mapping[str, str]) -> DataFile:
    return DataFile(path.absolute(), str(path), _stamp(path), keys)


def _spooled(pipe: IO[bytes], name: str) -> DataFile:
    """A pipe can be read once and a fit makes several passes, so it is copied to disk."""
    handle, path = tempfile.mkstemp(prefix="olskit-")
    try:
        with open(handle, "wb") as copy:
            shutil.copyfileobj(pipe, copy)
    except BaseException:
        os.unlink(path)
        raise
    file = DataFile(Path(path), name, _stamp(Path(path)))
    weakref.finalize(file, Path(path).unlink, missing_ok=True)
    return file
