import pytest

from braffast.errors import BraffastError
from braffast.slides.slide import open_slide
from tests.shared_data import real_file
from tests.slides.pictures import assert_equals_openslide


def test_ndpi():
    with open_slide(real_file("slides/test3-DAPI-2-(387).ndpi")) as slide:
        assert [level.width for level in slide.levels] == [3968, 1984, 992, 496]
        assert slide.mpp == pytest.approx(0.228175, rel=1e-5)
        assert slide.centre_offset_nm == (12538720, -96063)
        assert "fluorescence" in slide.unsuitable
        assert slide.read().shape == (608, 496, 3)
        assert_equals_openslide(slide)


def test_svs_with_rgb_jpeg():
    with open_slide(real_file("slides/CMU-1-Small-Region.svs")) as slide:
        assert (slide.mpp, len(slide.levels), slide.unsuitable) == (0.499, 1, None)
        assert_equals_openslide(slide)


@pytest.mark.parametrize(
    ("name", "levels"), [("tcga-cr-7395-01a-01-ts1.svs", 2), ("CropBreastSlide.tiff", 6)]
)
def test_slides_with_no_true_resolution(name, levels):
    path = real_file(f"slides/{name}")
    with pytest.raises(BraffastError, match="resolution is unknown"):
        open_slide(path)
    with open_slide(path, 0.5) as slide:
        assert [level.downsample for level in slide.levels] == [(2**n,) * 2 for n in range(levels)]
        assert_equals_openslide(slide)
