"""Fits hold BLAS to one thread and give its limit back, whether that is per thread or shared."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import olskit as ok
from olskit.inference.covariance import Covariance
from olskit.linalg import blas, threads
from olskit.linalg.blas import serial_blas


class Shared:
    """threadpoolctl's controller of a library with one limit for the process."""

    internal_api = "blis"
    limit = 4

    def get_num_threads(self):
        return self.limit

    def set_num_threads(self, limit):
        self.limit = limit


class PerThread:
    """MKL's: a thread's own limit comes before the process's, and 0 stands for none."""

    internal_api = "mkl"
    limit = 4

    def __init__(self):
        self.local = threading.local()

    def get_num_threads(self):
        return getattr(self.local, "limit", 0) or self.limit

    def set_num_threads(self, limit):
        previous, self.local.limit = getattr(self.local, "limit", 0), limit
        return previous


@pytest.fixture
def libraries(monkeypatch):
    """Both at once, as with conda's NumPy and a wheel of SciPy."""
    both = Shared(), PerThread()
    monkeypatch.setattr(blas._holders, "libraries", list(map(blas._Library, both)))
    return both


def limits(libraries):
    return [library.get_num_threads() for library in libraries]


@pytest.mark.parametrize("first_out", [0, 1])
def test_overlapping_holders_each_get_their_own_limit_back(libraries, first_out):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:

        def on(caller, function, *args):
            return (one, other)[caller].submit(function, *args).result()

        holds, last_out = [serial_blas(), serial_blas()], 1 - first_out
        for caller in (0, 1):
            on(caller, libraries[1].set_num_threads, 2 + caller)
            on(caller, holds[caller].__enter__)
            assert on(caller, limits, libraries) == [1, 1]
        on(first_out, holds[first_out].__exit__, None, None, None)
        assert on(first_out, limits, libraries) == [1, 2 + first_out]
        assert on(last_out, limits, libraries) == [1, 1]
        on(last_out, holds[last_out].__exit__, None, None, None)
        assert [on(caller, limits, libraries) for caller in (0, 1)] == [[4, 2], [4, 3]]


def test_the_pools_threads_are_held_too(libraries, monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    together = threading.Barrier(3, timeout=60)
    seen = threads.parallel_map(lambda _: (together.wait(), limits(libraries))[1], range(3))
    assert seen == [[1, 1]] * 3
    assert limits(libraries) == [4, 4]


def test_a_thread_that_followed_the_process_still_does(libraries):
    with serial_blas():
        pass
    libraries[1].limit = 7
    assert libraries[1].get_num_threads() == 7


def test_only_the_outermost_hold_restores_and_an_error_does_not_stop_it(libraries):
    with pytest.raises(ZeroDivisionError), serial_blas():
        with serial_blas():
            pass
        assert limits(libraries) == [1, 1]
        raise ZeroDivisionError
    assert limits(libraries) == [4, 4]


def test_a_closed_pool_leaves_the_work_to_the_caller(libraries):
    pool = ThreadPoolExecutor(1)
    pool.shutdown()
    assert threads.submit(pool, limits, libraries).result() == [1, 1]


@pytest.mark.parametrize(
    ("attribute", "method"),
    [("se", "variances"), ("p", "coefficient_reference"), ("cov", "matrix"), ("f_p", "fewest_df")],
)
def test_what_is_computed_after_the_fit_is_held_too(libraries, monkeypatch, attribute, method):
    seen, plain = [], getattr(Covariance, method)

    def watched(*arguments):
        seen.append(limits(libraries))
        return plain(*arguments)

    monkeypatch.setattr(Covariance, method, watched)
    rows = np.random.default_rng(0).normal(size=(50, 3))
    getattr(ok.ols(rows[:, 1:], rows[:, 0]), attribute)
    assert seen
    assert all(each == [1, 1] for each in seen)
