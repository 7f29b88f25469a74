"""The tissue inside the rings that a pathologist drew on the glass."""

import math
import os
from collections.abc import Iterator

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.regions import marks
from braffast.regions.appearance import (
    ABOVE_GLASS,
    FLAT_RANGE,
    USUAL_GLASS,
    glass_colour,
    refuse_unsuitable,
    sampling_step,
)
from braffast.regions.components import Components, bands, dilate
from braffast.regions.outlines.tracing import trace
from braffast.slides.resolution import ACCEPTED_MPP
from braffast.slides.slide import Slide, array_slide, open_slide

Mask = NDArray[np.bool_]

OVERVIEW_MPP = 25
OVERVIEW_PIXELS = 1_000_000
# Stain lets through this much more red and blue, together, than green. Smudges are grey.
LEAST_TINT = 8
# A ring must also have the shape of one, so fainter ink counts than in the tissue mask.
INK_STRICTNESS = 0.7
# A line along this share of the image's side is a border.
BORDER_SHARE = 0.95
# Lengths are in µm. Less ink than a square of this side is dust or pigment.
SMALLEST_DOT = 200
# Thinner lines are the coverslip's edge, or the dye on a surgical margin.
THINNEST_STROKE = 200
# Ink lies on the coverslip, out of focus: its edge is this soft, and the outline keeps clear.
SOFT_EDGE = 100
MARGIN = 150
# Half the width of the gaps that are bridged in turn, up to those of a dotted line.
GAP_RADII = (100, 250, 500, 1000, 1500)
# Ink must make this share of a ring's length, and the ring must enclose this square of tissue.
LEAST_INKED = 0.6
SMALLEST_RING = 500
# A curve has a hollow side if that is this share of its span squared: a quarter circle has 0.14.
LEAST_HOLLOW = 0.1
# A loop with less tissue than this share of the largest ring's is a letter or a slip of the pen.
LEAST_SHARE = 0.04
# Air spaces, then gaps between pieces of tissue, are closed up to twice these radii.
AIR_SPACE = 75
TISSUE_GAP = 1000


class NoRingError(BraffastError):
    """The slide was read, and has no pen ring with tissue in it."""


def pen_outline(
    slide: PathLike | np.ndarray | Slide, mpp: float | None = None, *, force_mpp: bool = False
) -> BaseGeometry:
    """Find the tissue inside a slide's pen rings.

    A ring may be of any ink, have gaps, or be closed by the edge of the tissue. Handwriting and
    other marks are ignored.

    Parameters
    ----------
    slide : path, open Slide, or uint8 RGB array
        An array may be an overview: about 25 µm per pixel is enough.
    mpp, force_mpp
        As for `open_slide`. An array needs `mpp`.

    Returns
    -------
    shapely Polygon or MultiPolygon
        In full-resolution pixels; for an array, in its own.

    Raises
    ------
    BraffastError
        If the slide has no ring with tissue in it.

    Examples
    --------
    >>> overview = np.full((400, 400, 3), (220, 150, 200), np.uint8)
    >>> radius = np.hypot(*np.mgrid[-200:200, -200:200])
    >>> overview[(radius > 100) & (radius < 120)] = (30, 60, 170)
    >>> outline = bf.pen_outline(overview, mpp=25)
    >>> round(outline.area * 0.025**2)  # mm²
    17
    """
    if isinstance(slide, Slide):
        return _outline(slide)
    if not isinstance(slide, str | os.PathLike):
        return _outline(array_slide(slide, mpp))
    with open_slide(slide, mpp, force_mpp=force_mpp) as opened:
        return _outline(opened)


