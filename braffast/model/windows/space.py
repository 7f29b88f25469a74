"""Where training windows lie, and the limits past which a window or a slide is unlike them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from braffast.arrays import array
from braffast.features.texture import NOT_HE, traits, unlike_he
from braffast.kernels import project

# A window's noise falls more slowly than the root of its patches, since they resemble each other.
_NOISE_POWER = 0.35


class Embedded(NamedTuple):
    """Windows as a model sees them."""

    features: np.ndarray  # whitened values, then the kernel to each codeword
    codes: np.ndarray  # the nearest codeword
    distances: np.ndarray  # to it, as for a full window


@dataclass(frozen=True, eq=False)
class WindowSpace:
    """Whitening that mutes what differs between labs, and codewords in the whitened space."""

    centre: np.ndarray = array("f4", "window values")
    whitening: np.ndarray = array("f4", "window values", "components")
    codewords: np.ndarray = array("f4", "codewords", "components")

    def whiten(self, vectors: np.ndarray) -> np.ndarray:
        """Training windows come out with a total variance of 1."""
        return project(vectors - self.centre, self.whitening)

    def embed(self, vectors: np.ndarray, fullness: np.ndarray) -> Embedded:
        """`fullness` is each window's share of usable patches. No row depends on another."""
        return self._embed(self.whiten(vectors), fullness)

    def features_of_codewords(self) -> np.ndarray:
        return self._embed(self.codewords, np.ones(1)).features

    def _embed(self, points: np.ndarray, fullness: np.ndarray) -> Embedded:
        words = self.codewords
        squares = project(points, np.multiply(words.T, -2, order="C"))
        squares += np.einsum("ij,ij->i", words, words)
        squares += np.einsum("ij,ij->i", points, points)[:, None]
        np.maximum(squares, 0, out=squares)
        codes, distances = squares.argmin(1), np.sqrt(squares.min(1)) * fullness**_NOISE_POWER
        return Embedded(np.hstack([points, np.exp(-squares)]), codes, distances)


@dataclass(frozen=True, kw_only=True, eq=False)
class TextureLimits:
    """Limits on the traits of texture, and on the signs of a wrong resolution."""

    brownness: float
    sparseness: float
    least_eosin: float
    # A window's values times these exceed `resolution_limits` if it is too large, or too small.
    resolution_axes: np.ndarray = array("f8", "window values", "directions")
    resolution_limits: np.ndarray = array("f8", "directions")
    resolution_noise: np.ndarray = array("f8", "directions")  # of a single window

    def passed(self, vectors: np.ndarray) -> np.ndarray:
        found = traits(vectors)
        return (found.brownness > self.brownness) | (found.sparseness > self.sparseness)

    def unlike_he(self, mean: np.ndarray) -> bool:
        return unlike_he(mean, self.brownness, self.least_eosin)

    def reason(self, mean: np.ndarray, windows: float) -> str:
        """Why a slide with this mean of its windows cannot be trusted, or ""."""
        if self.unlike_he(mean):
            return NOT_HE
        excess = np.einsum("i,ij->j", mean, self.resolution_axes) - self.resolution_limits
        excess -= self.resolution_noise / np.sqrt(windows)
        if excess.max() > 0:
            size = "smaller" if excess.argmax() else "larger"
            return f"its structures look {size} than in training: check its resolution"
        return ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Limits:
    """Out-of-distribution limits. `texture` is None for values that braffast did not compute."""

    distance: float
    least_patches: float
    texture: TextureLimits | None

    def unfamiliar(self, vectors: np.ndarray, embedded: Embedded) -> np.ndarray:
        """Which windows are unlike all training tissue."""
        far = embedded.distances > self.distance
        return far | self.texture.passed(vectors) if self.texture else far

    def reason(self, mean: np.ndarray, windows: float) -> str:
        return self.texture.reason(mean, windows) if self.texture else ""
