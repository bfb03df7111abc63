import numpy as np
import pytest
from scipy import sparse

from olskit.data.chunk import Chunk
from olskit.design.parts import Compressed
from olskit.linalg import compiled
from olskit.linalg.shifted import Shifted

MATRIX = sparse.random_array((200, 15), density=0.06, format="csr", rng=0)


def test_a_sparse_cross_product_has_the_same_bits_once_it_is_compiled(monkeypatch):
    part, weight = Compressed(np.arange(15), MATRIX), np.random.default_rng(0).random(200)
    grams = []
    for patience in (np.inf, -1):
        monkeypatch.setattr(compiled, "PATIENCE", patience)
        grams.append(part.cross(part, weight))
    assert np.array_equal(*grams)
    np.testing.assert_allclose(grams[0], MATRIX.toarray().T * weight @ MATRIX.toarray(), 1e-13)


@pytest.mark.parametrize("shift", [0, 2])
def test_any_run_of_sparse_rows_is_that_of_the_dense_ones(shift):
    chunk = Chunk({"x": MATRIX}, {}, 200)
    for begin in range(200):
        run = chunk.slice(begin, begin + 3)
        written = Shifted([run.values["x"]], np.full(15, float(shift)), run.size).written()
        assert np.array_equal(written, MATRIX.toarray()[begin : begin + 3] - shift)
