import csv
import io
import random

import numpy as np
import pytest

from olskit.data.bitmaps import find_rows


def test_rows_agree_with_the_csv_module():
    rng = random.Random(0)
    rows = [
        ["".join(rng.choices('abc,"\n', k=rng.choice([0, 1, 5, 90]))) for _ in range(width)]
        for width in rng.choices(range(1, 6), k=5000)
    ]
    writer, ends = csv.writer(text := io.StringIO()), []
    for row in rows:
        writer.writerow(row)
        ends.append(text.tell() - 1)
    found = find_rows(text.getvalue().encode(), ",")
    np.testing.assert_array_equal(found, (ends, [len(row) for row in rows]))


@pytest.mark.parametrize("cell", [b'a"b"', b'"a"b', b'"a" '])
def test_a_loose_quote_is_noticed_at_any_position(cell):
    assert all(find_rows(b"1" * at + b"," + cell + b"\n", ",") is None for at in range(140))
