"""The one rule for a slide's region: an outline, a pen ring or the whole tissue."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.regions.outlines.find import class_names, find_outline, inherited
from braffast.regions.overview import Grid
from braffast.regions.region import Region, outline_region, tissue_region
from braffast.slides.slide import Slide, array_slide, open_slide

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

    Outline: TypeAlias = PathLike | BaseGeometry


@dataclass(frozen=True)
class SlideSource:
    """A slide with its resolution and region. With no outline and no pen, that is the tissue."""

    slide: PathLike | np.ndarray | None  # None where a host pushes the pixels
    outline: Outline | None = None
    outline_classes: tuple[str, ...] = ()
    mpp: float | None = None
    force_mpp: bool = False
    pen: bool = False
    or_tissue: bool = False  # where there is no ring, for a tumour finder to search
    quick: bool = False  # read only a sample of the region

    @property
    def outlined(self) -> bool:
        return self.outline is not None or self.pen

    def as_tissue(self) -> SlideSource:
        """The same slide, with all its tissue as the region."""
        return replace(self, outline=None, pen=False, or_tissue=False)

    def open(self) -> Slide:
        if isinstance(self.slide, str | os.PathLike):
            return open_slide(self.slide, self.mpp, force_mpp=self.force_mpp)
        if self.mpp is None or self.slide is None:
            raise BraffastError(
                "A slide is a path, or a uint8 RGB array with its resolution: give mpp=, in µm/px."
            )
        return array_slide(self.slide, self.mpp)

    def region(self, slide: Slide, view: Grid, *, quality: bool) -> Region:
        """The patches of the open `slide` that count."""
        if self.outline is None and self.pen:
            from braffast.regions.pen import NoRingError, pen_outline

            with suppress(NoRingError) if self.or_tissue else nullcontext():
                return outline_region(pen_outline(slide), slide, view, quality=quality)
        if self.outline is None:
            return tissue_region(slide, view, quality=quality)
        from braffast.regions.outlines.read import outline_for_slide

        geometry = outline_for_slide(self.outline, slide, self.outline_classes)
        return outline_region(geometry, slide, view, quality=quality)


@dataclass(frozen=True)
class TrainedRegion:
    """The kind of region that a model was trained on."""

    outlined: bool
    outline_classes: tuple[str, ...] = ()
    pen: bool = False
    finder: bool = False  # it finds the tumour in the tissue of a slide with no outline
    tile_values: bool = False  # it reads files of features, and no slide


@dataclass(frozen=True, kw_only=True)
class RegionRule:
    """What the user asked for, and what the model was trained on, if there is a model.

    With no model, a slide's outline is used if it has one. A model keeps to its own kind of
    region, unless the user asks for another by naming outlines, their classes or the pen. One with
    a tumour finder is given the tissue where there is no outline, and finds the tumour in it.
    """

    outline_classes: str | Iterable[str] | None = None
    outline_dir: PathLike | None = None
    whole_tissue: bool = False
    pen: bool = False
    force_mpp: bool = False
    quick: bool = False
    trained: TrainedRegion | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "outline_classes", class_names(self.outline_classes))
        if self.pen and self.whole_tissue:
            raise BraffastError("--pen and --whole-tissue name two regions. Give one of them.")

    @property
    def uses_outlines(self) -> bool:
        """Whether outline files are looked for."""
        if self.whole_tissue or self.pen:
            return False
        asked = bool(self.outline_classes) or self.outline_dir is not None
        return asked or self.trained is None or self.trained.outlined

    @property
    def text(self) -> str:
        """The region in words."""
        if self.trained and self.trained.tile_values:
            return "every tile"
        finder = self.trained and self.trained.finder
        if not (self.pen or self.uses_outlines):
            return "the tumour that the model finds" if finder else "the whole tissue"
        kind = "pen rings" if self.pen or (self.trained and self.trained.pen) else "outlines"
        return f"inside {kind}" + ", or else the tumour that it finds" * bool(
            finder and not self.pen
        )

    def source(
        self,
        slide: PathLike | np.ndarray | None,
        outline: Outline | None = None,
        mpp: float | None = None,
        *,
        listed: PathLike | None = None,
        search: bool = True,
    ) -> SlideSource:
        """Settle one slide's region, without opening it.

        `outline` was given for this call, so it asks for itself. `listed` is the outline that a
        table names, which counts as one beside the slide does. Whoever lists slides has
        looked beside them already, and turns `search` off.
        """
        trained = self.trained
        pen = self.pen and outline is None
        own = trained.outline_classes if trained else ()
        classes = inherited(class_names(self.outline_classes), own)
        if self.whole_tissue:
            outline = None
        elif outline is None and self.uses_outlines:
            outline = listed
            if not listed and search and isinstance(slide, str | os.PathLike):
                outline = find_outline(slide, self.outline_dir)
            if outline is None and trained:
                # Neither a ring nor the finder can stand in for other classes than the model's.
                if not (trained.pen or trained.finder) or set(classes) != set(own):
                    raise self._no_outline(slide, trained)
                pen = trained.pen
        or_tissue = pen and not self.pen and trained is not None and trained.finder
        return SlideSource(slide, outline, classes, mpp, self.force_mpp, pen, or_tissue, self.quick)

    @staticmethod
    def _no_outline(slide: object, trained: TrainedRegion) -> BraffastError:
        why = (
            "the model was trained inside outlines"
            if trained.outlined
            else "outlines were asked for"
        )
        if not isinstance(slide, str | os.PathLike):
            return BraffastError(f"The slide has no outline, but {why}. Give outline=.")
        if not os.path.exists(slide):  # noqa: PTH110 (never raises)
            return BraffastError(f"{slide}: no such file. Check the path.")
        return BraffastError(
            f"{slide}: {why}, and this slide has none. Put one beside it, with its name, or give "
            "--outline-dir, or --pen if the tumour is ringed on the glass."
        )
