"""One TIFF image as a level: its tiles or strips, and the decoder for them."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial

import numpy as np

from braffast.slides.codecs import jpeg, openslide, vips
from braffast.slides.codecs.pixels import not_brightfield, to_rgb
from braffast.slides.level import BACKGROUND, SMALL_PIXELS, Level, Pixels
from braffast.slides.source import damaged, unsupported
from braffast.slides.tiff.build import Value, pack_image, shorts
from braffast.slides.tiff.directory import Directory, Tag
from braffast.slides.tiles import TiledLevel

UNCOMPRESSED, JPEG = 1, 7
# Uncompressed, LZW, Deflate (two codes), PackBits, WebP.
LIBVIPS_CODECS = {UNCOMPRESSED, 5, 8, 32946, 32773, 50001}
ZSTANDARD = 50000
APERIO_YCBCR, APERIO_RGB = 33003, 33005
JPEG_2000_CODECS = {APERIO_YCBCR, 33004, APERIO_RGB, 34712}
OTHER_CODECS = {2: "CCITT", 3: "CCITT", 4: "CCITT", 6: "old-style JPEG", 22610: "JPEG XR"}
OTHER_CODECS |= {34887: "LERC", 34925: "LZMA", 34933: "PNG", 34934: "JPEG XR"}
OTHER_CODECS |= {34926: "old-style Zstandard", 50002: "JPEG XL", 52546: "JPEG XL"}
GREY, RGB, PALETTE, CMYK, YCBCR = 1, 2, 3, 5, 6
MAX_TILE_PIXELS = 8192**2
# What a decoder needs to know about a tile, besides its size.
CODING_TAGS = (
    *(Tag.BITS, Tag.COMPRESSION, Tag.PHOTOMETRIC, Tag.FILL_ORDER, Tag.SAMPLES, Tag.PREDICTOR),
    *(Tag.COLOUR_MAP, Tag.EXTRA_SAMPLES, Tag.SAMPLE_FORMAT, Tag.YCBCR_SUBSAMPLING),
)


def page_level(directory: Directory) -> Level:
    """Choose how to read an image, or refuse its codec or colours by name."""
    compression = directory.integer(Tag.COMPRESSION, UNCOMPRESSED)
    if compression not in {JPEG, ZSTANDARD, *LIBVIPS_CODECS, *JPEG_2000_CODECS}:
        raise unsupported_codec(compression)
    photometric = directory.integer(Tag.PHOTOMETRIC, RGB)
    if photometric not in {0, GREY, RGB, PALETTE, CMYK, YCBCR}:
        raise unsupported(f"colours that are not RGB (TIFF photometric code {photometric})")
    height, width = directory.shape
    rows = min(directory.integer(Tag.ROWS_PER_STRIP, height) or height, height)
    if directory.tiled:
        unit = directory.integer(Tag.TILE_HEIGHT), directory.integer(Tag.TILE_WIDTH)
        return PageLevel(directory, unit)
    if rows * width > SMALL_PIXELS and compression in LIBVIPS_CODECS:
        load = partial(vips.load, "tiff", directory.file.path, **directory.place)
        return vips.StreamedLevel(height, width, load)
    return PageLevel(directory, (rows, width))


def unsupported_codec(compression: int) -> Exception:
    name = OTHER_CODECS.get(compression, "an unknown kind of")
    return unsupported(f"{name} compression (TIFF code {compression})")


def page_unsuitable(directory: Directory) -> str | None:
    grey = directory.integer(Tag.PHOTOMETRIC, RGB) in (0, GREY)
    samples = directory.integer(Tag.SAMPLES, 1)
    if grey and samples > 2:
        return f"a fluorescence or multi-channel image ({samples} channels)"
    return not_brightfield(grey, directory.integer(Tag.BITS, 1))


class PageLevel(TiledLevel):
    """A strip counts as a tile as wide as the image. A tile with no data is background."""

    def __init__(self, directory: Directory, unit: tuple[int, int]) -> None:
        super().__init__(*directory.shape, unit)
        if min(unit) < 1:
            raise damaged("its tiles have no size")
        if unit[0] * unit[1] > MAX_TILE_PIXELS:
            raise unsupported(f"tiles or strips of {unit[1]:,} × {unit[0]:,} px")
        self._directory = directory
        self._compression = directory.integer(Tag.COMPRESSION, UNCOMPRESSED)
        self._photometric = directory.integer(Tag.PHOTOMETRIC, RGB)
        samples, bits = directory.integer(Tag.SAMPLES, 1), directory.integer(Tag.BITS, 1)
        self._planes = min(samples, 4) if directory.integer(Tag.PLANAR, 1) == 2 else 1
        self._across = -(-self.width // unit[1])
        self._per_plane = self._across * -(-self.height // unit[0])
        if not (0 < samples <= 64 and 0 < bits <= 64):
            raise damaged(f"it has {samples} samples of {bits} bits")
        if min(map(directory.count, directory.data_tags)) < self._per_plane * self._planes:
            raise damaged("its table of tiles is too short")
        if self._compression == JPEG and (bits != 8 or (self._planes == 1 and samples > 3)):
            raise unsupported(f"JPEG tiles with {samples} samples of {bits} bits")
        self._largest_piece = unit[0] * unit[1] * samples * (bits // 8 + 1) * 2 + 2**20

    def decode(self, row: int, columns: list[int]) -> Iterable[Pixels]:
        tall, wide = self.unit
        if not self._directory.tiled:
            tall = min(tall, self.height - row * tall)
        planes = [self._pieces(plane, row, columns) for plane in range(self._planes)]
        present = [all(pieces) for pieces in zip(*planes, strict=True)]
        decoded = [
            iter(self._decoder([p for p, ok in zip(pieces, present, strict=True) if ok], tall))
            for pieces in (planes if any(present) else [])
        ]
        needed_rows = min(tall, self.height - row * self.unit[0])
        for column, ok in zip(columns, present, strict=True):
            if not ok:
                yield np.broadcast_to(np.uint8(BACKGROUND), (tall, wide, 3))
                continue
            # Some writers pad the last tiles to full size, and some do not.
            needed = needed_rows, min(wide, self.width - column * wide), 3
            tiles = [next(plane)[: needed[0], : needed[1]] for plane in decoded]
            if any(tile.shape != needed for tile in tiles):
                raise damaged("a tile has the wrong size")
            if self._planes == 1:
                yield tiles[0]
            else:
                samples = np.stack([tile[..., 0] for tile in tiles], axis=-1)
                yield to_rgb(samples, cmyk=self._photometric == CMYK)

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

    @cached_property
    def _decoder(self) -> Callable[[list[bytes], int], Iterable[Pixels]]:
        if self._planes > 1 and self._photometric == YCBCR:
            raise unsupported("YCbCr in separate planes")
        if self._compression == JPEG:
            tables = self._directory.data(Tag.JPEG_TABLES)
            tiles = jpeg.TileDecoder(tables, self.unit, stored_as_rgb=self._photometric == RGB)
            return lambda pieces, rows: map(tiles.decode, pieces)
        return self._decode_repacked

    def _decode_repacked(self, pieces: list[bytes], rows: int) -> list[Pixels]:
        """Hand a library just these tiles, one below the other, as a small TIFF of their own.

        It then holds no table or cache of the whole slide, and never sees a missing tile.
        """
        directory, wide = self._directory, self.unit[1]
        tags: dict[Tag, Value] = {
            tag: directory.integers(tag, 0, min(directory.count(tag), 3 * 2**16)).astype(np.uint16)
            for tag in CODING_TAGS
            if tag in directory
        }
        tags |= {Tag.WIDTH: wide, Tag.HEIGHT: rows * len(pieces)}
        if self._planes > 1:
            tags |= {Tag.SAMPLES: shorts(1), Tag.PHOTOMETRIC: shorts(GREY)}
            tags[Tag.BITS] = shorts(directory.integer(Tag.BITS))
            tags[Tag.SAMPLE_FORMAT] = shorts(directory.integer(Tag.SAMPLE_FORMAT, 1))
            tags.pop(Tag.EXTRA_SAMPLES, None)
        # OpenSlide opens no big-endian classic TIFF, and 8-bit samples have no byte order.
        order = directory.order if directory.integer(Tag.BITS, 1) > 8 else "<"
        as_tiles: dict[Tag, Value] = {Tag.TILE_WIDTH: wide, Tag.TILE_HEIGHT: rows}
        if self._compression in JPEG_2000_CODECS:
            form = directory.integer(Tag.SAMPLES, 1), directory.integer(Tag.BITS, 1), self._planes
            if form != (3, 8, 1):
                raise unsupported("JPEG 2000 tiles that are not interleaved 8-bit colour")
            aperio = directory.text(Tag.DESCRIPTION).startswith("Aperio")
            ycbcr = self._photometric == YCBCR or (aperio and self._compression == APERIO_YCBCR)
            tags |= as_tiles | {Tag.DESCRIPTION: "Aperio"}
            tags[Tag.COMPRESSION] = shorts(APERIO_YCBCR if ycbcr else APERIO_RGB)
            tags[Tag.PLANAR] = shorts(1)
            # Some writers wrap each codestream in JP2 boxes.
            pieces = [piece[max(piece.find(b"\xff\x4f\xff\x51"), 0) :] for piece in pieces]
            pixels = openslide.decode_tiff(pack_image(tags, pieces))
        elif self._compression == ZSTANDARD:
            pixels = openslide.decode_tiff(pack_image(tags | as_tiles, pieces, order))
        else:
            tags[Tag.ROWS_PER_STRIP] = rows
            pixels = vips.decode_tiff(pack_image(tags, pieces, order))
        return [tile.copy() for tile in np.split(pixels, len(pieces))]
