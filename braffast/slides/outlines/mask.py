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
from braffast.slides.outlines.classes import listing
from braffast.slides.outlines.limits import MAX_MASK_PIXELS, check_limit
from braffast.slides.outlines.tracing import trace
from braffast.slides.source import SlideFile, naming
from braffast.slides.tiff.directory import Tag, read_directories

if TYPE_CHECKING:
    from braffast.slides.slide import Slide

Values = NDArray[np.int64]

MAX_SIDE = 1_000_000
# Larger masks are sampled at every second, third, ... pixel.
TRACED_PIXELS = 64_000_000
STRIP_PIXELS = 250_000
# More values than this are the soft edges of a resized or JPEG mask, not labels.
MAX_LABELS = 8
# Marks a value as a packed colour; grey pixels keep their plain value.
COLOUR = 1 << 40
SAMPLE_TYPES = {
    "uchar": "u1",
    "char": "i1",
    "ushort": "u2",
    "short": "i2",
    "uint": "u4",
    "int": "i4",
    "float": "f4",
    "double": "f8",
}
SAVE_AS = "Save the mask as a PNG that is white inside the tumour and black outside."


def read_mask(
    path: Path, loader: str, slide: "Slide | None", classes: Sequence[str] | None
) -> BaseGeometry:
    """Trace a mask with libvips's `loader`, and stretch it over `slide`."""
    if slide is None:
        raise BraffastError("a mask image takes its scale from its slide. Pass slide=.")
    try:
        image = _open(path, loader)
        check_limit(image.width * image.height, MAX_MASK_PIXELS, "mask pixels")
        check_limit(max(image.width, image.height), MAX_SIDE, "mask pixels a side")
        left, top, width, height = _extent(image.width, image.height, slide)
        step = math.ceil(math.sqrt(image.width * image.height / TRACED_PIXELS))
        is_inside = _inside_rule(_count_values(_strips(image, step)), classes)
        area = trace(map(is_inside, _strips(_open(path, loader), step)))
    except pyvips.Error as error:
        raise BraffastError(
            f"the mask image is damaged, cut short or of a kind that is not read. {SAVE_AS}"
        ) from error
    scale = step * np.array([width / image.width, height / image.height])
    return shapely.transform(area, lambda xy: xy * scale + (left, top))


def _open(path: Path, loader: str) -> pyvips.Image:
    # Unlike a file name, a source is not served from libvips's cache after the file has changed.
    source = pyvips.Source.new_from_file(str(path))
    image = getattr(pyvips.Image, f"{loader}_source")(source, access="sequential", fail_on="error")
    if loader != "tiffload" or not _zero_is_white(path):
        return image
    # tifffile and ImageJ store masks so, with 0 outside, and libvips has inverted them for display.
    if image.format not in ("uchar", "ushort") or image.bands != 1:
        raise BraffastError(
            f"the TIFF shows 0 as white, so which side is inside is unclear. {SAVE_AS}"
        )
    return image.invert()


def _zero_is_white(path: Path) -> bool:
    with naming("the mask"), closing(SlideFile(path)) as file:
        return read_directories(file)[0].integer(Tag.PHOTOMETRIC, 1) == 0


def _extent(columns: int, rows: int, slide: "Slide") -> tuple[int, int, int, int]:
    """The rectangle of the slide that a mask of these proportions shows."""
    width, height = slide.width, slide.height
    # Either side may have been rounded by a pixel.
    if abs(columns * height - rows * width) <= width + height + 0.005 * columns * height:
        return 0, 0, width, height
    raise BraffastError(
        f"the mask is {columns} × {rows} px, which are not the proportions of {slide.name} "
        f"({width} × {height} px). A mask must show the whole slide, at any scale."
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


def _inside_rule(
    counts: Counter[int], classes: Sequence[str] | None
) -> Callable[[Values], NDArray[np.bool_]]:
    names = {f"#{v - COLOUR:06x}" if v >= COLOUR else str(v): v for v in counts}
    labels = [value for value in counts if value]
    if not labels:
        raise BraffastError(f"the outline is empty: the mask is all black. {SAVE_AS}")
    asked = [name.strip().lower() for name in classes or ()]
    # A word such as "Tumor", given for a whole cohort, does not choose among a mask's values.
    asked = [name for name in asked if name.isdigit() or name.startswith("#")]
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
