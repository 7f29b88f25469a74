"""Sorting a TIFF's images into scans, their levels, and the photos that are neither."""

import math
import re
from dataclasses import dataclass, field

import numpy as np

from braffast.caching import cached_property
from braffast.slides.level import Level, Pair, Pixels, stack_levels, true_downsample
from braffast.slides.mosaic import ShrunkLevel, is_overview
from braffast.slides.resolution import SAME_WITHIN, believable
from braffast.slides.tiff.directory import Directory, Tag
from braffast.slides.tiff.gaps import fill_gaps
from braffast.slides.tiff.page import page_level

REDUCED, MASK = 1, 4
PHOTO = r"(label|macro|overview|thumbnail|preview)"
PHOTO_NAME = re.compile(rf"(?im)^{PHOTO}(\b|_)|[ _]{PHOTO}([ _]?image)?\s*$")
# No photo of the glass is larger, and no thumbnail is larger in pixels or in share of the scan.
PHOTO_SIDE, THUMBNAIL_SIDE, THUMBNAIL_SHARE = 4096, 1024, 1 / 16
# Two images are compared in this many squares a side, of this many pixels a side.
SAMPLES, SAMPLE_SIDE = 4, 32
# Glass varies by fewer grey levels than this. Unrelated tissue correlates far less than this.
FLAT, RELATED = 4.0, 0.2


@dataclass(eq=False)
class TiffImage:
    """One picture in a TIFF: a page, or three that are its red, green and blue."""

    name: str
    planes: list[Directory]
    mpp: Pair | None
    #: The file's own metadata calls it an image in its own right.
    listed: bool = False
    unsuitable: str | None = None
    mpp_doubt: str | None = None
    reductions: list["TiffImage"] = field(default_factory=list)
    other_depths: list["TiffImage"] = field(default_factory=list)

    @property
    def page(self) -> Directory:
        return self.planes[0]

    @property
    def flags(self) -> int:
        return self.page.integer(Tag.SUBFILE_TYPE, 0)

    @cached_property
    def level(self) -> Level:
        levels = [page_level(page) for page in self.planes]
        return levels[0] if len(levels) == 1 else ColourPlanes(levels)

    def pyramid(self, gaps_spread: bool = False) -> tuple[list[Level], bool]:
        """Its levels, and whether any had gaps to fill."""
        below = zip(*(page.sub_directories() for page in self.planes), strict=False)
        smaller = [TiffImage("", list(planes), None) for planes in below] or self.reductions
        smaller = [image for image in smaller if _may_be_level(image, self)]
        stacked = stack_levels(self.level, [image.level for image in smaller])
        pages = {id(image.level): image.page for image in (self, *smaller)}
        levels = fill_gaps(stacked, [pages[id(level)] for level in stacked], gaps_spread)
        return levels, levels != stacked


class ColourPlanes(Level):
    """Three grey levels as the red, green and blue of one."""

    def __init__(self, planes: list[Level]) -> None:
        super().__init__(min(one.height for one in planes), min(one.width for one in planes))
        self._planes = planes
        self.cost_as(*planes)

    def fill(self, out: Pixels, top: int, left: int) -> None:
        grey = np.empty(out.shape, np.uint8)
        for channel, plane in enumerate(self._planes):
            plane.fill(grey, top, left)
            out[..., channel] = grey[..., 0]

    def close(self) -> None:
        for plane in self._planes:
            plane.close()


