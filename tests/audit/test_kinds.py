"""Every kind of fit can be audited, on every backend, and every remedy runs as it is printed."""

import json
import pickle
import re

import numpy as np
import polars as pl
import pytest
from pytest import approx

import olskit as ok
from olskit.data.opening import Streamed
from olskit.report.findings import TITLES
from olskit.report.findings.phrases import compared
from tests import kinds
from tests.kinds import KINDS, ON_ANY_BACKEND, faulty

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::olskit.OlskitWarning"),
]


def assert_alike(found, expected, remedies=True, but=()):
    for one, other in zip(found, expected, strict=True):
        assert (one.key, one.status, one.subject) == (other.key, other.status, other.subject)
        same = [key for key in other.measures if key not in but]
        assert [one.measures[key] for key in same] == approx(
            [other.measures[key] for key in same], rel=1e-6, abs=1e-9, nan_ok=True
        ), same
        for name, test in other.tests.items():
            assert one.tests[name].statistic == approx(test.statistic, rel=1e-6, nan_ok=True)
        if remedies:
            assert [r.code for r in one.remedies] == [r.code for r in other.remedies]
            assert one.rows == other.rows


@pytest.mark.parametrize("kind", KINDS)
def test_every_fit_has_nine_findings_whose_remedies_run_as_printed(kind):
    fit = kinds.fit(kind)
    audit = fit.audit()
    assert sorted(json.loads(json.dumps(audit.to_dict(), allow_nan=False))["findings"]) == sorted(
        TITLES
    )
    assert audit["exogeneity"].status == ("matters" if kind == "absorbed iv" else "untestable")
    assert not re.search(r"\b(nan|inf)\b", str(audit))
    for finding in audit:
        assert finding.subject in (None, *fit.names)
        for remedy in finding.remedies:
            printed, applied = eval(remedy.code, {"fit": fit, "ok": ok}), remedy.apply()
            assert printed.to_dict() == applied.to_dict() != fit.to_dict()
            assert set(applied.aliased) <= set(fit.aliased)


# The curve is in y. A GLM's link takes most of it up, or its response is another.
STRAIGHT = ("mean", "effects alone", "rows left out")
CURVED = [
    k
    for k in KINDS
    if k not in STRAIGHT and KINDS[k].estimator not in (ok.glm, ok.logit, ok.poisson)
]


@pytest.mark.parametrize("kind", CURVED)
def test_the_curve_is_found_in_every_kind_of_fit(kind):
    finding = kinds.fit(kind).audit()["linearity"]
    assert finding.status == "matters" and finding.subject in ("a", "x1", "log(a)")


@pytest.mark.parametrize("kind", ON_ANY_BACKEND)
def test_a_stream_in_small_chunks_is_audited_as_memory_is(kind):
    streamed = kinds.fit(kind, Streamed(faulty().lazy(), 47))
    assert_alike(streamed.audit(), kinds.fit(kind).audit())


@pytest.mark.parametrize("kind", ["classical", "time", "absorbed"])
def test_a_dask_frame_is_audited_as_memory_is(kind, dask_client):
    import dask.dataframe as dd

    frame = dd.from_pandas(faulty().to_pandas(), npartitions=3)
    assert_alike(kinds.fit(kind, frame).audit(), kinds.fit(kind).audit())


def test_a_spark_frame_is_audited_as_memory_is(spark):
    frame = spark.createDataFrame(faulty().to_pandas()).coalesce(2)
    assert_alike(kinds.fit("classical", frame).audit(), kinds.fit("classical").audit())


@pytest.mark.parametrize("kind", ["ols", "weights", "time", "absorbed", "ar", "iv"])
def test_the_order_of_the_rows_changes_nothing(kind):
    ordered = faulty().sort("y")
    assert_alike(kinds.fit(kind, ordered).audit(), kinds.fit(kind).audit(), remedies=False)


@pytest.mark.parametrize("kind", ["classical", "weights", "time", "absorbed", "ar", "iv"])
def test_units_and_offsets_change_nothing(kind):
    other = faulty().with_columns(
        pl.col("y") * 1e-30, pl.col("a") * 1e25, pl.col("b") + 1e6, pl.col("w") * 1e12
    )
    in_units = ("coef_with", "coef_without", "condition_number")
    assert_alike(kinds.fit(kind, other).audit(), kinds.fit(kind).audit(), False, in_units)


