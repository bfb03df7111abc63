"""Tables whose log says which of their files count. Their folders also hold deleted rows."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from olskit.data.chunk import Request
from olskit.data.files.paths import reading
from olskit.data.files.scan import Scan
from olskit.data.streams.lazy import POLARS_FAULTS, LazyTable
from olskit.data.streams.streaming import Batch, Flow, Stream, StreamTable
from olskit.data.text.header import respell
from olskit.data.text.notations import blank_out
from olskit.errors import OlskitError, import_extra


def is_delta(folder: str | Path) -> bool:
    return os.path.isdir(os.path.join(os.path.expanduser(folder), "_delta_log"))


def refuse_versioned(folder: Path) -> None:
    if is_delta(folder):
        kind, mend = "a Delta", "Pass that folder alone, or a LazyFrame from polars.scan_delta"
    elif os.path.isdir(folder / "metadata") and any(folder.glob("metadata/*.metadata.json*")):
        kind, mend = "an Iceberg", "Pass a LazyFrame from polars.scan_iceberg"
    elif os.path.isdir(folder / ".hoodie"):
        kind, mend = "a Hudi", "Pass it as a Spark frame"
    else:
        return
    raise OlskitError(
        f"{folder} is {kind} table, whose loose files may hold deleted and replaced rows. {mend}."
    )


def refuse_loose_files(files: Iterable[Path]) -> None:
    """Refuse files that lie anywhere inside such a table."""
    folders = {folder.resolve() for folder in {file.parent for file in files}}
    for folder in sorted(folders.union(*(folder.parents for folder in folders))):
        refuse_versioned(folder)


class DeltaTable(StreamTable):
    """The version that was the latest when it was opened, whatever is written later."""

    is_query = True  # the log gives the files no order

    def __init__(self, options: Scan, wanted: Collection[str]) -> None:
        (path,) = options.paths
        options.refuse_sheet(path)
        deltalake = import_extra("deltalake", "delta", "Reading a Delta table")
        with reading(path, deltalake.exceptions.DeltaError, *POLARS_FAULTS):
            frame = pl.scan_delta(deltalake.DeltaTable(os.path.expanduser(path)))
            stored = frame.collect_schema().names()
        super().__init__(respell(stored, wanted))
        self._lazy = LazyTable(frame.rename(dict(zip(stored, self.names, strict=True))))
        self._na_values = options.na_values

    def stream(self, request: Request) -> Stream:
        stream = self._lazy.stream(request)

        def blanked(columns: Mapping[str, Any]) -> dict[str, pl.Series]:
            return {name: blank_out(column, self._na_values) for name, column in columns.items()}

        def batches() -> Flow[Batch]:
            for batch in stream.batches():
                yield replace(batch, values=blanked(batch.values), labels=blanked(batch.labels))

        return replace(stream, batches=batches)
