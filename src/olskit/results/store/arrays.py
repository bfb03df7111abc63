"""Arrays in a model file, bit for bit.

A small array lists its cells. A large one is packed: `mask` has a bit for each cell, and `data`
the low `width` bytes, little-endian, of each cell whose bit is set. Both are in base64. The `rest`
are zero, or mirror the lower triangle, or repeat the rows of another matrix. As each cell costs at
least its bit, no array is more than 48 times the size of its text.
"""

import math
from base64 import b64decode, b64encode
from typing import Any, TypeAlias

import numpy as np

from olskit.linalg.arrays import Indices, Matrix
from olskit.models.records import require

# Up to this size a list is about as short, and a person can read it.
LISTED_CELLS = 256

#: A matrix, and those rows of it that an array nearly repeats.
Repeated: TypeAlias = tuple[Matrix, Indices] | None


def encode_array(array: Any, repeated: Repeated = None) -> dict[str, Any]:
    # The memory order is kept, since it decides the order of sums, and so their last bits.
    by_columns = array.squeeze().ndim > 1 and array.strides[0] < array.strides[-1]
    order = "F" if by_columns else "C"
    dtype = "text" if array.dtype.kind == "O" else array.dtype.name
    head = {"dtype": dtype, "shape": list(array.shape), "order": order}
    if dtype != "text" and array.size > LISTED_CELLS:
        return {"type": "packed"} | head | _pack(array, repeated)
    flat = array.ravel(order)
    cells = (flat.view(np.int64) if flat.dtype.kind in "mM" else flat).tolist()
    if flat.dtype.kind == "f":
        cells = [cell if math.isfinite(cell) else str(cell) for cell in cells]
    return {"type": "array"} | head | {"data": cells}


def decode_array(saved: dict[str, Any], repeated: Repeated = None) -> Any:
    if saved["dtype"] == "text":
        return np.array([str(cell) for cell in saved["data"]], object)
    require(np.dtype(saved["dtype"]).kind in "biufmM", "an array's type")
    if saved["type"] == "packed":
        return _unpack(saved, repeated)
    return np.array(saved["data"], saved["dtype"]).reshape(saved["shape"], order=saved["order"])


def packed_cells(saved: Any) -> int:
    """How many cells the packed arrays in a record would take, before any is unpacked."""
    if isinstance(saved, list):
        return sum(map(packed_cells, saved))
    if not isinstance(saved, dict) or saved["type"] == "array":
        return 0
    if saved["type"] == "packed":
        require(all(isinstance(size, int) and size > 0 for size in saved["shape"]), "a shape")
        require(len(saved["shape"]) <= 32, "a shape")
        return int(math.prod(saved["shape"]))
    return sum(map(packed_cells, saved.values()))


def _pack(array: Any, repeated: Repeated) -> dict[str, Any]:
    bits = _bits(array)
    if repeated and _shape_of(repeated) == array.shape:
        rest, mask = "repeated", bits != _bits(repeated[0][repeated[1]])
    elif array.ndim == 2 and np.array_equal(bits, bits.T):
        rest, mask = "mirrored", np.tril(bits != 0)
    else:
        rest, mask = "zero", bits != 0
    data = bits[mask]
    width = np.min_scalar_type(data.max(initial=0)).itemsize  # small counts need fewer bytes
    return {
        "rest": rest,
        "width": width,
        "mask": b64encode(np.packbits(mask).data).decode(),
        "data": b64encode(data.astype(f"<u{width}", copy=False).data).decode(),
    }


def _unpack(saved: dict[str, Any], repeated: Repeated) -> Any:
    shape, flags = tuple(saved["shape"]), np.frombuffer(b64decode(saved["mask"]), np.uint8)
    cells = math.prod(shape)
    require(len(flags) == (cells + 7) // 8, "a mask's length")
    mask = np.unpackbits(flags, count=cells).view(bool).reshape(shape)
    array = np.zeros(shape, saved["dtype"], saved["order"])
    data = np.frombuffer(b64decode(saved["data"]), f"<u{saved['width']:d}")
    require(len(data) == np.count_nonzero(mask), "an array's length")
    if saved["rest"] == "repeated":
        assert repeated is not None
        require(_shape_of(repeated) == shape, "a shape")
        array[...] = repeated[0][repeated[1]]
    elif saved["rest"] == "mirrored":
        _bits(array).T[mask] = data
    else:
        require(saved["rest"] == "zero", "an array's packing")
    _bits(array)[mask] = data
    return array


def _bits(array: Any) -> Any:
    """A view in which −0 differs from 0, and NaN equals itself."""
    return array.view(f"u{array.itemsize}")


def _shape_of(repeated: tuple[Matrix, Indices]) -> tuple[int, ...]:
    matrix, rows = repeated
    return (*rows.shape, *matrix.shape[1:])
