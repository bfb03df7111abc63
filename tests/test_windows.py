"""What differs on Windows: redirected output is cp1252, and no shell expands an argument."""

import ast
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import olskit as ok

X, Z, NOISE = np.random.default_rng(0).normal(size=(3, 80))
FRAME = pl.DataFrame(
    {"y": X**2 + np.exp(X) * NOISE, "x": X, "z": Z + X, "größe": np.arange(80) % 4, "t": range(80)}
)
# Only click believes it, and takes its Windows branch.
AS_ON_WINDOWS = """
import os, types, click.core
click.core.os = types.SimpleNamespace(**{**vars(os), "name": "nt"})
from olskit.cli import main
main()
"""


@pytest.mark.parametrize(
    "make",
    [
        lambda: ok.ols("y ~ x + z + C(größe)", FRAME, time="t"),
        lambda: ok.ols("y ~ 0 + x", FRAME),
        lambda: ok.iv("y ~ 1 | größe | x ~ z", FRAME),
        lambda: ok.gls("y ~ x", FRAME, ar=1, time="t"),
        lambda: ok.lasso("y ~ x + z", FRAME),
    ],
    ids=["ols", "no constant", "iv", "ar", "lasso"],
)
def test_every_report_prints_whole_to_a_cp1252_stream(make):
    fit = make()
    table = ok.compare(fit, ok.ols("x ~ z", FRAME[:50]), stars=True)
    for shown in fit, fit.coef, fit.audit(), table, table.to_markdown(), table.to_latex():
        stream = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\n", write_through=True)
        print(shown, end="", file=stream)
        assert stream.buffer.getvalue().decode("cp1252") == str(shown)


def test_no_message_holds_a_character_that_cp1252_lacks():
    """Covers the notes and findings that no example reaches. Readers and plots print nothing."""
    package, lacking = Path(ok.__file__).parent, set()
    for module in package.rglob("*.py"):
        if {"data", "plots", "views"} & set(module.relative_to(package).parts):
            continue
        nodes = list(ast.walk(ast.parse(module.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            if getattr(call.func, "id", "") == "_from_estimate":  # which takes a docstring
                docstrings.update(call.args)
        for node in nodes:
            if isinstance(node, ast.Constant) and node not in docstrings:
                shown = filter(str.isprintable, str(node.value))
                lacking |= {(module.name, c) for c in shown if not c.encode("cp1252", "ignore")}
    assert lacking == set()


@pytest.fixture
def olskit(tmp_path):
    def run(*words, status=0):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        environment |= dict.fromkeys(["HOME", "USERPROFILE"], str(tmp_path))
        command = [sys.executable, "-c", AS_ON_WINDOWS, *words]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == status, done.stderr
        return (done.stdout + done.stderr).decode("utf-8")

    return run


def test_a_glob_is_one_data_set_and_a_formula_is_left_alone(olskit, tmp_path):
    for part in range(2):
        FRAME[part::2].rename({"z": "温度"}).write_csv(tmp_path / f"{part}.csv")
    (tmp_path / "y~x and 温度").touch()  # which the formula matches, as a glob
    shown = olskit("fit", "~/*.csv", "y~x*温度")
    assert shown.rstrip() == str(ok.ols("y~x*温度", tmp_path / "*.csv"))


def test_compare_expands_its_own_globs(olskit, tmp_path):
    fits = [ok.ols(formula, FRAME) for formula in ("y ~ x", "y ~ z", "y ~ x + z")]
    for name, fit in zip(["m1.json", "m2.json", "[all].json"], fits, strict=True):
        fit.save(tmp_path / name)
    assert olskit("compare", "~/m*.json", "[all].json").rstrip() == str(ok.compare(*fits))
    assert "none*.json" in olskit("compare", "m1.json", "none*.json", status=2)
