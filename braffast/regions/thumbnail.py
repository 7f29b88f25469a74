"""A slide's thumbnail, and what it tells: whether two files show one section, and if it is H&E."""

import hashlib
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from braffast.regions.appearance import FLAT_RANGE, USUAL_GLASS, glass_colour, sampling_step
from braffast.slides.resolution import ACCEPTED_MPP

if TYPE_CHECKING:
    from braffast.slides.slide import Slide
    from braffast.slides.view import View

Floats = NDArray[np.float32]

THUMBNAIL_SIDE = 768
# A level this much too coarse makes a smaller picture, which beats decoding a far larger level.
_COARSER = 1.34
_BLOCK_PIXELS = 2**18
# So few rows at a time stay in the processor's cache, which is several times as fast.
_BAND_ROWS = 32
# The tissue is cut into this many cells a side, over its centroid ± SPAN standard deviations.
# A filled rectangle spans ± √3.
CELLS, SPAN = 48, 1.75
# Rows and columns with under this share of the most tissue count for less, down to the narrowest
# width, so that scattered fragments get enough cells.
FULL_WIDTH_SHARE, NARROWEST = 0.25, 0.2
# A pattern could match by chance with fewer cells (of the 276 in an eighth of the grid), fainter
# detail (in grey levels), or fewer waves, as a repeated image has.
LEAST_CELLS, LEAST_DETAIL, LEAST_WAVES = 45, 0.25, 80
# Tissue is grainy, and pen and labels are not: over this share of its pixels are lighter or darker
# than all their neighbours, by so many grey levels.
LEAST_GRAIN, GRAIN_LEVELS = 0.01, 2
# Print, which compression makes grainy, is darker than this and no bluer than this.
PRINT_GREY, PRINT_BLUE_OVER_GREEN = 80, 25
# A pixel's weight as tissue rises from 0 to 1 between these differences of its channels.
CHROMA_RAMP = (8, 20)
# A smaller flat share is a lumen or compression's work, and says nothing steady of the glass.
LEAST_GLASS = 0.25
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# In grey levels: tissue is darker than PALEST and UNDER_GLASS below the glass; BLACK is padding.
PALEST, UNDER_GLASS, BLACK = 220, 15, 20
# A signature is two hashes of 256 bits. One follows the tissue, and survives other margins; one
# follows the image's frame, and survives other colours. A hash of 0 is none.
HASH_WORDS, SIGNATURE_WORDS = 4, 8
NO_HASH = (0,) * HASH_WORDS
# Unrelated slides differ in 128 ± 9 of the 256 bits, and the nearest of 8 million pairs in 75.
MOST_DIFFERING_BITS = 48
# Two signatures are compared only if they agree in one of this many random sets of bits.
HASH_TABLES, HASH_BITS = 128, 14
# Eosin absorbs green. In H&E, well over EOSIN_SHARE of the stained pixels have a green density
# that leads red and blue by these parts of the whole; hardly any mix of haematoxylin and DAB has.
EOSIN_SHARE, LEAD_OVER_RED, LEAD_OVER_BLUE = 0.15, 0.1, 0.25
# The hue of a paler pixel is mostly noise.
LEAST_DENSITY = 0.25


@dataclass(frozen=True)
class Look:
    """A slide's signature, for `matching_pairs`, and whether its stain is not H&E."""

    signature: tuple[int, ...] = NO_HASH * 2
    other_stain: bool = False


def look_at(slide: "Slide") -> Look:
    """Read a thumbnail of the slide, and say what it shows."""
    if slide.unsuitable:
        return Look(other_stain=True)
    pixels = thumbnail(slide, THUMBNAIL_SIDE, slide.bounds)
    glass = _glass(pixels)
    grey = np.empty(pixels.shape[:2], np.float32)
    row_mass = np.empty(len(grey), np.float32)
    column_mass = np.zeros(pixels.shape[1], np.float32)
    # Compression keeps brightness far better than colour, so that is what places the grid.
    palest = min(PALEST, float(LUMA @ glass) - UNDER_GLASS)
    bands = [slice(top, top + _BAND_ROWS) for top in range(0, len(grey), _BAND_ROWS)]
    for band in bands:
        grey[band] = np.tensordot(LUMA, _planes(pixels[band]), 1)
        mass = np.clip(np.minimum(palest - grey[band], 4 * (grey[band] - BLACK)), 0, None)
        row_mass[band] = mass.sum(axis=1)
        column_mass += mass.sum(axis=0)

    by_frame = _Cells(np.ones_like(row_mass), np.ones_like(column_mass))
    by_tissue = _Cells(row_mass, column_mass) if row_mass.any() else None
    padded, stained = np.pad(grey, 1, "edge"), []
    for band in bands:
        planes = _planes(pixels[band])
        planes *= (255 / glass).astype(np.float32)[:, None, None]
        np.minimum(planes, 255, out=planes)
        weights, grain = _tissue(planes, padded[band.start : band.stop + 2])
        maps = np.stack([weights, weights * grey[band], grain])
        for cells in filter(None, (by_tissue, by_frame)):
            cells.add(band, maps)
        # Beside a grain there is tissue and no pen; the grain itself is mostly a nucleus or a gap.
        beside = (np.roll(grain, 2, axis=1) > 0) & (weights > 0)
        stained.append(planes.reshape(3, -1).take(np.flatnonzero(beside), axis=1))
    signature = (_hash(by_tissue) if by_tissue else NO_HASH) + _hash(by_frame)
    return Look(signature, _is_other_stain(np.hstack(stained)))


