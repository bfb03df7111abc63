"""Ten times the size must cost no more than the job grew, or be refused quickly.

Each case runs in a process of its own, under a cap on memory. Times are CPU seconds. Linux only.
"""

import multiprocessing
import os
import resource
import signal
import time
import warnings

import olskit as ok
from benchmarks.dimensions import DIMENSIONS, LIMITS
from benchmarks.race import first_call
from benchmarks.tables import markdown
from olskit.linalg import compiled

MEMORY_CAP = 5 << 30  # of address space, of which libraries and threads reserve about 1 GB
CPU_CAP = 60
QUICK = 2.0  # seconds, for a refusal
ALLOWANCE = 2.0  # on the job's growth, since the larger job no longer fits in the caches
LEAST_SECONDS, LEAST_MEGABYTES = 0.02, 10  # a smaller cost is mostly noise, and counts as this
PRELOADED = [__name__, "olskit.api.estimators", "olskit.api.audit", "numba", "scipy.optimize"]


def cost(job):
    """CPU seconds, megabytes, and the refusal if there was one."""

    def timed():
        began, refusal = time.process_time(), None
        try:
            job()
        except ok.OlskitError as error:
            refusal = str(error)
        return time.process_time() - began, refusal

    call = first_call(timed)
    return call.answer[0], max(call.megabytes, 0), call.answer[1]


def dimension(name):
    case = DIMENSIONS[name]
    job = case.prepare(case.usual)
    job()  # imports and compiled loops
    seconds, megabytes, _ = cost(case.prepare(case.usual))
    more_seconds, more_megabytes, refusal = cost(case.prepare(10 * case.usual))
    if refusal:
        return refused(more_seconds, refusal)
    slower = more_seconds / max(seconds, LEAST_SECONDS)
    larger = more_megabytes / max(megabytes, LEAST_MEGABYTES)
    words = (
        f"{more_seconds:.2f} s ({more_seconds / seconds:.1f}×, job {10**case.time:,}×); "
        f"{more_megabytes:,.0f} MB ({larger:.1f}×, job {10**case.memory:,}×)"
    )
    return words, slower <= ALLOWANCE * 10**case.time and larger <= ALLOWANCE * 10**case.memory


def limit(name):
    stated, prepare = LIMITS[name]
    seconds, _, refusal = cost(prepare(10 * stated))
    return refused(seconds, refusal) if refusal else ("not refused", False)


def refused(seconds, refusal):
    reason = refusal.split(". ")[0].replace("|", r"\|")
    return f"refused in {seconds:.2f} s: {reason[:160]}", seconds <= QUICK


def capped(measure, name, pipe):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP, CPU_CAP + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    compiled.PATIENCE = -1  # or numba would be loaded in the middle of a timing
    try:
        pipe.send(measure(name))
    except Exception as error:
        pipe.send((f"{type(error).__name__}: {error}"[:200], False))


def in_child(measure, name):
    """What happened, in words, and whether that is good enough."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its threads spin while they wait, in CPU time
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    ours, theirs = context.Pipe()
    child = context.Process(target=capped, args=(measure, name, theirs))
    child.start()
    child.join()
    if child.exitcode == -signal.SIGXCPU:
        return f"over {CPU_CAP} s", False
    return ours.recv() if ours.poll() else (f"ended with code {child.exitcode}", False)


def lines(wanted):
    cases = [(dimension, name, case.usual) for name, case in DIMENSIONS.items()]
    cases += [(limit, name, stated) for name, (stated, _) in LIMITS.items()]
    for measure, name, size in cases:
        if wanted(name):
            words, met = in_child(measure, name)
            yield [name, f"{size:,}", words if met else f"**{words}**"]


def table(wanted):
    return markdown(["What grows: job", "From", "At ten times that"], lines(wanted))
