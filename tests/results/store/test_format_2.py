import json
from dataclasses import dataclass

import numpy as np
import pytest

import olskit as ok
from olskit import limits
from olskit.models import records
from olskit.results.store.arrays import decode_array, encode_array
from olskit.results.store.encoding import decode, encode
from olskit.results.store.saving import _digest
from tests.results.store.format_2 import FOLDER, answers, names, shown_in

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


def assert_still_holds(found, kept):
    """Results may gain keys, and notes may be reworded."""
    if isinstance(kept, dict):
        for key in kept.keys() - {"notes", "note"}:
            assert_still_holds(found[key], kept[key])
    elif isinstance(kept, list):
        for pair in zip(found, kept, strict=True):
            assert_still_holds(*pair)
    else:
        assert found == (pytest.approx(kept, rel=1e-9) if isinstance(kept, float) else kept)


@pytest.mark.parametrize("name", names())
def test_kept_file_gives_the_answers_that_it_was_saved_with(name):
    kept = json.loads((FOLDER / f"{name}.answers.json").read_text())
    assert "mean" in kept
    assert_still_holds(answers(ok.load(FOLDER / f"{name}.v2.json"), name), kept)


def test_kept_files_hold_every_record():
    held = {record for name in names() for record, _ in shown_in(name)}
    assert not records.RECORDS.keys() - held, "Run python -m tests.results.store.format_2"


@pytest.fixture
def declare():
    before = dict(records.RECORDS), dict(records.RECORD_OF)
    yield records.declare
    for table, kept in zip((records.RECORDS, records.RECORD_OF), before, strict=True):
        table.clear()
        table.update(kept)


@dataclass(frozen=True)
class Renamed:
    scale: float
    later: int = 7


def test_names_are_the_files_own_and_a_later_field_takes_its_default(declare):
    declare(Renamed, "example", "sigma=scale later")
    assert encode(Renamed(0.5, 1)) == {"type": "example", "sigma": 0.5, "later": 1}
    assert decode({"type": "example", "sigma": 0.5}) == Renamed(0.5, 7)


def test_attribute_that_is_not_declared_is_never_silently_lost(declare):
    declare(Renamed, "example", "scale")
    with pytest.raises(TypeError, match="later"):
        encode(Renamed(0.5, 1))


SQUARE = np.random.default_rng(0).normal(size=(60, 60))
ROWS = np.arange(60)[::-1]
# Each array, and the greatest share of its plain size in base64 that it may take.
ARRAYS = {
    "dense": (SQUARE, 1.03),
    "by columns": (SQUARE.T, 1.03),
    "symmetric": (SQUARE + SQUARE.T, 0.54),
    "triangular": (np.triu(SQUARE), 0.54),
    "zero": (np.zeros((60, 60)), 0.03),
    "odd values": (np.resize([-0.0, 0.0, np.nan, -np.inf, 5e-324], (20, 30, 2)), 1),
    "counts": (np.arange(3_000), 0.3),
    "negative": (np.arange(-1_500, 1_500, dtype=np.int32), 1.06),
    "dates": (np.arange(3_000).astype("datetime64[D]"), 0.3),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_packed_array_is_small_and_comes_back_bit_for_bit(name):
    array, share = ARRAYS[name]
    text = json.dumps(encode_array(array))
    copy = decode_array(json.loads(text))
    assert (copy.dtype, copy.strides) == (array.dtype, array.strides)
    assert copy.tobytes() == array.tobytes()
    assert len(text) < share * array.nbytes * 4 / 3


def test_repeated_rows_are_stored_once():
    array = SQUARE[ROWS]
    array[0], array[5, 5] = 1, 0
    saved = encode_array(array, (SQUARE, ROWS))
    assert decode_array(saved, (SQUARE, ROWS)).tobytes() == array.tobytes()
    assert len(json.dumps(saved)) < array.nbytes / 15


@pytest.fixture
def path(tmp_path):
    rng = np.random.default_rng(0)
    data = {"y": rng.normal(size=2_000), "g": np.arange(2_000) % 200}
    ok.ols("y ~ C(g)", data, vcov="HC1").save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_model_of_many_levels_takes_about_a_triangle_each_for_basis_and_meat(path):
    assert path.stat().st_size < 1.25 * 200**2 * 8 * 4 / 3


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"shape": [10**6, 10**6]}, f"{limits.MODEL_CELLS:,} cells"),
        ({"shape": [20_000, 20_000]}, "damaged"),
        ({"shape": [-201, -200]}, "damaged"),
        ({"dtype": "U999999999"}, "damaged"),
        ({"dtype": "object"}, "damaged"),
        ({"data": "AAAAAAAAAAA="}, "damaged"),
        ({"mask": ""}, "damaged"),
        ({"width": 3}, "damaged"),
        ({"rest": "repeated"}, "damaged"),
        ({"rest": "mirrored"}, "damaged"),
        ({"type": "later_record"}, "newer olskit"),
    ],
)
def test_mangled_or_oversized_array_is_refused_whatever_the_checksum(edit, words, path):
    document = json.loads(path.read_text())
    document["model"]["solution"]["basis"]["hi"] |= edit
    path.write_text(json.dumps(document | {"sha256": _digest(document["model"])}))
    with pytest.raises(ok.OlskitError, match=words):
        ok.load(path)
