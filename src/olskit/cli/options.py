"""The flags that several commands share, and how a group of them becomes one argument."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

ERRORS, ORDER, PENALTY = "Standard errors", "Order of the rows", "Ridge and lasso"
ROWS, GLS, READING, OUTPUT = "Rows", "Generalised least squares", "Reading DATA", "Output"
COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "CR1", "CR2", "CR3", "HAC", "DK")
_PATHS = ("data", "model", "sigma", "save", "output", "report")


def flag(group: str, usage: str, text: str, *suggestions: str) -> Any:
    """`usage` is as help shows it: "--vcov NAME". The shell completes the suggestions."""
    words = usage.split()

    def complete(incomplete: str) -> list[str]:
        return [word for word in suggestions if word.startswith(incomplete)]

    return typer.Option(
        *(word for word in words if word.startswith("-")),
        metavar=None if words[-1].startswith("-") else words[-1],
        help=text,
        rich_help_panel=group,
        show_default=False,
        autocompletion=complete if suggestions else None,
    )


def argument(name: str, text: str) -> Any:
    return typer.Argument(metavar=name, help=text, show_default=False)


Text = str | None
Texts = list[str] | None
Data = Annotated[
    str,
    argument(
        "DATA",
        "A CSV, Parquet, Excel, Stata, SPSS or SAS file, a folder, a quoted glob, or - for "
        "standard input.",
    ),
]
Formula = Annotated[
    str,
    argument(
        "FORMULA",
        "As in R: 'log(y) ~ x + g'. 'y ~ x | firm' absorbs effects, and 'y ~ x | educ ~ z' "
        "instruments educ.",
    ),
]
Json = Annotated[bool, flag(OUTPUT, "--json", "Print JSON, and nothing else, on standard output.")]
Save = Annotated[Text, flag(OUTPUT, "--save MODEL", "Save the model, for `olskit predict`.")]
Level = Annotated[float, flag(OUTPUT, "--level P", "The intervals' coverage. Default 0.95.")]


@dataclass(frozen=True)
class Model:
    """Each is the estimators' option of the same name, but for `ridge`, `lasso` and `row_order`."""

    vcov: Annotated[
        Text,
        flag(
            ERRORS,
            "--vcov NAME",
            "classical, HC0 to HC3, CR1 to CR3, HAC or DK. Default HC3; CR1 with clusters or "
            "absorbed effects; HC1 with instruments; classical with --ar or --sigma.",
            *COVARIANCES,
        ),
    ] = None
    cluster: Annotated[
        Texts, flag(ERRORS, "--cluster COLUMNS", "One column of groups, or two: firm,year.")
    ] = None
    lags: Annotated[
        int | None, flag(ERRORS, "--lags N", "The bandwidth of HAC or DK. Default automatic.")
    ] = None
    weights: Annotated[Text, flag(ROWS, "--weights COLUMN", "Precisions: 1/variance.")] = None
    freq: Annotated[Text, flag(ROWS, "--freq COLUMN", "Counts of repeated rows.")] = None
    drop_rows: Annotated[
        Texts, flag(ROWS, "--drop-rows POSITIONS", "Leave out these rows, counted from 0.")
    ] = None
    time: Annotated[
        Text, flag(ORDER, "--time COLUMN", "Periods or dates, for lag(), diff(), HAC and --ar.")
    ] = None
    row_order: Annotated[
        bool, flag(ORDER, "--row-order", "In place of --time: the rows are consecutive periods.")
    ] = False
    unit: Annotated[Text, flag(ORDER, "--unit COLUMN", "Which series of a panel a row is in.")] = (
        None
    )
    ar: Annotated[int | None, flag(GLS, "--ar P", "Autoregressive errors of order P.")] = None
    method: Annotated[
        Text,
        flag(GLS, "--method NAME", "For --ar: ml (default), reml or prais.", "ml", "reml", "prais"),
    ] = None
    variance: Annotated[
        Text,
        flag(GLS, "--variance TERMS", "Feasible WLS, with a log variance such as 'log(income)'."),
    ] = None
    sigma: Annotated[
        Text,
        flag(
            GLS,
            "--sigma FILE",
            "The errors' known covariance: .npy, sparse .npz or .mtx, or bare numbers in .csv "
            "or .txt.",
        ),
    ] = None
    ridge: Annotated[
        Text,
        flag(
            PENALTY, "--ridge ALPHA", "A number, several to choose from, loo or gcv.", "loo", "gcv"
        ),
    ] = None
    lasso: Annotated[
        Text, flag(PENALTY, "--lasso ALPHA", "A number, several to choose from, or cv.", "cv")
    ] = None
    l1_ratio: Annotated[
        float | None, flag(PENALTY, "--l1-ratio R", "Below 1, --lasso is an elastic net.")
    ] = None
    folds: Annotated[
        Text, flag(PENALTY, "--folds N", "For --lasso: how many (default 10), or a column.")
    ] = None
    seed: Annotated[int | None, flag(PENALTY, "--seed N", "Of the folds. Default 0.")] = None
    positive: Annotated[bool, flag(PENALTY, "--positive", "For --lasso: no negative slope.")] = (
        False
    )
    no_standardize: Annotated[
        bool, flag(PENALTY, "--no-standardize", "Penalise slopes in the columns' own units.")
    ] = False
    solver: Annotated[
        Text,
        flag(
            "Numerics",
            "--solver NAME",
            "auto (default), normal, qr, or svd for the minimum-norm solution.",
            *("auto", "normal", "qr", "svd"),
        ),
    ] = None