def test_the_passes_do_not_grow_with_the_columns_and_one_bend_is_found_among_many(monkeypatch):
    from olskit.data.memory.tables import MemorySource

    rng, passes, reduce = np.random.default_rng(0), [], MemorySource.reduce
    monkeypatch.setattr(MemorySource, "reduce", lambda *args: passes.append(1) or reduce(*args))
    monkeypatch.setattr("olskit.audit.auditing.offered", lambda _, __, untried, ___: untried)
    x = rng.normal(size=(3_000, 300))
    errors = np.exp(x[:, 99] / 2) * rng.normal(size=len(x))
    fit = ok.ols(x, x.sum(axis=1) + x[:, 211] ** 2 + errors, vcov="classical")
    passes.clear()
    audit = fit.audit()
    assert len(passes) <= 5
    assert (audit["linearity"].status, audit["linearity"].subject) == ("matters", "x212")
    assert (audit["homoscedasticity"].status, audit["homoscedasticity"].subject) == (
        "matters",
        "x100",
    )
    assert audit["homoscedasticity"].tests["breusch_pagan"].df == 300
    assert "on the fit and its square" in audit["homoscedasticity"].tests["white"].note


@pytest.mark.parametrize("rows", range(2, 9))
def test_a_handful_of_rows_is_never_declared_fine(rows):
    audit = ok.ols("y ~ a", faulty()[:rows], time="t").audit()
    for key in ("linearity", "homoscedasticity", "independence", "normality"):
        assert audit[key].status == "inconclusive"


def test_a_perfect_fit_has_no_residuals_to_examine():
    audit = ok.ols("I(2 * a + b) ~ a + b", faulty()).audit()
    assert audit["linearity"].status == "inconclusive" and "exactly" in audit["linearity"].message


def test_a_wide_penalised_fit_says_what_applies():
    rng = np.random.default_rng(0)
    audit = ok.ridge(rng.normal(size=(20, 50)), rng.normal(size=20)).audit()
    assert (audit["collinearity"].status, audit["linearity"].status) == ("handled", "not_checked")


def test_an_updated_fit_is_offered_only_what_can_be_applied():
    fit = ok.ols("y ~ a + b", faulty()[:200], vcov="HC1").update(faulty()[200:])
    audit = fit.audit()
    assert audit["linearity"].status == "matters" and not audit["linearity"].remedies


def test_a_fit_without_its_data_or_with_changed_data_is_refused():
    data = {"x": np.arange(30.0), "y": np.sin(np.arange(30.0))}
    fit = ok.ols("y ~ x", data)
    with pytest.raises(ok.OlskitError, match="needs the data's rows"):
        pickle.loads(pickle.dumps(fit)).audit()
    data["y"][3] = 9
    with pytest.raises(ok.OlskitError, match="has changed"):
        fit.audit()


@pytest.mark.parametrize("estimator", [ok.ridge, ok.lasso])
def test_a_penalised_fit_is_not_blamed_for_p_values_and_is_told_what_drops_its_penalty(estimator):
    rng, t = np.random.default_rng(0), np.arange(300)
    errors = np.convolve(rng.normal(size=320), 0.6 ** np.arange(21), "valid")
    data = {"t": t, "x": np.sin(t / 9), "y": np.sin(t / 9) + errors}
    options = {"vcov": "classical"} if estimator is ok.ridge else {}
    finding = estimator("y ~ x", data, alpha=0.01, time="t", **options).audit()["independence"]
    assert finding.status == "matters" and "p-values" not in finding.message
    for remedy in finding.remedies:
        assert ("drops the penalty" in remedy.description) == (remedy.apply().alpha is None)


def test_a_long_formula_without_spaces_still_heads_its_audit():
    names = [f"column_{at}_{'x' * 80}" for at in range(6)]
    data = dict(zip(["y", *names], np.random.default_rng(0).normal(size=(7, 40)), strict=True))
    heading = str(ok.ols("y~" + "+".join(names), data).audit()).partition("\n\n")[0]
    assert f"y~{names[0]}" in heading and names[-1] not in heading


@pytest.mark.parametrize(
    ("ratio", "words"),
    [(0.5, "50% smaller than"), (1.99, "99% larger than"), (1.997, "2.00 times")],
)
def test_a_ratio_is_put_as_a_share_until_it_rounds_to_double(ratio, words):
    assert compared(ratio) == words
