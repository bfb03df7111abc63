import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest

import olskit as ok
from olskit.results.store import saving
from tests import kinds
from tests.oracles.stored import close
from tests.results.kept import KEPT, MODELS, fitted, predictions

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_saved_or_pickled_fit_answers_bit_for_bit(kind, path):
    new = kinds.KINDS[kind].new_rows(kinds.faulty())
    assert_comes_back(kinds.fit(kind), lambda fit: fit.predict(new, unseen="nan"), path)


@pytest.mark.parametrize("kind", KEPT)
def test_every_kind_of_record_comes_back_bit_for_bit(kind, path):
    assert_comes_back(fitted(kind), lambda fit: predictions(fit, kind), path)


def assert_comes_back(fit, predict, path):
    fit.save(path)
    assert np.isfinite(predict(fit)).any()
    for copy in (ok.load(path), pickle.loads(pickle.dumps(fit))):
        assert str(copy) == str(fit)
        assert copy.to_dict() == fit.to_dict()
        np.testing.assert_array_equal(copy.cov, fit.cov)
        np.testing.assert_array_equal(predict(copy), predict(fit))
        copy.save(path.with_name("again.json"))
        assert path.with_name("again.json").read_bytes() == path.read_bytes()
        with pytest.raises(ok.OlskitError, match="needs the data's rows"):
            _ = copy.residuals


@pytest.mark.parametrize("kind", KEPT)
def test_version_1_file_still_opens(kind):
    expected = json.loads((MODELS / "expected.json").read_text())[kind]
    fit = ok.load(MODELS / f"{kind}.v1.json")
    close(predictions(fit, kind), expected.pop("predictions"), 1e-10)
    for key, value in expected.items():
        found = fit.to_dict()[key]
        if isinstance(value, dict):
            assert list(found) == list(value)
            found, value = list(found.values()), list(value.values())
        close(found, value, 1e-10)
    assert fit.method in str(fit)


def private(count):
    """Sorted columns, so that their medians are a row too."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(np.sort(rng.uniform(1, 9, (count, 4)), axis=0), columns=list("yxzw"))
    return data.assign(
        t=np.sort(rng.uniform(1, 9, count)),
        person=[f"secret{i // 2}" for i in range(count)],
        g=np.arange(count) % 3,
    )


@pytest.mark.parametrize(
    ("estimator", "formula", "options"),
    [
        (ok.ols, "y ~ scale(x) + poly(z, 2)", {"cluster": "person", "weights": "w"}),
        (ok.ols, "y ~ lag(x)", {"time": "t", "vcov": "HAC"}),
        (ok.ols, "y ~ x | g", {"cluster": "person"}),
        (ok.iv, "y ~ w | x ~ z", {}),
        (ok.gls, "y ~ x", {"ar": 1, "time": "t"}),
        (ok.gls, "y ~ x", {"variance": "center(z)"}),
        (ok.ridge, "y ~ x + z", {"alpha": 1}),
        (ok.lasso, "y ~ x + z", {"alpha": 0.1}),
    ],
)
def test_file_holds_no_cell_of_the_data(estimator, formula, options, path):
    data = private(2_000)
    fit = estimator(formula, data, **options)
    fit.save(path)
    text = path.read_text()
    numbers = [float(found) for found in re.findall(r"\d+\.\d+(?:e[-+]\d+)?", text)]
    assert not np.isin(numbers, data[list("yxzw")]).any()
    assert not np.isin(numbers, data.t[:-1]).any()  # a forecast counts from the last time
    assert "secret" not in text
    assert len(text) < 14_000 and len(pickle.dumps(fit)) < 16_000


def test_every_truncation_is_refused(path):
    fitted("ols").save(path)
    content = path.read_bytes()
    for size in range(0, len(content) - 1, 211):
        path.write_bytes(content[:size])
        with pytest.raises(ok.OlskitError, match="truncated"):
            ok.load(path)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda text: text.replace('"version":', '"version":9'), "newer olskit"),
        (lambda text: text.replace('"nobs":90', '"nobs":91'), "edited"),
        (lambda text: "[1, 2]", "not an olskit model"),
        (lambda text: json.dumps(fitted("ols").to_dict()), "not an olskit model"),
    ],
)
def test_newer_edited_or_foreign_file_is_refused(edit, words, path):
    fitted("ols").save(path)
    path.write_text(edit(path.read_text()))
    with pytest.raises(ok.OlskitError, match=words):
        ok.load(path)


@pytest.mark.parametrize(
    "edit",
    [("x + scale(z)", "scale(z) + x"), ('["scale(z)",', '["z",'), ('"nobs":20', '"nobs":"2"')],
)
def test_file_whose_parts_do_not_fit_is_refused_whatever_its_checksum(edit, path):
    ok.ols("y ~ x + scale(z)", private(20)).save(path)
    document = json.loads(path.read_text().replace(*edit))
    path.write_text(json.dumps(document | {"sha256": saving._digest(document["model"])}))
    with pytest.raises(ok.OlskitError, match="damaged"):
        ok.load(path)
