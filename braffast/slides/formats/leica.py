"""Leica SCN: a TIFF whose description, in XML, places each scanned region on the glass."""

import numpy as np

from braffast.slides.file import UnreadableError, XmlElement, parse_xml
from braffast.slides.level import Pyramid
from braffast.slides.mosaic import ScenePyramid, is_overview, join_scenes
from braffast.slides.resolution import SAME_WITHIN
from braffast.slides.tiff.coding import Coding
from braffast.slides.tiff.directory import Directory, Tag
from braffast.slides.tiff.scans import TiffImage

NM, MICRONS_PER_CM = 1000, 10_000


def owns(page: Directory) -> bool:
    start = page.data(Tag.DESCRIPTION)[:1000]
    return b"<scn" in start and b"leica-microsystems.com/scn" in start


def read(pages: list[Directory]) -> Pyramid:
    root = parse_xml(pages[0].text(Tag.DESCRIPTION), "Leica XML")
    try:
        glass = _numbers(root.find("{*}collection"), "size")
        regions = [_region(image, pages) for image in root.iterfind("{*}collection/{*}image")]
        # The SCN400's macro photo spans the glass. The Versa's is known by its resolution.
        regions = [one for one in regions if one[2] != glass] or regions
        finest = min(image.mpp for image, *_ in regions if image.mpp)
    except (AttributeError, LookupError, ValueError, ZeroDivisionError):
        raise UnreadableError(
            "its Leica XML does not describe the images in it, as when a program has saved it "
            "again. Use the scanner's own file."
        ) from None
    regions = [one for one in regions if not is_overview(one[0].mpp, finest)]
    regions = [one for one in regions if not one[0].unsuitable] or regions
    scans = []
    for image, (top, left), _ in regions:
        assert image.mpp
        corner = top / NM / image.mpp[0], left / NM / image.mpp[1]
        scans.append(ScenePyramid(image.name, image.pyramid()[0], image.mpp, corner))
    mpp = max(scan.mpp for scan in scans if scan.mpp)
    canvas = glass[0] / NM / mpp[0], glass[1] / NM / mpp[1]
    pyramid = join_scenes("Leica SCN", str(pages[0].file.path), scans, canvas, round_to=int)
    main = regions[0][0]
    pyramid.unsuitable = main.unsuitable or Coding(main.page).unsuitable
    scenes = pyramid.scenes
    left, top = pyramid.bounds_origin = min(s.left for s in scenes), min(s.top for s in scenes)
    right, bottom = max(s.left + s.width for s in scenes), max(s.top + s.height for s in scenes)
    pyramid.bounds = left, top, right - left, bottom - top
    # The resolution tags are the more exact, and are single floats to OpenSlide.
    tags = [
        float(np.float32(main.page.number(tag))) for tag in (Tag.Y_RESOLUTION, Tag.X_RESOLUTION)
    ]
    if all(abs(mpp[1] * per_cm / MICRONS_PER_CM - 1) < SAME_WITHIN for per_cm in tags):
        pyramid.mpp = MICRONS_PER_CM / tags[0], MICRONS_PER_CM / tags[1]
    pyramid.revised = len(scenes) > 1 or any(
        level.width * level.downsample[1] != scenes[0].width for level in scans[0].levels
    )
    return pyramid


def _region(
    image: XmlElement, pages: list[Directory]
) -> tuple[TiffImage, tuple[int, int], tuple[int, int]]:
    """A region's pixels at its middle focal plane, and its corner and size in nm, as (y, x)."""
    dimensions = image.findall("{*}pixels/{*}dimension")
    depths = sorted({int(one.get("z", 0)) for one in dimensions})
    levels = []
    for one in dimensions:
        if int(one.get("z", 0)) == depths[len(depths) // 2] and one.get("c", "0") == "0":
            levels.append(TiffImage(image.get("name", ""), [pages[int(one.get("ifd", ""))]], None))
            if levels[-1].page.shape != _numbers(one, "size"):
                raise ValueError
    base, *base.reductions = sorted(levels, key=lambda level: -level.page.shape[1])
    view = image.find("{*}view")
    size = _numbers(view, "size")
    base.mpp = (size[1] / NM / base.page.shape[1],) * 2
    if image.findtext(".//{*}illuminationSource", "brightfield") != "brightfield":
        base.unsuitable = "a fluorescence scan"
    return base, _numbers(view, "offset"), size


def _numbers(element: XmlElement, name: str) -> tuple[int, int]:
    return int(element.attrib[f"{name}Y"]), int(element.attrib[f"{name}X"])
