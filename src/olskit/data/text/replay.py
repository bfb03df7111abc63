"""Parse text once: the first whole pass keeps its blocks, and later passes play them back."""

import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from olskit.data.streams import streaming
from olskit.data.streams.streaming import Flow
from olskit.data.text.parsing import Parsed
from olskit.linalg.arrays import Matrix

Blocks: TypeAlias = Callable[[], Flow[Parsed]]

# Blocks too many to load go to a temporary file, which the system caches while memory is spare.
# It may take this many bytes, and this share of the free disk.
SPILLED_BYTES = 2 << 30
SPILLED_SHARE = 0.1
# The count of rows is estimated from the first block. Room is made for this multiple of it, and
# grows by the second whenever that is too little.
SPARE, GROWTH = 1.1, 1.5


class Replay:
    """Call it for a pass over `flow()`, which has about `rows` rows of `width` columns.

    `check` refuses a source that has changed, as reading it again would have.
    """

    def __init__(self, flow: Blocks, rows: int, width: int, check: Callable[[], None]) -> None:
        self._flow, self._rows, self._cells, self._check = flow, rows, rows * width, check
        self._kept: Iterable[Parsed] | None = None
        self._keepable = True

    def __call__(self) -> Flow[Parsed]:
        if self._kept is not None:
            self._check()
            yield from self._kept
            return
        store = self._new_store() if self._keepable else None
        with closing(self._flow()) as blocks:
            for block in blocks:
                kept = store and store.add(block)
                if kept is None:
                    store, self._keepable = None, False
                yield kept or block
        self._kept = store

    def numbers(self) -> Matrix | None:
        """The numbers of all the blocks side by side, if a pass has left them in memory."""
        return self._kept.numbers if isinstance(self._kept, _Held) else None

    def _new_store(self) -> "_Held | _Spilled | None":
        if self._cells <= streaming.LOADED_CELLS:
            return _Held(self._rows)
        with suppress(OSError):  # there is nowhere to write
            free = shutil.disk_usage(tempfile.gettempdir()).free
            room = min(SPILLED_BYTES, int(SPILLED_SHARE * free))
            if 8 * self._cells <= room:
                return _Spilled(room)
        return None


class _Held:
    """Numbers are copied into one matrix as they arrive, while other threads go on parsing."""

    def __init__(self, rows: int) -> None:
        self._expected, self._size = rows, 0
        self._matrix = np.empty((0, 0))
        self._blocks: list[tuple[Parsed, slice]] = []

    @property
    def numbers(self) -> Matrix:
        return self._matrix[:, : self._size]

    def add(self, block: Parsed) -> Parsed | None:
        """The block as it is kept, or None once the count of rows proves far too low."""
        rows = slice(self._size, self._size + block.size)
        if rows.stop * (len(block.numbers) + len(block.text)) > 2 * streaming.LOADED_CELLS:
            return None
        if rows.stop > self._matrix.shape[1]:
            room = max(rows.stop, self._expected) * (GROWTH if self._size else SPARE)
            larger = np.empty((len(block.numbers), int(room)))
            if self._size:
                larger[:, : self._size] = self.numbers
            self._matrix = larger
        self._matrix[:, rows], self._size = block.numbers, rows.stop
        self._blocks.append((replace(block, numbers=np.empty((0, 0))), rows))
        return replace(block, numbers=self._matrix[:, rows])

    def __iter__(self) -> Iterator[Parsed]:
        return (replace(block, numbers=self._matrix[:, rows]) for block, rows in self._blocks)


class _Spilled:
    """The file has no name, so only this process can open it, and it cannot be left behind."""

    def __init__(self, room: int) -> None:
        self._file = tempfile.TemporaryFile(prefix="olskit-")  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)
        self._room, self._lock = room, threading.Lock()
        self._starts: list[int] = []

    def add(self, block: Parsed) -> Parsed | None:
        """None if there is no more room."""
        try:
            self._starts.append(self._file.tell())
            pickle.dump(block, self._file, protocol=5)
            self._file.flush()
        except OSError:
            return None
        return block if self._file.tell() <= self._room else None

    def __iter__(self) -> Iterator[Parsed]:
        for start in self._starts:
            with self._lock:  # passes on several threads share the file's position
                self._file.seek(start)
                block = pickle.load(self._file)  # only what `add` wrote
            yield block
