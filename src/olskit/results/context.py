"""A fit's link to its data, through which row-level values are computed on request."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from olskit.data.chunk import Request
from olskit.data.source import Table
from olskit.design.sample import Sample
from olskit.design.selection import ROW_ORDER_NAME
from olskit.errors import VECTOR_NAMES
from olskit.solve.regression import Regression
from olskit.design.leaving_out import AtPositions


@dataclass(frozen=True)
class Call:
    """How the fit was asked for: `estimator(first, data, **options)`."""

    estimator: Callable[..., Any]
    first: Any  # the formula, or X
    data: Any  # the data, or y
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Context:
    call: Call
    table: Table
    #: The regression that was solved: its rows are whitened, demeaned or instrumented.
    regression: Regression
    #: The same rows before any whitening, whose residuals are in the response's own terms.
    plain: Sample
    stages: list[Regression] = field(default_factory=list)

    def __post_init__(self) -> None:
        for reading in self.plain.readings:
            reading.seal()

    def verify(self) -> None:
        """Refuse data whose checksum is not the fit's. At most one light pass."""
        for reading in self.plain.readings:
            reading.verify()

    def verify_reopened(self, table: Table, request: Request, but: Collection[str]) -> None:
        """Refuse some columns of the call's data, opened again, unless they are still the fit's.

        A path may lead to other files by now, a query to other rows, and a dict to other arrays.
        """
        (reading,) = self.plain.readings
        reading.compare(table.read(request), by_position=not reading.source.distributed, but=but)

    @property
    def by_position(self) -> bool:
        """Whether the fit would be another if the same rows came in another order."""
        selection = self.plain.selection
        return (
            selection.roles.time == ROW_ORDER_NAME
            or any(isinstance(rule, AtPositions) for _, rule in selection.filters)
            or self.call.options.get("sigma") is not None
            or not (
                self.plain.source.distributed or VECTOR_NAMES.isdisjoint(selection.request.names)
            )
        )
