"""What a fresh process imports. Timings are in `benchmarks/`."""

import json
import subprocess
import sys

from olskit.models.catalogue import MODELS


def printed(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return json.loads(done.stdout)


def test_a_plain_fit_imports_no_other_model_and_nothing_for_later():
    imported = printed(
        "import json, sys, olskit as ok\n"
        "str(ok.ols('y ~ x', {'x': [1, 2, 3, 4], 'y': [3, 5, 7, 10]}))\n"
        "print(json.dumps(list(sys.modules)))"
    )
    models = [f"olskit.models.{name}" for name in ("glm", "gls", "iv", "penalised", "robust")]
    later = ["olskit.audit", "olskit.results.store", "olskit.results.predict", "olskit.api.fits"]
    assert not {*models, *later, "numba", "polars", "matplotlib"}.intersection(imported)


def test_loading_knows_the_records_of_models_that_nothing_has_imported():
    from olskit.models.records import RECORDS
    from olskit.results.store import collection, saving  # noqa: F401

    known = printed(
        "import json, olskit as ok\n"
        "ok.load\n"
        "from olskit.models.records import RECORDS\n"
        "print(json.dumps(list(RECORDS)))"
    )
    assert set(known) == set(RECORDS)


def test_each_model_is_listed_under_its_own_name():
    assert [model.name for model in MODELS.values()] == list(MODELS)
