"""The part of a slide that is described: its tissue, or the inside of an outline."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from braffast.errors import BraffastError
from braffast.kernels import PATCH
from braffast.regions import tissue
from braffast.regions.appearance import USUAL_GLASS
from braffast.regions.causes import Cause
from braffast.regions.marks import Stain
from braffast.regions.overview import Grid, patch_shape
from braffast.regions.spans import Spans

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

    from braffast.slides.slide import Slide

LARGEST_HOLE_UM2 = 250_000
# Someone chose what lies inside an outline, so larger holes pass for lumens there.
LARGEST_LUMEN_UM2 = 1_000_000
# The cause of each kind of patch, in the order of the kinds.
_CAUSES = np.array([Cause.GLASS, Cause.GLASS, Cause.USED, Cause.INK, Cause.FOLD], np.int8)


class Region:
    """The patches to describe.

    Attributes
    ----------
    kept : bool array
        A flag for each whole patch of the view.
    causes : int8 array of the same shape
        USED where kept, the `Cause` where the overview left out a part of the region, and OUTSIDE
        elsewhere.
    glass, stain
        The green of this slide's glass and the density of its tissue, for `judge_patches`.
    """

    outlined = False

    def __init__(self, kept: NDArray[np.bool_]) -> None:
        self.kept = kept
        self.causes = np.where(kept, np.int8(Cause.USED), np.int8(Cause.OUTSIDE))
        self.glass, self.stain = float(USUAL_GLASS), Stain()

    def blank(self, pixels: NDArray[np.uint8], top: int, left: int) -> None:
        """Whiten, in place, what lies outside an outline in a block whose corner is (top, left)."""

    def _leave_out(self, where: NDArray[np.bool_], found: tissue.TissueMap) -> None:
        self.kept[where] = False
        self.causes[where] = _CAUSES[found.kinds[where]]
        self.glass, self.stain = found.glass, found.stain


class OutlineRegion(Region):
    """A pixel is inside if its centre is; a patch is kept unless more than half is outside."""

    outlined = True

    def __init__(self, spans: Spans, shape: tuple[int, int]) -> None:
        self._spans = spans
        kept, self._whole = np.zeros(shape, bool), np.zeros(shape, bool)
        for row, inside in spans.coverage(PATCH, *shape):
            kept[row] = 2 * inside >= PATCH * PATCH
            self._whole[row] = inside == PATCH * PATCH
        super().__init__(kept)

    def blank(self, pixels: NDArray[np.uint8], top: int, left: int) -> None:
        rows, columns = pixels.shape[:2]
        bottom, right = -(-(top + rows) // PATCH), -(-(left + columns) // PATCH)
        on_grid = min(top, left) >= 0 and bottom <= len(self.kept) and right <= self.kept.shape[1]
        if on_grid and self._whole[top // PATCH : bottom, left // PATCH : right].all():
            return
        runs = self._spans.outside(top, left, rows, columns)
        for row, start, stop in zip(*(run.tolist() for run in runs), strict=True):
            pixels[row, start:stop] = 255


def tissue_region(slide: "Slide", view: Grid, *, quality: bool = True) -> Region:
    """The patches that are mostly tissue, with small holes filled.

    Glass, ink, folds and dark borders stay out. An image without tissue is an error, and so is a
    greyscale or fluorescence slide. Without `quality`, folds stay in and clefts stay out, as
    version 1 models were trained.
    """
    found = tissue.map_tissue(slide, view)
    tissue.fill_holes(found.kinds, LARGEST_HOLE_UM2 / (PATCH * view.mpp) ** 2, mucin=False)
    if quality:
        tissue.close_clefts(found.kinds)
    else:
        found.kinds[found.kinds == tissue.FOLD] = tissue.TISSUE
    region = Region(found.kinds == tissue.TISSUE)
    if not region.kept.any():
        raise BraffastError(
            f"{slide.name}: no tissue was found: the image shows only blank glass or marks. "
            "Check the scan, or give an outline."
        )
    region._leave_out(tissue.marks_on_tissue(found.kinds), found)
    return region


def outline_region(
    geometry: "BaseGeometry", slide: "Slide", view: Grid, *, quality: bool = False
) -> Region:
    """The region inside a checked outline, given in full-resolution pixels.

    With `quality`, glass, ink and folds inside it are left out, but mucin and lumens are not. An
    outline that keeps no patch or holds no tissue is an error, and so is a greyscale or
    fluorescence slide.
    """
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
    found = tissue.map_tissue(slide, view, region.kept)
    tissue.fill_holes(found.kinds, LARGEST_LUMEN_UM2 / (PATCH * view.mpp) ** 2, mucin=True)
    lost = region.kept & (found.kinds != tissue.TISSUE)
    if np.array_equal(lost, region.kept):
        raise BraffastError(
            f"{slide.name}: no tissue was found inside the outline, only blank glass or marks. "
            "Check that it was drawn on this slide, at full resolution."
        )
    if quality:
        region._leave_out(lost, found)
    return region
