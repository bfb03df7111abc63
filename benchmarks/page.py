"""Rewrite the tables and the chart of docs/benchmarks.md: `python -m benchmarks.page FOLDER`.

FOLDER holds what `python -m benchmarks --save FOLDER` saved. Each table replaces whatever lies
between the page's `<!-- name -->` and `<!-- end -->` marks.
"""

import json
import re
import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.tables import HEADER, cells, markdown, ratio

DOCS = Path(__file__).parents[1] / "docs"


def distinct(rows, label):
    return list(dict.fromkeys(row["labels"][label] for row in rows))


def grid_table(rows):
    """A line for each job, with the ratio from each interface and the detail of one."""
    interfaces, lines = distinct(rows, 1), []
    for job in distinct(rows, 0):
        own = {row["labels"][1]: row for row in rows if row["labels"][0] == job}
        detail = cells(own.get("polars") or next(iter(own.values())))[3:8]
        lines.append([job, *(ratio(own[i]) if i in own else "" for i in interfaces), *detail])
    return markdown(["Job", *interfaces, *HEADER[3:8]], lines)


def grid_tables(rows):
    parts = []
    for size in distinct(rows, 2):
        own = [row for row in rows if row["labels"][2] == size]
        met = sum(row["ratio"] >= row["target"] for row in own)
        title = "Wide" if size == "wide" else f"{size} rows"
        parts += [f"### {title}", f"{met} of {len(own)} cells meet the target.", grid_table(own)]
    return "\n\n".join(parts)


def chart(rows, path):
    """Each headline job beside the quickest peer that was timed on the same work."""
    fastest = {}
    for row in sorted(rows, key=lambda row: -row["ratio"]):
        if row["peer"] not in ("lin_reg", "one read of X"):
            fastest[row["labels"][0], row["labels"][2]] = row
    shown = sorted(fastest.values(), key=lambda row: row["ratio"])
    figure = Figure((8, 0.26 * len(shown) + 1), layout="constrained")
    axes = figure.subplots()
    names = [f"{row['labels'][0]}, {row['labels'][2]}" for row in shown]
    bars = axes.barh(names, [row["ratio"] - 1 for row in shown], left=1, color="#2a6f97")
    labels = [f"{row['ratio']:,.1f}× {row['peer']}" for row in shown]
    axes.bar_label(bars, labels, padding=3, fontsize=8)
    axes.set(xscale="log", xlim=(0.8, 10 * shown[-1]["ratio"]), ylim=(-0.7, len(shown) - 0.3))
    axes.set_xlabel("Times as fast as the quickest peer timed, from the slowest interface timed")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params("y", length=0, labelsize=8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main(folder):
    saved = {path.stem: json.loads(path.read_text()) for path in Path(folder).glob("*.json")}
    if "headline" in saved:
        chart(saved["headline"], DOCS / "figures/benchmarks.png")
        saved["headline"] = markdown(HEADER, map(cells, saved["headline"]))
    if "grid" in saved:
        saved["grid"] = grid_tables(saved["grid"] + saved.pop("untidy"))
    page = DOCS / "benchmarks.md"
    text = page.read_text("utf-8")
    for name, table in saved.items():
        marked = f"<!-- {name} -->\n\n{table}\n\n<!-- end -->"
        text = re.sub(rf"<!-- {name} -->.*?<!-- end -->", marked, text, flags=re.DOTALL)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
