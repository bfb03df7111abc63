"""Threads, forked workers and read-only installs give the answers that a plain run gives."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import olskit as ok
from olskit.data.opening import Streamed

N = 60_000  # enough that a fit uses its own threads
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 4))
Y = X.sum(axis=1) + RNG.normal(size=N)
COLUMNS = {"y": Y, "a": X[:, 0], "b": X[:, 1], "z": X[:, 1] + X[:, 2], "id": np.arange(N) % 300}
COLUMNS |= {"g": RNG.choice(list("pqrstuvwx"), N), "h": [None, *"km" * (N // 2)][:N]}
PANDAS, POLARS = pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS)
FORMULA = "y ~ a + b + g + h"

IN_MEMORY = {
    "arrays": lambda: ok.ols(X, Y),
    "dict": lambda: ok.ols(FORMULA, COLUMNS, cluster="id"),
    "pandas": lambda: ok.ols(FORMULA, PANDAS),
    "objects": lambda: ok.ols(
        FORMULA, PANDAS.astype({"g": object, "h": "category", "a": "Float64"})
    ),
    "arrow": lambda: ok.ols(FORMULA, pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow")),
    "polars": lambda: ok.ols(FORMULA, POLARS),
    "absorbed": lambda: ok.iv("y ~ a | id + g | b ~ z", PANDAS),
    "lasso": lambda: ok.lasso(X, Y),
    "ar": lambda: ok.gls(X[:500], Y[:500], ar=1, time=ok.ROW_ORDER),
}
JOBS = IN_MEMORY | {"stream": lambda: ok.ols(FORMULA, Streamed(POLARS.lazy(), 20_000))}

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="forks, as only Linux does safely")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def blas_threads():
    return {entry["num_threads"] for entry in threadpool_info() if entry["user_api"] == "blas"}


def answer(job):
    fit = JOBS[job]()
    return np.asarray(fit.coef).tobytes(), np.asarray(fit.se).tobytes(), len(fit.tidy()), str(fit)


def in_fork(function, items):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return pool.map_async(function, items).get(timeout=120)


@pytest.fixture(scope="module")
def expected():
    return {job: answer(job) for job in JOBS}


@pytest.fixture
def three_blas_threads():
    with threadpool_limits(3, "blas"):
        yield


def test_eight_threads_get_the_same_bits_and_leave_blas_alone(expected, three_blas_threads):
    jobs = list(JOBS) * 2
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answer, jobs)) == [expected[job] for job in jobs]
    assert blas_threads() == {3}


def test_threads_can_share_one_streamed_fit(tmp_path, monkeypatch):
    monkeypatch.setattr("olskit.data.streams.streaming.LOADED_CELLS", 1000)
    monkeypatch.setattr("olskit.data.text.records.BLOCK_BYTES", 1 << 18)
    POLARS[:10_000].write_csv(tmp_path / "t.csv")
    fit = ok.ols(FORMULA, tmp_path / "t.csv")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: fit.residuals.tobytes(), range(8))) == {
            fit.residuals.tobytes()
        }


def test_a_refused_fit_leaves_blas_alone(three_blas_threads):
    with pytest.raises(ok.OlskitError):
        ok.ols("y ~ log(a)", PANDAS)
    assert blas_threads() == {3}


class Paused(dict):
    """Data that calls `pause` in the middle of a fit."""

    def __init__(self, pause):
        super().__init__(COLUMNS)
        self.pause = pause

    def items(self):
        self.pause()
        return super().items()


@contextmanager
def fit_under_way():
    inside, done = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(ok.ols, "y ~ a", Paused(lambda: (inside.set(), done.wait())))
        try:
            assert inside.wait(60)
            yield
        finally:
            done.set()
    assert fit.result().nobs == N


def test_the_last_fit_to_end_restores_blas_whichever_began_first(three_blas_threads):
    with ExitStack() as later:
        ok.ols("y ~ a", Paused(lambda: later.enter_context(fit_under_way())))
        assert blas_threads() == {1}
    assert blas_threads() == {3}


def test_the_callers_other_threads_can_still_limit_blas():
    def limited():
        with threadpool_limits(3, "blas"):
            return blas_threads()

    ok.ols(X, Y)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {3}


def answer_and_threads(job):
    return answer(job), blas_threads()


@needs_fork
def test_forked_workers_get_the_same_bits_and_leave_blas_alone(expected, three_blas_threads):
    assert in_fork(answer_and_threads, IN_MEMORY) == [(expected[job], {3}) for job in IN_MEMORY]


@needs_fork
def test_a_fork_during_another_threads_fit_is_not_left_waiting(expected, three_blas_threads):
    with fit_under_way():
        assert in_fork(answer_and_threads, ["arrays"]) == [(expected["arrays"], {3})]


def coefficients(data):
    return ok.ols("y ~ a", data).coef.to_dict()


@needs_fork
def test_a_long_polars_frame_with_nulls_is_read_in_a_fork():
    a = np.where(np.arange(30_000) % 7, np.sin(np.arange(30_000)), np.nan)
    columns = {"y": np.cos(np.arange(30_000)) + np.nan_to_num(a), "a": a}
    frame = pl.DataFrame(columns, nan_to_null=True).sort("y")
    assert in_fork(coefficients, [frame]) == [pytest.approx(coefficients(columns))]


@needs_fork
def test_a_file_is_refused_where_polars_would_hang(tmp_path):
    POLARS[:50].write_csv(tmp_path / "t.csv")
    coefficients(tmp_path / "t.csv")
    with pytest.raises(ok.OlskitError, match=r"forked.*spawn"):
        in_fork(coefficients, [tmp_path / "t.csv"])


def run(script, *arguments, **options):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


READ_IN_WORKERS = """
import multiprocessing, sys, polars, olskit as ok
def slope(path):
    return ok.ols("y ~ a", path).coef["a"]
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(slope, sys.argv[1:]).get(120))
"""


@needs_fork
def test_forked_workers_read_files_if_their_parent_has_not_run_polars(tmp_path):
    POLARS[:50].write_csv(tmp_path / "t.csv")
    assert float(run(READ_IN_WORKERS, tmp_path / "t.csv")) == coefficients(tmp_path / "t.csv")["a"]


COMPILE_AND_FIT = """
import sys, numpy as np, olskit as ok
from olskit.linalg import compiled
compiled.PATIENCE = -1
x, y = np.load(sys.argv[1]).T
fit = ok.ols(x, y, cluster=np.arange(len(y)) % 300, vcov="CR1")
print(ok.__file__, "numba" in sys.modules, fit.se[1])
"""


def test_a_read_only_install_compiles_its_loops_without_a_cache(tmp_path):
    package = tmp_path / "site" / "olskit"
    shutil.copytree(Path(ok.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not bind root, but nobody can make a folder where a file stands.
    for blocked in (*(module.parent for module in package.rglob("__init__.py")), tmp_path):
        (blocked / "__pycache__").touch()
    home = str(tmp_path / "__pycache__")
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment |= {"PYTHONPATH": str(package.parent), "HOME": home, "XDG_CACHE_HOME": home}
    np.save(tmp_path / "rows.npy", np.column_stack([X[:, 0], Y]))
    before = set(tmp_path.rglob("*"))
    where, compiled, se = run(COMPILE_AND_FIT, "rows.npy", env=environment, cwd=tmp_path).split()
    assert (Path(where).parent, compiled) == (package, "True")
    assert float(se) == ok.ols(X[:, 0], Y, cluster=COLUMNS["id"], vcov="CR1").se[1]
    assert set(tmp_path.rglob("*")) == before


IMPORT_AFTER_FORK = """
import os, signal, sys, polars as pl
path = sys.argv[1]
{parent}
if os.fork() or ({twice} and os.fork()):
    os._exit(bool(os.wait()[1]))
