"""How a slide's pooled values would move if another lab had stained and scanned it."""

from __future__ import annotations

import io
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from braffast.kernels import PATCH, texture
from braffast.model.blocks import Patches
from braffast.model.pooling import Pool

if TYPE_CHECKING:
    from PIL.Image import Image

_CROP = 8  # patches a side
_MOST_CROPS = 8
_STAINS = np.array([[0.644211, 0.716556, 0.266844], [0.092789, 0.954111, 0.283111]])


def _restain(haematoxylin: float, eosin: float, image: Image) -> np.ndarray:
    stains = np.vstack([_STAINS, np.cross(*_STAINS)])
    change = np.linalg.solve(stains, stains * [[haematoxylin], [eosin], [1]]).astype(np.float32)
    logs = np.log((np.asarray(image, np.float32).transpose(2, 0, 1) + 1) / 256)
    changed = 256 * np.exp(np.einsum("cd,cyx->dyx", change, np.ascontiguousarray(logs))) - 0.5
    return np.stack(list(changed.clip(0, 255).astype(np.uint8)), axis=-1)


def _turn_hue(steps: int, image: Image) -> Image:
    turned = [(level + steps) % 256 for level in range(256)]
    return image.convert("HSV").point([*turned, *range(256), *range(256)]).convert("RGB")


def _blur(image: Image) -> Image:
    from PIL.ImageFilter import GaussianBlur

    return image.filter(GaussianBlur(1.1))


def _compress(image: Image) -> Image:
    import PIL.Image

    file = io.BytesIO()
    image.save(file, "JPEG", quality=50, subsampling=2)
    return PIL.Image.open(file)


def _rescale(factor: float, image: Image) -> Image:
    from PIL.Image import Resampling

    width, height = (max(PATCH, round(side * factor)) for side in image.size)
    return image.resize((width, height), Resampling.LANCZOS if factor < 1 else Resampling.BILINEAR)


CHANGES: dict[str, Callable[[Image], Image | np.ndarray]] = {
    "blur": _blur,
    "more haematoxylin": partial(_restain, 1.4, 0.8),
    "more eosin": partial(_restain, 0.8, 1.4),
    "paler": partial(_restain, 0.65, 0.65),
    "redder": partial(_turn_hue, 12),
    "bluer": partial(_turn_hue, -12),
    "compressed": _compress,
    "smaller": partial(_rescale, 0.87),
    "larger": partial(_rescale, 1.15),
}


class Crops:
    """A few squares of a slide, spread over its region and filled as the blocks go by."""

    def __init__(self, kept: np.ndarray) -> None:
        tops, lefts = (np.arange(0, size, _CROP) for size in kept.shape)
        counts = np.stack([np.add.reduceat(kept[top : top + _CROP].sum(0), lefts) for top in tops])
        full = np.argwhere(counts >= 0.75 * counts.max()) * _CROP
        chosen = min(len(full), _MOST_CROPS)
        self._corners = full[((np.arange(chosen) + 0.5) * len(full) / chosen).astype(int)]
        self._kept = [kept[y : y + _CROP, x : x + _CROP] for y, x in self._corners]
        self._pixels = [
            np.full((*np.multiply(each.shape, PATCH), 3), 255, np.uint8) for each in self._kept
        ]

    def take(self, patches: Patches) -> None:
        corners = patches.positions // _CROP * _CROP
        for corner, crop in zip(self._corners, self._pixels, strict=True):
            inside = np.flatnonzero((corners == corner).all(1))
            places = np.hstack([patches.positions[inside] - corner, patches.within[inside]])
            for y, x, top, left in (places * PATCH).tolist():
                patch = patches.pixels[top : top + PATCH, left : left + PATCH]
                crop[y : y + PATCH, x : x + PATCH] = patch

    def shifts(self) -> np.ndarray:
        """One row for each of CHANGES."""
        from PIL.Image import fromarray

        images = [fromarray(pixels) for pixels in self._pixels]
        moved = [self._pooled([change(image) for image in images]) for change in CHANGES.values()]
        return np.array(moved) - self._pooled(list(images))

    def _pooled(self, images: list[Image | np.ndarray]) -> np.ndarray:
        pool = Pool()
        for image, kept in zip(images, self._kept, strict=True):
            pixels = np.asarray(image)
            # A rescaled crop has another grid: each patch follows the one under its centre.
            rows, columns = (
                ((np.arange(size // PATCH) + 0.5) * PATCH * before / size).astype(int)
                for size, before in zip(pixels.shape, kept.shape, strict=False)
            )
            inside = kept[np.ix_(rows, columns)]
            pool.add(texture(pixels, np.argwhere(inside) if inside.any() else None))
        return pool.pooled()
