"""Rewrite the tables and the chart of docs/benchmarks.md: `python -m benchmarks.page FOLDER`.

FOLDER holds what `python -m benchmarks --save FOLDER` saved. Each table replaces whatever lies
between the page's `<!-- name -->` and `<!-- end -->` marks: `headline`, `count`, and the name of
any suite that gives a table of its own. Every race goes to docs/grid.csv.
"""

import csv
import json
import re
import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.inputs import FILES
from benchmarks.tables import HEADER, cells, markdown, milliseconds, ratio

DOCS = Path(__file__).parents[1] / "docs"
HEADLINES = ("waits", "sparse", "headline", "glm", "effects", "resistant", "many")
GRID = ("grid", "untidy")
# These reach the headline table only if they miss their targets.
MINOR = re.compile(
    r"first call|nothing compiled|^\w+/pandas/200\b|condition 1e7|three faults|chained|planes"
    r"|workers/|Groups, classical|^Responses/|fit and (HAC|influence|VIF|prediction)"
    r"|^classical errors, from|^classical errors/.*/100 ×|absorbing two|^AR|^LinearRegression"
)


def write_cells(saved, path):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["Suite", *HEADER])
        for suite, rows in saved.items():
            for row in rows:
                job, interface, size, *rest = (cell.strip("*") for cell in cells(row))
                numbers = [re.sub(r"(?<=\d),(?=\d)", "", cell) for cell in rest]
                writer.writerow([suite, job, interface, size, *numbers])


def margin(row):
    return 0 if "failed" in row else row["ratio"] / row["target"]


def headlines(saved):
    """For each job, the interface, size and peer at which it does worst beside its target."""
    worst = {}
    for suite in HEADLINES:
        for row in saved.get(suite, []):
            job, _, size = row["labels"]
            if row.get("target") == 0 or (
                MINOR.search("/".join(row["labels"])) and margin(row) >= 1
            ):
                continue
            key = suite, job, size if suite == "waits" else None
            worst[key] = min(worst.get(key, row), row, key=margin)
    return list(worst.values())


def headline_table(rows):
    def line(row):
        job, _, size = row["labels"]
        if "failed" in row:
            return job, size, "", "", "**failed**", ""
        return (
            job,
            size,
            milliseconds(row["seconds"]),
            row["peer"],
            ratio(row),
            f"{row['target']:g}",
        )

    return markdown(["Job", "Size", "ms", "Peer", "Times as fast", "Target"], map(line, rows))


def count(rows):
    """A cell that failed, or was not run, is among the M and not among the N."""
    rows = [
        r for r in rows if r["labels"][1] not in (*FILES, "command") and r["labels"][2] != "100"
    ]
    ratios = [row["ratio"] for row in rows if "ratio" in row]
    twice, failed = sum(value >= 2 for value in ratios), len(rows) - len(ratios)
    return (
        f"{twice} of {len(rows)} in-memory cells at 20,000 rows or more ({twice / len(rows):.0%}) "
        f"are 2x the fastest peer; {sum(value < 1 for value in ratios)} are slower"
        + f"; {failed} failed or were not run" * bool(failed)
        + "."
    )


def chart(rows, path):
    """The rows of the headline table that have a rival."""
    raced = [row for row in rows if "ratio" in row and row["target"] >= 1]
    shown = sorted(raced, key=lambda row: row["ratio"])
    figure = Figure((9, 0.22 * len(shown) + 1), layout="constrained")
    axes = figure.subplots()
    names = [f"{row['labels'][0]}, {row['labels'][2]}" for row in shown]
    axes.barh(names, [row["ratio"] - 1 for row in shown], left=1, color="#2a6f97")
    for at, row in enumerate(shown):
        label = f" {row['ratio']:,.1f}× {row['peer']}"
        axes.text(max(row["ratio"], 1), at, label, va="center", fontsize=8)
    least, most = 0.8 * min(shown[0]["ratio"], 1), 10 * shown[-1]["ratio"]
    axes.set(xscale="log", xlim=(least, most), ylim=(-0.7, len(shown) - 0.3))
    axes.set_xlabel("Times as fast as the peer, from the slowest interface timed")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params("y", length=0, labelsize=8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main(folder):
    saved = {path.stem: json.loads(path.read_text()) for path in Path(folder).glob("*.json")}
    tables = {name: found for name, found in saved.items() if isinstance(found, str)}
    saved = {
        suite: saved[suite] for suite in HEADLINES + GRID if isinstance(saved.get(suite), list)
    }
    if jobs := headlines(saved):
        chart(jobs, DOCS / "figures/benchmarks.png")
        tables["headline"] = headline_table(jobs)
    if grid := [row for suite in GRID for row in saved.get(suite, [])]:
        write_cells(saved, DOCS / "grid.csv")
        print(tables.setdefault("count", count(grid)))
    page = DOCS / "benchmarks.md"
    text = page.read_text("utf-8")
    for name, table in tables.items():
        marked = f"<!-- {name} -->\n\n{table}\n\n<!-- end -->"
        text = re.sub(rf"<!-- {name} -->.*?<!-- end -->", marked, text, flags=re.DOTALL)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
