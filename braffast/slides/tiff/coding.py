"""How a TIFF image's tiles or strips are coded, and which decoder takes them."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from braffast.slides.codecs import jpeg, openslide, raw, vips
from braffast.slides.codecs.pixels import not_brightfield, to_rgb
from braffast.slides.level import Pixels, Shape
from braffast.slides.source import damaged, unsupported
from braffast.slides.tiff.build import Value, pack_image, shorts
from braffast.slides.tiff.directory import Directory, Tag

UNCOMPRESSED, LZW, JPEG, PACKBITS, ZSTANDARD, WEBP = 1, 5, 7, 32773, 50000, 50001
DEFLATE_CODECS = {8, 32946}
LIBVIPS_CODECS = {UNCOMPRESSED, LZW, PACKBITS, WEBP, *DEFLATE_CODECS}
APERIO_YCBCR, APERIO_RGB = 33003, 33005
JPEG_2000_CODECS = {APERIO_YCBCR, 33004, APERIO_RGB, 34712}
OTHER_CODECS = {2: "CCITT", 3: "CCITT", 4: "CCITT", 6: "old-style JPEG", 22610: "JPEG XR"}
OTHER_CODECS |= {34887: "LERC", 34925: "LZMA", 34933: "PNG", 34934: "JPEG XR"}
OTHER_CODECS |= {34926: "old-style Zstandard", 50002: "JPEG XL", 52546: "JPEG XL"}
INVERTED_GREY, GREY, RGB, PALETTE, CMYK, YCBCR = 0, 1, 2, 3, 5, 6
OPENSLIDE_MAX_TILE_SIDE = 32_767
# What a library needs to know about a tile, besides its size.
CODING_TAGS = (
    *(Tag.BITS, Tag.COMPRESSION, Tag.PHOTOMETRIC, Tag.FILL_ORDER, Tag.SAMPLES, Tag.PREDICTOR),
    *(Tag.COLOUR_MAP, Tag.EXTRA_SAMPLES, Tag.SAMPLE_FORMAT, Tag.YCBCR_SUBSAMPLING),
)


def unsupported_codec(compression: int) -> Exception:
    name = OTHER_CODECS.get(compression, "an unknown kind of")
    return unsupported(f"{name} compression (TIFF code {compression})")


class Coding:
    """Made from a directory, or refuses its codec or colours by name."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self.compression = directory.integer(Tag.COMPRESSION, UNCOMPRESSED)
        self.samples, self.bits = directory.integer(Tag.SAMPLES, 1), directory.integer(Tag.BITS, 1)
        self.photometric = directory.integer(Tag.PHOTOMETRIC, RGB if self.samples > 2 else GREY)
        self._separate = directory.integer(Tag.PLANAR, 1) == 2 and self.samples > 1
        #: How many separately stored planes make up a tile's colours.
        self.planes = min(self.samples, 4) if self._separate else 1
        self.samples_per_piece = 1 if self._separate else self.samples

        if self.compression not in {JPEG, ZSTANDARD, *LIBVIPS_CODECS, *JPEG_2000_CODECS}:
            raise unsupported_codec(self.compression)
        if self.photometric not in {INVERTED_GREY, GREY, RGB, PALETTE, CMYK, YCBCR}:
            raise unsupported(f"colours that are not RGB (TIFF photometric {self.photometric})")
        if not (0 < self.samples <= 64 and 0 < self.bits <= 64):
            raise damaged(f"it has {self.samples} samples of {self.bits} bits")
        if self._separate and self.photometric == YCBCR:
            raise unsupported("YCbCr in separate planes")
        if self.compression == JPEG and (self.bits != 8 or self.samples_per_piece > 3):
            raise unsupported(f"JPEG tiles with {self.samples} samples of {self.bits} bits")

    @property
    def unsuitable(self) -> str | None:
        grey = self.photometric in (INVERTED_GREY, GREY)
        if grey and self.samples > 2:
            return f"a fluorescence or multi-channel image ({self.samples} channels)"
        return not_brightfield(grey, self.bits)

    @cached_property
    def plain_type(self) -> str | None:
        """The numpy type of the samples, if they need nothing but zlib and numpy."""
        kind = {1: "u", 2: "i", 3: "f"}.get(self._directory.integer(Tag.SAMPLE_FORMAT, 1))
        is_plain = (
            self.compression in {UNCOMPRESSED, *DEFLATE_CODECS}
            and self.photometric in (GREY, RGB)
            and self.bits in ((32, 64) if kind == "f" else (8, 16, 32))
            and self._predictor in ((1,) if kind == "f" else (1, 2))
            and self._directory.integer(Tag.FILL_ORDER, 1) == 1
        )
        return f"{self._directory.order}{kind}{self.bits // 8}" if kind and is_plain else None

    @cached_property
    def _predictor(self) -> int:
        return 1 if self.compression == UNCOMPRESSED else self._directory.integer(Tag.PREDICTOR, 1)

    @cached_property
    def _jpeg(self) -> jpeg.TileDecoder:
        return jpeg.TileDecoder(self._directory.data(Tag.JPEG_TABLES), self.photometric == RGB)

    def decode(self, pieces: list[bytes], rows: int, unit: Shape) -> Iterable[Pixels]:
        """Decode pieces of one plane. `rows` is less than the unit's in an image's last strip."""
        if self.compression == JPEG:
            return (self._jpeg.decode(piece, unit) for piece in pieces)
        if self.plain_type:
            return (self._decode_plain(piece, rows, unit) for piece in pieces)
        pixels = self._decode_repacked(pieces, rows, unit[1])
        return [tile.copy() for tile in np.split(pixels, len(pieces))]

    def _decode_plain(self, piece: bytes, rows: int, unit: Shape) -> Pixels:
        dtype, bands = np.dtype(self.plain_type), self.samples_per_piece
        if self.compression != UNCOMPRESSED:
            piece = raw.inflate(piece, unit[0] * unit[1] * bands * dtype.itemsize)
        return to_rgb(raw.unpack(piece, (rows, unit[1], bands), dtype, self._predictor == 2))

    def _decode_repacked(self, pieces: list[bytes], rows: int, columns: int) -> Pixels:
        """Hand a library just these tiles, one below the other, as a small TIFF of their own.

        It then holds no table or cache of the whole slide, and never sees a missing tile.
        """
        tags = self._library_tags | {Tag.WIDTH: columns, Tag.HEIGHT: rows * len(pieces)}
        if self.compression in JPEG_2000_CODECS:
            # Some writers wrap each codestream in JP2 boxes.
            pieces = [piece[max(piece.find(b"\xff\x4f\xff\x51"), 0) :] for piece in pieces]
        # OpenSlide comes first, as libvips' cache keeps each loader's buffers.
        fits = self.bits == 8 and max(rows, columns) <= OPENSLIDE_MAX_TILE_SIDE
        if fits and self.compression not in (UNCOMPRESSED, WEBP):
            tags |= {Tag.TILE_WIDTH: columns, Tag.TILE_HEIGHT: rows}
            return openslide.decode_tiff(pack_image(tags, pieces))
        if self.compression not in LIBVIPS_CODECS:
            raise unsupported(f"{self.bits}-bit Zstandard tiles that are {columns:,} px wide")
        tags[Tag.ROWS_PER_STRIP] = rows
        return vips.decode_tiff(pack_image(tags, pieces, self._directory.order))

    @cached_property
    def _library_tags(self) -> dict[Tag, Value]:
        directory = self._directory
        tags: dict[Tag, Value] = {
            tag: directory.integers(tag, 0, min(directory.count(tag), 3 * 2**16)).astype(np.uint16)
            for tag in CODING_TAGS
            if tag in directory
        }
        tags |= {Tag.PLANAR: shorts(1), Tag.PHOTOMETRIC: shorts(self.photometric)}
        tags |= {Tag.SAMPLES: shorts(self.samples_per_piece), Tag.BITS: shorts(self.bits)}
        tags[Tag.COMPRESSION] = shorts(self.compression)
        if self._separate:
            tags[Tag.PHOTOMETRIC] = shorts(GREY)
            tags[Tag.SAMPLE_FORMAT] = shorts(directory.integer(Tag.SAMPLE_FORMAT, 1))
            tags.pop(Tag.EXTRA_SAMPLES, None)
        if self.compression in JPEG_2000_CODECS:
            if (self.samples_per_piece, self.bits) != (3, 8):
                raise unsupported("JPEG 2000 tiles that are not interleaved 8-bit colour")
            # Outside Aperio's own files, its code for YCbCr stands for any JPEG 2000.
            aperio = directory.text(Tag.DESCRIPTION).startswith("Aperio")
            ycbcr = self.photometric == YCBCR or (aperio and self.compression == APERIO_YCBCR)
            tags[Tag.COMPRESSION] = shorts(APERIO_YCBCR if ycbcr else APERIO_RGB)
            tags[Tag.DESCRIPTION] = "Aperio"
        return tags
