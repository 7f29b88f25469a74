"""The part of a slide that is described, and how an outline gives it."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from braffast.errors import BraffastError
from braffast.kernels import PATCH
from braffast.slides.appearance import NEEDS_COLOUR, RED, Survey, refuse_unsuitable
from braffast.slides.overview import Grid, patch_samples, patch_shape
from braffast.slides.spans import Spans

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

    from braffast.slides.slide import Slide

# This many stained patches settle that an outline holds tissue.
ENOUGH_TISSUE = 8


class Region:
    """The patches to describe: `kept` has a flag for each whole patch of the view."""

    def __init__(self, kept: NDArray[np.bool_]) -> None:
        self.kept = kept

    def blank(self, pixels: NDArray[np.uint8], top: int, left: int) -> None:
        """Whiten, in place, what lies outside an outline in a block whose corner is (top, left)."""


class OutlineRegion(Region):
    """A pixel is inside if its centre is; a patch is kept unless more than half is outside."""

    def __init__(self, spans: Spans, shape: tuple[int, int]) -> None:
        super().__init__(np.zeros(shape, bool))
        self._spans = spans
        self._whole = np.zeros(shape, bool)
        for row, inside in spans.coverage(PATCH, *shape):
            self.kept[row] = 2 * inside >= PATCH * PATCH
            self._whole[row] = inside == PATCH * PATCH

    def blank(self, pixels: NDArray[np.uint8], top: int, left: int) -> None:
        rows, columns = pixels.shape[:2]
        bottom, right = -(-(top + rows) // PATCH), -(-(left + columns) // PATCH)
        on_grid = min(top, left) >= 0 and bottom <= len(self.kept) and right <= self.kept.shape[1]
        if on_grid and self._whole[top // PATCH : bottom, left // PATCH : right].all():
            return
        runs = self._spans.outside(top, left, rows, columns)
        for row, start, stop in zip(*(run.tolist() for run in runs), strict=True):
            pixels[row, start:stop] = 255


def outline_region(geometry: "BaseGeometry", slide: "Slide", view: Grid) -> Region:
    """The region inside a checked outline, given in full-resolution pixels.

    Glass inside the outline is kept. An outline that keeps no patch or holds no tissue is an
    error, and so is a greyscale or fluorescence slide.
    """
    refuse_unsuitable(slide)
    shape = patch_shape(slide, view)
    try:
        region = OutlineRegion(Spans(geometry, view.height, view.width, view.scale), shape)
    except BraffastError as error:
        raise BraffastError(f"{slide.name}: {error}") from None
    if not region.kept.any():
        raise BraffastError(
            f"{slide.name}: the outline is too small or thin: it covers half of no patch of "
            f"{PATCH * view.mpp:.0f} × {PATCH * view.mpp:.0f} µm. Check that it is in "
            "full-resolution pixels and has the right class, or draw a larger one."
        )
    _check_for_tissue(region.kept, slide, view)
    return region


def _check_for_tissue(kept: NDArray[np.bool_], slide: "Slide", view: Grid) -> None:
    """Look at the kept patches, but only until there is no doubt."""
    survey = Survey()
    for place, samples in patch_samples(slide, view, kept):
        survey.add(samples[:, :, kept[place]])
        if survey.count(survey.stained_looks()) >= ENOUGH_TISSUE and survey.is_bright():
            return
    if fault := survey.fault():
        raise BraffastError(
            f"{slide.name}: no stained tissue was found inside the outline: {fault}. {NEEDS_COLOUR}"
        )
    tissue = survey.stained_looks()
    tissue[RED] = True
    if not survey.count(tissue):
        raise BraffastError(
            f"{slide.name}: no tissue was found inside the outline, only blank glass or marks. "
            "Check that it was drawn on this slide, at full resolution."
        )
