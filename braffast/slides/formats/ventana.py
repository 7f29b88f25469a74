"""Ventana BIF: a TIFF whose tiles are camera frames, which overlap at every level.

OpenSlide places them at fractions of a pixel, which blurs texture. Here they lie at the nearest
whole pixel of the same places.
"""

import math
import re

import numpy as np
from numpy.typing import NDArray

from braffast.slides.file import UnreadableError, XmlElement, parse_xml, unknown_variant
from braffast.slides.level import Level, Pair, Pixels, Pyramid
from braffast.slides.mosaic import placed
from braffast.slides.tiff.coding import Coding
from braffast.slides.tiff.directory import Directory, Tag
from braffast.slides.tiff.page import page_level

Yx = NDArray[np.floating]  # a length down and across, in a level's pixels
LEVEL = re.compile(r"level=\d+ mag=(\d+\.?\d*)")
DOWN, ACROSS = ("UP", "DOWN"), ("RIGHT", "LEFT")


def owns(pages: list[Directory]) -> bool:
    has_levels = any(LEVEL.match(page.text(Tag.DESCRIPTION)) for page in pages)
    return b"<iScan" in pages[0].data(Tag.XMP) and has_levels


def read(directories: list[Directory]) -> Pyramid:
    found = [(LEVEL.match(page.text(Tag.DESCRIPTION)), page) for page in directories]
    pages = {float(match[1]): page for match, page in reversed(found) if match and float(match[1])}
    if not pages:
        raise unknown_variant("Ventana BIF", "its levels have no magnification")
    base, levels = pages[max(pages)], list[Level]()
    for magnification in sorted(pages, reverse=True):
        levels.append(page_level(pages[magnification]))
        levels[-1].downsample = (max(pages) / magnification,) * 2
    if "<EncodeInfo" in (text := base.text(Tag.XMP)):
        tile = np.array([base.integer(Tag.TILE_HEIGHT), base.integer(Tag.TILE_WIDTH)])
        try:
            levels = _stitched(levels, parse_xml(text, "Ventana XML"), tile)
        except (KeyError, ValueError, OverflowError):
            raise unknown_variant(
                "Ventana BIF", "its XML does not say how its tiles join"
            ) from None
    stated = re.search(r'ScanRes="(\d*\.?\d+)"', directories[0].text(Tag.XMP))
    mpp = (float(stated[1]),) * 2 if stated else base.mpp()
    return Pyramid("Ventana BIF", levels, mpp, Coding(base).unsuitable, revised=True)


def _stitched(levels: list[Level], root: XmlElement, tile: NDArray[np.int64]) -> list[Level]:
    pairs = zip(root.iterfind(".//ImageInfo"), root.iterfind(".//AoiOrigin/*"), strict=True)
    areas = [(info, origin) for info, origin in pairs if info.get("AOIScanned") != "0"]
    joints = [joint for info, _ in areas for joint in info.iterfind("TileJointInfo")]
    overlap = np.array([_overlap(joints, DOWN, "OverlapY"), _overlap(joints, ACROSS, "OverlapX")])
    if any(joint.get("Direction") in ("LEFT", "DOWN") for joint in joints):
        if not overlap.any():
            return levels
        # These join each pair of tiles by its own overlap, and no library agrees on how.
        raise UnreadableError(
            "a Ventana BIF whose overlapping tiles are joined leftwards, as a DP 200's are, is "
            "not supported. Have the scanner or its software save the slide as TIFF or DICOM."
        )
    counts = np.array([_pair(info, "NumRows", "NumCols") for info, _ in areas])
    starts = np.array([_pair(origin, "OriginY", "OriginX") for _, origin in areas])
    corners = np.array([_pair(info, "Pos-Y", "Pos-X") for info, _ in areas])
    sizes = (counts - 1) * (tile - overlap) + tile
    if not ((np.abs(overlap) < tile / 2).all() and (counts > 0).all() and (starts >= 0).all()):
        raise ValueError
    # Pos-Y runs upwards, to an area's lower edge.
    corners[:, 0] = (corners + sizes)[:, 0].max() - (corners + sizes)[:, 0]
    stitched = []
    for level in levels:
        step = level.downsample[0]
        parts = [
            Area(level, start / step, size / step, tile / step, overlap / step)
            for start, size in zip(starts, sizes, strict=True)
        ]
        height, width = np.ceil((corners + sizes).max(axis=0) / step).astype(int).tolist()
        places = [(round(top / step), round(left / step)) for top, left in corners.tolist()]
        stitched.append(placed((height, width), parts, places))
        stitched[-1].downsample = level.downsample
    return stitched


class Area(Level):
    """One scanned area of a level, less the rows and columns that its tiles share."""

    def __init__(self, source: Level, start: Yx, size: Yx, tile: Yx, overlap: Yx) -> None:
        super().__init__(math.ceil(size[0]), math.ceil(size[1]))
        self._source, self._origins = source, []
        self.cost_as(source)
        for axis, limit in enumerate((source.height, source.width)):
            pixels, advance = np.arange(math.ceil(size[axis])), tile[axis] - overlap[axis]
            before = np.minimum(
                (pixels + 0.5) // advance, round((size[axis] - tile[axis]) / advance)
            )
            origins = pixels + np.rint(start[axis] + before * overlap[axis]).astype(int)
            self._origins.append(origins.clip(0, limit - 1))

    def fill(self, out: Pixels, top: int, left: int) -> None:
        rows, columns = self._origins[0][top:][: len(out)], self._origins[1][left:][: out.shape[1]]
        first, start = int(rows.min()), int(columns.min())
        stored = np.empty((rows.max() + 1 - first, columns.max() + 1 - start, 3), np.uint8)
        self._source.fill(stored, first, start)
        out[:] = stored[rows - first].take(columns - start, axis=1)

    def close(self) -> None:
        self._source.close()


def _overlap(joints: list[XmlElement], directions: tuple[str, str], name: str) -> float:
    """The mean over the joints in one direction, by the scanner's confidence in each."""
    pairs = [_pair(one, name, "Confidence") for one in joints if one.get("Direction") in directions]
    weight = sum(confidence for _, confidence in pairs)
    return sum(overlap * confidence for overlap, confidence in pairs) / weight if weight else 0.0


def _pair(element: XmlElement, first: str, second: str) -> Pair:
    return float(element.attrib[first]), float(element.attrib[second])
