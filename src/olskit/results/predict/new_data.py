"""New rows for a fit: matched to its columns by name, or by position if they have no names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from olskit.data.memory.columns import is_instance
from olskit.data.opening import open_table
from olskit.data.source import Table
from olskit.design.design import Design
from olskit.errors import OlskitError
from olskit.results.arrays import as_frame, is_matrix, open_new_arrays


def _as_row(data: Any, columns: Sequence[str]) -> Any:
    """A pandas Series that is indexed by the model's columns, as `frame.iloc[0]` is, is one row."""
    if not is_instance(data, "pandas", "Series") or str(data.name) in columns:
        return data
    if data.index.dtype.kind != "O" or not data.index.isin(columns).any():
        return data
    return data.to_frame().T.infer_objects()


def open_new(design: Design, data: Any, wanted: Sequence[str], y: Any = None) -> Table:
    data = as_frame(_as_row(data, design.matrix_names or wanted))
    if isinstance(data, Mapping):  # one row may be given as plain numbers
        data = {
            k: [v] if (np.ndim(v) == 0 and not hasattr(v, "__array__")) or np.isscalar(v) else v
            for k, v in data.items()
        }
    if design.formula.from_arrays:
        return open_new_arrays(design, data, wanted, y)
    if is_matrix(data):
        raise OlskitError("This model finds its columns by name. Pass a frame or a dict.")
    if y is not None:
        raise OlskitError(f"The response `{design.layout.names[-1]}` is read from the new data.")
    return open_table(data, wanted)
