"""A slide that another program decodes: its geometry, and an overview."""

import operator
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from braffast.errors import BraffastError
from braffast.kernels.checks import rgb_image
from braffast.slides.file import naming
from braffast.slides.level import (
    ArrayLevel,
    Level,
    Pair,
    Pixels,
    Pyramid,
    Size,
    paste,
    stack_levels,
    true_downsample,
)
from braffast.slides.resolution import checked_mpp
from braffast.slides.slide import Slide
from braffast.slides.view import View

Overview = Pixels | Callable[[int], Pixels]
_NAME = "the pushed slide"


class _HostLevel(Level):
    def __init__(self, index: int, shape: Size, overview: Overview) -> None:
        super().__init__(*shape)
        self.index, self._overview = index, overview
        self._pixels: Pixels | None = None

    def fill(self, out: Pixels, top: int, left: int) -> None:
        if self._pixels is None:
            assert callable(self._overview)
            self._pixels = rgb_image(self._overview(self.index), "the overview")
        if self._pixels.shape[:2] != (self.height, self.width):
            raise BraffastError(
                f"the overview has shape {self._pixels.shape[:2]}, but level {self.index} has "
                f"{self.height} rows and {self.width} columns. Give levels as (height, width)."
            )
        paste(out, top, left, self._pixels, 0, 0)

    def close(self) -> None:
        self._pixels = None


class HostSlide(Slide):
    """Only its overview can be read."""

    def __init__(self, shapes: Sequence[Size], mpp: float | Pair, overview: Overview) -> None:
        try:
            sizes = [(operator.index(height), operator.index(width)) for height, width in shapes]
        except (TypeError, ValueError):
            sizes = []
        if not sizes or min(map(min, sizes)) < 1:
            raise BraffastError(f"levels must list (height, width) pairs above 0, not {shapes!r}.")
        with naming(_NAME), ExitStack() as resources:
            base, *smaller = (_HostLevel(index, size, overview) for index, size in enumerate(sizes))
            self._host_levels: list[Level] = [base, *smaller]
            for level in self._host_levels:
                resources.callback(level.close)
            pyramid = Pyramid("pushed", stack_levels(base, list(smaller)))
            super().__init__(None, _NAME, pyramid, checked_mpp(mpp), resources.pop_all())
        self._thumbnail = None if callable(overview) else self._as_slide(overview)

    def working_view(self, mpp: float, snap: bool) -> tuple[View, int]:
        """The view at the working resolution, and the host's index of its level."""
        view = self.view(mpp, snap=snap)
        return view, self._host_levels.index(self.levels[view.level])

    def overview(self, at_mpp: float) -> View:
        if self._thumbnail is None:
            return super().overview(at_mpp)
        finest = self.mpp_yx[0] * self._thumbnail.levels[0].downsample[0]
        return self._thumbnail.view(at_mpp, exact=finest > at_mpp)

    def _as_slide(self, overview: Pixels) -> Slide:
        pixels = rgb_image(overview, "overview")
        shape = pixels.shape[0], pixels.shape[1]
        downsample = true_downsample((self.height, self.width), shape) if pixels.size else None
        if not downsample:
            raise BraffastError(
                f"An overview of shape {shape} cannot show the whole of a slide with {self.height} "
                f"rows and {self.width} columns. Give levels as (height, width)."
            )
        level = ArrayLevel(pixels)
        level.downsample = downsample
        return Slide(None, _NAME, Pyramid("pushed", [level]), self.mpp_yx, ExitStack())
