import csv
import io
import random

import pytest

from olskit.data.text.bitmaps import find_rows


def written(rows):
    writer, ends = csv.writer(text := io.StringIO()), []
    for row in rows:
        writer.writerow(row)
        ends.append(text.tell())
    return text.getvalue().encode(), ends


def random_rows(width, letters, lengths):
    rng = random.Random(width)
    return [
        ["".join(rng.choices(letters, k=rng.choice(lengths))) for _ in range(width)]
        for _ in range(150)
    ]


@pytest.mark.parametrize("lengths", [[1], [0, 1, 5, 90]])
@pytest.mark.parametrize("letters", ["abc", 'abc,"\n'])
@pytest.mark.parametrize("width", [1, 2, 5, 300])
def test_rows_agree_with_the_csv_module(width, letters, lengths):
    data, ends = written(random_rows(width, letters, lengths))
    assert find_rows(data + b"cut", ",", width) == (150, *ends[-2:])


@pytest.mark.parametrize("lengths", [[1], [0, 1, 5, 90]])
def test_a_long_row_is_not_hidden_by_a_short_one(lengths):
    rows = random_rows(3, 'abc,"\n', lengths)
    for at in range(149):
        uneven = [*rows[:at], [*rows[at], "a"], rows[at + 1][:2], *rows[at + 2 :]]
        assert find_rows(written(uneven)[0], ",", 3) is None


@pytest.mark.parametrize("cell", [b'a"b"', b'"a"b', b'"a" ', b'"a"\rb'])
def test_a_loose_quote_is_noticed_at_any_position(cell):
    assert all(find_rows(b"1" * at + b"," + cell + b"\n", ",", 2) is None for at in range(140))
