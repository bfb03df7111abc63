"""One job done by olskit and by its peers: check that the answers agree, then time each."""

import ctypes
import gc
import math
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

BUDGET = 0.04  # seconds of repeats for each contestant, if five calls take less
PAUSE = 0.15  # at most, for the last contestant's BLAS threads to stop spinning
SLOW = 0.5  # seconds: a call this long is steady enough to need no repeat
# A peer is not timed again from a further interface if, without its conversions, it took this many
# times as long as olskit or another peer now takes with theirs.
BEHIND_US, BEHIND_A_PEER = 3, 1.5


@dataclass(frozen=True)
class Timed:
    """A contestant in another process returns one, to say how long it took and its peak memory."""

    answer: object
    seconds: float
    megabytes: float = math.nan
    converting: float = 0.0  # the part of the seconds spent in getting data into its own form
    carried: bool = False  # from another interface, less the converting


@dataclass(frozen=True)
class Race:
    """Contestants return numbers. A peer may return fewer than olskit: its first ones."""

    labels: tuple[str, ...]
    ours: Callable
    peers: dict[str, Callable]
    target: float | dict[str, float] = 2.0  # over the fastest peer, or over each named one
    rtol: float = 1e-6  # relative to the largest number in the answer
    #: Of each peer, the times without conversions, shared with races that do the same arithmetic.
    earlier: dict[str, dict] = field(default_factory=dict)


class Once:
    """A peer that several races share, and that is timed for the first of them."""

    repeats_itself = True

    def __init__(self, contestant):
        self.contestant, self.timed = contestant, None

    def __call__(self):
        if self.timed is None:
            first = first_call(self.contestant)
            self.timed = first if first.seconds > 8 * SLOW else best_of(self.contestant, first)
        return self.timed


class Stopwatch:
    """Adds up the time inside its outermost `with` blocks."""

    seconds, depth = 0.0, 0

    def __enter__(self):
        self.seconds -= 0 if self.depth else time.perf_counter()
        self.depth += 1

    def __exit__(self, *_):
        self.depth -= 1
        self.seconds += 0 if self.depth else time.perf_counter()


CONVERTING = Stopwatch()
_warm = defaultdict(set)  # for each job, the contestants whose imports are behind them


def run(race):
    """A row for each peer that has a target, or one that says why the race failed."""
    try:
        ours = _timed(race, "olskit", race.ours)
        return list(_rows(race, ours, _peers(race, ours)))
    except Exception as error:
        return [failure(race.labels, error)]


def failure(labels, error):
    return {"labels": labels, "failed": " ".join(f"{type(error).__name__}: {error}".split())[:200]}


def _timed(race, name, contestant):
    from numba.core.event import install_recorder

    with install_recorder("numba:compiler_lock") as compiling:
        first, warm = first_call(contestant), _warm[race.labels[0]]
    steady = not compiling.buffer and first.seconds > (SLOW if name in warm else 16 * SLOW)
    warm.add(name)
    return first if steady or first.answer is None else best_of(contestant, first)


def _peers(race, ours):
    def known(name):
        return race.earlier.get(name, {}).get("best")

    peers = {}
    for name in sorted(race.peers, key=lambda name: known(name).seconds if known(name) else 0):
        best, found = min((peer.seconds for peer in peers.values()), default=math.inf), known(name)
        if not found or found.seconds < min(BEHIND_US * ours.seconds, BEHIND_A_PEER * best):
            try:
                found = _timed(race, name, race.peers[name])
            except Exception as error:
                raise RuntimeError(f"{name} raised {error!r}") from error
            if found.answer is None:
                continue
            bare = replace(found, seconds=found.seconds - found.converting, carried=True)
            if name in race.earlier and (not known(name) or bare.seconds < known(name).seconds):
                race.earlier[name]["best"] = bare
        check(race, name, ours.answer, found.answer)
        peers[name] = found
    return peers


def _rows(race, ours, peers):
    targets = race.target
    if peers and not isinstance(targets, dict):
        targets = {min(peers, key=lambda name: peers[name].seconds): targets}
    for name, peer in peers.items():
        if name in targets:
            yield {
                "labels": race.labels,
                "seconds": ours.seconds,
                "megabytes": ours.megabytes,
                "peer": name,
                "peer_seconds": peer.seconds,
                "peer_megabytes": peer.megabytes,
                "ratio": peer.seconds / ours.seconds,
                "target": targets[name],
                "carried": peer.carried,
                "all_peers": {other: timed.seconds for other, timed in peers.items()},
            }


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
        raise AssertionError(f"{name} differs by {error:.2g}: {ours[:3]} and {theirs[:3]}")


def first_call(contestant):
    gc.collect()
    gc.freeze()  # or each collection would walk every peer's modules
    _settle()
    return _with_memory(contestant)


def _with_memory(contestant):
    """A call, and on Linux how far it raised the resident memory."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    before, timed = _megabytes("VmRSS"), _call(contestant)
    if isinstance(timed.answer, Timed):
        return timed.answer
    return replace(timed, megabytes=_megabytes("VmHWM") - before)


def _call(contestant):
    converting, began = CONVERTING.seconds, time.perf_counter()
    answer = contestant()
    return Timed(answer, time.perf_counter() - began, converting=CONVERTING.seconds - converting)


def best_of(contestant, first):
    """The best of at least five calls, or of fewer if they take long."""
    if getattr(contestant, "repeats_itself", False):
        return first
    calls = [first, _with_memory(contestant)]  # with imports and compilation behind it
    spent = calls[-1].seconds
    while spent < BUDGET or (len(calls) < 5 and spent + calls[-1].seconds < SLOW):
        timed = _call(contestant)
        calls.append(replace(timed.answer if isinstance(timed.answer, Timed) else timed, answer=0))
        spent += calls[-1].seconds
    best = min(calls, key=lambda call: call.seconds)
    return replace(best, answer=first.answer, megabytes=calls[1].megabytes)


def _megabytes(key):
    if sys.platform != "linux":
        return math.nan
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
