"""Writing an image as a real pyramidal slide: tiled JPEG TIFF, Aperio SVS or Hamamatsu NDPI."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import BinaryIO

import numpy as np
import simplejpeg

from braffast.files import PathLike, atomic_write
from braffast.slides.codecs import jpeg
from braffast.slides.level import Pair, Pixels, Size
from braffast.slides.resolution import checked_mpp
from braffast.slides.slide import array_slide
from braffast.slides.tiff.build import (
    HEADER_BYTES,
    Tags,
    TiffVariant,
    Value,
    pack_directory,
    pack_header,
    shorts,
)
from braffast.slides.tiff.coding import JPEG, YCBCR
from braffast.slides.tiff.directory import Tag

SUBSAMPLING = {"444": (1, 1), "422": (2, 1), "420": (2, 2)}
CENTIMETRE = 3
MCU = 8
# The longest restart interval that Hamamatsu's scanners write, in MCUs.
LONGEST_INTERVAL = 512

# Gives the compressed pixels of a level from (top, left), in this shape.
Encoder = Callable[[int, int, Size], bytes]


def write_tiff(
    path: PathLike,
    image: Pixels,
    mpp: float | Pair | None,
    *,
    shape: Size | None = None,
    downsamples: Sequence[int] = (1, 4, 16),
    tile: int = 256,
    quality: int = 85,
    subsampling: str = "420",
    aperio: bool = False,
) -> None:
    """Write a pyramid of JPEG tiles, as BigTIFF if it passes 2 GB.

    Parameters
    ----------
    path : str or PathLike
    image : uint8 array of shape (rows, columns, 3)
    mpp : float, (y, x) or None
        µm per pixel; None writes no resolution.
    shape : (rows, columns), optional
        Repeat `image` to this size. Tiles that repeat are stored once, so a huge slide is quick
        to write and small if the sides of `image` are multiples of `tile`.
    downsamples : sequence of int
        One level each, by area averaging; sizes are rounded down.
    tile, quality : int
    subsampling : {"444", "422", "420"}
    aperio : bool
        Write an SVS, which gives the resolution in its description.
    """
    with atomic_write(path) as file:
        file.seek(HEADER_BYTES)
        pages = []
        for factor, pattern, size in _levels(image, shape, downsamples):
            tags = jpeg_tags(size, subsampling)
            tags |= write_tiles(file, size, tile, _repeating(pattern, quality, subsampling))
            if aperio:
                stated = f"|MPP = {checked_mpp(mpp)[1]:.6f}" if mpp else ""
                tags[Tag.DESCRIPTION] = f"Aperio format, synthetic\n{size[1]}x{size[0]}{stated}"
            else:
                tags |= {Tag.SUBFILE_TYPE: int(factor > 1), **resolution_tags(mpp, factor)}
            pages.append(tags)
        layout: TiffVariant = "big" if file.tell() > 2**31 else "classic"
        for tags in pages if layout == "classic" else []:
            tags[Tag.TILE_OFFSETS] = np.asarray(tags[Tag.TILE_OFFSETS], np.uint32)
        write_directories(file, pages, layout)


def write_ndpi(
    path: PathLike,
    image: Pixels,
    mpp: float | Pair | None,
    *,
    shape: Size | None = None,
    downsamples: Sequence[int] = (1, 4, 16),
    quality: int = 85,
    centre_offset_nm: tuple[int, int] = (0, 0),
) -> None:
    """Write an NDPI file. The arguments are those of `write_tiff`.

    `centre_offset_nm` is (x, y) from the centre of the glass to the centre of the image.
    With `shape`, what repeats is encoded once, but the format needs it all written out.
    Scanners write sides that are multiples of 8, and OpenSlide misreads a level with others.
    """
    with atomic_write(path) as file:
        file.seek(HEADER_BYTES)
        pages = []
        for factor, pattern, size in _levels(image, shape, downsamples):
            tags = write_ndpi_level(file, size, _repeating(pattern, quality, "444"), mpp, factor)
            tags[Tag.NDPI_X_OFFSET] = np.array(centre_offset_nm[:1], np.int32)
            tags[Tag.NDPI_Y_OFFSET] = np.array(centre_offset_nm[1:], np.int32)
            pages.append(tags)
        write_directories(file, pages, "ndpi")


def write_ndpi_level(
    file: BinaryIO,
    size: Size,
    encode: Encoder,
    mpp: float | Pair | None,
    factor: int,
    longest_interval: int = LONGEST_INTERVAL,
) -> dict[Tag, Value]:
    """Write one JPEG whose restart interval divides a row of MCUs, and give its tags."""
    mcus = -(-size[1] // MCU)
    interval = max(n for n in range(1, longest_interval + 1) if mcus % n == 0)
    if interval < min(16, longest_interval) and mcus * MCU <= jpeg.MAX_SIDE:
        interval = mcus
    unit = (MCU, interval * MCU)
    header = jpeg.parse_header(encode(0, 0, unit))
    start_of_scan = header.data.rindex(bytes([0xFF, jpeg.SCAN]))
    stated = header.resized(*(side if side < 2**16 else 0 for side in size))
    restart = bytes([0xFF, jpeg.RESTART_INTERVAL, 0, 4]) + interval.to_bytes(2)

    origin = file.tell()
    position = file.write(stated[:start_of_scan] + restart + stated[start_of_scan:])
    starts = np.empty(-(-size[0] // MCU) * (mcus // interval), np.int64)
    for index, (top, left) in enumerate(corners(size, unit)):
        # With the standard Huffman tables, a small JPEG's scan is also a valid interval.
        data = encode(top, left, unit)[len(header.data) : -2]
        starts[index] = position
        last = index == len(starts) - 1
        marker = jpeg.END if last else bytes([0xFF, jpeg.FIRST_RESTART + index % 8])
        position += file.write(data + marker)
    magnification = 10 / checked_mpp(mpp or 0.5)[1] / factor
    return jpeg_tags(size, "444") | {
        **resolution_tags(mpp, factor),
        Tag.NDPI_MAGNIFICATION: np.array([magnification], np.float32),
        Tag.MAKE: "Hamamatsu",
        Tag.STRIP_OFFSETS: origin,
        Tag.ROWS_PER_STRIP: size[0],
        Tag.STRIP_BYTES: position,
        Tag.NDPI: 1,
        Tag.NDPI_FOCAL_PLANE: np.zeros(1, np.int32),
        Tag.NDPI_INTERVALS: starts.astype(np.uint32),
        Tag.NDPI_INTERVALS_HIGH: (starts >> 32).astype(np.uint32),
    }


def write_directories(file: BinaryIO, pages: Sequence[Tags], layout: TiffVariant) -> None:
    """End a file with its directories, and point its header at them."""
    file.write(b"\0" * (file.tell() % 2))
    first = file.tell()
    for index, tags in enumerate(pages):
        file.write(pack_directory(tags, file.tell(), layout, last=index == len(pages) - 1))
    file.seek(0)
    file.write(pack_header(first, layout))


def write_tiles(file: BinaryIO, size: Size, tile: int, encode: Encoder) -> dict[Tag, Value]:
    """Write a level's tiles, equal ones once, and give the tags that say where they are."""
    store = cache(lambda data: (file.tell(), file.write(data)))
    stored = (store(encode(top, left, (tile, tile))) for top, left in corners(size, (tile, tile)))
    places = np.fromiter(stored, np.dtype((np.uint64, 2)))
    return {
        Tag.TILE_WIDTH: tile,
        Tag.TILE_HEIGHT: tile,
        Tag.TILE_OFFSETS: places[:, 0],
        Tag.TILE_BYTES: places[:, 1].astype(np.uint32),
    }


