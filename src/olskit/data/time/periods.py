"""pandas' periods as Arrow and Parquet store them: a count from 1970, and a frequency."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from olskit.errors import OlskitError

NO_PERIOD = -(2**63)  # pandas' count for a missing one
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
# NumPy's unit for each of pandas' spellings, present and past.
_UNITS = {"M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s"}
_UNITS |= {"ms": "ms", "L": "ms", "us": "us", "U": "us", "ns": "ns", "N": "ns"}


def period_starts(ordinals: NDArray[Any], freq: str) -> NDArray[Any]:
    """The first moment of each period, as datetime64. NaN is missing."""
    absent = np.isnan(ordinals) | (ordinals == NO_PERIOD)
    count = np.where(absent, 0, ordinals).astype(np.int64)
    base, _, end = re.sub(r"^\d+", "", freq).partition("-")
    if base in ("Y", "A", "Q") and end in _MONTHS:  # numbered by the year in which it ends
        count, unit = count * (3 if base == "Q" else 12) + _MONTHS.index(end) - 11, "M"
    elif base == "W" and end in _WEEKDAYS:  # week 0 ends on 28 December 1969 if that is a Sunday
        count, unit = 7 * count + (_WEEKDAYS.index(end) + 1) % 7 - 10, "D"
    elif base == "B":  # day 0 is a Thursday
        count, unit = (count + 3) // 5 * 7 + (count + 3) % 5 - 3, "D"
    elif base in _UNITS:
        unit = _UNITS[base]
    else:
        raise OlskitError(f"Periods of frequency {freq!r} cannot be read. Convert them to dates.")
    starts = count.view(f"datetime64[{unit}]").astype("datetime64[us]")
    starts[absent] = np.datetime64("NaT", "us")
    return starts
