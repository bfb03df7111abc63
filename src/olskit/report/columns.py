"""The table of `olskit describe`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from olskit.data.describing import COUNTED_LEVELS, Profile
from olskit.data.memory.stray import quoted
from olskit.errors import OlskitError, counted, printable
from olskit.formula.syntax import quote
from olskit.report.text import width, wrap

SHOWN_LEVELS = 3


def columns_text(columns: Mapping[str, Profile | OlskitError], notes: Sequence[str]) -> str:
    table, rows = [("in a formula", "kind", "missing", "range")], 0
    for name, found in columns.items():
        if isinstance(found, Profile):
            cells, rows = (found.kind, f"{found.missing:,}", _range(found)), found.rows
        else:
            cells, notes = ("refused", "", "see below"), [*notes, str(found)]
        table.append((printable(quote(name)), *cells))
    names, kinds, gaps = (max(width(row[at]) for row in table) for at in range(3))
    lines = [f"{counted(rows, 'row')}, {counted(len(columns), 'column')}", ""]
    for name, kind, gap, span in table:
        padding = " " * (names - width(name))
        lines.append(f"{name}{padding}  {kind:<{kinds}}  {gap:>{gaps}}  {span}".rstrip())
    if notes:
        lines += ["", "Notes"]
        lines += [s for note in dict.fromkeys(notes) for s in wrap(printable(note), "- ", "  ")]
    return "\n".join(lines)


def _range(column: Profile) -> str:
    if not (count := len(column.levels)):
        return " to ".join(map(_value, column.ends))
    size = f"over {COUNTED_LEVELS:,} levels" if count > COUNTED_LEVELS else counted(count, "level")
    shown = ", ".join(map(quoted, column.levels[:SHOWN_LEVELS]))
    return f"{size}: {shown}{', …' * (count > SHOWN_LEVELS)}"


def _value(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    if isinstance(value, np.timedelta64):
        return f"{value / np.timedelta64(1, 's'):,.10g} s"
    return str(value).lower() if isinstance(value, np.bool_) else f"{value:z.10g}"