def _levels(
    image: Pixels, shape: Size | None, downsamples: Sequence[int]
) -> Iterator[tuple[int, Pixels, Size]]:
    height, width = shape or image.shape[:2]
    slide = array_slide(image, mpp=0.01)
    for factor in downsamples:
        if factor <= min(image.shape[:2]):
            view = slide.view(factor * slide.mpp, exact=True)
            pattern = view.read(0, 0, slide.height // factor, slide.width // factor)
            yield factor, pattern, (height // factor, width // factor)


def corners(size: Size, unit: Size) -> Iterator[tuple[int, int]]:
    return product(range(0, size[0], unit[0]), range(0, size[1], unit[1]))


def cut_repeating(pattern: Pixels, top: int, left: int, unit: Size) -> Pixels:
    """A rectangle of the endless repetition of `pattern`."""
    pixels = pattern[top : top + unit[0], left : left + unit[1]]
    if pixels.shape[:2] != unit:
        pixels = pattern.take(range(top, top + unit[0]), axis=0, mode="wrap")
        pixels = pixels.take(np.arange(left, left + unit[1]), axis=1, mode="wrap")
    return np.ascontiguousarray(pixels)


def _repeating(pattern: Pixels, quality: int, subsampling: str) -> Encoder:
    @cache
    def encode(top: int, left: int, unit: Size) -> bytes:
        pixels = cut_repeating(pattern, top, left, unit)
        return simplejpeg.encode_jpeg(pixels, quality, colorsubsampling=subsampling, fastdct=False)

    return lambda top, left, unit: encode(top % len(pattern), left % pattern.shape[1], unit)


def jpeg_tags(size: Size, subsampling: str) -> dict[Tag, Value]:
    return {
        Tag.HEIGHT: size[0],
        Tag.WIDTH: size[1],
        Tag.BITS: shorts(8, 8, 8),
        Tag.COMPRESSION: shorts(JPEG),
        Tag.PHOTOMETRIC: shorts(YCBCR),
        Tag.SAMPLES: shorts(3),
        Tag.PLANAR: shorts(1),
        Tag.YCBCR_SUBSAMPLING: shorts(*SUBSAMPLING[subsampling]),
    }


def resolution_tags(mpp: float | Pair | None, factor: int) -> dict[Tag, Value]:
    if mpp is None:
        return {}
    down, across = checked_mpp(mpp)
    return {
        Tag.Y_RESOLUTION: 10_000 / (down * factor),
        Tag.X_RESOLUTION: 10_000 / (across * factor),
        Tag.RESOLUTION_UNIT: shorts(CENTIMETRE),
    }
