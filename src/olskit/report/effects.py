"""Effects, means and importance as a table of text."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from olskit.design.learned.levels import label_text
from olskit.errors import printable
from olskit.models.estimate import Estimate
from olskit.report.numbers import number, p_value, precise_digits
from olskit.report.plain_data import plain
from olskit.report.text import aligned, on_the_point
from olskit.results.predict.original import original_name


def table_title(estimate: Estimate, question: str, scale: str, level: float) -> str:
    response = original_name(estimate) if scale == "original" else estimate.design.response_name
    response += ", on the link's scale" * (scale == "link")
    intervals = f"with {100 * level:.4g}% intervals"
    return {
        "effects": f"Average effects on {response}, {intervals}",
        "means": f"Average predictions of {response}, {intervals}",
        "pairs": f"Differences in the average prediction of {response}, {intervals} (Tukey's)",
        "estimate": f"Functions of the coefficients, {intervals}",
        "importance": f"What the fit of {response} loses without each variable",
    }[question]


def table_text(title: str, columns: Mapping[str, Any]) -> str:
    """`columns` are as the functions of `results.effects` give them."""
    cells = [[printable(name), *_cells(name, columns)] for name in columns]
    return "\n".join([printable(title), "", *aligned(list(zip(*cells, strict=True)))])


def table_data(title: str, columns: Mapping[str, Any]) -> dict[str, Any]:
    """The same for JSON, with dates as text and None for NaN."""
    cells = (
        [label_text(v) if isinstance(v, np.datetime64) else plain(v) for v in c]
        for c in columns.values()
    )
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
    return {"title": title, "rows": rows}


def _cells(name: str, columns: Mapping[str, Any]) -> list[str]:
    values = columns[name]
    if name == "p":
        return [*map(p_value, values)]
    if name in ("estimate", "lower", "upper"):
        digits = map(precise_digits, values, columns["se"])
        return on_the_point([*map(number, values, digits)])
    if name in ("se", "r2_lost") or (name == "f" and "r2_lost" in columns):
        return on_the_point([*map(number, values)])
    return [f"{v:.8g}" if isinstance(v, float) else printable(label_text(v)) for v in values]
