"""Each flag of `fit` and `audit` does what the library's option does."""

import json
import os
import re
import shlex
from inspect import signature
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import io, sparse

import olskit as ok
from olskit.cli.commands import app
from olskit.cli.options import ModelFlags, ScanFlags

PANEL = {"time": "year", "unit": "firm"}
CALLS = {
    "": (ok.ols, {}),
    "--weights w --vcov classical": (ok.ols, {"weights": "w", "vcov": "classical"}),
    "--freq n --solver qr": (ok.ols, {"freq": "n", "solver": "qr"}),
    "--cluster firm --vcov CR2": (ok.ols, {"cluster": "firm", "vcov": "CR2"}),
    "--cluster firm,year": (ok.ols, {"cluster": ["firm", "year"]}),
    "--cluster firm --cluster year": (ok.ols, {"cluster": ["firm", "year"]}),
    "--time year --unit firm --vcov DK --lags 0": (ok.ols, {**PANEL, "vcov": "DK", "lags": 0}),
    "--row-order --vcov HAC": (ok.ols, {"time": ok.ROW_ORDER, "vcov": "HAC"}),
    "--drop-rows 0,17": (ok.ols, {"drop_rows": [0, 17]}),
    "--ar 1 --method reml --time year --unit firm": (ok.gls, {**PANEL, "ar": 1, "method": "reml"}),
    "--variance 'log(w)'": (ok.gls, {"variance": "log(w)"}),
    "--ridge 0": (ok.ridge, {"alpha": 0}),
    "--ridge gcv --weights w": (ok.ridge, {"alpha": "gcv", "weights": "w"}),
    "--ridge 1,10 --no-standardize": (ok.ridge, {"alpha": [1, 10], "standardize": False}),
    "--lasso cv --folds 3 --seed 5": (ok.lasso, {"folds": 3, "seed": 5}),
    "--lasso cv --folds firm": (ok.lasso, {"folds": "firm"}),
    "--lasso .1 --l1-ratio 0 --positive": (
        ok.lasso,
        {"alpha": 0.1, "l1_ratio": 0, "positive": True},
    ),
}


def as_json(result):
    return json.loads(result.stdout, parse_constant=pytest.fail)


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize("flags", CALLS)
def test_flags_give_the_fit_of_the_same_options(olskit, panel, flags):
    estimator, options = CALLS[flags]
    found = as_json(olskit(f"fit data.csv 'y ~ x + z' --json {flags}"))
    assert found == estimator("y ~ x + z", "data.csv", **options).to_dict()


def test_every_option_of_the_library_has_a_flag():
    functions = (ok.ols, ok.iv, ok.gls, ok.ridge, ok.lasso, ok.scan)
    options = {name for function in functions for name in signature(function).parameters}
    renamed, for_arrays = {"alpha", "standardize"}, {"intercept", "names"}
    flags = {*ModelFlags.__annotations__, *ScanFlags.__annotations__}
    assert options - flags == {"formula", "data", "path"} | renamed | for_arrays


def test_the_manual_names_every_flag():
    page = (Path(__file__).parents[2] / "docs/command.md").read_text(encoding="utf-8")
    flags = {o for c in app.commands.values() for p in c.params for o in p.opts}
    assert {flag for flag in flags if flag[0] == "-"} <= set(re.findall(r"-[-\w]+", page))


def test_a_formula_with_instruments_is_two_stage_least_squares(olskit, panel):
    found = as_json(olskit("fit data.csv 'y ~ 1 | d ~ z' --json"))
    slope = np.cov(panel["z"], panel["y"])[0, 1] / np.cov(panel["z"], panel["d"])[0, 1]
    assert (found["method"], found["coef"]["d"]) == ("2SLS", pytest.approx(slope))


def test_a_tilde_in_a_name_is_not_an_instrument(olskit):
    found = as_json(olskit("fit - 'y ~ `a~b`' --json", stdin="y,a~b\n1,1\n3,2\n4,3\n8,4\n"))
    assert found["coef"]["a~b"] == pytest.approx(2.2)


