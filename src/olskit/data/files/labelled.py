"""Stata, SPSS and SAS files, whose numbers may carry value labels."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import polars as pl

from olskit.data.chunk import Coded, Counted, Request
from olskit.data.files.paths import DataFile, reading
from olskit.data.files.scan import Scan
from olskit.data.memory.stray import as_factor
from olskit.data.streams.streaming import Batch, Flow, Stream, StreamTable
from olskit.data.text.header import respell
from olskit.data.text.notations import blank_out, tidy
from olskit.data.time.zones import DAY, SECOND
from olskit.errors import OlskitError, import_extra

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}

# A number is a date or a duration by its display format alone. Stata's %tw, %tm, %tq, %th, %ty and
# %tb count whole periods, and stay the numbers that they are there.
_SAS_DATETIMES = (
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)|(E|B|IS)8601(D[NTXZ]|LX)"
    r"|NLDATM[A-Z]*|[A-Z]{3}DFDT"
)
_SAS_DATES = (
    r"DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|JULDAY|JULIAN|PDJUL[GI]"
    r"|MON(NAME|TH|YY)|QTRR?|WEEK(DATE|DATX|DAY|[UVW])|WORDDAT[EX]|YEAR|YYMON|YYWEEK[UVW]"
    r"|(E|B|IS)8601DA|NLDATE[A-Z]*|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|MINGUO|NENGO|HE?B?DATE"
)
_SAS_DURATIONS = r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(E|B|IS)8601(T[MXZ]|LZ)|NLTIM(E|AP)"
# For each program: the formats, the microseconds in one unit, and the date of 0 (None: a duration).
_STATA = ((r"%-?t?d.*", DAY, "1960"), (r"%-?tc.*", SECOND // 1000, "1960"))
_SAS = tuple(
    (rf"({names})[\d.]*", unit, origin)
    for names, unit, origin in (
        (_SAS_DATETIMES, SECOND, "1960"),
        (_SAS_DATES, DAY, "1960"),
        (_SAS_DURATIONS, SECOND, None),
    )
)
_SPSS = (
    (r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*", SECOND, "1582-10-14"),
    (r"[DM]?TIME[\d.]*", SECOND, None),
)
_TIME_FORMATS = {".dta": _STATA, ".sas7bdat": _SAS, ".xpt": _SAS}
# The formats that were dates to a model of format 1.
_DATES_IN_FORMAT_1 = re.compile(
    r"%(t?d|t[cC]|tdD_m_Y|tdCCYY-NN-DD)|(WEEKDAT[EX]|(MMDDYY|DDMMYY|YYMMDD)[BCDNPS]?|[AEJS]?DATE"
    r"|DATETIME|DATEAMPM|MDYAMPM|YMDHMS|(E|B|IS)8601D[AT]|B8601DN)[\d.]*"
)
# Stata's %tC counts the leap seconds, one just before each of these months.
_LEAPS = (
    "1972-07 1973-01 1974-01 1975-01 1976-01 1977-01 1978-01 1979-01 1980-01 1981-07 1982-07 "
    "1983-07 1985-07 1988-01 1990-01 1991-01 1992-07 1993-07 1994-07 1996-01 1997-07 1999-01 "
    "2006-01 2009-01 2012-07 2015-07 2017-01"
)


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
        self._formats = metadata.original_variable_types

    def stream(self, request: Request) -> Stream:
        frame = self._load(usecols=[self._stored[n] for n in request.names or self.names[:1]])[0]
        columns = {name: self._cleaned(frame[self._stored[name]]) for name in request.names}
        columns = {name: self._timed(name, column) for name, column in columns.items()}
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
            frame, metadata = reader(
                file.path, output_format="polars", disable_datetime_conversion=True, **choices
            )
        return frame, metadata

    def _cleaned(self, column: pl.Series) -> pl.Series:
        if column.dtype == pl.String:  # these programs write missing text as ""
            return tidy(column, self._options.na_values)
        column = column.fill_nan(None) if column.dtype.is_float() else column
        return blank_out(column, self._options.na_values)

    def _timed(self, name: str, column: pl.Series) -> Any:
        """Dates or durations, if the display format says so. Otherwise the column as it is."""
        shown = self._formats.get(self._stored[name]) or ""
        formats = _TIME_FORMATS.get(self._file.path.suffix.lower(), _SPSS)
        found = next((f for f in formats if re.fullmatch(f[0], shown, re.IGNORECASE)), None)
        if found is None or not column.dtype.is_numeric():
            return column
        _, unit, origin = found
        counts = column.cast(pl.Float64).to_numpy()
        if (np.abs(counts) >= 2**62 / unit).any():
            raise OlskitError(
                f"Column `{name}` has the format {shown}, but {np.nanmax(np.abs(counts)):g} is too "
                "large for that. Correct the format."
            )
        part, whole = np.modf(np.nan_to_num(counts))
        elapsed = whole.astype(np.int64) * unit + np.rint(part * unit).astype(np.int64)
        times: Any = np.where(np.isnan(counts), np.iinfo(np.int64).min, elapsed).view("m8[us]")
        times = times if origin is None else np.datetime64(origin, "us") + times
        if shown.lstrip("%-").startswith("tC"):
            leaps, second = np.array(_LEAPS.split(), "M8[us]"), np.timedelta64(1, "s")
            counted = leaps + second * np.arange(1, len(leaps) + 1)
            times -= second * np.searchsorted(counted, times, "right")
        if not _DATES_IN_FORMAT_1.fullmatch(shown):
            times = times.view(Counted)
            times.origin = np.datetime64(origin, "us") if origin else np.timedelta64(0, "us")
            times.unit = np.timedelta64(unit, "us")
        return times

    def _levels(self, name: str, column: Any) -> dict[Any, str]:
        """Code → label in the order of the codes, if each code has a label of its own."""
        labels = self._value_labels.get(self._stored[name])
        if not labels or isinstance(column, np.ndarray):
            return {}
        levels = {code: labels.get(code) for code in column.drop_nulls().unique().sort()}
        return levels if len(set(levels.values()) - {None}) == len(levels) else {}

    def _labelled(self, name: str, column: pl.Series) -> pl.Series | Coded:
        levels = self._levels(name, column)
        if not levels:
            return column
        places = column.replace_strict(list(levels), range(len(levels)), return_dtype=pl.Int32)
        labels = np.array(list(levels.values()), object)
        stored = np.array(list(levels), object if column.dtype == pl.String else None)
        return Coded(places.fill_null(-1).to_numpy(), labels, declared=True, stored=stored)
