"""New rows are in the unit of the fit's, or are refused."""

import pytest

import olskit as ok

DATA = {"cost $": ["$1.50", "($2.00)", "$4.00", "$7.25"], "y": [1.0, 3, 2, 5]}


@pytest.fixture
def saved(tmp_path):
    ok.ols("y ~ `cost $`", DATA, vcov="classical").save(tmp_path / "model.json")
    return ok.load(tmp_path / "model.json")


@pytest.mark.parametrize("cell", ["€3.00", "3%", "A$3.00"])
@pytest.mark.parametrize("method", ["predict", "score", "update"])
def test_another_unit_is_refused_from_a_frame_or_a_file(saved, tmp_path, cell, method):
    (tmp_path / "new.csv").write_text(f"cost $,y\n{cell},1\n{cell},2\n", encoding="utf-8")
    for new in ({"cost $": [cell] * 2, "y": [1, 2]}, tmp_path / "new.csv"):
        with pytest.raises(ok.OlskitError, match=r"was in \$ in the fit"):
            getattr(saved, method)(new)


@pytest.mark.parametrize("cell", ["$3.00", "USD 3.00", 3])
def test_the_same_unit_or_none_is_read(saved, cell):
    assert saved.predict({"cost $": [cell]})[0] == pytest.approx(saved.coef[0] + 3 * saved.coef[1])


def test_a_groups_fit_knows_the_unit():
    data = {name: column * 2 for name, column in DATA.items()} | {"g": [0] * 4 + [1] * 4}
    with pytest.raises(ok.OlskitError, match="is in €"):
        ok.ols("y ~ `cost $`", data, by="g").predict({"cost $": ["€3.00"], "g": [1]})
