"""What a descriptor is: a way to turn a block's patches into rows of values to learn from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from braffast.features.blocks import Patches
from braffast.kernels import PATCH, describe_patches


@dataclass(frozen=True)
class Descriptor(ABC):
    """Only a descriptor knows what its columns mean and what range they have.

    Attributes
    ----------
    name : str
    version : int
        Raised when the same pixels would give other values, so that no store serves stale ones.
    width : int
        The values in a row.
    patch_size : int
        The side in pixels of the square that a row describes: one patch, or a window of them.
    halo : int
        The pixels that it needs around a patch.
    """

    name = ""
    version = 1
    halo = 0

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    def patch_size(self) -> int:
        return PATCH

    @property
    @abstractmethod
    def patch_width(self) -> int:
        """The values that `with_gabor` gives."""

    @property
    def side(self) -> int:
        """`patch_size` in patches of 32 px."""
        return self.patch_size // PATCH

    @property
    def variant(self) -> str | int | None:
        """The setting that its values depend on, if it has one."""
        return None

    @property
    def emphasis(self) -> np.ndarray:
        """How much each standardised value counts in the window model."""
        return np.ones(self.width)

    def variances(self, measured: np.ndarray) -> np.ndarray:
        """Those by which the window model standardises the values."""
        return measured

    @abstractmethod
    def patch_values(self, patches: Patches) -> np.ndarray:
        """A float32 row for each patch."""

    def rows(self, patches: Patches, values: np.ndarray) -> tuple[np.ndarray, ...]:
        """From `patch_values`, the squares' (row, column) in reading order, values and patches."""
        return patches.positions, values, np.ones(len(values), int)

    def squares(self, kept: np.ndarray) -> np.ndarray:
        """The grid of squares, with the number of patches in each one that gets a row, or 0."""
        return kept.view(np.uint8)

    def with_gabor(self, patches: Patches, values: np.ndarray) -> np.ndarray:
        """What `describe_slide` gives for each patch: the paper's 96 values, then `values`."""
        return np.hstack([describe_patches(patches.pixels, patches.within, "wrap"), values])
