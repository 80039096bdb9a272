"""The 16-bit products against NumPy's doubles."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazescreen.training import rounded, tiles

WIDTHS = st.sampled_from([32, 128, 512])


def singles(random, rows, columns):
    """Rows and columns of very different sizes, as gradients have."""
    sizes = 10 ** random.uniform(-4, 1, (rows, 1)) * 10 ** random.uniform(-2, 1, columns)
    return (random.normal(size=(rows, columns)) * sizes).astype(np.float32)


def product(left, right):
    out = np.full((len(left), len(right[1])), np.nan, np.float32)
    rounded.multiply(left, right, out)
    return out


def assert_is_product(found, left, right):
    left, right = left.astype(float), right.astype(float)
    largest = np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=0))
    assert (np.abs(found - left @ right) <= 1e-4 * largest).all()


@given(st.integers(0, 300), WIDTHS, WIDTHS, st.integers(0, 2**32))
def test_products_of_any_number_of_rows(rows, depth, width, seed):
    random = np.random.default_rng(seed)
    left, right = singles(random, rows, depth), singles(random, depth, width)
    assert_is_product(product(left, rounded.prepared(right)), left, right)
    assert_is_product(product(left, rounded.prepared_transpose(right.T.copy())), left, right)
    other = singles(random, rows, width)
    assert_is_product(rounded.transposed_product(left, other), left.T, other)


@pytest.mark.parametrize("matrix", [np.ones((512, 512)), -np.eye(512), np.zeros((512, 512))])
def test_the_largest_sums_and_integers_do_not_overflow(matrix):
    matrix = (3e6 * matrix).astype(np.float32)
    np.testing.assert_allclose(product(matrix, rounded.prepared(matrix)), matrix @ matrix, 1e-3)
    np.testing.assert_allclose(rounded.transposed_product(matrix, matrix), matrix @ matrix, 1e-3)


def test_the_loop_for_other_processors_gives_the_same_result(monkeypatch):
    random = np.random.default_rng(0)
    left, right = singles(random, 11, 64), rounded.prepared(singles(random, 64, 32))
    expected = product(left, right)
    monkeypatch.setattr(tiles, "_IS_X86", not tiles._IS_X86)
    found = np.empty_like(expected)
    numba.njit(rounded._multiply_tiles.py_func)(rounded._by_row(left), right, found, False)
    np.testing.assert_allclose(found, expected, 1e-6)
