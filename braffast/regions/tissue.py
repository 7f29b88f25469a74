"""Sorting a slide's patches into tissue, glass, ink and folds, on its overview."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from braffast.regions import marks
from braffast.regions.appearance import FLAT, Appearance, sampling_step
from braffast.regions.components import Components, bands, dilate
from braffast.regions.overview import Grid

if TYPE_CHECKING:
    from braffast.slides.slide import Slide

# What a patch is taken for. FAINT is too pale for tissue, but not as even as bare glass.
GLASS, FAINT, TISSUE, INK, FOLD = range(5)
Kinds = NDArray[np.uint8]
Mask = NDArray[np.bool_]

# Specks of dust, and dots of pigment in tissue, in patches.
LARGEST_SPECK = 2
LARGEST_FRINGE = 64
# A single dark square of patches is a knot of nuclei, not a fold.
FOLD_SEEDS = 2
# A dark area that holds a square of more patches a side, 1.2 mm, is a lymph node or dense tumour.
WIDEST_FOLD = 18
# On an image of fewer patches than this, a speck may be all the tissue there is.
SMALL_FIELD = 256


class TissueMap(NamedTuple):
    kinds: Kinds
    glass: float  # the green of bare glass, in the slide's own pixels
    stain: marks.Stain


def map_tissue(slide: "Slide", view: Grid, inside: Mask | None = None) -> TissueMap:
    """The kind of every patch. Marks are judged against the tissue of `inside`, or else all.

    A greyscale or fluorescence slide is an error.
    """
    appearance = Appearance(slide, view)
    table = np.where(np.arange(256) < FLAT, FAINT, GLASS).astype(np.uint8)
    table[appearance.stained_codes()] = TISSUE
    kinds, textured = appearance.codes, appearance.codes < FLAT
    for band in bands(kinds.shape):
        kinds[band] = table.take(kinds[band])

    usual = textured & (kinds == TISSUE) & (True if inside is None else inside)
    step = sampling_step(int(np.count_nonzero(usual)))
    sample = appearance.colours[:, ::step, ::step][:, usual[::step, ::step]]
    stain = marks.median_stain(marks.densities(sample, appearance.glass))
    del usual
    marks.score_colours(appearance.colours, appearance.glass, stain)
    ink, vivid, dark = appearance.colours

    # A picture without glass that is filled with blue or green texture is of something, if not of
    # H&E. The model says so, with more to go on.
    foreign = textured & (ink >= marks.LIKELY)
    if not appearance.shows_glass and np.count_nonzero(foreign) > kinds.size / 2:
        kinds[foreign] = TISSUE
    else:
        del foreign, textured
        _find_marks(kinds, ink, vivid, dark)
    _drop_specks(kinds)
    return TissueMap(kinds, appearance.glass[1] / appearance.gains[1], stain)


def fill_holes(kinds: Kinds, largest: float, *, mucin: bool) -> None:
    """Fill the gaps of up to `largest` patches that border on more tissue than ink.

    With `mucin`, an enclosed gap of any size is filled unless most of it is bare.
    """
    if kinds.min() >= TISSUE:
        return
    gaps = Components(kinds < TISSUE)
    small = gaps.sizes <= largest
    candidates = (small | (mucin & ~gaps.at_edge)) & (gaps.sizes < kinds.size)
    faint = gaps.count(kinds == GLASS, candidates) < gaps.sizes / 2
    # A gap at the image's edge is a lumen that was cut, unless it is a stretch of bare glass.
    lumen = small & (~gaps.at_edge | (gaps.sizes <= min(kinds.size / 10, 4)))
    holes = candidates & (faint | lumen)
    if kinds.max() >= INK:
        holes &= _neighbour_votes(kinds, gaps, holes, {TISSUE: 1, INK: -1}, reach=1) > 0
    gaps.paint(kinds, holes, TISSUE)


def close_clefts(kinds: Kinds) -> None:
    """Fill clefts of up to two patches' width, unless they are bare: they hold septa and edges."""
    closed = ~dilate(~dilate(np.pad(kinds == TISSUE, 1)))[1:-1, 1:-1]  # the image's edge is no bank
    kinds[closed & (kinds == FAINT)] = TISSUE


