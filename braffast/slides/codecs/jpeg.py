"""JPEG headers, and tiles through libjpeg-turbo, with every warning taken as an error.

libvips never reads a stream to its end, which is where most damage shows. Its TIFF loader also
passes over warnings, and a call of its JPEG loader for each tile would double the time.
"""

import struct
from typing import NamedTuple

import numpy as np
import simplejpeg

from braffast.slides.file import damaged, unsupported
from braffast.slides.level import Pixels, Size, halved

START, END = b"\xff\xd8", b"\xff\xd9"
FIRST_RESTART, RESTART_INTERVAL, SCAN = 0xD0, 0xDD, 0xDA
SEQUENTIAL_FRAMES, PROGRESSIVE_FRAME = (0xC0, 0xC1), 0xC2
OTHER_FRAMES = dict.fromkeys((0xC3, 0xC7, 0xCB, 0xCF), "lossless JPEG") | {0xF7: "JPEG-LS"}
OTHER_FRAMES |= dict.fromkeys((0xC5, 0xC6, 0xCD, 0xCE), "hierarchical JPEG")
OTHER_FRAMES |= dict.fromkeys((0xC9, 0xCA), "arithmetic-coded JPEG")
MAX_SIDE = 65_500
# An Adobe segment, less its last byte: 0 if the samples are RGB, 1 if YCbCr.
ADOBE = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"


class Header(NamedTuple):
    """A JPEG stream up to its first scan's data."""

    data: bytes
    size_at: int
    mcu: Size
    restart_interval: int
    progressive: bool

    @property
    def shape(self) -> Size:
        return struct.unpack_from(">HH", self.data, self.size_at)

    @property
    def grey(self) -> bool:
        return self.data[self.size_at + 4] == 1

    def resized(self, rows: int, columns: int) -> bytes:
        size = struct.pack(">HH", rows, columns)
        return self.data[: self.size_at] + size + self.data[self.size_at + 4 :]


def parse_header(data: bytes) -> Header:
    at, size_at, mcu, interval, progressive = 2, 0, (8, 8), 0, False
    try:
        while data.startswith(START) and data[at] == 0xFF:
            marker, length = struct.unpack_from(">BH", data, at + 1)
            if marker == 0xFF:  # padding
                at += 1
                continue
            if marker in OTHER_FRAMES:
                raise unsupported(OTHER_FRAMES[marker])
            if marker in (*SEQUENTIAL_FRAMES, PROGRESSIVE_FRAME):
                if data[at + 4] == 12:
                    raise unsupported("12-bit JPEG")
                size_at, progressive = at + 5, marker == PROGRESSIVE_FRAME
                if data[at + 9] > 1:
                    sampling = data[at + 11]
                    mcu = 8 * (sampling & 15), 8 * (sampling >> 4)
            elif marker == RESTART_INTERVAL:
                (interval,) = struct.unpack_from(">H", data, at + 4)
            at += 2 + length
            if marker == SCAN and 0 < size_at < at - 4 and at <= len(data) and min(mcu):
                return Header(data[:at], size_at, mcu, interval, progressive)
    except (IndexError, struct.error):
        pass
    raise damaged("a JPEG header is not valid, or not of the usual kind")


def decode(stream: bytes, shape: Size, halvings: int = 0) -> Pixels:
    """Decode a tile of no more pixels than `shape`, whatever its header may claim.

    With `halvings`, `shape` is exact, and the inverse DCT averages squares of 2, 4 or 8 px.
    """
    rows, columns = halved(shape, halvings)
    # The decoder takes the smallest scale that gives this size.
    least = {"min_height": rows, "min_width": columns} if halvings else {}
    buffer = np.empty(rows * columns * 3, np.uint8)
    try:
        return simplejpeg.decode_jpeg(stream, buffer=buffer, strict=True, **least)
    except (ValueError, KeyError) as error:
        parse_header(stream)  # names a kind of JPEG that is sound but not read
        raise damaged(f"JPEG decoder: {error}") from None


def check(stream: bytes | bytearray) -> None:
    """Run the decoder over a whole stream, at an eighth of its size, only to find damage."""
    try:
        simplejpeg.decode_jpeg(stream, "GRAY", min_height=1, min_width=1, strict=True)
    except (ValueError, KeyError) as error:
        raise damaged(f"JPEG decoder: {error}") from None


class TileDecoder:
    """Decodes a TIFF's tiles, which leave their tables and colour space to the directory."""

    def __init__(self, tables: bytes, stored_as_rgb: bool) -> None:
        self._tables = tables.removeprefix(START).rstrip(b"\0").removesuffix(END)
        self._stored_as_rgb = stored_as_rgb
        self._last: Header | None = None

    def decode(self, piece: bytes, shape: Size, halvings: int = 0) -> Pixels:
        """Decode a tile, which may be smaller than `shape`."""
        if not ((header := self._last) and piece.startswith(header.data)):
            if not piece.startswith(START):
                raise damaged("a tile is not JPEG data")
            header = self._last = parse_header(piece)
        rows, columns = header.shape
        if rows * columns > shape[0] * shape[1]:
            raise damaged("a tile has the wrong size")
        # A stream's own JFIF or Adobe segment overrules ours. Nobody subsamples RGB.
        rgb = self._stored_as_rgb and header.mcu == (8, 8)
        stream = b"".join((START, ADOBE, b"\0" if rgb else b"\1", self._tables, piece[2:]))
        return decode(stream, (rows, columns), halvings)
