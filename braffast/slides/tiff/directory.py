"""Reading TIFF directories: classic, BigTIFF, and NDPI's classic layout with 64-bit offsets.

General TIFF libraries load every tile table whole, which takes memory in step with the slide,
and pass over a broken directory. Here a value stays in the file until a slice of it is needed.
"""

import struct
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from braffast.slides.file import SlideFile, UnreadableError, damaged, truncated
from braffast.slides.level import Pair, batches
from braffast.slides.unfinished import check_pixels, check_stream, unfinished

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_DIRECTORIES = 4096
MAX_TAGS = 512
MAX_TEXT_BYTES = 64 * 2**20
ASCII, UNCOMPRESSED = 2, 1
# A blank WebP tile ends in zeros: one for about 10,000 of its pixels.
PIXELS_PER_ZERO = 8192
# By TIFF type code.
NUMBER_TYPES = {1: "u1", 2: "u1", 3: "u2", 4: "u4", 5: "u4", 6: "i1", 7: "u1", 8: "i2", 9: "i4"}
NUMBER_TYPES |= {10: "i4", 11: "f4", 12: "f8", 13: "u4", 16: "u8", 17: "i8", 18: "u8"}
# Two numbers each. NumPy reads a type spelt "2u4" with `ast`, which threads cannot share in 3.11.
RATIONALS = (5, 10)


class Tag(IntEnum):
    SUBFILE_TYPE = 254
    WIDTH = 256
    HEIGHT = 257
    BITS = 258
    COMPRESSION = 259
    PHOTOMETRIC = 262
    FILL_ORDER = 266
    DESCRIPTION = 270
    MAKE = 271
    STRIP_OFFSETS = 273
    SAMPLES = 277
    ROWS_PER_STRIP = 278
    STRIP_BYTES = 279
    X_RESOLUTION = 282
    Y_RESOLUTION = 283
    PLANAR = 284
    PAGE_NAME = 285
    RESOLUTION_UNIT = 296
    SOFTWARE = 305
    PREDICTOR = 317
    COLOUR_MAP = 320
    TILE_WIDTH = 322
    TILE_HEIGHT = 323
    TILE_OFFSETS = 324
    TILE_BYTES = 325
    SUB_DIRECTORIES = 330
    EXTRA_SAMPLES = 338
    SAMPLE_FORMAT = 339
    JPEG_TABLES = 347
    YCBCR_SUBSAMPLING = 530
    XMP = 700
    ICC_PROFILE = 34675
    ARGOS_METADATA = 65000
    NDPI = 65420
    NDPI_MAGNIFICATION = 65421
    NDPI_X_OFFSET = 65422
    NDPI_Y_OFFSET = 65423
    NDPI_FOCAL_PLANE = 65424
    NDPI_INTERVALS = 65426
    NDPI_INTERVALS_HIGH = 65432
    NDPI_FILTER_SET = 65434


class TagEntry(NamedTuple):
    dtype: np.dtype[Any]
    length: int
    offset: int
    high_word: int  # NDPI: the upper half of a single 32-bit value


