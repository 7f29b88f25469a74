"""Opening a slide, whatever its format."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.slides.file import UnreadableError, naming
from braffast.slides.formats.detect import read_pyramid
from braffast.slides.level import SMALL_PIXELS, ArrayLevel, Level, Pair, Pixels, Pyramid
from braffast.slides.resolution import (
    WORKING_MPP,
    checked_mpp,
    choose_level,
    settle_mpp,
    snapped_level,
)
from braffast.slides.view import View, checked_rectangle


class Slide:
    """An open slide. Get one from `open_slide`, and close it or use it in a `with` block.

    Attributes
    ----------
    path : Path or None
        None for an image in memory.
    name : str
        What messages call the slide.
    format : str
    height, width : int
        The size at full resolution.
    mpp : float
        µm per pixel at full resolution: the mean of `mpp_yx`, which holds it down and across.
    levels : list
        The pyramid, finest first. Each has `height`, `width` and `downsample` (y, x).
    centre_offset_nm : (x, y) or None
        For NDPI, how far the image's centre lies from the centre of the glass.
    bounds_origin : (x, y)
        The corner of the scanned area, in full-resolution pixels.
    bounds : (left, top, width, height) or None
        The scanned area, where the file holds only a part of the image, as OpenSlide gives it.
    scenes : tuple
        Each scanned region's `name`, `left`, `top`, `width` and `height` in full-resolution
        pixels, in a format that can hold several. All lie in the one image.
    unsuitable : str or None
        What the image is, if its metadata shows that it is not 8-bit brightfield colour.
    """

    def __init__(
        self, path: Path | None, name: str, pyramid: Pyramid, mpp: Pair, resources: ExitStack
    ) -> None:
        self.path, self.name, self.format = path, name, pyramid.format
        self.levels = pyramid.levels
        self.height, self.width = self.levels[0].height, self.levels[0].width
        self.mpp_yx, self.mpp = mpp, (mpp[0] + mpp[1]) / 2
        self.centre_offset_nm = pyramid.centre_offset_nm
        self.bounds_origin, self.bounds = pyramid.bounds_origin, pyramid.bounds
        self.scenes, self.revised = pyramid.scenes, pyramid.revised
        self.unsuitable = pyramid.unsuitable
        self._resources = resources

    def view(
        self, at_mpp: float | Pair = WORKING_MPP, *, exact: bool = False, snap: bool = False
    ) -> View:
        """Give the slide at one resolution, to be read by rectangles.

        A level within 2% of `at_mpp` is used as it is; otherwise the coarsest finer level is
        shrunk by area averaging. A slide is never enlarged: it is used as it is up to 15%
        coarser, and refused beyond. With `exact`, meant for thumbnails, even a level within 2%
        is shrunk, and no slide is too coarse.

        `snap` is the fast way. If that level, or its half, quarter or eighth, is within 3% of
        `at_mpp`, it is used as it is, and a JPEG or JPEG 2000 decoder does the halving.
        """
        with naming(self.name):
            target = checked_mpp(at_mpp, "at_mpp")
        if snap and (found := snapped_level(self.levels, self.mpp_yx, target)):
            index, halvings = found
            level, shrink = self.levels[index], (2.0**halvings,) * 2
            reduced = level.reduced(halvings) if halvings else None
            return View(self.name, level, index, shrink, self.mpp_yx, reduced)
        return self._view(at_mpp, exact, rough=exact)

    def overview(self, at_mpp: float) -> View:
        """Like `view`, for a coarse look: a level that its reader interpolates will do."""
        return self._view(at_mpp, exact=False, rough=True)

    def lacks_overview(self, view: View) -> bool:
        """Whether a large file has no coarser level than the one that `view` decodes."""
        last = self.levels[-1]
        large = self.path is not None and last.height * last.width > SMALL_PIXELS
        return large and self.levels[view.level] is last

    def add_level(self, level: Level) -> View:
        """Add a coarsest level, which is closed with the slide, and give the view of it."""
        self._resources.callback(level.close)
        self.levels = [*self.levels, level]
        return View(self.name, level, len(self.levels) - 1, (1.0, 1.0), self.mpp_yx)

    def _view(self, at_mpp: float | Pair, exact: bool, rough: bool) -> View:
        with naming(self.name):
            target = checked_mpp(at_mpp, "at_mpp")
            index, shrink = choose_level(self.levels, self.mpp_yx, target, exact, rough)
        return View(self.name, self.levels[index], index, shrink, self.mpp_yx)

    def read(
        self, at_mpp: float | Pair = WORKING_MPP, region: tuple[int, int, int, int] | None = None
    ) -> Pixels:
        """Read the slide, or a part of it, into one array.

        Parameters
        ----------
        at_mpp : float
            The resolution, in µm per pixel, under the rules of `view`.
        region : (top, left, rows, columns), optional
            In full-resolution pixels. The result holds every pixel of the whole image at
            `at_mpp` that the region touches.

        Returns
        -------
        uint8 array of shape (rows, columns, 3)
        """
        view = self.view(at_mpp)
        if region is None:
            return view.read(0, 0, view.height, view.width)
        top, left, rows, columns = checked_rectangle(self.name, region, (self.height, self.width))
        top, rows = _touched(top, rows, view.scale[0], view.height)
        left, columns = _touched(left, columns, view.scale[1], view.width)
        return view.read(top, left, rows, columns)

    def strips(self, at_mpp: float | Pair = WORKING_MPP, rows: int = 256) -> Iterator[Pixels]:
        """Give the image of `read` from top to bottom, `rows` rows at a time."""
        if not isinstance(rows, int | np.integer) or rows < 1:
            raise BraffastError(f"{self.name}: rows must be a whole number above 0, not {rows!r}.")
        view = self.view(at_mpp)
        return (
            view.read(top, 0, min(rows, view.height - top), view.width)
            for top in range(0, view.height, rows)
        )

    def close(self) -> None:
        """Close the file and free what was decoded."""
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Slide {self.name}: {self.width} × {self.height} px at {self.mpp:.4g} µm/px>"


def open_slide(
    path: PathLike, mpp: float | Pair | None = None, *, force_mpp: bool = False
) -> Slide:
    """Open a whole-slide image, or a plain image, without decoding it.

    Parameters
    ----------
    path : str or PathLike
        The slide's file. A DICOM slide is named by its folder or by any of its files.
    mpp : float or (y, x), optional
        µm per pixel at full resolution, for a file that states no believable resolution.
        One that differs from the file's by more than 2% is an error.
    force_mpp : bool
        Use `mpp` whatever the file states.

    Raises
    ------
    BraffastError
        If the file is missing, damaged or not an image, or its resolution is unknown.

    Examples
    --------
    >>> with open_slide("S1.ndpi") as slide:
    ...     slide.read(at_mpp=2.0, region=(0, 0, 256, 512)).shape
    (128, 256, 3)
    """
    if not isinstance(path, str | os.PathLike):
        raise BraffastError(f"A slide must be given by its path, not as {type(path).__name__}.")
    name = os.fsdecode(path)
    with naming(name), ExitStack() as resources:
        pyramid = read_pyramid(Path(name), resources)
        if pyramid.mpp_doubt and mpp is None:
            raise UnreadableError(
                f"the resolution is unknown ({pyramid.mpp_doubt}). Give the true one in µm per "
                "pixel with --mpp, an mpp column, or mpp= in Python."
            )
        settled = settle_mpp(pyramid.mpp, mpp, force_mpp)
        return Slide(Path(name), name, pyramid, settled, resources.pop_all())


def array_slide(rgb: Pixels, mpp: float | Pair | None) -> Slide:
    """Treat an image in memory as a slide. The array is not copied.

    Parameters
    ----------
    rgb : uint8 array of shape (rows, columns, 3)
    mpp : float or (y, x)
        µm per pixel.
    """
    name = "the image"
    is_array = isinstance(rgb, np.ndarray)
    if not (is_array and rgb.dtype == np.uint8 and rgb.shape[2:] == (3,) and rgb.size):
        found = f"{rgb.dtype} of shape {rgb.shape}" if is_array else type(rgb).__name__
        raise BraffastError(
            f"An image must be a non-empty uint8 array of shape (rows, columns, 3), not {found}."
        )
    with naming(name):
        pyramid = Pyramid("array", [ArrayLevel(rgb)])
        return Slide(None, name, pyramid, settle_mpp(None, mpp, False), ExitStack())


def _touched(start: int, length: int, scale: float, limit: int) -> tuple[int, int]:
    first = min(math.floor(start / scale + 1e-9), limit)
    return first, max(min(math.ceil((start + length) / scale - 1e-9), limit) - first, 0)
