"""Reading a DICOM file's attributes, and finding its frames.

pydicom takes 19 MB to load, and makes objects for each of a sparse level's 100,000 frames.
OpenSlide opens every file in the folder, and overrules a frame's own colour space.
"""

import math
import struct
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from braffast.slides.file import SlideFile, UnreadableError, damaged, truncated

PREAMBLE_BYTES, SIGNATURE = 128, b"DICM"
WHOLE_SLIDE = "1.2.840.10008.5.1.4.1.1.77.1.6"
IMPLICIT, EXPLICIT = "1.2.840.10008.1.2", "1.2.840.10008.1.2.1"
# Even the attributes of these are coded otherwise.
OTHER_LAYOUTS = {"1.2.840.10008.1.2.1.99": "deflated", "1.2.840.10008.1.2.2": "big-endian"}
ITEM, SEQUENCE_END = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
UNDEFINED = 2**32 - 1
# The value representations whose length takes four bytes.
LONG_KINDS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
MAX_VALUE_BYTES, MAX_DEPTH = 1024, 32


class Attribute(IntEnum):
    STORED_CLASS = 0x0002_0002
    TRANSFER_SYNTAX = 0x0002_0010
    IMAGE_TYPE = 0x0008_0008
    INSTANCE = 0x0008_0018
    SERIES = 0x0020_000E
    CONCATENATION = 0x0020_9161
    FRAME_OFFSET = 0x0020_9228
    ORGANISATION = 0x0020_9311
    SAMPLES = 0x0028_0002
    PHOTOMETRIC = 0x0028_0004
    PLANAR = 0x0028_0006
    FRAMES = 0x0028_0008
    TILE_HEIGHT = 0x0028_0010
    TILE_WIDTH = 0x0028_0011
    PIXEL_SPACING = 0x0028_0030
    BITS = 0x0028_0100
    PIXEL_MEASURES = 0x0028_9110
    X_OFFSET = 0x0040_072A
    Y_OFFSET = 0x0040_073A
    Z_OFFSET = 0x0040_074A
    WIDTH = 0x0048_0006
    HEIGHT = 0x0048_0007
    ORIGIN = 0x0048_0008
    POSITION = 0x0048_021A
    COLUMN = 0x0048_021E
    ROW = 0x0048_021F
    FOCAL_PLANES = 0x0048_0303
    SHARED_GROUPS = 0x5200_9229
    FRAME_GROUPS = 0x5200_9230
    EXTENDED_OFFSETS = 0x7FE0_0001
    PIXEL_DATA = 0x7FE0_0010


WANTED = frozenset(Attribute)
SEQUENCES = {Attribute.PIXEL_MEASURES, Attribute.ORIGIN, Attribute.POSITION}
SEQUENCES |= {Attribute.SHARED_GROUPS, Attribute.FRAME_GROUPS}
Element = tuple[int, int, int]  # its tag, where its value starts, and the value's length


class DicomHeader:
    """The attributes that come before a file's frames. It holds no file open."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._values: dict[int, bytes] = {}
        with self._opened(PREAMBLE_BYTES) as stream:
            if stream.read(4) != SIGNATURE:
                raise damaged("it does not start as a DICOM file does")
            self._keep(stream, explicit=True, stop=0x0003_0000)
            self.syntax = self.text(Attribute.TRANSFER_SYNTAX)
            if layout := OTHER_LAYOUTS.get(self.syntax):
                raise UnreadableError(f"cannot read {layout} DICOM. Export it with JPEG frames.")
            self._rest = self._keep(stream, self.syntax != IMPLICIT, Attribute.FRAME_GROUPS)
        self.series = self.text(Attribute.SERIES)
        self.is_slide = self.text(Attribute.STORED_CLASS) == WHOLE_SLIDE
        #: A level, not a label, an overview or a thumbnail.
        self.is_level = self.is_slide and "VOLUME" in self.text(Attribute.IMAGE_TYPE)
        self.shape = self.integer(Attribute.HEIGHT), self.integer(Attribute.WIDTH)

    def text(self, attribute: Attribute) -> str:
        return self._values.get(attribute, b"").decode("latin-1").strip("\0 ")

    def integer(self, attribute: Attribute, default: int = 0) -> int:
        value = self._values.get(attribute)
        return int.from_bytes(value[:4], "little") if value else default

    def numbers(self, attribute: Attribute) -> tuple[float, ...]:
        """The numbers of a value that is written as text."""
        return _numbers(self._values.get(attribute, b""))

    def frame_positions(self) -> NDArray[np.float64]:
        """Each frame's (row, column, z), in a file that lists them. The corner is (0, 0)."""
        found = {tag: array("d") for tag in (Attribute.ROW, Attribute.COLUMN, Attribute.Z_OFFSET)}
        with self._opened(self._rest) as stream:
            for tag, _, length in _elements(stream, self.syntax != IMPLICIT, Attribute.PIXEL_DATA):
                if tag == Attribute.Z_OFFSET:
                    found[Attribute.Z_OFFSET].extend(_numbers(stream.read(min(length, 64)))[:1])
                elif tag in found:
                    found[Attribute(tag)].append(struct.unpack("<i", stream.read(4))[0] - 1)
        rows, columns, depths = found.values()
        if len(rows) != len(columns):
            raise damaged("a frame has no position")
        return np.column_stack(
            [rows, columns, depths if len(depths) == len(rows) else [0] * len(rows)]
        )

    def pixel_data(self) -> tuple[int, int, bytes]:
        """Where the frames start, their length, and the extended table of their offsets."""
        table = b""
        with self._opened(self._rest) as stream:
            for tag, start, length in _elements(stream, self.syntax != IMPLICIT, enter=False):
                if tag == Attribute.PIXEL_DATA:
                    return start, length, table
                if tag == Attribute.EXTENDED_OFFSETS:
                    table = stream.read(min(length, self.path.stat().st_size))
        raise truncated()

    def _keep(self, stream: BinaryIO, explicit: bool, stop: int) -> int:
        for tag, _, length in _elements(stream, explicit, stop):
            self._values.setdefault(tag, stream.read(min(length, MAX_VALUE_BYTES)))
        return stream.tell()

    @contextmanager
    def _opened(self, offset: int) -> Iterator[BinaryIO]:
        with self.path.open("rb") as stream:
            stream.seek(offset)
            try:
                yield stream
            except struct.error:
                raise truncated() from None


