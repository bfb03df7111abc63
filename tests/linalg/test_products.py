import numpy as np
import pytest

from olskit.linalg import extended, products
from tests.exact import rational


@pytest.mark.parametrize("width", [1, 2, 3, 12, 21, 25, 37, 64, 65, 130])
@pytest.mark.parametrize("rows", [5, 1024, 2051])
@pytest.mark.parametrize("unpacked", [False, True])
def test_products_are_exact_on_whole_numbers_at_every_shape(unpacked, rows, width, monkeypatch):
    monkeypatch.setattr(products, "multiplies_unpacked", lambda: unpacked)
    rng = np.random.default_rng(0)
    x = rng.integers(-9, 9, (rows, width))
    matrix = np.triu(rng.integers(-9, 9, (width, width)))
    matrix[:, width // 2] = 0
    for held in (x.astype(float), products.scale_rows(x.astype(float), np.ones(rows))):
        assert (products.cross(held, held) == x.T @ x).all()
        assert (products.cross(held[:, 1:], held) == x[:, 1:].T @ x).all()
        assert (products.times(held, matrix * 1.0) == x @ matrix).all()
        assert products.times(held, np.zeros((width, 0))).shape == (rows, 0)
        assert (products.take_rows(held, np.arange(rows)[::-1]) == x[::-1]).all()


def test_long_columns_start_at_cache_lines():
    columns = products.empty_columns(1025, 3).T
    assert [column.ctypes.data % 64 for column in columns] == [0, 0, 0]


@pytest.mark.parametrize(("slices", "error"), [(1, 1e-20), (extended.ALL_SLICES, 1e-30)])
def test_extended_cross_product_has_its_digits(slices, error):
    x = np.random.default_rng(0).normal(size=(300, 3)) * [1e-9, 1, 1e9]
    found, exact = extended.gram(x, slices, products.cross), rational(x).T @ rational(x)
    norms = np.linalg.norm(x, axis=0)
    missed = (rational(found.hi) + rational(found.lo) - exact).astype(float)
    assert np.abs(missed / norms / norms[:, None]).max() < error
