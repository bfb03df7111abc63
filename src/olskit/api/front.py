"""What the groups of `Fit`'s methods share."""

from olskit.models.estimate import Estimate
from olskit.results.result import Result


class Front:
    _result: Result

    @property
    def _estimate(self) -> Estimate:
        return self._result.estimate
