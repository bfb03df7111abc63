"""Loops that are compiled with numba once the time lost without it would have paid for that.

A loop and its stand-in do the same float operations in the same order, so that no answer depends
on which of them ran.
"""

import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from olskit.linalg.arrays import Matrix

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")

# Importing numba and loading a cached loop takes about half a second. A process that has already
# lost this many seconds to stand-ins is likely to lose that much more.
PATIENCE = 0.25

_spent = 0.0


def wanted() -> bool:
    """Whether stand-ins have lost enough time that compiled loops now run."""
    return _spent > PATIENCE


def standing_in(saving: float, stand_in: Callable[..., R], *args: Any) -> R:
    """Call a stand-in. `saving` is the share of its time that compiling would have saved."""
    global _spent
    began = time.thread_time()
    result = stand_in(*args)
    _spent += (time.thread_time() - began) * saving
    return result


def jit(**options: Any) -> Callable[[F], F]:
    """numba's `njit`, letting other threads run, and cached on disk where that is possible."""

    def compile_(loop: F) -> F:
        import numba

        try:
            return cast(F, numba.njit(loop, nogil=True, cache=True, **options))
        except RuntimeError:  # no folder can be written to
            return cast(F, numba.njit(loop, nogil=True, **options))

    return compile_


def read_only(array: Matrix) -> Matrix:
    """One type for numba, which would compile again for each kind of array."""
    view = array.view()
    view.flags.writeable = False
    return view


class Loop:
    """A plain Python loop over arrays, and the function that stands in until it is compiled.

    `saving` is the share of the stand-in's time that compiling would save.
    """

    def __init__(
        self,
        loop: Callable[..., Any],
        stand_in: Callable[..., Any] | None = None,
        saving: float = 1.0,
    ):
        self.loop, self.stand_in, self.saving = loop, stand_in or loop, saving
        self.native: Callable[..., Any] | None = None

    def __call__(self, *args: Any) -> Any:
        if wanted():
            return self.compiled()(*args)
        return standing_in(self.saving, self.stand_in, *args)

    def compiled(self) -> Callable[..., Any]:
        if self.native is None:
            native = jit()(self.loop)
            self.native = self.native or native
        return self.native

    def __reduce__(self) -> tuple[Any, ...]:
        return Loop, (self.loop, self.stand_in, self.saving)
