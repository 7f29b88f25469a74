"""The formats that OpenSlide reads for us: Philips, VMS, ARGOS, Sakura and Trestle."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from braffast.slides.codecs import openslide
from braffast.slides.file import SlideFile, UnreadableError, in_file, unknown_variant
from braffast.slides.level import Level, Pair, Pixels, Pyramid, true_downsample
from braffast.slides.mosaic import MosaicLevel
from braffast.slides.names import slide_files
from braffast.slides.tiff.directory import Directory, Tag
from braffast.slides.tiff.gaps import fill_gaps
from braffast.slides.tiff.page import page_level
from braffast.slides.tiles import TiledLevel
from braffast.slides.unfinished import check_stream

NAMES = {"argos": "ARGOS AVS", "hamamatsu": "Hamamatsu VMS", "philips": "Philips TIFF"}
CELL = 512


def may_own(page: Directory) -> bool:
    """Whether a TIFF bears a vendor's marks, so that loading OpenSlide to ask is worthwhile."""
    return Tag.ARGOS_METADATA in page or page.text(Tag.SOFTWARE).startswith(("Philips", "MedScan"))


def read(path: Path, resources: ExitStack, pages: Sequence[Directory] = ()) -> Pyramid | None:
    """None if the file is of no such format."""
    with openslide.library() as library:
        vendor = library.OpenSlide.detect_format(os.fsencode(path))
    if vendor in (None, "generic-tiff", "aperio"):
        return None
    name = NAMES.get(vendor, vendor.capitalize())
    for part in slide_files(path)[1:]:
        if part.suffix.lower() in (".jpg", ".ngr"):
            with in_file(part.name), closing(SlideFile(part)) as file:
                check_stream(file, 0, file.size)
    try:
        handle = resources.enter_context(openslide.open_handle(path))
    except UnreadableError as error:
        if not error.__context__:
            raise
        raise unknown_variant(name, f"OpenSlide: {error.__context__}") from None
    with openslide.library():
        properties = dict(handle.properties)
        levels: list[Level] = [VendorLevel(handle, index) for index in range(handle.level_count)]
    if vendor in ("argos", "philips"):
        levels = _own_tiles(levels, [page for page in pages if page.tiled])
    left, top, width, height = (
        int(properties.get(f"openslide.bounds-{key}", 0)) for key in ("x", "y", "width", "height")
    )
    bounds = (left, top, width, height) if width and height else None
    revised = vendor == "argos" or any(isinstance(level, MosaicLevel) for level in levels)
    mpp = _mpp(properties)
    return Pyramid(name, levels, mpp, bounds_origin=(left, top), bounds=bounds, revised=revised)


class VendorLevel(TiledLevel):
    """Read in cells on a fixed grid, so that no value depends on the rectangle asked for."""

    def __init__(self, handle: openslide.Handle, index: int) -> None:
        width, height = handle.level_dimensions[index]
        super().__init__(height, width, (CELL, CELL))
        self._handle, self._index = handle, index
        self._stride = stride = handle.level_downsamples[index]
        self.downsample = (stride, stride)
        if not stride.is_integer():
            shape = (self.height, self.width)
            self.downsample = true_downsample(handle.dimensions[::-1], shape) or self.downsample
            # OpenSlide divides a full-resolution position by its stride, and interpolates
            # over the remainder.
            self.interpolated = True

    def decode(self, places: list[tuple[int, int]]) -> Iterable[Pixels]:
        for row, column in places:
            top, left = (math.ceil(index * CELL * self._stride) for index in (row, column))
            shape = min(CELL, self.height - row * CELL), min(CELL, self.width - column * CELL)
            yield openslide.read_region(self._handle, self._index, (top, left), shape)


def _own_tiles(levels: list[Level], pages: Sequence[Directory]) -> list[Level]:
    """Decode plain TIFF tiles ourselves, with OpenSlide's sizes, which leave out the padding."""
    if len(pages) != len(levels):  # several focal planes
        return levels
    ours = [page_level(page) for page in pages]
    for level, theirs in zip(ours, levels, strict=True):
        level.height, level.width = min(level.height, theirs.height), min(level.width, theirs.width)
        level.downsample = theirs.downsample
    return fill_gaps(ours, pages, spreads=False)


def _mpp(properties: Mapping[str, str]) -> Pair | None:
    down, across = (float(properties.get(f"openslide.mpp-{axis}", 0)) for axis in "yx")
    return (down, across) if down and across else None
