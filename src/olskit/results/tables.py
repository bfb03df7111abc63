"""The containers that results come back in."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from olskit.errors import UnknownKey, printable, unknown_name
from olskit.linalg.arrays import Vector


class _Values(np.ndarray[Any, Any]):
    """People read `.values` as they do a Series', and pandas calls it as it does a dict's."""

    def __call__(self) -> Vector:
        return np.asarray(self)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]


@Mapping.register  # pandas keeps the names of nothing else
class NamedVector(NDArrayOperatorsMixin):
    """One number for each coefficient, indexed by name or position. Arithmetic gives an array.

    Like a pandas Series, and unlike a dict, it iterates over its numbers.
    """

    def __init__(self, names: Sequence[str], values: Vector):
        self.names, self.values = list(names), np.array(values, np.float64).view(_Values)
        self.values.flags.writeable = False

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self.names:
                raise UnknownKey(unknown_name("coefficient", key, self.names).args[0])
            key = self.names.index(key)
        elif isinstance(key, list) and key and isinstance(key[0], str):
            return np.array([self[name] for name in key])
        found = self.values()[key]
        return found if isinstance(found, np.ndarray) else float(found)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[float]:
        return iter(self.values.tolist())  # type: ignore[no-any-return]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Vector:
        return self.values().astype(dtype or np.float64)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        plain = [item.values() if isinstance(item, NamedVector) else item for item in inputs]
        if any(isinstance(item, NamedVector) for item in options.get("out", ())):
            del options["out"]  # `coef *= 2` makes a new array, and leaves the fit alone
        return getattr(ufunc, method)(*plain, **options)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self),)

    def to_dict(self) -> dict[str, float]:
        return dict(self.items())

    def keys(self) -> list[str]:
        return list(self.names)

    def items(self) -> list[tuple[str, float]]:
        return list(zip(self.names, self, strict=True))

    def __repr__(self) -> str:
        names = [printable(name) for name in self.names]
        width = max(map(len, names), default=0)
        return "\n".join(
            f"{name:<{width}}  {value: .6g}" for name, value in zip(names, self, strict=True)
        )


def frame(columns: Mapping[str, Any], pandas: bool, index: Any = None) -> Any:
    """A pandas frame if the data was one (and pandas is still here), else a polars frame."""
    if pandas and find_spec("pandas"):
        import pandas as pd

        return pd.DataFrame(dict(columns), index=index, copy=False)
    import polars as pl

    return pl.DataFrame(dict(columns))


def columns_in(table: Any) -> dict[str, Vector]:
    """A pandas or polars frame as the columns that `frame` takes."""
    return {name: table[name].to_numpy() for name in table.columns}
