"""Cutting a region into the blocks that are decoded, and describing one of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from braffast.kernels import PATCH
from braffast.model.recipe import Recipe
from braffast.slides.overview import Grid
from braffast.slides.region import Region

# A narrower gap saves less decoding than a second read costs.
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


def cut_blocks(
    kept: np.ndarray, view: Grid, shape: tuple[int, int], recipe: Recipe, *, trim: bool = True
) -> Iterator[Block]:
    """Blocks of at most `shape` pixels in reading order, trimmed to the patches that are kept."""
    rows, columns = (max(1, side // PATCH) for side in shape)
    halo = PATCH if recipe.boundary == "continuous" else 0
    for band, top in enumerate(range(0, kept.shape[0], rows)):
        for left in range(0, kept.shape[1], columns):
            inside = kept[top : top + rows, left : left + columns]
            if not inside.any():
                continue
            for part in _occupied(inside) if trim else [Box(0, 0, *inside.shape)]:
                patches = Box(top + part.top, left + part.left, part.rows, part.columns)
                y, x = max(patches.top * PATCH - halo, 0), max(patches.left * PATCH - halo, 0)
                bottom = min((patches.top + patches.rows) * PATCH + halo, view.height)
                right = min((patches.left + patches.columns) * PATCH + halo, view.width)
                yield Block(band, patches, Box(y, x, bottom - y, right - x))


def _occupied(inside: np.ndarray) -> Iterator[Box]:
    used = np.flatnonzero(inside.any(0))
    for run in np.split(used, np.flatnonzero(np.diff(used) > _LEAST_GAP) + 1):
        left, right = int(run[0]), int(run[-1]) + 1
        rows = np.flatnonzero(inside[:, left:right].any(1))
        yield Box(int(rows[0]), left, int(rows[-1] - rows[0]) + 1, right - left)


class Patches(NamedTuple):
    """A block's pixels, blank outside an outline, and the kept patches among them."""

    pixels: np.ndarray
    within: np.ndarray  # (row, column) on the patch grid of `pixels`
    positions: np.ndarray  # the same on the slide's grid


def kept_patches(block: Block, pixels: np.ndarray, region: Region) -> Patches:
    top, left, rows, columns = block.patches
    region.blank(pixels, block.pixels.top, block.pixels.left)
    positions = np.argwhere(region.kept[top : top + rows, left : left + columns]) + np.array(
        [top, left]
    )
    return Patches(pixels, positions - np.array(block.pixels[:2]) // PATCH, positions)
