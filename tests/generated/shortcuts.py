"""Switches that force each short cut on or off. Only this file knows olskit's private names."""

from contextlib import contextmanager

import pytest

from olskit.data.memory import tables as memory
from olskit.data.opening import Streamed
from olskit.design import building
from olskit.design.design import Design
from olskit.linalg import compiled, threads

NEVER = 10**9


def streamed(data, rows):
    """Files or a LazyFrame, read in chunks of this many rows however small they are."""
    return Streamed(data, rows)


def _trusted_blocks(patch, on):
    """Off, every block is searched for missing values, even when a pass has found none."""
    block = Design.block
    if not on:
        patch.setattr(Design, "block", lambda *a, **k: block(*a, **k | {"trusting": False}))


def _sparse_parts(patch, on):
    """On, a factor stays as codes. Off, it becomes dense dummies."""
    for name in ("DENSE_LEVELS", "SMALL_LEVELS"):
        patch.setattr(building, name, 0 if on else NEVER)


def _threads(patch, on):
    for module in (threads, memory):
        patch.setattr(module, "thread_count", lambda: 3 if on else 1)
    for name in ("THREADED_CELLS", "THREADED_ROWS"):
        patch.setattr(memory, name, 1 if on else NEVER)


def _compiled_loops(patch, on):
    patch.setattr(compiled, "PATIENCE", -1 if on else NEVER)


SHORTCUTS = {
    "trusted blocks": _trusted_blocks,
    "sparse parts": _sparse_parts,
    "threads": _threads,
    "compiled loops": _compiled_loops,
}


@contextmanager
def only(names):
    """These short cuts are taken wherever they can be, and the others never."""
    with pytest.MonkeyPatch.context() as patch:
        for name, switch in SHORTCUTS.items():
            switch(patch, name in names)
        yield


@contextmanager
def watching():
    """Gives a set, which gains the name of each short cut that is seen to be taken."""
    taken, block, native, submit = set(), Design.block, compiled.Loop.compiled, threads.submit

    def watched_block(*args, **options):
        made, dropped = block(*args, **options)
        signs = {"trusted blocks": options.get("trusting"), "sparse parts": made.parts}
        taken.update(name for name, seen in signs.items() if seen)
        return made, dropped

    def watched_submit(*args):
        taken.add("threads")
        return submit(*args)

    def watched_loop(loop):
        taken.add("compiled loops")
        return native(loop)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Design, "block", watched_block)
        patch.setattr(compiled.Loop, "compiled", watched_loop)
        patch.setattr(threads, "submit", watched_submit)
        yield taken
