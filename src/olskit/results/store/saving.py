"""Model files: versioned JSON that holds numbers and text, and never rows or code."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from olskit import limits
from olskit.data.output.suffixes import check_suffix
from olskit.data.output.writing import atomic_write
from olskit.errors import OlskitError
from olskit.models.estimate import Estimate
from olskit.models.records import require
from olskit.results.store.arrays import packed_cells
from olskit.results.store.collection import Collection
from olskit.results.store.encoding import UndeclaredError, decode, encode
from olskit.results.store.version_1 import migrate

FORMAT = "olskit model"
# A new record, or a new field with a default, leaves this as it is. Any other change to a declared
# record raises it, and needs a migration.
VERSION = 2

_DAMAGE = (
    *(ArithmeticError, AssertionError, AttributeError, LookupError),
    *(RecursionError, TypeError, ValueError),
)


def save(saved: Estimate | Collection, path: str | os.PathLike[str]) -> None:
    check_suffix(path, "JSON")
    model = encode(saved)
    _check_size("The model", packed_cells(model), limits.MODEL_CELLS, "cells")
    document = {"format": FORMAT, "version": VERSION, "sha256": _digest(model), "model": model}
    content = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    _check_size("The model", len(content) + 1, limits.MODEL_BYTES, "bytes")
    with atomic_write(path) as file:
        file.writelines([content, b"\n"])


def load(path: str | os.PathLike[str]) -> Estimate | Collection:
    try:
        _check_size(path, Path(path).stat().st_size, limits.MODEL_BYTES, "bytes")
        return _estimate_in(json.loads(Path(path).read_bytes()), path)
    except OSError as error:
        raise OlskitError(f"Cannot read the model {path}: {error.strerror}.") from error
    except UndeclaredError as error:
        raise OlskitError(
            f"{path} was edited, or holds results from a newer olskit. Upgrade olskit."
        ) from error
    except _RefusedError as error:
        raise OlskitError(str(error)) from None
    except _DAMAGE as error:
        raise OlskitError(
            f"{path} is truncated, damaged or edited, or is not an olskit model. Save it again."
        ) from error


def _estimate_in(document: Any, path: str | os.PathLike[str]) -> Estimate | Collection:
    version = document["version"]
    require(document["format"] == FORMAT, "the format")
    if version > VERSION:
        raise _RefusedError(
            f"{path} is in format version {version}, from a newer olskit; this one reads "
            f"up to version {VERSION}. Upgrade olskit."
        )
    require(version in range(1, VERSION + 1), "the version")
    require(document["sha256"] == _digest(document["model"]), "the checksum")
    model = migrate(document["model"]) if version == 1 else document["model"]
    _check_size(path, packed_cells(model), limits.MODEL_CELLS, "cells")
    saved: Estimate | Collection = decode(model)
    require(isinstance(saved, Estimate | Collection), "the model")
    return saved


class _RefusedError(OlskitError):
    """A file that may be sound, but that this olskit will not take."""


def _check_size(what: object, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise _RefusedError(f"{what} is larger than a model file's {limit:,} {unit}.")


def _digest(model: Any) -> str:
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()
