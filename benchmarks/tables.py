"""Results as Markdown."""

import math


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def ratio(row):
    """In bold if it misses its target."""
    value = row["ratio"]
    text = f"{value:,.0f}" if value >= 20 else f"{value:.1f}" if value >= 3 else f"{value:.2f}"
    return f"**{text}**" if value < row["target"] else text


def milliseconds(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds > 0.1 else f"{seconds * 1e3:.3g}"


def cells(row):
    if "failed" in row:
        return [*row["labels"], *[""] * 5, "**failed**", "", row["failed"].replace("|", "/")]

    def megabytes(value):
        return "" if math.isnan(value) else f"{max(value, 0):,.0f}"

    return [
        *row["labels"],
        milliseconds(row["seconds"]),
        megabytes(row["megabytes"]),
        row["peer"],
        milliseconds(row["peer_seconds"]),
        megabytes(row["peer_megabytes"]),
        ratio(row),
        f"{row['target']:g}" if row["target"] else "",
        "peer's time without reading or converting" * row["carried"],
    ]


_OURS, _THEIRS = ("ms", "MB"), ("Peer", "Peer ms", "Peer MB")
HEADER = ["Job", "From", "Size", *_OURS, *_THEIRS, "Ratio", "Target", "Note"]
