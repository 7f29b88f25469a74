"""Pixels for the report: windows that show each codeword, and maps of telling slides."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from braffast.errors import BraffastError
from braffast.kernels import PATCH
from braffast.learn.codewords import Example, Survey
from braffast.model.maps import paint, patch_lean, thumbnail
from braffast.report.drawing import INK, NEGATIVE, POSITIVE, add_legend, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from braffast.cohort.store import StoredSlide
    from braffast.model.model import Model
    from braffast.slides.slide import View

Image = NDArray[np.uint8]
EXAMPLE_SIDE = 160
_MAP_SIDE = 560
_SHEET_COLUMNS = 8


@dataclass
class Pictures:
    """Windows by example, a thumbnail and its map by slide, and the slides that did not open."""

    windows: dict[Example, Image] = field(default_factory=dict)
    maps: dict[int, tuple[Image, Image]] = field(default_factory=dict)
    unreadable: list[int] = field(default_factory=list)


def read_pictures(model: Model, described: Sequence[StoredSlide], found: Survey) -> Pictures:
    """Open each slide that is shown, once. One that has gone costs its pictures, not the report."""
    wanted: dict[int, set[Example]] = defaultdict(set)
    for examples in found.examples.values():
        for example in examples:
            wanted[example.slide].add(example)
    pictures = Pictures()
    for index in sorted({*wanted, *found.maps}):
        try:
            with described[index].open() as slide:
                view = slide.view(model.recipe.mpp)
                for example in sorted(wanted[index]):
                    pictures.windows[example] = _window(view, example)
                if index in found.maps:
                    windows, plain = found.maps[index], thumbnail(slide, _MAP_SIDE)
                    lean = patch_lean(windows, model.codeword_signs)
                    pictures.maps[index] = plain, paint(plain, lean, windows, slide)
        except BraffastError:
            pictures.unreadable.append(index)
    return pictures


def contact_sheet(windows: dict[int, Image]) -> Axes:
    """Lay out one window per codeword, under its number."""
    columns = min(len(windows), _SHEET_COLUMNS)
    rows = -(-len(windows) // columns)
    across, down = 1.06, 1.24
    axes = new_figure(max(columns * 1.2, 2), rows * 1.4 + 0.3).add_subplot()
    for place, (codeword, pixels) in enumerate(windows.items()):
        left, top = place % columns * across, place // columns * down
        height, width = np.array(pixels.shape[:2]) / max(pixels.shape[:2])
        axes.imshow(pixels, extent=(left, left + width, top + height, top), origin="upper")
        axes.text(left, top - 0.04, str(codeword), color=INK, fontsize=9)
    axes.set(xlim=(0, columns * across - 0.06), ylim=(rows * down - 0.24, -0.18))
    axes.set_axis_off()
    return axes


def map_sheet(plain: Image, painted: Image, classes: tuple[str, str]) -> Axes:
    """Put a thumbnail beside its map, under a key."""
    gap = np.full((len(plain), max(plain.shape[1] // 50, 1), 3), 255, np.uint8)
    both = np.hstack([plain, gap, painted])
    axes = new_figure(8, min(8 * len(both) / both.shape[1], 6) + 0.6).add_subplot()
    axes.imshow(both, origin="upper")
    for name, colour in zip(classes, (POSITIVE, NEGATIVE), strict=True):
        axes.plot([], [], "s", color=colour, markersize=9, label=f"Commoner in {name}")
    add_legend(axes, 2)
    axes.set_axis_off()
    return axes


def _window(view: View, example: Example) -> Image:
    import pyvips

    top, left, side = example.top * PATCH, example.left * PATCH, example.size * PATCH
    pixels = view.read(top, left, min(side, view.height - top), min(side, view.width - left))
    factor = EXAMPLE_SIDE / max(pixels.shape[:2])
    return pyvips.Image.new_from_array(pixels).resize(factor).numpy() if factor < 1 else pixels
