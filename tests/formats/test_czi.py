import sys

import numpy as np
import pytest

from braffast.errors import BraffastError
from braffast.slides.slide import open_slide
from tests.formats.czi_files import write_czi
from tests.slides.pictures import assert_equals_openslide, picture, whole_level

PIXELS = picture(160, 280)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "slide.czi"


def scene(pixels, top, left, **indices):
    """Frames of 100 px that overlap by 40, and one tile at a quarter of the size."""
    corners = [
        (y, x) for y in range(0, len(pixels) - 99, 60) for x in range(0, pixels.shape[1] - 99, 60)
    ]
    frames = [(pixels[y:, x:][:100, :100], (top + y, left + x), 1, indices) for y, x in corners]
    return [*frames, (pixels[::4, ::4], (top, left), 4, indices)]


@pytest.mark.parametrize("compression", [0, 4, 5, 6])
def test_every_scene_lies_in_its_place(path, compression):
    other = picture(100, 160, 1)
    write_czi(path, scene(PIXELS, -500, -900) + scene(other, -400, -500, S=1), compression)
    expected = np.full((200, 560, 3), 255, np.uint8)
    expected[:160, :280], expected[100:, 400:] = PIXELS, other
    with open_slide(path) as slide:
        assert (slide.format, slide.mpp, slide.unsuitable) == ("Zeiss CZI", 0.5, None)
        assert [one[1:] for one in slide.scenes] == [(0, 0, 280, 160), (400, 100, 160, 100)]
        np.testing.assert_array_equal(whole_level(slide), expected)
        np.testing.assert_array_equal(whole_level(slide, 1), expected[::4, ::4])
        if compression != 4:
            assert_equals_openslide(slide)


def test_the_frame_with_the_higher_mosaic_index_lies_on_top(path):
    frames = [(picture(64, 64, seed), (0, 30 * seed), 1, {"M": 1 - seed}) for seed in (0, 1)]
    with open_slide(write_czi(path, frames)) as slide:
        np.testing.assert_array_equal(whole_level(slide)[:, :64], frames[0][0])


def test_black_padding_of_a_reduced_tile_is_background(path):
    reduced = np.zeros((50, 50, 3), np.uint8)
    reduced[:25, :25] = reduced[25:, 25:] = 170
    frames = [(PIXELS[:100, :100], (at, at), 1, {}) for at in (0, 100)]
    with open_slide(write_czi(path, [(reduced, (0, 0), 4, {}), *frames])) as slide:
        np.testing.assert_array_equal(slide.read(2.0), np.where(reduced, reduced, 255))


def test_a_scene_without_a_pyramid_is_shrunk(path):
    flat = np.full((100, 100, 3), 99, np.uint8)
    write_czi(path, [*scene(PIXELS, 0, 0), (flat, (0, 400), 1, {"S": 1})])
    with open_slide(path) as slide:
        assert (whole_level(slide, 1)[:25, 100:] == 99).all()


def test_the_middle_focal_plane_is_read(path):
    planes = [(picture(64, 64, z), (0, 0), 1, {"Z": z, "T": 0}) for z in range(3)]
    with open_slide(write_czi(path, planes)) as slide:
        np.testing.assert_array_equal(whole_level(slide), planes[1][0])


def test_fluorescence_is_named(path):
    write_czi(path, [(PIXELS[..., c : c + 1], (0, 0), 1, {"C": c}) for c in range(3)])
    with open_slide(path) as slide:
        assert "fluorescence or multi-channel image (3 channels)" in slide.unsuitable


def test_what_cannot_be_decoded_is_refused_by_name(path, monkeypatch):
    with pytest.raises(BraffastError, match="cannot read CZI compression 2"):
        open_slide(write_czi(path, scene(PIXELS, 0, 0), 2))
    write_czi(path, scene(PIXELS, 0, 0), 4)
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(BraffastError, match=r"JPEG XR.*braffast\[czi\]"):
        open_slide(path)
