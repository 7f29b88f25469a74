"""Cutting a region into the blocks that are decoded, and counting patches by window."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from braffast.kernels import PATCH
from braffast.regions.overview import Grid

# In patches. A narrower gap saves less decoding than a second read costs.
_LEAST_GAP = 16


class Box(NamedTuple):
    top: int
    left: int
    rows: int
    columns: int


@dataclass(frozen=True)
class Block:
    """Patches that are read together. Blocks of one `band` share their rows."""

    band: int
    patches: Box
    pixels: Box


class Patches(NamedTuple):
    """A block's pixels, blank outside an outline, and the kept patches among them."""

    pixels: np.ndarray
    within: np.ndarray  # (row, column) on the patch grid of `pixels`, in reading order
    positions: np.ndarray  # the same on the slide's grid

    def where(self, chosen: np.ndarray) -> "Patches":
        return Patches(self.pixels, self.within[chosen], self.positions[chosen])


def cut_blocks(
    kept: np.ndarray, view: Grid, shape: tuple[int, int], step: int, halo: int, *, trim: bool = True
) -> Iterator[Block]:
    """Blocks of about `shape` pixels in reading order, trimmed to the patches that are kept.

    No block cuts a square of `step` × `step` patches, and each has `halo` pixels around it.
    """
    occupied = count_by_square(kept, step) > 0
    rows, columns = (max(1, side // PATCH // step) for side in shape)
    for band, top in enumerate(range(0, occupied.shape[0], rows)):
        for left in range(0, occupied.shape[1], columns):
            inside = occupied[top : top + rows, left : left + columns]
            if not inside.any():
                continue
            for part in _trimmed(inside, step) if trim else [Box(0, 0, *inside.shape)]:
                row, column = (top + part.top) * step, (left + part.left) * step
                end_row = min(row + part.rows * step, kept.shape[0])
                end_column = min(column + part.columns * step, kept.shape[1])
                y, x = max(row * PATCH - halo, 0), max(column * PATCH - halo, 0)
                bottom = min(end_row * PATCH + halo, view.height)
                right = min(end_column * PATCH + halo, view.width)
                patches = Box(row, column, end_row - row, end_column - column)
                yield Block(band, patches, Box(y, x, bottom - y, right - x))


def _trimmed(inside: np.ndarray, step: int) -> Iterator[Box]:
    used = np.flatnonzero(inside.any(0))
    for run in np.split(used, np.flatnonzero(np.diff(used) * step > _LEAST_GAP) + 1):
        left, right = int(run[0]), int(run[-1]) + 1
        rows = np.flatnonzero(inside[:, left:right].any(1))
        yield Box(int(rows[0]), left, int(rows[-1] - rows[0]) + 1, right - left)


def count_by_square(flags: np.ndarray, side: int) -> np.ndarray:
    """Count the true cells in each square of a grid. Squares at the far edges may be cut.

    Examples
    --------
    >>> count_by_square(np.ones((3, 4), bool), 2).tolist()
    [[4, 4], [2, 2]]
    """
    counts = flags.view(np.uint8)
    for _ in range(2 * (side > 1)):
        total = counts[::side].astype(np.min_scalar_type(side * side))
        for offset in range(1, side):
            part = counts[offset::side]
            total[: len(part)] += part
        counts = total.T
    return counts
