import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from braffast import kernels
from tests import oracle, texture_oracle
from tests.kernels.test_images import IMAGES, noise


@pytest.mark.parametrize("name", IMAGES)
def test_texture_equals_its_definition(name):
    image = IMAGES[name]()
    patches = np.moveaxis(oracle.patches(np.moveaxis(image, 2, 0)), 0, -1).reshape(-1, 32, 32, 3)
    expected = np.array([texture_oracle.texture(patch) for patch in patches])
    assert_allclose(kernels.texture(image), expected, rtol=1e-3, atol=2e-4)


def test_flips_and_quarter_turns_change_nothing():
    patch = noise(32, 32)
    for turned in (patch[::-1], patch[:, ::-1], np.rot90(patch), patch.swapaxes(0, 1)):
        assert_allclose(kernels.texture(turned), kernels.texture(patch), atol=1e-5)


def test_a_patch_does_not_depend_on_its_neighbours_in_the_batch():
    image = noise(96, 320)
    chosen = np.array([[2, 9], [0, 0], [1, 4]])
    assert_array_equal(kernels.texture(image, chosen), kernels.texture(image)[[29, 0, 14]])


@pytest.mark.parametrize(("dimensions", "components"), [(1, 1), (117, 16), (20, 11)])
def test_project_is_a_matrix_product(dimensions, components):
    random = np.random.default_rng(0)
    vectors = random.random((37, dimensions), np.float32)
    matrix = random.random((dimensions, components), np.float32)
    found = kernels.project(vectors, matrix)
    assert_allclose(found, vectors.astype(float) @ matrix, rtol=1e-5)
    assert_array_equal(kernels.project(vectors[5:9], matrix), found[5:9])


def test_moment_sums_count_whole_units_and_clip():
    unit = kernels.MOMENT_UNIT
    sums = kernels.moment_sums(np.array([[1.5, -100], [-0.25, 0.6 / unit]], np.float32))
    assert_array_equal(sums, [[1.25 * unit, 1 - 32 * unit], [2.3125 * unit**2, 1 + 1024 * unit**2]])
