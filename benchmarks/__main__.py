"""Time olskit beside its peers. Ratios are the peer's time over olskit's; bold ones miss.

R's packages join in if Rscript is on the PATH or in RSCRIPT.
"""

import argparse
import importlib
import json
import math
import os
import re
import sys
import time
import warnings
from pathlib import Path

USUAL = ("waits", "headline", "glm", "effects", "resistant", "many", "untidy", "grid")
# Data larger than memory has `python -m benchmarks.large`.
OTHERS = ("sparse", "accuracy", "scaling", "demanding")
# These slow BLAS or imports, for olskit and its peers alike.
HANDICAPS = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    names = f"default: {', '.join(USUAL)}; also {', '.join(OTHERS)}"
    parser.add_argument("suites", nargs="*", help=names)
    parser.add_argument("--only", default="", help='a regular expression on "job/interface/size"')
    parser.add_argument("--save", type=Path, help="a folder for results, for benchmarks.page")
    parser.add_argument("--minutes", type=float, default=math.inf, help="then start no more races")
    options = parser.parse_args()
    if HANDICAPS & set(os.environ):
        clean = {key: value for key, value in os.environ.items() if key not in HANDICAPS}
        os.execve(sys.executable, [sys.executable, "-m", "benchmarks", *sys.argv[1:]], clean)
    warnings.showwarning = lambda *_: None  # the peers turn theirs back on
    # Or the first races would depend on how much had run before. `waits` also times without it.
    importlib.import_module("olskit.linalg.compiled").PATIENCE = -1
    began = time.monotonic()

    def wanted(*labels):
        return re.search(options.only, "/".join(labels))

    for suite in options.suites or USUAL:
        print(f"\n## {suite}, at {time.monotonic() - began:.0f} s\n")
        for results in progress(suite, wanted, began + 60 * options.minutes):
            if options.save:
                options.save.mkdir(parents=True, exist_ok=True)
                (options.save / f"{suite}.json").write_text(json.dumps(results))
    print(f"\nDone in {time.monotonic() - began:.0f} s")


def progress(suite, wanted, deadline):
    """A suite's results so far, after each race. One without races gives a single table."""
    from benchmarks.race import failure, run
    from benchmarks.tables import HEADER, cells, markdown

    def add(found):
        for row in found:
            print("| " + " | ".join(cells(row)) + " |", flush=True)
        rows.extend(found)
        return rows

    rows = []
    try:
        module = importlib.import_module(f"benchmarks.{suite}")
        if not hasattr(module, "races"):
            print(table := module.table(wanted))
            yield table
            return
        print(markdown(HEADER, []))
        for race in module.races(wanted):
            late = time.monotonic() > deadline
            yield add([failure(race.labels, TimeoutError("not run"))] if late else run(race))
    except Exception as error:  # in making the inputs: the other suites can still run
        yield add([failure((f"the rest of {suite}", "", ""), error)])


if __name__ == "__main__":
    main()