def _outline(slide: Slide) -> BaseGeometry:
    refuse_unsuitable(slide)
    fitting = slide.mpp * math.sqrt(slide.height * slide.width / OVERVIEW_PIXELS)
    view = slide.overview(min(max(OVERVIEW_MPP, fitting, *slide.mpp_yx), ACCEPTED_MPP[1]))
    mpp = view.mpp
    ink, vivid, stained = _segment(view.read(0, 0, view.height, view.width), mpp)
    stained = dilate(stained & ~dilate(ink, round(SOFT_EDGE / mpp)), round(AIR_SPACE / mpp))
    tissue = _polygons(~dilate(~stained, round(AIR_SPACE / mpp)), mpp)
    rings = _rings(_strokes(ink, mpp), tissue, [])
    if vivid.any():
        # Blood is vivid too, so such colours count only where they make a ring of their own.
        rings = _rings(_strokes(ink | vivid, mpp), tissue, rings)

    insides = [_tissue_inside(ring.buffer(-MARGIN), tissue) for ring in rings]
    least = max(SMALLEST_RING**2, LEAST_SHARE * max(shapely.area(insides), default=0))
    parts = shapely.get_parts(shapely.union_all([part for part in insides if part.area >= least]))
    if not len(parts):
        found = "none of its marks encloses tissue" if ink.any() else "it shows no ink"
        raise NoRingError(
            f"{slide.name}: no pen ring was found: {found}. Give this slide an outline instead."
        )
    outline = shapely.union_all(parts[shapely.area(parts) > 0]).simplify(mpp / 2)
    return shapely.transform(outline, lambda xy: xy / mpp * view.scale[::-1])


def _segment(overview: NDArray[np.uint8], mpp: float) -> tuple[Mask, Mask, Mask]:
    """Where the overview has ink, where it has vivid colours, and where it is stained."""
    colours = np.empty((3, *overview.shape[:2]), np.uint8)
    rough = np.zeros(overview.shape[:2], bool)
    for channel, plane in enumerate(colours):  # a 3 × 3 mean
        padded = np.pad(overview[..., channel], 1, "edge").astype(np.int16)
        rows = padded[:-2] + padded[1:-1] + padded[2:]
        plane[:] = (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:] + 4) // 9
        rough |= np.abs(padded[1:-1, 1:-1] - plane) > FLAT_RANGE
    step = sampling_step(rough.size)
    sample, rough = colours[:, ::step, ::step].copy(), dilate(rough)[::step, ::step]
    glass = glass_colour(sample.reshape(3, -1), ~rough.ravel())
    stained = np.empty(colours.shape[1:], bool)
    for band in bands(stained.shape):
        red, green, blue = colours[:, band] * np.float32(USUAL_GLASS / glass).reshape(3, 1, 1)
        tinted = (red > green) & (red + blue > 2 * green + LEAST_TINT)
        stained[band] = tinted & (green < USUAL_GLASS - ABOVE_GLASS)
    sample = sample[:, stained[::step, ::step] & rough]
    marks.score_colours(colours, glass, marks.median_stain(marks.densities(sample, glass)))
    seeds, reach = math.ceil((SMALLEST_DOT / mpp) ** 2 / 2), math.ceil(SOFT_EDGE / mpp)
    ink = marks.find_ink(colours[0], seeds, reach, INK_STRICTNESS)
    ink &= (ink.mean(axis=0) < BORDER_SHARE) & (ink.mean(axis=1, keepdims=True) < BORDER_SHARE)
    return ink, marks.find_vivid(colours[1], seeds, reach), stained


def _polygons(mask: Mask, mpp: float) -> BaseGeometry:
    """A mask in µm, without its specks and pinholes."""
    mask = mask.copy()
    for value in (True, False):
        groups = Components(mask == value)
        groups.paint(mask, groups.sizes * mpp**2 < SMALLEST_DOT**2, not value)
    if not mask.any():
        return shapely.MultiPolygon()
    return shapely.transform(trace([mask]).simplify(1), lambda xy: xy * mpp)


def _strokes(ink: Mask, mpp: float) -> list[BaseGeometry]:
    parts = shapely.get_parts(_polygons(ink, mpp))
    return list(parts[2 * shapely.area(parts) > THINNEST_STROKE * shapely.length(parts)])


