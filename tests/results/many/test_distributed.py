"""Groups of a Dask or Spark frame equal those of the same rows in memory."""

import pytest
from numpy.testing import assert_allclose

import olskit as ok
from tests.results.many.test_groups import stores


def check(data, rows):
    fits, expected = (ok.ols("y ~ x + z", each, by="g") for each in (data, rows))
    assert list(fits) == list(expected) and not fits._fits.made
    assert_allclose(fits.tidy()[["coef", "se", "p"]], expected.tidy()[["coef", "se", "p"]], 1e-9)
    assert_allclose(fits["b"].se, expected["b"].se, 1e-9)
    assert fits["b"].dropped == expected["b"].dropped


@pytest.fixture
def rows():
    return stores().select("g", "x", "z", "y").to_pandas()


def test_groups_on_dask(rows):
    check(pytest.importorskip("dask.dataframe").from_pandas(rows, npartitions=3), rows)


def test_groups_on_spark(rows, spark):
    check(spark.createDataFrame(rows), rows)
