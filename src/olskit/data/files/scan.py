"""`scan`: a description of data on disk, and of how to read it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from olskit.errors import OlskitError

PathName: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Scan:
    """What `scan` returns. Nothing has been read yet."""

    paths: tuple[str, ...]
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    na_values: tuple[str, ...] = ()

    def refuse_sheet(self, name: str) -> None:
        """For data that is not a workbook."""
        if self.sheet is not None:
            raise OlskitError(f"sheet= is for workbooks, and {name} is not one.")


def scan(
    path: PathName | Iterable[PathName],
    *,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    na_values: str | float | Iterable[str | float] | None = None,
) -> Scan:
    """Describe files to use as `data`, when a bare path does not say enough.

    Args:
        path: A file, a folder, a glob, a list of these, or "-" for standard input.
        encoding: Of text. The default is UTF-8.
        separator: The character between cells. By default the header row shows it.
        decimal: "." or ",". By default the numbers show it, or are refused as ambiguous.
        sheet: The name of a workbook's sheet, or its position counted from 0. By default, the one
            sheet that has the formula's columns.
        na_values: Cells to read as missing in every column, such as `["?", -999]`.

    Example:
        `ols("price ~ sqft", scan("homes.csv", encoding="cp1252", na_values=["?"]))`
    """
    paths = _several(path)
    if not paths or not all(isinstance(one, str | os.PathLike) for one in paths):
        raise OlskitError("scan() needs a path, or a list of paths.")
    if encoding is not None:
        try:
            "".encode(encoding)
        except (LookupError, TypeError, ValueError):
            raise OlskitError(
                f"{encoding!r} is not a text encoding. Common ones are 'utf-8', 'cp1252' and "
                "'utf-16'."
            ) from None
    if separator in ("\\t", "tab"):  # as it can be typed in a shell
        separator = "\t"
    if separator is not None and not _can_separate(separator):
        raise OlskitError(
            f"separator must be one ASCII character, such as ';' or '\\t', not {separator!r}."
        )
    if decimal not in (None, ".", ","):
        raise OlskitError(f"decimal must be '.' or ',', not {decimal!r}.")
    if isinstance(sheet, bool) or not isinstance(sheet, str | int | None):
        raise OlskitError(f"sheet must be a name or a position, not {sheet!r}.")
    missing = () if na_values is None else tuple(str(v).strip() for v in _several(na_values))
    names = tuple(os.fsdecode(one) for one in paths if isinstance(one, str | os.PathLike))
    return Scan(names, encoding, separator, decimal, sheet, missing)


def _several(value: object) -> list[object]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _can_separate(text: object) -> bool:
    return isinstance(text, str) and len(text) == 1 and text.isascii() and text not in '"\r\n\0'
