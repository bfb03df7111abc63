"""The fit that is plotted, and its rows: fitted values, and residuals on each scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.evaluate import evaluate
from olskit.design.sample import Sample, Step
from olskit.errors import OlskitError
from olskit.estimators.scores import Scores
from olskit.inference.influence import Deletion
from olskit.inference.leverage import free_share
from olskit.linalg.arrays import Vector
from olskit.linalg.threads import serial_blas
from olskit.results.context import Context
from olskit.results.estimate import Estimate
from olskit.results.fit import Fit

S = TypeVar("S")


@dataclass(frozen=True)
class Model:
    """What a block needs of the fit. It holds no data, so it can be sent to other machines."""

    design: Design
    scores: Scores
    demeaning: tuple[Step, ...]
    whitening: tuple[Step, ...]  # or, in 2SLS, the change to first-stage fitted values
    instrumented: bool
    deletion: Deletion | None  # if leverage has a closed form
    sigma: float


@dataclass(frozen=True)
class Stages:
    """One block at each stage of the fit. Each quantity is computed when it is first read."""

    model: Model
    raw: Block

    @cached_property
    def plain(self) -> Block:
        return _after(self.model.demeaning, self.raw)

    @cached_property
    def solved(self) -> Block:
        return _after(self.model.whitening, self.plain)

    @cached_property
    def residual(self) -> Vector:
        """In the response's own terms."""
        return self.model.scores.residuals(self.plain)

    @cached_property
    def root_weight(self) -> Vector | float:
        return 1.0 if self.solved.precision is None else np.sqrt(self.solved.precision)

    @cached_property
    def whitened(self) -> Vector:
        """Uncorrelated and of one variance, if the model is right."""
        model = self.model
        solved = model.scores.residuals(self.solved) if model.whitening else self.residual
        return solved * self.root_weight

    @cached_property
    def fitted(self) -> Vector:
        """In 2SLS this is X̂·b, since X·b moves with the errors even when the model is right."""
        design = self.model.design
        with np.errstate(all="ignore"):
            response = evaluate(design.formula.response, self.raw.chunk, design.state)
        fitted = self.raw.of(response) - self.residual
        if self.model.instrumented:
            fitted -= self.plain.dense[:, -1] - self.solved.dense[:, -1]
        return fitted

    @cached_property
    def leverage(self) -> Vector:
        deletion = self.model.deletion
        return np.zeros(self.raw.size) if deletion is None else deletion.leverage(self.solved)

    @cached_property
    def standardised(self) -> Vector:
        """e/(σ·√(1 − h)), as R's `rstandard`. NaN for a row that fits itself."""
        return self.whitened / (self.model.sigma * np.sqrt(free_share(self.leverage)))

    @cached_property
    def cooks(self) -> Vector:
        assert self.model.deletion is not None
        with np.errstate(divide="ignore"):
            odds = self.leverage / (1 - self.leverage)
        return np.asarray(self.standardised**2 * odds / self.model.deletion.parameters)

    @property
    def count(self) -> Vector:
        return np.ones(self.raw.size) if self.raw.freq is None else self.raw.freq


def _after(steps: tuple[Step, ...], block: Block) -> Block:
    if steps:  # which may work in place
        block = replace(block, dense=block.dense.copy(order="K"))
    for step in steps:
        block = step(block)
    return block


@dataclass(frozen=True)
class Subject:
    """The fit that is being looked at. Its data is checked once, and only if it is needed."""

    fit: Fit

    @property
    def estimate(self) -> Estimate:
        return self.fit._estimate

    @cached_property
    def context(self) -> Context:
        return self.fit._data()

    @property
    def lacks_leverage(self) -> str | None:
        """The kind of fit that this is, if deleting one of its rows has no closed form."""
        estimate = self.estimate
        if estimate.penalty or estimate.instruments:
            return f"{estimate.method} fits"
        return "fits that absorb several factors" if len(estimate.effects) > 1 else None

    @cached_property
    def sample(self) -> Sample:
        """The rows before any step, numbered over the whole source."""
        sample = self.context.regression.sample
        source = sample.source if sample.timeline else sample.source.numbered()
        return replace(sample, source=source, blocks=replace(sample.blocks, steps=()))

    @cached_property
    def model(self) -> Model:
        context = self.context
        regression = context.regression
        steps = regression.sample.blocks.steps
        plain = context.stages[0].sample if context.stages else context.plain
        split = len(plain.blocks.steps)
        return Model(
            regression.sample.design,
            Scores.of(regression.solution),
            steps[:split],
            steps[split:],
            bool(context.stages),
            None if self.lacks_leverage else Deletion.of(regression),
            self.estimate.sigma,
        )

    def reduce(self, summarise: Callable[[Stages], S]) -> S:
        model = self.model
        with serial_blas():
            return self.sample.reduce(lambda b: summarise(Stages(model, b)), model.scores.exact)

    def check_residuals(self) -> None:
        if not self.estimate.sigma > 0:
            raise OlskitError(
                "The model fits every row exactly, so it has no residuals to plot. "
                'Use plot("coefficients"), or fewer terms.'
            )

    def check_estimated(self, name: str) -> None:
        if why := self.estimate.solution.aliased.get(name):
            raise OlskitError(f"`{name}` adds nothing to the other columns: {why}.")

    def row_names(self, positions: Vector) -> list[str]:
        """By the index if there is one, else counting from 1, as the audit's messages do."""
        at = positions.astype(np.int64)
        labels = self.context.table.row_labels(at)
        if labels is None:
            return [f"row {position + 1:,}" for position in at]
        return [f"index {label}" if type(label) is int else str(label) for label in labels.tolist()]
