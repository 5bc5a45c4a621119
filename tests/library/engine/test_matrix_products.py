"""The DQN's matrix products against NumPy's, on integers, for which both are exact."""

from itertools import product

import numba
import numpy as np
import pytest

from qlib._engine.matrix_products import multiply_matrices

pytestmark = pytest.mark.slow

# Each side of every tile's size, of a 64-bit mask, and of the limit for BLAS.
SIZES = 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 128, 131


@numba.njit
def multiply_compiled(a, b, result):
    multiply_matrices(a, b, result)


@pytest.mark.parametrize("orders", ["CC", "FC", "CF"])
def test_product_equals_numpy_and_writes_nothing_else(orders):
    rng = np.random.default_rng(0)
    for m, k, n in product(SIZES, repeat=3):
        a = rng.integers(-9, 10, (m, k)) * (rng.random((m, k)) < rng.random())
        b = rng.integers(-9, 10, (k, n))
        padded = np.full((m + 2, n), np.nan, np.float32)
        multiply_compiled(
            np.array(a, np.float32, order=orders[0]),
            np.array(b, np.float32, order=orders[1]),
            padded[1:-1],
        )
        assert np.array_equal(padded[1:-1], a @ b), (m, k, n)
        assert np.isnan(padded[[0, -1]]).all(), (m, k, n)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_overflowed_is_not_skipped(value):
    a, result = np.zeros((2, 64), np.float32), np.empty((2, 64), np.float32)
    a[1, 40] = value
    multiply_compiled(a, np.ones((64, 64), np.float32), result)
    np.testing.assert_array_equal(result, [[0] * 64, [value] * 64])
