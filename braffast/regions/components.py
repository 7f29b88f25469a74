"""Connected components of a mask, held as runs so that no array of labels is needed."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from braffast.regions.spans import Integers, expand_ranges

CELLS_AT_ONCE = 65_536


def bands(shape: tuple[int, ...]) -> Iterator[slice]:
    """Slices of rows, small enough that temporary arrays do not count."""
    step = max(1, CELLS_AT_ONCE // shape[1])
    return (slice(top, top + step) for top in range(0, shape[0], step))


def dilate(mask: NDArray[np.bool_], steps: int = 1) -> NDArray[np.bool_]:
    """The mask with the eight neighbours of each of its cells, so many times over."""
    for _ in range(2 * steps):
        wider = mask.copy("K")
        wider[1:] |= mask[:-1]
        wider[:-1] |= mask[1:]
        mask = wider.T
    return mask


class Components:
    """The groups of a mask's cells that are joined through their sides."""

    def __init__(self, mask: NDArray[np.bool_]) -> None:
        rows, columns = mask.shape
        stride = columns + 1
        toggles = np.concatenate(
            [
                np.flatnonzero(np.diff(mask[band], prepend=False, append=False))
                + band.start * stride
                for band in bands(mask.shape)
            ]
        )
        starts, stops = toggles[::2], toggles[1::2]
        row, column = np.divmod(starts, stride)
        self._starts, self._lengths = row * columns + column, stops - starts
        self._group = _join_runs(starts, stops, stride)
        self.sizes = np.bincount(self._group, self._lengths)
        edge = (row == 0) | (row == rows - 1) | (column == 0) | (column + self._lengths == columns)
        self.at_edge = np.bincount(self._group, edge) > 0

    def cells(self, groups: NDArray[np.bool_]) -> Iterator[tuple[Integers, Integers]]:
        """The flat indices of the cells in these groups, and each one's group, a few at a time."""
        runs = np.flatnonzero(groups[self._group])
        ends = np.cumsum(self._lengths[runs]) // CELLS_AT_ONCE
        for some in np.split(runs, np.flatnonzero(np.diff(ends)) + 1):
            lengths = self._lengths[some]
            yield expand_ranges(self._starts[some], lengths), np.repeat(self._group[some], lengths)

    def count(
        self, mask: NDArray[np.bool_], groups: NDArray[np.bool_] | None = None
    ) -> NDArray[np.float64]:
        """How many cells of each group (or only of these groups) another mask holds."""
        counts = np.zeros(len(self.sizes))
        for cells, group in self.cells(self.sizes > 0 if groups is None else groups):
            counts += np.bincount(group, mask.take(cells), len(counts))
        return counts

    def paint(self, grid: np.ndarray, groups: NDArray[np.bool_], value: int) -> None:
        """Set every cell of these groups."""
        for cells, _ in self.cells(groups):
            grid.put(cells, value)


def _join_runs(starts: Integers, stops: Integers, stride: int) -> Integers:
    """Number the runs so that those which touch, from row to row, share a number."""
    first = stops.searchsorted(starts + stride, "right")
    counts = starts.searchsorted(stops + stride, "left") - first
    upper, lower = np.repeat(np.arange(len(starts)), counts), expand_ranges(first, counts)
    root = np.arange(len(starts))
    while len(upper):
        np.minimum.at(root, np.maximum(upper, lower), np.minimum(upper, lower))
        while not np.array_equal(jumped := root[root], root):
            root = jumped
        upper, lower = root[upper], root[lower]
        apart = upper != lower
        upper, lower = upper[apart], lower[apart]
    return (np.cumsum(root == np.arange(len(root))) - 1)[root]
