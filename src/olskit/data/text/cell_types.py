"""What the cells of a column say about its type: a summary that merges over blocks."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from olskit.data.memory.columns import physical_codes
from olskit.data.text import notations
from olskit.data.text.amounts import Amounts
from olskit.data.text.notations import COMMA, MISSING, POINT, WHOLE, Notation
from olskit.linalg.arrays import Indices

# A notation that fits none of this many cells, evenly spread, is not tried on the others.
PROBES = 64
# A column of floats is known at once if one of this many first cells shows its point.
EARLY_CELLS = 16

# As a float, such a label would lose a leading zero, a sign, a digit or a letter.
_FRAGILE = r"^\+|^-?0[0-9]|^-?[0-9]{16}|^[0-9]+[eE][0-9]+$|[iI]"
_OTHERS = (notations.TRUTH, *notations.DATES, notations.LIKE_DATES, notations.LIKE_NUMBERS)
_ALL = (POINT, COMMA, WHOLE, *_OTHERS)


@dataclass(frozen=True)
class Cell:
    text: str
    where: str  # "row 5 of sales.csv"


@dataclass(frozen=True)
class CellTypes:
    """Counts and examples are of the cells that are neither blank nor spelt as missing."""

    cells: int = 0
    fitting: Counter[Notation] = field(default_factory=Counter)
    misfits: Mapping[Notation, Cell] = field(default_factory=dict)  # the first of each
    first: Cell | None = None
    marked: Cell | None = None  # the first with a point or a comma
    fragile: bool = False
    words: frozenset[str] = frozenset()  # distinct cells, unless they are plainly numbers or dates
    spellings: frozenset[str] = frozenset()  # of "missing"
    units: Mapping[str, Cell] = field(default_factory=dict)  # the first of each; "" is none
    bracketed: Cell | None = None

    def __add__(self, later: "CellTypes") -> "CellTypes":
        return CellTypes(
            self.cells + later.cells,
            self.fitting + later.fitting,
            {**later.misfits, **self.misfits},
            self.first or later.first,
            self.marked or later.marked,
            self.fragile or later.fragile,
            self.words | later.words,
            self.spellings | later.spellings,
            {**self.units, **later.units, **self.units},
            self.bracketed or later.bracketed,
        )

    @property
    def amount(self) -> Cell | None:
        """A cell with brackets, a currency or a per cent sign."""
        return self.bracketed or next((cell for unit, cell in self.units.items() if unit), None)

    def fits(self, notation: Notation) -> bool:
        return self.fitting[notation] == self.cells


@dataclass(frozen=True)
class Text:
    """A column of text as its distinct cells, so that each is examined and converted once."""

    codes: Indices  # −1 for an empty cell
    cells: pl.Series  # in order of first sight
    rows: Indices  # where each is first seen

    @classmethod
    def of(cls, column: pl.Series) -> "Text":
        """From strings, or from categories of its own, which polars numbers as its threads run."""
        column = column.alias("")
        if column.dtype == pl.String:
            column = column.cast(pl.Categorical(pl.Categories.random()))
        codes = physical_codes(column)
        first = _first_rows(codes)
        order = np.argsort(first)
        ranks = np.full(len(first) + 1, -1, np.int32)
        ranks[order] = np.arange(len(order))
        rows = first[order]
        return cls(ranks.take(codes), column.gather(rows).cast(pl.String), rows)

    def census(self, start: int = 0) -> "Census":
        """Rows are counted from `start`."""
        counts = np.bincount(self.codes + 1, minlength=len(self.cells) + 1)[1:]
        return Census(self.cells, start + self.rows, counts)


def _first_rows(codes: Indices) -> Indices:
    """Where each code from 0 up first appears. All of them do, and most often early on."""
    first, start = np.full(codes.max(initial=-1) + 2, len(codes)), 0
    while first[:-1].max(initial=0) == len(codes) > start:
        rows = np.arange(start, min(4 * start + len(first), len(codes)))
        np.minimum.at(first, codes[rows], rows)
        start += len(rows)
    return first[:-1]


@dataclass(frozen=True)
class Census:
    """Cells, each with the first row that has it and the count of rows that do."""

    text: pl.Series
    rows: Indices
    counts: Indices

    @classmethod
    def joined(cls, parts: Sequence["Census"]) -> "Census":
        return cls(
            pl.concat([part.text for part in parts]),
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.counts for part in parts]),
        )

    def filled(self, text: pl.Series) -> "Census":
        """With `text` in place of these cells, less those that are null in it."""
        if not text.null_count():
            return Census(text, self.rows, self.counts)
        kept = text.is_not_null()
        at = kept.to_numpy()
        return Census(text.filter(kept), self.rows[at], self.counts[at])


def gather(
    column: pl.Series, as_labels: bool, na_values: Collection[str], locate: Callable[[int], str]
) -> CellTypes:
    """What a column of text shows."""
    cells = len(column) - column.null_count()
    if not na_values and (plain := _plain_numbers(column, as_labels, locate, cells)):
        return plain
    return examine(Text.of(column).census(), as_labels, na_values, locate)


def examine(
    census: Census, as_labels: bool, na_values: Collection[str], locate: Callable[[int], str]
) -> CellTypes:
    """Try the notations on each cell of a census."""
    census = census.filled(notations.tidy(census.text, na_values))
    present, spellings = notations.blank_out(census.text, MISSING), frozenset[str]()
    if present.null_count():
        spellings = frozenset(census.text.filter(present.is_null()))
    census = census.filled(present)
    text, rows, counts = census.text, census.rows, census.counts
    if not len(text):
        return CellTypes(spellings=spellings)

    def first(among: pl.Series) -> Cell | None:
        at = among.arg_max()
        return Cell(text[at], locate(int(rows[at]))) if at is not None and among[at] else None

    opening, cells = Cell(text[0], locate(int(rows[0]))), int(counts.sum())
    if numbers := _plain_numbers(text, as_labels, lambda at: locate(int(rows[at])), cells):
        return replace(numbers, spellings=spellings)
    probes = _probes(text)
    only_words = not any(map(notations.MAY_BE_TYPED.match, probes.to_list()))
    fitting: Counter[Notation] = Counter()
    misfits = dict.fromkeys(_ALL, opening)

    amounts = None if as_labels or only_words else Amounts.of(text)
    units = {"": opening}
    if amounts:  # a bare zero is the same in any unit
        named = amounts.unit.zip_with(
            text.str.contains("[^0.,]"), pl.Series([None], dtype=pl.String)
        )
        found = {
            u: first(named.eq_missing(u)) for u in named.unique(maintain_order=True).drop_nulls()
        }
        units = {unit: cell for unit, cell in found.items() if cell}

    def attempt(notation: Notation) -> bool:
        tried = amounts.bare if amounts and notation in (POINT, COMMA) else text
        if only_words or not notation.read(_probes(tried)).count():
            return False
        unfit = notation.read(tried).is_null()
        fitting[notation] = int(counts[~unfit.to_numpy()].sum())
        misfit = first(unfit)
        if misfit:
            misfits[notation] = misfit
        else:
            del misfits[notation]
        return misfit is None

    typed = attempt(POINT) | attempt(COMMA)
    plain = attempt(WHOLE) if as_labels else typed
    if typed:
        fitting[notations.LIKE_NUMBERS] = cells
    elif not only_words:
        dated = probes.str.contains("[0-9]{4}").any()  # dates are slow to try, and have a year
        for notation in _OTHERS:
            is_date = notation in notations.DATES
            if not is_date or dated:
                plain |= attempt(notation) and is_date
    return CellTypes(
        cells,
        fitting,
        misfits,
        opening,
        first((amounts.bare if amounts else text).str.contains("[.,]")),
        as_labels and text.str.contains(_FRAGILE).any(),
        frozenset(() if plain else notations.same_glyphs(text)),
        spellings,
        units,
        first(amounts.bracketed) if amounts else None,
    )


def _probes(text: pl.Series) -> pl.Series:
    return text if len(text) < PROBES else text.gather_every(len(text) // PROBES + 1)


def _plain_numbers(
    column: pl.Series, as_labels: bool, locate: Callable[[int], str], cells: int
) -> CellTypes | None:
    """A short cut for the commonest columns: bare integers, or floats that soon show a point."""
    early = [(at, text) for at, text in enumerate(column.head(EARLY_CELLS).to_list()) if text]
    if not early:
        return None
    first = Cell(early[0][1], locate(early[0][0]))
    tried = early[:1] if as_labels else early
    pointed = (Cell(t, locate(at)) for at, t in tried if notations.decimal_mark(t) == ".")
    words, marked = frozenset[str](), next(pointed, None)
    if marked:
        floats = column.cast(pl.Float64, strict=False).to_numpy()
        if np.count_nonzero(np.isnan(floats)) > column.null_count():
            return None
        if (
            as_labels and floats[early[0][0]].is_integer()
        ):  # `2.0` may begin a column of whole numbers
            return None
        fitting = [POINT]
        fragile = as_labels and column.str.contains(_FRAGILE).any()
        if as_labels:
            words = frozenset(column.to_list()) - {None}
    else:
        whole = column.cast(pl.Int64, strict=False)
        if not whole.cast(pl.String).equals(column):
            return None
        fitting = [POINT, COMMA, WHOLE] if as_labels else [POINT, COMMA]
        fragile = as_labels and not -(10**15) < whole.min() <= whole.max() < 10**15  # type: ignore[operator]
    misfits = {notation: marked or first for notation in _ALL if notation not in fitting}
    counts = Counter(dict.fromkeys((*fitting, notations.LIKE_NUMBERS), cells))
    return CellTypes(cells, counts, misfits, first, marked, fragile, words, units={"": first})