def find_scans(images: list[TiffImage], single: bool) -> list[TiffImage]:
    """The scanned regions, in the file's order, each with its `reductions`.

    With `single`, the format has only one, which comes first.
    """
    places = {image: index for index, image in enumerate(images)}
    kept = [one for one in images if not (one.flags & MASK or PHOTO_NAME.search(one.name[:2000]))]
    ranked = list(dict.fromkeys(images[:1] + kept)) if single else _ranked(kept or images)
    scans = ranked[:1]
    for image in ranked[1:]:
        # A level follows its scan in the file.
        owners = sorted(scans, key=lambda scan: (places[image] - places[scan]) % len(images))
        if owner := next((scan for scan in owners[:2] if single or _shows(image, scan)), None):
            same_size = image.page.shape == owner.page.shape
            (owner.other_depths if same_size else owner.reductions).append(image)
        elif _is_scene(image, ranked[0]):
            scans.append(image)
    scans.sort(key=places.__getitem__)
    # The ends of a stack of focal planes are the most blurred.
    stacks = [[scan] + scan.other_depths * (not single and not scan.reductions) for scan in scans]
    return [stack[len(stack) // 2] for stack in stacks]


def _ranked(images: list[TiffImage]) -> list[TiffImage]:
    """The largest first, but an overview after the scans, however large it is."""
    by_area = sorted(images, key=lambda image: -math.prod(image.page.shape))
    if not believable(by_area[0].mpp):
        return by_area
    finest = min(
        filter(None, (believable(one.mpp) for one in images if not one.flags & REDUCED)),
        default=None,
    )
    return sorted(by_area, key=lambda image: is_overview(believable(image.mpp), finest))


def _is_scene(image: TiffImage, main: TiffImage) -> bool:
    """Tell a further scanned region from an overview, or a photo that has no name."""
    page, mpp, finest = image.page, believable(image.mpp), believable(main.mpp)
    if image.flags & REDUCED or _bands(image) != _bands(main) or is_overview(mpp, finest):
        return False
    if not image.listed and page.tiled != main.page.tiled:
        return False
    if bool(mpp) != bool(finest):
        return max(page.shape) > PHOTO_SIDE or Tag.SUB_DIRECTORIES in page
    small = math.prod(page.shape) < THUMBNAIL_SHARE * math.prod(main.page.shape)
    return bool(image.listed and mpp) or not (small and max(page.shape) <= THUMBNAIL_SIDE)


def _bands(image: TiffImage) -> int:
    return len(image.planes) * image.page.integer(Tag.SAMPLES, 1)


def _may_be_level(image: TiffImage, scan: TiffImage) -> bool:
    """A thumbnail is not a level: it is in strips, and may have been sharpened."""
    shape, base = image.page.shape, scan.page.shape
    return (
        0 < shape[1] < base[1]
        and shape[0] > 0
        and (image.page.tiled or (not scan.page.tiled and bool(image.flags & REDUCED)))
        and not image.flags & MASK
        and _bands(image) == _bands(scan)
        and true_downsample(base, shape) is not None
    )


def _shows(image: TiffImage, scan: TiffImage) -> bool:
    """Whether an image is the scan again, smaller or at another depth."""
    shape, base = image.page.shape, scan.page.shape
    if min(shape) < 1 or shape[1] > base[1] or _bands(image) != _bands(scan):
        return False
    if not (factor := true_downsample(base, shape)):
        return False
    if _bands(image) < 3 and Tag.COLOUR_MAP not in image.page:
        return True  # a grey image is refused anyway
    if shape != base and not image.listed:
        mpp, scan_mpp = believable(image.mpp), believable(scan.mpp)
        scaled = scan_mpp and (not mpp or abs(mpp[1] / scan_mpp[1] / factor[1] - 1) < SAME_WITHIN)
        if scaled or image.flags & REDUCED or image.page.tiled != scan.page.tiled:
            return True
    elif shape == base and image.listed:
        return False
    # Nothing but the pixels tells a level from a smaller scene of the same proportions.
    finer = min(
        (scan, *scan.reductions), key=lambda one: (one.page.shape[1] < shape[1], one.page.shape[1])
    )
    factor = true_downsample(finer.page.shape, shape) or (1.0, 1.0)
    shrunk = ShrunkLevel(
        str(scan.page.file.path), finer.level, (max(factor[0], 1), max(factor[1], 1))
    )
    correlations = _correlations(shrunk, image.level)
    return bool(np.median(correlations) > RELATED) if correlations else shape != base


def _correlations(first: Level, second: Level) -> list[float]:
    """Compare the texture of two levels, in those of a few squares that are not bare glass."""
    size = np.minimum((first.height, first.width), (second.height, second.width))
    square = np.minimum(size, SAMPLE_SIDE)
    pixels, found = np.empty((2, *square, 3), np.uint8), []
    for cell in np.ndindex(SAMPLES, SAMPLES):
        top, left = ((size - square) * (np.array(cell) + 1) // (SAMPLES + 1)).tolist()
        first.fill(pixels[0], top, left)
        second.fill(pixels[1], top, left)
        green = pixels[..., 1].reshape(2, -1)
        if (spreads := green.std(axis=1)).max() > FLAT:
            found.append(float(np.corrcoef(green)[0, 1]) if spreads.min() else 0.0)
    return found
