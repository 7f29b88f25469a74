"""Generic TIFF and BigTIFF, and the formats that differ only in their description."""

import math
import re

from braffast.slides.codecs import icc
from braffast.slides.formats import aperio, ome
from braffast.slides.level import Pair, Pyramid
from braffast.slides.mosaic import ScenePyramid, join_scenes
from braffast.slides.resolution import believable
from braffast.slides.tiff.coding import Coding
from braffast.slides.tiff.directory import Directory, Tag
from braffast.slides.tiff.gaps import stored_bounds
from braffast.slides.tiff.scans import TiffImage, find_scans

GENERIC, APERIO, OME, HURON = "TIFF", "Aperio SVS", "OME-TIFF", "Huron TIFF"
IMAGEJ_UNITS = {"micron": 1.0, "microns": 1.0, "um": 1.0, "\\u00B5m": 1.0, "µm": 1.0}
IMAGEJ_UNITS |= {"nm": 1e-3, "mm": 1e3}


def read(directories: list[Directory]) -> Pyramid:
    description = directories[0].text(Tag.DESCRIPTION)
    pages = [page for page in directories if Tag.WIDTH in page] or directories
    kind = _kind(directories[0], description)
    scans = find_scans(_images(kind, description, pages), single=kind not in (GENERIC, OME))
    main = scans[0]
    if len(scans) > 1:
        pyramid = _join(kind, scans)
    else:
        levels, had_gaps = main.pyramid(gaps_spread=kind in (APERIO, HURON))
        largest = max(pages, key=lambda page: math.prod(page.shape))
        revised = had_gaps or (kind != APERIO and main.page is not largest)
        pyramid = Pyramid(kind, levels, main.mpp, mpp_doubt=main.mpp_doubt, revised=revised)
        pyramid.bounds = stored_bounds(main.page) if kind == GENERIC else None
    if len(main.planes) == 1:
        pyramid.unsuitable = main.unsuitable or Coding(main.page).unsuitable
    if kind != APERIO and main.page.count(Tag.ICC_PROFILE) <= icc.MAX_PROFILE_BYTES:
        icc.convert_to_srgb(pyramid, main.page.data(Tag.ICC_PROFILE))
    if kind != OME:
        aperio.annotate(pyramid, description)
    return pyramid


def _images(kind: str, description: str, pages: list[Directory]) -> list[TiffImage]:
    listed = ome.images(description, pages) if kind == OME else []
    if len(listed) > 1:
        return listed
    # Some writers leave a pyramid's levels out of the OME-XML.
    others = [page for page in pages if not listed or page.shape[1] < listed[0].page.shape[1]]
    return listed + [TiffImage(_name(page), [page], _mpp(page, description)) for page in others]


def _join(kind: str, images: list[TiffImage]) -> Pyramid:
    known = [bool(believable(image.mpp)) for image in images]
    scans = []
    for image in images:
        name = image.name if image.listed else f"page {image.page.place['page'] + 1}"
        scans.append(ScenePyramid(name, image.pyramid()[0], image.mpp if all(known) else None))
    pyramid = join_scenes(kind, str(images[0].page.file.path), scans)
    if any(known) and not all(known):
        pyramid.mpp_doubt = "only some of its scenes state one"
    return pyramid


def _kind(page: Directory, description: str) -> str:
    if description.startswith("Aperio"):
        return APERIO
    if ome.is_ome(description):
        return OME
    if page.text(Tag.SOFTWARE).startswith("PerkinElmer-QPI"):
        return "QPTIFF"
    return HURON if page.text(Tag.MAKE).startswith("Huron") else GENERIC


def _name(page: Directory) -> str:
    """What a page says that it is. Of a description, only the lines that start with a word."""
    description = page.text(Tag.DESCRIPTION)[:2000]
    said = re.findall(r"(?m)(?:^|<ImageType>)([A-Za-z][\w ]*)", description)
    return "\n".join([page.text(Tag.PAGE_NAME), *said[:2]])


def _mpp(page: Directory, description: str) -> Pair | None:
    if description.startswith("ImageJ=") and (unit := re.search(r"\nunit=(\S+)", description)):
        return page.mpp(IMAGEJ_UNITS.get(unit[1]))
    return page.mpp()
