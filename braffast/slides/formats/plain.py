"""Plain images: PNG and JPEG, which stream, and WebP and BMP, which are decoded whole."""

import struct
from functools import cache, partial

import numpy as np

from braffast.slides.codecs import jpeg, vips
from braffast.slides.codecs.pixels import not_brightfield, to_rgb
from braffast.slides.level import SMALL_PIXELS, Level, Pair, Pixels, Pyramid, Shape
from braffast.slides.source import SlideFile, damaged, truncated, unsupported
from braffast.slides.tiles import WholeLevel

# For the kinds of image that their decoder holds whole.
MAX_WHOLE_PIXELS = 2**28
MAX_JPEG_BYTES = 2**31 - 2**12


def read(file: SlideFile, start: bytes) -> Pyramid | None:
    if start.startswith(b"\x89PNG\r\n\x1a\n"):
        return _read_streamed(file, "PNG")
    if start.startswith(jpeg.START + b"\xff"):
        return _read_streamed(file, "JPEG")
    if start.startswith(b"RIFF") and start[8:12] == b"WEBP":
        return _read_whole(file, "WebP")
    if start.startswith(b"BM") and start[6:10] == bytes(4):
        return _read_whole(file, "BMP")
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


def _read_streamed(file: SlideFile, kind: str) -> Pyramid:
    load = partial(vips.load, kind.lower(), file.path)
    image = load()
    shape = image.height, image.width
    if image.get_typeof("interlaced"):
        _check_fits(shape, f"an interlaced or progressive {kind}")
    if kind == "JPEG":
        level = jpeg_level(file, range(file.size), shape)
    elif b"IEND" in file.peek(max(file.size - 2**16, 0), 2**16):
        level = vips.StreamedLevel(*shape, load)
    else:
        raise truncated()
    # libvips gives pixels per mm, and 72 dpi or 1 where the file states nothing.
    stated = min(image.xres, image.yres) > 2.84
    mpp = (1000 / image.yres, 1000 / image.xres) if stated else None
    bits = 8 if image.format == "uchar" else 16
    return Pyramid(kind, [level], mpp, not_brightfield(image.bands < 3, bits))


def _read_whole(file: SlideFile, kind: str) -> Pyramid:
    from PIL import BmpImagePlugin, WebPImagePlugin

    reader = BmpImagePlugin.BmpImageFile if kind == "BMP" else WebPImagePlugin.WebPImageFile
    faults = (OSError, SyntaxError, ValueError, EOFError, struct.error)

    def decode() -> Pixels:
        try:
            with reader(file.path) as image:
                return to_rgb(np.asarray(image.convert("RGBA")))
        except faults as error:
            raise damaged(str(error)) from None

    try:
        with reader(file.path) as image:
            shape, grey = (image.height, image.width), image.mode in ("1", "L")
            across, down = image.info.get("dpi", (0, 0))
    except faults as error:
        raise damaged(str(error)) from None
    _check_fits(shape, f"a {kind} image")
    mpp: Pair | None = (25_400 / down, 25_400 / across) if down and across else None
    return Pyramid(kind, [WholeLevel(shape, decode)], mpp, not_brightfield(grey, 8))


def _check_fits(shape: Shape, what: str) -> None:
    if shape[0] * shape[1] > MAX_WHOLE_PIXELS:
        raise unsupported(f"{what} of over {MAX_WHOLE_PIXELS // 10**6} megapixels")
