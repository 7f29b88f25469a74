"""Turning whatever a decoder gives into 8-bit RGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from braffast.slides.level import BACKGROUND, Pixels


def to_rgb(samples: NDArray[Any], cmyk: bool = False) -> Pixels:
    """Convert (rows, columns, bands). Transparent pixels become background."""
    if samples.dtype.kind == "f":
        samples = (np.nan_to_num(samples).clip(0, 1) * 255).round().astype(np.uint8)
    elif samples.dtype != np.uint8:
        samples = (samples >> 8 * (samples.itemsize - 1)).astype(np.uint8)
    bands = samples.shape[2]
    colour = samples[..., :3] if bands >= 3 else samples[..., :1].repeat(3, axis=2)
    if cmyk and bands >= 4:
        return _scaled(255 - colour, 255 - samples[..., 3:4])
    if bands in (2, 4) and samples[..., -1].min() < 255:
        return BACKGROUND - _scaled(BACKGROUND - colour, samples[..., -1:])
    return colour


def not_brightfield(grey: bool, bits: int) -> str | None:
    """Name an image that is not 8-bit colour."""
    words = [f"{bits}-bit"] * (bits > 8) + ["greyscale"] * grey
    return f"a {' '.join(words)} image" if words else None


def _scaled(values: NDArray[Any], share: NDArray[Any]) -> Pixels:
    return ((values.astype(np.uint16) * share + 127) // 255).astype(np.uint8)
