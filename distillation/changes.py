"""Random imitations of what other labs, scanners and converters do to a field."""

import cv2
import numpy as np

from braffast.kernels import STAINS

# A field is this many pixels wide at the working resolution.
WINDOW = 128
_STAINS = np.vstack([STAINS, np.cross(*STAINS) / np.linalg.norm(np.cross(*STAINS))])
_UNMIXING = np.linalg.inv(_STAINS)
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)
# Saffron, which French labs add to H&E, is yellow: it absorbs blue.
_SAFFRON = np.array([0.08, 0.42, 0.9])
_SUBSAMPLINGS = (
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
)


def clean(field: np.ndarray) -> np.ndarray:
    """Return a field at the working resolution."""
    return cv2.resize(field, (WINDOW, WINDOW), interpolation=cv2.INTER_AREA)


def changed(field: np.ndarray, shape: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    """Return a part of a field, of `shape` working pixels, as another lab might have it."""
    return rescanned(_turned_part(field, shape, random), random)


def rescanned(fine: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Halve an image of twice the working resolution, and change its stain, focus and coding."""
    image = _halved(fine, random)
    image = _restained(image, random)
    image = _toned(image, random)
    image = _refocused(image, random)
    return _compressed(image, random)


def _turned_part(
    field: np.ndarray, shape: tuple[int, int], random: np.random.Generator
) -> np.ndarray:
    """Cut a part at twice the working resolution: mirrored, turned, and up to 18% off scale."""
    size = 2 * np.array(shape[::-1])
    step = len(field) / (2 * WINDOW) * np.exp(random.uniform(-0.17, 0.17))
    quarter_turns = random.integers(4) if random.random() < 0.5 else random.uniform(0, 4)
    cosine, sine = np.cos(quarter_turns * np.pi / 2), np.sin(quarter_turns * np.pi / 2)
    to_field = step * np.array([[cosine, -sine], [sine, cosine]]) * [random.choice([-1, 1]), 1]
    room = np.maximum(len(field) - np.abs(to_field) @ size, 8)
    centre = (len(field) - 1) / 2 + random.uniform(-0.5, 0.5, 2) * room
    matrix = np.c_[to_field, centre - to_field @ (size - 1) / 2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(field, matrix, size.tolist(), None, flags, cv2.BORDER_REFLECT)


def _halved(fine: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Some converters make a level from every nth pixel, which aliases."""
    method = cv2.INTER_NEAREST if random.random() < 0.2 else cv2.INTER_AREA
    return cv2.resize(fine, None, fx=0.5, fy=0.5, interpolation=method)


def _restained(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Give each stain another colour and strength, by Beer and Lambert's law."""
    stains = _STAINS + random.normal(0, 0.07, (3, 3))
    strengths = np.exp(random.normal(0, 0.25, 3) + random.normal(0, 0.25))
    kind = random.random()
    if kind < 0.1:  # haematoxylin fades first in an old slide
        strengths *= (random.uniform(0.4, 0.7), random.uniform(0.6, 1), 0.7)
    elif kind < 0.2:
        share = random.uniform(0.2, 0.6)
        stains[1] = (1 - share) * stains[1] + share * _SAFFRON
    mixing = _UNMIXING @ (stains * strengths[:, None])
    density = cv2.transform(cv2.LUT(image, _DENSITY), -mixing.T)
    return cv2.convertScaleAbs(cv2.exp(density), alpha=255)


def _toned(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Change a camera's saturation, gamma, black level and white balance."""
    saturation = np.exp(random.normal(0, 0.25))
    image = cv2.transform(image, saturation * np.eye(3) + (1 - saturation) / 3)
    gamma = np.exp(random.normal(0, 0.25))
    black = random.normal(0, 18)
    white = 255 * (random.uniform(0.92, 1.04) + random.normal(0, 0.015, 3))
    curves = black + (white - black) * np.linspace(0, 1, 256)[:, None, None] ** gamma
    return cv2.LUT(image, curves.clip(0, 255).round().astype(np.uint8))


def _refocused(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    kind = random.random()
    if kind < 0.25:
        return cv2.GaussianBlur(image, (5, 5), random.uniform(0.4, 1.1))
    if kind < 0.65:  # an unsharp mask
        amount = random.uniform(0.2, 1.6)
        blurred = cv2.GaussianBlur(image, (5, 5), random.uniform(0.6, 1.5))
        return cv2.addWeighted(image, 1 + amount, blurred, -amount, 0)
    return image


def _compressed(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if random.random() < 0.55:
        return image
    quality = int(random.integers(40, 96))
    subsampling = _SUBSAMPLINGS[random.integers(len(_SUBSAMPLINGS))]
    options = (cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, subsampling)
    _, coded = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)
    return cv2.cvtColor(cv2.imdecode(coded, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
