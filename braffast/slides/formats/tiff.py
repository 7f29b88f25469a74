"""Generic TIFF and BigTIFF, and the formats that differ only in their description."""

import math
import re

from braffast.slides.formats import aperio, ome
from braffast.slides.level import Level, Pyramid, stack_levels, true_downsample
from braffast.slides.tiff.coding import Coding
from braffast.slides.tiff.directory import Directory, Tag
from braffast.slides.tiff.page import page_level

REDUCED, MASK = 1, 4
IMAGEJ_UNITS = {"micron": 1.0, "microns": 1.0, "um": 1.0, "\\u00B5m": 1.0, "µm": 1.0}
IMAGEJ_UNITS |= {"nm": 1e-3, "mm": 1e3}


def read(directories: list[Directory]) -> Pyramid:
    description = directories[0].text(Tag.DESCRIPTION)
    pages = [page for page in directories if Tag.WIDTH in page] or directories
    is_aperio = description.startswith("Aperio")
    base = pages[0] if is_aperio else max(pages, key=lambda page: math.prod(page.shape))
    levels = _levels(base, base.sub_directories() or pages)
    pyramid = Pyramid("TIFF", levels, base.mpp(), Coding(base).unsuitable)
    if is_aperio:
        aperio.annotate(pyramid, description)
    elif ome.is_ome(description):
        ome.annotate(pyramid, description)
    elif description.startswith("ImageJ=") and (unit := re.search(r"\nunit=(\S+)", description)):
        pyramid.mpp = base.mpp(IMAGEJ_UNITS.get(unit[1]))
    return pyramid


def _levels(base: Directory, others: list[Directory]) -> list[Level]:
    level = page_level(base)
    return stack_levels(level, [page_level(page) for page in others if _reduces(page, base)])


def _reduces(page: Directory, base: Directory) -> bool:
    """Tell a level from a label, macro photo, thumbnail, mask or other focal plane."""
    kind = page.integer(Tag.SUBFILE_TYPE, 0)
    return (
        0 < page.shape[1] < base.shape[1]
        and page.shape[0] > 0
        and (page.tiled or (not base.tiled and bool(kind & REDUCED)))
        and not kind & MASK
        and page.integer(Tag.SAMPLES, 1) == base.integer(Tag.SAMPLES, 1)
        and true_downsample(base.shape, page.shape) is not None
        and not re.search(r"(?im)^(label|macro)\b", page.text(Tag.DESCRIPTION)[:200])
    )
