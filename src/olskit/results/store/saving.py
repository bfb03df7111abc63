"""Model files: versioned JSON that holds numbers and text, and never rows or code."""

import dataclasses
import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.output.suffixes import check_suffix
from olskit.data.output.writing import atomic_write
from olskit.design.design import Design
from olskit.design.kinds import Kinds
from olskit.design.learned.groups import Groups
from olskit.design.learned.levels import Levels
from olskit.design.learned.polynomials import Recurrence
from olskit.design.learned.splines import Spline
from olskit.design.sample import Moments
from olskit.design.selection import Roles
from olskit.design.time.calendar import Calendar
from olskit.errors import OlskitError
from olskit.formula.terms import Formula, parse
from olskit.inference.covariance import Covariance
from olskit.inference.prediction.noise import Noise
from olskit.inference.prediction.ranges import Ranges
from olskit.inference.prediction.shape import Shape
from olskit.inference.prediction.spread import Features, Spread
from olskit.inference.wald import Test
from olskit.linalg.extended import Extended
from olskit.models.estimate import Estimate
from olskit.models.gls.ar_likelihood import ARErrors
from olskit.models.gls.autoregressive import ARDetails
from olskit.models.gls.feasible import FarRows, FeasibleDetails, VarianceModel
from olskit.models.gls.known import KnownCovarianceDetails
from olskit.models.iv.instrument_tests import InstrumentTests, Strength
from olskit.models.iv.model import IVDetails
from olskit.models.ols import OLSDetails
from olskit.models.penalised.details import LassoDetails, Penalty, RidgeDetails
from olskit.results.store.consistency import check_estimate, check_fields
from olskit.results.store.version_1 import migrate
from olskit.solve.absorbing.effects import Effect
from olskit.solve.solution import Solution

FORMAT = "olskit model"
# A record's fields are its class's. To rename one, or to add one without a default, raise this
# and convert the older form in `load`.
VERSION = 2

_RECORDS = {
    record.__name__: record
    for record in (
        *(Estimate, Design, Roles, Solution, Moments, Covariance, Extended, Test),
        *(Levels, Recurrence, Spline, Calendar, Kinds, Groups, Effect),
        *(ARErrors, VarianceModel, Penalty, InstrumentTests, Strength),
        *(Ranges, Noise, Spread, Features, Shape, FarRows),
        *(OLSDetails, IVDetails, ARDetails, FeasibleDetails, KnownCovarianceDetails),
        *(RidgeDetails, LassoDetails),
    )
}
_DERIVED = {"layout", "row_codes"}
_DAMAGE = (
    *(ArithmeticError, AssertionError, AttributeError, LookupError),
    *(RecursionError, TypeError, ValueError),
)


def save(estimate: Estimate, path: str | os.PathLike[str]) -> None:
    check_suffix(path, "JSON")
    model = _encode(estimate)
    document = {"format": FORMAT, "version": VERSION, "sha256": _digest(model), "model": model}
    content = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    if len(content) > limits.MODEL_BYTES:
        raise OlskitError(f"The model is larger than the limit of {limits.MODEL_BYTES:,} bytes.")
    with atomic_write(path) as file:
        file.write(content + b"\n")


def load(path: str | os.PathLike[str]) -> Estimate:
    try:
        if Path(path).stat().st_size > limits.MODEL_BYTES:
            raise OlskitError(f"{path} is larger than a model file's {limits.MODEL_BYTES:,} bytes.")
        content = Path(path).read_bytes()
    except OSError as error:
        raise OlskitError(f"Cannot read the model {path}: {error.strerror}.") from error
    damaged = f"{path} is truncated, damaged or edited, or is not an olskit model. Save it again."
    try:
        document = json.loads(content)
        newer = document["format"] == FORMAT and document["version"] > VERSION
        if not newer:
            if document["format"] != FORMAT or document["version"] not in range(1, VERSION + 1):
                raise ValueError("unknown format")
            if document["sha256"] != _digest(document["model"]):
                raise ValueError("wrong checksum")
            model = migrate(document["model"]) if document["version"] == 1 else document["model"]
            return check_estimate(_decode(model))
    except _DAMAGE as error:
        raise OlskitError(damaged) from error
    raise OlskitError(
        f"{path} is in format version {document['version']}, from a newer olskit; this one reads "
        f"up to version {VERSION}. Upgrade olskit."
    )


def _digest(model: Any) -> str:
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if isinstance(value, tuple | list):
        return [_encode(item) for item in value]
    if isinstance(value, dict):  # as pairs, since JSON does not promise to keep the order of keys
        return {"type": "dict", "items": _encode(list(value.items()))}
    if isinstance(value, np.ndarray):
        return _encode_array(value)
    if isinstance(value, Formula):
        return {"type": "Formula", "text": value.text, "dot": list(value.dot)}
    if not dataclasses.is_dataclass(value):
        return value
    names = [f.name for f in dataclasses.fields(value) if f.init and f.name not in _DERIVED]
    return {"type": type(value).__name__} | {name: _encode(getattr(value, name)) for name in names}


def _encode_array(array: Any) -> dict[str, Any]:
    # The memory order is kept, since it decides the order of sums, and so their last bits.
    by_columns = array.squeeze().ndim > 1 and array.strides[0] < array.strides[-1]
    order = "F" if by_columns else "C"
    flat = array.ravel(order)
    cells = (flat.view(np.int64) if flat.dtype.kind in "mM" else flat).tolist()
    if flat.dtype.kind == "f" and not np.isfinite(flat).all():
        cells = [cell if math.isfinite(cell) else str(cell) for cell in cells]
    kind = "text" if flat.dtype.kind == "O" else flat.dtype.name
    return {
        "type": "array",
        "dtype": kind,
        "shape": list(array.shape),
        "order": order,
        "data": cells,
    }


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_decode, value))
    if not isinstance(value, dict):
        return value
    match value["type"]:
        case "float":
            return float(value["value"])
        case "dict":
            return dict(_decode(value["items"]))
        case "Formula":
            return parse(value["text"], value["dot"])
        case "array" if value["dtype"] == "text":
            return np.array([str(cell) for cell in value["data"]], object)
        case "array" if np.dtype(value["dtype"]).kind in "biufmM":
            cells = np.array(value["data"], value["dtype"])
            return cells.reshape(value["shape"], order=value["order"])
    fields = {
        name: _decode(item) for name, item in value.items() if name not in {"type", *_DERIVED}
    }
    check_fields(_RECORDS[value["type"]], fields)
    return _RECORDS[value["type"]](**fields)
