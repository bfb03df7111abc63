"""Several fits in the terminal, and rolling windows as frames."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from olskit.api.estimators import rolling
from olskit.api.fits import Fits
from olskit.cli.predicting import with_columns
from olskit.data.opening import open_table
from olskit.errors import OlskitError, printable
from olskit.formula.terms import mentioned

SIDE_BY_SIDE = 6  # more fits than this would not fit across a terminal
SHOWN_ROWS = 40


def overview(fits: Fits, level: float) -> str:
    """The fits side by side, or else the ends of their long table."""
    if len(fits) <= SIDE_BY_SIDE:
        return str(fits.summary())
    table = fits.tidy(level).with_columns(pl.col(pl.String).map_elements(printable, pl.String))
    with pl.Config(
        tbl_rows=SHOWN_ROWS,
        tbl_cols=-1,
        tbl_width_chars=1000,
        tbl_formatting="NOTHING",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        text = str(table.rename(printable))
    return text + "\nFor all the rows, add -o FILE." * (len(table) > SHOWN_ROWS)


def rolled_frames(
    formula: str, data: Any, window: str | None, options: dict[str, Any]
) -> Iterator[pl.DataFrame]:
    """Led by each row's unit and time."""
    if window is None:
        raise OlskitError("Give --window: a number of periods, or expanding.")
    kept = [name for name in (options["unit"], options["time"]) if isinstance(name, str)]
    table = open_table(data, [*mentioned(formula), *kept])
    frame = rolling(formula, table, window=int(window) if window.isdecimal() else window, **options)
    return with_columns([frame], table, kept)
