"""Filling the tiles that a scanner left empty in a reduced level, from the level below."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from braffast.slides.level import Level, batches
from braffast.slides.mosaic import MosaicLevel, ShrunkLevel
from braffast.slides.tiff.directory import Directory, Tag

TileMask = NDArray[np.bool_]


def fill_gaps(levels: list[Level], pages: Sequence[Directory], spreads: bool) -> list[Level]:
    """Give the pyramid with its gaps filled. Where the finest level is empty too, all is glass.

    With `spreads`, as in Aperio's files, the coarser tiles above a gap may be corrupt.
    """
    if not (all(page.tiled for page in pages) and any(page.has_gaps for page in pages)):
        return levels
    filled, scanned = levels[:1], _stored_tiles(pages[0])
    suspect = ~scanned
    for index in range(1, len(levels)):
        level, finer, page = levels[index], filled[-1], pages[index]
        down, across = (level.downsample[axis] / finer.downsample[axis] for axis in (0, 1))
        tile, stored = _tile(page), _stored_tiles(page)
        spans = tile * (down, across) / _tile(pages[index - 1])
        scanned = _any_below(scanned, stored.shape, spans)
        suspect = ~stored | (_any_below(suspect, stored.shape, spans) & spreads)
        if len(corners := np.argwhere(suspect & scanned) * tile):
            shrunk = ShrunkLevel(str(page.file.path), finer, (down, across))
            shape = level.height, level.width
            ends = np.minimum(corners + tile, (shrunk.height, shrunk.width))
            sound = [(0, *box, 0, 0) for box in _runs(~(suspect & scanned), tile, shape)]
            patches = np.column_stack([np.ones(len(ends), int), corners, ends, 0 * ends])
            level = MosaicLevel(shape, [level, shrunk], np.array([*sound, *patches]))
            level.downsample = levels[index].downsample
        filled.append(level)
        scanned |= stored & ~suspect
    return filled


def stored_bounds(page: Directory) -> tuple[int, int, int, int] | None:
    """The left, top, width and height of a sparse image's tiles, if that is not all of it."""
    if not (page.tiled and page.has_gaps and (stored := _stored_tiles(page)).any()):
        return None
    cells = np.array([np.flatnonzero(stored.any(axis=axis))[[0, -1]] for axis in (1, 0)]).T
    (top, left), (bottom, right) = np.minimum(
        (cells + np.c_[[0, 1]]) * _tile(page), page.shape
    ).tolist()
    return (
        None
        if (bottom - top, right - left) == page.shape
        else (left, top, right - left, bottom - top)
    )


def _stored_tiles(page: Directory) -> TileMask:
    """Which of a tiled image's tiles have data."""
    stored = np.empty(-(-np.array(page.shape) // _tile(page)), bool)
    for part in batches(range(stored.size), 2**15):
        offsets, sizes = (page.integers(tag, part.start, part.stop) for tag in page.data_tags)
        stored.flat[part.start : part.stop] = (offsets > 0) & (sizes > 0)
    return stored


def _tile(page: Directory) -> NDArray[np.int64]:
    return np.array([page.integer(Tag.TILE_HEIGHT), page.integer(Tag.TILE_WIDTH)])


def _any_below(finer: TileMask, shape: tuple[int, ...], spans: NDArray[np.float64]) -> TileMask:
    """For each tile of a level, whether any of the finer tiles that it covers is marked."""
    for count, span in zip(shape, spans, strict=True):
        edges = np.minimum(np.arange(count + 1) * span, len(finer)).round(6)
        sums = np.insert(finer.cumsum(axis=0, dtype=np.int32), 0, 0, axis=0)
        finer = (sums[np.ceil(edges[1:]).astype(int)] > sums[edges[:-1].astype(int)]).T
    return finer


def _runs(marked: TileMask, tile: NDArray[np.int64], shape: tuple[int, int]) -> NDArray[np.int64]:
    """The top, left, bottom and right of each run of marked tiles in a row, in pixels."""
    edges = np.argwhere(np.diff(marked, axis=1, prepend=False, append=False))
    return np.hstack(
        [edges[::2] * tile, np.minimum((edges[1::2] + np.array([1, 0])) * tile, shape)]
    )
