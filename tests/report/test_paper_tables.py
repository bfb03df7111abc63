"""The options that make a table ready for a paper, and an instrumented fit's stages."""

import shutil
import subprocess
from datetime import date

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import olskit as ok

RNG = np.random.default_rng(0)
X, Z, U = RNG.normal(size=(3, 200))
DATA = pl.DataFrame(
    {"x": X, "z": Z, "d": Z + U, "g": list("abcd") * 50, "t": range(200), "y": X + 2 * Z + 3 * U}
).with_columns(high=pl.when(pl.col("d") > 0).then(pl.lit("yes")).otherwise(pl.lit("no")))
FITS = [ok.ols(f, DATA) for f in ("y ~ x", "y ~ x * g + poly(z, 2)")]
AWKWARD = "<b>50% & $_#^~{}\\ [a]*|"


def shown(**options):
    return [row[0] for row in ok.compare(*FITS, **options).coefficients if row[0]]


def test_keep_orders_and_drop_hides_by_coefficient_term_column_or_pattern():
    assert shown(keep=["g", "x"], drop="g[T.c]") == ["g[T.b]", "g[T.d]", "x"]
    assert shown(drop=["z", "*g[*"]) == ["Intercept", "x"]


def test_a_label_serves_in_products_and_levels():
    labels = {"x": "Size", "g": "Group", "y": "Price", "unused": "?"}
    assert shown(keep=["g[T.b]", "x:g[T.b]"], labels=labels) == ["Group: b", "Size × Group: b"]
    assert ok.compare(*FITS, labels=labels).head[1] == ["", "Price", "Price"]


def test_digits_and_stars_follow_statsmodels_numbers():
    wanted = smf.ols("y ~ x * g", DATA.to_pandas()).fit()
    fit = ok.ols("y ~ x * g", DATA, vcov="classical")
    table = ok.compare(fit, keep=list(wanted.params.index), digits=2, stars=(0.01, 0.5, 0.1))
    cells = [row[1] for row in table.coefficients]
    marks = ["*" * sum(p < level for level in (0.5, 0.1, 0.01)) for p in wanted.pvalues]
    assert cells[::2] == [f"{b:z.2f}{m}" for b, m in zip(wanted.params, marks, strict=True)]
    assert cells[1::2] == [f"({se:.2f})" for se in wanted.bse]
    assert "* p < 0.5, ** p < 0.1, *** p < 0.01." in table.notes[0]


def test_rows_are_added_by_a_dict_and_chosen_by_a_list():
    added = {"Controls": [False, True]}
    assert ok.compare(*FITS, rows=added).statistics[1:] == ok.compare(*FITS).statistics
    table = ok.compare(*FITS, rows=[added, "nobs"], labels={"Rows": "N"})
    assert table.statistics == [["Controls", "no", "yes"], ["N", "200", "200"]]


@pytest.mark.parametrize(
    "options",
    [{"keep": "xx"}, {"drop": ["q"]}, {"rows": ["R3"]}, {"rows": {"a": [1]}}, {"digits": -1},
     {"stars": (5, 1)}, {"labels": ["x"]}],
)  # fmt: skip
def test_a_slip_is_refused(options):
    with pytest.raises(ok.OlskitError):
        ok.compare(*FITS, **options)


def awkward_table():
    text = {"labels": {"x": AWKWARD, "g": "G", "y": AWKWARD}, "rows": {AWKWARD: [AWKWARD, 1e-9]}}
    return ok.compare(*FITS, names=[AWKWARD, "b"], stars=True, cv=3, **text)


def test_labels_and_added_rows_stay_text():
    table = awkward_table()
    assert AWKWARD in table.to_text()
    assert "<b>" not in table.to_html() + table.to_markdown() + table.to_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(tmp_path):
    tables = awkward_table().to_latex() + "\n\n" + ok.compare(*FITS, rows=[]).to_latex()
    start = "\\documentclass{article}\\usepackage{booktabs}\\begin{document}\n"
    (tmp_path / "t.tex").write_text(start + tables + "\n\\end{document}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert run.returncode == 0, run.stdout[-1000:]


def test_stages_are_least_squares_on_the_fits_own_rows():
    data = DATA.with_columns(y=pl.when(pl.col("t") > 9).then("y"))
    fit = ok.iv("y ~ x | d ~ z", data, vcov="HC1")
    for stage, response in ((fit.first_stage("d"), "d"), (fit.reduced_form(), "y")):
        wanted = smf.ols(f"{response} ~ z + x", data.drop_nulls().to_pandas()).fit(cov_type="HC1")
        assert_allclose([stage.coef, stage.se], [wanted.params, wanted.bse])


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x | d ~ z", {}),
        ("y ~ x | g | d ~ z", {}),
        ("y ~ 0 + x | d + d:x ~ z + z:x", {}),
        ("y ~ x | high ~ z", {"cluster": "g"}),
        ("y ~ x | lag(d) ~ z", {"time": "t", "drop_rows": [9]}),
    ],
)
def test_stages_agree_with_the_instrumented_fit(formula, options):
    fit = ok.iv(formula, DATA, **options)
    reduced, implied = fit.reduced_form(), 0
    for name, strength in fit.first_stage().items():
        stage = fit.first_stage(name)
        assert (stage.nobs, stage.vcov) == (reduced.nobs, reduced.vcov) == (fit.nobs, fit.vcov)
        assert_allclose([stage.coef["z"], stage.se["z"]], [strength.coef["z"], strength.se["z"]])
        implied += stage.coef["z"] * fit.coef[name]
    assert reduced.coef["z"] == pytest.approx(implied)


@pytest.mark.parametrize("options", [{}, {"cluster": "g"}, {"cluster": "g", "vcov": "CR2"}])
def test_a_stages_p_values_are_those_of_the_same_regression(options):
    data = DATA.with_columns(rare=pl.int_range(200) < 7)
    stage = ok.iv("y ~ rare | d ~ z", data, **options).first_stage()["d"]
    plain = ok.ols("d ~ rare + z", data, **options)
    assert_allclose(stage.p, plain.p[stage.p.names], 1e-8)


@pytest.mark.parametrize("label", ["a\\b", "it's", 7.5, True, date(2024, 1, 31)])
def test_the_stage_of_a_level_has_that_levels_rows(label):
    other = {str: "A", float: 0.5, bool: False, date: date(2020, 1, 1)}[type(label)]
    data = DATA.with_columns(k=pl.Series([label if high else other for high in Z + U > 0]))
    fit = ok.iv("y ~ x | C(k) ~ z", data)
    (name,) = fit.first_stage()
    expected = np.linalg.lstsq(np.c_[Z, DATA["x"], np.ones(200)], Z + U > 0)[0][0]
    assert fit.first_stage(name).coef["z"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize(
    ("option", "few", "level"), [("min_count=40", "few", "(other)"), ('missing="none"', None, "b")]
)
def test_a_level_that_no_comparison_spells_has_no_stage_as_a_fit(option, few, level):
    labels = [few if z > 1.3 else "ab"[int(z + u > 0)] for z, u in zip(Z, U, strict=True)]
    fit = ok.iv(f"y ~ x | C(k, {option}) ~ z + I(z^2)", DATA.with_columns(k=pl.Series(labels)))
    with pytest.raises(ok.OlskitError, match="cannot be written"):
        fit.first_stage(f"C(k, {option})[T.{level}]")


def test_only_an_instrumented_fit_has_stages():
    with pytest.raises(ok.OlskitError, match="no instruments"):
        FITS[0].reduced_form()
