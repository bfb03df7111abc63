"""The fit that is plotted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from olskit.audit.input import ModelFacts, model_facts, row_diagnostics
from olskit.design.sample import Sample
from olskit.diagnostics.row_values import RowDiagnostics, RowValues
from olskit.errors import OlskitError
from olskit.linalg.arrays import Vector
from olskit.linalg.threads import serial_blas
from olskit.models.estimate import Estimate, Feature
from olskit.results.effects.rows import Population, population
from olskit.results.effects.variables import ByVariable
from olskit.results.result import DataLink, Result

S = TypeVar("S")


@dataclass(frozen=True)
class PlotInput:
    """The fit that is being looked at. Its data is checked once, and only if it is needed."""

    result: Result

    @property
    def estimate(self) -> Estimate:
        return self.result.estimate

    @cached_property
    def facts(self) -> ModelFacts:
        return model_facts(self.result)

    @cached_property
    def link(self) -> DataLink:
        return self.checked.linked()

    @cached_property
    def checked(self) -> Result:
        self.result.verified()
        return self.result

    @cached_property
    def by_variable(self) -> ByVariable:
        return ByVariable.of(self.estimate)

    @cached_property
    def population(self) -> Population:
        """The rows that effects are averaged over."""
        return population(self.checked, self.by_variable, None)

    @property
    def by_family(self) -> bool:
        return self.estimate.supports(Feature.DEVIANCE)

    @property
    def has_normal_residuals(self) -> bool:
        return not self.by_family or self.diagnostics.normal_scores is not None

    def check_normal_residuals(self) -> None:
        self.check_residuals()
        if not self.has_normal_residuals:
            raise OlskitError(
                "The response does not hold counts, so this fit models only its mean, and has no "
                'distribution to check. Use plot("residuals").'
            )

    @property
    def lacks_leverage(self) -> str | None:
        """The kind of fit that this is, if deleting one of its rows has no closed form."""
        if (
            self.facts.shrinkage
            or self.facts.instrument_tests
            or self.estimate.details.bounds_scores
        ):
            return f"{self.facts.name} fits"
        return "fits that absorb several factors" if len(self.estimate.effects) > 1 else None

    @cached_property
    def sample(self) -> Sample:
        """The rows before any step, numbered over the whole source."""
        sample = self.link.regression.sample
        source = sample.source if sample.timeline else sample.source.numbered()
        return replace(sample, source=source).before_steps()

    @cached_property
    def diagnostics(self) -> RowDiagnostics:
        return row_diagnostics(self.checked, with_leverage=not self.lacks_leverage, with_q=False)

    def reduce(self, summarise: Callable[[RowValues], S]) -> S:
        diagnostics, exact = self.diagnostics, self.diagnostics.projector.exact
        with serial_blas():
            return self.sample.reduce(lambda block: summarise(diagnostics.of(block)), exact)

    @property
    def lacks_sigma(self) -> bool:
        """Whether it has residuals, but no standard deviation to measure them by."""
        estimate = self.estimate
        return estimate.details.bounds_scores and bool(np.isnan(estimate.measures.sigma))

    def check_residuals(self, scaled: bool = True) -> None:
        if self.lacks_sigma:
            if scaled:
                raise OlskitError(
                    f"A {self.facts.name} fit has no residual sd, which this plot needs. "
                    'Use plot("residuals").'
                )
        elif (
            not (self.estimate.solution.rss if self.by_family else self.estimate.measures.sigma) > 0
        ):
            self.estimate.require_whole("a plot of its residuals")
            raise OlskitError(
                "The model fits every row exactly, so it has no residuals to plot. "
                'Use plot("coefficients"), or fewer terms.'
            )

    def check_estimated(self, name: str) -> None:
        if why := self.estimate.solution.aliased.get(name):
            raise OlskitError(f"`{name}` adds nothing to the other columns: {why}.")

    def row_names(self, positions: Vector) -> list[str]:
        """By the index if there is one, else counting from 0, as the audit's messages do."""
        at = positions.astype(np.int64)
        labels = self.link.table.row_labels(at)
        if labels is None:
            return [f"row {position:,}" for position in at]
        return [f"index {label}" if type(label) is int else str(label) for label in labels.tolist()]
