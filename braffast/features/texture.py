"""The texture descriptor, and the plain traits of tissue that it shows.

docs/method.md lists the 117 values whose places are named here.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from braffast.features.blocks import Patches
from braffast.features.descriptor import Descriptor
from braffast.kernels import (
    MOMENT_UNIT,
    STAINS,
    TEXTURE_VALUES,
    moment_sums,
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
# H&E of every lab that we have is less brown than this, and DAB is browner.
BROWNEST_HE = -0.05
# The palest of them has six times this share of eosin.
LEAST_EOSIN = 0.005
# H&E with a blue cast seems to lack eosin too, but is less brown than this.
_BLUE_CAST = -0.2
NOT_HE = "colours unlike H&E: it may be another stain, or no section at all"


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


def unlike_he(
    mean: np.ndarray, brownest: float = BROWNEST_HE, least_eosin: float = LEAST_EOSIN
) -> bool:
    """Return whether a slide with this mean of its windows has the colours of another stain."""
    found = traits(mean)
    no_eosin = found.eosin < least_eosin and found.brownness > _BLUE_CAST
    return bool(found.brownness > brownest or no_eosin)


@dataclass(frozen=True)
class Texture(Descriptor):
    """117 values for each patch, which flips and quarter turns do not change."""

    name = "texture"
    version = 1  # every window's row holds these values, so raise the network's with it

    @property
    def width(self) -> int:
        return TEXTURE_VALUES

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
