"""A regular sample of a region, in squares that the file can decode cheaply."""

import math
from dataclasses import dataclass

import numpy as np

from braffast.features.blocks import Block, Box, count_by_square
from braffast.kernels import PATCH
from braffast.regions.causes import Cause
from braffast.slides.view import View

# The squares read by the end of each round. Fewer give too rough an idea of their own error.
_ROUNDS = (32, 64, 128, 256, 512)
# What a store keeps: enough that sampling adds little to the differences between patients.
STORED_SQUARES = 128
# Reading more than this share a square at a time costs nearly as much as reading all in blocks.
_LARGEST_SHARE = 1 / 3
# In windows. A square this wide nearly always holds a whole one, wherever it starts.
_LEAST_SIDE = 1.75
# Roberts' R2 sequence: the cells below any value of it form a regular pattern, and one that does
# not fall in step with rows of cores or sections, as a grid would.
_PLASTIC_NUMBER = 1.324717957244746
_DITHER = (_PLASTIC_NUMBER**-2, _PLASTIC_NUMBER**-1)


@dataclass(frozen=True)
class QuickSample:
    """Which part of a region was read.

    Attributes
    ----------
    share : float
        Of the region's patches.
    square : (y, x)
        A square's sides, in windows. They need not be whole numbers.
    """

    share: float
    square: tuple[float, float]

    def squares_of(self, windows: np.ndarray) -> np.ndarray:
        """Number the squares of these windows along a winding path, so that neighbours follow."""
        row, column = ((windows + 0.5) // self.square).astype(np.int64).T
        width = int(column.max(initial=0)) + 1
        band = row // math.ceil(self.share**-0.5)
        along = band * width + np.where(band % 2, width - 1 - column, column)
        return np.unique(along * (row.max(initial=0) + 1) + row, return_inverse=True)[1]

    def standard_error(self, squares: np.ndarray, values: np.ndarray, weights: np.ndarray) -> float:
        """Of a weighted mean of windows, as an estimate of the whole region's.

        The windows of one square resemble each other, and count as one draw. A regular sample
        already holds the region's broad pattern, so only differences between neighbours count.
        """
        if np.count_nonzero(np.bincount(squares, weights)) < 2:
            return math.inf
        residuals = np.bincount(squares, weights * (values - np.average(values, weights=weights)))
        variance = len(residuals) * np.mean(np.diff(residuals) ** 2) / 2
        return float(np.sqrt((1 - self.share) * variance) / weights.sum())


class Squares:
    """A region's squares, in an order whose every beginning is spread evenly over it.

    A square is a few whole tiles of the file, and stands for the windows that lie wholly in it.
    It cuts no group of `side` × `side` patches, which is `windows` windows wide.

    Attributes
    ----------
    rounds : list of int
        How many squares to have read after each round. Empty if a sample would save little.
    """

    def __init__(self, causes: np.ndarray, view: View, side: int, windows: int = 1) -> None:
        self._causes, window = causes, side * PATCH
        down, across = (unit * math.ceil(_LEAST_SIDE * window / unit) for unit in view.unit)
        self._square = windows * down / window, windows * across / window
        rows, columns = (
            _whole_windows(size / side, pixels / window) * side
            for size, pixels in zip(causes.shape, (down, across), strict=True)
        )
        inside, kept = (
            _totals(count_by_square(flags, side), rows // side, columns // side)
            for flags in (causes != Cause.OUTSIDE, causes == Cause.USED)
        )
        cells = np.argwhere(inside)
        order = np.argsort((cells * _DITHER).sum(1) % 1, kind="stable")
        row, column = cells[order].T
        self._rows, self._columns = rows[row], columns[column]
        np.minimum(self._rows, len(causes), out=self._rows)
        np.minimum(self._columns, causes.shape[1], out=self._columns)
        self._shares = inside[row, column].cumsum() / np.count_nonzero(causes != Cause.OUTSIDE)
        # The others hold only marks or glass: they are counted, but there is nothing to read.
        self._with_tissue = np.flatnonzero(kept[row, column])
        most = 0 if view.sequential else int(_LARGEST_SHARE * len(self._with_tissue))
        self.rounds = [count for count in _ROUNDS if count <= most]

    def sample(self, count: int) -> QuickSample:
        return QuickSample(float(self._shares[self._with_tissue[count - 1]]), self._square)

    def add(self, causes: np.ndarray, start: int, stop: int) -> list[Block]:
        """Copy these squares' causes into `causes`, and give their blocks in reading order."""
        first = self._with_tissue[start - 1] + 1 if start else 0
        part, blocks = slice(first, self._with_tissue[stop - 1] + 1), []
        for (top, bottom), (left, right) in sorted(
            zip(self._rows[part].tolist(), self._columns[part].tolist(), strict=True)
        ):
            causes[top:bottom, left:right] = found = self._causes[top:bottom, left:right]
            if (found == Cause.USED).any():
                patches = Box(top, left, bottom - top, right - left)
                blocks.append(Block(top, patches, Box(*(PATCH * each for each in patches))))
        return blocks


def _whole_windows(windows: float, square: float) -> np.ndarray:
    """Along one side: the first window in each square, and the one after its last."""
    edges = np.round(np.arange(math.ceil(windows / square) + 1) * square, 6)
    spans = np.stack([np.ceil(edges[:-1]), np.minimum(edges[1:] // 1, math.ceil(windows))], axis=1)
    return spans[spans[:, 0] < spans[:, 1]].astype(int)


def _totals(counts: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Sums over the rectangles that each span of rows makes with each span of columns."""
    for spans in rows, columns:
        running = np.zeros((len(counts) + 1, counts.shape[1]), np.int32)
        np.cumsum(counts, axis=0, dtype=np.int32, out=running[1:])
        counts = (running[spans[:, 1]] - running[spans[:, 0]]).T
    return counts
