"""Stata, SPSS and SAS files, whose numbers may carry value labels."""

from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from olskit.data.chunk import Request
from olskit.data.files import Scan
from olskit.data.header import respell
from olskit.data.notations import blank_out, tidy
from olskit.data.paths import DataFile, reading
from olskit.data.stray import as_factor
from olskit.data.streaming import Batch, Flow, Stream, StreamTable
from olskit.errors import OlskitError, import_extra

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


class LabelledTable(StreamTable):
    """A labelled variable is its numbers, as in Stata. As a factor, it is its labels."""

    def __init__(self, files: Sequence[DataFile], options: Scan, wanted: Collection[str]) -> None:
        if len(files) > 1:
            raise OlskitError(
                "Stata, SPSS and SAS files are read one at a time, since each has its own value "
                "labels. Append them first."
            )
        self._file, self._options = files[0], options
        metadata = self._load(metadataonly=True)[1]
        super().__init__(respell(metadata.column_names, wanted))
        self._stored = dict(zip(self.names, metadata.column_names, strict=True))
        self._value_labels = metadata.variable_value_labels

    def stream(self, request: Request) -> Stream:
        frame = self._load(usecols=[self._stored[n] for n in request.names or self.names[:1]])[0]
        columns = {name: self._cleaned(frame[self._stored[name]]) for name in request.names}
        for name in request.values:
            if name not in request.labels and self._levels(name, columns[name]):
                self.note(
                    f"Column `{name}` has value labels, and was used as numbers. For a factor, "
                    f"write {as_factor(name)}."
                )
        whole = Batch(
            {name: columns[name] for name in request.values},
            {name: self._labelled(name, columns[name]) for name in request.labels},
            frame.height,
        )

        def batches() -> Flow[Batch]:
            yield whole

        return Stream(batches, frame.height)

    def _load(self, **choices: Any) -> tuple[pl.DataFrame, Any]:
        pyreadstat = import_extra("pyreadstat", "stats-files", "Reading Stata, SPSS or SAS files")
        file = self._file
        file.check_unchanged()
        if self._options.encoding and file.path.suffix.lower() != ".por":
            choices["encoding"] = self._options.encoding
        faults = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, ValueError)
        with reading(file.name, *faults):
            reader = getattr(pyreadstat, READERS[file.path.suffix.lower()])
            frame, metadata = reader(file.path, output_format="polars", **choices)
        return frame, metadata

    def _cleaned(self, column: pl.Series) -> pl.Series:
        if column.dtype == pl.String:  # these programs write missing text as ""
            return tidy(column, self._options.na_values)
        column = column.fill_nan(None) if column.dtype.is_float() else column
        return blank_out(column, self._options.na_values)

    def _levels(self, name: str, column: pl.Series) -> dict[Any, str]:
        """Code → label in the order of the codes, if each code has a label of its own."""
        labels = self._value_labels.get(self._stored[name])
        if not labels:
            return {}
        levels = {code: labels.get(code) for code in column.drop_nulls().unique().sort()}
        return levels if len(set(levels.values()) - {None}) == len(levels) else {}

    def _labelled(self, name: str, column: pl.Series) -> pl.Series:
        levels = self._levels(name, column)
        if not levels:
            return column
        return column.replace_strict(levels, return_dtype=pl.Enum(list(levels.values())))
