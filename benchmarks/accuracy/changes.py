"""Other labs' slides and foreign inputs, imitated at the scan's own resolution.

Nothing here shares code with the changes that the product learns from, which use Pillow at the
working resolution and other strengths.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

import cv2
import numpy as np
from skimage import data

Change = Callable[[np.ndarray], np.ndarray]

# Ruifrok and Johnston's vectors, with a third at right angles to the first two.
_H, _E, _DAB = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
_REST = np.cross(_H, _E)
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)
_PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field", "retina")


def restain(first: np.ndarray, second: np.ndarray, image: np.ndarray, rest: int = 1) -> np.ndarray:
    """Paint the amounts of haematoxylin and eosin with two other density vectors."""
    mix = np.linalg.inv([_H, _E, _REST]) @ [first, second, rest * _REST]
    light = cv2.exp(cv2.transform(cv2.LUT(image, _DENSITY), -mix.T.astype(np.float32)))
    return cv2.addWeighted(light, 256, light, 0, -1, dtype=cv2.CV_8U)


def turn_hue(degrees: float, image: np.ndarray) -> np.ndarray:
    hsv = cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2HSV)
    hue = hsv[..., 0] + np.float32(degrees % 360)
    hsv[..., 0] = hue - np.float32(360) * (hue >= 360)
    return cv2.convertScaleAbs(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB))


def blur(sigma: float, image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def compress(image: np.ndarray) -> np.ndarray:
    _, file = cv2.imencode(
        ".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 60]
    )
    return cv2.imdecode(file, cv2.IMREAD_COLOR_RGB)


def resize(factor: float, image: np.ndarray) -> np.ndarray:
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, None, fx=factor, fy=factor, interpolation=method)


def magnify(image: np.ndarray) -> np.ndarray:
    """The middle of the field, four times too large."""
    rows, columns = (side // 8 for side in image.shape[:2])
    return resize(4, image[3 * rows : 5 * rows, 3 * columns : 5 * columns])


def shrink_and_repeat(image: np.ndarray) -> np.ndarray:
    """Four times too small, but mirrored to the field's size, so that size gives nothing away."""
    small = resize(1 / 4, image)
    rows, columns = np.subtract(image.shape, small.shape)[:2]
    return cv2.copyMakeBorder(small, 0, rows, 0, columns, cv2.BORDER_REFLECT)


def glass(image: np.ndarray) -> np.ndarray:
    random = np.random.default_rng(image[0, 0].tolist())
    noise = random.integers(0, 5, (*image.shape[:2], 1), np.uint8)
    return random.integers(228, 244, dtype=np.uint8) + random.integers(0, 6, 3, np.uint8) + noise


def speck(image: np.ndarray) -> np.ndarray:
    """Glass with a thirty-sixth of the tissue."""
    rows, columns = (side // 6 for side in image.shape[:2])
    picture = glass(image)
    picture[:rows, :columns] = image[:rows, :columns]
    return picture


def together(image: np.ndarray) -> np.ndarray:
    return compress(blur(1, turn_hue(10, restain(0.8 * _H, 1.2 * _E, image))))


MILD: dict[str, Change] = {
    **{
        f"H x {h}, E x {e}": partial(restain, h * _H, e * _E)
        for h in (0.7, 1.3)
        for e in (0.7, 1.3)
    },
    "hue +18 degrees": partial(turn_hue, 18),
    "hue -18 degrees": partial(turn_hue, -18),
    "blur 1 px": partial(blur, 1),
    "JPEG 60": compress,
    "10% smaller": partial(resize, 0.9),
    "10% larger": partial(resize, 1.1),
    "flip": np.fliplr,
    "quarter turn": np.rot90,
    "stain, hue, blur and JPEG": together,
}


def foreign(scan_pixels: float) -> dict[str, Change]:
    """`scan_pixels` make one working pixel."""
    return {
        "DAB for eosin": partial(restain, _H, _DAB, rest=0),
        "DAB for haematoxylin": partial(restain, _DAB, 0.4 * _H, rest=0),
        "blur 2 working px": partial(blur, 2 * scan_pixels),
        "blur 4 working px": partial(blur, 4 * scan_pixels),
        "4 times too large": magnify,
        "4 times too small": partial(resize, 1 / 4),
        "4 times too small, repeated": shrink_and_repeat,
        "blank glass": glass,
        "glass with a speck": speck,
    }


@cache
def outside_pictures() -> dict[str, list[np.ndarray]]:
    """scikit-image's samples, to be read pixel for pixel: each whole, and in 224 px squares."""
    return {
        "photographs": [crop for name in _PHOTOGRAPHS for crop in _crops(getattr(data, name)())],
        "a real DAB image": list(_crops(data.immunohistochemistry())),
    }


def _crops(image: np.ndarray) -> Iterator[np.ndarray]:
    yield image
    for top in np.linspace(0, image.shape[0] - 224, 3, dtype=int):
        for left in np.linspace(0, image.shape[1] - 224, 3, dtype=int):
            yield image[top : top + 224, left : left + 224]
