"""A slide's descriptors, in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np

from braffast.caching import cached_property
from braffast.features.collector import ROWS_AT_ONCE, Collector, Rows
from braffast.features.scan import scan
from braffast.features.windows import WindowValues
from braffast.files import PathLike
from braffast.model.recipe import Recipe, load_recipe
from braffast.regions.choice import RegionRule

if TYPE_CHECKING:
    from braffast.regions.choice import Outline


class _RowBuffer:
    """Room for a row at each true cell of a grid, filled in any order."""

    def __init__(self, cells: np.ndarray, width: int) -> None:
        self._shape, self._places = cells.shape, np.flatnonzero(cells)
        self._rows = np.empty((len(self._places), width), np.float32)

    def put(self, positions: np.ndarray, rows: np.ndarray) -> None:
        places = np.ravel_multi_index(tuple(positions.T), self._shape)
        self._rows[np.searchsorted(self._places, places)] = rows

    def at(self, cells: np.ndarray) -> np.ndarray:
        filled = cells.ravel()[self._places] > 0
        return self._rows if filled.all() else self._rows[filled]


class SlideDescriptors:
    """What `describe_slide` found. The `estimators` learn from a list of these.

    Attributes
    ----------
    descriptors : float32 array of shape (patches, 96 or more)
        The 96 values of `describe`, then any that the recipe adds. Patches are in reading order.
    positions : int array of shape (patches, 2)
        Row and column on the patch grid.
    boxes : int array of shape (patches, 4)
        Top, left, bottom and right, in full-resolution pixels.
    in_focus : bool array of shape (patches,)
        Only these are learnt from. Patches under ink, folds or glass are not listed at all.
    """

    def __init__(self, collector: Collector) -> None:
        self.layout, self.extraction = collector.layout, collector.extraction
        descriptor, kept = self.extraction.descriptor, self.layout.kept
        self._collector = collector
        self._patches = _RowBuffer(kept, descriptor.patch_width)
        self._squares = _RowBuffer(descriptor.squares(kept), descriptor.width)

    def take(self, rows: Rows) -> None:
        descriptor = self.extraction.descriptor
        self._patches.put(
            rows.patches.positions, descriptor.with_gabor(rows.patches, rows.patch_values)
        )
        if len((blurred := rows.blurred).positions):
            values = descriptor.with_gabor(blurred, descriptor.checked_values(blurred))
            self._patches.put(blurred.positions, values)
        self._squares.put(rows.positions, rows.values)

    def finish(self) -> Self:
        """Drop the patches that turned out to be no tissue, and all pixels."""
        if hasattr(self, "_collector"):
            kept, tissue = self.layout.kept, self.layout.tissue
            self.positions, self.descriptors = np.argwhere(tissue), self._patches.at(tissue)
            self.in_focus = kept[tissue]
            self._features = self._squares.at(self.extraction.descriptor.squares(kept))
            self.count, self.row_count = len(self.positions), len(self._features)
            self.sample = self._collector.sampled()
            self.offsets = self._collector.sampled(offsets=True)
            del self._collector, self._patches, self._squares
        return self

    @cached_property
    def boxes(self) -> np.ndarray:
        return self.layout.boxes(self.positions)

    def regrouped(self, window: int) -> Self:
        """A copy with windows of another size. A patch keeps its own window's coarse values."""
        old = self.extraction.descriptor
        if not isinstance(old, WindowValues) or old.window == window:
            return self
        new = replace(old, window=window)
        found, kept = copy(self), self.layout.kept
        found.extraction = replace(self.extraction, descriptor=new)
        found._features = new.regroup(self.descriptors[self.in_focus], kept, old, self._features)
        found.row_count = len(found._features)
        return found

    def features_at(self, rows: np.ndarray) -> np.ndarray:
        return self._features[rows]

    def each_features(self) -> Iterator[np.ndarray]:
        for start in range(0, self.row_count, ROWS_AT_ONCE):
            yield self._features[start : start + ROWS_AT_ONCE]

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
    pen: bool = False,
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
    recipe : "default", "texture", "paper", a TOML file or a Recipe
    threads : int, optional
    outline_classes : str or list of str, optional
        The outline's classes to use; by default those that name tumour.
    whole_tissue : bool
        Use the tissue, whatever outline there is.
    pen : bool
        Use the inside of the pen rings on the glass.
    force_mpp : bool
        Use `mpp` even where the file states another.
    progress : bool
        Draw a bar on standard error.

    Examples
    --------
    >>> describe_slide("S1.ndpi", recipe="paper").descriptors.shape[1]
    96
    """
    rule = RegionRule(
        outline_classes=outline_classes, whole_tissue=whole_tissue, pen=pen, force_mpp=force_mpp
    )
    source, extraction = rule.source(path, outline, mpp), load_recipe(recipe).extraction
    with scan(source, extraction, sampled=True, threads=threads) as opened:
        found = SlideDescriptors(opened.collector)
        opened.run(found.take, threads, progress)
    return found.finish()
