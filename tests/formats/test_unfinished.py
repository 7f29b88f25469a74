"""Files that have their full size, but zeros where the copy had not yet come."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from braffast.errors import BraffastError
from braffast.slides.names import slide_files
from braffast.slides.slide import open_slide
from tests.formats.czi_files import write_czi
from tests.slides import ndpi_files, vendor_files
from tests.slides.pictures import picture, whole_level

PIXELS = picture(200, 300)
TILES, STRIPS = {"tile": (64, 64)}, {"rowsperstrip": 16}


def tiff(pixels=PIXELS, **options):
    def write(folder):
        tifffile.imwrite(folder / "a.tif", pixels, **options)
        return folder / "a.tif"

    return write


def plain(name, **options):
    def write(folder):
        Image.fromarray(PIXELS).save(folder / name, **options)
        return folder / name

    return write


def czi(compression):
    frames = [(PIXELS[:, left:][:, :100], (0, left), 1, {}) for left in (0, 100, 200)]
    return lambda folder: write_czi(folder / "a.czi", frames, compression)


def raw_dicom(folder):
    frames = [PIXELS[y:, x:][:64, :64].tobytes() for y in (0, 64, 128) for x in (0, 64)]
    options = {"changes": [(0x00280004, "CS", "RGB")], "syntax": "1.2.840.10008.1.2.1"}
    return vendor_files.write_instance(
        folder / "a.dcm", PIXELS[:192, :128], 0.5, frames=frames, **options
    )


def ndpi(folder):
    return ndpi_files.write_pages(folder / "a.ndpi", [ndpi_files.page(PIXELS[:, :256], 20, 8)])


CODECS = [None, "lzw", "zlib", "packbits", "zstd", "webp", "jpeg", "jpeg2000"]
PLANES = np.moveaxis(PIXELS, 2, 0)
WRITERS = {
    **{f"tiles-{codec}": tiff(compression=codec, **TILES) for codec in CODECS},
    **{f"strips-{codec}": tiff(compression=codec, **STRIPS) for codec in CODECS},
    **{f"czi-{code}": czi(code) for code in (0, 4, 6)},
    **{name: plain(name) for name in ("a.bmp", "a.png", "a.jpg", "a.tif")},
    "webp": plain("a.webp", quality=100),
    "lossless-webp": plain("a.webp", lossless=True),
    "progressive": plain("a.jpg", progressive=True),
    "directory-last": plain("a.tif", compression="tiff_lzw"),
    "planes": tiff(PLANES, photometric="rgb", planarconfig="separate"),
    "ome-channels": tiff(PLANES, photometric="minisblack", ome=True),
    "ndpi": ndpi,
    "dicom": lambda folder: vendor_files.write_dicom(folder, [PIXELS, PIXELS[::4, ::4]]),
    "dicom-raw": raw_dicom,
    "leica": lambda folder: vendor_files.write_leica(folder, [PIXELS]),
    "philips": lambda folder: vendor_files.write_philips(folder, [PIXELS]),
    "mrxs": lambda folder: vendor_files.write_mrxs(folder, PIXELS[:192, :256]),
    "mrxs-bmp": lambda folder: vendor_files.write_mrxs(folder, PIXELS[:192, :256], kind="BMP24"),
}


def read(path):
    with open_slide(path, 0.5, force_mpp=True) as slide:
        assert not slide.unsuitable
        return whole_level(slide)


@pytest.mark.parametrize("kind", WRITERS)
def test_no_cut_gives_other_pixels(tmp_path, kind):
    path = WRITERS[kind](tmp_path)
    expected, refused = read(path), 0
    for part in slide_files(path):
        whole = part.read_bytes()
        cuts = [int(len(whole) * share) for share in (0, 0.01, 0.3, 0.5, 0.8, 0.95)]
        for cut in {*cuts, *(cut // 512 * 512 for cut in cuts)}:
            part.write_bytes(whole[:cut].ljust(len(whole), b"\0"))
            try:
                found = read(path)
            except BraffastError:
                refused += 1
            else:
                assert np.array_equal(found, expected), (part.name, cut, len(whole))
        part.write_bytes(whole)
    assert refused > 4


@pytest.mark.parametrize("kind", WRITERS)
def test_a_gap_left_by_a_parallel_download(tmp_path, kind):
    path = WRITERS[kind](tmp_path)
    part = max(slide_files(path), key=lambda part: part.stat().st_size)
    data = bytearray(part.read_bytes())
    start = len(data) * 2 // 5 // 4096 * 4096
    length = 8192 if len(data) > 2**15 else 4096
    data[start : start + length] = bytes(length)
    part.write_bytes(data)
    with pytest.raises(BraffastError):
        read(path)


def test_a_directory_that_was_not_reached(tmp_path):
    path = WRITERS["directory-last"](tmp_path)
    path.write_bytes(path.read_bytes()[:9000].ljust(path.stat().st_size, b"\0"))
    with pytest.raises(BraffastError, match="only zeros"):
        open_slide(path, 0.5)


def test_a_table_of_tiles_that_was_not_reached(tmp_path):
    path = WRITERS["tiles-jpeg"](tmp_path)
    with tifffile.TiffFile(path) as file:
        counts = file.pages[0].tags["TileByteCounts"]
        data = bytearray(path.read_bytes())
        moved = data[counts.valueoffset :][: counts.valuebytecount // 2]
        data[counts.offset + 8 : counts.offset + 12] = len(data).to_bytes(4, "little")
    path.write_bytes(data + moved + bytes(len(moved)))
    with pytest.raises(BraffastError, match="only zeros"):
        open_slide(path, 0.5)


@pytest.mark.parametrize("layout", [TILES, STRIPS, {"tile": (256, 256)}], ids=str)
@pytest.mark.parametrize("black", ["margin", "frame", "middle", "turned"])
def test_black_in_a_sound_file_is_read(tmp_path, layout, black):
    pixels = np.array(Image.fromarray(PIXELS).rotate(20 * (black == "turned"), expand=True))
    if black == "middle":
        pixels[64:128] = 0
    elif black != "turned":
        pixels[-6:] = 0
    if black == "frame":
        pixels[:20] = pixels[:, :20] = pixels[:, -20:] = 0
    np.testing.assert_array_equal(read(tiff(pixels, **layout)(tmp_path)), pixels)


@pytest.mark.parametrize("options", [{"quality": 80}, {"lossless": True, "method": 0}], ids=str)
def test_a_sound_webp_may_end_in_zeros(tmp_path, options):
    path, pixels = tmp_path / "a.webp", np.full((2048, 2048, 3), 255, np.uint8)
    pixels[:200, :300] = PIXELS
    Image.fromarray(pixels).save(path, **options)
    assert path.read_bytes().endswith(bytes(129))
    np.testing.assert_array_equal(read(path), Image.open(path))


def test_so_may_a_large_blank_webp_tile(tmp_path):
    lossy = {"compression": "webp", "compressionargs": {"level": 80, "lossless": False}}
    path = tiff(np.full((16, 16, 3), 255, np.uint8), tile=(1280, 1280), **lossy)(tmp_path)
    assert path.read_bytes().endswith(bytes(129))
    assert read(path).min() > 250
