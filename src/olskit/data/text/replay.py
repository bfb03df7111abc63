"""Parse text once: the first whole pass keeps its blocks, and later passes play them back."""

import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from typing import TypeAlias

from olskit.data.streams import streaming
from olskit.data.streams.streaming import Flow
from olskit.data.text.parsing import Parsed

Blocks: TypeAlias = Callable[[], Flow[Parsed]]

# Blocks too many to load go to a temporary file, which the system caches while memory is spare.
# It may take this many bytes, and this share of the free disk.
SPILLED_BYTES = 2 << 30
SPILLED_SHARE = 0.1


class Replay:
    """Call it for a pass over `flow()`, which has about `cells` cells.

    `check` refuses a source that has changed, as reading it again would have.
    """

    def __init__(self, flow: Blocks, cells: int, check: Callable[[], None]) -> None:
        self._flow, self._cells, self._check = flow, cells, check
        self._kept: Iterable[Parsed] | None = None
        self._keepable = True

    def __call__(self) -> Flow[Parsed]:
        if self._kept is not None:
            self._check()
            yield from self._kept
            return
        store: _Held | _Spilled | None = None
        if self._keepable and self._cells <= streaming.LOADED_CELLS:
            store = _Held()
        elif self._keepable:
            with suppress(OSError):  # there is nowhere to write
                free = shutil.disk_usage(tempfile.gettempdir()).free
                room = min(SPILLED_BYTES, int(SPILLED_SHARE * free))
                store = _Spilled(room) if 8 * self._cells <= room else None
        with closing(self._flow()) as items:
            for item in items:
                if store is not None and not store.add(item):
                    store, self._keepable = None, False
                yield item
        self._kept = store


class _Held(list[Parsed]):
    cells = 0

    def add(self, item: Parsed) -> bool:
        """False once the count of cells proves to have been far too low."""
        self.append(item)
        self.cells += item.cells
        return self.cells <= 2 * streaming.LOADED_CELLS


class _Spilled:
    """The file has no name, so only this process can open it, and it cannot be left behind."""

    def __init__(self, room: int) -> None:
        self._file = tempfile.TemporaryFile(prefix="olskit-")  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)
        self._room, self._lock = room, threading.Lock()
        self._starts: list[int] = []

    def add(self, item: Parsed) -> bool:
        """False if there is no more room."""
        try:
            self._starts.append(self._file.tell())
            pickle.dump(item, self._file, protocol=5)
            self._file.flush()
        except OSError:
            return False
        return self._file.tell() <= self._room

    def __iter__(self) -> Iterator[Parsed]:
        for start in self._starts:
            with self._lock:  # passes on several threads share the file's position
                self._file.seek(start)
                item = pickle.load(self._file)  # only what `add` wrote
            yield item
