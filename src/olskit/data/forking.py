"""Refuse work that would hang: polars waits for ever on threads that a fork left behind."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from olskit.errors import OlskitError

# polars starts its pools on first use, and only the names of their threads show that it has.
_POOL_THREADS = ("polars-0", "async-executor", "tokio-")


@dataclass
class _Pools:
    started: bool = False
    lost: bool = False

    def before_fork(self) -> None:
        if self.started or "polars" not in sys.modules:
            return
        with suppress(OSError):
            for thread in Path("/proc/self/task").iterdir():
                with suppress(OSError):  # it has just ended
                    self.started |= (thread / "comm").read_text("latin-1").startswith(_POOL_THREADS)

    def in_child(self) -> None:
        self.lost = self.started


_pools = _Pools()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pools.before_fork, after_in_child=_pools.in_child)


def check_polars_can_run(what: str) -> None:
    if _pools.lost:
        raise OlskitError(
            f"{what} cannot be read in this process: it was forked from one in which polars had "
            "run, and polars would hang. Start workers with "
            'multiprocessing.get_context("spawn"), or read the data first and pass the frame.'
        )