def frame_offsets(file: SlideFile, header: DicomHeader, frames: int) -> NDArray[np.int64]:
    """Where the first fragment of each compressed frame starts, and where the last one ends."""
    start, _, extended = header.pixel_data()
    table = file.read(start + 8, _fragment(file, start) or 0)
    first = start + 8 + len(table)
    for listed, kind in ((extended, "<u8"), (table, "<u4")):
        if len(listed) == frames * np.dtype(kind).itemsize:
            offsets = first + np.frombuffer(listed, kind).astype(np.int64)
            if (np.diff(offsets) > 0).all():  # a basic table wraps round in a file over 4 GB
                return np.append(offsets, _fragments(file, int(offsets[-1]))[-1])
    found = _fragments(file, first)
    if len(found) > frames + 1:
        starts = (b"\xff\xd8", b"\xff\x4f")  # of JPEG, and of JPEG 2000
        found = [at for at in found[:-1] if file.read(at + 8, 2) in starts] + found[-1:]
    if len(found) != frames + 1:
        raise damaged("it holds another number of frames than it states")
    return np.array(found)


def read_frame(file: SlideFile, start: int, stop: int) -> bytes:
    """Join the fragments of a compressed frame."""
    data, parts, at = file.read(start, stop - start), [], 0
    while at < len(data):
        if not data.startswith(ITEM, at):
            raise damaged("a frame is not where its table says")
        end = at + 8 + int.from_bytes(data[at + 4 : at + 8], "little")
        parts.append(data[at + 8 : end])
        at = end
    return b"".join(parts)


def _fragments(file: SlideFile, at: int) -> list[int]:
    found = [at]
    while (length := _fragment(file, found[-1])) is not None:
        found.append(found[-1] + 8 + length)
    return found


def _fragment(file: SlideFile, at: int) -> int | None:
    """A fragment's length, or None after the last."""
    mark, length = struct.unpack("<4sI", file.read(at, 8))
    if mark not in (ITEM, SEQUENCE_END):
        raise damaged("its frames break off, as in an unfinished copy")
    return length if mark == ITEM else None


def _elements(
    stream: BinaryIO, explicit: bool, stop: int = UNDEFINED, enter: bool = True, depth: int = 0
) -> Iterator[Element]:
    """Give the wanted elements before the tag `stop`, with `stream` at each one's value.

    Items are walked through as if their elements stood in line. Only a sequence of unstated
    length needs a call of its own, to find its end.
    """
    if depth > MAX_DEPTH:
        raise damaged("its sequences are nested too deeply")
    while (head := stream.read(8)) or depth:
        group, number, kind, length = struct.unpack("<HH2sH", head)
        tag = group << 16 | number
        if head.startswith(SEQUENCE_END) and depth:
            return
        if group == 0xFFFE:
            continue
        if not group:
            raise damaged("its attributes break off, as in an unfinished copy")
        if tag >= stop:
            stream.seek(-8, 1)
            return
        if not explicit or kind in LONG_KINDS:
            (length,) = struct.unpack("<I", stream.read(4) if explicit else head[4:])
        start, entered = stream.tell(), enter and tag in SEQUENCES
        if length == UNDEFINED and tag == Attribute.PIXEL_DATA and depth:  # an icon's frames
            while (fragment := struct.unpack("<4sI", stream.read(8)))[0] == ITEM:
                stream.seek(fragment[1], 1)
        elif length == UNDEFINED and tag != Attribute.PIXEL_DATA:
            inner = _elements(stream, explicit and kind != b"UN", enter=entered, depth=depth + 1)
            yield from (element for element in inner if entered)
        elif not entered:
            if tag in WANTED:
                yield tag, start, length
            stream.seek(start + length)


def _numbers(text: bytes) -> tuple[float, ...]:
    try:
        numbers = tuple(float(word.strip(b"\0 ")) for word in text.split(b"\\"))
    except ValueError:
        return ()
    return numbers if all(map(math.isfinite, numbers)) else ()
