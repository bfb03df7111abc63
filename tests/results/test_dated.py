import json

import pytest

import olskit as ok
from tests.oracles.stored import close
from tests.results.dated import CASES, FOLDER, answers


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize("name", CASES)
def test_format_1_keeps_its_seconds_and_its_calendar(name, tmp_path):
    expected = json.loads((FOLDER / "expected.json").read_text())[name]
    fit = ok.load(FOLDER / f"{name}.v1.json")
    fit.save(tmp_path / "again.json")
    for copy in (fit, ok.load(tmp_path / "again.json")):
        for key, values in answers(copy, name).items():
            close(values, expected[key], 1e-10)
