"""What an estimator provides: its options, what it accepts, and the fit of a problem."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from olskit.models.estimate import Fitted
from olskit.models.problem import Problem


@dataclass(frozen=True)
class Model(ABC):
    """Its fields are its own options, from `olskit.options`. It checks them as it is made."""

    #: As the caller spells it: `ok.<name>`.
    name: ClassVar[str]
    #: The shared `Options` that it takes. Any other is an error.
    takes: ClassVar[tuple[str, ...]]
    #: Whether its formula may absorb effects after a bar, and whether it must have instruments.
    absorbs: ClassVar[bool] = False
    instrumented: ClassVar[bool] = False

    @property
    def default_vcov(self) -> str | None:
        """For rows that are independent. None if the model has no standard errors."""
        return "HC3"

    @property
    def roles(self) -> dict[str, Any]:
        """Those of its options that name a column or give a vector."""
        return {}

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The columns that a formula among its options names, if it has one."""
        return None

    @abstractmethod
    def fit(self, problem: Problem) -> Fitted: ...
