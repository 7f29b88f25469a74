import contextlib
import os

import numpy as np
import pytest
import tifffile

from braffast.errors import BraffastError
from braffast.slides.slide import open_slide
from tests.slides.pictures import assert_equals_openslide, picture, whole_level

PIXELS = picture(203, 301)
TILED = {"tile": (64, 80), "metadata": None}
APERIO = "Aperio Image Library v12\n301x203 (80x64) Q=70|AppMag = 20|MPP = 0.4990"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "slide.tif"


def read(path):
    with open_slide(path, 1.82, force_mpp=True) as slide:
        return slide.read()


def overwrite(path, tag, change, page=0):
    with tifffile.TiffFile(path, mode="r+") as file:
        found = file.pages[page].tags[tag]
        found.overwrite(change(found.value))


@pytest.mark.parametrize("description", [None, APERIO], ids=["generic", "aperio"])
@pytest.mark.parametrize(
    "coding",
    [
        {"compressionargs": {"outcolorspace": "rgb"}},
        {"subsampling": (1, 1)},
        {"subsampling": (2, 1), "bigtiff": True},
        {"subsampling": (2, 2)},
    ],
    ids=str,
)
def test_jpeg_tiles_equal_openslides(path, description, coding):
    tifffile.imwrite(path, PIXELS, compression="jpeg", description=description, **coding, **TILED)
    with open_slide(path, 0.499) as slide:
        assert_equals_openslide(slide)
        assert np.abs(whole_level(slide) - PIXELS.astype(int)).mean() < 8


@pytest.mark.parametrize("code", [33003, 33005])
def test_aperio_jpeg_2000_equals_openslides(path, code):
    options = {"compression": code, "compressionargs": {"codecformat": "j2k"}, **TILED}
    with tifffile.TiffWriter(path) as file:
        file.write(PIXELS, description=APERIO, **options)
        file.write(PIXELS[:-3:4, :-1:4], description="Aperio Image Library", **options)
    with open_slide(path) as slide:
        assert slide.levels[1].downsample == (4, 4)
        assert_equals_openslide(slide)


@pytest.mark.parametrize("layout", [TILED, {"rowsperstrip": 24}], ids=["tiles", "strips"])
@pytest.mark.parametrize(
    "coding",
    [
        {},
        {"compression": "lzw", "predictor": True},
        {"compression": "zlib", "byteorder": ">"},
        {"compression": "deflate", "predictor": True},
        {"compression": "packbits"},
        {"compression": "zstd", "predictor": True, "byteorder": ">"},
        {"compression": "webp"},
        {"compression": "jpeg"},
        {"compression": "jpeg2000"},
    ],
    ids=str,
)
def test_codecs_equal_tifffiles(path, layout, coding, capfd):
    tifffile.imwrite(path, PIXELS, **layout, **coding)
    np.testing.assert_array_equal(read(path), tifffile.imread(path))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("layout", [TILED, {"rowsperstrip": 24}], ids=["tiles", "strips"])
