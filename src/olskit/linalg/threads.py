"""Our own thread pool, with BLAS held to one thread while it works."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

from olskit.linalg.arrays import Matrix
from olskit.linalg.blas import serial_blas as serial_blas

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
        self.reset()

    def reset(self) -> None:
        """Start afresh. A forked child has none of its parent's threads."""
        self.pool = ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="olskit")
        self.local = threading.local()


# Freeing one large array, never touched, teaches glibc to keep freed blocks for reuse. Otherwise it
# hands them back to the system, and a pass spends up to a third of its time in page faults.
np.empty(4_000_000)

_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.reset)


def submit(pool: ThreadPoolExecutor, function: Callable[..., R], *args: Any) -> Future[R]:
    """`pool.submit`, with BLAS held to one thread on the pool's thread too.

    Python closes every pool when the main thread ends. A thread that outlives it works alone.
    """

    def held() -> R:
        with serial_blas():
            return function(*args)

    try:
        return pool.submit(held)
    except RuntimeError:
        done: Future[R] = Future()
    done.set_result(held())
    return done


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
        others = [submit(_process.pool, work) for _ in range(lanes - 1)]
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
