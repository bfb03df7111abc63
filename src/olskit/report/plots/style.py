"""One look for every figure. It is set on each artist, so the user's rcParams are never touched."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from olskit.errors import printable

INK, MUTED, RULE, GRID = "#1c2733", "#5d6b7a", "#aab4bf", "#edf0f3"
BLUE, PALE_BLUE, ORANGE, PALE_ORANGE = "#2f6db0", "#d9e6f4", "#d9560f", "#fbe3d0"
# After Okabe and Ito, so that lines can be told apart with any kind of colour vision.
LINES = (BLUE, ORANGE, "#00916a", "#b85c94", "#c99400", "#3fa5d6", "#6b4fa1", INK)
DENSITY = LinearSegmentedColormap.from_list("density", ["#c3d7ec", "#5b91c9", "#123a66"])
PANEL = (4.6, 3.4)  # inches
SMALL, NORMAL, LARGE = 8.5, 9.5, 11.0

#: Without these, a `$` in a column's name would open a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
DASHED: dict[str, Any] = {"color": MUTED, "linewidth": 0.9, "linestyle": (0, (4, 3))}
#: A ground for text that may lie over a line.
CLEARED = {"boxstyle": "square,pad=0.1", "facecolor": "white", "alpha": 0.75, "linewidth": 0}


class Picture(Figure):
    """A Figure that a notebook shows without pyplot, which would choose a backend and keep it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def new_figure(width: float, height: float) -> Figure:
    layout = ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.08)
    figure = Picture(figsize=(width, height), dpi=110, layout=layout, facecolor="white")
    FigureCanvasAgg(figure)
    return figure


def short(text: str, most: int = 36) -> str:
    text = printable(text)
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def dress(ax: Axes) -> None:
    ax.set_facecolor("white")
    ax.set_axisbelow(True)
    ax.grid(color=GRID, linewidth=0.8, linestyle="-")
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(RULE)
    ax.tick_params(which="both", length=0, pad=4, labelsize=SMALL, labelcolor=MUTED)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(ScalarFormatter(useMathText=False, usetex=False))
        axis.get_offset_text().set(fontsize=SMALL, color=MUTED)


def caption(ax: Axes, title: str, hint: str, x: str, y: str) -> None:
    """The title, under it a line on how to read the plot, and the axes' names."""
    ax.set_title(title, loc="left", pad=19, fontsize=LARGE, weight="bold", color=INK, **LITERAL)
    note(ax, hint, (0, 1), (0, 6), xycoords="axes fraction", annotation_clip=False)
    ax.set_xlabel(x, fontsize=NORMAL, color=INK, **LITERAL)
    ax.set_ylabel(y, fontsize=NORMAL, color=INK, **LITERAL)


def note(
    ax: Axes, text: str, at: tuple[float, float], offset: tuple[float, float], **style: Any
) -> None:
    """Small text, `offset` points from a place. It takes no room in the layout."""
    style = {"fontsize": SMALL, "color": MUTED, "zorder": 6, **style}
    ax.annotate(text, at, offset, textcoords="offset points", **style, **LITERAL).set_in_layout(
        False
    )


def name_ticks(axis: Axis, at: Sequence[float], names: Sequence[str], **style: Any) -> None:
    axis.set_ticks(at, names, **style, **LITERAL)


def name_bars(ax: Axes, names: Sequence[str]) -> None:
    """A name for each row of a chart, from the top."""
    name_ticks(ax.yaxis, range(len(names)), [short(name, 22) for name in names], color=INK)
    spare = max(4 - len(names), 0) / 2 + 0.6
    ax.set_ylim(len(names) - 1 + spare, -spare)


def footnote(ax: Axes, text: str) -> None:
    note(ax, text, (1, 0), (-2, 4), xycoords="axes fraction", ha="right")


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], title: str) -> None:
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left"}
    sizes: dict[str, Any] = {"fontsize": SMALL, "title_fontsize": SMALL, "handlelength": 1.2}
    # Names are set afterwards, since a legend leaves out any that begins with an underscore.
    box = ax.legend(handles, ["-"] * len(names), title=title, frameon=False, **place, **sizes)
    for text, name in zip([box.get_title(), *box.get_texts()], [title, *names], strict=True):
        text.set(text=name, color=INK, **LITERAL)


def date_axis(ax: Axes) -> None:
    """Show x, which is in days since 1970, as dates."""
    locator = dates.AutoDateLocator(minticks=3, maxticks=7, tz="UTC")  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, "UTC", usetex=False))  # type: ignore[no-untyped-call]


def day(days: float) -> str:
    return str(np.datetime64(int(days // 1), "D"))


def reference_line(ax: Axes, height: float = 0) -> None:
    ax.axhline(height, zorder=3, **DASHED)