@pytest.mark.parametrize("compression", ["lzw", "zlib", "jpeg", "jpeg2000"])
def test_separate_planes(path, layout, compression):
    options = {"photometric": "rgb", "planarconfig": "separate", "compression": compression}
    tifffile.imwrite(path, PIXELS.transpose(2, 0, 1), **options, **layout)
    np.testing.assert_array_equal(read(path), tifffile.imread(path).transpose(1, 2, 0))


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_one_huge_strip_is_streamed_despite_unknown_tags(path, compression):
    pixels = np.tile(PIXELS, (11, 7, 1))
    options = {"compressionargs": {"level": 0}} if compression else {}
    private = [(64_999, "s", 0, "private", True)]
    tifffile.imwrite(
        path, pixels, rowsperstrip=9999, compression=compression, extratags=private, **options
    )
    with open_slide(path, 1.82) as slide:
        assert slide.view().sequential
        np.testing.assert_array_equal(slide.read(), pixels)
    overwrite(path, "StripByteCounts", lambda sizes: sizes[0] // 2)
    os.truncate(path, path.stat().st_size * 3 // 4)
    with pytest.raises(BraffastError, match="damaged"):
        read(path)


def test_lzw_strips_wider_than_openslide_allows(path):
    pixels = np.tile(PIXELS[:6], (1, 110, 1))
    tifffile.imwrite(path, pixels, rowsperstrip=4, compression="lzw")
    np.testing.assert_array_equal(read(path), pixels)


@pytest.mark.parametrize(("compression", "name"), [("jpegxl", "JPEG XL"), ("lzma", "LZMA")])
def test_other_codecs_are_refused_by_name(path, compression, name):
    tifffile.imwrite(path, PIXELS[:64, :80], compression=compression, **TILED)
    with pytest.raises(BraffastError, match=f"cannot read {name} compression"):
        open_slide(path, 0.5)


def test_ycbcr_tiles_under_an_rgb_tag_keep_their_colours(path):
    tifffile.imwrite(path, PIXELS, compression="jpeg", **TILED)
    expected = read(path)
    overwrite(path, "PhotometricInterpretation", lambda _: 2)
    np.testing.assert_array_equal(read(path), expected)


def test_ome_pyramid_in_sub_directories_beside_a_label(path):
    sizes = {"PhysicalSizeX": 455, "PhysicalSizeY": 0.46, "PhysicalSizeXUnit": "nm"}
    with tifffile.TiffWriter(path, bigtiff=True, ome=True) as file:
        file.write(PIXELS[:50, :75], metadata={"PhysicalSizeX": 9.0, "PhysicalSizeY": 9.0})
        file.write(PIXELS, subifds=2, tile=(64, 64), compression="zlib", metadata=sizes)
        for step in (2, 4):
            file.write(PIXELS[::step, ::step], subfiletype=1, tile=(64, 64), compression="zlib")
    with open_slide(path) as slide:
        assert (slide.format, slide.mpp_yx) == ("OME-TIFF", pytest.approx((0.46, 0.455)))
        for index, step in enumerate((1, 2, 4)):
            np.testing.assert_array_equal(whole_level(slide, index), PIXELS[::step, ::step])


def test_thumbnails_labels_and_other_shapes_are_not_levels(path):
    with tifffile.TiffWriter(path) as file:
        file.write(PIXELS, description=APERIO, **TILED)
        file.write(PIXELS[::2, ::2], metadata=None)
        file.write(PIXELS[::4, ::4], **TILED)
        file.write(PIXELS[:60, :60], **TILED)
        file.write(PIXELS[::8, ::8], description="Aperio Image Library\nlabel 38x26", **TILED)
    with open_slide(path) as slide:
        assert [level.width for level in slide.levels] == [301, 76]


@pytest.mark.parametrize("compression", ["jpeg", "lzw", 33005])
def test_a_missing_tile_is_background(path, compression):
    tifffile.imwrite(path, PIXELS, compression=compression, **TILED)
    expected = read(path)
    expected[64:128, 80:160] = 255
    overwrite(path, "TileByteCounts", lambda sizes: (*sizes[:5], 0, *sizes[6:]))
    np.testing.assert_array_equal(read(path), expected)


@pytest.mark.parametrize("kind", ["unassalpha", "assocalpha"])
def test_transparent_pixels_are_background(path, kind):
    rgba = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 255, np.uint8)])
    rgba[:40] = 0
    tifffile.imwrite(path, rgba, extrasamples=[kind], compression="lzw", **TILED)
    found = read(path)
    assert (found[:40] == 255).all()
    np.testing.assert_array_equal(found[40:], PIXELS[40:])


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_palette(path, compression):
    colours = np.random.default_rng(0).integers(0, 256, (3, 256), np.uint16)
    tifffile.imwrite(path, PIXELS[..., 0], colormap=colours * 257, compression=compression)
    np.testing.assert_array_equal(read(path), colours.T[PIXELS[..., 0]])


@pytest.mark.parametrize(
    ("samples", "options", "words"),
    [
        (PIXELS[..., 0], {}, "a greyscale image"),
        (PIXELS[..., 0], {"compression": "jpeg"}, "a greyscale image"),
        (PIXELS * np.uint16(257), {"byteorder": ">"}, "a 16-bit image"),
        (PIXELS * np.uint16(257), {"compression": "lzw", "byteorder": ">"}, "a 16-bit image"),
        (PIXELS * np.uint16(257), {"compression": "zlib", "predictor": True}, "a 16-bit image"),
        (PIXELS[..., 0] * np.uint16(257), {}, "a 16-bit greyscale image"),
        (PIXELS / np.float32(255), {"photometric": "rgb"}, "a 32-bit image"),
        (PIXELS.transpose(2, 0, 1)[:2], {"photometric": "minisblack", "ome": True}, "fluorescence"),
    ],
)
def test_unsuitable_images_are_named_but_still_read(path, samples, options, words):
    tifffile.imwrite(path, samples, tile=(64, 64), **options)
    with open_slide(path, 1.82) as slide:
        assert words in slide.unsuitable
        assert np.abs(slide.read()[..., 0] - PIXELS[..., 0].astype(int)).mean() < 3


