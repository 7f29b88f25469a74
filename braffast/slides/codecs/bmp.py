"""BMP through Pillow, since neither libvips nor OpenSlide has it."""

import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from braffast.slides.codecs.pixels import to_rgb
from braffast.slides.file import SlideFile, damaged
from braffast.slides.fork_guard import in_library
from braffast.slides.level import Level, Pixels

CROP_ROWS = 64  # Pillow warns about a large crop


class BmpLevel(Level):
    """Decoded whole on first use, and held at Pillow's 4 bytes a pixel."""

    def __init__(self, file: SlideFile) -> None:
        self._file, self._lock = file, threading.Lock()
        self._image: Any = None
        with self._opened() as image:
            super().__init__(image.height, image.width)
            self.grey = image.mode in ("1", "L")
            self.dpi: tuple[float, float] = image.info.get("dpi", (0, 0))[::-1]

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        # `Image.open` would load many plug-ins, and warn about large images.
        from PIL.BmpImagePlugin import BmpImageFile

        try:
            with self._file.path.open("rb") as stream:
                yield BmpImageFile(stream)
        except (OSError, SyntaxError, ValueError, IndexError, EOFError, struct.error) as error:
            raise damaged(str(error)) from None

    def fill(self, out: Pixels, top: int, left: int) -> None:
        with in_library(), self._lock:
            if (image := self._image) is None:
                with self._opened() as image:
                    image.load()
                if image.size != (self.width, self.height):
                    raise damaged("its size is not the one stated when it was opened")
                self._image = image
        for row in range(0, len(out), CROP_ROWS):
            part = out[row : row + CROP_ROWS]
            crop = image.crop((left, top + row, left + out.shape[1], top + row + len(part)))
            part[:] = to_rgb(np.asarray(crop.convert("RGBA" if image.mode == "RGBA" else "RGB")))

    def close(self) -> None:
        self._image = None
