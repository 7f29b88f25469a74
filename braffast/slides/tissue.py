"""The tissue of a slide that has no outline."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from braffast.errors import BraffastError
from braffast.kernels import PATCH
from braffast.slides.appearance import (
    BLACK,
    FLAT,
    FLAT_INK,
    INK,
    NEEDS_COLOUR,
    RED,
    Survey,
    refuse_unsuitable,
)
from braffast.slides.components import Components, bands
from braffast.slides.overview import Grid, patch_samples, patch_shape
from braffast.slides.region import Region

if TYPE_CHECKING:
    from braffast.slides.slide import Slide

# What a patch is taken for. FAINT is too pale for tissue, but not as even as bare glass.
GLASS, FAINT, TISSUE, BLOOD_OR_PEN, MARK = range(5)
Kinds = NDArray[np.uint8]

LARGEST_HOLE_UM2 = 250_000
# Specks of dust, and dots of pigment in tissue, in patches.
LARGEST_SPECK = 2
LARGEST_FRINGE = 64
# On an image of fewer patches than this, a speck may be all the tissue there is.
SMALL_FIELD = 256


def tissue_region(slide: "Slide", view: Grid) -> Region:
    """The patches that are mostly tissue, with small holes filled.

    Glass, pen marks and dark borders stay out. An image without tissue is an error, and so is a
    greyscale or fluorescence slide.
    """
    refuse_unsuitable(slide)
    grid = np.empty(patch_shape(slide, view), np.uint8)
    survey = Survey()
    for place, samples in patch_samples(slide, view):
        grid[place] = survey.add(samples)
    if fault := survey.fault():
        raise BraffastError(f"{slide.name}: no stained tissue was found: {fault}. {NEEDS_COLOUR}")
    _replace(grid, _kinds(survey.stained_looks()))
    _settle_red(grid)
    _drop_specks(grid)
    _fill_holes(grid, LARGEST_HOLE_UM2 / (PATCH * view.mpp) ** 2)
    _replace(grid, _only(TISSUE).view(np.uint8))
    if not grid.any():
        raise BraffastError(
            f"{slide.name}: no tissue was found: the image shows only blank glass or marks. "
            "Check the scan, or give an outline."
        )
    return Region(grid.view(np.bool_))


def _kinds(stained: NDArray[np.bool_]) -> Kinds:
    kinds = np.full(256, GLASS, np.uint8)
    kinds[:FLAT] = FAINT
    kinds[RED] = BLOOD_OR_PEN
    kinds[[INK, FLAT_INK, BLACK]] = MARK
    kinds[stained] = TISSUE
    return kinds


def _settle_red(grid: Kinds) -> None:
    """Blood and red pen have one colour, but blood lies in tissue and pen mostly on glass."""
    red = Components(grid, _only(BLOOD_OR_PEN))
    # Two patches away as well, since the soft edge of a red line is pink.
    votes = _neighbour_votes(grid, red, red.sizes > 0, {TISSUE: 1, GLASS: -2, FAINT: -2}, reach=2)
    red.paint(grid, votes >= 0, TISSUE)
    red.paint(grid, votes < 0, MARK)


def _drop_specks(grid: Kinds) -> None:
    marks = Components(grid, _only(MARK))
    marks.paint(grid, marks.sizes <= LARGEST_SPECK, FAINT)
    if grid.size >= SMALL_FIELD:
        tissue = Components(grid, _only(TISSUE))
        # Where ink runs thin it can pass for stain, but not for a piece of tissue.
        small = tissue.sizes <= LARGEST_FRINGE
        fringe = _neighbour_votes(grid, tissue, small, {MARK: 2}, reach=1) >= tissue.sizes
        tissue.paint(grid, fringe | (tissue.sizes <= LARGEST_SPECK), FAINT)


def _fill_holes(grid: Kinds, largest: float) -> None:
    """Fill the small gaps in tissue that hold no mark."""
    gaps = Components(grid, ~_only(TISSUE))
    small = (gaps.sizes <= largest) & (gaps.sizes < grid.size)
    marked, bare = np.zeros((2, len(small)))
    for cells, group in gaps.cells(small):
        marked += np.bincount(group, grid.take(cells) == MARK, len(small))
        bare += np.bincount(group, grid.take(cells) == GLASS, len(small))
    # A gap at the image's edge is a lumen that was cut, unless it is a stretch of bare glass.
    cut_lumen = (bare < gaps.sizes / 2) | (gaps.sizes <= min(grid.size / 10, 4))
    gaps.paint(grid, small & (marked == 0) & (~gaps.at_edge | cut_lumen), TISSUE)


def _neighbour_votes(
    grid: Kinds, parts: Components, groups: NDArray[np.bool_], votes: dict[int, int], reach: int
) -> NDArray[np.float64]:
    """Total, for each of these groups, the votes of the patches beside, above and below its own."""
    rows, columns = grid.shape
    vote = np.array([votes.get(kind, 0) for kind in range(MARK + 1)])
    totals = np.zeros(len(groups))
    for cells, group in parts.cells(groups):
        row, column = np.divmod(cells, columns)
        for step in (*range(-reach, 0), *range(1, reach + 1)):
            beside = vote[grid[np.clip(row + step, 0, rows - 1), column]]
            beside += vote[grid[row, np.clip(column + step, 0, columns - 1)]]
            totals += np.bincount(group, beside, len(totals))
    return totals


def _only(kind: int) -> NDArray[np.bool_]:
    return np.arange(256) == kind


def _replace(grid: NDArray[np.uint8], table: NDArray[np.uint8]) -> None:
    for band in bands(grid.shape):
        grid[band] = table.take(grid[band])
