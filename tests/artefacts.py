"""Synthetic artefacts, painted on an image at the working resolution.

They follow simple optics, and share no code with the rules that find them.
"""

import numpy as np
from scipy import ndimage

# The share of red, green and blue light that one layer of felt pen lets through.
INKS = {
    "black": (0.30, 0.28, 0.31),
    "blue": (0.20, 0.40, 0.80),
    "green": (0.25, 0.60, 0.40),
    "red": (0.88, 0.22, 0.25),
    "violet": (0.50, 0.25, 0.72),
    "pink": (0.95, 0.35, 0.65),
}
KINDS = ("blur", "ink", "fold", "glass")
GLASS = 243


def paint(image, kind, share, random, strength=None):
    """A copy of `image` with an artefact over `share` of it, and the mask of that part.

    `kind` is one of KINDS, or an ink by its colour, as in "violet ink". `strength` is the blur's σ
    in pixels (by default 1.5 to 4), the layers of ink (0.8 to 1.6), or the layers of tissue in a
    fold (2 or 3).
    """
    *colour, kind = kind.split()
    mask = _place(image.shape[:2], kind, share, random)
    return cover(image, mask, " ".join([*colour, kind]), random, strength), mask


def cover(image, mask, kind, random, strength=None):
    """The same over a mask of the caller's."""
    *colour, kind = kind.split()
    light = image.astype(np.float32)
    # Ink lies on the coverslip, so its edge is out of focus.
    amount = ndimage.gaussian_filter(mask.astype(np.float32), 3 if kind == "ink" else 1)[..., None]
    if kind == "ink":
        passed = np.float32(INKS[colour[0] if colour else random.choice(list(INKS))])
        mottle = 1 + 0.1 * _waves(mask.shape, 40, random)[..., None]
        changed = light * passed ** (amount * mottle * (strength or random.uniform(0.8, 1.6)))
    else:
        changed = light + amount * (_PAINTERS[kind](light, random, strength) - light)
    # The camera's noise comes after the optics.
    changed += amount * random.standard_normal((*mask.shape, 1), np.float32)
    return np.rint(changed).clip(0, 255).astype(np.uint8)


def _blur(light, random, sigma):
    sigma = sigma or random.uniform(1.5, 4)
    return ndimage.gaussian_filter(light, (sigma, sigma, 0))


def _fold(light, random, layers):
    """Further layers of the tissue nearby, which lie above the plane of focus."""
    passed = _blur(light, random, 1).clip(0, GLASS) / GLASS
    for _ in range((layers or random.integers(2, 4)) - 1):
        light = light * np.roll(passed, random.integers(20, 60, 2), (0, 1))
    return light


_PAINTERS = {"blur": _blur, "fold": _fold, "glass": lambda *_: GLASS}


def _place(shape, kind, share, random):
    """A blot of blur, a wavy band of ink or fold, or glass that comes in from one side."""
    y, x = (np.arange(size, dtype=np.float32) - random.uniform(0.2, 0.8) * size for size in shape)
    angle = random.uniform(0, 2 * np.pi)
    across = y[:, None] * np.cos(angle) + x * np.sin(angle)
    wobble = _waves(shape, min(shape) / 3, random) * min(shape) / 40
    distance = np.hypot(y[:, None], x) + wobble if kind == "blur" else across + wobble
    if kind in ("ink", "fold"):
        distance = np.abs(distance)
    return distance < np.quantile(distance[::3, ::3], share)


def _waves(shape, length, random):
    """Smooth noise with a deviation near 1."""
    coarse = random.standard_normal([int(size / length) + 3 for size in shape], np.float32)
    return ndimage.zoom(coarse, np.divide(shape, coarse.shape), order=1)
