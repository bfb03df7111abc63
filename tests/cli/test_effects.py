"""`olskit effects` gives what the methods give."""

import json

import polars as pl
import pytest

import olskit as ok
from tests.oracles.stored import close

FORMULA = "y ~ x * firm + z + i(year, d, ref=2003)"
QUESTIONS = {
    "": lambda fit: fit.effects(),
    "--variables x,z --within firm --among 'z > 0' --at z=1,2 --level 0.9": lambda fit: fit.effects(
        ["x", "z"], by="firm", where="z > 0", at={"z": [1, 2]}, level=0.9
    ),
    "--means firm --pairwise --at year=2004": lambda fit: fit.means(
        "firm", pairwise=True, at={"year": 2004}
    ),
    "--estimate 'x / z'": lambda fit: fit.estimate("x / z"),
    "--importance": lambda fit: fit.importance(),
    "--pretrends": lambda fit: {"p": [fit.pretrend_test().p]},
}


@pytest.mark.parametrize("flags", QUESTIONS)
def test_a_formula_and_a_saved_model_give_the_methods_answers(olskit, panel, flags):
    fit = ok.ols(FORMULA, panel, vcov="HC1")
    fit.save("model.json")
    expected = QUESTIONS[flags](fit)["p"]
    for line in (f"data.csv '{FORMULA}' --vcov HC1", "data.csv model.json"):
        rows = json.loads(olskit(f"effects {line} {flags} --json").stdout)["rows"]
        close([row["p"] for row in rows], expected, 1e-7)
    olskit(f"effects data.csv model.json {flags} -o out.csv")
    close(pl.read_csv("out.csv")["p"], expected, 1e-7)


def test_the_table_names_its_scale(olskit):
    printed = olskit("effects data.csv 'log(w) ~ x + firm' --scale original").stdout
    assert printed.startswith("Average effects on w, with 95% intervals") and "b - a" in printed


@pytest.mark.parametrize(
    "flags", ["--pairwise", "--importance --kind ratio", "--at x", "--at x=big"]
)
def test_flags_that_mean_nothing_are_refused(olskit, flags):
    assert "error" in olskit(f"effects data.csv 'y ~ x' {flags}", status=2).stderr


def test_a_saved_model_takes_no_flag_of_a_fit_even_at_zero(olskit):
    olskit("fit data.csv 'y ~ x' --save m.json")
    assert "fitted already" in olskit("effects data.csv m.json --lags 0", 2).stderr


def test_durations_as_labels_are_written_as_the_keys_of_groups_are(olskit, panel):
    panel.with_columns(wait=pl.duration(days=pl.col("n"))).write_parquet("waits.parquet")

    def labels(line):
        return set(pl.read_csv(olskit(line).stdout.encode())["wait"])

    keys = labels("fit waits.parquet 'y ~ x' --by wait -o -")
    assert len(keys) == 3
    assert labels("effects waits.parquet 'y ~ x' --within wait -o -") == keys
    found = olskit("effects waits.parquet 'y ~ x' --within wait --json").stdout
    assert {row["wait"] for row in json.loads(found)["rows"]} == keys
    olskit("fit waits.parquet 'y ~ x' --save m.json")
    assert labels("predict m.json waits.parquet --keep wait") == keys
