"""From drawn lines to one valid area."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from braffast.errors import BraffastError
from braffast.regions.outlines.shapes import (
    MAX_COORDINATE,
    MAX_CROSSINGS,
    MAX_RINGS,
    MAX_VERTICES,
    Ring,
    Shape,
    check_limit,
)

# An island may be drawn a little over the edge of the tumour that it lies in.
LEAST_SHARE_OF_ISLAND = 0.8
# Lines are compared in stretches of this many segments, which keeps the index small.
STRETCH = 8
SPARE_OVERLAPS = 50_000
OVERLAPS_PER_STRETCH = 8
SPARE_CONTACTS = 200_000
CONTACTS_PER_VERTEX = 8
PAIRS_AT_ONCE = 256


def closed_shapes(shapes: Iterable[Shape]) -> list[Shape]:
    """Collect the shapes that can enclose an area, within the limits."""
    closed, rings, vertices = [], 0, 0
    for shape in shapes:
        rings += len(shape.rings)
        vertices += sum(map(len, shape.rings))
        check_limit(rings, MAX_RINGS, "shapes and holes")
        check_limit(vertices, MAX_VERTICES, "vertices")
        if not all((np.abs(ring) <= MAX_COORDINATE).all() for ring in shape.rings):
            raise BraffastError(
                f"a coordinate is not a finite number within {MAX_COORDINATE:,.0f} pixels. "
                "Save the annotations again."
            )
        if shape.rings and len(shape.rings[0]) >= 3:
            closed.append(shape)
    return closed


def merge_shapes(shapes: list[Shape], cut: list[Shape], others: list[Shape]) -> BaseGeometry:
    """Unite the layers, each less its negative shapes, and take `cut` out of the whole.

    Those of `others` that are islands in it are taken out too.
    """
    check_tangles([ring for shape in shapes + cut + others for ring in shape.rings])
    layers: dict[int, tuple[list[BaseGeometry], list[BaseGeometry]]] = defaultdict(lambda: ([], []))
    for shape in shapes:
        layers[shape.layer][shape.negative].append(_area(shape))
    whole = _subtract([_subtract(inside, outside) for inside, outside in layers.values()], [])
    if others:
        drawn = [area for inside, _ in layers.values() for area in inside]
        whole = _without_islands(whole, np.array(drawn), np.array([*map(_area, others)]))
    return _subtract([whole], [_area(shape) for shape in cut])


def _without_islands(whole: BaseGeometry, drawn: NDArray, others: NDArray) -> BaseGeometry:
    """Cut out what lies in a larger drawn shape: not a neighbour, nor what surrounds the tumour."""
    other, host = shapely.STRtree(drawn).query(others, predicate="intersects")
    smaller = others[np.unique(other[shapely.area(others)[other] < shapely.area(drawn)[host]])]
    shapely.prepare(whole)
    islands = [
        area
        for area in smaller
        if whole.covers(area) or whole.intersection(area).area >= LEAST_SHARE_OF_ISLAND * area.area
    ]
    if not islands:
        return whole
    # Tumour that is drawn inside an island is tumour again.
    _, within = shapely.STRtree(drawn).query(islands, predicate="contains")
    return _subtract([whole], [_subtract(islands, list(drawn[np.unique(within)]))])


def polygons_of(geometry: BaseGeometry) -> list[shapely.Polygon]:
    """The polygons in any geometry, without its points and lines."""
    if isinstance(geometry, shapely.Polygon):
        return [] if geometry.is_empty else [geometry]
    return [polygon for part in getattr(geometry, "geoms", ()) for polygon in polygons_of(part)]


def mended(area: BaseGeometry) -> BaseGeometry:
    """All that the lines wind around: by the even-odd rule, going round twice encloses nothing."""
    # Where a line retraces itself, one pass can leave parts that still share an edge.
    for _ in range(4):
        if area.is_valid:
            return area
        area = shapely.make_valid(area, method="structure", keep_collapsed=False)
    raise BraffastError("the outline's lines do not make an area. Draw it again.")


def _area(shape: Shape) -> BaseGeometry:
    outer, *holes = (ring for ring in shape.rings if len(ring) >= 3)
    polygon = shapely.Polygon(outer, holes)
    if polygon.is_valid:
        return polygon
    enclosed = [mended(shapely.Polygon(ring)) for ring in (outer, *holes)]
    return _subtract(enclosed[:1], enclosed[1:])


def _subtract(inside: list[BaseGeometry], outside: list[BaseGeometry]) -> BaseGeometry:
    area = inside[0] if len(inside) == 1 else shapely.union_all(inside)
    return area.difference(shapely.union_all(outside)) if outside else area


def check_tangles(rings: list[Ring]) -> None:
    """Refuse lines that cross, or run over one another, far more often than drawn ones do.

    On such scribbles polygon algebra takes time and memory without bound.
    """
    stretches = np.concatenate([_stretches(ring) for ring in rings])
    pairs = meeting_boxes(stretches.min(axis=1), stretches.max(axis=1))
    crossings = contacts = 0.0
    most_contacts = SPARE_CONTACTS + CONTACTS_PER_VERTEX * sum(map(len, rings))
    for start in range(0, len(pairs), PAIRS_AT_ONCE):
        first, second = pairs[start : start + PAIRS_AT_ONCE].T
        a, b = stretches[first], stretches[second]
        # Negative where two segments cross, zero where they touch or lie in one line.
        apart = np.maximum(_sides(a, b), _sides(b, a).transpose(0, 2, 1))
        weight = np.where(first == second, 0.5, 1)
        crossings += (apart < 0).sum(axis=(1, 2)) @ weight
        pair, i, j = np.nonzero(apart == 0)
        contacts += weight[pair] @ _meet(a[pair, i], a[pair, i + 1], b[pair, j], b[pair, j + 1])
        check_limit(contacts, most_contacts, "places where its lines touch or retrace one another")
        check_limit(crossings, MAX_CROSSINGS, "places where its lines cross")


def _stretches(ring: Ring) -> NDArray[np.float64]:
    """Shape (n, STRETCH + 1, 2); the last stretch is padded with the closing vertex."""
    index = np.arange(0, len(ring), STRETCH)[:, None] + np.arange(STRETCH + 1)
    return ring[np.where(index < len(ring), index, 0)]


def meeting_boxes(low: Ring, high: Ring) -> NDArray[np.intp]:
    """The pairs (i, j), i <= j, of boxes that meet, given their opposite corners."""
    boxes = shapely.linestrings(np.stack([low, high], axis=1))
    tree = shapely.STRtree(boxes)
    limit = SPARE_OVERLAPS + OVERLAPS_PER_STRETCH * len(boxes)
    step = max(1, 2_000_000 // len(boxes))  # bounds one query's answer
    pairs, count = [], 0
    for start in range(0, len(boxes), step):
        found = tree.query(boxes[start : start + step]).T + np.array([start, 0])
        pairs.append(found[found[:, 0] <= found[:, 1]])
        count += len(pairs[-1])
        check_limit(count, limit, "places where its lines cross or run over one another")
    return np.concatenate(pairs)


def _meet(a0: Ring, a1: Ring, b0: Ring, b1: Ring) -> NDArray[np.bool_]:
    """Whether the bounding boxes of two segments, neither of them a point, meet."""
    low = np.maximum(np.minimum(a0, a1), np.minimum(b0, b1))
    high = np.minimum(np.maximum(a0, a1), np.maximum(b0, b1))
    return (low <= high).all(axis=1) & (a0 != a1).any(axis=1) & (b0 != b1).any(axis=1)


def _sides(a: NDArray[np.float64], b: NDArray[np.float64]) -> NDArray[np.float64]:
    """[pair, i, j]: negative if segment j of b has its ends on both sides of segment i of a."""
    x, y = a[:, :, None, 0], a[:, :, None, 1]
    side = np.diff(x, axis=1) * (b[:, None, :, 1] - y[:, :-1])
    side -= np.diff(y, axis=1) * (b[:, None, :, 0] - x[:, :-1])
    return side[:, :, :-1] * side[:, :, 1:]
