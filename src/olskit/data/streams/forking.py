"""Refuse work that would hang: polars waits for ever on threads that a fork left behind."""

import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from olskit.errors import OlskitError

# polars starts its pools on first use, and only the names of their threads show that it has.
_POOL_THREADS = ("polars-0", "async-executor", "tokio-")
# A new thread names itself when it first runs, which on a busy machine takes a while.
NAMING_SECONDS = 2.0
_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among the flags in Linux's /proc/self/stat


def _pool_is_here() -> bool:
    with suppress(OSError):
        for thread in Path("/proc/self/task").iterdir():
            with suppress(OSError):  # it has just ended
                if (thread / "comm").read_text("latin-1").startswith(_POOL_THREADS):
                    return True
    return False


def _is_a_fork() -> bool:
    try:
        after_name = Path("/proc/self/stat").read_bytes().rpartition(b")")[2]
    except OSError:
        return False
    return bool(int(after_name.split()[6]) & _FORKED_WITHOUT_EXEC)


def _pool_starts() -> bool:
    """Asking for its size starts the pool, unless polars believes that it is running."""
    import polars as pl

    pl.thread_pool_size()
    deadline = time.monotonic() + NAMING_SECONDS
    while not (here := _pool_is_here()) and time.monotonic() < deadline:
        time.sleep(0.002)
    return here


@dataclass
class _Pools:
    #: None if polars was here before us, so that a fork may have passed unseen.
    lost: bool | None
    started: bool = False

    def before_fork(self) -> None:
        self.started = self.started or ("polars" in sys.modules and _pool_is_here())

    def in_child(self) -> None:
        self.lost = self.started or self.lost

    def are_lost(self) -> bool:
        if self.lost is None:
            self.lost = _is_a_fork() and not _pool_starts()
        return self.lost


_pools = _Pools(lost=None if "polars" in sys.modules else False)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pools.before_fork, after_in_child=_pools.in_child)


def check_polars_can_run(what: str) -> None:
    if _pools.are_lost():
        raise OlskitError(
            f"{what} cannot be read in this process: it was forked from one in which polars had "
            "run, and polars would hang. Start workers with "
            'multiprocessing.get_context("spawn"), or read the data first and pass the frame.'
        )
