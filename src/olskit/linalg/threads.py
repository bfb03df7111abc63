"""Our own thread pool, with BLAS held to one thread while it works."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

from olskit.linalg.arrays import Matrix

T = TypeVar("T")
R = TypeVar("R")

# Passes are bound by memory and by the interpreter lock well before this many.
MOST_THREADS = 8


def thread_count() -> int:
    """How many threads a pass uses."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_THREADS)


class _Process:
    """What all threads of one process share."""

    def __init__(self) -> None:
        self.libraries: list[Any] | None = None
        self.restore: list[tuple[Any, int]] = []
        self.reset()

    def reset(self) -> None:
        """Start afresh. A forked child has none of its parent's threads."""
        self.release_blas()
        self.lock = threading.Lock()
        self.holders = 0
        self.pool = ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="olskit")
        self.local = threading.local()

    def hold_blas(self) -> None:
        if self.libraries is None:
            found = ThreadpoolController().select(user_api="blas").lib_controllers
            # The public setter for OpenBLAS obeys only the first thread that calls it, whereas
            # the last fit to end, on whatever thread, must be able to restore the count.
            self.libraries = [
                (blas.get_num_threads, getattr(blas, "_real_set_num_threads", blas.set_num_threads))
                for blas in found
            ]
        self.restore = [(assign, count()) for count, assign in self.libraries]
        for assign, _ in self.restore:
            assign(1)

    def release_blas(self) -> None:
        for assign, threads in self.restore:
            assign(threads)
        self.restore = []


# Freeing one large array, never touched, teaches glibc to keep freed blocks for reuse. Otherwise it
# hands them back to the system, and a pass spends up to a third of its time in page faults.
np.empty(4_000_000)

_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.reset)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The last holder to leave restores the caller's setting.

    Once woken, BLAS's threads spin for a tenth of a second, and take cores from the next pass.
    """
    with _process.lock:
        if _process.holders == 0:
            _process.hold_blas()
        _process.holders += 1
    try:
        yield
    finally:
        with _process.lock:
            _process.holders -= 1
            if _process.holders == 0:
                _process.release_blas()


def parallel_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`[function(item) for item in items]` on several threads, the caller's among them.

    Of several errors, that of the earliest item is raised, as in a plain loop.
    """
    lanes = min(thread_count(), len(items)) if len(items) > 1 else 1
    if lanes < 2 or getattr(_process.local, "busy", False):
        return [function(item) for item in items]
    results: dict[int, R] = {}
    errors: dict[int, BaseException] = {}
    turns = iter(range(len(items)))

    def work() -> None:
        _process.local.busy = True
        try:
            for turn in turns:
                if errors:
                    break
                try:
                    results[turn] = function(items[turn])
                except BaseException as error:
                    errors[turn] = error
        finally:
            _process.local.busy = False

    with serial_blas():
        others = [_process.pool.submit(work) for _ in range(lanes - 1)]
        work()
        wait([other for other in others if not other.cancel()])
    if errors:
        raise errors[min(errors)]
    return [results[turn] for turn in range(len(items))]


def parallel_times(left: Matrix, right: Matrix) -> Matrix:
    """left @ right, with a run of its rows for each thread."""
    result, step = np.empty((len(left), right.shape[1])), -(-len(left) // thread_count())
    runs = [slice(at, at + step) for at in range(0, len(left), step)]
    parallel_map(lambda run: np.matmul(left[run], right, out=result[run]), runs)
    return result
