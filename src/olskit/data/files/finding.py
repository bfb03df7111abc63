"""Find the files that a path, a glob or a folder stands for, and say which were left out."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import unquote

from olskit.data.files.paths import FORMATS, DataFile, is_parquet, reading, spooled
from olskit.data.files.versioned import refuse_loose_files, refuse_versioned
from olskit.errors import OlskitError, listing

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# A file with one of these suffixes holds rows, so a fit without it would be of other data.
UNREADABLE_ROWS = {".arrow", ".avro", ".feather", ".ipc", ".jsonl", ".ndjson", ".orc"}

_WILDCARD = re.compile(r"[*?[]")
# Unfinished work, backups and writers' own records. A folder `_key=value` is a partition.
_SCRATCH = re.compile(
    r"(?i)^(\.|_[^=]*$|~\$)|(~|\.(tmp|temp|bak|part|partial|crdownload|inprogress|_copying_))$"
)
# Of those, what every writer or system leaves behind, and nobody needs to hear of.
_ROUTINE = re.compile(r"^(_SUCCESS|_(common_)?metadata|\.DS_Store|\.git.*|\._.*|~\$.*|\..*\.crc)$")


def find_files(paths: Sequence[str]) -> tuple[list[DataFile], list[str]]:
    """The files, and notes on what was left out.

    Paths keep their order. Within a glob or folder, `part-2` comes before `part-10`.
    """
    files: list[DataFile] = []
    notes = []
    for path in paths:
        search = _Search()
        with reading(path):
            files += _expand(path, search)
        if left := sorted(map(str, search.scratch | search.others)):
            notes.append(f"Not read as part of {path}: {listing(left, 5)}.")
    if len(files) > 1 or not os.path.isfile(os.path.expanduser(paths[0])):
        refuse_loose_files(file.path for file in files if file.format == "parquet")
    return files, notes


@dataclass
class _Search:
    """A walk through folders. Unlike `glob`, it fails where it cannot look."""

    scratch: set[Path] = field(default_factory=set)
    others: set[Path] = field(default_factory=set)  # in a folder, and of no format that is read

    def matches(self, folder: Path, pattern: Sequence[str]) -> Iterator[Path]:
        if not pattern:
            yield folder
            return
        part, *rest = pattern
        if part == "**":
            for below in self._folders(folder) if rest else [folder]:
                yield from self.matches(below, rest)
            return
        if _WILDCARD.search(part):
            children = self._children(folder, part)
        else:
            children = [folder / part] if _exists(folder / part) else []
        for child in children:
            if not rest or _is_folder(child):
                yield from self.matches(child, rest)

    def data_files(self, path: Path) -> Iterator[Path]:
        if not _is_folder(path):
            yield path
            return
        for folder in self._folders(path):
            refuse_versioned(folder)
            for child in self._children(folder):
                if _is_folder(child):
                    continue
                suffix = Path(child.name.lower().removesuffix(".gz")).suffix
                if child.is_file() and (suffix in FORMATS or is_parquet(child)):
                    yield child
                elif child.stat().st_size:
                    self.others.add(child)

    def _folders(self, folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
        """This folder and all below it, without following a link round in a circle."""
        real = folder.resolve()
        if real not in above:
            yield folder
            for child in self._children(folder, only_folders=True):
                yield from self._folders(child, above | {real})

    def _children(self, folder: Path, pattern: str = "*", only_folders: bool = False) -> list[Path]:
        with reading(str(folder)), os.scandir(folder) as entries:
            names = [e.name for e in entries if not only_folders or e.is_dir()]
        children = []
        for name in names:
            if not fnmatch(name, pattern):
                continue
            # A pattern such as `_*.csv` asks for such names.
            if not _SCRATCH.search(name) or _SCRATCH.search(pattern):
                children.append(folder / name)
            elif not _ROUTINE.match(name):
                self.scratch.add(folder / name)
        return children


def _expand(given: str, search: _Search) -> list[DataFile]:
    if given == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise OlskitError("'-' reads standard input, but nothing is piped to it.")
        return [spooled(sys.stdin.buffer, "standard input")]
    if "://" in given:
        raise OlskitError(
            f"{given} is not a local path. Download it, or pass a polars LazyFrame that scans it."
        )
    path = os.path.expanduser(given)
    if os.path.isfile(path):
        return [DataFile.at(Path(path), {})]
    if os.path.isdir(path):
        root = Path(path)
    elif os.path.exists(path):
        with open(path, "rb") as pipe:
            return [spooled(pipe, given)]
    elif _WILDCARD.search(path):
        root = next(p for p in Path(path).parents if p.is_dir() or not _WILDCARD.search(str(p)))
    else:
        raise OlskitError(f"There is no file {given!r}.")
    pattern = Path(path).parts[len(root.parts) :]
    matches = search.matches(root, pattern) if _exists(root) else ()
    found = sorted({f for match in matches for f in search.data_files(match)}, key=_natural_order)
    _refuse_unread_rows(search.others, found)
    if not found:
        raise OlskitError(f"There are no data files in {given!r}.")
    _refuse_copies(found)
    return [DataFile.at(file, _hive_keys(file, root)) for file in found]


def _exists(path: Path) -> bool:
    """`os.path.exists` would say no where it is not allowed to look."""
    with reading(str(path)):
        try:
            path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return False
    return True


def _is_folder(path: Path) -> bool:
    """A broken link is an error, since it may have led to rows."""
    with reading(str(path)):
        path.stat()
    return path.is_dir()


def _refuse_unread_rows(others: set[Path], found: Sequence[Path]) -> None:
    """Refuse a file that is not read, if its suffix or its numbering shows that it holds rows."""

    def series(path: Path) -> str:
        return re.sub("[0-9]+", "0", path.name.partition(".")[0])

    stems = {file.name.partition(".")[0] for file in found}
    numbered = {name for name in map(series, found) if "0" in name}
    for other in sorted(others):
        if other.name.partition(".")[0] in stems:  # a checksum or a description of that file
            continue
        suffixes = {suffix.lower() for suffix in other.suffixes}
        if suffixes & (UNREADABLE_ROWS | set(FORMATS)) or series(other) in numbered:
            raise OlskitError(
                f"{other} seems to hold rows, but not in a format that is read from a folder. "
                "Convert it, or choose the files with a glob."
            )


def _refuse_copies(files: Sequence[Path]) -> None:
    """A link to another of the files, or a gzipped copy beside one, would count its rows twice."""
    seen: dict[str, Path] = {}
    for file in files:
        first = seen.setdefault(os.path.realpath(file).removesuffix(".gz"), file)
        if first != file:
            raise OlskitError(
                f"{first} and {file} seem to be the same file, whose rows would count twice. "
                "Choose the files with a glob or a list."
            )


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], str(path)


def _hive_keys(file: Path, root: Path) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in file.parts[len(root.parts) : -1] if "=" in folder)
    return {unquote(key): "" if value == HIVE_NULL else unquote(value) for key, value in pairs}
