"""What the cells of a column say about its type: a summary that merges over blocks."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from olskit.data import notations
from olskit.data.columns import distinct_text
from olskit.data.notations import COMMA, MISSING, POINT, WHOLE, Notation
from olskit.linalg.arrays import Indices

# A notation that fits none of this many cells, evenly spread, is not tried on the others.
PROBES = 64

# As a float, such a label would lose a leading zero, a sign, a digit or a letter.
_FRAGILE = r"^\+|^-?0[0-9]|^-?[0-9]{16}|^[0-9]+[eE][0-9]+$|[iI]"
_OTHERS = (notations.TRUTH, *notations.DATES, notations.LIKE_DATES, notations.LIKE_NUMBERS)


@dataclass(frozen=True)
class Cell:
    text: str
    where: str  # "row 5 of sales.csv"


@dataclass(frozen=True)
class Evidence:
    """Counts and examples are of the cells that are neither blank nor spelt as missing."""

    cells: int = 0
    fitting: Counter[Notation] = field(default_factory=Counter)
    misfits: Mapping[Notation, Cell] = field(default_factory=dict)  # the first of each
    first: Cell | None = None
    marked: Cell | None = None  # the first with a point or a comma
    fragile: bool = False
    words: frozenset[str] = frozenset()  # distinct cells, unless they are plainly numbers or dates
    spellings: frozenset[str] = frozenset()  # of "missing"

    def __add__(self, later: "Evidence") -> "Evidence":
        return Evidence(
            self.cells + later.cells,
            self.fitting + later.fitting,
            {**later.misfits, **self.misfits},
            self.first or later.first,
            self.marked or later.marked,
            self.fragile or later.fragile,
            self.words | later.words,
            self.spellings | later.spellings,
        )

    def fits(self, notation: Notation) -> bool:
        return self.fitting[notation] == self.cells


@dataclass(frozen=True)
class Text:
    """A column of text as its distinct cells, so that each is examined and converted once."""

    codes: Indices  # −1 for an empty cell
    cells: pl.Series  # in order of first sight

    @classmethod
    def of(cls, column: pl.Series) -> "Text":
        return cls(*distinct_text(column))

    def census(self, start: int = 0) -> pl.DataFrame:
        """Each distinct `text`, the first `row` that has it (from `start`), and its `count`."""
        count = len(self.cells)
        early = self.codes[: np.argmax(self.codes == count - 1) + 1]
        rows = np.searchsorted(np.maximum.accumulate(early), np.arange(count))
        counts = np.bincount(self.codes + 1, minlength=count + 1)[1:]
        return pl.DataFrame({"text": self.cells, "row": start + rows, "count": counts})


def gather(
    column: pl.Series, as_labels: bool, na_values: Collection[str], locate: Callable[[int], str]
) -> Evidence:
    """What a column of text shows."""
    if not as_labels and not na_values and (plain_floats := _plain_floats(column, locate)):
        return plain_floats
    return examine(Text.of(column).census(), as_labels, na_values, locate)


def examine(
    census: pl.DataFrame, as_labels: bool, na_values: Collection[str], locate: Callable[[int], str]
) -> Evidence:
    """Try the notations on each cell of a census."""
    distinct = census.with_columns(text=notations.tidy(census["text"], na_values)).drop_nulls()
    spelt = distinct["text"].is_in(MISSING)
    spellings = frozenset(distinct["text"].filter(spelt))
    text, rows, counts = distinct.filter(~spelt).get_columns()
    if not len(text):
        return Evidence(spellings=spellings)

    def first(among: pl.Series) -> Cell | None:
        at = among.arg_max()
        return Cell(text[at], locate(rows[at])) if at is not None and among[at] else None

    opening = Cell(text[0], locate(rows[0]))
    probes = text.gather_every(len(text) // PROBES + 1)
    fitting: Counter[Notation] = Counter()
    misfits = dict.fromkeys((POINT, COMMA, WHOLE, *_OTHERS), opening)

    def attempt(notation: Notation) -> bool:
        if notation.read(probes).null_count() == len(probes):
            return False
        unfit = notation.read(text).is_null()
        fitting[notation] = int(counts.filter(~unfit).sum())
        misfit = first(unfit)
        if misfit:
            misfits[notation] = misfit
        else:
            del misfits[notation]
        return misfit is None

    typed = attempt(POINT) | attempt(COMMA)
    plain = attempt(WHOLE) if as_labels else typed
    if typed:
        fitting[notations.LIKE_NUMBERS] = int(counts.sum())
    else:
        dated = probes.str.contains("[0-9]{4}").any()  # dates are slow to try, and have a year
        for notation in _OTHERS:
            is_date = notation in notations.DATES
            if not is_date or dated:
                plain |= attempt(notation) and is_date
    return Evidence(
        int(counts.sum()),
        fitting,
        misfits,
        opening,
        first(text.str.contains("[.,]")),
        as_labels and text.str.contains(_FRAGILE).any(),
        frozenset(() if plain else notations.same_glyphs(text)),
        spellings,
    )


def _plain_floats(column: pl.Series, locate: Callable[[int], str]) -> Evidence | None:
    """A short cut for the commonest column: all floats, of which the first shows its point."""
    text = column[0]
    if text is None or notations.decimal_mark(text) != ".":
        return None
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count() or numbers.is_nan().any():
        return None
    cell, cells = Cell(text, locate(0)), column.count()
    fitting = Counter({POINT: cells, notations.LIKE_NUMBERS: cells})
    return Evidence(cells, fitting, dict.fromkeys((COMMA, WHOLE, *_OTHERS), cell), cell, cell)