@pytest.mark.parametrize("suffix", ["npy", "npz", "mtx", "csv", "txt"])
def test_sigma_is_read_from_a_file(olskit, panel, suffix):
    sigma, path = 0.5 ** np.abs(np.subtract.outer(*[np.arange(60)] * 2)), f"sigma.{suffix}"
    {
        "npy": lambda: np.save(path, sigma),
        "npz": lambda: sparse.save_npz(path, sparse.csr_array(sigma)),
        "mtx": lambda: io.mmwrite(path, sparse.coo_array(sigma)),
        "csv": lambda: np.savetxt(path, sigma, delimiter=","),
        "txt": lambda: np.savetxt(path, sigma),
    }[suffix]()
    x = np.column_stack([np.ones(60), panel["x"]])
    weighted = np.linalg.solve(sigma, x).T
    found = as_json(olskit(f"fit data.csv 'y ~ x' --sigma {path} --json"))["coef"]
    expected = np.linalg.solve(weighted @ x, weighted @ panel["y"].to_numpy())
    assert list(found.values()) == pytest.approx(expected)


def test_a_pickled_sigma_is_not_loaded(olskit):
    np.save("sigma.npy", np.array([{}], object))
    assert "Cannot read sigma.npy" in olskit("fit data.csv 'y ~ x' --sigma sigma.npy", 2).stderr


def test_reading_flags_reach_the_reader(olskit):
    text = "größe:x\n1,500:1\n?:2\n2,500:3\n-999:4\n3,750:5\n"
    Path("odd.txt").write_bytes(text.encode("cp1252"))
    line = "fit odd.txt 'größe ~ x' --json --separator : --decimal , --na-values '?,-999'"
    assert "--encoding" in olskit(line, 2).stderr
    found = as_json(olskit(f"{line} --encoding cp1252"))
    assert (found["nobs"], found["coef"]["x"]) == (3, pytest.approx(0.5625))


def test_sheet_is_a_name_even_when_it_is_digits(olskit, panel):
    xlsxwriter = pytest.importorskip("xlsxwriter")
    with xlsxwriter.Workbook("book.xlsx") as book:
        panel.head(20).write_excel(book, "1")
        panel.head(30).write_excel(book, "0")
    assert as_json(olskit("fit book.xlsx 'y ~ x' --sheet 0 --json"))["nobs"] == 30


@pytest.mark.filterwarnings("default::olskit.OlskitWarning")  # as in a process of its own
def test_json_stands_alone_with_null_for_nan_and_warnings_apart(olskit):
    result = olskit("fit data.csv 'y ~ x + I(2*x)' --json")
    assert as_json(result)["coef"]["I(2*x)"] is None
    assert result.stderr.startswith("warning: `I(2*x)`")


def test_the_summary_is_the_librarys(olskit):
    result = olskit("fit data.csv 'y ~ x' --level 0.9")
    assert result.stdout == f"{ok.ols('y ~ x', 'data.csv').summary(0.9)}\n"


def test_coefficient_names_cannot_run_in_a_spreadsheet(olskit, panel):
    panel.rename({"x": "=cmd()"}).write_csv("odd.csv")
    olskit("fit odd.csv 'y ~ `=cmd()`' -o table.csv")
    assert pl.read_csv("table.csv")["term"].to_list() == ["Intercept", "'=cmd()"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit none.csv 'y ~ x'", "no file 'none.csv'"),
        ("fit data.csv 'y ~ yaer'", "Did you mean `year`"),
        ("fit data.csv 'y ~ x +* z'", "\n           ^\n"),
        ("fit 'y ~ x' data.csv", "The data comes first"),
        ("fit data.csv", "FORMULA"),
        ("fit data.csv 'y ~ x' --vcoc HC1", "--vcov"),
        ("fit data.csv 'y ~ x' --vcov HAC", "ok.ROW_ORDER is --row-order"),
        ("fit data.csv 'y ~ x' --ridge 1 --lasso 1", "--ridge and --lasso"),
        ("fit data.csv 'y ~ x | d ~ z' --ar 1", "--ar and instruments"),
        ("fit data.csv 'y ~ x' --lasso 1 --vcov HC1", "--vcov does not apply with --lasso"),
        ("fit data.csv 'y ~ x' --ridge much", "loo or gcv"),
        ("fit data.csv 'y ~ x' --ridge -1", "not negative"),
        ("fit data.csv 'y ~ x' --seed 0", "--seed belongs with --lasso"),
        ("fit data.csv 'y ~ x' --ar 0 --row-order", "from 1 to"),
        ("fit data.csv 'y ~ x' --time year --row-order", "Choose one"),
        ("fit data.csv 'y ~ x' --cluster a,b,c", "one column or two"),
        ("fit data.csv 'y ~ x' --drop-rows -1", "counted from 0"),
        ("fit data.csv 'y ~ x' --na-values -999,0", "decimal comma"),
        ("fit data.csv 'y ~ x' --level 95 --json", "level"),
        ("fit data.csv 'y ~ x' --sigma data.csv", "bare numbers"),
        ("fit data.csv 'y ~ x' --save none/m.json", "folder does not exist"),
        ("fit data.csv 'y ~ x' --json -o -", "both print"),
        ("audit data.csv 'y ~ x' --fail-on maters", "Did you mean `matters`"),
        ("audit data.csv 'y ~ x' --focus q", "`q`"),
        ("predict data.csv data.csv", "not an olskit model"),
    ],
)
def test_bad_input_is_status_2_and_a_message_that_names_it(olskit, line, words):
    assert words in olskit(line, 2).stderr


