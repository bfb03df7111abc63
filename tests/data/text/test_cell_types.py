"""The short cuts for plain columns must read each one as the full examination does."""

import random
import re

import polars as pl
import pytest

from olskit.data.text import cell_types as evidence
from olskit.data.text import notations
from olskit.data.text.type_inference import Marks, TypeInference
from olskit.errors import OlskitError

KINDS = [
    ["1", "-30", "0", "1234"],
    ["12.5", "-0.5", "2.0", "1e5", "1.5", "1.50"],
    ["2.0", "3.0", "4"],
    ["12", "1.234", "0.125", "7.5"],
    ["999999999999999", "1000000000000000", "0.5"],
    ["north", "region 3", "é"],
    ["true", "False"],
    ["USD 3", "EUR 4"],
    ["Infinity", "inf"],
    ["Jan 2, 2024", "March 4 2024"],
]
ODD = [None, "", "NA", "nan", "?", " 3", "007", "+1", "-0", "North", "1,234", "a\xa0b", "e\u0301"]


def outcome(cells, as_labels):
    notes, column = [], pl.Series(cells, dtype=pl.String)
    judge = TypeInference(Marks(), (), notes.append)
    found = evidence.gather(column, as_labels, (), str)
    try:
        typed = (judge.labels if as_labels else judge.values)("x", found)(column)
    except OlskitError as error:
        return str(error)
    return typed.dtype, repr(typed.to_list()), notes


@pytest.mark.parametrize("as_labels", [False, True])
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind[0])
def test_short_cuts_change_no_reading_and_no_refusal(monkeypatch, kind, as_labels):
    rng = random.Random(0)
    columns = [rng.choices(kind, k=4) for _ in range(6)]
    columns += [[*rng.choices(kind, k=3), odd] for odd in ODD]
    columns += [[odd, *rng.choices(kind, k=3)] for odd in ODD]
    quick = [outcome(cells, as_labels) for cells in columns]
    monkeypatch.setattr(evidence, "_plain_numbers", lambda *_: None)
    monkeypatch.setattr(notations, "MAY_BE_TYPED", re.compile(""))
    monkeypatch.setattr(notations, "FEW_CELLS", -1)
    assert quick == [outcome(cells, as_labels) for cells in columns]