@pytest.mark.parametrize("compression", ["jpeg", "zlib", "lzw", "zstd", "webp", 33005])
@pytest.mark.parametrize("fault", ["overwritten", "shortened"])
def test_a_damaged_tile_is_an_error_and_prints_nothing(path, compression, fault, capfd):
    tifffile.imwrite(path, PIXELS, compression=compression, **TILED)
    if fault == "shortened":
        overwrite(path, "TileByteCounts", lambda sizes: (*sizes[:5], sizes[5] // 2, *sizes[6:]))
    else:
        with tifffile.TiffFile(path) as file:
            start = file.pages[0].dataoffsets[5] + (900 if compression == "jpeg" else 0)
        with path.open("r+b") as file:
            file.seek(start)
            file.write(b"\xff\x00" * 100)
    with pytest.raises(BraffastError, match=r"slide\.tif.*damaged"):
        read(path)
    assert capfd.readouterr() == ("", "")


def test_truncation_is_refused_even_if_the_first_level_is_whole(path):
    with tifffile.TiffWriter(path) as file:
        file.write(PIXELS, **TILED)
        file.write(PIXELS[::4, ::4], subfiletype=1, **TILED)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(BraffastError, match="truncated"):
        open_slide(path, 0.5)


@pytest.mark.parametrize(
    ("tag", "value", "message"),
    [
        ("ImageWidth", 3_000_000, "past the limit"),
        ("ImageWidth", 9000, "table of tiles is too short"),
        ("ImageWidth", 0, "damaged"),
        ("TileWidth", 0, "no size"),
        ("TileWidth", 2**24, "cannot read tiles"),
        ("TileLength", 786_464, "cannot read tiles"),
        ("PhotometricInterpretation", 8, "not RGB"),
    ],
)
def test_impossible_tags(path, tag, value, message):
    tifffile.imwrite(path, PIXELS, **TILED)
    overwrite(path, tag, lambda _: value)
    with pytest.raises(BraffastError, match=message):
        open_slide(path, 0.5)


def test_directories_in_a_loop(path):
    tifffile.imwrite(path, PIXELS, **TILED)
    data = bytearray(path.read_bytes())
    link = 10 + 12 * data[8]
    data[link : link + 4] = data[4:8]
    path.write_bytes(data)
    with pytest.raises(BraffastError, match="loop"):
        open_slide(path, 0.5)


@pytest.mark.parametrize("predictor", [False, True])
def test_no_flipped_bit_passes_in_a_deflate_tile(path, predictor):
    tile = PIXELS[:64, :80] // 32 * 32
    tifffile.imwrite(path, tile, compression="zlib", predictor=predictor, **TILED)
    sound, random = path.read_bytes(), np.random.default_rng(0)
    with tifffile.TiffFile(path) as file:
        start, size = file.pages[0].dataoffsets[0], file.pages[0].databytecounts[0]
    for at in start + random.integers(size, size=100):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 16]) + sound[at + 1 :])
        with contextlib.suppress(BraffastError):
            np.testing.assert_array_equal(read(path), tile)


def test_lossless_jpeg_is_refused_by_name(path):
    options = {"compression": "jpeg", "compressionargs": {"lossless": True, "outcolorspace": "rgb"}}
    tifffile.imwrite(path, PIXELS, **options, **TILED)
    with pytest.raises(BraffastError, match="cannot read lossless JPEG"):
        read(path)


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits"])
def test_harmless_faults_that_libtiff_warns_of(path, compression):
    """A fourth sample that no tag explains, and a last strip padded to full height."""
    rgba = np.dstack([PIXELS[:48], np.full((48, 301), 255, np.uint8)])
    tifffile.imwrite(path, rgba, compression=compression, rowsperstrip=16, metadata=None)
    overwrite(path, "ImageLength", lambda _: 40)
    data = path.read_bytes()
    assert data.count(b"\x52\x01\x03\x00\x01\x00") == 1  # ExtraSamples
    path.write_bytes(data.replace(b"\x52\x01\x03\x00\x01\x00", b"\xff\xf0\x03\x00\x01\x00"))
    np.testing.assert_array_equal(read(path), PIXELS[:40])
