"""The tests that a `Fit` offers."""

from typing import TYPE_CHECKING, Any

import numpy as np

from olskit.api.front import Front
from olskit.errors import OlskitError, check_level, warn
from olskit.inference.wald import Test
from olskit.linalg.threads import serial_blas
from olskit.models.estimate import Feature
from olskit.results import hypotheses

if TYPE_CHECKING:
    from olskit.api.fit import Fit
    from olskit.api.resampled import Resampled
    from olskit.models.iv.instrument_tests import InstrumentTests


class Tested(Front):
    @serial_blas()
    def test(self, hypothesis: "str | list[str] | Fit") -> Test:
        """An F test of equations such as "x1 = x2, x3 = 0", or against a nested smaller fit."""
        if isinstance(hypothesis, Front):
            from olskit.results import deviances

            return deviances.nested_test(self._result, hypothesis._estimate)
        equations = hypothesis if isinstance(hypothesis, list | tuple) else [hypothesis]
        if not all(isinstance(equation, str) for equation in equations):
            raise OlskitError('A hypothesis is text, such as "x1 = x2", or a smaller fit.')
        return hypotheses.hypothesis_test(self._estimate, self._result.link, ", ".join(equations))

    @serial_blas()
    def bootstrap(
        self,
        hypothesis: str,
        *,
        reps: int = 9999,
        seed: int = 0,
        level: float = 0.95,
        cluster: Any = None,
    ) -> "Resampled":
        """The restricted wild bootstrap of one equation, over the fit's clusters, or else rows."""
        from olskit.api.resampled import Resampled
        from olskit.results.resampling import bootstrap

        return Resampled.of(bootstrap(self._result, hypothesis, reps, seed, level, cluster))

    @serial_blas()
    def placebo(
        self,
        treatment: str,
        *,
        reps: int = 9999,
        seed: int = 0,
        level: float = 0.95,
        cluster: Any = None,
        time: Any = None,
    ) -> "Resampled":
        """A coefficient against those from giving its treatment to each other cluster in turn."""
        from olskit.api.resampled import Resampled
        from olskit.results.resampling import placebo

        given = {"cluster": cluster, "time": time}
        return Resampled.of(placebo(self._result, treatment, reps, seed, level, given))

    @serial_blas()
    def lr_test(self, smaller: "Fit") -> Test:
        """A GLM's likelihood-ratio test against a nested fit. It trusts the family's variance."""
        from olskit.results import deviances

        if not isinstance(smaller, Front):
            raise OlskitError("lr_test takes a smaller fit. For equations, use test().")
        return deviances.lr_test(self._result, smaller._estimate)

    @serial_blas()
    def anova(self, type: int = 2) -> Any:
        """A table of `term`, `df`, `sum_sq`, `f` and `p`. F is under the fit's covariance.

        A GLM's has `term`, `df`, `deviance`, `statistic`, `p` and the `test` that gave them.
        """
        if self._estimate.supports(Feature.DEVIANCE):
            from olskit.results import deviances

            return deviances.anova(self._result, type)
        return hypotheses.anova(self._estimate, type)

    @property
    def wu_hausman(self) -> Test:
        """The test that the instrumented columns are exogenous after all."""
        return self._instrument_tests.wu_hausman

    @property
    def overidentification(self) -> Test | None:
        """Sargan's test under classical errors, else Hansen's J. None if exactly identified."""
        return self._instrument_tests.overidentification

    @serial_blas()
    def anderson_rubin(self, level: float = 0.95) -> list[tuple[float, float]]:
        """A confidence set that holds however weak the instruments; maybe unbounded or empty."""
        from olskit.models.iv.anderson_rubin import anderson_rubin

        names, vcov = list(self._instrument_tests.strength), self._estimate.covariance
        if len(names) != 1 or vcov is None:
            raise OlskitError("Anderson-Rubin intervals are for one endogenous column.")
        check_level(level)
        stage, at = (
            self._result.verified().fitted.stages[0],
            self._estimate.solution.names.index(names[0]),
        )
        centre, agree = np.nan_to_num(self._estimate.coef[at]), self.overidentification
        if agree is not None and agree.p < 1 - level:
            warn(
                f"The instruments disagree (over-identification p = {agree.p:.2g}). That narrows "
                "or empties the Anderson-Rubin set, and is no sign of precision."
            )
        return anderson_rubin(stage, centre, vcov.name, vcov.lags, level)

    @property
    def _instrument_tests(self) -> "InstrumentTests":
        from olskit.models.iv.model import tests_of

        return tests_of(self._estimate)
