"""SVS, and the makers who follow it."""

import numpy as np
import pytest
import tifffile

from braffast.errors import BraffastError
from braffast.slides.slide import open_slide
from tests.slides.pictures import picture, whole_level

PIXELS = picture(512, 768)
APERIO = "Aperio Image Library v12\n800x540 [0,10 768x512] (64x64) Q=70|AppMag = 20|MPP = 0.5"
TILED = {"tile": (64, 64), "compression": "zlib", "metadata": None}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "slide.svs"


def tags(mpp):
    return {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "CENTIMETER"} if mpp else {}


@pytest.mark.parametrize(
    "description",
    [
        "Motic V1.0.0 768x512 [0,0 768x512] [64x64] JPEG/RGB Q = 75|AppMag = 20|MPP = 0.455000",
        "Another maker|MPP=0,455|Date = 1",
        "Scanner 3\nMPP = 0.455",
    ],
)
def test_other_makers_state_their_resolution_as_aperio_does(path, description):
    tifffile.imwrite(path, PIXELS, description=description, **TILED)
    with open_slide(path) as slide:
        assert slide.mpp == 0.455


@pytest.mark.parametrize(
    ("pixels", "mpp"),
    [(PIXELS[::2, ::2], 1.0), (PIXELS[::2, ::2], 0.5), (PIXELS[::2, ::2], None), (PIXELS[:99], 1)],
)
def test_a_resized_copy_keeps_a_stale_description(path, pixels, mpp):
    tifffile.imwrite(path, pixels, description=APERIO, **tags(mpp), **TILED)
    with pytest.raises(BraffastError, match=r"0\.5 µm/px for 768 × 512 px, contradicts.*--mpp"):
        open_slide(path)
    with open_slide(path, 1.0) as slide:
        assert slide.mpp == 1.0


def test_a_description_with_no_size_must_agree_with_the_tags(path):
    tifffile.imwrite(path, PIXELS, description="Scanner 3|MPP = 0.5", **tags(1.0), **TILED)
    with pytest.raises(BraffastError, match=r"states 0\.5 µm/px, and its tags 1\).*--mpp"):
        open_slide(path)


def test_a_cropped_copy_whose_tags_agree_is_read(path):
    tifffile.imwrite(path, PIXELS[:200, :200], description=APERIO, **tags(0.5), **TILED)
    with open_slide(path) as slide:
        assert slide.mpp == 0.5


@pytest.mark.parametrize(
    ("maker", "name"),
    [
        ({"extratags": [(271, "s", 0, "Huron Digital Pathology", True)]}, "Huron TIFF"),
        ({"software": "PerkinElmer-QPI"}, "QPTIFF"),
    ],
)
def test_huron_and_qptiff(path, maker, name):
    options = {**TILED, "compression": "jpeg2000", **maker}
    with tifffile.TiffWriter(path) as file:
        file.write(PIXELS[:128, :192], **tags(0.5), **options)
        file.write(PIXELS[:70, :70], **tags(0.5), **options)
    with open_slide(path) as slide:
        assert (slide.format, slide.mpp) == (name, 0.5)
        np.testing.assert_array_equal(whole_level(slide), tifffile.imread(path, key=0))


def halved(pixels):
    return pixels.reshape(len(pixels) // 2, 2, -1, 2, 3).mean(axis=(1, 3)).round().astype(np.uint8)


def write_gaps(path, levels, empty, description=APERIO):
    with tifffile.TiffWriter(path) as file:
        for index, pixels in enumerate(levels):
            file.write(pixels, description=description, subfiletype=int(index > 0), **TILED)
    with tifffile.TiffFile(path, mode="r+") as file:
        for page, tiles in empty.items():
            counts = file.pages[page].tags["TileByteCounts"]
            counts.overwrite([0 if n in tiles else size for n, size in enumerate(counts.value)])
    return path


def test_empty_reduced_tiles_and_those_above_them_are_made_from_the_finer_level(path):
    levels = [PIXELS, halved(PIXELS), halved(halved(PIXELS))]
    spoilt = levels[2].copy()
    spoilt[:64, :64] = 0
    with open_slide(write_gaps(path, [*levels[:2], spoilt], {1: {1, 7}})) as slide:
        for index, expected in enumerate(levels):
            assert np.abs(whole_level(slide, index) - expected.astype(int)).max() <= index


def test_what_no_level_holds_is_glass(path):
    corner = {row * 12 + column for row in range(8) for column in range(2)}
    write_gaps(path, [PIXELS, halved(PIXELS)], {0: corner, 1: {0, 6, 12, 18}}, None)
    with open_slide(path, 0.5) as slide:
        assert (slide.bounds, slide.revised) == ((128, 0, 640, 512), False)
        assert (whole_level(slide, 1)[:, :64] == 255).all()
