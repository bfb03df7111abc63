"""Options that name a column or give a vector: `weights`, `cluster`, `time` and the like."""

import re
from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from typing import Any

import numpy as np

from olskit.data.memory.columns import is_instance
from olskit.data.source import Table
from olskit.design.selection import ROW_ORDER_NAME, Roles
from olskit.errors import OlskitError


class _Order(Enum):
    ROW_ORDER = ROW_ORDER_NAME

    def __repr__(self) -> str:
        return "ok.ROW_ORDER"


#: Pass as `time=` to say that the rows are consecutive periods, in order.
ROW_ORDER = _Order.ROW_ORDER
#: `Roles`, made once for each set of names, so that what follows from them is worked out once.
roles_of: Callable[..., Roles] = lru_cache(maxsize=256)(Roles)


def named_columns(given: dict[str, Any]) -> list[str]:
    """The column names among some options."""
    values = [v for role, v in given.items() if role != "cluster"]
    if (cluster := given.get("cluster")) is not None:
        values += cluster_dimensions(cluster)
    return [value for value in values if isinstance(value, str)]


def attach(table: Table, given: dict[str, Any]) -> tuple[Table, Roles]:
    """The roles, and the table with a column for each that was given as a vector."""
    names: dict[str, Any] = {}
    for role, value in given.items():
        if value is None:
            continue
        if role == "cluster":
            dimensions = []
            for dimension, place in zip(
                cluster_dimensions(value), ("<cluster>", "<cluster 2>"), strict=False
            ):
                if not isinstance(dimension, str):
                    table, dimension = table.vector(place, dimension), place
                crossed = not table.has(dimension) and dimension != place
                dimensions.append(
                    tuple(re.split(r"\s*[:^]\s*", dimension)) if crossed else (dimension,)
                )
            names[role] = tuple(dict.fromkeys(dimensions))
        elif role == "time" and value is ROW_ORDER:
            names[role] = ROW_ORDER_NAME
        elif isinstance(value, str):
            names[role] = value
        else:
            table, names[role] = table.vector(f"<{role}>", value), f"<{role}>"
    if "sampling_weights" in names:
        if "weights" in names:
            raise OlskitError(
                "Give weights= (precisions) or sampling_weights= (which define the population), "
                "not both. To weight by their product, pass it as sampling_weights=."
            )
        names |= {"weights": names.pop("sampling_weights"), "sampling": True}
    return table, roles_of(**names)


def cluster_dimensions(cluster: Any) -> list[Any]:
    """One or two names or vectors. A list of many labels is itself a vector."""
    dimensions = [] if cluster is None else [cluster]
    if is_instance(cluster, "pandas", "DataFrame") or is_instance(cluster, "polars", "DataFrame"):
        dimensions = [cluster[name] for name in cluster.columns]
    elif isinstance(cluster, np.ndarray) and cluster.ndim == 2:
        dimensions = list(cluster.T)
    elif isinstance(cluster, list | tuple) and len(cluster) <= 3:
        distinct = len({item for item in cluster if isinstance(item, str)})
        if (
            distinct == len(cluster)
            or any(np.ndim(item) for item in cluster)
            or distinct == 1 < len(cluster) < 3
        ):
            dimensions = list(cluster)
    if len(dimensions) > 2:
        raise OlskitError(f"Errors can be clustered one or two ways, not {len(dimensions)}.")
    return dimensions
