"""What the groups of `Fit`'s methods share."""

from olskit.models.estimate import Estimate
from olskit.results.result import Result


class Front:
    #: As it was fitted. It has the coefficients, but a ridge's standard errors may be yet to come.
    _begun: Result

    @property
    def _result(self) -> Result:
        return self._begun.finished

    @property
    def _estimate(self) -> Estimate:
        return self._result.estimate