class Directory:
    """The tags of one image in a TIFF file."""

    def __init__(self, file: SlideFile, offset: int, signature: bytes, ndpi: bool) -> None:
        self.file, self.signature = file, signature
        #: Its `page` in the file's chain of directories, and which `subifd` of that page it is.
        self.place: dict[str, int] = {}
        #: Whether some of its tiles have no data. `check_whole` finds out.
        self.has_gaps = False
        #: Where its pixels lie in the file, if they are uncompressed.
        self.raw = range(0)
        self.order = order = "<" if signature.startswith(b"II") else ">"
        big = b"+" in signature
        counter = struct.Struct(order + ("Q" if big else "H"))
        record = struct.Struct(order + ("HHQQ" if big else "HHII"))
        link = struct.Struct(order + ("Q" if big or ndpi else "I"))
        inline = 8 if big else 4

        (count,) = counter.unpack(file.read(offset, counter.size))
        if not count and offset >= file.zeros_from:
            raise unfinished()
        if not 0 < count <= MAX_TAGS:
            raise damaged(f"a TIFF directory has {count} tags")
        offset += counter.size
        table = file.read(offset, count * record.size + link.size)
        (self.next_offset,) = link.unpack(table[-link.size :])
        high_words = (0,) * count
        if ndpi and file.size > 2**32:
            high_words = struct.unpack(f"<{count}I", file.read(offset + len(table), 4 * count))

        self._entries: dict[int, TagEntry] = {}
        records = record.iter_unpack(table[: -link.size])
        for (tag, kind, length, value), high in zip(records, high_words, strict=True):
            offset += record.size
            # Of two tags with one code, the first counts, as in libtiff.
            if kind in NUMBER_TYPES and length and tag not in self._entries:
                dtype = np.dtype((order + NUMBER_TYPES[kind], (2,) * (kind in RATIONALS)))
                size = length * dtype.itemsize
                place = offset - inline if size <= inline else value + (high << 32)
                if ndpi and kind == ASCII and _is_text(file, value + (high << 32), size):
                    place = value + (high << 32)  # Hamamatsu puts even short text out of line
                if place + size > file.size:
                    raise truncated()
                self._entries[tag] = TagEntry(dtype, length, place, high if kind == 4 else 0)

    def __contains__(self, tag: Tag) -> bool:
        return tag in self._entries

    def count(self, tag: Tag) -> int:
        return self._entries[tag].length if tag in self else 0

    def values(self, tag: Tag, start: int, stop: int) -> NDArray[Any]:
        if stop > self.count(tag):
            raise damaged(f"TIFF tag {tag.value} is missing or too short")
        dtype, _, offset, _ = self._entries[tag]
        data = self.file.read(offset + start * dtype.itemsize, (stop - start) * dtype.itemsize)
        return np.frombuffer(data, dtype)

    def integers(self, tag: Tag, start: int, stop: int) -> NDArray[np.int64]:
        values = self.values(tag, start, stop)
        if values.ndim != 1 or values.dtype.kind == "f":
            raise damaged(f"TIFF tag {tag.value} does not hold whole numbers")
        entry = self._entries[tag]
        high = entry.high_word % 2**30 << 32 if entry.length == 1 else 0
        return values.astype(np.int64) + high

    def integer(self, tag: Tag, default: int | None = None) -> int:
        if default is not None and tag not in self:
            return default
        return int(self.integers(tag, 0, 1)[0])

    def number(self, tag: Tag, default: float = 0.0) -> float:
        if tag not in self:
            return default
        value = self.values(tag, 0, 1)[0]
        if value.ndim:
            return float(value[0]) / float(value[1]) if value[1] else default
        return float(value.item())

    def data(self, tag: Tag) -> bytes:
        if tag not in self:
            return b""
        return self.values(tag, 0, min(self.count(tag), MAX_TEXT_BYTES)).tobytes()

    def text(self, tag: Tag) -> str:
        return self.data(tag).decode(errors="replace").strip("\0 \r\n")

    @property
    def tiled(self) -> bool:
        return Tag.TILE_WIDTH in self

    @property
    def shape(self) -> tuple[int, int]:
        return self.integer(Tag.HEIGHT), self.integer(Tag.WIDTH)

    @property
    def data_tags(self) -> tuple[Tag, Tag]:
        """The tags that list where each tile or strip starts, and how long it is."""
        if Tag.TILE_OFFSETS in self:
            return Tag.TILE_OFFSETS, Tag.TILE_BYTES
        return Tag.STRIP_OFFSETS, Tag.STRIP_BYTES

    def mpp(self, microns_per_unit: float | None = None) -> Pair | None:
        """What the resolution tags state, as µm per pixel (y, x)."""
        units = {2: 25_400.0, 3: 10_000.0, 4: 1000.0, 5: 1.0}
        microns = microns_per_unit or units.get(self.integer(Tag.RESOLUTION_UNIT, 2))
        across = self.number(Tag.X_RESOLUTION)
        down = self.number(Tag.Y_RESOLUTION, across)
        return (microns / down, microns / across) if microns and down > 0 and across > 0 else None

    def sub_directories(self) -> list["Directory"]:
        count = min(self.count(Tag.SUB_DIRECTORIES), 64)
        offsets = self.integers(Tag.SUB_DIRECTORIES, 0, count).tolist() if count else []
        offsets = [offset for offset in offsets if offset]
        found = [Directory(self.file, offset, self.signature, False) for offset in offsets]
        for index, directory in enumerate(found):
            directory.place = self.place | {"subifd": index}
            directory.check_whole()
        return found

    def check_whole(self, mask: bool = False) -> None:
        """Refuse a file that ends, or turns to zeros, before this image's data does."""
        offsets, sizes = self.data_tags
        first, last = self.file.size, range(0)
        for part in batches(range(self.count(sizes)), 2**15):
            lengths = self.integers(sizes, part.start, part.stop)
            starts = self.integers(offsets, part.start, part.stop)
            if ((lengths > 0) & (lengths > self.file.size - starts)).any():
                raise truncated()
            stored = (lengths > 0) & (starts > 0)
            self.has_gaps |= not stored.all()
            first = int(starts.min(where=stored, initial=first))
            if starts[at := np.argmax(starts * stored)] > last.start and stored[at]:
                last = range(starts[at], starts[at] + lengths[at])
        self._check_values()
        if not last:
            return
        if self.integer(Tag.COMPRESSION, UNCOMPRESSED) != UNCOMPRESSED:
            pixels = self.integer(Tag.TILE_WIDTH, 0) * self.integer(Tag.TILE_HEIGHT, 0)
            check_stream(self.file, last.start, last.stop, pixels // PIXELS_PER_ZERO)
        else:
            self.raw = range(first, last.stop)
            if self.integer(Tag.SAMPLES, 1) >= 3 and not mask:
                self.check_colours()

    def check_colours(self) -> None:
        """Refuse zeros in uncompressed colours. A mask or a fluorescence image may be black."""
        height, width = self.shape if self.raw else (0, 0)
        tall, wide = self.integer(Tag.TILE_HEIGHT, 1), self.integer(Tag.TILE_WIDTH, width)
        if min(height, tall, wide) < 1:
            return
        samples = self.integer(Tag.SAMPLES, 1) if self.integer(Tag.PLANAR, 1) == 1 else 1
        row_bytes = max(wide * samples * self.integer(Tag.BITS, 8) // 8, 1)
        padding = -height % tall * row_bytes
        tile_bytes = self.tiled * tall * row_bytes
        check_pixels(self.file, self.raw.start, self.raw.stop, row_bytes, padding, tile_bytes)

    def _check_values(self) -> None:
        """Zeros in a table of tiles would pass for tiles that were never scanned."""
        cut = self.file.zeros_from
        tables = [self._entries[tag] for tag in self.data_tags if tag in self]
        ends = [one.offset + (one.length - 1) * one.dtype.itemsize for one in tables]
        lasts = [
            any(self.file.read(end, one.dtype.itemsize))
            for end, one in zip(ends, tables, strict=True)
        ]
        for table, end in zip(tables, ends, strict=True):
            if table.offset >= cut or (end >= cut and any(lasts)):
                raise unfinished()
        if text := self._entries.get(Tag.DESCRIPTION):
            check_stream(self.file, min(text.offset, cut - 1), text.offset + text.length)


def read_directories(file: SlideFile, mask: bool = False) -> list[Directory]:
    """Read the chain of directories, and check that the data of each is all there.

    A `mask` may be black, though it is in colour.
    """
    header = file.read(0, 16)
    signature = header[:4]
    order = "<" if signature.startswith(b"II") else ">"
    layout = "8xQ" if b"+" in signature else "4xI"
    (offset,) = struct.unpack_from(order + layout, header)
    (ndpi_offset,) = struct.unpack_from("<4xQ", header)
    ndpi = signature == b"II*\0" and _starts_ndpi(file, ndpi_offset)
    if ndpi:
        offset = ndpi_offset

    directories: dict[int, Directory] = {}
    tables = 0
    while offset:
        if offset in directories:
            raise damaged("its TIFF directories form a loop")
        if len(directories) == MAX_DIRECTORIES:
            raise UnreadableError(
                f"it holds more than the limit of {MAX_DIRECTORIES:,} images. Export just one."
            )
        directories[offset] = directory = Directory(file, offset, signature, ndpi)
        directory.place = {"page": len(directories) - 1}
        tables += directory.count(directory.data_tags[1])
        if tables > file.size:
            raise damaged("its tile tables overlap")
        directory.check_whole(mask)
        offset = directory.next_offset
    if not directories:
        raise damaged("it holds no image; its writing may have been cut short")
    return list(directories.values())


def _is_text(file: SlideFile, offset: int, size: int) -> bool:
    """Whether a string that would fit in its entry lies at `offset`."""
    found = file.peek(offset, size) if size <= 4 and 0 < offset < file.size else b""
    return (
        len(found) == size and not found[-1] and found.rstrip(b"\0").decode("latin-1").isprintable()
    )


def _starts_ndpi(file: SlideFile, offset: int) -> bool:
    try:
        return Tag.NDPI in Directory(file, offset, b"II*\0", ndpi=True)
    except UnreadableError:
        return False
