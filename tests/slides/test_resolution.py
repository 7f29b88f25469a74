import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image

from braffast.demo.writer import write_tiff
from braffast.errors import BraffastError
from braffast.slides.level import true_downsample
from braffast.slides.slide import array_slide, open_slide
from tests.slides.pictures import picture

PIXELS = picture(131, 203)


@pytest.mark.parametrize(
    "options",
    [
        {"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"},
        {"resolution": (50_800, 50_800), "resolutionunit": "INCH"},
        {"resolution": (2, 2), "imagej": True, "metadata": {"unit": "micron"}},
        {"description": "Aperio Image Library\n|AppMag = 20|MPP = 0.5000|Left = 1"},
        {"description": "Aperio Image Library\n|MPP = 0,5", "resolution": (96, 96)},
        {"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}},
    ],
    ids=str,
)
def test_ways_to_state_half_a_micron(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, **options)
    with open_slide(tmp_path / "a.tif") as slide:
        assert slide.mpp_yx == (0.5, 0.5)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp"])
def test_dots_per_inch(tmp_path, name):
    Image.fromarray(PIXELS).save(tmp_path / name, dpi=(50_800, 25_400))
    with open_slide(tmp_path / name) as slide:
        assert slide.mpp_yx == pytest.approx((1, 0.5))
    for options in ({}, *({"dpi": (dpi, dpi)} for dpi in (1, 72, 96, 300, 1200))):
        Image.fromarray(PIXELS).save(tmp_path / name, **options)
        with pytest.raises(BraffastError, match=r"resolution is unknown.*--mpp"):
            open_slide(tmp_path / name)
        with open_slide(tmp_path / name, 0.62) as slide:
            assert slide.mpp == 0.62


def test_a_jpeg_finer_than_jfif_can_state(tmp_path):
    image = pyvips.Image.new_from_array(PIXELS).copy(xres=4000, yres=4000)
    image.jpegsave(tmp_path / "exif.jpg")
    with open_slide(tmp_path / "exif.jpg") as slide:
        assert slide.mpp == pytest.approx(0.25)
    Image.fromarray(PIXELS).save(tmp_path / "clamped.jpg", dpi=(65_535, 65_535))
    with pytest.raises(BraffastError, match="resolution is unknown"):
        open_slide(tmp_path / "clamped.jpg")


def test_mpp_only_fills_a_gap(tmp_path):
    write_tiff(tmp_path / "a.tif", PIXELS, 0.499)
    with open_slide(tmp_path / "a.tif", 0.5) as slide:
        assert slide.mpp == pytest.approx(0.499)
    with pytest.raises(BraffastError, match=r"0\.25 µm/px, contradicts the file's 0\.499"):
        open_slide(tmp_path / "a.tif", 0.25)
    with open_slide(tmp_path / "a.tif", 0.25, force_mpp=True) as slide:
        assert slide.mpp == 0.25


@pytest.mark.parametrize("mpp", [0, -1, np.nan, np.inf, "0.5", True, (1, 2, 3)])
def test_mpp_must_be_a_resolution(mpp):
    with pytest.raises(BraffastError, match="mpp must be"):
        array_slide(PIXELS, mpp)


@pytest.mark.parametrize(
    ("mpp", "level", "scale"),
    [
        (0.455, 1, 4),
        (0.463, 1, 4),  # 1.8% coarser
        (0.447, 1, 4),  # 1.8% finer
        (0.44, 1, 1.82 / 0.44),
        (0.47, 0, 1.82 / 0.47),  # 3.3% coarser: never enlarged
        (0.2275, 1, 8),
        (0.263, 1, 1.82 / 0.263),  # a 38× scan
        (0.1, 2, 18.2),
        (2.09, 0, 1),  # 14.8% coarser, and nothing finer
    ],
)
def test_the_level_that_is_read(tmp_path, mpp, level, scale):
    write_tiff(tmp_path / "a.tif", PIXELS, mpp)
    with open_slide(tmp_path / "a.tif") as slide:
        view = slide.view()
    assert (view.level, view.scale) == (level, pytest.approx((scale, scale), rel=1e-6))
    assert view.mpp == pytest.approx(mpp * scale)


def test_too_coarse_except_for_an_overview():
    slide = array_slide(PIXELS, 2.1)
    with pytest.raises(BraffastError, match="too coarse"):
        slide.read()
    assert slide.view(1.82, exact=True).scale == (1, 1)
    assert slide.view(2.121, exact=True).scale == pytest.approx((1.01, 1.01))


@pytest.mark.parametrize(
    ("reduced", "expected"),
    [
        ((250, 500), (4, 4)),
        ((251, 501), (4, 4)),
        ((15, 31), (64, 64)),
        ((334, 667), (3, 3)),
        ((401, 801), (1003 / 401, 2003 / 801)),
        ((400, 400), None),
    ],
)
def test_true_downsample(reduced, expected):
    assert true_downsample((1003, 2003), reduced) == expected
