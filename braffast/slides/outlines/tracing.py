"""The exact boundary of a binary image that arrives in strips."""

from collections.abc import Iterable

import numpy as np
import shapely
from numpy.typing import NDArray

from braffast.slides.outlines.limits import MAX_RINGS, MAX_VERTICES, check_limit

Integers = NDArray[np.intp]


def trace(strips: Iterable[NDArray[np.bool_]]) -> shapely.MultiPolygon:
    """The union of the true pixels, each a unit square."""
    steps, top, stride, count = [], 0, 0, 0
    for strip in strips:
        stride = strip.shape[1] + 1
        steps.append(np.flatnonzero(np.diff(strip, prepend=False, append=False)) + top * stride)
        top += len(strip)
        count += len(steps[-1])
        check_limit(count, 2 * MAX_VERTICES, "mask edge pixels")
    # Where a row turns on or off, as row * stride + column.
    toggles = np.concatenate(steps)
    corners = _corners(toggles, stride)
    check_limit(len(corners), MAX_VERTICES, "vertices")
    y, x = np.divmod(corners, stride)
    points = np.column_stack([x, y]).astype(np.float64)
    # Along any row or column of the grid, the boundary joins the corners two by two.
    edges = np.concatenate([points, points[np.lexsort((y, x))]]).reshape(-1, 2, 2)
    faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(edges)))
    check_limit(len(faces), MAX_RINGS, "shapes and holes")
    x, y = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(np.intp).T
    inside = np.searchsorted(toggles, y * stride + x, side="right") % 2 == 1
    return shapely.MultiPolygon(list(faces[inside]))


def _corners(toggles: Integers, stride: int) -> Integers:
    """The grid points where the boundary turns, in order; twice where two pixels touch there."""
    on, off = toggles[::2], toggles[1::2]
    turns = [np.setxor1d(side, side + stride, assume_unique=True) for side in (on, off)]
    return np.sort(np.concatenate(turns))
