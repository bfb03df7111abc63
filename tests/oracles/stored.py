"""R's stored answers, and the tables that they are about."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.reference import reference

FOLDER = Path(__file__).parent


def answers(name):
    cases = json.loads((FOLDER / "answers" / f"{name}.json").read_text(encoding="utf-8"))
    del cases["versions"]
    return cases


def each_case(name):
    """Run a test on every case that one script stored."""
    cases = answers(name)
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


@cache
def table(name):
    path = reference(name) if "/" in name else FOLDER / "data" / name
    return pl.read_csv(path, infer_schema_length=None)


def rows_of(case):
    data = table(case["data"])
    return data.filter(firm=case["firm"]) if case.get("firm") else data


def close(found, expected, rtol=1e-8, atol=0):
    """NaN agrees only with NaN, and so may not be most of what is expected, unless it is written
    out: as None, or as `np.nan` itself."""
    written = sum(value is None or value is np.nan for value in np.array(expected, object).ravel())
    found, expected = np.array(found, float), np.array(expected, float)
    assert np.isnan(expected).sum() - written <= expected.size / 2, "this compares NaN with NaN"
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=atol)
