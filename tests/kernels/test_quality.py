import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from braffast.errors import BraffastError
from braffast.kernels.images import quality_measures


def plain_measures(patch):
    green = patch[..., 1].astype(float)

    def squares(step, unit):
        taps = np.zeros(2 * step + 1)
        taps[[0, step, -1]] = -1, 2, -1
        sizes = np.abs([ndimage.correlate1d(green, taps, axis) for axis in (0, 1)])
        return np.mean((unit * np.minimum(np.floor(sizes / unit + 0.5), 49)) ** 2, axis=0)

    planes = np.array([squares(1, 1), squares(3, 2), green])[:, 3:29, 3:29]
    quadrants = planes.reshape(3, 2, 13, 2, 13)
    return np.reshape([*quadrants.mean((2, 4)), quadrants[2].max((1, 3))], (4, 4))


@pytest.mark.parametrize("contrast", [3, 20, 2000])
def test_measures_equal_plain_filters(contrast):
    noise = np.random.default_rng(0).normal(128, contrast, (70, 110, 3))
    image = noise.clip(0, 255).astype(np.uint8)[::-1, 5:]
    positions = np.array([[1, 2], [0, 0], [1, 0]])
    expected = [plain_measures(image[y : y + 32, x : x + 32]) for y, x in 32 * positions]
    assert_allclose(quality_measures(image, positions), np.dstack(expected), rtol=1e-5)


def test_a_position_off_the_image_is_refused():
    with pytest.raises(BraffastError, match="out of range"):
        quality_measures(np.zeros((63, 64, 3), np.uint8), np.array([[1, 0]]))
