"""Descriptors or a prediction from tiles that a host program decodes itself."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from braffast.errors import BraffastError
from braffast.features.blocks import Box
from braffast.features.collector import Collector, Layout
from braffast.files import PathLike
from braffast.kernels import shrink_area
from braffast.kernels.checks import rgb_image
from braffast.model.describe import SlideDescriptors
from braffast.model.model import Model, SlideScoring
from braffast.model.prediction import Prediction
from braffast.model.recipe import Recipe, load_recipe
from braffast.regions.choice import RegionRule
from braffast.slides.host import HostSlide, Overview
from braffast.slides.level import paste

if TYPE_CHECKING:
    from braffast.regions.choice import Outline

# Low blocks, so that few pixels wait for the next row of tiles.
_BLOCK = (64, 1024)


class Run:
    """One slide, whose pixels are pushed by a host with its own reader.

    Parameters
    ----------
    levels : list of (height, width)
        The pyramid, from full resolution down; one entry will do.
    mpp : float or (y, x)
        µm per pixel at full resolution.
    overview : uint8 RGB array, or function
        The whole slide at a low resolution, from which the tissue is found. A function is given
        the index of the level that braffast itself would look at, and returns that level; the
        results then equal those from the file, bit for bit.
    outline : path or shapely geometry in full-resolution pixels, optional
    model : Model, optional
        With one, `finish` gives a Prediction and no descriptor is kept.
    recipe
        What to describe, if there is no model.
    outline_classes, whole_tissue, pen
        As for `Model.predict`.

    Attributes
    ----------
    level : int
        The index of the level to push.
    wanted : list of (top, left, rows, columns)
        The parts of that level that are needed. The rest may be pushed or left out.

    Examples
    --------
    >>> image = np.random.default_rng(0).integers(60, 160, (96, 128, 3), np.uint8)
    >>> image[..., 1] //= 2
    >>> run = Run([image.shape[:2]], 1.82, overview=image, recipe="paper")
    >>> run.push(image[:50], 0, 0)
    >>> run.push(image[50:], 50, 0)
    >>> run.finish().descriptors.shape
    (12, 96)
    """

    def __init__(
        self,
        levels: Sequence[tuple[int, int]],
        mpp: float | tuple[float, float],
        overview: Overview,
        outline: Outline | None = None,
        *,
        model: Model | None = None,
        recipe: Recipe | PathLike = "default",
        outline_classes: str | Iterable[str] | None = None,
        whole_tissue: bool = False,
        pen: bool = False,
    ) -> None:
        if model is not None and not isinstance(model, Model):
            raise BraffastError(f"model must be a Model, not {model!r:.60}. Use load_model.")
        extraction = (model.recipe if model else load_recipe(recipe)).extraction
        source = (model.region_rule if model else RegionRule)(
            outline_classes=outline_classes, whole_tissue=whole_tissue, pen=pen
        ).source(None, outline)
        with HostSlide(levels, mpp, overview) as slide:
            self._view, self.level = slide.working_view(extraction.mpp, extraction.snap)
            region = source.region(slide, self._view, quality=extraction.quality)
        layout = Layout(slide.name, region.causes, self._view.scale, slide.mpp, region.outlined)
        sampled = model.needs_sample if model else True
        self._collector = collector = Collector(layout, region, extraction, sampled=sampled)
        self._sink = SlideScoring(model, collector) if model else SlideDescriptors(collector)
        self._blocks = collector.blocks(self._view, _BLOCK)
        self.wanted = [Box(*self._view.source_of(*block.pixels)) for block in self._blocks]
        boxes = np.array(self.wanted, int).reshape(-1, 4)
        self._starts, self._stops = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
        self._started = np.zeros(len(self.wanted), bool)
        self._done = np.zeros(len(self.wanted), bool)
        self._filling: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._lock = threading.Lock()

    def push(self, tile: np.ndarray, top: int, left: int) -> None:
        """Give a tile or strip of the level, with its corner in that level's pixels.

        Tiles may have any size, overlap, pass the level's edge, and come in any order and from
        any thread. Row by row needs the least memory. The array may be reused afterwards.
        """
        pixels = rgb_image(tile, "tile")
        if not (isinstance(top, Integral) and isinstance(left, Integral)):
            raise BraffastError(f"top and left must be whole numbers, not {top!r} and {left!r}.")
        top, left = int(top), int(left)  # unsigned ones would wrap around
        tops, bottoms = self._starts[:, 0], self._stops[:, 0]
        near = np.flatnonzero((tops < top + len(pixels)) & (bottoms > top))
        touched = (self._starts[near, 1] < left + pixels.shape[1]) & (self._stops[near, 1] > left)
        for index in near[touched].tolist():
            with self._lock:
                whole = self._fill(index, pixels, top, left)
            if whole is not None:
                self._describe(index, whole)

    def finish(self) -> Prediction | SlideDescriptors:
        """The result, once every wanted pixel has been pushed and every `push` has returned."""
        if not self._done.all():
            top, left, rows, columns = self.wanted[int(self._done.argmin())]
            raise BraffastError(
                f"{np.count_nonzero(~self._done)} of {len(self._done)} parts of level {self.level} "
                f"lack pixels, first the {rows} rows and {columns} columns from row {top}, column "
                f"{left}. Push every rectangle of `wanted` before `finish`."
            )
        return self._sink.finish()

    def _fill(self, index: int, tile: np.ndarray, top: int, left: int) -> np.ndarray | None:
        """Copy a tile into a block's pixels, and give them once they are all there."""
        box = self.wanted[index]
        if not self._started[index]:
            self._started[index] = True
            self._filling[index] = np.empty((*box[2:], 3), np.uint8), np.zeros(box[2:], bool)
        if index not in self._filling:
            return None
        pixels, known = self._filling[index]
        paste(pixels, box.top, box.left, tile, top, left)
        paste(known, box.top, box.left, np.broadcast_to(np.True_, tile.shape[:2]), top, left)
        return self._filling.pop(index)[0] if known.all() else None

    def _describe(self, index: int, pixels: np.ndarray) -> None:
        block, shrink = self._blocks[index], self._view.shrink
        if shrink != (1, 1):
            source, pixels = pixels, np.empty((*block.pixels[2:], 3), np.uint8)
            shrink_area(source, self.wanted[index][:2], shrink, pixels, block.pixels[:2])
        self._sink.take(self._collector.take(block, pixels))
        self._done[index] = True
