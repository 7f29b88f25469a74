import numpy as np
import pytest
import tifffile

from braffast.demo.writer import write_ndpi, write_tiff
from braffast.slides.slide import open_slide
from tests.slides.pictures import area_average, assert_equals_openslide, picture, whole_level

PIXELS = picture(256, 512)


@pytest.mark.parametrize(
    ("write", "name", "options", "kind"),
    [
        (write_tiff, "a.tif", {"subsampling": "444"}, "TIFF"),
        (write_tiff, "a.svs", {"aperio": True, "tile": 240}, "Aperio SVS"),
        (write_ndpi, "a.ndpi", {}, "Hamamatsu NDPI"),
    ],
)
def test_other_readers_see_the_same_pyramid(tmp_path, write, name, options, kind):
    write(tmp_path / name, PIXELS, 0.455, quality=98, **options)
    with open_slide(tmp_path / name) as slide:
        assert (slide.format, len(slide.levels)) == (kind, 3)
        assert slide.mpp == pytest.approx(0.455)
        assert_equals_openslide(slide)
        np.testing.assert_array_equal(whole_level(slide), tifffile.imread(slide.path, key=0))
        assert np.abs(slide.read() - area_average(PIXELS, (4, 4), (64, 128))).mean() < 4


@pytest.mark.parametrize("write", [write_tiff, write_ndpi])
def test_a_pattern_repeats_to_any_shape(tmp_path, write):
    write(tmp_path / "a", PIXELS, 0.5, shape=(700, 1203), downsamples=(1,))
    write(tmp_path / "b", np.tile(PIXELS, (3, 3, 1))[:704, :1208], 0.5, downsamples=(1,))
    with open_slide(tmp_path / "a") as repeated, open_slide(tmp_path / "b") as spelt_out:
        inside = (0, 0, 680, 1180)
        assert (repeated.height, repeated.width) == (700, 1203)
        np.testing.assert_array_equal(repeated.read(0.5, inside), spelt_out.read(0.5, inside))
