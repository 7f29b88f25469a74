"""The exact boundary of a binary image that arrives in strips."""

from collections.abc import Iterable

import numpy as np
import shapely
from numpy.typing import NDArray

from braffast.regions.outlines.shapes import MAX_RINGS, MAX_VERTICES, check_limit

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
    order, line = _lines(corners, np.lexsort((y, x)))
    lines = shapely.linestrings(x[order], y[order], indices=line)
    faces = shapely.get_parts(shapely.polygonize(lines))
    x, y = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(np.intp).T
    inside = np.searchsorted(toggles, y * stride + x, side="right") % 2 == 1
    return shapely.MultiPolygon(list(faces[inside]))


def _corners(toggles: Integers, stride: int) -> Integers:
    """The grid points where the boundary turns, in order; twice where two pixels touch there."""
    on, off = toggles[::2], toggles[1::2]
    turns = [np.setxor1d(side, side + stride, assume_unique=True) for side in (on, off)]
    return np.sort(np.concatenate(turns))


def _lines(corners: Integers, by_column: Integers) -> tuple[list[int], list[int]]:
    """Walk the boundary, and give each corner passed and the number of its line.

    A line ends where two pixels touch diagonally, since polygons are built from lines that meet
    only at their ends.
    """
    # Along any row or column of the grid, the boundary joins the corners two by two.
    vertical = np.empty_like(by_column)
    vertical[by_column] = by_column.reshape(-1, 2)[:, ::-1].ravel()
    partners = (np.arange(len(corners)) ^ 1).data, vertical.data
    twice = np.diff(corners, append=-1) == 0
    touching = (twice | np.roll(twice, 1)).data
    seen = bytearray(len(corners))
    order: list[int] = []
    line: list[int] = []
    number = start = 0
    while (start := seen.find(0, start)) >= 0:
        corner, turn = start, 0
        while not seen[corner]:
            seen[corner] = 1
            order.append(corner)
            line.append(number)
            if touching[corner] and corner != start:
                number += 1
                order.append(corner)
                line.append(number)
            corner, turn = partners[turn][corner], 1 - turn
        order.append(start)
        line.append(number)
        number += 1
        check_limit(number, MAX_RINGS, "shapes and holes")
    return order, line
