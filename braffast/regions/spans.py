"""An outline as the places where each row of pixels enters and leaves it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from braffast.errors import BraffastError

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

Integers = NDArray[np.int64]

MAX_ROW_CROSSINGS = 20_000_000
CROSSINGS_AT_ONCE = 32_768


def expand_ranges(starts: Integers, lengths: Integers) -> Integers:
    """Join ``arange(start, start + length)`` for every range."""
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)


class Spans:
    """The pixels of a view whose centres lie inside a valid polygonal geometry.

    A centre exactly on the line is inside at a top or left edge, and outside at the others.
    """

    def __init__(
        self, geometry: "BaseGeometry", height: int, width: int, scale: tuple[float, float]
    ) -> None:
        self._stride = width + 1
        upper, lower = edges(geometry, scale)
        rises = upper[:, 1] > lower[:, 1]
        upper[rises], lower[rises] = lower[rises], upper[rises]
        first, last = (_next_centre(end[:, 1], height) for end in (upper, lower))
        counts = last - first
        ends = np.cumsum(counts)
        total = int(counts.sum())
        if total > MAX_ROW_CROSSINGS:
            raise BraffastError(
                f"the outline crosses rows of pixels more than {MAX_ROW_CROSSINGS:,} times, which "
                "is the limit. Simplify it."
            )
        # row * stride + column, sorted: even entries enter the outline and odd ones leave it.
        self._toggles = np.empty(total, np.int64)
        cuts = np.unique(np.searchsorted(ends, np.arange(0, total, CROSSINGS_AT_ONCE), "right"))
        for start, stop in zip(cuts, [*cuts[1:], len(ends)], strict=False):
            rows = expand_ranges(first[start:stop], counts[start:stop])
            edge = np.repeat(np.arange(start, stop), counts[start:stop])
            (x0, y0), (x1, y1) = upper[edge].T, lower[edge].T
            columns = _next_centre(x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0), width)
            end = ends[stop - 1]
            self._toggles[end - len(rows) : end] = rows * self._stride + columns
        self._toggles.sort()

    def coverage(self, side: int, rows: int, columns: int) -> Iterator[tuple[int, Integers]]:
        """For each row of square cells that the outline reaches, the pixels inside each cell."""
        for row in range(rows):
            x = self._rows(row * side, (row + 1) * side) % self._stride
            if not len(x):
                continue
            cell, offset = np.divmod(x, side)
            sign = np.tile([1, -1], len(x) // 2)
            # Entering counts the whole of this and every later cell, less what came before x.
            whole = side * np.cumsum(np.bincount(cell, sign, columns))
            yield row, (whole - np.bincount(cell, sign * offset, columns))[:columns].astype(int)

    def outside(self, top: int, left: int, rows: int, columns: int) -> tuple[Integers, ...]:
        """The row, first column and end column of each run outside, from a rectangle's corner."""
        row, x = np.divmod(self._rows(top, top + rows), self._stride)
        stride = columns + 1
        row_starts = np.arange(rows) * stride
        toggles = (row - top) * stride + np.clip(x - left, 0, columns)
        bounds = np.sort(np.concatenate([row_starts, toggles, row_starts + columns]))
        row, x = np.divmod(bounds.reshape(-1, 2)[bounds[::2] < bounds[1::2]], stride)
        return row[:, 0], x[:, 0], x[:, 1]

    def _rows(self, top: int, bottom: int) -> Integers:
        start, stop = self._toggles.searchsorted([top * self._stride, bottom * self._stride])
        return self._toggles[start:stop]


def edges(
    geometry: "BaseGeometry", scale: tuple[float, float] = (1, 1)
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Where each edge starts and stops, as x and y in the pixels of a view of this `scale`."""
    import shapely

    rings = shapely.get_rings(shapely.get_parts(geometry))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    points /= scale[::-1]
    start = np.flatnonzero(ring[:-1] == ring[1:])
    return points[start], points[start + 1]


def _next_centre(position: NDArray[np.float64], size: int) -> Integers:
    """The first pixel whose centre is at or past each position."""
    return np.clip(np.ceil(position - 0.5), 0, size).astype(np.int64)
