"""A sample of a slide's windows, and how their values would move in another lab."""

from __future__ import annotations

import io
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from braffast.features.blocks import Patches
from braffast.features.windows import WindowValues
from braffast.kernels import PATCH, STAINS

if TYPE_CHECKING:
    from PIL.Image import Image

# A sampled window's side in patches, whatever the recipe's window is.
SAMPLE_SIDE = 4
_SAMPLED_WINDOWS = 48
_AUGMENTED_WINDOWS = 4
# Windows this full, beside the slide's fullest, are typical of it and not of its edge.
_FULL_ENOUGH = 0.75
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)


def _restain(haematoxylin: float, eosin: float, image: Image) -> np.ndarray:
    stains = np.vstack([STAINS, np.cross(*STAINS)])
    change = np.linalg.solve(stains, stains * [[haematoxylin], [eosin], [1]]).astype(np.float32)
    density = np.einsum("cd,cyx->dyx", change, _DENSITY.take(np.asarray(image).transpose(2, 0, 1)))
    return np.stack(list((256 * np.exp(-density) - 0.5).clip(0, 255).astype(np.uint8)), axis=-1)


def _turn_hue(degrees: float, image: Image) -> Image:
    """Turn every colour about the axis of greys."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = cosine * np.eye(3) + (1 - cosine) / 3 + sine * np.cross(np.eye(3), np.ones(3) / 3**0.5)
    return image.convert("RGB", tuple(np.c_[turn, np.zeros(3)].ravel()))


def _move_black(level: int, image: Image) -> Image:
    """Give black this level, as a camera's tone curve does; below 0, dark nuclei run together."""
    return image.convert("RGB", tuple(np.c_[np.eye(3) * (1 - level / 255), [level] * 3].ravel()))


def _blur(image: Image) -> Image:
    from PIL.ImageFilter import GaussianBlur

    return image.filter(GaussianBlur(1.1))


def _sharpen(image: Image) -> Image:
    from PIL.ImageFilter import UnsharpMask

    return image.filter(UnsharpMask(radius=1.5, percent=100, threshold=0))


def _compress(image: Image) -> Image:
    import PIL.Image

    file = io.BytesIO()
    image.save(file, "JPEG", quality=50, subsampling=2)
    return PIL.Image.open(file)


def _rescale(factor: float, image: Image) -> Image:
    from PIL.Image import Resampling

    width, height = (max(2 * PATCH, round(side * factor)) for side in image.size)
    return image.resize((width, height), Resampling.LANCZOS if factor < 1 else Resampling.BILINEAR)


# Store entries hold a row for each, in this order: a change needs a new version of the descriptor.
AUGMENTATIONS: dict[str, Callable[[Image], Image | np.ndarray]] = {
    "blurred": _blur,
    "sharpened": _sharpen,
    "more haematoxylin": partial(_restain, 2.0, 1.0),
    "more eosin": partial(_restain, 0.8, 1.4),
    "paler": partial(_restain, 0.65, 0.65),
    "redder": partial(_turn_hue, 17),
    "bluer": partial(_turn_hue, -17),
    "crushed shadows": partial(_move_black, -45),
    "lifted shadows": partial(_move_black, 38),
    "compressed": _compress,
    "smaller": partial(_rescale, 0.8),
    "larger": partial(_rescale, 1.25),
}


def offsets_of(window: np.ndarray, descriptor: WindowValues) -> np.ndarray:
    """How far each of `AUGMENTATIONS` moves the row of a window's pixels."""
    from PIL.Image import fromarray

    image = fromarray(window)
    copies = [image, *(change(image) for change in AUGMENTATIONS.values())]
    found = descriptor.of_images([(np.asarray(each), None) for each in copies])
    return found[1:] - found[0]


def spread(count: int, most: int) -> np.ndarray:
    """Up to `most` indices, evenly spaced among `count`."""
    chosen = min(count, most)
    return ((np.arange(chosen) + 0.5) * count / max(chosen, 1)).astype(int)


class WindowSample:
    """A few windows spread over a slide's region, whose pixels are kept as the blocks go by."""

    def __init__(self, kept: np.ndarray, descriptor: WindowValues) -> None:
        self._descriptor = descriptor
        counts = WindowValues(SAMPLE_SIDE).squares(kept)
        full = np.argwhere(counts >= max(_FULL_ENOUGH * counts.max(), 1))
        self._corners = full[spread(len(full), _SAMPLED_WINDOWS)] * SAMPLE_SIDE
        self._windows: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def take(self, patches: Patches) -> None:
        """Copy the sampled windows in this block. No block cuts a window."""
        if not len(patches.positions):
            return
        corners = self._corners - (patches.positions[0] - patches.within[0])
        for index in np.flatnonzero(((corners >= 0) & (corners <= patches.within.max(0))).all(1)):
            within = patches.within - corners[index]
            within = within[((within >= 0) & (within < SAMPLE_SIDE)).all(1)]
            if len(within):
                (top, left), kept = corners[index] * PATCH, np.zeros(within.max(0) + 1, bool)
                kept[tuple(within.T)] = True
                rows, columns = np.multiply(kept.shape, PATCH)
                pixels = patches.pixels[top : top + rows, left : left + columns]
                self._windows[int(index)] = pixels.copy(), kept

    def vectors(self) -> np.ndarray:
        """The values of each sampled window's usable patches."""
        return self._descriptor.of_images([self._windows[key] for key in sorted(self._windows)])

    def offsets(self) -> np.ndarray:
        """How far each of `AUGMENTATIONS` moves a few of the windows: a row each, by window."""
        windows = [self._windows[key] for key in sorted(self._windows)]
        fullest = max((kept.sum() for _, kept in windows), default=0)
        usable = [
            pixels
            for pixels, kept in windows
            if kept.sum() >= _FULL_ENOUGH * fullest and min(kept.shape) > 1
        ]
        rows = [np.empty((0, self._descriptor.width), np.float32)]
        for index in spread(len(usable), _AUGMENTED_WINDOWS):
            rows.append(offsets_of(usable[index], self._descriptor))
        return np.concatenate(rows)
