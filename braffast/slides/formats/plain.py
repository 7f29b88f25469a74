"""Plain images. A large PNG or JPEG is streamed; the rest are decoded whole."""

import struct
from functools import cache, partial

from braffast.slides.codecs import jpeg, pillow, vips
from braffast.slides.codecs.pixels import not_brightfield
from braffast.slides.level import SMALL_PIXELS, Level, Pair, Pyramid, Shape
from braffast.slides.source import SlideFile, truncated, unsupported
from braffast.slides.tiles import WholeLevel

# For the kinds of image that their decoder holds whole.
MAX_WHOLE_PIXELS = 2**28
MAX_JPEG_HEADER_BYTES = 2**23
MAX_JPEG_BYTES = 2**31 - 2**12


def read(file: SlideFile, start: bytes) -> Pyramid | None:
    if start.startswith(jpeg.START + b"\xff"):
        return _read_jpeg(file)
    if start.startswith(b"\x89PNG\r\n\x1a\n"):
        return _read_png(file)
    if start.startswith(b"RIFF") and start[8:12] == b"WEBP":
        return _read_with_pillow(file, "WebP")
    if start.startswith(b"BM") and start[6:10] == bytes(4):
        return _read_with_pillow(file, "BMP")
    return None


def jpeg_level(file: SlideFile, extent: range, shape: Shape) -> Level:
    """Read one JPEG stream that can only be decoded from its start."""
    if len(extent) > MAX_JPEG_BYTES or max(shape) > jpeg.MAX_SIDE:
        raise unsupported("a JPEG image this large that has no tiles")
    stream = partial(file.read, extent.start, len(extent))
    if shape[0] * shape[1] <= SMALL_PIXELS:
        return WholeLevel(shape, lambda: jpeg.decode(stream(), shape))
    # Damage often shows only where the stream ends, which a reader of its top never reaches.
    check_once = cache(lambda: jpeg.check(stream()))

    def load() -> vips.Image:
        check_once()
        return vips.load("jpeg", file.path if len(extent) == file.size else stream())

    return vips.StreamedLevel(*shape, load)


def _read_jpeg(file: SlideFile) -> Pyramid:
    header = jpeg.parse_header(file.peek(0, MAX_JPEG_HEADER_BYTES))
    if header.progressive:
        _check_fits(header.shape, "a progressive JPEG")
    level = jpeg_level(file, range(file.size), header.shape)
    return Pyramid("JPEG", [level], _jpeg_mpp(file, header.data), not_brightfield(header.grey, 8))


def _jpeg_mpp(file: SlideFile, header: bytes) -> Pair | None:
    # Loading libvips takes longer than reading a small image, so only Exif is left to it.
    if b"Exif\0\0" in header:
        image = vips.load("jpeg", file.path)
        microns, down, across = 1000.0, image.yres, image.xres
    elif header[6:11] == b"JFIF\0":
        unit, across, down = struct.unpack_from(">BHH", header, 13)
        # The largest value that fits stands for any above it.
        microns = {1: 25_400.0, 2: 10_000.0}.get(unit, 0) * (max(down, across) < 2**16 - 1)
    else:
        return None
    return (microns / down, microns / across) if microns and down > 0 and across > 0 else None


def _read_png(file: SlideFile) -> Pyramid:
    if b"IEND" not in file.peek(max(file.size - 2**16, 0), 2**16):
        raise truncated()
    width, height, bits, colour, interlaced = struct.unpack(">IIBB2xB", file.read(16, 13))
    if interlaced:
        _check_fits((height, width), "an interlaced PNG")
    streamed = None
    if height * width > SMALL_PIXELS:
        streamed = vips.StreamedLevel(height, width, partial(vips.load, "png", file.path))
    pyramid = _read_with_pillow(file, "PNG", streamed)
    pyramid.unsuitable = not_brightfield(grey=not colour & 2, bits=bits)
    return pyramid


def _read_with_pillow(file: SlideFile, kind: str, level: Level | None = None) -> Pyramid:
    with pillow.opened(file, kind) as image:
        shape, grey = (image.height, image.width), image.mode in ("1", "L")
        across, down = image.info.get("dpi", (0, 0))
    if level is None:
        _check_fits(shape, f"a {kind} image")
        level = WholeLevel(shape, partial(pillow.decode, file, kind))
    mpp = (25_400 / down, 25_400 / across) if down and across else None
    return Pyramid(kind, [level], mpp, not_brightfield(grey, 8))


def _check_fits(shape: Shape, what: str) -> None:
    if shape[0] * shape[1] > MAX_WHOLE_PIXELS:
        raise unsupported(f"{what} of over {MAX_WHOLE_PIXELS // 10**6} megapixels")
