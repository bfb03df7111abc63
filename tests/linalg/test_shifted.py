"""A product that reads columns in place gives the bits of one on the written matrix."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from olskit.linalg import compiled, products, shifted
from olskit.linalg.shifted import Shifted

ROWS = 2_347
LAYOUTS = {
    "by rows": lambda x: [x],
    "by columns": lambda x: [np.asfortranarray(x)],
    "vectors": lambda x: list(x.T.copy()),
    "strided vectors": lambda x: list(x.T),
    "every other row": lambda x: [np.repeat(x, 2, axis=0)[::2]],
    "reversed": lambda x: [x[::-1, ::-1].copy()[::-1, ::-1]],
    "float32": lambda x: [x.astype(np.float32)],
    "integers": lambda x: [(x * 8).astype(np.int32)],
    "big-endian": lambda x: [x.astype(">f8")],
    "unaligned": lambda x: [np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape)],
}


def answers(pieces, shift, kept, root, matrix):
    def fresh():
        cells = Shifted(pieces, shift, ROWS)
        if kept is not None:
            cells.keep(kept)
        return cells

    return {
        "written": fresh().written(),
        "first row": fresh().first_row(),
        "gram": fresh().gram(None),
        "weighted": fresh().gram(root),
        "matrix": fresh().times(matrix),
        "vector": fresh().times(matrix[:, -1].copy()),
        "squares": np.array(fresh().squares_and_last(matrix)),
    }


@pytest.mark.parametrize("dropping", [False, True])
@pytest.mark.parametrize(
    ("width", "unpacked"),
    [*((width, True) for width in (1, 2, 3, 12, 16, 32, 63, 70)), (32, False)],
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_products_in_place_equal_those_on_the_written_matrix(
    layout, width, unpacked, dropping, monkeypatch
):
    monkeypatch.setattr(products, "multiplies_unpacked", lambda: unpacked)
    rng = np.random.default_rng(width)
    pieces = [np.broadcast_to(1.0, ROWS), *LAYOUTS[layout](rng.normal(3, 1, (ROWS, width)))]
    shift = np.append(0, rng.normal(3, 1, width))
    kept = np.flatnonzero(rng.random(ROWS) < 0.9) if dropping else None
    z = (np.column_stack(pieces) - shift)[slice(None) if kept is None else kept]
    root, matrix = rng.random(len(z)), np.triu(rng.random((width + 1, width + 1)))
    found = []
    for patience in (np.inf, -1):
        monkeypatch.setattr(compiled, "PATIENCE", patience)
        found.append(answers(pieces, shift, kept, root, matrix))
    product = z @ matrix
    expected = {
        "written": z,
        "first row": z[0],
        "gram": z.T @ z,
        "weighted": z.T @ (z * root[:, None] ** 2),
        "matrix": product,
        "vector": product[:, -1],
        "squares": np.array([(product[:, :-1] ** 2).sum(axis=1), product[:, -1]]),
    }
    for name, value in expected.items():
        assert_array_equal(found[0][name], found[1][name], name)
        assert_allclose(found[1][name], value, 0, 1e-13 * np.abs(value).max(), err_msg=name)


def test_a_change_to_the_written_matrix_reaches_later_products(monkeypatch):
    monkeypatch.setattr(compiled, "PATIENCE", -1)
    cells = Shifted([np.ones((ROWS, 4))], np.zeros(4), ROWS)
    cells.written()[:] = 2
    assert_array_equal(cells.gram(None), np.full((4, 4), 4 * ROWS))


def test_a_copy_does_not_read_the_memory_of_the_original(monkeypatch):
    monkeypatch.setattr(compiled, "PATIENCE", -1)
    rows = np.full((ROWS, 4), 3.0)
    copy = pickle.loads(pickle.dumps(Shifted([rows], np.ones(4), ROWS)))
    rows[:] = 0
    assert_array_equal(copy.gram(None), np.full((4, 4), 4 * ROWS))


def test_columns_are_not_read_past_the_last(monkeypatch):
    monkeypatch.setattr(compiled, "PATIENCE", -1)
    with pytest.raises(AssertionError):
        Shifted([np.ones((ROWS, 3))], np.zeros(4), ROWS)


def test_a_blas_that_gives_other_bits_is_not_used(monkeypatch):
    monkeypatch.setattr(compiled, "PATIENCE", -1)
    monkeypatch.setattr(Shifted, "_gram", lambda self, root: np.zeros((4, 4)))
    monkeypatch.setattr(shifted, "_gram_agrees", shifted._gram_agrees.__wrapped__)
    gram = Shifted([np.ones((ROWS, 4))], np.zeros(4), ROWS).gram(None)
    assert_array_equal(gram, np.full((4, 4), ROWS))
