"""The texture descriptor: of single patches, and of windows at two resolutions.

docs/method.md lists the 117 values whose places are named here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from braffast.features.blocks import Patches, count_by_square
from braffast.features.descriptor import Descriptor
from braffast.kernels import (
    GABOR_VALUES,
    MOMENT_UNIT,
    PATCH,
    STAINS,
    TEXTURE_VALUES,
    moment_sums,
    shrink_area,
    sum_by_code,
    texture,
)

SHAPE_VALUES = 109  # those that come before colour
_MEANS = [109, 110, 111]
_SLOPES_ON_GREY = [112, 113, 114]  # of haematoxylin, eosin and grey itself
_PLAIN_SLOPE_PATTERNS = [22, 23, 42, 43]
# Edges, ridges and blobs that coincide, as they do where a few nuclei lie in plain cytoplasm.
_LONE_SPOT_CORRELATIONS = [92, 99, 101, 107]
_GREY = (0.299, 0.587, 0.114)
# From haematoxylin, eosin and grey back to the densities of red, green and blue.
_TO_DENSITY = np.linalg.inv(np.c_[np.linalg.pinv(STAINS), _GREY])
# Blue's share of the density, less green's and a little red's: DAB is above 0, H&E near -0.3.
_BROWN = (-0.25, -0.75, 1)
# From those densities to the amount of eosin beside haematoxylin and Ruifrok and Johnston's DAB.
_TO_EOSIN = np.linalg.inv([*STAINS, (0.268, 0.570, 0.776)])[:, 1]
# The coarse values come from a quarter as many patches, and are noisier.
_COARSE_EMPHASIS = 0.7


class Traits(NamedTuple):
    """Plain properties of tissue, by which the unusual is known. Each has a value for each row."""

    contrast: np.ndarray  # near 1 where every patch has texture, and near 0 for glass
    brownness: np.ndarray  # of the stain that varies within a patch
    eosin: np.ndarray  # its share of the mean density: 0 in an immunostain
    smoothness: np.ndarray  # how much is plain slopes, as blur leaves it
    sparseness: np.ndarray  # high in muscle and fibrous tissue, low among crowded nuclei


def traits(values: np.ndarray) -> Traits:
    """The traits of rows that start with the mean of some patches' texture values."""
    mean, density = (
        np.einsum("...i,ij->...j", values[..., columns], _TO_DENSITY)
        for columns in (_MEANS, _SLOPES_ON_GREY)
    )
    return Traits(
        contrast=values[..., _SLOPES_ON_GREY[2]],
        brownness=(density * _BROWN).sum(-1) / (np.abs(density).sum(-1) + 1e-6),
        eosin=(mean * _TO_EOSIN).sum(-1) / (np.abs(mean).sum(-1) + 1e-6),
        smoothness=values[..., _PLAIN_SLOPE_PATTERNS].sum(-1),
        sparseness=values[..., _LONE_SPOT_CORRELATIONS].sum(-1),
    )


@dataclass(frozen=True)
class Texture(Descriptor):
    """117 values for each patch, which flips and quarter turns do not change."""

    name = "texture"

    @property
    def width(self) -> int:
        return TEXTURE_VALUES

    @property
    def patch_width(self) -> int:
        return GABOR_VALUES + TEXTURE_VALUES

    def patch_values(self, patches: Patches) -> np.ndarray:
        return texture(patches.pixels, patches.within)

    @staticmethod
    def sums(values: np.ndarray) -> np.ndarray:
        """Sums for `mean_and_deviation`, in whole numbers so that their order changes no bit.

        They hold values up to ±32, which only a drawn ramp of grey passes.
        """
        return moment_sums(values)

    @staticmethod
    def mean_and_deviation(sums: np.ndarray, count: int) -> np.ndarray:
        mean, square = sums / count
        return np.r_[mean, np.sqrt(np.maximum(square - mean * mean, 0))] / MOMENT_UNIT


