"""Plain images. A large PNG or JPEG is streamed; the rest are decoded whole."""

import struct
from functools import cache, partial

from braffast.slides.codecs import jpeg, pillow, vips
from braffast.slides.codecs.pixels import not_brightfield
from braffast.slides.level import SMALL_PIXELS, Level, Pyramid, Shape
from braffast.slides.source import SlideFile, truncated, unsupported
from braffast.slides.tiles import WholeLevel

# For the kinds of image that their decoder holds whole.
MAX_WHOLE_PIXELS = 2**28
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
    image = vips.load("jpeg", file.path)
    shape = image.height, image.width
    if image.get_typeof("interlaced"):
        _check_fits(shape, "a progressive JPEG")
    # libvips gives pixels per mm, and 72 dpi or less where the file states nothing.
    mpp = (1000 / image.yres, 1000 / image.xres) if min(image.xres, image.yres) > 2.84 else None
    level = jpeg_level(file, range(file.size), shape)
    return Pyramid("JPEG", [level], mpp, not_brightfield(image.bands < 3, 8))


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
