"""Hold BLAS to one thread while a fit runs, and give the caller's setting back.

Some libraries have one limit for the process (OpenBLAS as NumPy's wheels build it), and some have
one for each thread (MKL, and OpenBLAS on OpenMP). The first kind is restored by the last thread to
leave, and the second by each thread for itself.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController


class _Library:
    def __init__(self, controller: Any) -> None:
        self.controller = controller
        self.per_thread: bool | None = None  # unknown until it is first seen above one thread
        self.count, self.limit = _switches(controller)

    def hold(self) -> int | None:
        """Go down to one thread. Gives the limit that undoes this, if anything was changed."""
        threads: int = self.count() or 1
        if threads == 1:
            return None
        if self.per_thread is None:
            self.per_thread = not self._obeys_other_threads()
        previous = self.limit(1)
        # MKL answers 0 if the thread had no limit of its own, and followed the process's.
        follows = self.per_thread and self.controller.internal_api == "mkl" and previous == 0
        return 0 if follows else threads

    def _obeys_other_threads(self) -> bool:
        """Tried rather than looked up: it depends on the build, the system and threadpoolctl."""
        other = threading.Thread(target=self.limit, args=(1,))
        with suppress(RuntimeError):  # no thread can start while Python shuts down
            other.start()
            other.join()
        return bool(self.count() == 1)


def _switches(controller: Any) -> tuple[Callable[[], Any], Callable[[int], Any]]:
    """What reads a library's limit, and what sets it.

    From 3.8, threadpoolctl lets one thread own OpenBLAS's process-wide limit and ignores the
    others. Any thread may be the last to leave, so we call OpenBLAS itself, which is also quicker.
    """
    if controller.internal_api == "openblas" and controller.threading_layer != "openmp":
        for name in controller.check_symbols:
            if (count := getattr(controller.dynlib, name, None)) is not None:
                return count, getattr(controller.dynlib, name.replace("_get_", "_set_"))
    return controller.get_num_threads, controller.set_num_threads


@cache
def _find_libraries() -> list[_Library]:
    return list(map(_Library, ThreadpoolController().select(user_api="blas").lib_controllers))


@cache
def multiplies_unpacked() -> bool:
    """Whether BLAS multiplies small operands where they lie, as OpenBLAS does with AVX-512."""
    kernels = {getattr(library.controller, "architecture", None) for library in _find_libraries()}
    return bool(kernels & {"SkylakeX", "Cooperlake", "SapphireRapids"})


def _restore(limits: dict[_Library, int]) -> None:
    while limits:
        library, threads = limits.popitem()
        library.limit(threads)


class _Holders:
    """The threads of this process that are inside `serial_blas`."""

    def __init__(self) -> None:
        self.libraries: list[_Library] | None = None
        self.shared: dict[_Library, int] = {}  # the process's limits, as they were
        self.reset()

    def reset(self) -> None:
        """Start afresh. A forked child has none of its parent's other threads."""
        _restore(self.shared)
        self.lock = threading.Lock()
        self.threads: set[int] = set()

    def enter(self, thread: int, own: dict[_Library, int]) -> None:
        with self.lock:
            if self.libraries is None:
                self.libraries = _find_libraries()
            self.threads.add(thread)
            for library in self.libraries:
                if (threads := library.hold()) is not None:
                    (own if library.per_thread else self.shared)[library] = threads

    def leave(self, thread: int, own: dict[_Library, int]) -> None:
        with self.lock:
            _restore(own)
            self.threads.discard(thread)
            if not self.threads:
                _restore(self.shared)


_holders = _Holders()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_holders.reset)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, for work on the calling thread.

    Once woken, BLAS's threads spin for a tenth of a second, and take cores from the next pass.
    """
    thread = threading.get_ident()
    if thread in _holders.threads:
        yield
        return
    own: dict[_Library, int] = {}
    try:
        _holders.enter(thread, own)
        yield
    finally:
        _holders.leave(thread, own)
