"""Decide from the evidence how a column of text is read, or refuse it as ambiguous."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import polars as pl

from olskit.data.memory.stray import as_factor, mostly, quoted, refuse_stray
from olskit.data.text import notations
from olskit.data.text.amounts import Amounts, is_english, is_money
from olskit.data.text.cell_types import Cell, CellTypes
from olskit.data.text.header import fold
from olskit.data.text.notations import (
    COMMA,
    DAY_FIRST,
    ERRORS,
    MISSING,
    MONTH_FIRST,
    POINT,
    WHOLE,
    Notation,
)
from olskit.data.text.units import amounts_note
from olskit.errors import OlskitError, listing


@dataclass(frozen=True)
class Marks:
    """Which decimal marks a file may use, and which settles a column of `1.234` or `1,234`."""

    allowed: tuple[Notation, ...] = (POINT, COMMA)
    usual: Notation | None = POINT

    @classmethod
    def of(cls, decimal: str | None, separator: str, rows: Iterable[Sequence[str]]) -> "Marks":
        if decimal:
            notation = POINT if decimal == "." else COMMA
            return cls((notation,), notation)
        commas = False
        for cell in chain.from_iterable(rows):
            cell = cell.strip("$€£%() \xa0")
            if "." in cell and notations.decimal_mark(cell):
                return cls()
            commas = commas or ("," in cell and bool(notations.decimal_mark(cell)))
        if commas:
            return cls(usual=COMMA)
        # Spreadsheets separate by semicolons just where a comma is the decimal mark.
        return cls(usual=None) if separator == ";" else cls()

    def settle(self, cell: str) -> Notation | None:
        """How to read a cell such as `1,234` or `$1.234`, where its column does not show."""
        decimal = POINT if "." in cell else COMMA
        if not is_money(cell):
            return decimal if decimal is self.usual else None
        if is_english(cell):
            return POINT if self.usual is POINT or (decimal is COMMA and not self.usual) else None
        return COMMA if self.usual is COMMA else None


@dataclass(frozen=True)
class Reading:
    """How the cells of one column become its values or its labels."""

    notation: Notation | None  # None is text
    na_values: tuple[str, ...]
    keeps_spellings: bool = False  # `NA` is a label like any other
    amounts: bool = False  # cells may have a currency, a per cent sign or brackets

    @property
    def is_numeric(self) -> bool:
        return self.notation in (POINT, COMMA)

    def __call__(self, column: pl.Series) -> pl.Series | None:
        """The typed column, or None if a cell does not fit."""
        if self.notation is POINT or self.notation is WHOLE:
            numbers = column.cast(pl.Float64 if self.notation is POINT else pl.Int64, strict=False)
            if numbers.null_count() == column.null_count() or (
                self._present(column.filter(numbers.is_null())).count() == 0
            ):
                return notations.blank_out(numbers, self.na_values)
        if self.notation is None:
            return notations.same_glyphs(self._present(column))
        cells = self._present(column)
        if self.amounts and (amounts := Amounts.of(cells)):
            typed = amounts.scaled(self.notation.read(amounts.bare))
        else:
            typed = self.notation.read(cells)
        if typed.null_count() > cells.null_count():
            return None
        return notations.blank_out(typed, self.na_values)

    def _present(self, column: pl.Series) -> pl.Series:
        spellings = ERRORS if self.keeps_spellings else MISSING
        return notations.tidy(column, [*self.na_values, *spellings])


@dataclass(frozen=True)
class TypeInference:
    """Chooses readings. What it decides that the user should know goes to `note`."""

    marks: Marks
    na_values: tuple[str, ...]
    note: Callable[[str], None]

    def values(self, name: str, evidence: CellTypes) -> Reading:
        """For a column that the formula names bare, whose type decides the model."""
        notation = self._fitting(name, evidence)
        if notation in (POINT, COMMA) and evidence.amount:
            return self._amounts(name, evidence, Reading(notation, self.na_values, amounts=True))
        if notation is not None:
            return Reading(notation, self.na_values)
        self._refuse_near_misses(name, evidence)
        if twins := _twins(name, evidence):
            raise OlskitError(
                f"{twins} Spell them alike, or write {as_factor(name)} if they are different."
            )
        return self._text(name, evidence)

    def labels(self, name: str, evidence: CellTypes) -> Reading:
        """For a factor or a group ID: numbers or dates if that loses nothing, else text."""
        if not evidence.cells:
            return self._text(name, evidence)
        if evidence.fits(WHOLE):
            return Reading(WHOLE, self.na_values)
        try:
            notation = self._fitting(name, evidence)
        except OlskitError:  # labels need no meaning: ambiguous ones stay as they are written
            return Reading(None, self.na_values)
        if notation is None:
            if twins := _twins(name, evidence):
                self.note(f"{twins} They are kept apart.")
            return self._text(name, evidence)
        if notation in (POINT, COMMA):
            if evidence.fragile:
                return Reading(None, self.na_values)
            words = pl.Series(list(evidence.words), dtype=pl.String)
            words = words.filter(WHOLE.read(words).is_null())
            if notation.read(words).n_unique() < len(words):
                self.note(
                    f"Column `{name}` writes one number in two ways, as in 1.1 and 1.10. They are "
                    "kept apart."
                )
                return Reading(None, self.na_values)
        return Reading(notation, self.na_values)

    def is_settled(self, evidence: CellTypes) -> bool:
        """Whether these cells are numbers, and later ones can only agree or be faults."""
        if evidence.amount:
            return False
        fitting = [notation for notation in self.marks.allowed if evidence.fits(notation)]
        if not evidence.cells or len(fitting) != 2:
            return bool(evidence.cells and fitting)
        return self.marks.usual is POINT and "," not in (evidence.marked or Cell("", "")).text

    def _fitting(self, name: str, evidence: CellTypes) -> Notation | None:
        candidates = (*self.marks.allowed, notations.TRUTH, *notations.DATES)
        fitting = [notation for notation in candidates if evidence.fits(notation)]
        if not fitting:
            return None
        notation = fitting[0]
        if POINT in fitting and COMMA in fitting and (cell := evidence.marked):
            settled = self.marks.settle(cell.text)
            if settled is None:
                raise OlskitError(
                    f"Column `{name}` is ambiguous: in {quoted(cell.text)} ({cell.where}) the mark "
                    "may set off decimals or thousands. Say which mark is the decimal one, with "
                    "scan(path, decimal='.') or decimal=',' (--decimal)."
                )
            notation = settled
        if DAY_FIRST in fitting and MONTH_FIRST in fitting and (cell := evidence.first):
            raise OlskitError(
                f"Column `{name}` is ambiguous: dates such as {quoted(cell.text)} ({cell.where}) "
                "may have the day or the month first. Write them as 2024-01-31."
            )
        if notation is COMMA and len(self.marks.allowed) > 1 and self.marks.usual is not COMMA:
            self.note(f"The commas in column `{name}` were read as decimal marks.")
        return notation

    def _amounts(self, name: str, evidence: CellTypes, reading: Reading) -> Reading:
        """A currency may be left off some cells, as accounts do, but 15 beside 12% is unclear."""
        units = {u: cell for u, cell in evidence.units.items() if u or "%" in evidence.units}
        if len(units) > 1:
            kinds = (
                f"{unit or 'bare numbers'} ({quoted(cell.text)} in {cell.where})"
                for unit, cell in units.items()
            )
            raise OlskitError(
                f"Column `{name}` mixes {listing(kinds, 3)}. Convert them to one unit, or write "
                f"{as_factor(name)} if the column holds labels."
            )
        shown = [cell.text for cell in (*units.values(), evidence.bracketed) if cell]
        numbers = reading(pl.Series(shown))
        assert numbers is not None
        examples = {
            f"{quoted(cell)} is {'missing' if number is None else format(number, '.15g')}": None
            for cell, number in zip(shown, numbers, strict=True)
        }
        self.note(amounts_note(name, examples))
        return reading

    def _refuse_near_misses(self, name: str, evidence: CellTypes) -> None:
        candidates = (*self.marks.allowed, notations.TRUTH, *notations.DATES)
        nearest = max(candidates, key=evidence.fitting.__getitem__)
        cell, fitting = evidence.misfits[nearest], evidence.fitting[nearest]
        refuse_stray(name, nearest.kind, fitting, evidence.cells, cell.text, cell.where)
        for likeness, like, mend in (
            (notations.LIKE_DATES, DAY_FIRST, "Write them as 2024-01-31"),
            (notations.LIKE_NUMBERS, candidates[0], "Leave out units and keep to one decimal mark"),
        ):
            if mostly(evidence.fitting[likeness], evidence.cells):
                cell = evidence.misfits[like]
                raise OlskitError(
                    f"Column `{name}` seems to hold {likeness.kind}, but {quoted(cell.text)} in "
                    f"{cell.where} cannot be read as one for certain. {mend}, or write "
                    f"{as_factor(name)} if the column holds labels."
                )

    def _text(self, name: str, evidence: CellTypes) -> Reading:
        if spellings := sorted(evidence.spellings.difference(ERRORS)):
            self.note(
                f"In the text column `{name}`, {listing(map(repr, spellings))} "
                f"{'is a level' if len(spellings) == 1 else 'are levels'}, not missing. To drop "
                f"those rows, use scan(path, na_values={spellings})."
            )
        return Reading(None, self.na_values, keeps_spellings=True)


def _twins(name: str, evidence: CellTypes) -> str | None:
    """A sentence about two labels that are probably one, typed twice."""
    seen: dict[str, str] = {}
    for word in sorted(evidence.words):
        twin = seen.setdefault(" ".join(fold(word).rstrip(".").split()), word)
        if twin != word:
            what = "letter case" if twin.casefold() == word.casefold() else "how they are typed"
            return (
                f"Column `{name}` has the labels {quoted(twin)} and {quoted(word)}, which differ "
                f"only in {what}."
            )
    return None
