"""From the labels that a fit saw to a factor's levels, by the options of `C()` and `i()`."""

from typing import Any

import numpy as np

from olskit import limits
from olskit.data.time.dates import read_dates
from olskit.data.time.zones import Zoned
from olskit.design.learned.levels import Levels, Tally, as_text, find, label_text
from olskit.errors import OlskitError, listing, unknown_name
from olskit.formula.arguments import options
from olskit.formula.functions import FACTORS
from olskit.formula.syntax import Node
from olskit.linalg.arrays import Vector

# A factor with a level for nearly every row is an identifier. Tiny tables are let through,
# since there a saturated model may be the point.
IDENTIFIER_SHARE = 0.9
IDENTIFIER_ROWS = 10
RARE = "(other)"


def learn_levels(node: Node, seen: Tally, gaps: float) -> Levels:
    """`gaps` counts the rows with no label, which the fit uses only if `missing=` names them."""
    settings = options(node) if node.is_call(*FACTORS) else {}
    whole = Levels(seen.labels)
    fill, least = settings.get("missing"), settings.get("min_count")
    if gaps:
        seen = _with_level(seen, fill, gaps)
    if settings.get("levels"):
        listed = tuple(as_stored(whole, label) for label in settings["levels"])
        seen = _as_listed(node, seen, listed, fill)
    pooled = least is not None and bool((seen.counts < least).any())
    if pooled:
        common = seen.counts >= least
        if not common.any():
            raise OlskitError(
                f"In `{node.text}`, every level is rare: the commonest has "
                f"{seen.counts.max():,.0f} rows. Lower min_count, or leave the column out."
            )
        rest = float(seen.counts[~common].sum())
        seen = _with_level(Tally(seen.labels[common], seen.counts[common]), RARE, rest)
    _refuse_identifier(node, seen)
    labels, wanted = seen.labels, settings.get("ref")
    local = _local(whole, labels)
    wanted = () if wanted is None else wanted if isinstance(wanted, tuple) else (wanted,)
    references = [_reference(node, labels, local, as_stored(whole, label)) for label in wanted]
    if len(set(references)) == len(labels) and node.is_call("i"):
        raise OlskitError(f"In `{node.text}`, every level is a reference, so no column is left.")
    first, *further = sorted(set(references)) or [len(labels) - 1 if settings.get("sum") else 0]
    rare = position(labels, RARE) if pooled else -1
    missing = -1 if fill is None else position(labels, fill)
    if fill is not None and missing < 0:
        missing = rare
    return Levels(labels, first, tuple(further), missing, rare, settings.get("sum", False), local)


def _local(whole: Levels, labels: Vector) -> Vector | None:
    """The local times of some of the `whole` column's labels, which text may have joined."""
    if whole.local is None:
        return None
    at = find(whole.labels, labels)
    local: Vector = whole.local[at]
    return local if labels.dtype.kind == "M" else np.where(at < 0, labels, as_text(local))


def as_stored(levels: Levels, label: Any) -> Any:
    """A user's label, but for a time on the levels' local clock: that is their instant."""
    if levels.local is None or isinstance(read_dates([label_text(label)]), Zoned):
        return label
    at = position(levels.local, label_text(label))
    return label if at < 0 else label_text(levels.labels[at])


def _array(label: Any) -> Vector:
    return np.array([label], object if isinstance(label, str) else None)


def position(labels: Vector, label: Any) -> int:
    dated = labels.dtype.kind == "M" and isinstance(label, str)  # such as "2011Q2"
    return int(find(labels, np.asarray(read_dates([label])) if dated else _array(label))[0])


def _with_level(seen: Tally, label: Any, count: float) -> Tally:
    """More rows for a label. A new one goes last, so that it is not the reference."""
    at = position(seen.labels, label)
    if at >= 0:
        return Tally(seen.labels, seen.counts + count * (np.arange(len(seen.labels)) == at))
    parts = [seen.labels, _array(label)]
    if not all(part.dtype.kind in "iuf" for part in parts):
        parts = [as_text(part) for part in parts]
    elif label.is_integer() and abs(label) < 2**53 and seen.labels.dtype.kind == "i":
        parts[1] = parts[1].astype(np.int64)
    return Tally(np.concatenate(parts), np.append(seen.counts, count))


def _as_listed(node: Node, seen: Tally, listed: tuple[Any, ...], fill: Any) -> Tally:
    """A listed level with no rows is left out, as a declared one is."""
    wanted = (*listed, *([] if fill is None else [fill]))
    order = [at for at in dict.fromkeys(position(seen.labels, v) for v in wanted) if at >= 0]
    if len(order) < len(seen.labels):
        others = (repr(label_text(label)) for label in np.delete(seen.labels, order))
        raise OlskitError(
            f"`{node.args[0].label}` also holds {listing(others, 5)}, which `{node.text}` does not "
            "list. Add to the levels, or leave those rows out with where=."
        )
    return Tally(seen.labels[order], seen.counts[order])


def _reference(node: Node, labels: Vector, local: Vector | None, label: Any) -> int:
    at = position(labels, label)
    if at < 0:
        names = labels if local is None else local
        raise unknown_name(f"`{node.args[0].label}` level", label, map(label_text, names))
    return at


def _refuse_identifier(node: Node, seen: Tally) -> None:
    count, rows = len(seen.labels), seen.counts.sum()
    if count > limits.LEVELS or (rows >= IDENTIFIER_ROWS and count > IDENTIFIER_SHARE * rows):
        name = node.args[0].text if node.is_call(*FACTORS) else node.text
        raise OlskitError(
            f"`{node.label}` has {count:,} levels in {rows:,.0f} rows, so it looks like an ID "
            f"column (a factor may have {limits.LEVELS:,} at most). Leave it out with `- {name}`, "
            f"or absorb it with `| {name}`."
        )
