"""One TIFF image as a level: where its tiles or strips lie."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import compress, groupby

import numpy as np

from braffast.slides.codecs import vips
from braffast.slides.codecs.pixels import to_rgb
from braffast.slides.file import damaged, unsupported
from braffast.slides.level import BACKGROUND, SMALL_PIXELS, Level, Pixels, Size
from braffast.slides.tiff.coding import CMYK, JPEG, LIBVIPS_CODECS, Coding
from braffast.slides.tiff.directory import Directory, Tag
from braffast.slides.tiles import BATCH_PIXELS, Place, TiledLevel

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
        load = partial(vips.Loader, "tiff", directory.file.path, **directory.place)
        return vips.StreamedLevel(height, width, load)
    return PageLevel(directory, coding, (rows, width))


class PageLevel(TiledLevel):
    """A strip counts as a tile as wide as the image. A tile with no data is background."""

    def __init__(self, directory: Directory, coding: Coding, unit: Size) -> None:
        super().__init__(*directory.shape, unit)
        if min(unit) < 1:
            raise damaged("its tiles have no size")
        load = unit[0] * unit[1] * max(coding.samples * coding.bits / 32, 1)
        if load > MAX_TILE_PIXELS or unit[0] > MAX_TILE_ROWS:
            raise unsupported(f"tiles or strips of {unit[1]:,} × {unit[0]:,} px")
        self._directory, self._coding, self.reducible = directory, coding, coding.reducible
        self._stored_height, self._stored_unit = self.height, unit
        # libjpeg-turbo takes one tile at a time. The libraries hold a batch a few times over.
        one_by_one = coding.compression == JPEG
        self.scratch_bytes = int(9 * load if one_by_one else 30 * max(load, BATCH_PIXELS))
        self._across = -(-self.width // unit[1])
        self._last_row = (self.height - 1) // unit[0]
        self._per_plane = self._across * (self._last_row + 1)
        if min(map(directory.count, directory.data_tags)) < self._per_plane * coding.planes:
            raise damaged("its table of tiles is too short")

    def decode(self, places: list[Place]) -> Iterable[Pixels]:
        # An image's last strip is stored short, so it goes to the decoder alone.
        for last, alike in groupby(places, lambda place: place[0] == self._last_row):
            yield from self._decode(list(alike), last)

    def _decode(self, places: list[Place], last: bool) -> Iterator[Pixels]:
        (tall, wide), stored = self.unit, self._stored_unit
        if last and not self._directory.tiled:
            stored = self._stored_height - self._last_row * stored[0], stored[1]
        planes = [self._pieces(plane, places) for plane in range(self._coding.planes)]
        present = [all(pieces) for pieces in zip(*planes, strict=True)]
        decoded = [
            iter(self._coding.decode(list(compress(pieces, present)), stored, self.halvings))
            for pieces in (planes if any(present) else [])
        ]
        for (row, column), is_present in zip(places, present, strict=True):
            # Some writers pad the last tiles to full size, and some do not.
            rows = min(tall, self.height - row * tall)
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

    def _pieces(self, plane: int, places: list[Place]) -> list[bytes]:
        numbers = [plane * self._per_plane + row * self._across + column for row, column in places]
        first, stop, read = min(numbers), max(numbers) + 1, self._directory.file.read
        offsets, sizes = (
            self._directory.integers(tag, first, stop)[np.subtract(numbers, first)].tolist()
            for tag in self._directory.data_tags
        )
        if max(sizes) > self._coding.largest_piece(self._stored_unit):
            raise damaged("a tile is larger than its pixels could need")
        return [
            read(offset, size) if size and offset else b""
            for offset, size in zip(offsets, sizes, strict=True)
        ]
