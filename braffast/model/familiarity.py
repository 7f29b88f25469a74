"""Whether a slide looks like those that a model was trained on."""

from dataclasses import dataclass

import numpy as np

# Places among a slide's pooled values; docs/method.md lists them. Those before colour come first.
SHAPE_VALUES = 109
_SLOPES = [112, 113, 114]
_SMOOTH_PATTERNS = [22, 23, 42, 43]
# From haematoxylin, eosin and grey back to the densities of red, green and blue.
_UNMIX = np.array(
    [
        [-0.087602, -1.513342, 8.022144],
        [-0.612484, -1.19441, 7.756591],
        [1.136937, 3.464023, -12.046715],
    ]
)


def contrast(pooled: np.ndarray) -> np.ndarray:
    """Near 1 where every patch has texture, and near 0 for glass."""
    return pooled[..., _SLOPES[2]]


def brownness(pooled: np.ndarray) -> np.ndarray:
    """Blue's share of the density that varies, less green's and a little red's. H&E has -0.3."""
    density = np.einsum("...i,ij->...j", pooled[..., _SLOPES], _UNMIX)
    return (density * [-0.25, -0.75, 1]).sum(-1) / (np.abs(density).sum(-1) + 1e-6)


def smoothness(pooled: np.ndarray) -> np.ndarray:
    """How much of the tissue is plain slopes, as blur leaves it."""
    return pooled[..., _SMOOTH_PATTERNS].sum(-1)


def texture_distance(pooled: np.ndarray, centre: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    whitened = np.einsum("...i,ij->...j", pooled[..., :SHAPE_VALUES] - centre, whitening)
    return np.sqrt((whitened**2).sum(-1))


@dataclass(frozen=True)
class Familiarity:
    """The limits of what a model has seen."""

    least_patches: float
    least_contrast: float
    most_brownness: float
    most_smoothness: float
    most_distance: float
    usual_patches: float
    sampling_noise: float  # the part of most_distance² that is due to having only usual_patches
    centre: np.ndarray
    whitening: np.ndarray

    def reason(self, pooled: np.ndarray, patches: int) -> str:
        """Why the slide is unlike the training slides, or ""."""
        if patches < self.least_patches:
            return "too little tissue: far less than in any training slide"
        if contrast(pooled) < self.least_contrast:
            return "almost no textured tissue: it may be glass, faded or out of focus"
        if brownness(pooled) > self.most_brownness:
            return "colours unlike the training slides: it may be another stain or scanner"
        if smoothness(pooled) > self.most_smoothness:
            return (
                "smoother than the training slides: it may be blurred, or have a wrong resolution"
            )
        if texture_distance(pooled, self.centre, self.whitening) > self._farthest(patches):
            return "texture unlike the training slides: check the tissue and the resolution"
        return ""

    def _farthest(self, patches: int) -> float:
        """The means of a smaller slide stray further by chance alone."""
        excess = max(self.usual_patches / patches - 1, 0)
        return (self.most_distance**2 + self.sampling_noise * excess) ** 0.5
