"""Kernels on images: stains, Gabor filters, patch descriptors, area averaging."""

import numpy as np
from numpy.typing import ArrayLike

from braffast.errors import BraffastError
from braffast.kernels.checks import as_array, float_array, output, rgb_image
from braffast.kernels.simd import plan
from braffast.kernels.threads import split_work

PATCH = 32
FILTERS = 24
GABOR_VALUES = 4 * FILTERS
TEXTURE_VALUES = 117
# In the order of bf_boundary.
BOUNDARIES = ("wrap", "continuous")
#: Optical density in red, green and blue of haematoxylin, then of eosin. `deconvolve` inverts it.
STAINS = np.array([[0.644211, 0.716556, 0.266844], [0.092789, 0.954111, 0.283111]])
STAINS.flags.writeable = False


def deconvolve(
    rgb: ArrayLike, threads: int | None = None, *, out: np.ndarray | None = None
) -> np.ndarray:
    """Separate an H&E image into its two stains.

    Parameters
    ----------
    rgb : uint8 array of shape (rows, columns, 3), in any memory layout
    threads : int, optional
        By default, every core that the process may use.
    out : C-contiguous float32 array, optional

    Returns
    -------
    float32 array of shape (2, rows, columns)
        Haematoxylin, then eosin, neither clipped nor rescaled.

    Examples
    --------
    >>> deconvolve(np.array([[[120, 60, 160]]], np.uint8)).ravel().round(2)
    array([1.06, 0.7 ], dtype=float32)
    """
    image, kernels = rgb_image(rgb), plan()
    rows, columns = image.shape[:2]
    stains = output(out, (2, rows, columns), np.float32, image)
    split_work(
        lambda part: kernels.deconvolve(image[part], stains[0, part], stains[1, part]),
        rows if columns else 0,
        1 + 2**20 // max(columns, 1),
        threads,
    )
    return stains


def gabor_responses(
    plane: ArrayLike, threads: int | None = None, *, out: np.ndarray | None = None
) -> np.ndarray:
    """Filter one plane with the 24 Gabor filters, mirrored at its edge.

    Parameters
    ----------
    plane : real array of shape (rows, columns)
    threads : int, optional
    out : C-contiguous float32 array, optional

    Returns
    -------
    float32 array of shape (24, rows, columns)
        By frequency, then bandwidth, then orientation (fastest).

    Examples
    --------
    >>> gabor_responses(np.ones((5, 7))).shape
    (24, 5, 7)
    """
    values, kernels = float_array(plane, "plane"), plan()
    rows, columns = values.shape
    responses = output(out, (FILTERS, rows, columns), np.float32, values)
    split_work(
        lambda part: kernels.gabor_responses(
            values, part.start * PATCH, min(part.stop * PATCH, rows), responses
        ),
        -(-rows // PATCH) if columns else 0,
        1 + 2**11 // max(columns, 1),
        threads,
    )
    return responses


def describe(
    rgb: ArrayLike,
    boundary: str = "wrap",
    threads: int | None = None,
    *,
    out: np.ndarray | None = None,
    mask: ArrayLike | None = None,
) -> np.ndarray:
    """Compute the Gabor descriptor of every whole 32 px patch.

    Parameters
    ----------
    rgb : uint8 array of shape (rows, columns, 3), in any memory layout
    boundary : {"wrap", "continuous"}
        Filter each patch alone, wrapping around, or the whole image, mirrored at its edge.
    threads : int, optional
    out : C-contiguous float32 array, optional
    mask : bool array, optional
        Of shape (rows, columns): H = E = 0 where it is false. Of the patch grid's shape: patches
        where it is false are not computed, and are all zeros.

    Returns
    -------
    float32 array of shape (rows // 32, columns // 32, 96)
        24 means and 24 variances of haematoxylin, then of eosin.

    Examples
    --------
    >>> describe(np.full((64, 100, 3), 200, np.uint8)).shape
    (2, 3, 96)
    """
    image = rgb_image(rgb)
    if not isinstance(boundary, str) or boundary not in BOUNDARIES:
        raise BraffastError(f"boundary must be 'wrap' or 'continuous', not {boundary!r}.")
    grid = (image.shape[0] // PATCH, image.shape[1] // PATCH)
    descriptors = output(out, (*grid, GABOR_VALUES), np.float32, image)
    if mask is not None:
        inside = as_array(mask, "mask")
        if inside.dtype.kind not in "biu" or inside.shape not in (image.shape[:2], grid):
            raise BraffastError(
                f"mask must be a bool array of shape {image.shape[:2]} (pixels) or {grid} "
                f"(patches), not {inside.dtype} of shape {inside.shape}."
            )
        if inside.shape == grid:
            descriptors[inside == 0] = 0
            descriptors[inside != 0] = describe_patches(
                image, np.argwhere(inside), boundary, threads
            )
            return descriptors
        image = image.copy()
        image[inside == 0] = 255
    describe_patches(image, None, boundary, threads, out=descriptors.reshape(-1, GABOR_VALUES))
    return descriptors


def describe_patches(
    image: np.ndarray,
    positions: np.ndarray | None,
    boundary: str,
    threads: int | None = 1,
    *,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Describe the patches of a checked image at (row, column) `positions`, or else all of them."""
    kernels, code = plan(), BOUNDARIES.index(boundary)
    across = image.shape[1] // PATCH
    listed = None if positions is None else np.ascontiguousarray(positions, np.int32)
    count = image.shape[0] // PATCH * across if listed is None else len(listed)
    descriptors = np.empty((count, GABOR_VALUES), np.float32) if out is None else out

    def work(part: slice) -> None:
        if listed is not None:
            where = listed[part]
        elif part.start == 0:
            where = None
        else:
            where = np.stack(divmod(np.arange(part.start, part.stop, dtype=np.int32), across), 1)
        kernels.describe(image, code, where, descriptors[part])

    split_work(work, count, 512 if boundary == "wrap" else 64, threads)
    return descriptors


def texture(image: np.ndarray, positions: np.ndarray | None = None) -> np.ndarray:
    """The default recipe's 117 values for the patches at `positions`, or else all of them."""
    listed = None if positions is None else np.ascontiguousarray(positions, np.int32)
    count = image.shape[0] // PATCH * (image.shape[1] // PATCH) if listed is None else len(listed)
    values = np.empty((count, TEXTURE_VALUES), np.float32)
    plan().texture(rgb_image(image), listed, values)
    return values


def quality_measures(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Fine contrast, coarse contrast, mean and maximum of green, as (4, quadrants, patches)."""
    values = np.empty((4, 4, len(positions)), np.float32)
    if len(positions):
        plan().quality(rgb_image(image), np.ascontiguousarray(positions, np.int32), values)
    return values


def shrink_area(
    source: np.ndarray,
    origin: tuple[int, int],
    scale: tuple[float, float],
    out: np.ndarray,
    out_origin: tuple[int, int],
) -> None:
    """Fill `out` by area averaging a part of a large image. Pairs are (y, x).

    `source` starts at `origin` in the large image, and `out` at `out_origin` in the shrunken one.
    Output pixel i averages the interval [i, i + 1) * scale, as far as `source` holds it.
    """
    if out.size:
        if rgb_image(out, "out") is not out:
            raise BraffastError("out must have its pixels packed in each row.")
        plan().shrink_area(rgb_image(source, "source"), origin, scale, out, out_origin)
