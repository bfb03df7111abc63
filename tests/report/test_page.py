"""The HTML report and the audit's figure."""

import base64
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

import olskit as ok
from olskit.api.audit import Audit
from olskit.audit.findings import Verdict
from olskit.audit.remedies.change import Change
from olskit.data.opening import Streamed

ENGEL = Path(__file__).parents[2] / "examples/engel.csv"
HOSTILE = ["<script>alert(1)</script>", r"$\nope{$", "[red]{{7*7}}", '"><img src=x>', "价格"]


class Page(HTMLParser):
    """Each tag with its attributes, and the text and pictures under each id."""

    def __init__(self, path):
        super().__init__()
        self.source = path.read_text(encoding="utf-8")
        self.tags, self.text, self.pictures, self.place = [], {"": ""}, {}, ""
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        if "id" in attributes:
            self.place = attributes["id"]
            self.text[self.place], self.pictures[self.place] = "", []
        if tag == "img":
            svg = base64.b64decode(attributes["src"].removeprefix("data:image/svg+xml;base64,"))
            self.pictures[self.place].append(ElementTree.fromstring(svg))

    def handle_data(self, data):
        self.text[self.place] += data

    def pictured(self, key):
        return " ".join(text for svg in self.pictures[key] for text in svg.itertext())


def report(audit, folder):
    return Page(audit.report(folder / "report.html"))


def simulated(n=150):
    x, z, e, v = np.random.default_rng(0).normal(size=(4, n))
    columns = {"x": x, "z": z, "d": z + e + v, "y": x + x**2 + z + e * np.exp(z / 2)}
    return pl.DataFrame(columns | {"t": np.arange(n), "g": np.arange(n) % 15})


@pytest.fixture(scope="module")
def audit():
    return ok.ols("foodexp ~ income", ENGEL, vcov="classical").audit()


@pytest.fixture(scope="module")
def page(audit, tmp_path_factory):
    before = dict(dict.items(matplotlib.rcParams))
    written = report(audit, tmp_path_factory.mktemp("page"))
    assert dict(dict.items(matplotlib.rcParams)) == before
    return written


def test_the_answer_comes_first_and_then_the_findings_that_matter(audit, page):
    _, first, index, *keys, last = page.text
    assert (first, index, last) == ("answer", "findings", "model")
    assert sorted(keys) == sorted(finding.key for finding in audit)
    matters = [audit[key].status == "matters" for key in keys]
    assert matters[0] and matters == sorted(matters, reverse=True)


def test_each_finding_has_its_message_its_mends_and_its_plot(audit, page):
    for finding in audit:
        assert finding.message.replace("`", "") in page.text[finding.key]
        assert all(remedy.code in page.text[finding.key] for remedy in finding.remedies)
    assert "Scale-location" in page.pictured("homoscedasticity")
    assert "Normal Q-Q" in page.pictured("normality")
    assert "row 137" in page.pictured("influence") and "137" in audit["influence"].message


def test_the_page_fetches_and_runs_nothing(page):
    links = [own[key] for _, own in page.tags for key in ("src", "href") if key in own]
    inside = (
        element for pictures in page.pictures.values() for svg in pictures for element in svg.iter()
    )
    links += [value for e in inside for key, value in e.attrib.items() if key.endswith("href")]
    assert links and all(link.startswith(("#", "data:")) for link in links)
    assert not re.search(r"<script|url\(|@import|https?://", page.source)


def with_remedy(fit, formula=None, **options):
    change = Change("difference", formula, options=options, refits=formula is not None)
    verdict = Verdict("independence", "matters", "few_rows", remedies=[change])
    return Audit(fit, replace(fit.audit()._verdicts, by_key={"independence": verdict}))


def test_the_table_shows_the_estimates_before_and_after(audit, tmp_path):
    text = report(with_remedy(audit.fit, vcov="HC3"), tmp_path).text["independence"]
    model = smf.ols("foodexp ~ income", pl.read_csv(ENGEL).to_pandas())
    fits = model.fit(), model.fit(cov_type="HC3")
    expected = [value for fit in fits for value in (fit.params["income"], fit.bse["income"])]
    shown = re.findall(r"\d\.\d+", text.partition("income")[2])[:4]
    assert list(map(float, shown)) == pytest.approx(expected, rel=5e-4)


def test_a_new_response_is_said_not_to_compare(audit, tmp_path):
    page = report(with_remedy(audit.fit, "I(1 / foodexp) ~ income"), tmp_path)
    assert "The responses differ" in page.text["independence"]
    assert not any(own.get("class") == "moved" for _, own in page.tags)


