"""Writing TIFF directories."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from braffast.slides.tiff.directory import NUMBER_TYPES, Tag

# An int is written as LONG, a float as RATIONAL, text as ASCII, an array as its own type.
Value = int | float | str | NDArray[Any]
Tags = Mapping[Tag, Value]
TiffVariant = Literal["classic", "big", "ndpi"]

HEADER_BYTES = 16
TYPE_CODES = {name: code for code, name in reversed(NUMBER_TYPES.items())} | {"u1": 7}


def pack_header(first_directory: int, layout: TiffVariant, order: str = "<") -> bytes:
    mark = b"II" if order == "<" else b"MM"
    if layout == "big":
        return mark + struct.pack(order + "HHHQ", 43, 8, 0, first_directory)
    link = "Q4x" if layout == "ndpi" else "I8x"
    return mark + struct.pack(f"{order}H{link}", 42, first_directory)


def pack_directory(
    tags: Tags, offset: int, layout: TiffVariant, last: bool, order: str = "<"
) -> bytes:
    """Lay out a directory at `offset`, then its values. Unless `last`, the next must follow."""
    counter, word = ("Q", "Q") if layout == "big" else ("H", "I")
    link = "I" if layout == "classic" else "Q"
    inline = struct.calcsize(order + word)
    high_words = f"{len(tags)}I" if layout == "ndpi" else ""
    values_offset = offset + struct.calcsize(order + counter + link + high_words)
    values_offset += len(tags) * (4 + 2 * inline)

    table, values, highs = struct.pack(order + counter, len(tags)), b"", []
    for tag, value in sorted(tags.items()):
        code, count, data = _encoded(value, order)
        high = value >> 32 if isinstance(value, int) else 0
        if len(data) > inline:
            place = values_offset + len(values)
            values += data + b"\0" * (len(data) % 2)
            data, high = struct.pack(order + word, place % 256**inline), place >> 32
        table += struct.pack(f"{order}HH{word}", tag, code, count) + data.ljust(inline, b"\0")
        highs.append(high)
    following = 0 if last else values_offset + len(values)
    ending = struct.pack(order + link + high_words, following, *(highs if high_words else []))
    return table + ending + values


def pack_column(
    tags: Tags, pieces: Sequence[bytes], shape: tuple[int, int], tiled: bool, order: str = "<"
) -> bytes:
    """Make a TIFF file of compressed tiles or strips of one shape, one below the other.

    A library that is handed this holds no table or cache of the whole slide.
    """
    sizes = np.array([len(piece) for piece in pieces], np.uint32)
    offsets = (HEADER_BYTES + np.cumsum(sizes) - sizes).astype(np.uint32)
    rows, columns = shape
    tags = {**tags, Tag.HEIGHT: rows * len(pieces), Tag.WIDTH: columns}
    if tiled:
        tags |= {Tag.TILE_HEIGHT: rows, Tag.TILE_WIDTH: columns}
        tags |= {Tag.TILE_OFFSETS: offsets, Tag.TILE_BYTES: sizes}
    else:
        tags |= {Tag.ROWS_PER_STRIP: rows, Tag.STRIP_OFFSETS: offsets, Tag.STRIP_BYTES: sizes}
    end = HEADER_BYTES + int(sizes.sum())
    directory = pack_directory(tags, end, "classic", True, order)
    return b"".join([pack_header(end, "classic", order), *pieces, directory])


def shorts(*values: int) -> NDArray[np.uint16]:
    return np.array(values, np.uint16)


def _encoded(value: Value, order: str) -> tuple[int, int, bytes]:
    if isinstance(value, str):
        data = value.encode() + b"\0"
        return 2, len(data), data
    if isinstance(value, int):
        return 4, 1, struct.pack(order + "I", value % 2**32)
    if isinstance(value, float):
        return 5, 1, struct.pack(order + "II", round(value * 1000), 1000)
    data = value.astype(order + value.dtype.str[1:]).tobytes()
    return TYPE_CODES[value.dtype.str[1:]], len(value), data
