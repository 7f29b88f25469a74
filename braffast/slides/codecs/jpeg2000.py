"""JPEG 2000 tiles through OpenSlide, at only the resolution that is needed."""

import io
import struct

import numpy as np

from braffast.kernels import shrink_area
from braffast.slides.codecs import openslide
from braffast.slides.codecs.pixels import to_rgb
from braffast.slides.file import damaged
from braffast.slides.level import Pixels, Size, halved
from braffast.slides.tiff.build import Value, shorts
from braffast.slides.tiff.directory import Tag

APERIO_YCBCR, APERIO_RGB = 33003, 33005
START = b"\xff\x4f\xff\x51"
# The markers, by their names in the standard.
SIZ, COD, COC, QCD, QCC, SOT, SOD = 0xFF51, 0xFF52, 0xFF53, 0xFF5C, 0xFF5D, 0xFF90, 0xFF93
# Capabilities, lengths of tile parts and packets, and comments: true at any resolution.
UNCHANGED = {0xFF50, 0xFF55, 0xFF58, 0xFF64}
LAYER_FIRST, RESOLUTION_FIRST = 0, (1, 2)


def decode(
    pieces: list[bytes], shape: Size, ycbcr: bool, bands: int = 3, halvings: int = 0
) -> list[Pixels]:
    """Decode 8-bit codestreams of `shape` pixels, whose sides are halved `halvings` times."""
    # Some writers wrap each codestream in JP2 boxes.
    pieces = [piece[max(piece.find(START), 0) :] for piece in pieces]
    if halvings:
        small = halved(shape, halvings)
        reduced = [stream for piece in pieces if (stream := _reduced(piece, halvings))]
        if len(reduced) == len(pieces):
            return decode(reduced, small, ycbcr, bands)
        tiles = [np.empty((*small, 3), np.uint8) for _ in pieces]
        for piece, tile in zip(pieces, tiles, strict=True):
            (full,) = decode([piece], shape, ycbcr, bands)
            shrink_area(full, (0, 0), (2**halvings,) * 2, tile, (0, 0))
        return tiles
    if bands == 1:
        return [_decode_grey(piece, shape) for piece in pieces]
    tags: dict[Tag, Value] = {
        Tag.COMPRESSION: shorts(APERIO_YCBCR if ycbcr else APERIO_RGB),
        Tag.DESCRIPTION: "Aperio",
        Tag.PHOTOMETRIC: shorts(2),
        Tag.SAMPLES: shorts(3),
        Tag.BITS: shorts(8),
        Tag.PLANAR: shorts(1),
    }
    return openslide.decode_tiles(tags, pieces, shape)


def _decode_grey(piece: bytes, shape: Size) -> Pixels:
    """OpenSlide takes only three components. Pillow takes one, but holds the GIL."""
    from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

    try:
        with Jpeg2KImageFile(io.BytesIO(piece)) as image:
            if image.mode != "L" or image.height > shape[0] or image.width > shape[1]:
                raise damaged("a JPEG 2000 tile is not of the size and kind stated")
            return to_rgb(np.asarray(image)[..., None])
    except (OSError, SyntaxError, ValueError, struct.error) as error:
        raise damaged(f"JPEG 2000 decoder: {error}") from None


def _reduced(stream: bytes, halvings: int) -> bytes | None:
    """The codestream of a smaller image: its headers leave out the finest wavelet levels.

    A decoder then stops before those levels' packets. None if they do not come last, or if the
    stream is of an unusual kind.
    """
    parts, at, tile_start = [stream[:2]], 2, 0
    try:
        while (marker := int.from_bytes(stream[at : at + 2])) != SOD:
            (length,) = struct.unpack_from(">H", stream, at + 2)
            body = bytearray(stream[at + 4 : at + 2 + length])
            if marker == SOT and not tile_start:
                tile_start = at
            elif marker not in UNCHANGED and (tile_start or not _reduce(marker, body, halvings)):
                return None
            parts.append(struct.pack(">HH", marker, len(body) + 2) + body)
            at += 2 + length
    except (struct.error, IndexError):
        return None
    return b"".join([*parts, stream[at:]])


def _reduce(marker: int, body: bytearray, halvings: int) -> bool:
    """Change one segment of the main header, if that can be done."""
    if marker == SIZ:
        width, height, *origin, tile_width, tile_height = struct.unpack_from(">6I", body, 2)
        sides = halved((width, height), halvings)
        struct.pack_into(">6I", body, 2, *sides, 0, 0, *sides)
        return not any(origin) and tile_width >= width and tile_height >= height
    if marker == COD:
        order, layers = struct.unpack_from(">BH", body, 1)
        if order not in RESOLUTION_FIRST and (order, layers) != (LAYER_FIRST, 1):
            return False
    if marker in (COD, COC):
        style, levels_at = (body[0], 5) if marker == COD else (body[1], 2)
        if body[levels_at] < halvings:
            return False
        body[levels_at] -= halvings
        spare = halvings * (style & 1)  # a precinct size for each level, if they are listed
    elif marker in (QCD, QCC):
        # Each level has three subbands, whose step sizes take 1, 0 or 2 bytes by their style.
        spare = 3 * halvings * (1, 0, 2)[body[marker == QCC] & 31]
    else:
        return False
    del body[len(body) - spare :]
    return True
