"""Contestants in other processes: commands, and R."""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.race import Timed

OLSKIT = str(Path(sys.executable).with_name("olskit"))
RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
REFERENCE = Path(os.environ.get("OLSKIT_REFERENCE_DATA", Path(__file__).parents[2] / "shared/data"))
# A child counts its parent's memory at the fork as its own, so a small process starts each one.
_LAUNCH = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1000, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def process(arguments, read=lambda answer: answer):
    """A whole process that prints JSON."""
    launch = [sys.executable, "-S", "-c", _LAUNCH, *map(str, arguments)]
    done = subprocess.run(launch, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, megabytes = map(float, done.stderr.split()[-2:])
    return Timed(read(json.loads(done.stdout)), seconds, megabytes)


@dataclass
class R:
    """R code on a data frame `d` that is already in memory. Its best time of a few calls."""

    columns: dict
    code: str
    setup: str = ""
    repeats_itself = True
    timed = None

    def __call__(self):
        if RSCRIPT is None:
            return Timed(None, math.nan)
        self.timed = self.timed or self._run()
        return self.timed

    def _run(self):
        with tempfile.TemporaryDirectory() as folder:
            for name, values in self.columns.items():
                whole = values.dtype.kind == "i"
                values.astype(np.int32 if whole else float).tofile(f"{folder}/{name}.{'di'[whole]}")
            request = {"folder": folder, "setup": self.setup, "code": self.code}
            print(json.dumps(request), file=_session().stdin, flush=True)
            line = _session().stdout.readline()
        if not line:
            _session.cache_clear()
        reply = json.loads(line) if line else {"error": ["R stopped"]}
        if "error" in reply:
            raise RuntimeError(reply["error"][0])
        time.sleep(0.05)  # for its threads to stop spinning
        return Timed(reply["answer"], reply["seconds"][0])


@cache
def _session():
    """One R for the whole run, since starting it costs more than most jobs. It ends with us."""
    command = [RSCRIPT, Path(__file__).with_name("time.R")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
