"""One job done by olskit and by its peers: check that the answers agree, then time each."""

import ctypes
import gc
import math
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

BUDGET = 0.15  # seconds of repeats for each contestant
PAUSE = 0.15  # at most, for the last contestant's BLAS threads to stop spinning
SLOW = 0.5  # seconds: a call this long is steady enough to need no repeat
FAR_BEHIND = 3  # a peer this many times slower than another is not timed again for that job


@dataclass(frozen=True)
class Timed:
    """A contestant in another process, which says how long it took and its peak memory."""

    answer: object
    seconds: float
    megabytes: float = math.nan


@dataclass(frozen=True)
class Race:
    """Contestants return numbers. A peer may return fewer than olskit: its first ones."""

    labels: tuple[str, ...]
    ours: Callable
    peers: dict[str, Callable]
    target: float | dict[str, float] = 2.0  # over the fastest peer, or over each named one
    rtol: float = 1e-6  # relative to the largest number in the answer


@dataclass(frozen=True)
class Result:
    race: Race
    ours: Timed
    peers: dict[str, Timed] = field(default_factory=dict)

    def rows(self):
        """One for each peer that has a target."""
        targets = self.race.target
        if not self.peers:
            return
        if not isinstance(targets, dict):
            targets = {min(self.peers, key=lambda name: self.peers[name].seconds): targets}
        for name, target in targets.items():
            if peer := self.peers.get(name):
                yield {
                    "labels": self.race.labels,
                    "seconds": self.ours.seconds,
                    "megabytes": self.ours.megabytes,
                    "peer": name,
                    "peer_seconds": peer.seconds,
                    "peer_megabytes": peer.megabytes,
                    "ratio": peer.seconds / self.ours.seconds,
                    "target": target,
                }


class Once:
    """A peer that several races share, and that is timed for the first of them."""

    repeats_itself = True

    def __init__(self, contestant):
        self.contestant, self.timed = contestant, None

    def __call__(self):
        self.timed = self.timed or best_of(self.contestant, first_call(self.contestant))
        return self.timed


_warm = set()  # peers whose imports and compilation are behind them, by job
_behind = set()


def run(race):
    job, _, size = race.labels
    first = first_call(race.ours)
    ours, peers = best_of(race.ours, first), {}
    for name, peer in race.peers.items():
        if (job, size, name) in _behind and len(race.peers) > 1:
            continue
        if (first := first_call(peer)).answer is not None:
            check(race, name, ours.answer, first.answer)
            steady = first.seconds > (SLOW if (job, name) in _warm else 16 * SLOW)
            peers[name] = first if steady else best_of(peer, first)
            _warm.add((job, name))
    if peers and not isinstance(race.target, dict):
        best = min(peer.seconds for peer in peers.values())
        slow = (n for n, peer in peers.items() if peer.seconds > max(FAR_BEHIND * best, SLOW))
        _behind.update((job, size, name) for name in slow if _always_there(race, peers, best))
    return Result(race, ours, peers)


def _always_there(race, peers, best):
    """Whether the winner will be there for the other interfaces too. R is not."""
    winner = next(name for name, peer in peers.items() if peer.seconds == best)
    return not getattr(race.peers[winner], "repeats_itself", False)


def _settle():
    """Wait until no other thread of this process is running."""
    deadline = time.perf_counter() + PAUSE
    while time.perf_counter() < deadline:
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def check(race, name, ours, theirs):
    theirs = np.asarray(theirs, float).ravel()
    ours = np.asarray(ours, float).ravel()[: len(theirs)]
    error = np.abs(ours - theirs).max() / np.abs(theirs).max()
    if not error <= race.rtol:
        raise AssertionError(f"{race.labels}: {name} differs by {error:.2g}\n{ours}\n{theirs}")


def first_call(contestant):
    """The answer, and on Linux how far the call raised the resident memory."""
    gc.collect()
    gc.freeze()  # or each collection would walk every peer's modules
    _settle()
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    before, began = _megabytes("VmRSS"), time.perf_counter()
    answer = contestant()
    seconds = time.perf_counter() - began
    if isinstance(answer, Timed):
        return answer
    return Timed(answer, seconds, _megabytes("VmHWM") - before)


def best_of(contestant, first):
    """The best of at least five calls, or of fewer if they take long."""
    if getattr(contestant, "repeats_itself", False):
        return first
    second = first_call(contestant)  # with imports and compilation behind it
    best, spent, calls = min(first.seconds, second.seconds), second.seconds, 1
    while spent < BUDGET or (calls < 4 and spent < SLOW):
        began = time.perf_counter()
        answer = contestant()
        seconds = answer.seconds if isinstance(answer, Timed) else time.perf_counter() - began
        best, spent, calls = min(best, seconds), spent + seconds, calls + 1
    return Timed(first.answer, best, second.megabytes)


def _megabytes(key):
    if sys.platform != "linux":
        return math.nan
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
