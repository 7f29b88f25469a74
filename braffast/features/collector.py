"""From a slide's decoded blocks, in any order, to rows of descriptor values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from braffast.features.augment import SAMPLE_SIDE, WindowSample
from braffast.features.blocks import Block, Patches, cut_blocks
from braffast.features.descriptor import Descriptor
from braffast.features.quick import QuickSample
from braffast.features.windows import WindowValues
from braffast.kernels import PATCH
from braffast.regions.causes import Cause
from braffast.regions.overview import Grid
from braffast.regions.quality import judge_patches
from braffast.regions.region import Region
from braffast.stopwatch import Stopwatch

ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Extraction:
    """The settings of one pass over a slide: all that its rows of values depend on."""

    mpp: float
    descriptor: Descriptor
    quality: bool
    snap: bool = False  # as in `Slide.view`

    @property
    def step(self) -> int:
        """The side, in patches, of the squares that no block may cut."""
        descriptor = self.descriptor
        return math.lcm(descriptor.side, descriptor.context, SAMPLE_SIDE if self.quality else 1)

    @property
    def flagged_by(self) -> WindowValues:
        """The windows that the flag judges: the descriptor's own, if it has windows."""
        if isinstance(self.descriptor, WindowValues):
            return self.descriptor
        return WindowValues(SAMPLE_SIDE)

    @property
    def needs_sample(self) -> bool:
        """Whether training needs a `WindowSample` of each slide."""
        return self.quality and self.flagged_by.offsets is None


@dataclass(frozen=True)
class Layout:
    """Where a slide's patches are, and which of them count."""

    name: str
    causes: np.ndarray  # a `Cause` for each patch
    scale: tuple[float, float]  # full-resolution pixels per working pixel, down and across
    scan_mpp: float
    outlined: bool = False  # by an outline or a pen ring; otherwise the region is the tissue
    quick: QuickSample | None = None  # with one, all that was not sampled is OUTSIDE

    @property
    def share(self) -> float:
        """The part of the region that `causes` covers."""
        return self.quick.share if self.quick else 1.0

    @property
    def kept(self) -> np.ndarray:
        return self.causes == Cause.USED

    @property
    def tissue(self) -> np.ndarray:
        """The patches that show tissue, in focus or not."""
        return self.kept | (self.causes == Cause.BLUR)

    @property
    def patch_size(self) -> tuple[float, float]:
        """A patch's sides in full-resolution pixels, down and across."""
        return PATCH * self.scale[0], PATCH * self.scale[1]

    def boxes(self, positions: np.ndarray, side: int = 1) -> np.ndarray:
        """Top, left, bottom and right in full-resolution pixels, of squares of `side` patches."""
        corners = np.hstack([positions, positions + 1]) * side
        np.minimum(corners, np.tile(self.causes.shape, 2), out=corners)
        return np.rint(corners * (PATCH * np.tile(self.scale, 2))).astype(np.int64)


class Described(Protocol):
    """A slide's rows of values, in memory or in a store. They are in reading order."""

    extraction: Extraction

    @property
    def layout(self) -> Layout: ...
    @property
    def count(self) -> int:
        """Its patches of tissue."""

    @property
    def row_count(self) -> int: ...
    @property
    def sample(self) -> np.ndarray:
        """`WindowSample.vectors`; empty unless the extraction needs a sample."""

    @property
    def offsets(self) -> np.ndarray:
        """`WindowSample.offsets`; empty unless the extraction needs a sample."""

    def features_at(self, rows: np.ndarray) -> np.ndarray: ...
    def each_features(self) -> Iterator[np.ndarray]: ...


def each_rows(slide: Described) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The `positions`, `values` and `counts` of a described slide, as `Rows` has them."""
    counts = slide.extraction.descriptor.squares(slide.layout.kept)
    places, start = np.flatnonzero(counts), 0
    for values in slide.each_features():
        where = np.unravel_index(places[start : (start := start + len(values))], counts.shape)
        yield np.stack(where, axis=1), values, counts[where]


class Rows(NamedTuple):
    """What one block gave."""

    patches: Patches  # those that passed quality control
    blurred: Patches
    patch_values: np.ndarray
    positions: np.ndarray  # of each row's square, on the grid of `Descriptor.squares`
    values: np.ndarray
    counts: np.ndarray  # of the patches in each square


class Collector:
    """Judges and describes one slide's blocks, from any thread. Its callers keep what they need.

    Attributes
    ----------
    layout : Layout
        Its causes are final once every block has been taken.
    sample : WindowSample or None
        Only if it was asked for, and the extraction needs one.
    """

    def __init__(
        self,
        layout: Layout,
        region: Region,
        extraction: Extraction,
        *,
        sampled: bool,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        self.layout, self.extraction = replace(layout, causes=layout.causes.copy()), extraction
        self.sample = None
        if sampled and extraction.needs_sample:
            self.sample = WindowSample(layout.kept, extraction.flagged_by)
        self.stopwatch, self._region = stopwatch or Stopwatch(), region

    def blocks(self, view: Grid, shape: tuple[int, int], *, trim: bool = True) -> list[Block]:
        """The blocks to take, of about `shape` pixels."""
        step, halo = self.extraction.step, self.extraction.descriptor.halo
        return list(cut_blocks(self.layout.kept, view, shape, step, halo, trim=trim))

    def take(self, block: Block, pixels: np.ndarray) -> Rows:
        """Describe a block's usable patches. `pixels` may be changed."""
        with self.stopwatch.stage("finding the region"):
            patches, verdicts = self._judged(block, pixels)
            patches, blurred = (
                patches.where(verdicts == each) for each in (Cause.USED, Cause.BLUR)
            )
        with self.stopwatch.stage("describing"):
            if self.sample:
                self.sample.take(patches)
            descriptor = self.extraction.descriptor
            values = descriptor.checked_values(patches)
            return Rows(patches, blurred, values, *descriptor.rows(patches, values))

    def sampled(self, *, offsets: bool = False) -> np.ndarray:
        """The sample's vectors, or else their offsets."""
        if self.sample is None:
            return np.empty((0, self.extraction.flagged_by.width), np.float32)
        return self.sample.offsets() if offsets else self.sample.vectors()

    def _judged(self, block: Block, pixels: np.ndarray) -> tuple[Patches, np.ndarray]:
        top, left, rows, columns = block.patches
        self._region.blank(pixels, block.pixels.top, block.pixels.left)
        causes = self.layout.causes[top : top + rows, left : left + columns]
        local = np.argwhere(causes == Cause.USED)
        positions = local + np.array([top, left])
        patches = Patches(pixels, positions - np.array(block.pixels[:2]) // PATCH, positions)
        if not self.extraction.quality:
            return patches, np.zeros(len(local), np.int8)
        # Without the halo, so that the block's grid of windows is the slide's.
        bare = pixels[top * PATCH - block.pixels.top :, left * PATCH - block.pixels.left :]
        verdicts = judge_patches(bare[: rows * PATCH, : columns * PATCH], local, self._region)
        causes[tuple(local.T)] = verdicts
        return patches, verdicts
