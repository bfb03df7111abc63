"""The manual's code runs, and its reference names all that is public."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import olskit as ok
from olskit.models.catalogue import MODELS

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda page: page.name
)
def test_page_runs_and_prints_what_it_shows(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "page"}
    for code, shown in BLOCK.findall(page.read_text("utf-8")):
        exec(compile(code, page.name, "exec"), namespace)
        printed = " ".join(capsys.readouterr().out.split())
        for excerpt in shown.split("…"):
            assert " ".join(excerpt.split()) in printed


def test_reference_names_everything_public():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    public = [*ok.__all__, *(name for name in dir(ok.Fit) if name[0] != "_")]
    assert [name for name in public if not re.search(rf"[`.]{name}\b", page)] == []


@pytest.mark.parametrize("name", MODELS)
def test_each_estimator_has_an_example_that_is_right(name):
    estimator = getattr(ok, name)
    (example,) = doctest.DocTestFinder().find(estimator, globs={name: estimator})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > failed == 0


def test_readme_shows_what_its_command_prints():
    readme = (ROOT / "README.md").read_text("utf-8")
    command, shown = re.search(
        r"bin/(olskit audit .*?)\n```\n\n```text\n(.*?)…", readme, re.S
    ).groups()
    run = [sys.executable, "-X", "utf8", "-m", *shlex.split(command)]
    assert shown in subprocess.run(run, cwd=ROOT, capture_output=True, encoding="utf-8").stdout