def _rings(
    strokes: list[BaseGeometry], tissue: BaseGeometry, known: list[BaseGeometry]
) -> list[BaseGeometry]:
    """The `known` rings, and what else the strokes enclose. The narrowest gaps go first."""
    rings = list(known)
    for radius in (*GAP_RADII, None):
        taken = shapely.union_all(rings)
        # The outside of a finished ring must not help to close another.
        strokes = [stroke for stroke in strokes if not _is_finished(stroke, taken)]
        if not strokes:
            break
        lines = shapely.MultiPolygon(strokes)
        for area in _enclosed(lines, radius) if radius else _cut_off(lines, tissue):
            if (area & taken).area < area.area / 4 and (area & tissue).area > SMALLEST_RING**2:
                rings.append(area)
    return rings


def _tissue_inside(ring: BaseGeometry, tissue: BaseGeometry) -> BaseGeometry:
    # Shrinking first drops the slivers that the edge of violet or pink ink leaves.
    core = (ring & tissue).buffer(-SOFT_EDGE / 2, quad_segs=2)
    return _filled(_close(core, TISSUE_GAP)).buffer(SOFT_EDGE, quad_segs=2) & ring


def _is_finished(stroke: BaseGeometry, rings: BaseGeometry) -> bool:
    hull = stroke.convex_hull
    return bool((hull & rings).area > max(hull.area - stroke.area, 0) / 3)


def _enclosed(strokes: BaseGeometry, radius: float) -> Iterator[BaseGeometry]:
    """The areas that close when gaps of twice `radius` are bridged, if ink mostly bounds them."""
    grown = strokes.buffer(radius, quad_segs=4)
    for hole in shapely.get_parts(_filled(grown) - grown):
        if not hole.is_empty:
            # Mitres reach back into the ring's corners.
            back = hole.simplify(radius / 10).buffer(radius, join_style="mitre", mitre_limit=2)
            area = _filled(_largest(back - strokes))
            if _inked_share(area, strokes, radius / 2) >= LEAST_INKED:
                yield area


def _cut_off(strokes: BaseGeometry, tissue: BaseGeometry) -> Iterator[BaseGeometry]:
    """What lies on the hollow side of each open curve: the tissue that it parts from the rest,
    or else, if it is most of a ring, what a straight line closes."""
    for curve in shapely.get_parts(_close(strokes, TISSUE_GAP / 2)):
        hollow = _largest(curve.convex_hull - curve)
        pieces = []
        if hollow.area > LEAST_HOLLOW * (2 * shapely.minimum_bounding_radius(curve)) ** 2:
            # Widened, the curve also parts tissue whose edge it does not quite reach.
            wide = curve.buffer(TISSUE_GAP / 2)
            mouth = hollow.boundary - curve.buffer(MARGIN)
            behind = wide.buffer(MARGIN) - curve.convex_hull - mouth.buffer(2 * TISSUE_GAP)
            pieces = [
                piece.buffer(TISSUE_GAP) - curve
                for piece in shapely.get_parts(tissue - wide)
                if piece.intersects(hollow) and not piece.intersects(behind)
            ]
        if pieces:
            yield _largest(_close(shapely.union_all([*pieces, hollow]), TISSUE_GAP) - curve)
        elif hollow.area > curve.area and _inked_share(hollow, curve, MARGIN) >= LEAST_INKED:
            yield hollow


def _inked_share(area: BaseGeometry, strokes: BaseGeometry, within: float) -> float:
    if area.is_empty:
        return 0
    points = shapely.line_interpolate_point(area.boundary, np.arange(200) / 200, normalized=True)
    shapely.prepare(strokes)
    return float(shapely.dwithin(strokes, points, within).mean())


def _close(shape: BaseGeometry, radius: float) -> BaseGeometry:
    return shape.buffer(radius, quad_segs=4).buffer(-radius, quad_segs=4) | shape


def _filled(shape: BaseGeometry) -> BaseGeometry:
    parts = shapely.get_parts(shape)
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(parts)))


def _largest(shape: BaseGeometry) -> BaseGeometry:
    return max(shapely.get_parts(shape), key=shapely.area, default=shape)