def _planes(pixels: NDArray[np.uint8]) -> Floats:
    return np.moveaxis(pixels, 2, 0).astype(np.float32, order="C")


def _glass(pixels: NDArray[np.uint8]) -> np.ndarray:
    step = sampling_step(len(pixels) * pixels.shape[1])
    sample, beside = pixels[::step, :-1:step], pixels[::step, 1::step]
    flat = (np.abs(sample.astype(np.int16) - beside) <= FLAT_RANGE).all(axis=2)
    if flat.mean() > LEAST_GLASS:
        return glass_colour(sample.reshape(-1, 3).T, flat.ravel())
    return np.full(3, float(USUAL_GLASS))


def _tissue(planes: Floats, padded_grey: Floats) -> tuple[Floats, Floats]:
    """Return each pixel's weight as tissue, and that weight at each grain, with -1 on print."""
    red, green, blue = planes
    chroma = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    low, high = CHROMA_RAMP
    weights = np.clip((chroma - low) / (high - low), 0, 1)
    grain = weights * _grains(padded_grey)
    is_dark = padded_grey[1:-1, 1:-1] < PRINT_GREY
    grain[is_dark & (np.abs(blue - green) < PRINT_BLUE_OVER_GREEN)] = -1
    return weights, grain


def thumbnail(
    slide: "Slide", side: int, bounds: tuple[int, int, int, int] | None = None
) -> NDArray[np.uint8]:
    """The slide, or its `bounds`, with square pixels and a longer side of at most about `side`."""
    left, top, width, height = bounds or (0, 0, slide.width, slide.height)
    view = view_for(slide, height, width, side)
    row, column, shape = 0, 0, (view.height, view.width)
    if bounds:
        down, across = view.scale
        row, column = int(top / down), int(left / across)
        shape = (
            min(round(height / down), view.height - row),
            min(round(width / across), view.width - column),
        )
    pixels = np.empty((*shape, 3), np.uint8)
    rows, columns = view.cheapest_block(_BLOCK_PIXELS, step=8)
    for y in range(0, shape[0], rows):
        for x in range(0, shape[1], columns):
            block = pixels[y : y + rows, x : x + columns]
            block[:] = view.read(row + y, column + x, *block.shape[:2])
    return pixels


def view_for(slide: "Slide", height: int, width: int, side: int) -> "View":
    """The view in which so many full-resolution pixels are at most about `side` long."""
    mpp_y, mpp_x = slide.mpp_yx
    wanted = max(height * mpp_y / side, width * mpp_x / side, mpp_y, mpp_x)
    levels = (max(np.multiply(level.downsample, slide.mpp_yx)) for level in slide.levels)
    near = (mpp for mpp in levels if wanted <= mpp <= _COARSER * wanted)
    return slide.view(min(float(next(near, wanted)), ACCEPTED_MPP[1]), exact=True)


def _grains(padded: Floats) -> NDArray[np.bool_]:
    """Find the local extrema inside a border of one pixel. An edge or a stroke has none."""
    grey = padded[1:-1, 1:-1]

    def of_neighbours(extreme: np.ufunc) -> Floats:
        sides = extreme(padded[:, :-2], padded[:, 2:])
        threes = extreme(sides, padded[:, 1:-1])
        return extreme(extreme(threes[:-2], threes[2:]), sides[1:-1])

    lightest, darkest = of_neighbours(np.maximum), of_neighbours(np.minimum)
    return (grey > lightest + GRAIN_LEVELS) | (grey < darkest - GRAIN_LEVELS)


class _Cells:
    """Means over a grid that follows the mass in `rows` and `columns`, taken band by band."""

    def __init__(self, rows: Floats, columns: Floats) -> None:
        self._down, self._across = _cell_shares(rows), _cell_shares(columns)
        self._by_column = np.zeros((3, CELLS, len(columns)), np.float32)

    def add(self, band: slice, maps: Floats) -> None:
        """`maps` has the band's weights, its weighted grey and its grain."""
        touched = np.flatnonzero(self._down[:, band].any(axis=1))
        self._by_column[:, touched] += self._down[touched, band] @ maps

    def means(self) -> Floats:
        return self._by_column @ self._across.T


