"""What a descriptor is: a way to turn a block's patches into rows of values to learn from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from braffast.errors import BraffastError
from braffast.features.blocks import Patches
from braffast.kernels import GABOR_VALUES, PATCH, describe_patches

# The subclasses that a recipe can name.
DESCRIPTORS: dict[str, type["Descriptor"]] = {}
# In the units of braffast's own values, and of networks', a variance this small is rounding.
LEAST_VARIANCE = 1e-6
# In any other unit, so is a deviation under this share of the mean.
_ROUNDING = 1e-4


def shared_variance(measured: np.ndarray) -> np.ndarray:
    """Return one variance for all of a network's values.

    They share a unit, and scaling each alone would amplify the idle ones.
    """
    return np.full_like(measured, measured.mean() + LEAST_VARIANCE)


@dataclass(frozen=True)
class Descriptor(ABC):
    """Only a descriptor knows what its columns mean and what range they have.

    A subclass needs a `name`, a `width` and `patch_values`. Once it is defined, a recipe can name
    it. See docs/embedding.md.

    Attributes
    ----------
    name : str
    version : int
        Raised when the same pixels would give other values, so that no store serves stale ones.
    width : int
        The values in a row.
    patch_size : int
        The side in pixels of the square that a row describes. Leave it at 32, a patch.
    halo : int
        The pixels that it needs around a patch: a multiple of 32. Only `paper` allows any.
    context : int
        The side, in patches, of the squares that it must see whole.
    texture_emphasis : float
        How much the texture values count beside its own, in the window model.
    """

    name: ClassVar[str] = ""
    version: ClassVar[int] = 1
    halo: ClassVar[int] = 0
    context: ClassVar[int] = 1
    texture_emphasis: ClassVar[float] = 0.0

    def __init_subclass__(cls, *, in_recipes: bool = True) -> None:
        if not in_recipes or "name" not in vars(cls):
            return
        # A notebook may define its class again.
        known = DESCRIPTORS.get(cls.name, cls)
        if known.__module__ != cls.__module__:
            raise BraffastError(
                f"{known.__module__} already has a descriptor named {cls.name!r}. Give "
                f"{cls.__name__} another name."
            )
        DESCRIPTORS[cls.name] = cls

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def patch_values(self, patches: Patches) -> np.ndarray:
        """A float32 row for each patch. Threads call it side by side."""

    @property
    def patch_size(self) -> int:
        return PATCH

    @property
    def values_per_patch(self) -> int:
        """The values that `patch_values` gives, from which `rows` makes a row."""
        return self.width

    @property
    def patch_width(self) -> int:
        """The values that `with_gabor` gives."""
        return GABOR_VALUES + self.values_per_patch

    @property
    def side(self) -> int:
        """`patch_size` in patches of 32 px."""
        return self.patch_size // PATCH

    @property
    def variant(self) -> str | int | None:
        """The setting that its values depend on, if it has one. A recipe must hold it too."""
        return None

    @property
    def emphasis(self) -> np.ndarray:
        """How much each standardised value counts in the window model."""
        return np.ones(self.width)

    @property
    def offsets(self) -> np.ndarray | None:
        """How other labs move rows of its `WindowValues`; None for training to measure that."""
        return None

    def variances(self, measured: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Return the variances used to scale each value. An infinite one mutes a constant value."""
        return np.where(measured > (_ROUNDING * means) ** 2, measured, np.inf)

    def checked_values(self, patches: Patches) -> np.ndarray:
        """Return `patch_values`, which may be a user's own, as the kernels need them."""
        shape = len(patches.within), self.values_per_patch
        if not len(patches.within):
            return np.empty(shape, np.float32)
        values = np.ascontiguousarray(self.patch_values(patches), np.float32)
        if values.shape != shape or not np.isfinite(values).all():
            raise BraffastError(
                f"The descriptor {self.name!r} must give {shape[1]} finite values for each of "
                f"{shape[0]} patches. Mend its patch_values, which gave shape {values.shape} with "
                f"{np.count_nonzero(~np.isfinite(values))} not finite."
            )
        return values

    def rows(self, patches: Patches, values: np.ndarray) -> tuple[np.ndarray, ...]:
        """From `patch_values`, the squares' (row, column) in reading order, values and patches."""
        return patches.positions, values, np.ones(len(values), int)

    def squares(self, kept: np.ndarray) -> np.ndarray:
        """The grid of squares, with the number of patches in each one that gets a row, or 0."""
        return kept.view(np.uint8)

    def with_gabor(self, patches: Patches, values: np.ndarray) -> np.ndarray:
        """What `describe_slide` gives for each patch: the paper's 96 values, then `values`."""
        return np.hstack([describe_patches(patches.pixels, patches.within, "wrap"), values])
