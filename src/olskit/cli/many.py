"""Several fits in the terminal, and their predictions as a frame."""

from typing import Any

import polars as pl

from olskit.api.fits import Fits
from olskit.errors import printable

SIDE_BY_SIDE = 6  # more fits than this would not fit across a terminal
SHOWN_ROWS = 40


def overview(fits: Fits, level: float) -> str:
    """The fits side by side, or else the ends of their long table."""
    if len(fits) <= SIDE_BY_SIDE:
        return str(fits.summary())
    else:
        table = fits.tidy(level)
        table = table.with_columns(pl.col(pl.String).map_elements(printable, pl.String))
        with pl.Config(
            tbl_rows=SHOWN_ROWS,
            tbl_cols=-1,
            tbl_width_chars=-1,
            tbl_formatting="NOTHING",
            tbl_hide_column_data_types=True,
            tbl_hide_dataframe_shape=True,
        ):
            text = str(table.rename(printable))
        return text + "\nFor all the rows, add -o FILE." * (len(table) > SHOWN_ROWS)


def predicted_frame(fits: Fits, *arguments: Any, **options: Any) -> pl.DataFrame:
    found = fits.predict(*arguments, **options)
    if isinstance(found, pl.DataFrame):
        return found
    if hasattr(found, "columns"):  # the model was fitted to a pandas frame
        return pl.DataFrame({name: found[name].to_numpy() for name in found.columns})
    return pl.DataFrame({"fit": found})
