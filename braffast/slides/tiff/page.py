"""One TIFF image as a level: where its tiles or strips lie."""

from collections.abc import Iterable
from functools import partial
from itertools import compress

import numpy as np

from braffast.slides.codecs import vips
from braffast.slides.codecs.pixels import to_rgb
from braffast.slides.level import BACKGROUND, SMALL_PIXELS, Level, Pixels, Shape
from braffast.slides.source import damaged, unsupported
from braffast.slides.tiff.coding import CMYK, LIBVIPS_CODECS, Coding
from braffast.slides.tiff.directory import Directory, Tag
from braffast.slides.tiles import TiledLevel

MAX_TILE_PIXELS = 8192**2
MAX_TILE_ROWS = 65_536
# libvips decodes a strip row by row only if it is taller than this.
TALL_STRIP = 128


def page_level(directory: Directory) -> Level:
    coding = Coding(directory)
    height, width = directory.shape
    if directory.tiled:
        unit = directory.integer(Tag.TILE_HEIGHT), directory.integer(Tag.TILE_WIDTH)
        return PageLevel(directory, coding, unit)
    rows = min(directory.integer(Tag.ROWS_PER_STRIP, height) or height, height)
    if rows * width > SMALL_PIXELS and rows > TALL_STRIP and coding.compression in LIBVIPS_CODECS:
        load = partial(vips.load, "tiff", directory.file.path, **directory.place)
        return vips.StreamedLevel(height, width, load)
    return PageLevel(directory, coding, (rows, width))


class PageLevel(TiledLevel):
    """A strip counts as a tile as wide as the image. A tile with no data is background."""

    def __init__(self, directory: Directory, coding: Coding, unit: Shape) -> None:
        super().__init__(*directory.shape, unit)
        if min(unit) < 1:
            raise damaged("its tiles have no size")
        load = unit[0] * unit[1] * max(coding.samples * coding.bits / 32, 1)
        if load > MAX_TILE_PIXELS or unit[0] > MAX_TILE_ROWS:
            raise unsupported(f"tiles or strips of {unit[1]:,} × {unit[0]:,} px")
        self._directory, self._coding = directory, coding
        self._across = -(-self.width // unit[1])
        self._per_plane = self._across * -(-self.height // unit[0])
        if min(map(directory.count, directory.data_tags)) < self._per_plane * coding.planes:
            raise damaged("its table of tiles is too short")
        self._largest_piece = unit[0] * unit[1] * coding.samples * coding.bits // 2 + 2**20

    def decode(self, row: int, columns: list[int]) -> Iterable[Pixels]:
        tall, wide = self.unit
        rows = min(tall, self.height - row * tall)
        stored_rows = tall if self._directory.tiled else rows
        planes = [self._pieces(plane, row, columns) for plane in range(self._coding.planes)]
        present = [all(pieces) for pieces in zip(*planes, strict=True)]
        decoded = [
            iter(self._coding.decode(list(compress(pieces, present)), stored_rows, self.unit))
            for pieces in (planes if any(present) else [])
        ]
        for column, is_present in zip(columns, present, strict=True):
            # Some writers pad the last tiles to full size, and some do not.
            shape = rows, min(wide, self.width - column * wide), 3
            if not is_present:
                yield np.broadcast_to(np.uint8(BACKGROUND), shape)
                continue
            tiles = [next(plane)[:rows, : shape[1]] for plane in decoded]
            if any(tile.shape != shape for tile in tiles):
                raise damaged("a tile has the wrong size")
            if len(tiles) == 1:
                yield tiles[0]
            else:
                samples = np.stack([tile[..., 0] for tile in tiles], axis=-1)
                yield to_rgb(samples, cmyk=self._coding.photometric == CMYK)

    def _pieces(self, plane: int, row: int, columns: list[int]) -> list[bytes]:
        first = plane * self._per_plane + row * self._across + columns[0]
        stop = first + columns[-1] - columns[0] + 1
        offsets, sizes = (
            self._directory.integers(tag, first, stop).tolist() for tag in self._directory.data_tags
        )
        if max(sizes) > self._largest_piece:
            raise damaged("a tile is larger than its pixels could need")
        read = self._directory.file.read
        places = [column - columns[0] for column in columns]
        return [read(offsets[i], sizes[i]) if sizes[i] and offsets[i] else b"" for i in places]
