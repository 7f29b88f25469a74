import json
from types import SimpleNamespace

import numpy as np
import pytest
import pyvips
import shapely
from hypothesis import given
from hypothesis import strategies as st

from braffast.demo.writer import write_tiff
from braffast.model import maps
from braffast.model.windows import WindowMap
from braffast.slides.outlines.find import find_outline
from braffast.slides.outlines.read import read_outline
from braffast.slides.slide import open_slide

SIGNS = np.array([1, -1, 0], np.int8)
MODEL = SimpleNamespace(codeword_signs=SIGNS, positive="MSI", negative="MSS")


def predicted(codes, size, stride, patches, scale=(4.0, 4.0)):
    patch_codes = np.zeros(patches, np.int16) if isinstance(patches, tuple) else patches
    windows = WindowMap(np.array(codes, np.int16), size, stride, scale, patch_codes)
    return SimpleNamespace(windows=windows)


def shapes(path):
    features = json.loads(path.read_text())["features"]
    return {
        each["properties"]["classification"]["name"]: shapely.geometry.shape(each["geometry"])
        for each in features
    }


@pytest.fixture
def slide(tmp_path):
    """4 × 6 patches of 128 px and a margin, evenly pink."""
    path = tmp_path / "S1.tif"
    write_tiff(path, np.full((600, 800, 3), (230, 150, 200), np.uint8), 0.455, downsamples=(1, 4))
    return path


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 5), st.integers(1, 5), st.integers(0))
def test_a_patch_leans_as_the_mean_of_its_windows(rows, columns, size, stride, seed):
    random = np.random.default_rng(seed)
    codes = random.integers(-1, 3, (-(-rows // stride), -(-columns // stride)))
    windows = predicted(codes, size, stride, random.integers(-1, 3, (rows, columns))).windows
    expected = np.zeros((rows, columns))
    for row, column in np.argwhere(windows.kept):
        votes = [
            SIGNS[code]
            for (down, across), code in np.ndenumerate(codes)
            if code >= 0
            and 0 <= row - down * stride < size
            and 0 <= column - across * stride < size
        ]
        expected[row, column] = np.mean(votes or 0)
    np.testing.assert_allclose(maps.patch_lean(windows, SIGNS), expected, atol=1e-6)


def test_both_files_put_each_window_in_its_place(slide, tmp_path):
    prediction = predicted([[0, 0, 2], [-1, 2, 1]], 2, 2, (4, 6))
    picture, outline = maps.write_maps(prediction, MODEL, slide, tmp_path)
    found = shapes(outline)
    assert found["braffast positive"].equals(shapely.box(0, 0, 512, 256))
    assert found["braffast negative"].equals(shapely.box(512, 256, 768, 512))
    assert len(found["braffast positive"].exterior.coords) == 5
    with open_slide(slide) as opened:
        assert read_outline(outline, opened, ["braffast negative"]).area == 256 * 256

    pixels = pyvips.Image.new_from_buffer(picture.read_bytes(), "").numpy().astype(int)
    expected = np.zeros((600, 800))
    expected[:256, :512], expected[256:512, 512:768] = 1, -1
    np.testing.assert_array_equal(np.sign(pixels[..., 0] - pixels[..., 2]), expected)


def test_a_map_beside_its_slide_is_not_taken_for_its_outline(slide):
    maps.write_maps(predicted([[0]], 6, 6, (4, 6)), MODEL, slide, slide.parent)
    assert find_outline(slide) is None


def test_coordinates_count_from_the_scanned_bounds_with_each_axis_scaled(slide, monkeypatch):
    opened = open_slide(slide)
    opened.bounds_origin = (100, 10)
    monkeypatch.setattr(maps, "open_slide", lambda *_, **__: opened)
    prediction = predicted([[2, 2, 2], [2, 0, 2]], 2, 2, (4, 6), scale=(4.5, 4.0))
    found = shapes(maps.write_maps(prediction, MODEL, slide, slide.parent)[1])
    assert [shape.bounds for shape in found.values()] == [(156, 278, 412, 566)]


def test_holes_and_touching_corners_make_valid_polygons(slide):
    codes = np.random.default_rng(0).integers(0, 2, (30, 40))
    prediction = predicted(codes, 1, 1, (30, 40), scale=(0.625, 0.625))
    found = shapes(maps.write_maps(prediction, MODEL, slide, slide.parent)[1])
    assert all(shape.is_valid for shape in found.values())
    assert found["braffast negative"].area == codes.sum() * 20**2


def test_a_huge_slide_gets_a_small_picture(tmp_path):
    path, tile = tmp_path / "huge.tif", np.full((256, 256, 3), 200, np.uint8)
    write_tiff(path, tile, 1.82, shape=(20_480, 81_920), downsamples=(1, 32))
    prediction = predicted(np.zeros((128, 512)), 15, 5, (640, 2560), scale=(1.0, 1.0))
    picture, outline = maps.write_maps(prediction, MODEL, path, tmp_path)
    assert pyvips.Image.new_from_buffer(picture.read_bytes(), "").width == maps.MAP_SIDE
    assert outline.stat().st_size < 500
