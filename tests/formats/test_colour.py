"""Colour profiles and orientation."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from braffast.slides.slide import open_slide
from tests.slides.pictures import picture

PIXELS = picture(100, 150)
ADOBE_RGB = imagecodecs.cms_profile("adobergb")
# From linear sRGB to linear Adobe RGB (1998), which has the same white.
TO_ADOBE = np.array([[0.71513, 0.28487, 0], [0, 1, 0], [0, 0.04116, 0.95884]])


def read(path):
    with open_slide(path, 1.82, force_mpp=True) as slide:
        return slide.read()


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp", "a.jpg"])
def test_a_picture_saved_in_adobe_rgb_keeps_its_colours(tmp_path, name):
    linear = ((PIXELS / 255 + 0.055) / 1.055) ** 2.4
    saved = (255 * (linear @ TO_ADOBE.T) ** (256 / 563)).round().astype(np.uint8)
    options = {"quality": 100, "subsampling": 0} if name == "a.jpg" else {"lossless": True}
    Image.fromarray(saved).save(tmp_path / name, icc_profile=ADOBE_RGB, **options)
    assert np.abs(saved - PIXELS.astype(int)).mean() > 5
    assert np.abs(read(tmp_path / name) - PIXELS.astype(int)).mean() < 1


def test_a_scanners_profile_is_not_applied(tmp_path):
    profile = ADOBE_RGB
    for encoding in ("ascii", "utf-16-be"):
        profile = profile.replace("Adobe".encode(encoding), "Scope".encode(encoding))
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, iccprofile=profile)
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), PIXELS)


@pytest.mark.parametrize("orientation", [3, 6])
@pytest.mark.parametrize("layout", [{"tile": (64, 64)}, {"rowsperstrip": 9}, {}], ids=str)
@pytest.mark.parametrize("compression", [None, "lzw", "zstd"])
def test_pixels_come_in_their_stored_order(tmp_path, orientation, layout, compression):
    pixels = PIXELS if layout else np.tile(PIXELS, (21, 14, 1))  # one strip, which is streamed
    options = {"extratags": [(274, "H", 1, orientation, True)], "rowsperstrip": 9999} | layout
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression=compression, **options)
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), pixels)
