"""Decoding through OpenSlide."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from braffast.slides.codecs.pixels import to_rgb
from braffast.slides.file import CONVERT, UnreadableError, unsupported
from braffast.slides.fork_guard import in_library
from braffast.slides.level import Pixels, Size
from braffast.slides.tiff.build import Tags, pack_column

Handle = Any  # openslide.OpenSlide
CACHE_BYTES = 8 * 2**20
MAX_TILE_SIDE = 32_767  # of the Cairo surfaces that OpenSlide paints with


@contextmanager
def library() -> Iterator[Any]:
    """Give the openslide module, and report its errors as ours."""
    with in_library():
        import openslide

        try:
            yield openslide
        except (openslide.OpenSlideError, UnicodeError) as error:
            raise UnreadableError(
                f"the slide is damaged, incomplete or of a kind that cannot be read (OpenSlide: "
                f"{error}). Copy it again with all its files. If that fails: {CONVERT}"
            ) from None
        except ctypes.ArgumentError:
            raise UnreadableError("the slide is closed. Open it again.") from None


def open_handle(path: Path, cache_bytes: int = CACHE_BYTES) -> Handle:
    with library() as openslide:
        handle = openslide.OpenSlide(os.fsencode(path))
        handle.set_cache(openslide.OpenSlideCache(cache_bytes))
        return handle


def read_region(handle: Handle, level: int, origin: tuple[int, int], shape: Size) -> Pixels:
    """Read `shape` pixels of a level from `origin` (top, left) in full-resolution pixels."""
    with library():
        return to_rgb(np.asarray(handle.read_region(origin[::-1], level, shape[::-1])))


def decode_tiles(tags: Tags, pieces: list[bytes], shape: Size) -> list[Pixels]:
    """Decode tiles in a codec that libvips lacks, as a small TIFF of their own."""
    if max(shape) > MAX_TILE_SIDE:
        raise unsupported(f"JPEG 2000 or Zstandard strips that are {shape[1]:,} px wide")
    data = pack_column(tags, pieces, shape, tiled=True)
    with _as_file(data) as path, open_handle(path, cache_bytes=0) as handle:
        return [read_region(handle, 0, (i * shape[0], 0), shape) for i in range(len(pieces))]


@contextmanager
def _as_file(data: bytes) -> Iterator[Path]:
    """OpenSlide opens only paths. Where it can be, the file is unnamed, so none is left behind."""
    import tempfile

    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("tiles"), "wb") as file:
            file.write(data)
            file.flush()
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "tiles.svs")
            path.write_bytes(data)
            yield path
