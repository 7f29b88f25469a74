"""Synthetic pictures, and independent ways to read and shrink them."""

import numpy as np
import openslide


def picture(rows, columns, seed=0):
    """Pink and purple waves with fine noise: no two places look alike."""
    rng = np.random.default_rng(seed)
    y, x = np.ogrid[:rows, :columns]
    wave = (np.sin(x / 9 + y / 31) + np.sin(y / 7 - x / 53) + np.sin(x * y / 4001)).astype("f4")
    pixels = wave[..., None] * np.float32([18, 30, 12]) + np.float32([180, 120, 190])
    return (pixels + rng.integers(-12, 13, pixels.shape, np.int8)).astype(np.uint8)


def whole_level(slide, index=0):
    down, across = slide.levels[index].downsample
    view = slide.view((slide.mpp_yx[0] * down, slide.mpp_yx[1] * across))
    assert (view.level, view.shrink) == (index, (1, 1))
    return view.read(0, 0, view.height, view.width)


def openslide_level(path, shape):
    """OpenSlide's pixels for its level of this shape, with white for what is transparent."""
    with openslide.OpenSlide(path) as slide:
        index = slide.level_dimensions.index(shape[::-1])
        rgba = np.asarray(slide.read_region((0, 0), index, shape[::-1]))
    return np.where(rgba[..., 3:] == 0, 255, rgba[..., :3])


def assert_equals_openslide(slide):
    for index, level in enumerate(slide.levels):
        expected = openslide_level(slide.path, (level.height, level.width))
        np.testing.assert_array_equal(whole_level(slide, index), expected)


def area_average(pixels, factors, shape):
    """The exact mean over each output pixel, from the image's running sum, in float64."""
    result = pixels.astype(float)
    for factor, size in zip(factors, shape, strict=True):
        edges = np.minimum(np.arange(size + 1) * factor, len(result))
        whole = np.minimum(edges.astype(int), len(result) - 1)
        before = np.cumsum(result, axis=0) - result
        sums = before[whole] + (edges - whole)[:, None, None] * result[whole]
        result = (np.diff(sums, axis=0) / np.diff(edges)[:, None, None]).swapaxes(0, 1)
    return result
