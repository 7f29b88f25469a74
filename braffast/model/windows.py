"""Windows of patch codes: which are kept, what is in them, and their own codes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from braffast.errors import BraffastError
from braffast.kernels import assign, window_frequencies
from braffast.model.recipe import Recipe

DROPPED = -1
_WINDOWS_AT_ONCE = 2048


@dataclass(frozen=True)
class WindowMap:
    """Where a slide's windows are, and the codeword of each.

    Attributes
    ----------
    codes : int16 array of shape (window rows, window columns)
        -1 where a window was dropped.
    size, stride : int
        In patches. Window (r, c) starts at patch (r * stride, c * stride).
    scale : (y, x)
        Full-resolution pixels per working pixel.
    patch_codes : int array of shape (patch rows, patch columns)
        -1 where a patch was dropped.
    """

    codes: np.ndarray
    size: int
    stride: int
    scale: tuple[float, float]
    patch_codes: np.ndarray

    @property
    def kept(self) -> np.ndarray:
        return self.patch_codes != DROPPED


def empty_codes(shape: tuple[int, ...], words: int) -> np.ndarray:
    """A grid with every place dropped, in a byte each where the codes fit."""
    return np.full(shape, DROPPED, np.min_scalar_type(-words))


def kept_windows(kept_patches: np.ndarray, recipe: Recipe, name: str) -> np.ndarray:
    """The grid of windows, true where at least half of a window is in the region."""
    size, stride = recipe.window, recipe.window_stride
    rows, columns = kept_patches.shape
    lefts = np.arange(0, columns, stride)
    rights = np.minimum(lefts + size, columns)
    counts = np.empty((-(-rows // stride), len(lefts)), np.min_scalar_type(size * size))
    running = np.zeros(columns + 1, np.int64)
    for row, top in enumerate(range(0, rows, stride)):
        np.cumsum(kept_patches[top : top + size].sum(0), out=running[1:])
        counts[row] = running[rights] - running[lefts]
    enough = (size * size + 1) // 2
    if (fullest := counts.max(initial=0)) >= enough:
        return counts >= enough
    if not (recipe.small_fields and fullest):
        raise BraffastError(
            f"{name}: its region fills no window of {size} × {size} patches by half, which the "
            f"recipe '{recipe.name}' needs; windows lie on a grid from the slide's corner. "
            "For small regions, train with the recipe 'default'."
        )
    return counts == fullest


def frequencies_at(patch_codes: np.ndarray, places: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Patch-code frequencies of the windows at `places`, rising flat indices into their grid."""
    across = -(-patch_codes.shape[1] // recipe.window_stride)
    corners = np.stack(np.divmod(places, across), axis=1) * recipe.window_stride
    top, last = corners[0, 0], corners[-1, 0]
    band = patch_codes[top : last + recipe.window].astype(np.int16)
    frequencies = window_frequencies(band, corners - [top, 0], recipe.window, recipe.patch_words)
    # Roots make the distance Hellinger's, under which rare codes count too.
    return np.sqrt(frequencies, out=frequencies) if recipe.textured else frequencies


def each_frequencies(
    patch_codes: np.ndarray, kept: np.ndarray, recipe: Recipe
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The places and frequencies of all kept windows, a bounded number at a time."""
    flat = kept.reshape(-1)
    for start in range(0, flat.size, _WINDOWS_AT_ONCE):
        places = start + np.flatnonzero(flat[start : start + _WINDOWS_AT_ONCE])
        if len(places):
            yield places, frequencies_at(patch_codes, places, recipe)


def code_windows(
    patch_codes: np.ndarray, kept: np.ndarray, codebook: np.ndarray, recipe: Recipe
) -> tuple[np.ndarray, np.ndarray]:
    """The grid of window codes, and the frequency of each codeword."""
    codes, counts = np.full(kept.shape, DROPPED, np.int16), np.zeros(len(codebook))
    for places, frequencies in each_frequencies(patch_codes, kept, recipe):
        codes.reshape(-1)[places] = nearest = assign(frequencies, codebook, 1)
        counts += np.bincount(nearest, minlength=len(codebook))
    return codes, counts / counts.sum()