def _hash(cells: _Cells) -> tuple[int, ...]:
    """Hash the pattern of lighter and darker cells within the tissue.

    Slides can share the tissue's shape, pen marks and a label, so only cells with grain near
    them count. The grid follows the tissue or the frame, so the resolution does not count.
    The pattern's four turns are added up, so they do not count either, and no picture can be had
    back. Their mirror images are subtracted, which cancels what a disc or a grid of cores adds; a
    mirrored slide therefore has every bit inverted.
    """
    cover, grey, grain = cells.means()
    mean = grey / np.maximum(cover, 1e-6)
    near = np.eye(CELLS) + np.eye(CELLS, k=1) + np.eye(CELLS, k=-1)
    grainy = near @ grain @ near / np.maximum(near @ cover @ near, 1e-6)
    inside = np.clip(2 * cover - 1, 0, 1) ** 2 * np.clip(grainy / LEAST_GRAIN - 1, 0, 1)
    detail = mean - near @ (inside * mean) @ near / np.maximum(near @ inside @ near, 1e-6)
    eighth = np.triu_indices(CELLS // 2, 1)
    if _effective_count(_turns(inside**2 + inside.T**2)[eighth]) < LEAST_CELLS:
        return NO_HASH
    typical = np.average(np.abs(detail), weights=inside)
    if typical < LEAST_DETAIL:
        return NO_HASH
    pattern = inside * np.tanh(detail / typical)
    pattern = _turns(pattern - pattern.T)
    if _effective_count(np.abs(np.fft.fft2(pattern)) ** 2) < LEAST_WAVES:
        return NO_HASH
    bits = _projections(len(eighth[0])) @ pattern[eighth] > 0
    return tuple(np.packbits(bits).view("<u8").tolist())


def _turns(cells: Floats) -> Floats:
    return sum((np.rot90(cells, turn) for turn in (1, 2, 3)), cells)


def _effective_count(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0


def _cell_shares(profile: Floats) -> Floats:
    """Give (CELLS, pixels): how much of each cell each pixel along one axis makes up."""
    widths = np.clip(profile / (FULL_WIDTH_SHARE * profile.max()), NARROWEST, 1)
    starts = np.cumsum(widths) - widths
    centres = starts + widths / 2
    centre = np.average(centres, weights=profile)
    spread = np.sqrt(np.average((centres - centre) ** 2, weights=profile) + 1 / 12)
    edges = centre + spread * np.linspace(-SPAN, SPAN, CELLS + 1)
    covered = np.clip(edges[:, None] - starts, 0, widths)
    return (np.diff(covered, axis=0) / (edges[1] - edges[0])).astype(np.float32)


@cache
def _projections(length: int) -> Floats:
    """Fixed random signs. Models keep signatures, so no library's generator may decide them."""
    noise = hashlib.shake_256(b"braffast signature").digest(8 * HASH_WORDS * length)
    return np.unpackbits(np.frombuffer(noise, np.uint8)).reshape(-1, length) * np.float32(2) - 1


def _is_other_stain(colours: Floats) -> bool:
    density = -np.log(np.maximum(colours, 1) / 255)
    whole = np.linalg.norm(density, axis=0)
    red, green, blue = density[:, whole > LEAST_DENSITY] / whole[whole > LEAST_DENSITY]
    has_eosin = (green - red > LEAD_OVER_RED) & (green - blue > LEAD_OVER_BLUE)
    return bool(has_eosin.sum() < EOSIN_SHARE * has_eosin.size)


def matching_pairs(signatures: NDArray[np.uint64], others: NDArray[np.uint64]) -> NDArray[np.intp]:
    """Give the pairs (i, j) for which ``signatures[i]`` and ``others[j]`` show one section.

    Both have the shape (slides, SIGNATURE_WORDS). The time is near linear in the slides.
    """
    both = np.concatenate([signatures, others]).astype("<u8").reshape(-1, HASH_WORDS)
    bits = np.unpackbits(both.view(np.uint8), axis=1)
    known = np.flatnonzero(bits.any(axis=1))
    ours, theirs = known[known < 2 * len(signatures)], known[known >= 2 * len(signatures)]
    found: NDArray[np.intp] = np.empty(0, np.intp)
    random = np.random.default_rng(0)
    for _ in range(HASH_TABLES):
        chosen = bits[:, random.choice(bits.shape[1], HASH_BITS + 1, replace=False)]
        keys = (chosen[:, 1:] ^ chosen[:, :1]) @ (1 << np.arange(HASH_BITS))  # inverted or not
        order = theirs[np.argsort(keys[theirs])]
        start, stop = (np.searchsorted(keys[order], keys[ours], side) for side in ("left", "right"))
        counts = stop - start
        first = np.repeat(ours, counts)
        second = order[np.arange(counts.sum()) + np.repeat(stop - np.cumsum(counts), counts)]
        differing = np.bitwise_count(both[first] ^ both[second]).sum(axis=1)
        close = np.minimum(differing, bits.shape[1] - differing) <= MOST_DIFFERING_BITS
        found = np.union1d(found, first[close] // 2 * len(both) + second[close] // 2)
    first, second = np.divmod(found, max(len(both), 1))
    return np.column_stack([first, second - len(signatures)])