@dataclass(frozen=True)
class Reading:
    """The options of `scan`."""

    encoding: Annotated[
        Text,
        flag(READING, "--encoding NAME", "Of text. Default utf-8.", "utf-8", "cp1252", "utf-16"),
    ] = None
    separator: Annotated[
        Text,
        flag(READING, "--separator CHAR", "Between cells, or tab. Default: as the header shows."),
    ] = None
    decimal: Annotated[
        Text, flag(READING, "--decimal MARK", "A point or a comma. Default: as the numbers show.")
    ] = None
    sheet: Annotated[
        Text, flag(READING, "--sheet NAME", "Of a workbook. Default: the one with the columns.")
    ] = None
    na_values: Annotated[
        Texts, flag(READING, "--na-values CELLS", "Further cells that mean missing: '?,-999'.")
    ] = None


def items(values: Sequence[str] | None) -> list[str]:
    """The items of a flag that may be repeated, or hold a list. Brackets and backticks group."""
    pattern = r"(?:`[^`]*`|\((?:[^()]|\([^()]*\))*\)|[^,])+"
    found = (item.strip() for value in values or () for item in re.findall(pattern, value))
    return [item[1:-1] if re.fullmatch("`[^`]*`", item) else item for item in found]


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass that a command takes, as flags of their own."""
    own = signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    flat = [
        field.replace(kind=Parameter.KEYWORD_ONLY)
        for name, parameter in own.items()
        for field in (
            signature(groups[name]).parameters.values() if name in groups else [parameter]
        )
    ]

    @wraps(command)
    def run(**given: Any) -> None:
        given |= {name: _as_utf8(value) for name, value in given.items() if name not in _PATHS}
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in group.__annotations__})
        command(**given)

    run.__signature__ = signature(command).replace(parameters=flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def _as_utf8(value: Any) -> Any:
    """Under an ASCII locale, Python leaves the other bytes of a column's name undecoded."""
    if isinstance(value, list):
        return list(map(_as_utf8, value))
    if type(value) is str:
        return value.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return value


class GroupedHelp(TyperCommand):
    """Plain help, with the flags under their headings."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [str(p.metavar) for p in self.params if _is_argument(p)] + ["[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        parameters: list[Any] = self.get_params(ctx)
        for parameter in parameters:
            if _is_argument(parameter):
                heading, record = "Arguments", (parameter.metavar, parameter.help)
            else:
                heading = getattr(parameter, "rich_help_panel", None) or "Help"
                record = parameter.get_help_record(ctx)
            sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl([(usage.ljust(22), text) for usage, text in records])


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")
