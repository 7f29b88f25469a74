"""A slide's patch descriptors, in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from braffast.files import PathLike
from braffast.kernels import GABOR_VALUES, PATCH, TEXTURE_VALUES
from braffast.model.augment import Crops
from braffast.model.blocks import Patches
from braffast.model.features import descriptors_of, features_in
from braffast.model.pooling import Pool
from braffast.model.recipe import Recipe, load_recipe
from braffast.model.scan import Layout, scan
from braffast.model.source import SlideSource, outline_beside
from braffast.slides.outlines.find import class_names

if TYPE_CHECKING:
    from braffast.model.source import Outline

ROWS_AT_ONCE = 4096


class Described(Protocol):
    """A slide to learn from, in memory or in a store. Its patches are in reading order."""

    recipe: Recipe
    scan_mpp: float

    @property
    def layout(self) -> Layout: ...
    @property
    def count(self) -> int: ...
    @property
    def pooled(self) -> np.ndarray: ...
    @property
    def shifts(self) -> np.ndarray: ...
    def features_at(self, rows: np.ndarray) -> np.ndarray: ...
    def each_features(self) -> Iterator[np.ndarray]: ...


class SlideDescriptors:
    """What `describe_slide` found. `TwoLevelCodebook` learns from a list of these.

    Attributes
    ----------
    descriptors : float32 array of shape (patches, 96 or more)
        The 96 values of `describe`, then any that the recipe adds. Patches are in reading order.
    positions : int array of shape (patches, 2)
        Row and column on the patch grid.
    boxes : int array of shape (patches, 4)
        Top, left, bottom and right, in full-resolution pixels.
    """

    def __init__(self, layout: Layout, recipe: Recipe) -> None:
        self.layout, self.recipe, self.scan_mpp = layout, recipe, layout.scan_mpp
        self._places = np.flatnonzero(layout.kept)
        self.count = len(self._places)
        self.positions = np.stack(np.unravel_index(self._places, layout.kept.shape), axis=1)
        values = GABOR_VALUES + TEXTURE_VALUES * recipe.textured
        self.descriptors = np.empty((self.count, values), np.float32)
        self._crops = Crops(layout.kept) if recipe.textured else None

    def take(self, patches: Patches) -> None:
        places = np.ravel_multi_index(tuple(patches.positions.T), self.layout.kept.shape)
        self.descriptors[np.searchsorted(self._places, places)] = descriptors_of(
            patches, self.recipe
        )
        if self._crops:
            self._crops.take(patches)

    @cached_property
    def boxes(self) -> np.ndarray:
        corners = np.hstack([self.positions, self.positions + 1])
        return np.rint(corners * PATCH * np.tile(self.layout.scale, 2)).astype(np.int64)

    @cached_property
    def pooled(self) -> np.ndarray:
        pool = Pool()
        for features in self.each_features():
            pool.add(features)
        return pool.pooled()

    @cached_property
    def shifts(self) -> np.ndarray:
        assert self._crops is not None
        return self._crops.shifts()

    def features_at(self, rows: np.ndarray) -> np.ndarray:
        return features_in(self.descriptors[rows], self.recipe)

    def each_features(self) -> Iterator[np.ndarray]:
        for start in range(0, self.count, ROWS_AT_ONCE):
            yield features_in(self.descriptors[start : start + ROWS_AT_ONCE], self.recipe)

    def __repr__(self) -> str:
        return f"<SlideDescriptors of {self.layout.name}: {self.count:,} patches>"


def describe_slide(
    path: PathLike | np.ndarray,
    outline: Outline | None = None,
    mpp: float | None = None,
    recipe: Recipe | PathLike = "default",
    threads: int | None = None,
    *,
    outline_classes: str | Iterable[str] | None = None,
    whole_tissue: bool = False,
    force_mpp: bool = False,
    progress: bool = False,
) -> SlideDescriptors:
    """Describe every patch in a slide's region, streaming its pixels.

    Parameters
    ----------
    path : path, or uint8 RGB array with `mpp`
    outline : path or shapely geometry in full-resolution pixels, optional
        By default the outline file beside the slide, and without one the tissue.
    mpp : float, optional
        µm per pixel, for a file that does not state it.
    recipe : "default", "paper", a TOML file or a Recipe
    threads : int, optional
    outline_classes : str or list of str, optional
        The outline's classes to use; by default those that name tumour.
    whole_tissue : bool
        Use the tissue, whatever outline there is.
    force_mpp : bool
        Use `mpp` even where the file states another.
    progress : bool
        Draw a bar on standard error.

    Examples
    --------
    >>> found = describe_slide("S1.ndpi", recipe="paper")  # doctest: +SKIP
    >>> found.descriptors.shape  # doctest: +SKIP
    (48210, 96)
    """
    settings = load_recipe(recipe)
    if whole_tissue or outline is None:
        outline = None if whole_tissue else outline_beside(path)
    source = SlideSource(path, outline, class_names(outline_classes), mpp, force_mpp)
    with scan(source, settings) as opened:
        found = SlideDescriptors(opened.layout, settings)
        opened.run(found.take, threads, progress)
    return found
