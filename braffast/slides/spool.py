"""A view's pixels in a temporary file, so that a slide with no pyramid is decoded only once."""

import os
import threading
from collections import deque
from contextlib import suppress
from itertools import product
from typing import BinaryIO

import numpy as np

from braffast.kernels.threads import ordered_map
from braffast.slides.level import Level, Pixels, Size, covering, paste
from braffast.slides.view import BLOCK_STEP, View

TILE_BYTES = 3 * BLOCK_STEP**2
# Many systems keep /tmp in memory, and this folder on disk.
DISK_FOLDER = "/var/tmp"


class SpooledLevel(Level):
    """The pixels of `view` as a level. They are decoded on each use, unless `store` succeeds."""

    def __init__(self, view: View) -> None:
        super().__init__(view.height, view.width)
        self.downsample, self.unit, self.sequential = view.scale, view.block_shape, view.sequential
        self.scratch_bytes = view.scratch_bytes()
        self._view, self._across = view, -(-view.width // BLOCK_STEP)
        self._file: BinaryIO | None = None
        self._lock = threading.Lock()

    def store(self, shape: Size, threads: int) -> None:
        """Decode the view by blocks of this shape, if there is room for it on disk."""
        import shutil
        import tempfile

        usual = "TMPDIR" in os.environ or not os.access(DISK_FOLDER, os.W_OK)
        corners = product(range(0, self.height, shape[0]), range(0, self.width, shape[1]))
        with suppress(OSError):
            folder = tempfile.gettempdir() if usual else DISK_FOLDER
            if shutil.disk_usage(folder).free > 2 * 3 * self.height * self.width:
                self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
                deque(ordered_map(lambda at: self._write(*at, shape), corners, threads), maxlen=0)
                self._file.flush()
                self.unit, self.sequential = (BLOCK_STEP, BLOCK_STEP), False
                self.scratch_bytes = Level.scratch_bytes
                return
        self.close()

    def _write(self, top: int, left: int, shape: Size) -> None:
        assert self._file
        rows, columns = min(shape[0], self.height - top), min(shape[1], self.width - left)
        pixels = self._view.read(top, left, rows, columns)
        line = np.zeros((BLOCK_STEP, -(-columns // BLOCK_STEP) * BLOCK_STEP, 3), np.uint8)
        for y in range(0, rows, BLOCK_STEP):
            paste(line, y, 0, pixels, 0, 0)
            tiles = line.reshape(BLOCK_STEP, -1, 3 * BLOCK_STEP).swapaxes(0, 1).copy()
            with self._lock:
                self._file.seek(self._offset((top + y) // BLOCK_STEP, left // BLOCK_STEP))
                self._file.write(tiles.data)

    def _offset(self, row: int, column: int) -> int:
        return (row * self._across + column) * TILE_BYTES

    def fill(self, out: Pixels, top: int, left: int) -> None:
        if self._file is None:
            out[:] = self._view.read(top, left, *out.shape[:2])
            return
        columns = covering(left, out.shape[1], BLOCK_STEP)
        for row in covering(top, len(out), BLOCK_STEP):
            with self._lock:
                self._file.seek(self._offset(row, columns.start))
                data = self._file.read(len(columns) * TILE_BYTES)
            tiles = np.frombuffer(data, np.uint8).reshape(-1, BLOCK_STEP, 3 * BLOCK_STEP)
            line = tiles.swapaxes(0, 1).reshape(BLOCK_STEP, -1, 3)
            paste(out, top, left, line, row * BLOCK_STEP, columns.start * BLOCK_STEP)

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):  # a full disk refuses what is left to flush
                file.close()
