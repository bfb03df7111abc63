"""The ways in which people write numbers, dates and truth in cells.

Each notation reads a column of text, and gives null for a cell that it does not fit.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import polars as pl

from olskit.data.time import dates

# These mean "no value" except in a column of text, where `NA` may be North America. A dash is not
# among them, since accounts use it for zero.
_SPELLINGS = ("NA", "N/A", "n.a.", "#n/a", "#NA", "<NA>", "NaN", "NaT", "NULL", "None", ".", "\\N")
# A spreadsheet's errors are missing in any column, as they are in the workbook itself.
_ERRORS = (
    "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! "
    "#BUSY! #UNKNOWN! #GETTING_DATA #ERROR! #NV #WERT! #BEZUG! #ZAHL! #VALEUR! #NOM? #NOMBRE! "
    "#N/D #¡DIV/0! #¡VALOR! #¡REF! #¡NUM! #¿NOMBRE?"
)
ERRORS = _ERRORS.split()
MISSING = sorted(
    {*ERRORS, *(form for s in _SPELLINGS for form in (s, s.lower(), s.upper(), s.capitalize()))}
)

_DECIMAL = re.compile(r"[-+]?[0-9]*([.,])[0-9]+([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SPACES = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff"
_GROUPERS = " \xa0\u2009\u202f'’"
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: str(number)
    for number, month in enumerate(_MONTHS.split(), 1)
    for spelling in (month, month[:3], month[:4])
}
_Y, _M, _D = dates.YEAR, dates.MONTH, dates.DAY_OF_MONTH
_NAMED_MONTH = r"(?P<m>[a-z]{3,9})\.?"
# No notation fits a cell unless this matches its start: `north` and `region 3` can only be words.
MAY_BE_TYPED = re.compile(r"(?is)[\W\d_]|inf|nan|true|false|usd|eur|gbp|chf|kr\b|..?\$|.*[0-9]{4}")
# Up to this many cells, Python sees that there is nothing to mend sooner than polars runs a query.
FEW_CELLS = 1000


@dataclass(frozen=True, eq=False)
class Notation:
    kind: str  # completes "Column `x` is … except for"
    read: Callable[[pl.Series], pl.Series]


def decimal_mark(cell: str) -> str | None:
    """The mark in a number such as 12.5, if it cannot be one that sets off thousands."""
    number = _DECIMAL.fullmatch(cell.strip())
    return number[1] if number and not _THOUSANDS.fullmatch(number[0]) else None


def tidy(cells: pl.Series, na_values: Collection[str]) -> pl.Series:
    """Cells without outer spaces, and null where they are blank or the user calls them missing."""
    if len(cells) > FEW_CELLS or any(c and c != c.strip(_SPACES) for c in cells.to_list()):
        cells = cells.str.strip_chars(_SPACES)
    return blank_out(cells, ["", *na_values])


def same_glyphs(text: pl.Series) -> pl.Series:
    """One spelling for labels that look identical: accents, no-break spaces and line ends."""
    if len(text) <= FEW_CELLS:
        joined = "".join(filter(None, text.to_list()))
        if joined.isascii() and "\r" not in joined:
            return text
    return text.str.normalize("NFC").str.replace_many(["\xa0", "\r\n"], [" ", "\n"])


def blank_out(column: pl.Series, spellings: Collection[str]) -> pl.Series:
    """Null in place of these spellings, or of the numbers that they stand for."""
    if not spellings:
        return column
    few_words = len(column) <= FEW_CELLS and column.dtype == pl.String
    if few_words and set(spellings).isdisjoint(column.to_list()):
        return column
    listed = pl.Series(list(spellings), dtype=pl.String)
    name, column = column.name, column.alias("")  # polars takes a name like `^a$` for a pattern
    if column.dtype.is_numeric():
        exact = column.dtype if column.dtype.is_float() else pl.Float64
        found = column.cast(exact).is_in(listed.cast(exact, strict=False).drop_nulls().implode())
    elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
        found = column.cast(pl.String).is_in(listed.implode())
    else:
        return column.alias(name)
    return (_only_where(~found, column) if found.any() else column).alias(name)


def _only_where(keep: pl.Series, column: pl.Series) -> pl.Series:
    return column.zip_with(keep, pl.Series([None], dtype=column.dtype))


def _number(cells: pl.Series, mark: str, grouper: str) -> pl.Series:
    def plain(text: pl.Series) -> pl.Series:
        if mark == ",":  # exchanged, so that a point does not pass for a decimal mark
            text = text.str.replace_many([",", "."], [".", ","])
        return text.cast(pl.Float64, strict=False)

    numbers = plain(cells)
    if numbers.null_count() == cells.null_count():
        return numbers
    cells = cells.str.replace("−", "-", literal=True)
    between = f"[{grouper}{_GROUPERS}]"
    lakhs = "|[0-9]?(,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    grouped = f"^[-+]?[1-9]([0-9]{{0,2}}({between}[0-9]{{3}})+{lakhs})([{mark}][0-9]*)?$"
    bare = cells.str.replace_all(between, "")
    return plain(bare.zip_with(cells.str.contains(grouped), cells))


def _whole(cells: pl.Series) -> pl.Series:
    """Integers that can be written back as they came, apart from a trailing `.0`."""
    digits = cells.str.replace(r"\.0+$", "")
    numbers = digits.cast(pl.Int64, strict=False)
    return _only_where(numbers.cast(pl.String) == digits, numbers)


def _truth(cells: pl.Series) -> pl.Series:
    words = cells.str.to_lowercase()
    return _only_where(words.is_in(["true", "false"]), words == "true")


def _moment(cells: pl.Series, date: str) -> pl.Series:
    """A date, perhaps with a time, as a Struct of its instant and its offset from UTC."""
    parts = cells.str.to_lowercase().str.extract_groups(f"^{date}{dates.CLOCK}$").struct.unnest()
    month = pl.col("m").replace(_MONTH_NUMBERS).cast(pl.Float64, strict=False).fill_null(0)
    numbers = parts.with_columns(month, pl.col("half", "utc", "sign").replace(dates.WORDS))
    instants, offsets = dates.from_fields({c.name: c.to_numpy() for c in numbers.cast(pl.Float64)})
    both = pl.DataFrame({dates.INSTANT: instants, dates.OFFSET: offsets})
    return both.select(
        pl.when(pl.col(dates.INSTANT).is_not_null()).then(pl.struct("*"))
    ).to_series()


def _matching(cells: pl.Series, pattern: str) -> pl.Series:
    return _only_where(cells.str.contains(pattern), cells)


def _dates(pattern: str) -> Notation:
    return Notation("dates", partial(_moment, date=pattern))


POINT = Notation("numeric", partial(_number, mark=".", grouper=","))
COMMA = Notation("numeric", partial(_number, mark=",", grouper="."))
WHOLE = Notation("numeric", _whole)
TRUTH = Notation("true or false", _truth)
DAY_FIRST = _dates(f"{_D}[-/.]{_M}[-/.]{_Y}")
MONTH_FIRST = _dates(f"{_M}[-/]{_D}[-/]{_Y}")
DATES = (
    _dates(f"{_Y}[-/.]{_M}[-/.]{_D}"),
    DAY_FIRST,
    MONTH_FIRST,
    _dates(f"{_D}[- ]?{_NAMED_MONTH}[- ]?{_Y}"),
    _dates(f"{_NAMED_MONTH} {_D},? {_Y}"),
    _dates(f"{_Y}-(?P<m>[0-9]{{2}})"),
)

# What is plainly meant as a number or a date, and so must not quietly become a factor.
_DIGITS = r"\d[\d.,'’\s]*"
_UNITS = r"[%‰\p{Sc}]|°[CF]?|[kmcµ]?[gmlLs][²³23]?|km/h|mph|lbs?|ft|h|min|kWh?|USD|EUR|GBP"
_AMOUNT = (
    rf"^[-+−(]?((\p{{Sc}}|USD|EUR|GBP)\s?-?)?{_DIGITS}({_UNITS})?\)?$|^-?\d+[.,]\d+\s?\p{{L}}+$"
)
LIKE_NUMBERS = Notation("numbers", partial(_matching, pattern=_AMOUNT))
LIKE_DATES = Notation(
    "dates", partial(_matching, pattern=r"^\d{1,4}[-/.](\d{1,2}|[A-Za-z]{3})[-/.]\d{2,4}($|[ T])")
)
