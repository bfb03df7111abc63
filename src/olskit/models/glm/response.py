"""A block's response as a family sees it, and the pass that checks and sums it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.evaluate import floats_of
from olskit.design.parts import multiply
from olskit.design.sample import Sample
from olskit.design.selection import no_rows_error
from olskit.errors import OlskitError, public_name
from olskit.linalg.arrays import Mask, Vector
from olskit.models.glm.families import Binomial, Family, is_whole


@dataclass(frozen=True)
class Response:
    design: Design
    family: Family
    trials: str | None = None
    in_counts: bool = False  # whether it counts the events among the trials, or is their share

    def values(self, block: Block) -> Vector:
        """y, which for a binomial is a share."""
        y = block.of(self.design.response(block.chunk))
        return y / self.sizes(block) if self.in_counts else y

    def sizes(self, block: Block) -> Any:
        """Each row's trials, or None."""
        return None if self.trials is None else block.of(floats_of(self.trials, block.chunk))

    def prior(self, block: Block) -> Vector | None:
        """The prior weight: a row's variance is φ·V(μ) over this."""
        return multiply(block.precision, self.sizes(block))

    def weight(self, block: Block) -> Vector | None:
        """A row's weight in a sum."""
        return multiply(self.prior(block), block.freq)

    def offset(self, block: Block) -> Vector | None:
        return block.of(self.design.offset(block.chunk)) if self.design.formula.offsets else None


def no_trials(name: str, chunk: Chunk) -> Mask:
    return floats_of(name, chunk) == 0  # type: ignore[no-any-return]


def total(values: Vector, weight: Vector | None) -> float:
    return float(values.sum() if weight is None else np.dot(values, weight))


def tabulated(y: Vector, weight: Vector | None) -> tuple[Vector, Vector | None]:
    """Small counts as their distinct values, each with its total weight: logs and Γ are slow."""
    if y.max() < len(y) / 4 and ((counts := y.astype(np.intp)) == y).all():
        weights = np.bincount(counts, weight).astype(np.float64)
        seen = np.flatnonzero(weights)
        return seen.astype(np.float64), weights[seen]
    return y, weight


class NoVariation(OlskitError):
    """Every row is at the same end of the range."""


@dataclass(frozen=True)
class Totals:
    """What the response alone says."""

    nobs: float
    dropped: dict[str, int]
    weight: float
    mean: float
    deviance: float  # about that mean
    saturated: float  # the log-likelihood where every μ is y
    fractions: bool  # whether some values are not counts, although the family counts
    interior: bool  # whether some are at neither end of the range


def survey(sample: Sample, response: Response) -> Totals:
    """One pass, which refuses a value outside the family's range.

    A deviance is a Bregman divergence, so that about the mean follows from that about any point.
    """
    family, blocks = response.family, sample.blocks

    def summarise(chunk: Chunk) -> Any:
        found = (blocks.one(part, exact=False) for part in blocks.parts(chunk))
        return [(block and _sums(response, block), dropped) for block, dropped in found]

    parts = sample.source.reduce(summarise) or []
    dropped: dict[str, int] = {}
    for _, more in parts:
        dropped |= {reason: dropped.get(reason, 0) + count for reason, count in more.items()}
    if not any(sums for sums, _ in parts):
        raise no_rows_error(dropped)
    blocks.found_finite(dropped)
    rows, weights, means, *sums = np.array([sums for sums, _ in parts if sums]).T
    within, saturated, fractions, interior = np.sum(sums, axis=1).tolist()
    mean = float(np.dot(weights, means) / weights.sum())
    if (means == means[0]).all() and means[0] in family.ends:
        name, at = sample.design.response_name, means[0]
        state = "never has an event" if not at else "has an event in every row"
        raise NoVariation(f"`{name}` {state} among the rows used, so there is nothing to explain.")
    between = total(_deviance_at(family, means, mean), weights)
    counts = fractions > 0, interior > 0
    return Totals(rows.sum(), dropped, weights.sum(), mean, within + between, saturated, *counts)


def _deviance_at(family: Family, y: Vector, mean: float) -> Vector:
    return family.terms(y, np.full(len(y), family.link.linear(mean))).deviance


def _sums(response: Response, block: Block) -> list[float]:
    family, sizes, weight = response.family, response.sizes(block), response.weight(block)
    if sizes is not None:
        _check_trials(response, block, sizes)
    y = response.values(block)
    low, high = y.min(), y.max()
    if family.outside(np.array([low, high])).any():
        raise _range_error(response, block, family.outside(y))
    repeats = block.weight
    if isinstance(family, Binomial) and sizes is None:  # as in R, the weights stand for trials
        sizes, repeats = block.precision, block.freq
    if sizes is None:
        y, weight = tabulated(y, weight)
        repeats = weight
    mass = block.size if weight is None else float(weight.sum())
    mean = float(np.clip(total(y, weight) / mass, low, high))
    interior = np.count_nonzero((y > family.ends[0]) & (y < family.ends[1]))
    events = y if sizes is None else y * sizes
    counting = interior and not family.has_dispersion
    fractions = np.count_nonzero(~is_whole(events) & (y < family.ends[1])) if counting else 0
    deviance = (
        0.0 if low == high or mean in family.ends else total(_deviance_at(family, y, mean), weight)
    )
    saturated = total(family.saturated(y, 1.0 if sizes is None else sizes), repeats)
    return [block.count, mass, mean, deviance, saturated, int(fractions), int(interior)]


def _first(block: Block, rows: Mask) -> tuple[int, str]:
    at = int(rows.argmax())
    return at, block.chunk.locate(block.of(np.arange(block.chunk.size))[at])


def _check_trials(response: Response, block: Block, sizes: Vector) -> None:
    wrong = ~((sizes > 0) & (sizes < np.inf) & (sizes == np.rint(sizes)))
    if wrong.any():
        at, where = _first(block, wrong)
        raise OlskitError(
            f"Trials are counts, but `{public_name(str(response.trials))}` is {sizes[at]:g} in "
            f"{where}. Fix the cell, or use weights= for what is not a count."
        )


def _range_error(response: Response, block: Block, wrong: Mask) -> OlskitError:
    family, (at, where) = response.family, _first(block, wrong)
    value = block.of(response.design.response(block.chunk))[at]
    allowed, mend = family.allowed, "Fix or drop that row."
    if response.in_counts:
        allowed = f"between 0 and its trials, here {response.sizes(block)[at]:g}"
    elif isinstance(family, Binomial) and value > 1:
        mend = "Code it as 0 and 1, or pass trials= if it counts events."
    elif value == 0:
        mend = 'family="poisson" fits the same mean, and takes zeros.'
    return OlskitError(
        f"A {family.name.replace('_', ' ')} response must be {allowed}, but "
        f"`{response.design.response_name}` is {value:.12g} in {where}. {mend}"
    )


def holds_counts(sample: Sample) -> bool:
    """Whether a response with trials counts events. If not, it is their share."""
    above, between = sample.reduce(partial(_kinds_of_value, sample.design))
    return bool(above or not between)


def _kinds_of_value(design: Design, block: Block) -> tuple[int, int]:
    y = block.of(design.response(block.chunk))
    return int((y > 1).sum()), int(((y > 0) & (y < 1)).sum())
