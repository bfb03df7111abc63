"""One data file: its format, and whether it is still as it was found."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from olskit.errors import OlskitError

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "text"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"), "labelled"),
}


@dataclass(frozen=True, eq=False)
class DataFile:
    """One file, as it was when it was found."""

    path: Path
    name: str  # as messages show it
    stamp: tuple[int, int]  # size and time of last change
    keys: Mapping[str, str] = field(default_factory=dict)  # from folders such as `year=2024`

    @classmethod
    def at(cls, path: Path, keys: Mapping[str, str]) -> "DataFile":
        return cls(path.absolute(), str(path), _stamp(path), keys)

    @property
    def size(self) -> int:
        return self.stamp[0]

    @property
    def format(self) -> str:
        if known := FORMATS.get(self.path.suffix.lower()):
            return known
        with reading(self.name):
            return "parquet" if is_parquet(self.path) else "text"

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
        raise encoding_error(name, getattr(error, "encoding", "valid")) from error
    except caught as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:300]
        doubt = "" if isinstance(error, OSError) else " It may be damaged or cut short."
        raise OlskitError(f"Cannot read {name}: {cause.rstrip('.')}.{doubt}") from error


def encoding_error(name: str, encoding: str) -> OlskitError:
    return OlskitError(
        f"{name} is not {encoding.upper()} text. Name its encoding with scan(path, encoding=...) "
        "or --encoding: Excel on Windows often writes 'cp1252' or 'utf-16'."
    )


def is_parquet(path: Path) -> bool:
    """By its first bytes, since Hive and Athena give their files no suffix."""
    with open(path, "rb") as file:
        return file.read(5) == b"PAR1\x15"


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def spooled(pipe: IO[bytes], name: str) -> DataFile:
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
