"""Rewrite the tables and the chart of docs/benchmarks.md: `python -m benchmarks.page FOLDER`.

FOLDER holds what `python -m benchmarks --save FOLDER` saved. Each table replaces whatever lies
between the page's `<!-- name -->` and `<!-- end -->` marks. The grid goes to docs/grid.csv.
"""

import csv
import json
import re
import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.tables import HEADER, cells, markdown

DOCS = Path(__file__).parents[1] / "docs"
HEADLINES = ("headline", "glm", "effects", "resistant", "many")


def write_cells(rows, path):
    """Every cell of the grid, for those who want more than the page's tables."""
    with path.open("w", newline="", encoding="utf-8") as file:
        plain = ([cell.strip("*") for cell in cells(row)] for row in rows)
        csv.writer(file).writerows([HEADER, *plain])


def chart(rows, path):
    """Each headline job beside the quickest peer that was timed on the same work."""
    fastest = {}
    for row in sorted(rows, key=lambda row: -row["ratio"]):
        if row["target"] and row["peer"] not in ("lin_reg", "one read of X"):
            fastest[row["labels"][0], row["labels"][2]] = row
    shown = sorted(fastest.values(), key=lambda row: row["ratio"])
    figure = Figure((8, 0.26 * len(shown) + 1), layout="constrained")
    axes = figure.subplots()
    names = [f"{row['labels'][0]}, {row['labels'][2]}" for row in shown]
    axes.barh(names, [row["ratio"] - 1 for row in shown], left=1, color="#2a6f97")
    for at, row in enumerate(shown):
        label = f" {row['ratio']:,.1f}× {row['peer']}"
        axes.text(max(row["ratio"], 1), at, label, va="center", fontsize=8)
    least, most = 0.8 * min(shown[0]["ratio"], 1), 10 * shown[-1]["ratio"]
    axes.set(xscale="log", xlim=(least, most), ylim=(-0.7, len(shown) - 0.3))
    axes.set_xlabel("Times as fast as the quickest peer timed, from the slowest interface timed")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params("y", length=0, labelsize=8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main(folder):
    saved = {path.stem: json.loads(path.read_text()) for path in Path(folder).glob("*.json")}
    if jobs := [row for suite in HEADLINES for row in saved.pop(suite, [])]:
        chart(jobs, DOCS / "figures/benchmarks.png")
        saved["headline"] = markdown(HEADER, map(cells, jobs))
    if grid := saved.pop("grid", []) + saved.pop("untidy", []):
        write_cells(grid, DOCS / "grid.csv")
    page = DOCS / "benchmarks.md"
    text = page.read_text("utf-8")
    for name, table in saved.items():
        marked = f"<!-- {name} -->\n\n{table}\n\n<!-- end -->"
        text = re.sub(rf"<!-- {name} -->.*?<!-- end -->", marked, text, flags=re.DOTALL)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
