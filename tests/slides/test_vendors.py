import io

import numpy as np
import pytest
from PIL import Image

from braffast.errors import BraffastError
from braffast.slides.slide import open_slide
from tests.slides import vendor_files
from tests.slides.pictures import assert_equals_openslide, picture, whole_level

# Sizes that 4 does not divide, and a second level wider than one cell of the reader's grid.
LEVELS = [picture(259, 2403), picture(64, 600, seed=1)]


def as_decoded(pixels):
    whole = vendor_files.padded(pixels)
    for row, column, tile in vendor_files.jpeg_tiles(pixels):
        whole[row * 64 :, column * 64 :][:64, :64] = Image.open(io.BytesIO(tile))
    return whole[: len(pixels), : pixels.shape[1]]


def test_philips_levels_lose_their_padding(tmp_path):
    with open_slide(vendor_files.write_philips(tmp_path, [LEVELS[0], picture(65, 601)])) as slide:
        assert (slide.format, slide.mpp) == ("Philips TIFF", 0.5)
        assert (slide.levels[1].height, slide.levels[1].downsample) == (80, (4, 4))
        assert_equals_openslide(slide)


def test_leica_is_placed_on_a_white_slide_without_blur(tmp_path):
    path = vendor_files.write_leica(tmp_path, LEVELS)
    with open_slide(path) as slide:
        assert (slide.format, slide.mpp, slide.bounds_origin) == ("Leica SCN", 0.5, (40, 80))
        assert (whole_level(slide)[:80] == 255).all()
        assert_equals_openslide(slide)


def test_mrxs_has_background_where_a_tile_is_missing(tmp_path):
    path = vendor_files.write_mrxs(tmp_path, [picture(256, 1280), picture(128, 640, seed=1)])
    with open_slide(path) as slide:
        assert (slide.format, slide.mpp, slide.width) == ("MRXS", 0.5, 1280)
        assert (whole_level(slide)[:64, :64] == 255).all()
        assert_equals_openslide(slide)


def test_mrxs_without_its_folder_is_not_read_as_its_preview(tmp_path):
    path = vendor_files.write_mrxs(tmp_path, [picture(128, 128)])
    with pytest.raises(BraffastError, match="needs the folder moved"):
        open_slide(path.rename(tmp_path / "moved.mrxs"), 0.5)


def test_mrxs_with_a_truncated_data_file(tmp_path):
    path = vendor_files.write_mrxs(tmp_path, [picture(128, 128)])
    data = tmp_path / "mirax" / "Data0000.dat"
    data.write_bytes(data.read_bytes()[:-500])
    with pytest.raises(BraffastError, match=r"mirax\.mrxs.*damaged"), open_slide(path) as slide:
        slide.read()


def test_dicom_levels_of_rounded_size_are_read_without_blur(tmp_path):
    with open_slide(vendor_files.write_dicom(tmp_path, LEVELS)) as slide:
        assert (slide.format, slide.mpp, slide.levels[1].downsample) == ("DICOM", 0.5, (4, 4))
        assert_equals_openslide(slide)
        np.testing.assert_array_equal(slide.read(2.0), as_decoded(LEVELS[1]))


def test_a_level_that_would_be_blurred_serves_only_overviews(tmp_path, monkeypatch):
    monkeypatch.setattr("braffast.slides.formats.dicom.MAX_INSTANCES", 0)
    with open_slide(vendor_files.write_dicom(tmp_path, LEVELS)) as slide:
        assert (slide.view(2.0).level, slide.view(8.0, exact=True).level) == (0, 1)
