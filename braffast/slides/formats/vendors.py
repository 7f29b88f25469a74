"""The formats that OpenSlide reads for us: MRXS, Leica, Philips, Ventana, DICOM and others."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from braffast.slides.codecs import openslide
from braffast.slides.formats.dicom import open_instances
from braffast.slides.level import Level, Pair, Pixels, Pyramid, true_downsample
from braffast.slides.tiff.directory import Directory, Tag
from braffast.slides.tiff.page import page_level
from braffast.slides.tiles import TiledLevel

NAMES = {"dicom": "DICOM", "hamamatsu": "Hamamatsu VMS", "leica": "Leica SCN", "mirax": "MRXS"}
NAMES |= {"philips": "Philips TIFF", "ventana": "Ventana BIF", "zeiss": "Zeiss CZI"}
CELL = 512


def may_own(page: Directory) -> bool:
    """Whether a TIFF bears a vendor's marks, so that loading OpenSlide to ask is worthwhile."""
    return (
        any(tag in page for tag in (Tag.MAKE, Tag.XMP, Tag.ARGOS_METADATA))
        or page.text(Tag.SOFTWARE).startswith(("Philips", "MedScan"))
        or b"leica-microsystems.com/scn" in page.data(Tag.DESCRIPTION)
    )


def recognises(path: Path) -> bool:
    with openslide.library() as library:
        vendor = library.OpenSlide.detect_format(os.fsencode(path))
    return vendor not in (None, "generic-tiff", "aperio")


def read(path: Path, resources: ExitStack, pages: Sequence[Directory] = ()) -> Pyramid:
    handle = resources.enter_context(openslide.open_handle(path))
    with openslide.library():
        properties = dict(handle.properties)
        vendor = properties["openslide.vendor"]
        levels: list[Level] = [
            VendorLevel(handle, index, vendor) for index in range(handle.level_count)
        ]
    if vendor == "philips":
        levels = _own_tiles(levels, pages)
    if vendor == "dicom":
        levels = _without_interpolation(levels, path, properties, resources)
    left, top = (int(properties.get(f"openslide.bounds-{axis}", 0)) for axis in "xy")
    fluorescence = "FLUORESCENCE" in properties.get("mirax.GENERAL.SLIDE_TYPE", "")
    return Pyramid(
        NAMES.get(vendor, vendor.capitalize()),
        levels,
        _mpp(properties),
        "a fluorescence scan" if fluorescence else None,
        bounds_origin=(left, top),
    )


class VendorLevel(TiledLevel):
    """Read in cells on a fixed grid, so that no value depends on the rectangle asked for."""

    def __init__(self, handle: openslide.Handle, index: int, vendor: str) -> None:
        width, height = handle.level_dimensions[index]
        super().__init__(height, width, (CELL, CELL))
        self._handle, self._index = handle, index
        self._stride = stride = handle.level_downsamples[index]
        self.downsample = (stride, stride)
        if not stride.is_integer():
            shape = (self.height, self.width)
            self.downsample = true_downsample(handle.dimensions[::-1], shape) or self.downsample
            # OpenSlide divides a full-resolution position by its stride, and interpolates
            # over the remainder. Only its Leica reader drops the remainder instead.
            self.interpolated = vendor != "leica"

    def decode(self, row: int, columns: list[int]) -> Iterable[Pixels]:
        for column in columns:
            top, left = (math.ceil(index * CELL * self._stride) for index in (row, column))
            shape = min(CELL, self.height - row * CELL), min(CELL, self.width - column * CELL)
            yield openslide.read_region(self._handle, self._index, (top, left), shape)


def _own_tiles(levels: list[Level], pages: Sequence[Directory]) -> list[Level]:
    """Decode plain TIFF tiles ourselves, with OpenSlide's sizes, which leave out the padding."""
    ours = [page_level(page) for page in pages if page.tiled]
    if len(ours) != len(levels):
        return levels
    for level, theirs in zip(ours, levels, strict=True):
        level.height, level.width = min(level.height, theirs.height), min(level.width, theirs.width)
        level.downsample = theirs.downsample
    return ours


def _without_interpolation(
    levels: list[Level], path: Path, properties: Mapping[str, str], resources: ExitStack
) -> list[Level]:
    """Open a DICOM level's own file as a slide, whose first level is never interpolated."""
    series = properties.get("dicom.SeriesInstanceUID")
    if not series or not any(level.interpolated for level in levels):
        return levels
    alone = [VendorLevel(handle, 0, "dicom") for handle in open_instances(path, series, resources)]
    for index, level in enumerate(levels):
        same = [one for one in alone if (one.height, one.width) == (level.height, level.width)]
        # A level that is split over files must stay with the reader that joins them.
        if level.interpolated and len(same) == 1:
            same[0].downsample = level.downsample
            levels[index] = same[0]
    return levels


def _mpp(properties: Mapping[str, str]) -> Pair | None:
    down, across = (float(properties.get(f"openslide.mpp-{axis}", 0)) for axis in "yx")
    return (down, across) if down and across else None
