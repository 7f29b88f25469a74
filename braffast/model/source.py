"""A slide as the user names it: the file, its outline and its resolution."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.slides.outlines.find import find_outline
from braffast.slides.overview import Grid
from braffast.slides.region import Region, outline_region
from braffast.slides.slide import Slide, array_slide, open_slide
from braffast.slides.tissue import tissue_region

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

    Outline: TypeAlias = PathLike | BaseGeometry


@dataclass(frozen=True)
class SlideSource:
    """Without an outline, the region is the tissue."""

    slide: PathLike | np.ndarray
    outline: Outline | None = None
    outline_classes: tuple[str, ...] = ()
    mpp: float | None = None
    force_mpp: bool = False

    def open(self) -> Slide:
        if isinstance(self.slide, str | os.PathLike):
            return open_slide(self.slide, self.mpp, force_mpp=self.force_mpp)
        if self.mpp is None:
            raise BraffastError(
                "A slide is a path, or a uint8 RGB array with its resolution: give mpp=, in µm/px."
            )
        return array_slide(self.slide, self.mpp)


def region_of(
    slide: Slide, view: Grid, outline: Outline | None, classes: tuple[str, ...]
) -> Region:
    if outline is None:
        return tissue_region(slide, view)
    from braffast.slides.outlines.read import outline_for_slide

    return outline_region(outline_for_slide(outline, slide, classes), slide, view)


def outline_beside(slide: PathLike | np.ndarray) -> PathLike | None:
    return find_outline(slide) if isinstance(slide, str | os.PathLike) else None
