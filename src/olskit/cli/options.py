"""The flags that several commands share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from olskit.cli.declaring import Flag

ARGUMENTS = "Arguments"
ERRORS, ORDER, PENALTY = "Standard errors", "Order of the rows", "Ridge and lasso"
ROWS, GLS, READING, OUTPUT = "Rows", "Generalised least squares", "Reading DATA", "Output"
COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "CR1", "CR2", "CR3", "HAC", "DK")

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
Level = Annotated[float, Flag(OUTPUT, "--level P", "The intervals' coverage. Default 0.95.")]


@dataclass(frozen=True)
class Model:
    """Each is the estimators' option of the same name, but for `ridge`, `lasso` and `row_order`."""

    vcov: Annotated[
        Text,
        Flag(
            ERRORS,
            "--vcov NAME",
            "classical, HC0 to HC3, CR1 to CR3, HAC or DK. Default HC3; CR1 with clusters or "
            "absorbed effects; HC1 with instruments; classical with --ar or --sigma.",
            *COVARIANCES,
        ),
    ] = None
    cluster: Annotated[
        Texts, Flag(ERRORS, "--cluster COLUMNS", "One column of groups, or two: firm,year.")
    ] = None
    lags: Annotated[
        int | None, Flag(ERRORS, "--lags N", "The bandwidth of HAC or DK. Default automatic.")
    ] = None
    weights: Annotated[Text, Flag(ROWS, "--weights COLUMN", "Precisions: 1/variance.")] = None
    freq: Annotated[Text, Flag(ROWS, "--freq COLUMN", "Counts of repeated rows.")] = None
    drop_rows: Annotated[
        Texts, Flag(ROWS, "--drop-rows POSITIONS", "Leave out these rows, counted from 0.")
    ] = None
    time: Annotated[
        Text, Flag(ORDER, "--time COLUMN", "Periods or dates, for lag(), diff(), HAC and --ar.")
    ] = None
    row_order: Annotated[
        bool, Flag(ORDER, "--row-order", "In place of --time: the rows are consecutive periods.")
    ] = False
    unit: Annotated[Text, Flag(ORDER, "--unit COLUMN", "Which series of a panel a row is in.")] = (
        None
    )
    ar: Annotated[int | None, Flag(GLS, "--ar P", "Autoregressive errors of order P.")] = None
    method: Annotated[
        Text,
        Flag(GLS, "--method NAME", "For --ar: ml (default), reml or prais.", "ml", "reml", "prais"),
    ] = None
    variance: Annotated[
        Text,
        Flag(GLS, "--variance TERMS", "Feasible WLS, with a log variance such as 'log(income)'."),
    ] = None
    sigma: Annotated[
        Text,
        Flag(
            GLS,
            "--sigma FILE",
            "The errors' known covariance: .npy, sparse .npz or .mtx, or bare numbers in .csv "
            "or .txt.",
        ),
    ] = None
    ridge: Annotated[
        Text,
        Flag(
            PENALTY, "--ridge ALPHA", "A number, several to choose from, loo or gcv.", "loo", "gcv"
        ),
    ] = None
    lasso: Annotated[
        Text, Flag(PENALTY, "--lasso ALPHA", "A number, several to choose from, or cv.", "cv")
    ] = None
    l1_ratio: Annotated[
        float | None, Flag(PENALTY, "--l1-ratio R", "Below 1, --lasso is an elastic net.")
    ] = None
    folds: Annotated[
        Text, Flag(PENALTY, "--folds N", "For --lasso: how many (default 10), or a column.")
    ] = None
    seed: Annotated[int | None, Flag(PENALTY, "--seed N", "Of the folds. Default 0.")] = None
    positive: Annotated[bool, Flag(PENALTY, "--positive", "For --lasso: no negative slope.")] = (
        False
    )
    no_standardize: Annotated[
        bool, Flag(PENALTY, "--no-standardize", "Penalise slopes in the columns' own units.")
    ] = False
    solver: Annotated[
        Text,
        Flag(
            "Numerics",
            "--solver NAME",
            "auto (default), normal, qr, or svd for the minimum-norm solution.",
            *("auto", "normal", "qr", "svd"),
        ),
    ] = None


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
