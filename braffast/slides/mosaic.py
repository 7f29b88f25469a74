"""Levels that are put together from other levels: scenes, camera tiles and patched gaps."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from braffast.caching import cached_property
from braffast.slides.fork_guard import in_library
from braffast.slides.level import (
    BACKGROUND,
    Level,
    Pair,
    Pixels,
    Pyramid,
    Scene,
    Size,
    halved,
    paste,
)
from braffast.slides.resolution import SAME_WITHIN, believable
from braffast.slides.view import View

# An overview is this many times coarser than the scan, or at best a 4× picture beside it.
OVERVIEW_FACTOR, OVERVIEW_MPP = 3.0, 2.3
# Scenes with no stated place start on this grid, so that no window spans two.
SCENE_GRID = 1024
# Frames lie on no grid, so those that one read decodes are kept for the next.
CACHE_BYTES, CACHE_FRAMES, FRAME_UNIT = 20 * 2**20, 48, (256, 256)
LARGE_FRAME_BYTES = CACHE_BYTES // 4

# One row for each piece, painted in order: its source's index; its top, left, bottom and right;
# and the place of the source's own corner.
Pieces = NDArray[np.integer]
Decoder = Callable[[int], Pixels]


class PieceIndex:
    """Finds the pieces of a mosaic that lie in a rectangle."""

    def __init__(self, pieces: Pieces) -> None:
        self._pieces, self._by_top = pieces, np.argsort(pieces[:, 1])
        self._tops = pieces[self._by_top, 1].astype(np.int64)
        self._tallest = int((pieces[:, 3] - pieces[:, 1]).max(initial=0))

    def parts(self, out: Pixels, top: int, left: int) -> Iterator[tuple[int, Pixels, int, int]]:
        """Whiten `out`. Give each piece's source, its part of `out`, and where that starts."""
        bottom, right = top + len(out), left + out.shape[1]
        first, last = np.searchsorted(self._tops, (top - self._tallest, bottom))
        pieces = self._pieces[np.sort(self._by_top[first:last])]
        pieces[:, 1:5] = pieces[:, 1:5].clip((top, left) * 2, (bottom, right) * 2)
        out[:] = BACKGROUND
        seen = pieces[(pieces[:, 1:3] < pieces[:, 3:5]).all(axis=1)]
        for source, y0, x0, y1, x1, y, x in seen.tolist():
            yield source, out[y0 - top : y1 - top, x0 - left : x1 - left], y0 - y, x0 - x


class MosaicLevel(Level):
    """Rectangles of other levels on a white ground. No pixel is interpolated."""

    def __init__(self, shape: Size, sources: Sequence[Level], pieces: Pieces) -> None:
        super().__init__(*shape)
        self._sources, self._pieces, self._layout = sources, pieces, PieceIndex(pieces)
        self.cost_as(*sources)

    def reduced(self, halvings: int) -> Level | None:
        sources = [small for source in self._sources if (small := source.reduced(halvings))]
        if len(sources) < len(self._sources):
            return None
        pieces, sizes = self._pieces.copy(), np.array([(one.height, one.width) for one in sources])
        pieces[:, 1:] >>= halvings
        pieces[:, 3:5] = np.minimum(pieces[:, 3:5], pieces[:, 5:] + sizes[pieces[:, 0]])
        return MosaicLevel(halved((self.height, self.width), halvings), sources, pieces)

    def fill(self, out: Pixels, top: int, left: int) -> None:
        for source, part, y, x in self._layout.parts(out, top, left):
            self._sources[source].fill(part, y, x)

    def close(self) -> None:
        for source in self._sources:
            source.close()


class FrameCache(OrderedDict[tuple[Decoder, int], Pixels]):
    """The frames used last. Large ones are decoded one at a time, to bound memory."""

    def __init__(self) -> None:
        super().__init__()
        self._lock, self._largest = threading.Lock(), CACHE_BYTES

    def frame(self, decode: Decoder, source: int) -> Pixels:
        key = decode, source
        with suppress(KeyError):
            self.move_to_end(key)
            return self[key]
        alone = self._largest > LARGE_FRAME_BYTES
        with in_library(), self._lock if alone else nullcontext():
            if (pixels := self.get(key)) is None:
                self._make_room()
                pixels = self[key] = decode(source)
                self._largest = max(frame.size for frame in [pixels, *list(self.values())])
            return pixels

    def _make_room(self) -> None:
        excess = sum(frame.size for frame in list(self.values())) + self._largest - CACHE_BYTES
        with suppress(KeyError):  # another thread emptied it first
            while (excess > 0 or len(self) >= CACHE_FRAMES) and len(self) > 1:
                excess -= self.popitem(last=False)[1].size


class FrameMosaic(Level):
    """A mosaic of images that each decode whole. A slide's levels share one `cache`.

    `plan` gives the pieces and their decoder. It is called only if the level is read.
    """

    unit, keeps_edges, scratch_bytes = FRAME_UNIT, True, LARGE_FRAME_BYTES

    def __init__(
        self, shape: Size, plan: Callable[[], tuple[Pieces, Decoder]], cache: FrameCache
    ) -> None:
        super().__init__(*shape)
        self._plan, self._cache = plan, cache

    @cached_property
    def _planned(self) -> tuple[PieceIndex, Decoder]:
        pieces, decode = self._plan()
        return PieceIndex(pieces), decode

    def fill(self, out: Pixels, top: int, left: int) -> None:
        layout, decode = self._planned
        for source, part, y, x in layout.parts(out, top, left):
            paste(part, y, x, self._cache.frame(decode, source), 0, 0)

    def close(self) -> None:
        self._cache.clear()


