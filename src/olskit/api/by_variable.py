"""The methods of `Fit` that read it by variable."""

from typing import Any

from olskit.api.front import Front
from olskit.inference.wald import Test
from olskit.linalg.threads import serial_blas
from olskit.results.tables import frame


class ReadByVariable(Front):
    @serial_blas()
    def effects(
        self,
        variables: str | list[str] | None = None,
        *,
        by: str | list[str] | None = None,
        at: dict[str, Any] | None = None,
        where: str | None = None,
        kind: str = "difference",
        scale: str = "response",
        level: float = 0.95,
        data: Any = None,
    ) -> Any:
        """Each variable's average slope; for a factor or a 0/1, its change from the reference.

        `where` chooses the rows to average over, `by` groups them, and `at` sets variables in all
        of them. `kind` may be "ratio" or "elasticity".
        """
        from olskit.results.effects.marginal import effects

        return self._table(
            effects(
                self._result,
                variables,
                by=by,
                at=at,
                where=where,
                kind=kind,
                scale=scale,
                level=level,
                data=data,
            )
        )

    @serial_blas()
    def means(
        self,
        over: Any,
        *,
        at: dict[str, Any] | None = None,
        pairwise: bool = False,
        scale: str = "response",
        level: float = 0.95,
        data: Any = None,
    ) -> Any:
        """The average prediction, were every row at each level or value of `over`.

        `pairwise` gives their differences, with Tukey's p-values and intervals.
        """
        from olskit.results.effects.marginal import means

        return self._table(
            means(self._result, over, at=at, pairwise=pairwise, scale=scale, level=level, data=data)
        )

    @serial_blas()
    def estimate(self, expression: str | list[str], *, level: float = 0.95) -> Any:
        """A function of the coefficients, such as "-b / (2 * c)", by the delta method."""
        from olskit.results.effects.functions import estimate

        return self._table(estimate(self._result, expression, level=level))

    @serial_blas()
    def importance(self) -> Any:
        """The R² that is lost without each variable and all its terms, and their joint test."""
        from olskit.results.effects.importance import importance

        return self._table(importance(self._result))

    @serial_blas()
    def pretrend_test(self, before: Any = None) -> Test:
        """An event study's joint test that the periods before the event have no effects."""
        from olskit.results.effects.pretrends import pretrend_test

        return pretrend_test(self._estimate, before)

    def _table(self, columns: dict[str, Any]) -> Any:
        return frame(columns, self._estimate.pandas)