@pytest.mark.parametrize("formula", ["foodexp ~ ns(income, df=3)", "log(foodexp) ~ log(income)"])
def test_a_variable_keeps_its_row_when_its_terms_or_the_scale_change(audit, tmp_path, formula):
    text = report(with_remedy(audit.fit, formula), tmp_path).text["independence"]
    mended, data = audit.fit.refit(formula), pl.read_csv(ENGEL)
    low, high = (
        np.asarray(mended.predict(data.with_columns(pl.col("income") + step), scale="original"))
        for step in (-0.01, 0.01)
    )
    shown = re.findall(r"\d\.\d+", text.partition("After\n")[2].partition("income")[2])
    assert float(shown[2]) == pytest.approx(np.mean(high - low) / 0.02, rel=5e-4)


def test_the_answer_names_the_data_and_the_references_and_has_a_picture_for_each(page, tmp_path):
    assert "engel.csv" in page.text[""] and str(ENGEL.parent) not in page.source
    assert "A rise of 100 in income goes with a rise of 48.5 in foodexp" in page.text["answer"]
    audit = ok.ols("y ~ x + C(g, ref=3)", simulated()).audit()
    named = Page(audit.report(tmp_path / "named.html", data_name="<b>Sales"))
    assert "<b>Sales" in named.text[""] and "g = 3" in named.text[""]
    assert len(named.pictures["answer"]) == 2 and "cause" not in named.text["answer"]


def test_a_mend_that_fails_gives_its_reason(audit, tmp_path):
    page = report(with_remedy(audit.fit, "foodexp ~ wealth"), tmp_path)
    assert re.search("could not be applied.*wealth", page.text["independence"])


def test_names_stay_text_on_the_page_and_in_its_pictures(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 6))
    data = dict(zip(HOSTILE, x.T, strict=False)) | {"<b>y": x[:, 0] ** 2 + x.sum(axis=1)}
    page = report(ok.ols("`<b>y` ~ .", data).audit(), tmp_path)
    assert all(name in page.text["model"] for name in HOSTILE)
    assert all(name[:12] in page.pictured("collinearity") for name in HOSTILE)
    assert "<b>y" in page.text[""]
    assert "<script" not in page.source and "<img src=x" not in page.source


FITS = {
    "streamed": lambda d: ok.ols("y ~ x + z", Streamed(d.lazy(), 40), time="t", cluster="g"),
    "ar": lambda d: ok.gls("y ~ x + z", d, ar=1, time="t"),
    "absorbed": lambda d: ok.ols("y ~ x + z | g", d),
    "iv": lambda d: ok.iv("y ~ x | d ~ z", d),
    "logit": lambda d: ok.logit("I(y > 1) ~ x + z", d),
    "lasso": lambda d: ok.lasso(d.select("x", "z").to_numpy(), d["y"]),
}


@pytest.mark.parametrize("name", FITS)
def test_every_estimator_has_a_report(name, tmp_path):
    page = report(FITS[name](simulated()).audit(), tmp_path)
    assert "Residuals against" in page.pictured("linearity")
    assert ("Autocorrelation" in page.pictured("independence")) == (name in ("streamed", "ar"))


def test_an_exact_fit_has_a_report_without_residuals(tmp_path):
    with pytest.warns(ok.OlskitWarning):
        fit = ok.ols("y ~ x", {"x": [1, 2], "y": [3, 5]})
    assert [key for key, own in report(fit.audit(), tmp_path).pictures.items() if own] == ["answer"]


def test_a_failed_report_leaves_the_old_file(tmp_path):
    x = np.random.default_rng(0).normal(size=(50, 2))
    audit, path = ok.ols(x, np.arange(50.0)).audit(), tmp_path / "report.html"
    path.write_text("old")
    x[3] += 1
    with pytest.raises(ok.OlskitError, match="has changed"):
        audit.report(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_audits_figure_heads_each_panel_with_its_finding(audit):
    changed = {
        key: replace(verdict, status="matters" if key == "normality" else "minor")
        for key, verdict in audit._verdicts.by_key.items()
    }
    axes = Audit(audit.fit, replace(audit._verdicts, by_key=changed)).plot().axes
    assert axes[0].get_title("left") == "Normal errors"
    assert [ax.texts[-1].get_text() for ax in axes[:2]] == ["Matters", "Minor"]
