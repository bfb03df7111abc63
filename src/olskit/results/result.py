"""An estimate with its link to the data, through which row values are computed on request."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from olskit.data.chunk import Request
from olskit.data.source import Table
from olskit.design.leaving_out import AtPositions
from olskit.design.sample import Sample
from olskit.design.selection import ROW_ORDER_NAME
from olskit.errors import VECTOR_NAMES, OlskitError
from olskit.inference.linearised import Linearised
from olskit.models.estimate import Estimate, Feature, Fitted
from olskit.results.spec import Spec

if TYPE_CHECKING:
    from olskit.results.predict.learning import Learner


@dataclass(frozen=True)
class DataLink:
    spec: Spec  # with no data, if the rows came from several tables
    table: Table
    fitted: Fitted

    def __post_init__(self) -> None:
        for reading in self.plain.readings:
            reading.seal()

    @property
    def regression(self) -> Linearised:
        return self.fitted.regression

    @property
    def plain(self) -> Sample:
        return self.fitted.plain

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
            or self.fitted.details.given_variances
            or not (
                self.plain.source.distributed or VECTOR_NAMES.isdisjoint(selection.request.names)
            )
        )


@dataclass(frozen=True, eq=False)
class Result:
    """What stands behind a `Fit`. One that was loaded or unpickled has no link."""

    estimate: Estimate
    link: DataLink | None = None
    #: If its standard errors are still to come, what gives the result with them.
    finish: "Callable[[], Result] | None" = None

    @property
    def finished(self) -> "Result":
        return self if self.finish is None else self._finished

    @property
    def at_hand(self) -> "Result":
        """The finished result, unless that is costly and nobody has asked for it."""
        return self if self.estimate.withheld and "_finished" not in vars(self) else self.finished

    @cached_property
    def _finished(self) -> "Result":
        assert self.finish is not None
        return self.finish()

    @cached_property
    def learner(self) -> "Learner":
        """What predictions learn from the rows, once for all who ask."""
        from olskit.results.predict.learning import Learner

        return Learner(self.estimate, self.link)

    def linked(self) -> DataLink:
        if self.link is None:
            raise OlskitError(
                "This needs the data's rows, which a fit does not keep once it is loaded, "
                "unpickled, or updated from cross-products. Fit it again, or use predict()."
            )
        return self.link

    def verified(self, feature: Feature | None = None, what: str = "") -> DataLink:
        """The link, once the model is seen to support `what` and the data to be unchanged."""
        if feature is not None:
            self.estimate.require(feature, what)
        self.linked().verify()
        return self.linked()
