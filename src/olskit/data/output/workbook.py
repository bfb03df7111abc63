"""A table as an Excel workbook, in which text is never taken for a formula, a link or markup."""

from collections.abc import Iterable
from typing import IO, Any

import polars as pl

from olskit.errors import OlskitError, import_extra

# Excel's own limits.
SHEET_ROWS = 1_048_575  # below the header
CELL_CHARACTERS = 32_767


def write_workbook(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    xlsxwriter = import_extra("xlsxwriter", "excel", "Writing a workbook")
    kept, rows = [], 0
    for frame in frames:
        kept.append(frame)
        if (rows := rows + frame.height) > SHEET_ROWS:
            raise OlskitError(f"A sheet holds {SHEET_ROWS:,} rows at most. Write .parquet or .csv.")
    table = pl.concat(kept) if kept else pl.DataFrame()
    with xlsxwriter.Workbook(file, {"nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, _write_text)
        sheet.write_row(0, 0, table.columns)
        if table.height:
            # Excel's tables cannot have two names that differ only in case, so theirs are unseen.
            table.columns = [f"Column{at + 1}" for at in range(table.width)]
            table.fill_nan(None).write_excel(
                book,
                sheet,
                position="A2",
                include_header=False,
                autofilter=False,
                column_formats=dict.fromkeys(
                    table.select(pl.selectors.numeric()).columns, "General"
                ),
            )


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    if len(text) > CELL_CHARACTERS:
        raise OlskitError(
            f"A cell holds {CELL_CHARACTERS:,} characters at most. Write .parquet or .csv."
        )
    if text.startswith("<r>"):  # in one piece, XlsxWriter would copy it into the file as XML
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text, *style)