signal.alarm(60)
import olskit as ok
from olskit.data.streams import forking
forking.NAMING_SECONDS = {patience}
try:
    print(ok.ols("y ~ a", {data}).nobs, flush=True)
except ok.OlskitError as error:
    print(error, flush=True)
os._exit(0)
"""


@needs_fork
@pytest.mark.parametrize(
    ("parent", "data", "twice", "outcome"),
    [
        ("pl.read_csv(path)", "path", True, "forked"),
        ("pl.scan_csv(path).sum().collect()", "pl.scan_csv(path)", False, "forked"),
        ("frame = pl.read_csv(path)", "frame", False, "50"),
        ("", "path", False, "50"),
    ],
    ids=["grandchild", "query", "frame", "idle parent"],
)
def test_a_worker_that_imports_olskit_after_its_fork_never_hangs(
    tmp_path, parent, data, twice, outcome
):
    POLARS[:50].write_csv(tmp_path / "t.csv")
    patience = 0.05 if outcome == "forked" else 30
    script = IMPORT_AFTER_FORK.format(parent=parent, data=data, twice=twice, patience=patience)
    assert outcome in run(script, tmp_path / "t.csv").split()


AFTER_THE_MAIN_THREAD = """
import atexit, sys, threading, numpy as np, polars as pl, olskit as ok
from olskit.data.opening import Streamed
frame = pl.read_parquet(sys.argv[1])
def fit():
    for data in frame, Streamed(frame.lazy(), 20_000), sys.argv[2]:
        print(ok.ols("y ~ a + b | id", data, cluster="id").se["a"])
ok.ols
threading.Thread(target=lambda: (threading.main_thread().join(), fit())).start()
atexit.register(fit)
"""


def test_fits_still_run_once_the_main_thread_has_ended(tmp_path):
    POLARS.write_parquet(tmp_path / "t.parquet")
    for part in range(3):
        POLARS[part::3].write_csv(tmp_path / f"{part}.csv")
    found = run(AFTER_THE_MAIN_THREAD, tmp_path / "t.parquet", tmp_path / "*.csv").split()
    expected = ok.ols("y ~ a + b | id", POLARS, cluster="id").se["a"]
    assert list(map(float, found)) == pytest.approx([expected] * 6, rel=1e-10)
