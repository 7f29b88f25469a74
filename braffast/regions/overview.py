"""A few colour samples for every patch, streamed from a coarse view of the slide."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from braffast.errors import BraffastError
from braffast.kernels import PATCH
from braffast.slides.resolution import ACCEPTED_MPP

if TYPE_CHECKING:
    from braffast.slides.slide import Slide

# Up to this many patches get 4 × 4 samples each; beyond, 2 × 2 keep the overview cheap.
FINELY_SAMPLED_PATCHES = 16_384
SAMPLES_AT_ONCE = 65_536


class Grid(Protocol):
    """The size of a slide at the working resolution: all that a region needs of a view."""

    @property
    def height(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def scale(self) -> tuple[float, float]: ...
    @property
    def mpp(self) -> float: ...


def patch_shape(slide: "Slide", view: Grid) -> tuple[int, int]:
    """Rows and columns of whole patches, of which there must be one."""
    if min(view.height, view.width) < PATCH:
        raise BraffastError(
            f"{slide.name}: at {view.mpp:.3g} µm/px the image is {view.width} × {view.height} px, "
            f"smaller than one patch of {PATCH} × {PATCH}. Use a larger image, or check its "
            "resolution."
        )
    return view.height // PATCH, view.width // PATCH


def patch_samples(
    slide: "Slide", view: Grid
) -> Iterator[tuple[tuple[slice, slice], NDArray[np.uint8]]]:
    """Give rectangles of the patch grid and their samples, as (3, samples, rows, columns)."""
    rows, columns = patch_shape(slide, view)
    side = 4 if rows * columns <= FINELY_SAMPLED_PATCHES else 2
    # A host's own overview may be coarser than we would like.
    overview = slide.overview(min(max(view.mpp * PATCH / side, *slide.mpp_yx), ACCEPTED_MPP[1]))
    y = _places(rows, side, slide.height / overview.scale[0] / view.height, overview.height)
    x = _places(columns, side, slide.width / overview.scale[1] / view.width, overview.width)
    block_rows, block_columns = (max(1, size // side) for size in overview.block_shape)
    if overview.sequential:
        block_columns = columns
    for top in range(0, rows, block_rows):
        for left in range(0, columns, block_columns):
            down = range(top, min(top + block_rows, rows))
            across = range(left, min(left + block_columns, columns))
            ys, xs = y[down.start : down.stop], x[across.start : across.stop]
            y0, x0 = int(ys[0, 0]), int(xs[0, 0])
            pixels = overview.read(y0, x0, int(ys[-1, -1]) + 1 - y0, int(xs[-1, -1]) + 1 - x0)
            step = max(1, SAMPLES_AT_ONCE // (side * xs.size))
            for start in range(0, len(down), step):
                band = down[start : start + step]
                place = slice(band.start, band.stop), slice(across.start, across.stop)
                yield place, _gather(pixels, ys[start : start + step] - y0, xs - x0)
            del pixels  # before the next block is decoded


def _places(patches: int, side: int, ratio: float, size: int) -> NDArray[np.intp]:
    """The overview pixel under each sample's centre, as (patches, side)."""
    centres = (np.arange(patches * side) + 0.5) * (PATCH / side * ratio)
    return np.minimum(centres.astype(np.intp), size - 1).reshape(patches, side)


def _gather(
    pixels: NDArray[np.uint8], ys: NDArray[np.intp], xs: NDArray[np.intp]
) -> NDArray[np.uint8]:
    (rows, side), columns = ys.shape, len(xs)
    picked = pixels[ys.ravel()]
    if not np.array_equal(xs.ravel(), np.arange(pixels.shape[1])):
        picked = picked.take(xs.ravel(), axis=1)
    planes = picked.reshape(rows, side, columns, side, 3).transpose(4, 1, 3, 0, 2)
    return np.ascontiguousarray(planes).reshape(3, side * side, rows, columns)
