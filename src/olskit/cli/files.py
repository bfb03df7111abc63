"""The files that a command names: how they are read, and that none is written over."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from olskit.cli.options import ScanFlags, items
from olskit.data.files.finding import find_files
from olskit.data.files.paths import reading
from olskit.data.files.scan import Scan, scan
from olskit.data.files.versioned import is_delta
from olskit.data.output.suffixes import check_suffix, table_format
from olskit.errors import OlskitError


def data_of(path: str, options: ScanFlags) -> Scan:
    for cells in options.na_values or ():
        if re.fullmatch(r"-?\d+,\d+", cells):
            raise OlskitError(
                f"--na-values {cells} may be two numbers, or one with a decimal comma. Repeat the "
                "flag for two, or put one in `backticks`."
            )
    return scan(
        path,
        encoding=options.encoding,
        separator=options.separator,
        decimal=options.decimal,
        sheet=options.sheet,
        na_values=items(options.na_values),
    )


def read_sigma(path: str) -> Any:
    """A matrix with no header. Nothing in the file is unpickled."""
    import numpy as np

    suffix = Path(path).suffix.lower()
    with reading(path, Exception):
        if suffix == ".npy":
            return np.load(path, mmap_mode="r", allow_pickle=False)
        if suffix == ".npz":
            from scipy.sparse import load_npz

            matrix = load_npz(path)
            if hasattr(matrix, "check_format"):  # SciPy's compiled loops trust the indices
                matrix.check_format(full_check=True)
            return matrix
        if suffix == ".mtx":
            from scipy.io import mmread

            return mmread(path)
        with open(path, encoding="utf-8-sig") as file:
            try:
                return np.loadtxt(file, delimiter="," if suffix == ".csv" else None)
            except ValueError as error:
                raise OlskitError(
                    f"{path} must hold a matrix of bare numbers, with no header or row names: "
                    f"{error}"
                ) from error


def check_outputs(inputs: Sequence[str | None], outputs: dict[str, str | None]) -> None:
    """Before any work, refuse an output that is an input or another output, or is misnamed."""
    taken: dict[str, str] = {}
    for flag, given in outputs.items():
        if given is None:
            continue
        if given in ("", "-"):
            raise OlskitError(f"{flag} needs the name of a file.")
        path = Path(os.path.realpath(os.path.expanduser(given)))
        if path.is_dir() or not path.parent.is_dir():
            why = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise OlskitError(f"Cannot write {given}: {why}.")
        if (other := taken.setdefault(str(path), flag)) != flag:
            raise OlskitError(f"{other} and {flag} are both {given}. Give each its own file.")
        if path.is_file() and any(os.path.samestat(path.stat(), s) for s in _statuses(inputs)):
            raise OlskitError(
                f"{flag} {given} would overwrite an input of this command. Choose another name."
            )
        if flag == "-o":
            table_format(given)
        else:
            check_suffix(given, "HTML" if flag == "--report" else "JSON")


def _statuses(inputs: Sequence[str | None]) -> Iterator[os.stat_result]:
    for given in filter(None, inputs):
        path = os.path.expanduser(given)
        if given == "-":
            with suppress(AttributeError, OSError):
                yield os.fstat(sys.stdin.fileno())
        elif is_delta(path):
            yield from (file.stat() for file in Path(path).rglob("*.parquet"))
        elif os.path.isdir(path) or not os.path.exists(path):  # finding a pipe would drain it
            yield from (file.path.stat() for file in find_files([given])[0])
        else:
            yield os.stat(path)
