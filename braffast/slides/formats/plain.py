"""Plain images. libvips streams them, apart from BMP."""

import struct
from functools import cache, partial

import numpy as np

from braffast.slides.codecs import icc, jpeg, vips
from braffast.slides.codecs.bmp import BmpLevel
from braffast.slides.codecs.pixels import not_brightfield
from braffast.slides.file import SlideFile, truncated, unsupported
from braffast.slides.level import Level, Pair, Pyramid, Size
from braffast.slides.unfinished import BLOCK, STREAM_ZEROS, check_gaps, check_pixels, unfinished

# For the kinds of image that their decoder holds whole.
MAX_WHOLE_PIXELS = 2**28
MAX_JPEG_HEADER_BYTES = 2**23
MAX_PNG_HEADER_CHUNKS = 1000
MAX_JPEG_BYTES = 2**31 - 2**12
# Bare glass in a lossy WebP is no more uneven, and no darker, than this.
GLASS_RANGE, GLASS_LEVEL = 4, 200


def read(file: SlideFile, start: bytes) -> Pyramid | None:
    if start.startswith(jpeg.START + b"\xff"):
        return _read_jpeg(file)
    if start.startswith(b"\x89PNG\r\n\x1a\n"):
        return _read_png(file)
    if start.startswith(b"RIFF") and start[8:12] == b"WEBP":
        return _read_webp(file)
    if start.startswith(b"BM") and start[6:10] == bytes(4):
        return _read_bmp(file)
    return None


def jpeg_level(file: SlideFile, extent: range, shape: Size) -> Level:
    """Read one JPEG stream that can only be decoded from its start."""
    if len(extent) > MAX_JPEG_BYTES or max(shape) > jpeg.MAX_SIDE:
        raise unsupported("a JPEG image this large that has no tiles")
    stream = partial(file.read, extent.start, len(extent))
    # Damage often shows only where the stream ends, and libvips does not look there.
    check_once = cache(lambda: jpeg.check(stream()))

    def load() -> vips.Loader:
        check_once()
        return vips.Loader("jpeg", file.path if len(extent) == file.size else stream())

    return vips.StreamedLevel(*shape, load)


def _read_jpeg(file: SlideFile) -> Pyramid:
    header = jpeg.parse_header(file.peek(0, MAX_JPEG_HEADER_BYTES))
    if header.progressive:
        _check_fits(header.shape, "a progressive JPEG")
    level = jpeg_level(file, range(file.size), header.shape)
    pyramid = Pyramid(
        "JPEG", [level], _jpeg_mpp(file, header.data), not_brightfield(header.grey, 8)
    )
    return _in_srgb(pyramid, file) if b"ICC_PROFILE" in header.data else pyramid


def _in_srgb(pyramid: Pyramid, file: SlideFile) -> Pyramid:
    image = vips.Loader(pyramid.format.lower(), file.path).image
    if image.get_typeof("icc-profile-data"):
        icc.convert_to_srgb(pyramid, image.get("icc-profile-data"))
    return pyramid


def _jpeg_mpp(file: SlideFile, header: bytes) -> Pair | None:
    if b"Exif\0\0" in header:
        image = vips.Loader("jpeg", file.path).image
        microns, down, across = 1000.0, image.yres, image.xres
    elif header[6:11] == b"JFIF\0":
        unit, across, down = struct.unpack_from(">BHH", header, 13)
        # The largest value that fits stands for any above it.
        microns = {1: 25_400.0, 2: 10_000.0}.get(unit, 0) * (max(down, across) < 2**16 - 1)
    else:
        return None
    return _mpp(microns, down, across)


def _read_png(file: SlideFile) -> Pyramid:
    if b"IEND" not in file.peek(max(file.size - 2**16, 0), 2**16):
        raise truncated()
    width, height, bits, colour, interlaced = struct.unpack(">IIBB2xB", file.read(16, 13))
    if interlaced:
        _check_fits((height, width), "an interlaced PNG")
    level = vips.StreamedLevel(height, width, partial(vips.Loader, "png", file.path))
    pyramid = Pyramid("PNG", [level], _png_mpp(file), not_brightfield(not colour & 2, bits))
    return _in_srgb(pyramid, file) if b"iCCP" in file.peek(0, 2**16) else pyramid


def _png_mpp(file: SlideFile) -> Pair | None:
    """libvips would take a bare aspect ratio for a resolution, and give 72 dpi for none."""
    at = 8
    for _ in range(MAX_PNG_HEADER_CHUNKS):
        length, kind = struct.unpack(">I4s", file.read(at, 8))
        if kind == b"pHYs":
            across, down, per_metre = struct.unpack(">IIB", file.read(at + 8, 9))
            return _mpp(1e6 * (per_metre == 1), down, across)
        if kind == b"IDAT":
            break
        at += 12 + length
    return None


def _read_webp(file: SlideFile) -> Pyramid:
    if 8 + int.from_bytes(file.read(4, 4), "little") > file.size:
        raise truncated()
    check_gaps(file, 0, file.size)
    load = partial(vips.Loader, "webp", file.path)
    header = load()
    _check_fits((header.height, header.width), "a WebP image")
    level = vips.StreamedLevel(header.height, header.width, load)
    # Bare glass at the picture's end is coded as zeros too. A cut smears tissue down to there.
    if file.size - file.zeros_from > STREAM_ZEROS:
        level.fill(last := np.empty((1, level.width, 3), np.uint8), level.height - 1, 0)
        glass = np.ptp(last, axis=1).max() <= GLASS_RANGE and last.min() >= GLASS_LEVEL
        if file.zeros_from % BLOCK == 0 or not glass:
            raise unfinished()
    pyramid = Pyramid("WebP", [level])
    return _in_srgb(pyramid, file) if b"ICCP" in file.peek(0, 64) else pyramid


def _read_bmp(file: SlideFile) -> Pyramid:
    level = BmpLevel(file)
    _check_fits((level.height, level.width), "a BMP image")
    if not level.grey:
        start = int.from_bytes(file.read(10, 4), "little")
        check_pixels(file, start, file.size, max((file.size - start) // level.height, 1))
    return Pyramid("BMP", [level], _mpp(25_400, *level.dpi), not_brightfield(level.grey, 8))


def _mpp(microns: float, down: float, across: float) -> Pair | None:
    """From the pixels in a unit of so many µm."""
    return (microns / down, microns / across) if microns and down > 0 and across > 0 else None


def _check_fits(shape: Size, what: str) -> None:
    if shape[0] * shape[1] > MAX_WHOLE_PIXELS:
        raise unsupported(f"{what} of over {MAX_WHOLE_PIXELS // 10**6} megapixels")