def placed(shape: Size, levels: Sequence[Level], corners: Sequence[Size]) -> Level:
    """Put each level, whole, with its corner at (top, left)."""
    pieces = [
        (index, top, left, top + level.height, left + level.width, top, left)
        for index, (level, (top, left)) in enumerate(zip(levels, corners, strict=True))
    ]
    if len(pieces) == 1 and pieces[0][1:5] == (0, 0, *shape):
        return levels[0]
    return MosaicLevel(shape, levels, np.array(pieces))


class ShrunkLevel(Level):
    """A level that the file lacks, made from a finer one. Errors call the slide `name`."""

    def __init__(self, name: str, finer: Level, factor: Pair) -> None:
        self._view = View(name, finer, 0, factor, (1.0, 1.0))
        super().__init__(self._view.height, self._view.width)
        self.downsample, self.sequential = self._view.scale, finer.sequential
        self.scratch_bytes = self._view.scratch_bytes()

    def fill(self, out: Pixels, top: int, left: int) -> None:
        out[:] = self._view.read(top, left, *out.shape[:2])


@dataclass
class ScenePyramid:
    """One scanned region of a file, with its pyramid. `corner` is (top, left), in its pixels."""

    name: str
    levels: list[Level]
    mpp: Pair | None
    corner: Pair | None = None


def is_overview(mpp: Pair | None, finest: Pair | None) -> bool:
    """Whether an image is too coarse to be a scan beside the file's finest one."""
    if not (mpp and finest):
        return False
    ratio = mpp[1] / finest[1]
    return ratio >= OVERVIEW_FACTOR or (ratio > 1 + SAME_WITHIN and mpp[1] > OVERVIEW_MPP)


def join_scenes(
    kind: str,
    name: str,
    scans: Sequence[ScenePyramid],
    canvas: Pair = (0, 0),
    round_to: Callable[[float], int] = round,
) -> Pyramid:
    """Lay every scan on one image, at the resolution of the coarsest, so that all are scored.

    `canvas` is the image's least size. Scans with no `corner` go side by side.
    """
    stated = [believable(scan.mpp) or (1.0, 1.0) for scan in scans]
    # Of those at the coarsest resolution, the one with the most levels gives the image's.
    coarsest = max(mpp[1] for mpp in stated)
    lead = max(
        (index for index, mpp in enumerate(stated) if mpp[1] >= coarsest * (1 - SAME_WITHIN)),
        key=lambda index: len(scans[index].levels),
    )
    scales = [(stated[lead][0] / mpp[0], stated[lead][1] / mpp[1]) for mpp in stated]
    downsamples = [level.downsample for level in scans[lead].levels]
    rows = [
        [
            _level_at(name, scan.levels, (down * y, across * x))
            for scan, (y, x) in zip(scans, scales, strict=True)
        ]
        for down, across in downsamples
    ]
    corners = [
        (scan.corner[0] / y, scan.corner[1] / x)
        for scan, (y, x) in zip(scans, scales, strict=True)
        if scan.corner
    ] or _side_by_side(rows[0])
    scenes = tuple(
        Scene(scan.name, round_to(left), round_to(top), level.width, level.height)
        for scan, level, (top, left) in zip(scans, rows[0], corners, strict=True)
    )
    height = max(canvas[0], *(scene.top + scene.height for scene in scenes))
    width = max(canvas[1], *(scene.left + scene.width for scene in scenes))
    levels = []
    for row, (down, across) in zip(rows, downsamples, strict=True):
        shape = math.ceil(height / down), math.ceil(width / across)
        places = [(round_to(top / down), round_to(left / across)) for top, left in corners]
        levels.append(placed(shape, row, places))
        levels[-1].downsample = down, across
    return Pyramid(kind, levels, scans[lead].mpp, scenes=scenes, revised=True)


def _level_at(name: str, levels: Sequence[Level], downsample: Pair) -> Level:
    finer = [one for one in levels if one.downsample[1] <= downsample[1] * (1 + SAME_WITHIN)]
    level = finer[-1] if finer else levels[0]
    down, across = (max(downsample[axis] / level.downsample[axis], 1.0) for axis in (0, 1))
    return level if across <= 1 + SAME_WITHIN else ShrunkLevel(name, level, (down, across))


def _side_by_side(levels: Sequence[Level]) -> list[Pair]:
    """Fill rows, so that the whole is about twice as wide as it is tall."""
    sizes = np.array([(level.height, level.width) for level in levels])
    sizes = (sizes // SCENE_GRID + 1) * SCENE_GRID
    widest = math.sqrt(2 * sizes.prod(axis=1).sum())
    corners: list[Pair] = []
    top = left = bottom = 0
    for height, width in sizes.tolist():
        if left >= widest:
            top, left = bottom, 0
        corners.append((top, left))
        left, bottom = left + width, max(bottom, top + height)
    return corners