def test_a_message_cannot_drive_the_terminal(olskit):
    message = olskit("fit - 'y ~ q'", 2, "y,q\x1b[2J\n1,2\n").stderr
    assert "\x1b" not in message


def test_a_fault_of_our_own_is_status_3_and_no_traceback(olskit, monkeypatch):
    monkeypatch.setattr(ok.Fit, "summary", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in olskit("fit data.csv 'y ~ x'", 3).stderr


@pytest.mark.parametrize(
    "line",
    [
        "fit data.csv 'y ~ x' --save data.csv",
        "fit data.csv 'y ~ x' -o ./parts/../data.csv",
        "fit data.csv 'y ~ x' --save soft.csv",
        "fit data.csv 'y ~ x' --save hard.csv",
        "fit 'd*.csv' 'y ~ x' -o data.csv",
        "fit parts 'y ~ x' -o parts/0.csv",
        "fit data.csv 'y ~ x' --sigma sigma.txt --save sigma.txt",
        "audit data.csv 'y ~ x' --report data.csv",
        "audit data.csv 'y ~ x' --report out --save ./out",
        "predict model.json data.csv -o data.csv",
        "predict model.json data.csv -o model.json",
        "predict ~/model.json data.csv -o model.json",
    ],
)
def test_no_output_takes_the_place_of_an_input(olskit, panel, line, monkeypatch):
    monkeypatch.setenv("HOME", os.getcwd())
    os.mkdir("parts")
    panel.write_csv("parts/0.csv")
    os.symlink("data.csv", "soft.csv")
    os.link("data.csv", "hard.csv")
    np.savetxt("sigma.txt", np.ones(60))
    ok.ols("y ~ x", panel).save("model.json")

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    assert re.search("would overwrite|are both", olskit(line, 2).stderr)
    assert files() == before


def test_audit_prints_the_librarys_findings_and_writes_its_page(olskit):
    expected = ok.ols("y ~ x + z", "data.csv", cluster="firm").audit(["x"])
    line = "audit data.csv 'y ~ x + z' --cluster firm --focus x"
    assert as_json(olskit(f"{line} --json")) == expected.to_dict()
    text = olskit(f"{line} --report out.html --save m.json").stdout
    assert " ".join(expected["exogeneity"].message.split()) in " ".join(text.split())
    assert "<html" in Path("out.html").read_text(encoding="utf-8")
    assert ok.load("m.json").vcov == "CR3"


def test_fail_on_is_status_1_only_for_a_finding_of_that_status(olskit, panel):
    panel.with_columns(y=pl.col("y") + 4 * pl.col("x") ** 2).write_csv("bent.csv")
    result = olskit("audit bent.csv 'y ~ x + z' --json --fail-on matters", 1)
    assert as_json(result)["findings"]["linearity"]["status"] == "matters"
    assert "linearity" in result.stderr
    olskit("audit bent.csv 'y ~ x + z'")
    olskit("audit data.csv 'y ~ x + z' --fail-on matters")


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--vcov classical", {"vcov": "classical"}),
        ("--row-order --weights w", {"time": ok.ROW_ORDER, "weights": "w"}),
        ("--cluster '`a,b`' --drop-rows 3", {"cluster": "a,b", "drop_rows": [3]}),
    ],
)
def test_each_remedy_is_a_command_that_runs_as_printed(olskit, flags, options):
    rng = np.random.default_rng(1)
    x, w, z, near, noise = rng.uniform(1, 3, (5, 300))
    errors = np.convolve(noise - 2, 0.8 ** np.arange(20), "same") * x**2
    columns = {"x": x, "w": w, "it's": z, "near": z + near / 100, "a,b": np.arange(300) // 50}
    frame = pl.DataFrame(columns | {"y": 30 + 8 * (x - 2) ** 2 + errors})
    frame[0, "y"], frame[1, "y"] = 300, -999
    frame.write_csv("my data.csv", separator=":")
    formula, data = "y ~ x + `it's` + near", ok.scan("my data.csv", separator=":", na_values=-999)
    remedies = [r for f in ok.ols(formula, data, **options).audit().findings for r in f.remedies]
    line = f"audit 'my data.csv' {shlex.quote(formula)} --separator : --na-values -999 {flags}"
    commands = re.findall(r"^ +olskit (fit .*)$", olskit(line).stdout, re.M)
    assert len(commands) == len(remedies) > 1
    found = [as_json(olskit(f"{command} --json"))["se"] for command in commands]
    for remedy in remedies:
        assert pytest.approx(remedy.apply().to_dict()["se"]) in found, remedy.code


def test_mend_prints_saves_and_audits_the_mended_fit(olskit, panel):
    panel.with_columns(y=pl.col("y") + 4 * pl.col("x") ** 2).write_csv("bent.csv")
    text = olskit("audit bent.csv 'y ~ x + z' --mend --save m.json").stdout
    saved = ok.load("m.json")
    assert "poly(x, 2)" in saved.formula and "Mended, step 1" in text and "linearity: ok" in text
    command = re.search(r"again:\n +olskit (fit .*)", text)[1]
    assert as_json(olskit(f"{command} --json"))["se"] == pytest.approx(saved.to_dict()["se"])


def test_advice_names_flags_and_a_family_is_a_command(olskit):
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    pl.DataFrame({"lags=": x, "y": 1 * (3 * x + rng.logistic(size=500) > 2)}).write_csv("yes.csv")
    text = olskit("audit yes.csv 'y ~ `lags=`'").stdout
    assert "--cluster" in text and "`lags=`" in text and not re.search(r"cluster=|\bok\.", text)
    command = re.search(r"^ +olskit (fit .*)$", text, re.M)[1]
    expected = ok.logit("y ~ `lags=`", "yes.csv").to_dict()["coef"]
    assert as_json(olskit(f"{command} --json"))["coef"] == pytest.approx(expected)


def test_compare_shows_saved_models(olskit):
    olskit("fit data.csv 'y ~ x' --save a.json")
    olskit("fit data.csv 'y ~ x + z' --save b.json")
    expected = ok.compare(
        *(ok.ols(f, "data.csv") for f in ("y ~ x", "y ~ x + z")), names=["A", "B"]
    )
    found = olskit("compare a.json b.json --names A,B --format latex").stdout
    assert found == expected.to_latex() + "\n"


@pytest.mark.parametrize("command", ["", "fit", "audit", "predict", "compare", "completion"])
def test_each_example_in_the_help_is_a_valid_command_line(olskit, command):
    examples = re.findall(
        r"^ .*olskit (\w+ .*)$", olskit(f"{command} --help").stdout.split("Examples:")[1], re.M
    )
    assert examples
    for example in examples:
        name, *words = shlex.split(example.partition(" > ")[0])
        assert app.commands[name].make_context(name, words).params


@pytest.mark.parametrize("flag", ["--quantile", "--ridge", "--lasso"])
def test_a_list_of_numbers_may_be_given_by_repeating_its_flag(olskit, flag):
    listed = olskit(f"fit data.csv 'y ~ x' {flag} 0.1,0.9").stdout
    assert olskit(f"fit data.csv 'y ~ x' {flag} 0.1 {flag} 0.9").stdout == listed


@pytest.mark.parametrize("flags", ["--where x>0 --where z>0", "--vcov HC0 --vcov HC1"])
def test_a_flag_of_one_value_does_not_drop_another_in_silence(olskit, flags):
    assert "takes one value" in olskit(f"fit data.csv 'y ~ x' {flags}", status=2).stderr
