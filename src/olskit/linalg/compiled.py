"""Loops that are compiled with numba once the time lost without it would have paid for that.

A loop and its stand-in do the same float operations in the same order, so that no answer depends
on which of them ran.
"""

import time
from collections.abc import Callable
from typing import Any

# Importing numba and loading a cached loop takes about half a second. A process that has already
# lost this many seconds to stand-ins is likely to lose that much more.
PATIENCE = 0.25

_spent = 0.0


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
        global _spent
        if _spent > PATIENCE:
            return self.compiled()(*args)
        began = time.thread_time()
        result = self.stand_in(*args)
        _spent += (time.thread_time() - began) * self.saving
        return result

    def compiled(self) -> Callable[..., Any]:
        if self.native is None:
            import numba

            try:
                native = numba.njit(self.loop, nogil=True, cache=True)
            except RuntimeError:  # no folder can be written to
                native = numba.njit(self.loop, nogil=True)
            self.native = self.native or native
        return self.native

    def __reduce__(self) -> tuple[Any, ...]:
        return Loop, (self.loop, self.stand_in, self.saving)
