"""How a TIFF image's tiles or strips are coded, and which decoder takes them."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from braffast.caching import cached_property
from braffast.slides.codecs import jpeg, jpeg2000, openslide, vips
from braffast.slides.codecs.pixels import not_brightfield, to_rgb
from braffast.slides.file import damaged, unsupported
from braffast.slides.level import Pixels, Size
from braffast.slides.tiff.build import Value, pack_column, shorts
from braffast.slides.tiff.directory import Directory, Tag

UNCOMPRESSED, LZW, JPEG, PACKBITS, ZSTANDARD, WEBP = 1, 5, 7, 32773, 50000, 50001
DEFLATE_CODECS = {8, 32946}
LIBVIPS_CODECS = {UNCOMPRESSED, LZW, PACKBITS, WEBP, *DEFLATE_CODECS}
JPEG_2000_CODECS = {jpeg2000.APERIO_YCBCR, 33004, jpeg2000.APERIO_RGB, 34712}
OTHER_CODECS = {2: "CCITT", 3: "CCITT", 4: "CCITT", 6: "old-style JPEG", 22610: "JPEG XR"}
OTHER_CODECS |= {34887: "LERC", 34925: "LZMA", 34933: "PNG", 34934: "JPEG XR"}
OTHER_CODECS |= {34926: "old-style Zstandard", 50002: "JPEG XL", 52546: "JPEG XL"}
INVERTED_GREY, GREY, RGB, PALETTE, CMYK, YCBCR = 0, 1, 2, 3, 5, 6
DIFFERENCED = 2  # a predictor: each pixel is stored relative to the one on its left
# libvips takes no other tiles, so these go to it as strips.
TILE_MULTIPLE, LARGEST_TILE_SIDE = 16, 2048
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
        #: Whether `decode` takes `halvings`.
        self.reducible = self.compression in (JPEG, *JPEG_2000_CODECS)

        if self.compression not in {JPEG, ZSTANDARD, *LIBVIPS_CODECS, *JPEG_2000_CODECS}:
            raise unsupported_codec(self.compression)
        if self.photometric not in {INVERTED_GREY, GREY, RGB, PALETTE, CMYK, YCBCR}:
            raise unsupported(f"colours that are not RGB (TIFF photometric {self.photometric})")
        if not (0 < self.samples <= 64 and 0 < self.bits <= 64):
            raise damaged(f"it has {self.samples} samples of {self.bits} bits")
        if self._separate and self.photometric == YCBCR:
            raise unsupported("YCbCr in separate planes")
        # What the decoders of these codecs take, in samples of 8 bits.
        counts = {JPEG: (1, 3), ZSTANDARD: (1, 2, 3, 4)} | dict.fromkeys(JPEG_2000_CODECS, (1, 3))
        allowed = counts.get(self.compression)
        if allowed and (self.bits != 8 or self.samples_per_piece not in allowed):
            name = {JPEG: "JPEG", ZSTANDARD: "Zstandard"}.get(self.compression, "JPEG 2000")
            raise unsupported(f"{name} tiles with {self.samples} samples of {self.bits} bits")

    @property
    def unsuitable(self) -> str | None:
        grey = self.photometric in (INVERTED_GREY, GREY)
        if grey and self.samples > 2:
            return f"a fluorescence or multi-channel image ({self.samples} channels)"
        return not_brightfield(grey, self.bits)

    def decode(self, pieces: list[bytes], shape: Size, halvings: int = 0) -> Iterable[Pixels]:
        """Decode tiles or strips of one plane and one stored shape, each to its own memory."""
        if self.compression == JPEG:
            return (self._jpeg.decode(piece, shape, halvings) for piece in pieces)
        if self.compression in JPEG_2000_CODECS:
            return jpeg2000.decode(pieces, shape, self._ycbcr, self.samples_per_piece, halvings)
        if self.compression == ZSTANDARD:
            return openslide.decode_tiles(self._library_tags, pieces, shape)
        order = self._directory.order
        # Tiles are the faster: libvips passes strips through a cache of rows.
        tiled = all(side % TILE_MULTIPLE == 0 and side <= LARGEST_TILE_SIDE for side in shape)
        loader = vips.Loader("tiff", pack_column(self._library_tags, pieces, shape, tiled, order))
        with loader.reading() as read:
            tiles = [read(top, 0, *shape) for top in range(0, loader.height, shape[0])]
        if self.compression in DEFLATE_CODECS:
            tiles = list(map(self._checked_deflate, pieces, tiles))
        return (to_rgb(samples, loader.cmyk) for samples in tiles)

    def _checked_deflate(self, piece: bytes, samples: NDArray[Any]) -> NDArray[Any]:
        """libtiff stops once a tile is full, and so may never reach the stream's checksum."""
        stored = samples
        if self._predictor == DIFFERENCED:
            stored = samples.copy()
            stored[:, 1:] -= samples[:, :-1]
        if zlib.adler32(stored.data) == int.from_bytes(piece[-4:]):
            return samples
        # Perhaps libvips converted the samples, or the writer padded them.
        inflater = zlib.decompressobj()
        try:
            inflater.decompress(piece, self.largest_piece(samples.shape[:2]))
        except zlib.error as error:
            raise damaged(f"Deflate decoder: {error}") from None
        if not inflater.eof:
            raise damaged("a Deflate stream does not end where it should")
        return samples

    def largest_piece(self, unit: Size) -> int:
        """More bytes than any codec needs for a tile: four times its samples, and headers."""
        return unit[0] * unit[1] * self.samples * self.bits // 2 + 2**20

    @cached_property
    def _predictor(self) -> int:
        return self._directory.integer(Tag.PREDICTOR, 1)

    @cached_property
    def _jpeg(self) -> jpeg.TileDecoder:
        return jpeg.TileDecoder(self._directory.data(Tag.JPEG_TABLES), self.photometric == RGB)

    @cached_property
    def _ycbcr(self) -> bool:
        # Outside Aperio's own files, its code for YCbCr stands for any JPEG 2000.
        aperio = self._directory.text(Tag.DESCRIPTION).startswith("Aperio")
        return self.photometric == YCBCR or (aperio and self.compression == jpeg2000.APERIO_YCBCR)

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
        if self.compression not in (LZW, ZSTANDARD, *DEFLATE_CODECS):
            tags.pop(Tag.PREDICTOR, None)  # libtiff would warn of it
        extras = self.samples - {RGB: 3, YCBCR: 3, CMYK: 4}.get(self.photometric, 1)
        if extras > directory.count(Tag.EXTRA_SAMPLES):
            tags[Tag.EXTRA_SAMPLES] = shorts(*[0] * extras)  # and of samples with no name
        if self._separate:
            tags[Tag.PHOTOMETRIC] = shorts(GREY)
            tags[Tag.SAMPLE_FORMAT] = shorts(directory.integer(Tag.SAMPLE_FORMAT, 1))
            tags.pop(Tag.EXTRA_SAMPLES, None)
        return tags
