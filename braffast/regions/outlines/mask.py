"""Mask images: a picture of the whole slide, at any scale, that is black outside the tumour."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyvips
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from braffast.errors import BraffastError
from braffast.regions.outlines.classes import listing
from braffast.regions.outlines.find import split_classes
from braffast.regions.outlines.shapes import MAX_MASK_PIXELS, check_limit
from braffast.regions.outlines.tracing import trace
from braffast.regions.spans import edges
from braffast.slides.codecs.vips import SAMPLE_TYPES, Loader
from braffast.slides.file import SlideFile, UnreadableError
from braffast.slides.tiff.directory import Tag, read_directories
from braffast.slides.unfinished import unfinished

if TYPE_CHECKING:
    from braffast.slides.slide import Slide

Values = NDArray[np.int64]

MAX_SIDE = 1_000_000
# Larger masks are sampled at every second, third, ... pixel.
TRACED_PIXELS = 64_000_000
STRIP_PIXELS = 250_000
# More values than this are the soft edges of a resized or JPEG mask, not labels.
MAX_LABELS = 8
# On an image longer than this, tumour does not lie along more than this share of the edge.
LARGEST_FIELD_UM, MOST_EDGE = 5000, 0.75
# A drawn outline's lowest edge is less than this many times as long as its other level edges, or
# as FLAT_PIXELS, which any curve may have.
FLATTEST_END, FLAT_PIXELS = 5, 8
# Marks a value as a packed colour; grey pixels keep their plain value.
COLOUR = 1 << 40
SAVE_AS = "Save the mask as a PNG that is white inside the tumour and black outside."


def read_mask(
    path: Path, loader: str, slide: "Slide | None", classes: Sequence[str]
) -> BaseGeometry:
    """Trace a mask with libvips's `loader`, and stretch it over `slide`."""
    if slide is None:
        raise BraffastError("a mask image takes its scale from its slide. Pass slide=.")
    inverted, unsure_rows = _tiff_layout(path) if loader == "tiff" else (False, 0)
    try:
        image = _open(path, loader, inverted)
        check_limit(image.width * image.height, MAX_MASK_PIXELS, "mask pixels")
        check_limit(max(image.width, image.height), MAX_SIDE, "mask pixels a side")
        left, top, width, height = _extent(image.width, image.height, slide)
        step = math.ceil(math.sqrt(image.width * image.height / TRACED_PIXELS))
        is_inside = _inside_rule(_count_values(_strips(image, step)), classes)
        area = trace(map(is_inside, _strips(_open(path, loader, inverted), step)))
    except (pyvips.Error, UnreadableError) as error:
        raise BraffastError(
            f"the mask image is damaged, cut short or of a kind that is not read. {SAVE_AS}"
        ) from error
    if unsure_rows and _ends_abruptly(area, unsure_rows / step, image.height // step):
        raise unfinished(raw=True)
    scale = step * np.array([width / image.width, height / image.height])
    inner = shapely.box(0.5, 0.5, image.width // step - 0.5, image.height // step - 0.5)
    if (
        max(width, height) * slide.mpp > LARGEST_FIELD_UM
        and not _values_named(split_classes(classes)[0])
        and (area & inner.boundary).length > MOST_EDGE * inner.length
        and not area.covers(inner)
    ):
        raise BraffastError(
            "the mask is not black along most of its edge, so black may be the tumour. Choose the "
            f"tumour's value, such as 0 or 255, with --outline-class. Or: {SAVE_AS}"
        )
    return shapely.transform(area, lambda xy: xy * scale + (left, top))


def _open(path: Path, loader: str, inverted: bool) -> pyvips.Image:
    image = Loader(loader, path).image
    if not inverted:
        return image
    # tifffile and ImageJ store masks so, with 0 outside, and libvips has inverted them for display.
    if image.format not in ("uchar", "ushort") or image.bands != 1:
        raise BraffastError(
            f"the TIFF shows 0 as white, so which side is inside is unclear. {SAVE_AS}"
        )
    return image.invert()


def _tiff_layout(path: Path) -> tuple[bool, int]:
    """Whether 0 is shown as white, and a tile's rows if raw pixels run into the last zeros."""
    with closing(SlideFile(path)) as file:
        page = read_directories(file, mask=True)[0]
        unsure_rows = page.integer(Tag.TILE_HEIGHT, 1) if file.zeros_from in page.raw else 0
        return page.integer(Tag.PHOTOMETRIC, 1) == 0, unsure_rows


def _ends_abruptly(area: BaseGeometry, rows: float, height: int) -> bool:
    """Whether an area is cut off along its last row, or along its last tiles of so many `rows`.

    Any mask may end in zeros, so only its shape tells. The image's edge, at `height`, is no cut.
    """
    start, stop = edges(shapely.normalize(area))
    y, bottom = np.minimum(start, stop)[:, 1], area.bounds[3]
    (widths, heights), y = (stop - start)[y < height - 1].T, y[y < height - 1]
    lowest = (y >= bottom - 1) | ((y >= bottom - rows) & ((y + 0.5) % rows < 1))
    lowest &= widths >= 0  # in the normal form, an edge with the area above it runs to the right
    if widths[lowest].max(initial=0) > FLATTEST_END * abs(widths[~lowest]).max(initial=FLAT_PIXELS):
        return True
    # In a mask of rectangles, a cut within a row leaves the only step of one pixel.
    steps = abs(heights) == 1
    return bool(steps.sum() == (steps & lowest).sum() == 1 and area.length > FLAT_PIXELS**2)


def _extent(columns: int, rows: int, slide: "Slide") -> tuple[int, int, int, int]:
    """The rectangle of the slide that a mask of these proportions shows."""
    whole = (0, 0, slide.width, slide.height)
    # QuPath exports a mask of the scanned bounds.
    for left, top, width, height in (whole, slide.bounds or whole):
        # Either side may have been rounded by a pixel.
        if abs(columns * height - rows * width) <= width + height + 0.005 * columns * height:
            return left, top, width, height
    raise BraffastError(
        f"the mask is {columns} × {rows} px, which are not the proportions of {slide.name} "
        f"({slide.width} × {slide.height} px). A mask must show the whole slide, at any scale."
    )


def _strips(image: pyvips.Image, step: int) -> Iterator[Values]:
    if image.hasalpha():
        image = image.flatten()
    if image.format not in {1: SAMPLE_TYPES, 3: ("uchar", "ushort")}.get(image.bands, ()):
        raise BraffastError(f"the image is neither grey nor RGB, so not a mask. {SAVE_AS}")
    if image.bands == 3 and image.format == "ushort":
        image = (image >> 8).cast("uchar")
    if step > 1:
        image = image.crop(step // 2, step // 2, image.width - step // 2, image.height - step // 2)
        image = image.embed(0, 0, image.width + step // 2, image.height + step // 2, extend="copy")
        image = image.subsample(step, step)
    rows = max(1, STRIP_PIXELS // image.width)
    region = pyvips.Region.new(image)
    for top in range(0, image.height, rows):
        data = region.fetch(0, top, image.width, min(rows, image.height - top))
        pixels = np.frombuffer(data, SAMPLE_TYPES[image.format])
        pixels = pixels.reshape(-1, image.width, image.bands)
        if pixels.dtype.kind == "f" and not (pixels == np.rint(pixels)).all():
            raise BraffastError(f"the image holds fractions, so it is not a mask. {SAVE_AS}")
        values = pixels[..., 0].astype(np.int64)
        if image.bands == 3:
            coloured = (pixels[..., 0] != pixels[..., 1]) | (pixels[..., 0] != pixels[..., 2])
            values[coloured] = pixels[coloured] @ np.array([1 << 16, 1 << 8, 1]) + COLOUR
        yield values


def _count_values(strips: Iterator[Values]) -> Counter[int]:
    counts: Counter[int] = Counter()
    for strip in strips:
        flat = strip.ravel()
        starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
        values, which = np.unique(flat[starts], return_inverse=True)
        totals = np.bincount(which, np.diff(starts, append=flat.size)).astype(np.int64)
        counts.update(dict(zip(values.tolist(), totals.tolist(), strict=True)))
        if len(counts) > 1 << 16:
            raise BraffastError(f"the image has too many colours to be a mask. {SAVE_AS}")
    return counts


def _values_named(classes: Sequence[str]) -> list[str]:
    """A word such as "Tumor", given for a whole cohort, does not choose among a mask's values."""
    names = (name.strip().lower() for name in classes)
    return [name for name in names if name.isdigit() or name.startswith("#")]


def _inside_rule(
    counts: Counter[int], classes: Sequence[str]
) -> Callable[[Values], NDArray[np.bool_]]:
    names = {f"#{v - COLOUR:06x}" if v >= COLOUR else str(v): v for v in counts}
    wanted, excluded, _ = split_classes(classes)
    dropped = [names.get(name.strip().lower()) for name in excluded]
    labels = [value for value in counts if value and value not in dropped]
    if not labels:
        raise BraffastError(f"the outline is empty: the mask is all black. {SAVE_AS}")
    asked = _values_named(wanted)
    chosen = [names[name] for name in asked if name in names]
    if chosen or (len(labels) == 1 and not asked):
        return lambda values: np.isin(values, chosen or labels)
    if len(labels) > MAX_LABELS and not asked and max(labels) < COLOUR:
        values, totals = np.array(list(counts.items())).T
        peak = values.max()
        white, black = totals[values > 0.9 * peak].sum(), totals[values < 0.1 * peak].sum()
        if peak >= 200 and totals.sum() - white - black < min(white, black) / 2:
            return lambda values: values > peak // 2
    raise BraffastError(
        f"the mask has the values {listing(names)}. Choose the tumour's with --outline-class "
        f"(classes= in Python). Or: {SAVE_AS}"
    )
