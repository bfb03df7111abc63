"""The command's report gives commands, and its sentences are those of `olskit effects`."""

import html
import re
from pathlib import Path

import polars as pl


def test_the_reports_mends_are_commands_that_run(olskit, panel):
    panel.with_columns(y=pl.col("y") + 4 * pl.col("x") ** 2).write_csv("bent.csv")
    olskit("audit bent.csv 'y ~ x + z' --report out.html")
    page = Path("out.html").read_text(encoding="utf-8")
    mends = [html.unescape(code) for code in re.findall("<pre><code>(.*?)</code>", page)]
    assert mends and all(code.startswith("olskit fit bent.csv ") for code in mends)
    olskit(mends[0].removeprefix("olskit "))

    printed = olskit("effects bent.csv 'y ~ x + z'").stdout
    said = [" ".join(text.split()) for text in re.findall(r"^- (.*(?:\n  .*)*)", printed, re.M)]
    shown = html.unescape(re.sub("</?code>", "`", page))
    assert len(said) == 2 and all(sentence in shown for sentence in said)
    assert "goes with" not in olskit("effects bent.csv 'y ~ x + z' --at z=1").stdout
