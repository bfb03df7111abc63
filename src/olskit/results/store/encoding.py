"""Records as JSON's values, and back. Only a declared class is ever made from a file."""

import dataclasses
import math
import types
import typing
from functools import cache
from typing import Any

import numpy as np

import olskit.results.store.schema  # noqa: F401 (declares the records)
from olskit.design.learned.levels import Levels
from olskit.formula.terms import Formula, parse
from olskit.models.records import RECORD_OF, RECORDS, require
from olskit.results.store.arrays import Repeated, decode_array, encode_array

_hints = cache(typing.get_type_hints)


class UndeclaredError(Exception):
    """A file has a record or a field that this olskit does not know."""


def encode(value: Any, repeated: Repeated = None) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if isinstance(value, dict):  # as pairs, since JSON does not promise to keep the order of keys
        return {"type": "dict", "items": encode(list(value.items()))}
    if isinstance(value, np.ndarray):
        return encode_array(value, repeated)
    if isinstance(value, Formula):
        names = {"dot": list(value.dot), "constants": list(value.constants)}
        return {"type": "formula", "text": value.text} | names
    return _encode_record(value) if dataclasses.is_dataclass(value) else value


def decode(saved: Any, repeated: Repeated = None) -> Any:
    if isinstance(saved, list):
        return tuple(map(decode, saved))
    if not isinstance(saved, dict):
        return saved
    match saved["type"]:
        case "float":
            return float(saved["value"])
        case "dict":
            return dict(decode(saved["items"]))
        case "formula":
            return parse(saved["text"], saved["dot"], saved.get("constants", ()))
        case "array" | "packed":
            return decode_array(saved, repeated)
    return _decode_record(saved)


def _encode_record(value: Any) -> dict[str, Any]:
    record = RECORD_OF.get(type(value))
    declared = {*record.fields.values(), *record.unsaved} if record else set()
    lost = [f.name for f in dataclasses.fields(value) if f.init and f.name not in declared]
    if lost or record is None:
        raise TypeError(f"{type(value).__name__} must declare {lost}: see models/records.py.")
    fields = {name: getattr(value, attribute) for name, attribute in record.fields.items()}
    saved = {"type": record.name}
    for name, item in fields.items():
        saved[name] = encode(item, record.repeats[name](fields) if name in record.repeats else None)
    return saved


def _decode_record(saved: dict[str, Any]) -> Any:
    record = RECORDS.get(saved["type"])
    if record is None or saved.keys() - {"type", *record.fields}:
        raise UndeclaredError
    fields: dict[str, Any] = {}
    for name in filter(saved.__contains__, record.fields):
        item = decode(saved[name], record.repeats[name](fields) if name in record.repeats else None)
        require(_is_a(item, _hints(record.holds)[record.fields[name]]), f"the type of {name}")
        if isinstance(item, np.ndarray) and record.holds is not Levels:  # labels may be anything
            require(item.dtype.kind in "iuf", f"the type of {name}")
        fields[name] = item
    value = record.holds(**{record.fields[name]: item for name, item in fields.items()})
    if record.check:
        record.check(value)
    return value


def _is_a(value: Any, hint: Any) -> bool:
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return any(_is_a(value, part) for part in parts)
    if origin is typing.Literal:
        return isinstance(value, str) and value in parts
    if origin in (int, float) and isinstance(value, int):
        return abs(value) < 2**63
    if origin is tuple and isinstance(value, tuple):
        kinds = parts[:1] * len(value) if ... in parts else parts
        return len(kinds) == len(value) and all(map(_is_a, value, kinds))
    if isinstance(value, dict) and issubclass(dict, origin):
        return all(_is_a(key, parts[0]) and _is_a(item, parts[1]) for key, item in value.items())
    return isinstance(value, origin)
