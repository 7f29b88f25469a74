"""Uncompressed and Deflate tiles, which need only zlib and numpy."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from braffast.slides.source import damaged


def inflate(piece: bytes, size: int) -> bytes:
    """Decompress at most `size` bytes, through to the stream's checksum."""
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(piece, size + 1)
    except zlib.error as error:
        raise damaged(f"Deflate decoder: {error}") from None
    if not inflater.eof:
        raise damaged("a Deflate stream does not end where it should")
    return data


def unpack(
    data: bytes, shape: tuple[int, int, int], dtype: np.dtype[Any], differenced: bool
) -> NDArray[Any]:
    """Give (rows, columns, samples). If `differenced`, each pixel is relative to its left."""
    count = shape[0] * shape[1] * shape[2]
    if len(data) < count * dtype.itemsize:
        raise damaged("a tile holds too few pixels")
    samples = np.frombuffer(data, dtype, count).reshape(shape)
    return samples.cumsum(axis=1, dtype=dtype.newbyteorder("=")) if differenced else samples
