from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from braffast import kernels
from braffast.errors import BraffastError
from tests import oracle
from tests.shared_data import real_file


def noise(rows, columns, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (rows, columns, 3), np.uint8)


def nearly_flat():
    image = np.full((64, 64, 3), (20, 3, 60), np.uint8)
    image[0, 0] = image[48, 48] = 255
    image[5, 40] += 1
    return image


def grating():
    y, x = np.mgrid[:64, :64]
    return np.repeat((127.5 + 127.5 * np.cos((x + y) * np.pi / 4))[..., None], 3, 2).astype("u1")


IMAGES = {
    "tissue": lambda: np.asarray(Image.open(real_file("glas/images/testA_1.jpg")))[:100, :170],
    "noise": lambda: noise(67, 333),
    "one patch": lambda: noise(32, 32),
    "black": lambda: np.zeros((33, 65, 3), np.uint8),
    "flat": lambda: np.full((32, 64, 3), (200, 90, 170), np.uint8),
    "nearly flat": nearly_flat,
    "grating": grating,
    "every other column": lambda: noise(70, 140)[:, ::2],
    "upside down crop": lambda: noise(80, 90)[::-1, 7:-5],
    "channels reversed": lambda: noise(40, 70)[..., ::-1],
    "fortran": lambda: np.asfortranarray(noise(64, 40)),
    "broadcast row": lambda: np.broadcast_to(noise(1, 70), (40, 70, 3)),
}


@cache
def expected(name, boundary):
    return oracle.describe(IMAGES[name](), boundary)


@pytest.mark.parametrize("boundary", kernels.BOUNDARIES)
@pytest.mark.parametrize("name", IMAGES)
def test_descriptors_equal_direct_filtering(name, boundary):
    found = kernels.describe(IMAGES[name](), boundary)
    assert found.dtype == np.float32
    assert_allclose(found, expected(name, boundary), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", IMAGES)
def test_stains_equal_the_oracle(name):
    image = IMAGES[name]()
    assert_allclose(kernels.deconvolve(image), oracle.deconvolve(image), rtol=0, atol=4e-6)


def test_white_has_no_stain_at_all():
    assert not kernels.deconvolve(np.full((3, 50, 3), 255, np.uint8)).any()


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (9, 200), (33, 129), (70, 17)])
def test_responses_equal_direct_filtering(shape):
    plane = np.random.default_rng(1).normal(size=shape)
    assert_allclose(kernels.gabor_responses(plane), oracle.responses(plane), rtol=0, atol=5e-6)


def test_threads_change_no_bit():
    image = noise(1100, 2100)
    for run in (
        lambda threads: kernels.deconvolve(image, threads),
        lambda threads: kernels.describe(image, "wrap", threads),
        lambda threads: kernels.describe(image[:300, :999], "continuous", threads),
        lambda threads: kernels.gabor_responses(image[:200, :, 0], threads),
    ):
        assert_array_equal(run(1), run(3))


@pytest.mark.parametrize("boundary", kernels.BOUNDARIES)
def test_masks_blank_pixels_or_skip_patches(boundary):
    image = noise(70, 100)
    pixels = np.random.default_rng(2).random((70, 100)) < 0.7
    blanked = np.where(pixels[..., None], image, np.uint8(255))
    assert_array_equal(
        kernels.describe(image, boundary, mask=pixels), kernels.describe(blanked, boundary)
    )
    assert_array_equal(image, noise(70, 100))
    chosen = np.array([[1, 0, 1], [0, 0, 1]], bool)
    assert_array_equal(
        kernels.describe(image, boundary, mask=chosen),
        kernels.describe(image, boundary) * chosen[..., None],
    )


def test_out_is_filled_and_returned():
    image, out = noise(32, 64), np.empty((1, 2, 96), np.float32)
    assert kernels.describe(image, out=out) is out
    assert_array_equal(out, kernels.describe(image))


def test_images_without_a_patch_or_pixel_give_empty_results():
    assert kernels.describe(noise(31, 200)).shape == (0, 6, 96)
    assert kernels.deconvolve(noise(4, 0)).shape == (2, 4, 0)
    assert kernels.gabor_responses(np.zeros((0, 4))).shape == (24, 0, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.describe(np.zeros((64, 64), np.uint8)), "rows, columns, 3"),
        (lambda: kernels.describe(np.zeros((64, 64, 4), np.uint8)), "rows, columns, 3"),
        (lambda: kernels.deconvolve(np.zeros((64, 64, 3))), "uint8"),
        (lambda: kernels.deconvolve([[1, 2], [3]]), "must be an array"),
        (lambda: kernels.describe(noise(32, 32), "mirror"), "boundary"),
        (lambda: kernels.describe(noise(32, 32), threads=0), "threads"),
        (lambda: kernels.describe(noise(32, 32), mask=np.ones((5, 5), bool)), "mask"),
        (lambda: kernels.describe(noise(32, 32), out=np.empty((1, 1, 96))), "float32"),
        (lambda: kernels.deconvolve(noise(2, 2), out=np.empty((2, 2, 2), "f4").T), "contiguous"),
        (lambda: kernels.gabor_responses(noise(4, 4)), "2-dimensional"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(BraffastError, match=message):
        call()


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("BRAFFAST_SIMD", "mmx")
    with pytest.raises(BraffastError, match="choose from: baseline"):
        kernels.deconvolve(noise(1, 1))


@given(st.floats(1, 9), st.floats(1, 9), st.integers(20, 90), st.integers(20, 1200))
def test_shrinking_is_an_area_average_however_it_is_cut(down, across, rows, columns):
    image, scale = noise(rows, columns), (down, across)
    shape = (round(rows / down), round(columns / across))
    whole = np.empty((*shape, 3), np.uint8)
    kernels.shrink_area(image, (0, 0), scale, whole, (0, 0))
    assert np.abs(whole - oracle.area_average(image, scale, shape)).max() < 0.51

    top, left = shape[0] // 2, shape[1] // 2
    origin = (int(top * down), int(left * across))
    part = np.empty_like(whole)[top:, left:]
    kernels.shrink_area(image[origin[0] :, origin[1] :], origin, scale, part, (top, left))
    assert_array_equal(part, whole[top:, left:])


def test_each_exported_stain_deconvolves_to_itself():
    units = kernels.STAINS / np.linalg.norm(kernels.STAINS, axis=1, keepdims=True)
    pure = np.uint8(np.round(256 * np.exp(-units) - 1))
    assert_allclose(kernels.deconvolve(pure[None])[:, 0], np.eye(2), atol=0.01)


@pytest.mark.parametrize("columns", [2, 7, 40_001])
def test_halving_rounds_the_mean_of_four_pixels(columns):
    image = noise(9, columns)[::-1]
    expected = image[2:8, : columns // 2 * 2].reshape(3, 2, -1, 2, 3).sum(axis=(1, 3)) / 4 + 0.5
    found = np.zeros((3, columns // 2 + 1, 3), np.uint8)
    kernels.shrink_area(image[1:], (1, 0), (2, 2), found[:, :-1], (1, 0))
    assert_array_equal(found[:, :-1], np.floor(expected))
    assert not found[:, -1].any()
