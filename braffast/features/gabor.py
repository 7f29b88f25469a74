"""The paper's descriptor: the means and variances of 24 Gabor filters on each stain."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from braffast.features.blocks import Patches
from braffast.features.descriptor import Descriptor
from braffast.kernels import FILTERS, GABOR_VALUES, PATCH, describe_patches
from braffast.kernels.simd import plan


@dataclass(frozen=True)
class Gabor(Descriptor):
    name = "gabor"
    boundary: str = "wrap"

    @property
    def width(self) -> int:
        return len(_distinct_columns()[0]) if self.boundary == "wrap" else GABOR_VALUES

    @property
    def values_per_patch(self) -> int:
        return GABOR_VALUES

    @property
    def patch_width(self) -> int:
        return GABOR_VALUES

    @property
    def halo(self) -> int:  # type: ignore[override]
        return 0 if self.boundary == "wrap" else PATCH

    @property
    def variant(self) -> str:
        return self.boundary

    def patch_values(self, patches: Patches) -> np.ndarray:
        return describe_patches(patches.pixels, patches.within, self.boundary)

    def rows(self, patches: Patches, values: np.ndarray) -> tuple[np.ndarray, ...]:
        if self.boundary == "wrap":
            values = distinct_values(values)
        return super().rows(patches, values)

    def with_gabor(self, patches: Patches, values: np.ndarray) -> np.ndarray:
        return values


def distinct_values(values: np.ndarray) -> np.ndarray:
    """The 50 values that hold all of a `wrap` descriptor's 96."""
    columns, factors = _distinct_columns()
    distinct = values.take(columns, axis=1)
    distinct *= factors
    return distinct


@cache
def _distinct_columns() -> tuple[np.ndarray, np.ndarray]:
    """With `wrap`, a stain's 24 means are one number times the filters' gains.

    One mean, scaled to the length of all 24, therefore keeps every distance in 50 values.
    """
    gains = np.array(plan().gains)
    largest = int(gains.argmax())
    columns = np.r_[largest, FILTERS : 2 * FILTERS]
    factors = np.r_[np.sqrt((gains**2).sum()) / gains[largest], np.ones(FILTERS)]
    return np.r_[columns, columns + 2 * FILTERS], np.tile(factors, 2).astype(np.float32)
