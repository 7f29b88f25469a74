"""Decoding through libvips, which leaves its process-wide settings as they were.

Pixels are fetched on the caller's thread. libvips' thread pool, which hangs in a forked child,
is therefore never used.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from braffast.slides.codecs.pixels import to_rgb
from braffast.slides.file import UnreadableError, damaged, unsupported
from braffast.slides.fork_guard import in_library
from braffast.slides.level import SMALL_PIXELS, Level, Pixels, paste

# A block is as wide as the image, and would pass 200 MB beyond this.
MAX_STREAMED_WIDTH = 500_000
FETCH_PIXELS = 2**19
# Loaders decode this many rows, or a divisor of it, at a time.
LOADER_ROWS = 16
# libvips frees a joined image's buffers once a read is more than this far below it.
ROWS_PAST_THE_END = 1024
SAMPLE_TYPES = {"uchar": "u1", "char": "i1", "ushort": "u2", "short": "i2", "uint": "u4"}
SAMPLE_TYPES |= {"int": "i4", "float": "f4", "double": "f8"}

_cache_lock = threading.Lock()


@contextmanager
def libvips() -> Iterator[Any]:
    """Give the pyvips module, and report its errors as damage."""
    with in_library():
        import pyvips

        try:
            yield pyvips
        except (pyvips.Error, UnicodeDecodeError) as error:
            # The error buffer is shared, and may begin with an earlier file's message.
            lines = getattr(error, "detail", "").strip().splitlines()
            raise damaged(lines[-1].strip() if lines else "it cannot be decoded") from None
        finally:
            # The operation cache would keep the rows of each loader, up to 100 MB in all.
            with _cache_lock:
                limit = pyvips.cache_get_max()
                pyvips.cache_set_max(0)
                pyvips.cache_set_max(limit)


class Loader:
    """An image whose header is read, and whose rows can be fetched from top to bottom."""

    def __init__(self, kind: str, data: Path | bytes | bytearray, **options: object) -> None:
        # In a whole TIFF or PNG file, a warning can be a mere unknown tag.
        strictness = "error" if isinstance(data, Path) and kind != "jpeg" else "warning"
        with libvips() as pyvips:
            # A loader of a source is never served from the cache. It does not own the bytes.
            if isinstance(data, Path):
                self._source = pyvips.Source.new_from_file(os.fsencode(data))
            else:
                self._source = pyvips.Source.new_from_memory(data)
            self.image = pyvips.Operation.call(
                f"{kind}load_source",
                self._source,
                access="sequential",
                fail_on=strictness,
                **options,
            )
            self.height, self.width = self.image.height, self.image.width
            self._bands = self.image.bands
            self._format, self.cmyk = self.image.format, self.image.interpretation == "cmyk"
        if self._format not in SAMPLE_TYPES:
            raise unsupported(f"samples of type {self._format}")

    def __del__(self) -> None:
        # Freeing an image takes libvips' locks too, so the fork guard must know of it.
        with suppress(UnreadableError), in_library():
            vars(self).clear()

    @contextmanager
    def reading(self) -> Iterator[Callable[[int, int, int, int], NDArray[Any]]]:
        """Give a function of (top, left, rows, columns) that fetches those samples."""
        with libvips() as pyvips:
            # A region reuses its buffers, but belongs to one thread.
            region, dtype = pyvips.Region.new(self.image), np.dtype(SAMPLE_TYPES[self._format])
            try:
                yield lambda top, left, rows, columns: np.ndarray(
                    (rows, columns, self._bands), dtype, region.fetch(left, top, columns, rows)
                )
            finally:
                region = None  # the caller's function would keep it until after the guard

    def rest(self) -> None:
        """Free the rows that the loader keeps, 64 for each core, and close its file until needed.

        libvips does so after a run of its thread pool, or after a read far below the image.
        """
        with libvips() as pyvips:
            # Parts of one size need no background colour, which the pool would be used to make.
            black = pyvips.Image.black(self.width, self.height)
            below = [black] * (2 + ROWS_PAST_THE_END // self.height)
            column = pyvips.Image.arrayjoin([self.image, *below], across=1)
            pyvips.Region.new(column).fetch(0, column.height - 1, 1, 1)


class StreamedLevel(Level):
    """An image that decodes only from the top. A read above the last one starts it again."""

    def __init__(self, height: int, width: int, load: Callable[[], Loader]) -> None:
        super().__init__(height, width)
        if width > MAX_STREAMED_WIDTH:
            raise unsupported(f"an image without tiles that is over {MAX_STREAMED_WIDTH:,} px wide")
        self._load = load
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
        self._loader: Loader | None = None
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
        loader = self._loader or self._load()
        if (loader.height, loader.width) != (self.height, self.width):
            raise damaged("its size is not the one stated when it was opened")
        top = self._top + len(self._rows)
        stop = min(top + self._step, self.height)
        with loader.reading() as read:
            samples = read(top, 0, stop - top, self.width)
        self._top, self._rows = top, to_rgb(samples, loader.cmyk)
        self._loader = loader if stop < self.height else None
        if self._loader:
            loader.rest()

    def close(self) -> None:
        self._closed = True
        # After a fork, the lock may belong to a thread that no longer exists.
        with suppress(UnreadableError), in_library(), self._lock:
            self._rewind()
