"""`predict` writes one row for each row that it reads."""

import io
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import olskit as ok
from olskit.cli import files
from olskit.data.opening import Streamed


@pytest.fixture
def fit(panel):
    fit = ok.ols("y ~ x + firm", panel)
    fit.save("model.json")
    return fit


def table(result):
    return pl.read_csv(io.StringIO(result.stdout), schema_overrides={"id": pl.String})


def stream_in_chunks_of(rows, monkeypatch):
    whole = files.data_of
    monkeypatch.setattr(files, "data_of", lambda *given: Streamed(whole(*given), rows))


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
@pytest.mark.parametrize("rows", [7, None])
def test_a_file_holds_the_librarys_intervals(olskit, panel, fit, name, rows, monkeypatch):
    if rows:
        stream_in_chunks_of(rows, monkeypatch)
    olskit(f"predict model.json data.csv --interval prediction --level 0.8 --keep id -o {name}")
    options = {"separator": "\t" if "tsv" in name else ",", "schema_overrides": {"id": pl.String}}
    found = pl.read_parquet(name) if "parquet" in name else pl.read_csv(name, **options)
    assert found.columns == ["id", "fit", "se", "lower", "upper"]
    assert found["id"].equals(panel["id"])
    assert_allclose(found.drop("id"), fit.predict(panel, "prediction", 0.8), 1e-12)


def test_a_row_that_cannot_be_predicted_keeps_its_place(olskit, fit):
    rows = "x,firm\n1,a\n,b\n2,new\n,\n3,c\n"
    assert "--unseen" in olskit("predict model.json -", 2, rows).stderr
    found = table(olskit("predict model.json - --unseen nan", stdin=rows))["fit"]
    first, last = fit.predict({"x": [1, 3], "firm": ["a", "c"]})
    assert_allclose(found, [first, np.nan, np.nan, np.nan, last])


def test_data_with_no_rows_gives_a_header(olskit, fit):
    assert olskit("predict model.json -", stdin="x,firm\n").stdout == "fit\n"


def test_kept_labels_cannot_run_in_a_spreadsheet(olskit, fit):
    rows = "@id,x,firm\n=1+1,1,a\n-5,1,a\n+cmd,1,a\n,1,a\n"
    found = table(olskit("predict model.json - --keep @id", stdin=rows))
    assert found["'@id"].to_list() == ["'=1+1", "-5", "'+cmd", None]


def test_kept_numbers_and_dates_read_as_they_did(olskit, fit):
    kept = {"big": [2**62 + 1, None], "day": [date(2024, 1, 31), None], "part": [0.1, 2.0]}
    pl.DataFrame(kept | {"x": [1, 2], "firm": ["a", "b"]}).write_parquet("new.parquet")
    lines = olskit("predict model.json new.parquet --keep big,day,part").stdout.splitlines()
    assert [line.rpartition(",")[0] for line in lines[1:]] == [f"{2**62 + 1},2024-01-31,0.1", ",,2"]


def test_rows_with_lags_come_back_in_the_order_given(olskit, panel):
    fit = ok.ols("y ~ lag(x)", panel, time="year", unit="firm")
    fit.save("model.json")
    shuffled = panel.sample(fraction=1, shuffle=True, seed=0)
    shuffled.write_csv("new.csv")
    found = table(olskit("predict model.json new.csv --keep id")).sort("id")
    assert_allclose(found["fit"], fit.predict(panel))


def test_weights_are_a_column_or_one_number(olskit, panel):
    fit = ok.ols("y ~ x", panel, weights="w")
    fit.save("model.json")
    for weights in (2.5, "n"):
        found = olskit(f"predict model.json data.csv --interval prediction --weights {weights}")
        assert_allclose(table(found), fit.predict(panel, "prediction", weights=weights))


def test_a_model_of_arrays_finds_its_columns_by_name(olskit, panel):
    fit = ok.ols(panel.select("z", "x").to_numpy(), panel["y"], names=["z", "x"])
    fit.save("model.json")
    assert_allclose(table(olskit("predict model.json data.csv --keep id"))["fit"], fit.fitted)


@pytest.mark.parametrize("output", ["-o out.csv", ""])
def test_a_failure_in_the_last_chunk_leaves_no_output(olskit, panel, fit, output, monkeypatch):
    stream_in_chunks_of(7, monkeypatch)
    panel[59, "firm"] = "new"
    panel.write_csv("data.csv")
    Path("out.csv").write_text("earlier")
    assert "row 60" in olskit(f"predict model.json data.csv {output}", 2).stderr
    assert Path("out.csv").read_text() == "earlier"
    assert {path.name for path in Path().iterdir()} == {"data.csv", "model.json", "out.csv"}
