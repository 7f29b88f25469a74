"""Random access to one huge JPEG, through its restart intervals."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from braffast.slides.codecs import jpeg, vips
from braffast.slides.codecs.pixels import to_rgb
from braffast.slides.file import SlideFile, damaged
from braffast.slides.level import Level, Pixels, Size, batches, covering

# Gives where the intervals from `start` to `stop` begin, counted from the start of the stream.
Starts = Callable[[int, int], NDArray[np.int64]]

# Each JPEG costs libvips half a millisecond to set up, so a whole block goes into one.
JOINED_PIXELS = 2**21
# libvips copies and clears each fetch several times, which is cheap while it fits the cache.
STRIP_PIXELS = 2**15
MOST_JOINED = 4096  # intervals, which must fit the height of a JPEG
# libvips decodes 8 rows at a time, and reports damage at their end only two steps later.
SPARE_ROWS = 16
SCAN_BYTES = 2**20


def interval_shape(header: jpeg.Header, width: int) -> Size | None:
    """The pixels of one restart interval, or None if the intervals form no grid."""
    tall, wide = header.mcu
    interval = header.restart_interval
    if not interval or header.progressive or -(-width // wide) % interval:
        return None
    return (tall, wide * interval) if wide * interval <= jpeg.MAX_SIDE else None


class RestartLevel(Level):
    """Stacks the intervals under a rectangle, column below column, into a JPEG for libvips."""

    def __init__(
        self, file: SlideFile, extent: range, header: jpeg.Header, shape: Size, unit: Size
    ) -> None:
        super().__init__(*shape)
        self._file, self._extent, self._header, self.unit = file, extent, header, unit
        self._across = -(-self.width // unit[1])
        self.intervals = self._across * -(-self.height // unit[0])
        if 2 * self.intervals > len(extent):
            raise damaged("a level has too little data for its size")
        #: The file's own table. Without one, the stream is searched on first use.
        self.starts: Starts | None = None
        # As measured: the data a few times over, and the rows that libvips keeps.
        self.scratch_bytes = 4 * 2**20 + 5 * min(JOINED_PIXELS, 1024 * unit[1])
        # Colour that is subsampled downwards would bleed from one interval into the next.
        self._alone = unit[0] > 8

    def fill(self, out: Pixels, top: int, left: int) -> None:
        tall, wide = self.unit
        most = min(JOINED_PIXELS // (tall * wide), MOST_JOINED)
        most, spare = (1, 0) if self._alone else (most, SPARE_ROWS // tall)
        for rows in batches(covering(top, len(out), tall), most):
            for columns in batches(covering(left, out.shape[1], wide), most // len(rows)):
                stream = self._stack(rows, columns, spare)
                if self._alone:
                    jpeg.check(stream)
                loader, height = vips.Loader("jpeg", stream), len(rows) * tall
                down = _shared(top, len(out), rows.start * tall, height)
                with loader.reading() as read:
                    for index, column in enumerate(columns):
                        across = _shared(left, out.shape[1], column * wide, wide)
                        y, x = index * height - rows.start * tall, across.start - column * wide
                        part = out[:, across.start - left : across.stop - left]
                        for strip in batches(down, STRIP_PIXELS // wide // tall * tall or tall):
                            samples = read(y + strip.start, x, len(strip), len(across))
                            part[strip.start - top : strip.stop - top] = to_rgb(samples)
                    read(loader.height - 1, 0, 1, 1)

    def _stack(self, rows: range, columns: range, spare: int) -> bytearray:
        first = rows.start * self._across + columns.start
        # One row of numbers per row of intervals, with one more for where the last ends.
        numbers = first + self._across * np.arange(len(rows))[:, None] + np.arange(len(columns) + 1)
        bounds = self._bounds(first, int(numbers[-1, -1]) + 1)[numbers - first]
        sizes = np.diff(bounds)
        if sizes.min() < 3 or bounds.min() < 0 or bounds.max() > len(self._extent):
            raise damaged("its table of JPEG restart markers is wrong")
        if sizes.sum() > 8 * sizes.size * math.prod(self.unit) + 2**16:
            raise damaged("a JPEG restart interval is larger than its pixels could need")

        read, origin = self._file.read, self._extent.start
        lines = [memoryview(read(origin + a, b - a)) for a, b in bounds[:, [0, -1]].tolist()]
        edges = (bounds - bounds[:, :1]).T.tolist()
        pieces = [
            line[start:stop]
            for starts, stops in pairwise(edges)
            for line, start, stop in zip(lines, starts, stops, strict=True)
        ]
        expected = (jpeg.FIRST_RESTART + numbers[:, :-1].T % 8).ravel()
        if numbers[-1, -1] == self.intervals:  # padding may follow the level's end marker
            last = bytes(pieces[-1]).partition(jpeg.END)[0] + jpeg.END
            pieces[-1], expected[-1] = memoryview(last), jpeg.END[1]
        pieces += pieces[-1:] * spare

        header = self._header.resized(len(pieces) * self.unit[0], self.unit[1])
        stream = bytearray().join([header, *pieces])
        data = np.frombuffer(stream, np.uint8)
        markers = len(header) - 1 + np.cumsum(list(map(len, pieces)))
        if (data[markers[: len(expected)]] != expected).any() or (data[markers - 1] != 0xFF).any():
            raise damaged("a JPEG restart marker is missing or out of order")
        data[markers] = jpeg.FIRST_RESTART + np.arange(len(markers)) % 8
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
        found, total = [np.array([begin])], 1
        for at in range(begin, size, SCAN_BYTES):
            chunk = self._file.read(self._extent.start + at, min(SCAN_BYTES + 1, size - at))
            data = np.frombuffer(chunk, np.uint8)
            escapes = np.flatnonzero(data[:-1] == 0xFF)
            found.append(escapes[data[escapes + 1] & 0xF8 == jpeg.FIRST_RESTART] + at + 2)
            total += len(found[-1])
            if total > self.intervals:
                break
        if total != self.intervals:
            raise damaged("a level has the wrong number of JPEG restart markers")
        return np.concatenate(found)


def _shared(start: int, length: int, other_start: int, other_length: int) -> range:
    return range(max(start, other_start), min(start + length, other_start + other_length))
