"""The flags that several commands share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, make_dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, get_args

from olskit.options import ORDER, OWN_OPTIONS, ROWS, Flag, Options

ARGUMENTS = "Arguments"
READING, OUTPUT = "Reading DATA", "Output"

Text = str | None
Texts = list[str] | None
Data = Annotated[
    str,
    Flag(
        ARGUMENTS,
        "DATA",
        "A CSV, Parquet, Excel, Stata, SPSS or SAS file, a folder, a quoted glob, or - for "
        "standard input.",
    ),
]
Formula = Annotated[
    str,
    Flag(
        ARGUMENTS,
        "FORMULA",
        "As in R: 'log(y) ~ x + g'. 'y ~ x | firm' absorbs effects, and 'y ~ x | educ ~ z' "
        "instruments educ.",
    ),
]
Json = Annotated[bool, Flag(OUTPUT, "--json", "Print JSON, and nothing else, on standard output.")]
Save = Annotated[Text, Flag(OUTPUT, "--save MODEL", "Save the model, for `olskit predict`.")]
Output = Annotated[
    Text, Flag(OUTPUT, "-o --output FILE", "CSV, TSV, Parquet or XLSX. Default: print CSV.")
]
ROW_ORDER_FLAG = Flag(ORDER, "--row-order", "In place of --time: the rows are consecutive periods.")
SCALE_HELP = "response (default), link, or original: y after log(y)."
Level = Annotated[float, Flag(OUTPUT, "--level P", "The intervals' coverage. Default 0.95.")]


def declared_flags(options: type) -> dict[str, tuple[str, Flag]]:
    """For each field of a class of options: its flag's name in Python, → its own name and flag."""
    flags = ((option.name, get_args(option.type)[1]) for option in fields(options))
    return {flag.words[0][2:].replace("-", "_"): (name, flag) for name, flag in flags}


def flag_for(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def given_flags(flags: Any) -> dict[str, Any]:
    """Those of a record that the command line has. A value of 0 counts."""
    return {k: v for k, v in vars(flags).items() if v is not None and v is not False and v != []}


def _model_flags() -> Any:
    """A record with a field for every model's flags. Models that share a flag share its help."""
    found: dict[str, tuple[Any, Flag]] = {}
    for options in (Options, *OWN_OPTIONS.values()):
        for key, (name, flag) in declared_flags(options).items():
            kind, first = found.setdefault(key, (get_args(options.__annotations__[name])[0], flag))
            if flag.text not in first.text:
                words = (" ".join(first.words), f"{first.text} {flag.text}")
                found[key] = (
                    kind,
                    Flag(first.heading, *words, *first.suggestions, *flag.suggestions),
                )
    found["row_order"] = bool, ROW_ORDER_FLAG
    found["by"] = Any, Flag(ROWS, "--by COLUMNS", "For fit: one fit for each group of these.")
    declared = [(key, Annotated[kind, flag], None) for key, (kind, flag) in found.items()]
    return make_dataclass("ModelFlags", declared, frozen=True)


if TYPE_CHECKING:
    ModelFlags: TypeAlias = Any
else:
    ModelFlags = _model_flags()


@dataclass(frozen=True)
class ScanFlags:
    """The options of `scan`."""

    encoding: Annotated[
        Text,
        Flag(READING, "--encoding NAME", "Of text. Default utf-8.", "utf-8", "cp1252", "utf-16"),
    ] = None
    separator: Annotated[
        Text,
        Flag(READING, "--separator CHAR", "Between cells, or tab. Default: as the header shows."),
    ] = None
    decimal: Annotated[
        Text, Flag(READING, "--decimal MARK", "A point or a comma. Default: as the numbers show.")
    ] = None
    sheet: Annotated[
        Text, Flag(READING, "--sheet NAME", "Of a workbook. Default: the one with the columns.")
    ] = None
    na_values: Annotated[
        Texts, Flag(READING, "--na-values CELLS", "Further cells that mean missing: '?,-999'.")
    ] = None


def items(values: Sequence[str] | None) -> list[str]:
    """The items of a flag that may be repeated, or hold a list. Brackets and backticks group."""
    pattern = r"(?:`[^`]*`|\((?:[^()]|\([^()]*\))*\)|[^,])+"
    found = (item.strip() for value in values or () for item in re.findall(pattern, value))
    return [item[1:-1] if re.fullmatch("`[^`]*`", item) else item for item in found]
