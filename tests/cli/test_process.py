"""What only a whole process shows: imports, signals, pipes, terminals."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import olskit as ok
from olskit.cli.terminal import styled

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and pseudo-terminals")
OLSKIT = [sys.executable, "-m", "olskit"]
FIT = ["fit", "data.csv", "y ~ x + firm"]


def run(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | options
    return subprocess.run([*OLSKIT, *words], timeout=120, **options)


def imported(*words):
    done = run(*words, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "LC_ALL": "C"})
    assert done.returncode == 0
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("words", [["--version"], ["--help"], ["fit", "--help"]], ids=" ".join)
def test_help_and_version_do_not_load_numpy(words):
    output, modules = imported(*words)
    assert "click" in modules
    assert "numpy" not in modules
    assert ok.__version__ in output or "Examples:" in output


def test_a_fit_loads_nothing_heavy_and_is_plain_when_piped(panel):
    output, modules = imported(*FIT)
    assert "R²" in output
    assert "\x1b" not in output
    assert "polars" in modules
    assert not modules & {"rich", "matplotlib", "pandas", "numba", "scipy.stats", "jinja2"}


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_no_color_is_set(no_color, monkeypatch):
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    main, terminal = os.openpty()
    with open(main), open(terminal, "w") as stream:
        assert ("\x1b" in styled("error", stream, fg="red")) == (not no_color)


def test_the_shell_completes_flags_and_their_values():
    def completions(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return run(env=os.environ | words | {"_OLSKIT_COMPLETE": "bash_complete"}).stdout.split()

    assert completions("olskit fit --clu") == ["plain,--cluster"]
    assert completions("olskit fit --vcov CR") == ["plain,CR1", "plain,CR2", "plain,CR3"]
    assert completions("olskit predict mod") == ["file,mod"]
    assert "_OLSKIT_COMPLETE" in run("completion", "zsh").stdout


@pytest.mark.parametrize("words", [FIT, ["predict", "model.json", "data.csv"]], ids=lambda w: w[0])
def test_a_closed_pipe_ends_the_command_quietly(panel, words):
    ok.ols("y ~ x", panel).save("model.json")
    reader, writer = os.pipe()
    os.close(reader)
    done = run(*words, stdout=writer, env=os.environ | {"PYTHONUNBUFFERED": ""})
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_names_in_other_scripts_work_under_an_ascii_locale():
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    rows = "größe,温度,вес\n1,1,1\n3,2,2\n4,3,1\n8,4,2\n"
    done = run(
        "fit", "-", "größe ~ 温度", "--weights", "вес", input=rows, env=os.environ | ascii_only
    )
    assert done.stdout.startswith("WLS: größe ~ 温度")


def test_the_file_behind_standard_input_is_not_overwritten(panel):
    with open("data.csv") as data:
        done = run("fit", "-", "y ~ x", "--save", "data.csv", stdin=data)
    assert done.returncode == 2
    assert pl.read_csv("data.csv").shape == panel.shape


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM], ids=lambda s: s.name)
def test_an_interrupted_run_leaves_no_partial_output(panel, sent):
    ok.ols("y ~ x", panel).save("model.json")
    os.mkdir("parts")
    os.mkdir("out")
    pl.DataFrame({"x": np.zeros(1_000_000)}).write_parquet("part.parquet")
    for part in range(200):
        os.link("part.parquet", f"parts/{part}.parquet")
    with subprocess.Popen(
        [*OLSKIT, "predict", "model.json", "parts", "-o", "out/fits.csv"],
        stderr=subprocess.PIPE,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(p.stat().st_size for p in Path("out").iterdir()):
            time.sleep(0.01)
        process.send_signal(sent)
        message = process.communicate(timeout=120)[1]
    assert (process.returncode, message.strip()) == (128 + sent, b"")
    assert os.listdir("out") == []
