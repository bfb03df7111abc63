"""An estimate with its link to the data: what is audited, plotted and reported."""

from dataclasses import dataclass

from olskit.errors import OlskitError
from olskit.results.context import Context
from olskit.models.estimate import Estimate


@dataclass(frozen=True, eq=False)
class Result:
    estimate: Estimate
    link: Context | None = None

    def linked(self) -> Context:
        if self.link is None:
            raise OlskitError(
                "This needs the data's rows, which a fit does not keep once it is loaded, "
                "unpickled, or updated from cross-products. Fit it again, or use predict()."
            )
        return self.link

    def verified(self) -> Context:
        """The link, once the data is seen to be unchanged."""
        self.linked().verify()
        return self.linked()
