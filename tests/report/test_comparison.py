"""`compare` shows each fit's own numbers, says what is unlike, and keeps users' text as text."""

import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

import olskit as ok

rng = np.random.default_rng(0)
DATA = pl.DataFrame({name: rng.uniform(1, 2, 40) for name in ("y", "x", "z", "w")}).with_columns(
    g=pl.int_range(40) % 4
)
HOSTILE = r"[<script>a</script>|*b*_c_$d$&%#{\input}~^](e)"
LINE = {"x": [1, 2, 3, 4], "y": [3, 5, 7, 10]}  # slope 2.3, with a classical error of √0.03


def cells(markup):
    page = ElementTree.fromstring(f"<page>{markup}</page>")
    layout = {"page", "div", "table", "thead", "tbody", "tr", "th", "td", "p", "span"}
    assert {element.tag for element in page.iter()} <= layout
    return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]


def test_each_coefficient_has_its_error_below_it():
    table = ok.compare(ok.ols("y ~ 1", LINE), ok.ols("y ~ x", LINE, vcov="classical"), stars=True)
    assert table.coefficients[2:] == [["x", "", "2.300**"], ["", "", "(0.1732)"]]
    assert ["Standard errors", "HC3", "classical"] in table.statistics
    assert re.search(r"^x +2\.300\*\*\n +\(0\.1732\)$", str(table), re.M)
    assert r"x &  & $2.300{}^{**}$ \\" in table.to_latex()


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
def test_every_estimator_fits_in_one_table():
    table = ok.compare(
        ok.ols("y ~ x + I(2*x) | g", DATA),
        ok.iv("y ~ 1 | x ~ z", DATA),
        ok.gls("y ~ x", DATA, ar=1, time=ok.ROW_ORDER),
        ok.ridge("y ~ x", DATA, alpha=2),
        ok.lasso("y ~ x", DATA, alpha=9),
        stars=True,
    )
    rows = {row[0]: row[1:] for row in table.coefficients + table.statistics}
    assert rows["Estimator"] == ["OLS", "2SLS", "GLS", "Ridge", "Lasso"]
    assert rows["g effects"] == ["yes", "no", "no", "no", "no"]
    assert rows["Clustered by"][0] == "g"
    assert rows["Penalty alpha"][3:] == ["2", "9"]
    assert (rows["I(2*x)"][0], rows["x"][4]) == ("aliased", "0")
    assert "*" not in rows["Intercept"][3]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (lambda: ok.ols("log(y) ~ x", DATA), "responses differ"),
        (lambda: ok.ols("y ~ x", DATA[:30]), "different rows (39 and 30)"),
        (lambda: ok.ols("y ~ x", DATA[:39]), "(1) differs from (2) in rows"),
        (lambda: ok.ols("y ~ x", DATA[1:], weights="w"), "how rows are weighted"),
        (lambda: ok.gls("y ~ x", DATA[1:], variance="x"), "how rows are weighted"),
        (lambda: ok.gls("y ~ x", DATA[1:], ar=1, time=ok.ROW_ORDER, method="reml"), "REML"),
        (lambda: ok.ols("y ~ x + offset(z)", DATA[1:]), "offsets"),
        (lambda: ok.ols("y ~ 0 + x", DATA[1:]), "uncentred in (2)"),
    ],
)
def test_unlike_fits_are_said_to_be_so_in_every_format(other, words):
    table = ok.compare(ok.ols("y ~ x", DATA[1:]), other())
    for text in (table.to_text(), table.to_markdown(), table.to_html(), table.to_latex()):
        assert words in " ".join(text.split())


def test_fits_to_the_same_rows_get_no_caution():
    fits = [ok.ols(formula, DATA) for formula in ("y ~ x", "y ~ x + z", "y ~ x | g")]
    fits += [ok.lasso("y ~ x", DATA, alpha=0.01), ok.iv("y ~ 1 | x ~ z", DATA)]
    assert ok.compare(*fits).notes == ["Standard errors are in parentheses."]


@pytest.fixture
def hostile():
    data = DATA.rename({"x": HOSTILE, "y": HOSTILE + "y"})
    fits = [ok.ols(f"`{HOSTILE}y` ~ `{HOSTILE}`", rows) for rows in (data[1:], data[:39])]
    return ok.compare(*fits, names=[HOSTILE, "two\nlines\x1b[2J"])


def test_names_stay_text_in_html_and_markdown(hostile):
    rendered = MarkdownIt("commonmark").enable("table").render(hostile.to_markdown())
    expected = hostile.head + hostile.coefficients + hostile.statistics
    expected[0] = ["", HOSTILE, r"two\nlines\x1b[2J"]
    assert cells(hostile.to_html()) == cells(rendered) == expected
    assert "$" not in hostile.to_markdown()


def test_names_stay_text_in_latex_and_in_a_terminal(hostile):
    latex = hostile.to_latex()
    assert (
        r"{[}\textless{}script\textgreater{}a\textless{}/script\textgreater{}\textbar{}{*}b{*}\_c\_"
        r"\$d\$\&\%\#\{\textbackslash{}input\}\textasciitilde{}\textasciicircum{}{]}(e) & $"
    ) in latex
    assert r"\input" not in latex
    assert latex.isascii()
    assert "\x1b" not in str(hostile)


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: ok.compare(),
        lambda fit: ok.compare([fit]),
        lambda fit: ok.compare(fit, fit, names=["one"]),
        lambda fit: ok.compare(fit, fit, names="ab"),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(ok.OlskitError, match="fits"):
        call(ok.ols("y ~ x", LINE))


def test_a_separated_coefficient_is_not_called_aliased():
    data = {"d": [0, 0, 0, 0, 0, 0, 1, 1], "y": [0, 1, 0, 1, 1, 0, 1, 1]}
    with pytest.warns(ok.OlskitWarning):
        fit = ok.logit("y ~ d", data)
    assert ["d", "not finite"] in ok.compare(fit).coefficients
