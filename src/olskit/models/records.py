"""What a model file calls each class that it holds, and each of its fields.

These names are the file's own. They never change, whatever a class or attribute is renamed to.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from olskit.linalg.arrays import Indices, Matrix


@dataclass(frozen=True)
class Record:
    name: str
    holds: type
    #: A field's name in the file → the attribute that it fills.
    fields: Mapping[str, str]
    #: Attributes that are left out, because they are worked out again or hold rows of the data.
    unsaved: tuple[str, ...]
    #: Raises ValueError if what was read does not hang together. Types are checked before it.
    check: Callable[[Any], None] | None
    #: A field → a matrix and those rows of it that the field nearly repeats, from earlier fields.
    repeats: Mapping[str, Callable[[Mapping[str, Any]], tuple[Matrix, Indices]]]


RECORDS: dict[str, Record] = {}
RECORD_OF: dict[type, Record] = {}


def declare(
    holds: type,
    name: str,
    fields: str,
    *,
    unsaved: tuple[str, ...] = (),
    check: Callable[[Any], None] | None = None,
    repeats: Mapping[str, Callable[[Mapping[str, Any]], tuple[Matrix, Indices]]] | None = None,
) -> None:
    """Let model files hold the dataclass `holds`, as the record `name`.

    `fields` are separated by spaces. Write `field=attribute` where the two names differ. A field
    that an older file lacks takes the attribute's default, which must mean what such files meant.
    """
    if name in RECORDS:
        raise TypeError(f"The record {name} is declared twice.")
    attributes = {field.split("=")[0]: field.split("=")[-1] for field in fields.split()}
    RECORDS[name] = RECORD_OF[holds] = Record(
        name, holds, attributes, unsaved, check, repeats or {}
    )


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is wrong")


def require_shape(array: Any, *shape: int) -> None:
    """An array that is absent passes, since its type says whether it may be."""
    require(array is None or array.shape == shape, "a shape")
