"""Several fits from one call."""

import pickle
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import olskit as ok
from tests.kinds import faulty


@pytest.fixture(scope="module")
def fits():
    return ok.quantile("y ~ a", faulty(), q=np.array([0.9, 0.1]))


def test_each_key_has_the_fit_of_its_own_call(fits):
    assert list(fits) == [0.9, 0.1] and not fits.failed and 0.5 not in fits
    alone = ok.quantile("y ~ a", faulty(), q=0.1)
    assert fits.tidy().filter(q=0.1).drop("q").equals(alone.tidy())
    assert fits.glance()["objective"][1] == alone.to_dict()["objective"]
    assert_array_equal(fits.predict(faulty())["0.1"], alone.predict(faulty()))
    long = fits.predict(faulty(), "confidence").filter(q=0.1).drop("q", "row")
    assert long.equals(alone.predict(faulty(), "confidence"))


def test_pandas_rows_keep_their_index(fits):
    assert list(fits.predict(faulty().to_pandas()[5:8]).index) == [5, 6, 7]


def test_failures_and_keys_of_several_parts_are_saved(tmp_path):
    data = faulty()[:21].with_columns(x=pl.Series(["a"] * 20 + ["b"]), term=pl.lit(2))
    with pytest.warns(ok.OlskitWarning, match="x = b, term = 2"):
        fits = ok.ols("y ~ a", data, by=["x", "term"])
    fits.save(tmp_path / "fits.json")
    for again in (ok.load(tmp_path / "fits.json"), pickle.loads(pickle.dumps(fits))):
        assert_allclose(again.tidy()[:, 3:], fits.tidy()[:, 3:], 1e-11)
        assert again.failed == fits.failed
        assert again.tidy().columns[:3] == ["x", "key[term]", "term"]
        with pytest.raises(KeyError, match="only 1 row"):
            again["b", 2]


def test_if_every_fit_fails_that_is_the_error():
    with pytest.raises(ok.OlskitError, match="no column `nothing`"):
        ok.quantile("y ~ nothing", faulty(), q=[0.1, 0.9])


@pytest.mark.parametrize("unit", ["us", "ns"])
def test_the_effects_of_times_are_found_by_time_in_any_unit(unit):
    times = np.array(["2024-01-01T06", "2024-01-02T06"], f"M8[{unit}]").repeat(2)
    effects = ok.ols("y ~ 1 | t", {"t": times, "y": [1, 3, 6, 8]}).fixed_effects()["t"]
    assert effects == pytest.approx({datetime(2024, 1, 1, 6): 2, datetime(2024, 1, 2, 6): 7})