def marks_on_tissue(kinds: Kinds) -> Mask:
    """The marks that have tissue at both ends of their row or column, or at the only end."""
    found = np.zeros(kinds.shape, bool)
    if kinds.max() < INK:
        return found
    for grid, out in (kinds, found), (kinds.T, found.T):
        for band in bands(grid.shape):
            # A column of no kind parts the rows, and stands for the image's edge.
            line = np.pad(grid[band].astype(np.int8), ((0, 0), (1, 1)), constant_values=-1)
            marked = line >= INK
            before, last = np.flatnonzero(np.diff(marked.ravel())).reshape(-1, 2).T
            ends = line.ravel()[[before, last + 1]]
            covered = (ends == TISSUE).any(axis=0) & (ends != GLASS).all(axis=0)
            marked[marked] = np.repeat(covered, last - before)
            out[band] |= marked[:, 1:-1]
    return found


def _find_marks(kinds: Kinds, ink: Kinds, vivid: Kinds, dark: Kinds) -> None:
    folded = marks.find_dark(dark, seeds=FOLD_SEEDS, reach=1)
    if np.count_nonzero(folded) > WIDEST_FOLD**2:
        groups, cores = Components(folded), ~dilate(~dilate(folded), WIDEST_FOLD // 2 + 1)
        groups.paint(folded, groups.count(cores) > 0, False)
    # More layers of tissue raise both scores alike; violet or pink ink is vivid above all.
    kinds[folded] = np.where(vivid[folded] // 5 > dark[folded] // 4, INK, FOLD)
    del folded
    if vivid.max() >= marks.SURE:
        # Blood and red pen have one colour, but blood lies in tissue and pen mostly on glass.
        bright = marks.find_vivid(vivid, seeds=1, reach=1)
        groups = Components(bright)
        votes = {TISSUE: 1, GLASS: -2, FAINT: -2}
        before, kinds[bright] = kinds[bright], INK
        on_glass = _neighbour_votes(kinds, groups, groups.sizes > 0, votes, reach=2) < 0
        kinds[bright] = before
        groups.paint(kinds, on_glass, INK)
    inked = marks.find_ink(ink, seeds=LARGEST_SPECK + 1, reach=2)
    # Three layers of a greyish stain pass for black ink, but are darker than they are grey.
    inked &= (kinds != FOLD) | (ink >= dark // 2)
    kinds[inked] = INK


def _drop_specks(kinds: Kinds) -> None:
    if kinds.size >= SMALL_FIELD:
        tissue = Components(kinds == TISSUE)
        # Where ink runs thin it can pass for stain, but not for a piece of tissue.
        small = tissue.sizes <= LARGEST_FRINGE
        fringe = _neighbour_votes(kinds, tissue, small, {INK: 2}, reach=1) >= tissue.sizes
        tissue.paint(kinds, fringe | (tissue.sizes <= LARGEST_SPECK), FAINT)


def _neighbour_votes(
    grid: Kinds, parts: Components, groups: NDArray[np.bool_], votes: dict[int, int], reach: int
) -> NDArray[np.float64]:
    """Total, for each of these groups, the votes of the patches beside, above and below its own."""
    rows, columns = grid.shape
    vote = np.array([votes.get(kind, 0) for kind in range(FOLD + 1)])
    totals = np.zeros(len(groups))
    for cells, group in parts.cells(groups):
        row, column = np.divmod(cells, columns)
        for step in (*range(-reach, 0), *range(1, reach + 1)):
            beside = vote[grid[np.clip(row + step, 0, rows - 1), column]]
            beside += vote[grid[row, np.clip(column + step, 0, columns - 1)]]
            totals += np.bincount(group, beside, len(totals))
    return totals
