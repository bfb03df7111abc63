"""A folder or a glob gives the rows that its writer meant, or a refusal."""

import gzip
import os

import polars as pl
import pytest

import olskit as ok
from olskit.errors import OlskitError
from tests.data.cells import notes_of, read, read_both_ways
from tests.data.files.test_files import parquet

PATTERNS = ["", "*", "**", "**/*"]


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    "name",
    ["_temporary/0/a.csv", ".staging/a.csv", "b.csv.tmp", "a.csv~", "_old.csv", "b.tmp/a.csv"],
)
def test_scratch_files_are_named_and_not_read(save, tmp_path, pattern, name):
    save("y\n1\n", "a.csv"), save("y\n2\n", name)
    assert read(tmp_path / pattern, "y") == {"y": [1]}
    assert name.split("/")[0] in notes_of(tmp_path / pattern, "y")


def test_routine_records_need_no_note_and_other_files_get_one(save, tmp_path):
    save("y\n1\n", "a.csv"), save("{}", "_SUCCESS"), save("x", ".a.csv.crc")
    assert not notes_of(tmp_path, "y")
    save("About", "README.md")
    assert "README.md" in notes_of(tmp_path, "y")


def test_a_name_that_is_asked_for_is_read(save, tmp_path):
    save("y\n1\n", "_raw/_a.csv"), save("y\n2\n", "_k=5/a.csv")
    assert read(tmp_path / "_raw/_*.csv", "y") == {"y": [1]}
    assert read(tmp_path, "y _k") == {"y": [2], "_k": [5]}


def test_parquet_is_known_by_its_content(save, tmp_path):
    for y, name in enumerate(["000000_0", "a.parquet", "b.parquet.gzip"]):
        save(parquet(y=[y]), name)
    assert read(tmp_path, "y") == {"y": [0, 1, 2]}


@pytest.mark.parametrize("name", ["late.csv.zst", "part-2.txt", "part-2", "more.orc"])
def test_rows_that_would_be_left_out_are_refused(save, tmp_path, name):
    save("y\n1\n", "part-1.csv"), save("y\n2\n", name)
    with pytest.raises(OlskitError, match=f"{name} seems to hold rows"):
        read(tmp_path, "y")


def test_no_file_counts_twice(save, tmp_path):
    save("y\n1\n", "v1/a.csv")
    (tmp_path / "v1/up").symlink_to(tmp_path)
    assert read(tmp_path, "y") == read(tmp_path / "**/**/*.csv", "y") == {"y": [1]}
    (tmp_path / "latest").symlink_to(tmp_path / "v1")
    save("y\n1\n", "z/a.csv"), save(gzip.compress(b"y\n1\n"), "z/a.csv.gz")
    for folder in (tmp_path, tmp_path / "z"):
        with pytest.raises(OlskitError, match="count twice"):
            read(folder, "y")


@pytest.mark.parametrize("pattern", ["", "*/a.csv"])
def test_a_broken_link_is_refused(save, tmp_path, pattern):
    save("y\n1\n", "k=1/a.csv")
    (tmp_path / "k=2").symlink_to(tmp_path / "unmounted")
    with pytest.raises(OlskitError, match=r"Cannot read .*k=2"):
        read(tmp_path / pattern, "y")


@pytest.mark.parametrize("pattern", ["", "*/*.csv", "**/*.csv"])
def test_a_folder_that_cannot_be_listed_is_refused(save, tmp_path, monkeypatch, pattern):
    def scandir(folder, real=os.scandir):
        if str(folder).endswith("k=2"):
            raise PermissionError(13, "Permission denied")
        return real(folder)

    save("y\n1\n", "k=1/a.csv"), save("y\n2\n", "k=2/a.csv")
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(OlskitError, match="k=2: Permission denied"):
        read(tmp_path / pattern, "y")


def test_brackets_in_an_existing_folder_are_not_a_pattern(save, tmp_path):
    save("y\n1\n", "run [1]/a.csv")
    assert read(tmp_path / "run [1]/*.csv", "y") == {"y": [1]}


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/a", "Hudi"),
    ],
)
def test_a_table_with_a_log_is_never_read_as_loose_files(save, tmp_path, marker, kind):
    save("{}", f"t/{marker}")
    files = [save(parquet(y=[1]), f"t/data/{name}.parquet") for name in "ab"]
    for data in (tmp_path, tmp_path / "t/data", tmp_path / "t/*/*.parquet", files):
        with pytest.raises(OlskitError, match=f"{kind} table"):
            read(data, "y")


def test_a_delta_table_is_the_version_that_was_opened(tmp_path):
    pytest.importorskip("deltalake")

    def write(y):
        frame = pl.DataFrame({"Y": y, "x": [0, 1, 2, 3]})
        frame.write_delta(tmp_path, mode="overwrite")

    write([9, 9, 9, 9]), write([1, 3, 5, -999])
    data = ok.scan(tmp_path, na_values=-999)
    assert read_both_ways(data, "y") == {"y": [1, 3, 5, None]}
    fit = ok.ols("y ~ x", data)
    write([0, 0, 0, 1])
    assert fit.with_vcov("HC0").coef["x"] == pytest.approx(2)
