"""Time olskit beside its peers. Ratios are the peer's time over olskit's; bold ones miss.

R's packages join in if Rscript is on the PATH or in RSCRIPT.
"""

import argparse
import importlib
import json
import os
import re
import sys
import warnings
from pathlib import Path

RACES = ("headline", "glm", "effects", "resistant", "many", "grid", "untidy")
OTHERS = ("accuracy", "scaling")  # data larger than memory has `python -m benchmarks.large`
# These slow BLAS or imports, for olskit and its peers alike.
HANDICAPS = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(RACES + OTHERS)}; default: all")
    parser.add_argument("--only", default="", help='a regular expression on "job/interface/size"')
    parser.add_argument("--save", type=Path, help="a folder for results, for benchmarks.page")
    options = parser.parse_args()
    if HANDICAPS & set(os.environ):
        clean = {key: value for key, value in os.environ.items() if key not in HANDICAPS}
        os.execve(sys.executable, [sys.executable, "-m", "benchmarks", *sys.argv[1:]], clean)
    warnings.showwarning = lambda *_: None  # the peers turn theirs back on

    def wanted(*labels):
        return re.search(options.only, "/".join(labels))

    for suite in options.suites or RACES + OTHERS:
        print(f"\n## {suite}\n")
        module = importlib.import_module(f"benchmarks.{suite}")
        results = race_all(module.races(wanted)) if suite in RACES else module.table(wanted)
        if suite in OTHERS:
            print(results)
        if options.save:
            options.save.mkdir(parents=True, exist_ok=True)
            (options.save / f"{suite}.json").write_text(json.dumps(results))


def race_all(races):
    from benchmarks.race import run
    from benchmarks.tables import HEADER, cells, markdown

    print(markdown(HEADER, []))
    rows = []
    for race in races:
        for row in run(race).rows():
            print("| " + " | ".join(cells(row)) + " |", flush=True)
            rows.append(row)
    return rows


main()
