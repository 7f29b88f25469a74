import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from braffast import kernels
from braffast.errors import BraffastError

SIZES = (st.integers(1, 150), st.integers(1, 140), st.integers(1, 100), st.integers(0, 99))


@given(*SIZES, st.sampled_from([0, 1e4]), st.sampled_from([1, 1e5]))
def test_assign_equals_brute_force(count, words, dimensions, seed, offset, outlier):
    random = np.random.default_rng(seed)
    vectors = (random.normal(size=(count, dimensions)) + offset).astype(np.float32)
    codebook = (random.normal(size=(words, dimensions)) + offset).astype(np.float32)
    codebook[-1] *= outlier
    distances = cdist(vectors, codebook, "sqeuclidean")
    codes = kernels.assign(vectors, codebook)
    assert_allclose(distances[np.arange(count), codes], distances.min(1), rtol=2e-6)


@given(*SIZES)
def test_exact_ties_go_to_the_lowest(count, words, dimensions, seed):
    random = np.random.default_rng(seed)
    vectors = random.integers(0, 3, (count, dimensions))
    codebook = random.integers(0, 3, (words, dimensions))
    nearest = cdist(vectors, codebook, "sqeuclidean").argmin(1)
    assert_array_equal(kernels.assign(vectors, codebook), nearest)


def test_assign_keeps_leading_axes_and_ignores_threads():
    random = np.random.default_rng(0)
    vectors, codebook = random.random((200, 90, 96)), random.random((128, 96))
    codes = kernels.assign(vectors, codebook, 1)
    assert codes.shape == (200, 90)
    assert_array_equal(codes, kernels.assign(vectors, codebook, 3))
    assert kernels.assign(np.empty((0, 96)), codebook).shape == (0,)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e300])
@pytest.mark.parametrize("words", [1, 9])
@pytest.mark.parametrize("side", [0, 1])
def test_values_that_are_not_finite_are_refused(bad, words, side):
    random = np.random.default_rng(0)
    arrays = [random.random((70, 20)), random.random((words, 20))]
    arrays[side][-1, 3] = bad
    with pytest.raises(BraffastError, match="NaN, infinite"):
        kernels.assign(*arrays)


@pytest.mark.parametrize("shape", [(0, 4), (3, 5), (4,)])
def test_a_codebook_that_does_not_fit_is_refused(shape):
    with pytest.raises(BraffastError, match="codebook"):
        kernels.assign(np.zeros((2, 4)), np.zeros(shape))


def test_sums_by_code():
    vectors = np.array([[1, 2], [3, 4], [5, 6]], np.float32)
    sums = kernels.sum_by_code(vectors, np.array([1, 2, 0.5]), np.array([2, 0, 2], np.int32), 3)
    assert_array_equal(sums, [[6, 8], [0, 0], [3.5, 5]])


def test_window_frequencies_count_kept_patches_inside_the_grid():
    codes = np.array([[0, 1, 2], [1, -1, 2]], np.int16)
    found = kernels.window_frequencies(codes, np.array([[0, 0], [0, 2]]), 2, 3)
    assert_allclose(found, [[1 / 3, 2 / 3, 0], [0, 0, 1]], rtol=1e-6)