@dataclass(frozen=True)
class WindowTexture(Texture):
    """For each window, the mean of its patches' texture values, then the same at half the size.

    A coarse patch covers 2 × 2 patches, all of which must be kept. A window with none gets no row.
    """

    name = "window texture"
    window: int = 4

    @property
    def width(self) -> int:
        return 2 * TEXTURE_VALUES

    @property
    def patch_size(self) -> int:
        return self.window * PATCH

    @property
    def variant(self) -> int:
        return self.window

    @property
    def scales(self) -> tuple[slice, slice]:
        """The columns that measure the same shapes at the working resolution, and at half of it."""
        return slice(SHAPE_VALUES), slice(TEXTURE_VALUES, TEXTURE_VALUES + SHAPE_VALUES)

    @property
    def emphasis(self) -> np.ndarray:
        """Colour tells the lab rather than the tissue, and does not count."""
        emphasis, (fine, coarse) = np.zeros(self.width), self.scales
        emphasis[fine], emphasis[coarse] = 1, _COARSE_EMPHASIS
        return emphasis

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
        halves, counts = [], []
        for places, each in ((patches.within, values), (2 * coarse, texture(half, coarse))):
            index = (places // self.window @ (across, 1)).astype(np.int32)
            counts.append(np.bincount(index, minlength=windows))
            halves.append(sum_by_code(each, 1 / counts[-1][index], index, windows))
        used = np.flatnonzero(counts[1])
        corner = (patches.positions[0] - patches.within[0]) // self.window
        positions = np.stack(np.divmod(used, across), axis=1) + corner
        return positions, np.hstack(halves, dtype=np.float32)[used], counts[0][used]

    def squares(self, kept: np.ndarray) -> np.ndarray:
        has_coarse = np.zeros_like(kept)
        has_coarse[::2, ::2] = count_by_square(kept, 2) == 4
        return count_by_square(kept, self.window) * (count_by_square(has_coarse, self.window) > 0)

    def regroup(
        self, with_gabor: np.ndarray, kept: np.ndarray, other: "WindowTexture", rows: np.ndarray
    ) -> np.ndarray:
        """Rows for these windows, from every patch's values and the `rows` of other windows."""

        def row_of_patch(descriptor: WindowTexture) -> np.ndarray:
            used = descriptor.squares(kept) > 0
            numbers = np.where(used, np.cumsum(used).reshape(used.shape) - 1, -1).astype(np.int32)
            return numbers[tuple(np.argwhere(kept).T // descriptor.window)]

        ours, theirs = row_of_patch(self), row_of_patch(other)
        count, known = int(ours.max(initial=-1)) + 1, (ours >= 0) & (theirs >= 0)
        values = np.hstack([with_gabor[known, GABOR_VALUES:], rows[theirs[known], TEXTURE_VALUES:]])
        shares = 1 / np.bincount(ours[known])[ours[known]]
        return sum_by_code(values, shares, ours[known], count).astype(np.float32)

    def of_images(self, images: Sequence[tuple[np.ndarray, np.ndarray | None]]) -> np.ndarray:
        """A row for each small image that has a coarse patch, taken as one window.

        Each comes with the grid of its patches that are kept, or None for all.
        """
        grids = [np.floor_divide(pixels.shape[:2], PATCH) for pixels, _ in images]
        if not grids:
            return np.empty((0, self.width), np.float32)
        side = (int(np.max(grids)) + 1) // 2 * 2
        strip = np.zeros((len(images), side * PATCH, side * PATCH, 3), np.uint8)
        flags = np.zeros((len(images), side, side), bool)
        for index, ((pixels, kept), (rows, columns)) in enumerate(zip(images, grids, strict=True)):
            used = pixels[: rows * PATCH, : columns * PATCH]
            strip[index, : rows * PATCH, : columns * PATCH] = used
            flags[index, :rows, :columns] = True if kept is None else kept
        within = np.argwhere(flags.reshape(-1, side))
        patches = Patches(strip.reshape(-1, side * PATCH, 3), within, within)
        return WindowTexture(side).rows(patches, self.patch_values(patches))[1]
