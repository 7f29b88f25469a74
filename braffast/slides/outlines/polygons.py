"""From drawn lines to one valid area."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from braffast.errors import BraffastError
from braffast.slides.outlines.limits import MAX_COORDINATE, MAX_RINGS, MAX_VERTICES, check_limit
from braffast.slides.outlines.shapes import Shape
from braffast.slides.outlines.tangles import check_tangles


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


def merge_shapes(shapes: list[Shape], cut: list[Shape]) -> BaseGeometry:
    """Unite the layers, each less its negative shapes, and take `cut` out of the whole."""
    check_tangles([ring for shape in shapes + cut for ring in shape.rings])
    layers: dict[int, tuple[list[BaseGeometry], list[BaseGeometry]]] = defaultdict(lambda: ([], []))
    for shape in shapes:
        layers[shape.layer][shape.negative].append(_area(shape))
    areas = [_subtract(inside, outside) for inside, outside in layers.values()]
    return _subtract(areas, [_area(shape) for shape in cut])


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
