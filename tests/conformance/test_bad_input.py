"""Faults in large data, met through a fit."""

import os
import re
import signal
import subprocess
import sys
import threading

import numpy as np
import polars as pl
import pytest

import olskit as ok
from olskit.data.opening import Streamed
from olskit.data.text import records
from tests.conformance.answers import assert_agree
from tests.conformance.panel import PANEL, hold

MODEL = "y ~ x + kind"


@pytest.fixture(params=["loaded", "streamed"])
def opened(request, monkeypatch):
    monkeypatch.setattr(records, "FIRST_BLOCK_BYTES", 2000)
    monkeypatch.setattr(records, "BLOCK_BYTES", 9000)
    return str if request.param == "loaded" else lambda path: Streamed(str(path), 25)


def save(frame, path):
    getattr(frame, f"write_{path.suffix[1:]}")(path)
    return path


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_that_lacks_a_column_is_named(tmp_path, opened, suffix):
    save(PANEL, tmp_path / f"a.{suffix}")
    save(PANEL.drop("x"), tmp_path / f"b.{suffix}")
    with pytest.raises(ok.OlskitError, match=rf"b\.{suffix}.*no column `x`"):
        ok.ols(MODEL, opened(tmp_path))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_files_whose_types_disagree_are_named(tmp_path, opened, suffix):
    save(PANEL, tmp_path / f"a.{suffix}")
    save(PANEL[:50].with_columns(x="firm"), tmp_path / f"b.{suffix}")
    with pytest.raises(ok.OlskitError, match=rf"`x`.*b\.{suffix}"):
        ok.ols(MODEL, opened(tmp_path))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_files_may_differ_in_column_order_and_width_of_number(tmp_path, opened, suffix):
    save(PANEL[:50], tmp_path / f"a.{suffix}")
    save(PANEL[50:].select("kind", pl.col("count").cast(float), "y"), tmp_path / f"b.{suffix}")
    formula = "y ~ count + kind"
    assert_agree(ok.ols(formula, opened(tmp_path)), ok.ols(formula, PANEL))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_truncated_file_is_named(tmp_path, opened, suffix):
    path = save(PANEL, tmp_path / f"t.{suffix}")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ok.OlskitError, match=rf"t\.{suffix}.*cut short"):
        ok.ols(MODEL, opened(path))


@pytest.mark.parametrize(("cell", "said"), [("1.2.3", "'1.2.3'"), ("inf", "inf")])
def test_a_late_bad_cell_is_located_in_its_own_file(tmp_path, opened, cell, said):
    save(PANEL, tmp_path / "a.csv")
    late = save(PANEL.with_columns(PANEL["x"].cast(str).scatter(170, cell)), tmp_path / "b.csv")
    with pytest.raises(ok.OlskitError, match=re.escape(f"{said} in row 171 of {late}")):
        ok.ols(MODEL, opened(tmp_path))


@pytest.mark.parametrize(
    ("backend", "where"),
    [
        ("parquet_glob-25", r"row 111 of \S+t12\.parquet"),
        ("parquet_glob", r"row 111 of \S+t12\.parquet"),
        ("lazy-13", "row 171"),
        ("dask", "row 111 of partition 4"),
        ("spark", r"row \d+ of partition 1"),
    ],
)
def test_a_late_infinity_is_located(request, backend, where):
    frame = PANEL.with_columns(PANEL["x"].clone().scatter(170, np.inf))
    with pytest.raises(ok.OlskitError, match=f"`x` is inf in {where}"):
        ok.ols("y ~ x", hold(frame, backend, request))


@pytest.mark.parametrize("backend", ["csv-7", "parquet_glob-25", "lazy-13", "dask"])
def test_partitions_that_are_all_empty_are_refused(request, backend):
    with pytest.raises(ok.OlskitError, match="no rows"):
        ok.ols(MODEL, hold(PANEL.clear(), backend, request))


@pytest.mark.parametrize("backend", ["csv-7", "csv_glob", "parquet_glob-25", "lazy-13", "dask"])
def test_early_partitions_may_have_no_usable_row(request, backend):
    late = pl.int_range(pl.len()) > 70
    frame = PANEL.with_columns(pl.when(late).then(pl.col("stamp", "kind")))
    formula = "y ~ stamp + kind"
    assert_agree(ok.ols(formula, hold(frame, backend, request)), ok.ols(formula, frame))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_that_changes_between_passes_is_refused(tmp_path, suffix):
    path = save(PANEL, tmp_path / f"t.{suffix}")
    fit = ok.ols(MODEL, Streamed(path, 25), vcov="classical")
    save(PANEL.with_columns(y="d"), path)
    with pytest.raises(ok.OlskitError, match="has changed"):
        fit.with_vcov("HC3")


def test_a_lazy_frame_whose_values_change_between_passes_is_refused():
    rng = np.random.default_rng(0)
    noisy = pl.col("y").map_batches(lambda y: y + rng.normal(size=len(y)), pl.Float64)
    with pytest.raises(ok.OlskitError, match="changed between passes"):
        ok.ols(MODEL, Streamed(PANEL.lazy().with_columns(noisy), 25))


def test_a_dask_frame_whose_values_change_between_passes_is_refused(panel_in):
    def noisy(rows):
        return rows.assign(y=rows.y + np.random.default_rng().normal(size=len(rows)))

    with pytest.raises(ok.OlskitError, match=r"changed between passes.*[Pp]ersist"):
        ok.ols(MODEL, panel_in("dask").map_partitions(noisy))


def test_killing_a_dask_worker_in_mid_fit_changes_no_bit(dask_client, tmp_path):
    import dask.dataframe as dd

    def load(piece, fatal):
        """The sixth partition is read once for each pass. The second time, its worker dies."""
        if fatal and piece["firm"].iloc[0] == "f08":
            with open(tmp_path / "reads", "ab") as reads:
                reads.write(b".")
                turn = reads.tell()
            if turn == 2:
                os.kill(os.getpid(), signal.SIGKILL)
        return piece

    def fit(fatal):
        pieces = [piece.to_pandas() for piece in PANEL.iter_slices(25)]
        return ok.ols(MODEL, dd.from_map(load, pieces, fatal=fatal, meta=pieces[0][:0]))

    before = set(dask_client.run(os.getpid).values())
    calm, disturbed = fit(False), fit(True)
    dask_client.wait_for_workers(2)
    assert len(before - set(dask_client.run(os.getpid).values())) == 1
    assert_agree(disturbed, calm, tolerance=0)


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_stops_a_prediction_and_leaves_no_output(tmp_path):
    ok.ols("y ~ x", PANEL).save(tmp_path / "model.json")
    many, out = tmp_path / "many", tmp_path / "out"
    many.mkdir(), out.mkdir()
    pl.DataFrame({"x": np.arange(1e6)}).write_parquet(many / "0.parquet")
    for at in range(1, 200):
        os.link(many / "0.parquet", many / f"{at}.parquet")
    command = [sys.executable, "-c", "from olskit.cli import main; main()", "predict"]
    command += [tmp_path / "model.json", many, "-o", out / "predictions.csv"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(file.stat().st_size for file in out.iterdir()):
            threading.Event().wait(0.02)
        process.send_signal(signal.SIGINT)
        said = process.communicate()[1]
    assert process.returncode == 130
    assert "Traceback" not in said
    assert not list(out.iterdir())
