"""Decoding through libvips, without touching its process-wide settings.

Only loaders are called, and pixels are fetched on the caller's thread. libvips' thread pool,
which hangs in a forked child, is therefore never used.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from braffast.slides.codecs.pixels import to_rgb
from braffast.slides.fork_guard import in_library
from braffast.slides.level import SMALL_PIXELS, Level, Pixels, paste
from braffast.slides.source import UnreadableError, damaged, unsupported

Image = Any  # pyvips.Image; the library has no type information
Loader = Callable[[], Image]

MAX_STREAMED_WIDTH = 500_000
FETCH_PIXELS = 2**18
# Loaders decode this many rows, or a divisor of it, at a time.
LOADER_ROWS = 16
SAMPLE_TYPES = {"uchar": "u1", "char": "i1", "ushort": "u2", "short": "i2", "uint": "u4"}
SAMPLE_TYPES |= {"int": "i4", "float": "f4", "double": "f8"}


@contextmanager
def libvips() -> Iterator[Any]:
    """Give the pyvips module, and report its errors as damage."""
    with in_library():
        import pyvips

        # The error buffer is shared, and may still hold an earlier file's message.
        pyvips.vips_lib.vips_error_clear()
        try:
            yield pyvips
        except (pyvips.Error, UnicodeDecodeError) as error:
            lines = getattr(error, "detail", "").strip().splitlines()
            raise damaged(lines[0].strip() if lines else "it cannot be decoded") from None


def load(kind: str, data: Path | bytes, **options: object) -> Image:
    """Read a header. Loading from a source is never served from libvips' cache."""
    with libvips() as pyvips:
        if isinstance(data, Path):
            source = pyvips.Source.new_from_file(os.fsencode(data))
        else:
            source = pyvips.Source.new_from_memory(data)
        # A JPEG warning means damage; a TIFF or PNG warning can be a mere unknown tag.
        strictness = "warning" if kind == "jpeg" else "error"
        image = pyvips.Operation.call(
            f"{kind}load_source", source, access="sequential", fail_on=strictness, **options
        )
        image._references.append(source)  # keeps `data` alive, as pyvips' own loaders do
        return image


def fetch(image: Image, top: int, rows: int) -> Pixels:
    with libvips() as pyvips:
        if image.format not in SAMPLE_TYPES:
            raise unsupported(f"samples of type {image.format}")
        try:
            data = pyvips.Region.new(image).fetch(0, top, image.width, rows)
        finally:
            # Frees the loader's spare rows and closes its file; libvips' cache would keep both.
            if minimise := _minimise_all():
                minimise(ctypes.c_void_p(int(pyvips.ffi.cast("size_t", image.pointer))))
        samples = np.frombuffer(data, SAMPLE_TYPES[image.format]).reshape(rows, image.width, -1)
        return to_rgb(samples, cmyk=image.interpretation == "cmyk")


@cache
def _minimise_all() -> Any:
    """libvips calls this public function only after using its pool, and pyvips lacks it."""
    import pyvips

    name = sys.modules["_libvips"].__file__ if pyvips.API_mode else pyvips.library_name("vips", 42)
    return getattr(ctypes.CDLL(name), "vips_image_minimise_all", None)


def decode_tiff(data: bytes) -> Pixels:
    image = load("tiff", data)
    return fetch(image, 0, image.height)


class StreamedLevel(Level):
    """An image that decodes only from the top. A read above the last one starts it again."""

    def __init__(self, height: int, width: int, loader: Loader) -> None:
        super().__init__(height, width)
        if width > MAX_STREAMED_WIDTH:
            raise unsupported(f"an image without tiles that is over {MAX_STREAMED_WIDTH:,} px wide")
        self._loader = loader
        self.sequential = height * width > SMALL_PIXELS
        self._step = (
            max(FETCH_PIXELS // width // LOADER_ROWS, 1) * LOADER_ROWS
            if self.sequential
            else height
        )
        self._lock = threading.Lock()
        self._closed = False
        self._rewind()

    def _rewind(self) -> None:
        self._image: Image = None
        self._top, self._rows = 0, np.empty((0, self.width, 3), np.uint8)

    def fill(self, out: Pixels, top: int, left: int) -> None:
        with in_library(), self._lock:
            if self._closed:
                raise UnreadableError("the slide is closed. Open it again.")
            if top < self._top:
                self._rewind()
            try:
                paste(out, top, left, self._rows, self._top, 0)
                while self._top + len(self._rows) < top + len(out):
                    self._advance()
                    paste(out, top, left, self._rows, self._top, 0)
            except BaseException:
                self._rewind()
                raise

    def _advance(self) -> None:
        if self._image is None:
            self._image = self._loader()
            if (self._image.height, self._image.width) != (self.height, self.width):
                raise damaged("its size is not the one stated when it was opened")
        top = self._top + len(self._rows)
        rows = min(self._step, self.height - top)
        self._top, self._rows = top, fetch(self._image, top, rows)
        if top + rows == self.height:
            self._image = None

    def close(self) -> None:
        self._closed = True
        # After a fork, the lock may belong to a thread that no longer exists.
        with suppress(UnreadableError), in_library(), self._lock:
            self._rewind()
