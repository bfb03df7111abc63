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
SHELL = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", *DOCS]
# Their commands use only the example data, and files that the page has made.
WALKTHROUGHS = [ROOT / "docs/index.md", *(ROOT / "docs/tasks").glob("*.md")]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def assert_shows(shown, printed):
    for excerpt in shown.split("…"):
        assert " ".join(excerpt.split()) in " ".join(printed.split())


def output_of(command):
    run = [sys.executable, "-X", "utf8", "-m", *shlex.split(command)]
    done = subprocess.run(run, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def beside_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=name_of
)
def test_page_runs_and_prints_what_it_shows(page, beside_examples, capsys):
    text = page.read_text("utf-8")
    namespace = {"__name__": "page"}
    for code, shown in BLOCK.findall(text):
        exec(compile(code, page.name, "exec"), namespace)
        assert_shows(shown, capsys.readouterr().out)
    if page in WALKTHROUGHS:
        for commands, shown in SHELL.findall(text):
            assert_shows(shown, "".join(map(output_of, commands.splitlines())))


def test_readme_and_site_list_every_page():
    readme, site = ((ROOT / name).read_text("utf-8") for name in ["README.md", "mkdocs.yml"])
    names = [name_of(page) for page in DOCS]
    assert [name for name in names if f"({name})" not in readme] == []
    assert [name for name in names if f" {name.removeprefix('docs/')}\n" not in site] == []


def test_each_example_table_is_credited():
    credits = (ROOT / "examples/README.md").read_text("utf-8")
    tables = [path.name for path in (ROOT / "examples").glob("*.csv")]
    assert tables
    assert [name for name in tables if f"| `{name}` |" not in credits] == []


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


def test_readme_shows_what_its_command_prints_first_and_the_remedy_runs(beside_examples):
    readme = (ROOT / "README.md").read_text("utf-8")
    pattern = r"&& (olskit audit .*?)\n```\n\n```text\n(.*?)…"
    command, shown = re.search(pattern, readme, re.S).groups()
    assert output_of(command).startswith(shown)
    assert output_of(shown.splitlines()[-1]).startswith("OLS: log(foodexp) ~ log(income)")


def test_readme_quotes_the_coverage_table():
    readme = (ROOT / "README.md").read_text("utf-8")
    table = (ROOT / "docs/standard-errors.md").read_text("utf-8")
    quoted = re.findall(r"\| (.+) \| ([\d.]+)% \| ([\d.]+)% ", readme)
    assert quoted
    for design, default, usual in quoted:
        assert re.search(rf"\| {re.escape(design)}( †)? \| {default} .*\| {usual} ", table)
