"""Random access to one huge JPEG, through its restart intervals."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from braffast.slides.codecs import jpeg
from braffast.slides.level import Level, Pixels, Shape, batches, covering, paste
from braffast.slides.source import SlideFile, damaged

# Gives where the intervals from `start` to `stop` begin, counted from the start of the stream.
Starts = Callable[[int, int], NDArray[np.int64]]

JOINED_PIXELS = 2**19
JOINED_WIDTH = 16_384
SCAN_BYTES = 2**20


def interval_shape(header: jpeg.Header, width: int) -> Shape | None:
    """The pixels of one restart interval, or None if the intervals form no grid."""
    tall, wide = header.mcu
    interval = header.restart_interval
    if not interval or header.progressive or -(-width // wide) % interval:
        return None
    return (tall, wide * interval) if wide * interval <= jpeg.MAX_SIDE else None


class RestartLevel(Level):
    """Joins the intervals under a rectangle into a small JPEG, and decodes that."""

    def __init__(
        self, file: SlideFile, extent: range, header: jpeg.Header, shape: Shape, unit: Shape
    ) -> None:
        super().__init__(*shape)
        self._file, self._extent, self._header, self.unit = file, extent, header, unit
        self._across = -(-self.width // unit[1])
        self.intervals = self._across * -(-self.height // unit[0])
        if 2 * self.intervals > len(extent):
            raise damaged("a level has too little data for its size")
        #: The file's own table. Without one, the stream is searched on first use.
        self.starts: Starts | None = None

    def fill(self, out: Pixels, top: int, left: int) -> None:
        tall, wide = self.unit
        # Upsampling subsampled colour reaches into neighbours, so each interval then goes alone.
        join = self._header.mcu == (8, 8)
        for columns in batches(covering(left, out.shape[1], wide), join * JOINED_WIDTH // wide):
            most = min(JOINED_PIXELS // (len(columns) * wide), 4096) // tall
            for rows in batches(covering(top, len(out), tall), join * most):
                shape = len(rows) * tall, len(columns) * wide
                stream, y, x = (
                    self._join(rows, columns, shape),
                    rows.start * tall,
                    columns.start * wide,
                )
                place = out[y - top :][: shape[0]]
                if y >= top and x == left and place.shape[:2] == shape and place.flags.c_contiguous:
                    jpeg.decode(stream, shape, into=place)
                else:
                    paste(out, top, left, jpeg.decode(stream, shape), y, x)

    def _join(self, rows: range, columns: range, shape: Shape) -> bytearray:
        first = rows.start * self._across + columns.start
        # One row of indices per row of intervals, with one more for where the last ends.
        indices = self._across * np.arange(len(rows))[:, None] + np.arange(len(columns) + 1)
        bounds = self._bounds(first, first + int(indices[-1, -1]) + 1)[indices]
        sizes = np.diff(bounds).ravel()
        if sizes.min() < 3 or bounds.min() < 0 or bounds.max() > len(self._extent):
            raise damaged("its table of JPEG restart markers is wrong")
        if sizes.sum() > 8 * shape[0] * shape[1] + 2**16:
            raise damaged("a JPEG restart interval is larger than its pixels could need")

        header = self._header.resized(*shape)
        spans = bounds[:, [0, -1]].tolist()
        read, origin = self._file.read, self._extent.start
        stream = bytearray().join([header, *(read(origin + a, b - a) for a, b in spans)])

        data = np.frombuffer(stream, np.uint8)
        markers = len(header) + np.cumsum(sizes) - 1
        numbers = first + indices[:, :-1].ravel()
        # The level's last interval is left to the decoder: padding may follow its end marker.
        inner = numbers < self.intervals - 1
        markers, numbers = markers[inner], numbers[inner]
        in_order = data[markers] == jpeg.FIRST_RESTART + numbers % 8
        if not (in_order & (data[markers - 1] == 0xFF)).all():
            raise damaged("a JPEG restart marker is missing or out of order")
        data[markers] = jpeg.FIRST_RESTART + np.arange(len(markers)) % 8
        if inner[-1]:
            data[-1] = jpeg.END[1]
        return stream

    def _bounds(self, start: int, stop: int) -> NDArray[np.int64]:
        """Where these intervals start; the one after the last starts at the stream's end."""
        if self.starts is None:
            found = self._search()
            self.starts = lambda start, stop: found[start:stop]
        bounds = self.starts(start, min(stop, self.intervals))
        return np.append(bounds, len(self._extent)) if stop > self.intervals else bounds

    def _search(self) -> NDArray[np.int64]:
        begin, size = len(self._header.data), len(self._extent)
        found, count = [np.array([begin])], 1
        for at in range(begin, size, SCAN_BYTES):
            chunk = self._file.read(self._extent.start + at, min(SCAN_BYTES + 1, size - at))
            data = np.frombuffer(chunk, np.uint8)
            escapes = np.flatnonzero(data[:-1] == 0xFF)
            found.append(escapes[data[escapes + 1] & 0xF8 == jpeg.FIRST_RESTART] + at + 2)
            count += len(found[-1])
            if count > self.intervals:
                break
        if count != self.intervals:
            raise damaged("a level has the wrong number of JPEG restart markers")
        return np.concatenate(found)
