"""The rows that the window model learns from: a window's texture, and a descriptor's own values.

Every row starts with texture, whatever the descriptor, because the flag reads the stain and the
resolution from it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from braffast.features.blocks import Patches, count_by_square
from braffast.features.descriptor import LEAST_VARIANCE, Descriptor
from braffast.features.texture import SHAPE_VALUES, Texture
from braffast.kernels import GABOR_VALUES, PATCH, TEXTURE_VALUES, shrink_area, sum_by_code, texture

# A row's texture at the working resolution and at half of it, and the rest.
_FINE = slice(0, TEXTURE_VALUES)
_COARSE = slice(TEXTURE_VALUES, 2 * TEXTURE_VALUES)
_OWN = slice(2 * TEXTURE_VALUES, None)
# The columns that measure the same shapes at those two resolutions.
FINE_SHAPES = slice(_FINE.start, _FINE.start + SHAPE_VALUES)
COARSE_SHAPES = slice(_COARSE.start, _COARSE.start + SHAPE_VALUES)
# The coarse values come from a quarter as many patches, and are noisier.
_COARSE_EMPHASIS = 0.7


@dataclass(frozen=True)
class WindowValues(Descriptor, in_recipes=False):
    """For each window, the means over its patches: of texture, of coarse texture, and of `own`.

    A coarse patch covers 2 × 2 patches, all of which must be kept. A window with none gets no row.
    """

    version = Texture.version
    window: int = 4
    own: Descriptor | None = None

    @property
    def name(self) -> str:  # type: ignore[override]
        if self.own is None:
            return "window texture"
        variant = "" if self.own.variant is None else f" {self.own.variant}"
        return f"window {self.own.name} {self.own.version}{variant}"

    @property
    def context(self) -> int:  # type: ignore[override]
        return math.lcm(2, self.own.context) if self.own else 2

    @property
    def width(self) -> int:
        return 2 * TEXTURE_VALUES + (self.own.width if self.own else 0)

    @property
    def values_per_patch(self) -> int:
        return self.width - TEXTURE_VALUES

    @property
    def patch_size(self) -> int:
        return self.window * PATCH

    @property
    def variant(self) -> int:
        return self.window

    @property
    def emphasis(self) -> np.ndarray:
        """The texture's colour values tell the lab rather than the tissue, and do not count."""
        emphasis = np.zeros(self.width)
        emphasis[FINE_SHAPES] = 1
        emphasis[COARSE_SHAPES] = _COARSE_EMPHASIS
        if self.own:
            emphasis *= self.own.texture_emphasis
            emphasis[_OWN] = self.own.emphasis
        return emphasis

    @property
    def offsets(self) -> np.ndarray | None:
        return self.own.offsets if self.own else None

    def variances(self, measured: np.ndarray, means: np.ndarray) -> np.ndarray:
        variances = measured + LEAST_VARIANCE
        if self.own:
            variances[_OWN] = self.own.variances(measured[_OWN], means[_OWN])
        return variances

    def patch_values(self, patches: Patches) -> np.ndarray:
        values = texture(patches.pixels, patches.within)
        return np.hstack([values, self.own.checked_values(patches)]) if self.own else values

    def rows(self, patches: Patches, values: np.ndarray) -> tuple[np.ndarray, ...]:
        # Blocks start on the grid of windows and of coarse patches, so their own grid serves.
        kept = np.zeros(np.floor_divide(patches.pixels.shape[:2], PATCH), bool)
        kept[tuple(patches.within.T)] = True
        coarse = np.argwhere(count_by_square(kept, 2) == 4)
        if not len(coarse):
            return np.empty((0, 2), int), np.empty((0, self.width), np.float32), np.empty(0, int)
        half = np.empty((*np.multiply(kept.shape, PATCH // 2), 3), np.uint8)
        shrink_area(patches.pixels, (0, 0), (2, 2), half, (0, 0))
        across = -(-len(kept[0]) // self.window)
        windows = -(-len(kept) // self.window) * across

        def window_of(places: np.ndarray) -> np.ndarray:
            return (places // self.window) @ (across, 1)

        means, counts = _means(values, window_of(patches.within), windows)
        coarse_means, coarse_counts = _means(texture(half, coarse), window_of(2 * coarse), windows)
        used = np.flatnonzero(coarse_counts)
        corner = (patches.positions[0] - patches.within[0]) // self.window
        positions = np.stack(np.divmod(used, across), axis=1) + corner
        return positions, _joined(means[used], coarse_means[used]), counts[used]

    def squares(self, kept: np.ndarray) -> np.ndarray:
        has_coarse = np.zeros_like(kept)
        has_coarse[::2, ::2] = count_by_square(kept, 2) == 4
        return count_by_square(kept, self.window) * (count_by_square(has_coarse, self.window) > 0)

    def regroup(
        self, with_gabor: np.ndarray, kept: np.ndarray, other: "WindowValues", rows: np.ndarray
    ) -> np.ndarray:
        """Rows for these windows, from every patch's values and the `rows` of other windows."""

        def row_of_patch(descriptor: WindowValues) -> np.ndarray:
            used = descriptor.squares(kept) > 0
            numbers = np.where(used, np.cumsum(used).reshape(used.shape) - 1, -1)
            return numbers[tuple(np.argwhere(kept).T // descriptor.window)]

        ours, theirs = row_of_patch(self), row_of_patch(other)
        known = (ours >= 0) & (theirs >= 0)
        values = _joined(with_gabor[known, GABOR_VALUES:], rows[theirs[known], _COARSE])
        means, _ = _means(values, ours[known], int(ours.max(initial=-1)) + 1)
        return means.astype(np.float32)

    def of_images(self, images: Sequence[tuple[np.ndarray, np.ndarray | None]]) -> np.ndarray:
        """A row for each small image that has a coarse patch, taken as one window.

        Each comes with the grid of its patches that are kept, or None for all.
        """
        grids = [np.floor_divide(pixels.shape[:2], PATCH) for pixels, _ in images]
        if not grids:
            return np.empty((0, self.width), np.float32)
        side = math.ceil(np.max(grids) / self.context) * self.context
        strip = np.zeros((len(images), side * PATCH, side * PATCH, 3), np.uint8)
        flags = np.zeros((len(images), side, side), bool)
        for index, ((pixels, kept), (rows, columns)) in enumerate(zip(images, grids, strict=True)):
            used = pixels[: rows * PATCH, : columns * PATCH]
            strip[index, : rows * PATCH, : columns * PATCH] = used
            flags[index, :rows, :columns] = True if kept is None else kept
        within = np.argwhere(flags.reshape(-1, side))
        patches = Patches(strip.reshape(-1, side * PATCH, 3), within, within)
        return replace(self, window=side).rows(patches, self.patch_values(patches))[1]


def _means(values: np.ndarray, window: np.ndarray, windows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of the rows that each window has, and their number."""
    counts = np.bincount(window, minlength=windows)
    return sum_by_code(values, 1 / counts[window], window.astype(np.int32), windows), counts


def _joined(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """Put the coarse texture between the two parts of `patch_values`."""
    parts = fine[:, :TEXTURE_VALUES], coarse, fine[:, TEXTURE_VALUES:]
    return np.hstack(parts, dtype=np.float32)
