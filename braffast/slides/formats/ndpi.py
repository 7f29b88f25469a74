"""Hamamatsu NDPI: a TIFF whose every level is one JPEG."""

import math

from braffast.slides.codecs import jpeg
from braffast.slides.codecs.pixels import not_brightfield
from braffast.slides.codecs.restarts import RestartLevel, Starts, interval_shape
from braffast.slides.file import damaged
from braffast.slides.formats.plain import jpeg_level
from braffast.slides.level import Level, Pyramid, stack_levels
from braffast.slides.tiff.coding import JPEG, unsupported_codec
from braffast.slides.tiff.directory import Directory, Tag

HEADER_BYTES = 2**16
# Scanners round a small level's size one way in its tags, and the other in its JPEG.
SIZE_SLACK = 1


def read(directories: list[Directory]) -> Pyramid:
    # The macro photo and the map have negative magnifications.
    scans = [page for page in directories if page.number(Tag.NDPI_MAGNIFICATION) > 0]
    if not scans:
        raise damaged("it holds no scanned level")
    plane = min((_plane(page) for page in scans), key=abs)
    pages = [page for page in scans if _plane(page) == plane]
    base = max(pages, key=lambda page: page.shape[1])
    levels = stack_levels(_level(base), [_level(page) for page in pages if page is not base])
    centre = base.number(Tag.NDPI_X_OFFSET, math.nan), base.number(Tag.NDPI_Y_OFFSET, math.nan)
    return Pyramid(
        "Hamamatsu NDPI",
        levels,
        base.mpp(),
        _unsuitable(base),
        centre if all(map(math.isfinite, centre)) else None,
    )


def _plane(page: Directory) -> int:
    return page.integer(Tag.NDPI_FOCAL_PLANE, 0)


def _unsuitable(page: Directory) -> str | None:
    filter_set = "".join(filter(str.isprintable, page.text(Tag.NDPI_FILTER_SET)[:40]))
    if not filter_set or "bright" in filter_set.lower():
        return not_brightfield(grey=page.integer(Tag.SAMPLES, 3) == 1, bits=8)
    return f"a fluorescence scan (filter set {filter_set})"


def _level(page: Directory) -> Level:
    if (compression := page.integer(Tag.COMPRESSION, JPEG)) != JPEG:
        raise unsupported_codec(compression)
    start, size = page.integer(Tag.STRIP_OFFSETS), page.integer(Tag.STRIP_BYTES)
    extent = range(start, start + size)
    header = jpeg.parse_header(page.file.read(start, min(size, HEADER_BYTES)))
    shape = page.shape
    # The JPEG header's size is 0 where the true one does not fit in it.
    for stated, side in zip(header.shape, shape, strict=True):
        overflows = side > jpeg.MAX_SIDE or (not stated and max(shape) > jpeg.MAX_SIDE)
        if abs(stated - side) > SIZE_SLACK and not overflows:
            raise damaged("a level and its JPEG header differ in size")
    if min(header.shape) > 0 and max(shape) <= jpeg.MAX_SIDE:
        shape = header.shape
    unit = interval_shape(header, shape[1])
    if unit is None:
        return jpeg_level(page.file, extent, shape)
    level = RestartLevel(page.file, extent, header, shape, unit)
    level.starts = _listed_starts(page, level.intervals, size)
    return level


def _listed_starts(page: Directory, intervals: int, size: int) -> Starts | None:
    low, high = Tag.NDPI_INTERVALS, Tag.NDPI_INTERVALS_HIGH
    if page.count(low) != intervals:
        return None
    if size <= 2**32:
        return lambda start, stop: page.integers(low, start, stop)
    if page.count(high) != intervals:
        return None
    return lambda *part: page.integers(low, *part) + (page.integers(high, *part) << 32)
