"""The pixels that are timed: real tissue if the public data is there, or else synthetic."""

import csv
from functools import cache
from pathlib import Path

import cv2
import numpy as np

import braffast as bf
from braffast.demo.tissue import compose, textures
from braffast.demo.writer import cut_repeating

GLAS = Path(__file__).resolve().parents[2] / "shared" / "data" / "glas"
KIND = "real tissue (GlaS)" if GLAS.exists() else "synthetic tissue"
FIELD = (128, 256)


@cache
def fields(mpp: float = 1.82) -> tuple[np.ndarray, np.ndarray]:
    """Small fields of tissue, and which of them are malignant."""
    if not GLAS.exists():
        random = np.random.default_rng(0)
        tiles, kinds = list(textures(random).values()), np.arange(40) % 3
        return np.array(
            [compose(tiles[:3], np.full(FIELD, kind), random) for kind in kinds]
        ), kinds == 2
    images, malignant = [], []
    for row in csv.DictReader((GLAS / "cohort.csv").read_text().splitlines()):
        with bf.open_slide(GLAS / row["slide"], 0.62) as slide:
            image = slide.read(max(mpp, 0.62))[: FIELD[0], : FIELD[1]]
        if image.shape[:2] == FIELD:
            images.append(image)
            malignant.append(row["label"] == "malignant")
    return np.array(images), np.array(malignant)


def mosaic(
    shape: tuple[int, int], mpp: float = 1.82, seed: int = 0, malignant_share: float = 0.5
) -> np.ndarray:
    """Dense tissue: fields side by side."""
    images, malignant = fields(mpp)
    chances = np.where(
        malignant, malignant_share / malignant.sum(), (1 - malignant_share) / (~malignant).sum()
    )
    rows, columns = (-(-size // side) for size, side in zip(shape, FIELD, strict=True))
    chosen = images[np.random.default_rng(seed).choice(len(images), (rows, columns), p=chances)]
    whole = chosen.swapaxes(1, 2).reshape(rows * FIELD[0], columns * FIELD[1], 3)
    return np.ascontiguousarray(whole[: shape[0], : shape[1]])


@cache
def _whole_fields() -> tuple[np.ndarray, float]:
    """A square of tissue about 4 mm wide, and its resolution."""
    if not GLAS.exists():
        return mosaic((2048, 2048)), 1.82
    images = [cv2.imread(str(path))[..., ::-1] for path in sorted(GLAS.glob("images/*.jpg"))]
    large = np.array([image[:512, :768] for image in images if image.shape[:2] >= (512, 768)])
    chosen = large[np.random.default_rng(0).permutation(len(large))[: 12 * 8].reshape(12, 8)]
    return chosen.swapaxes(1, 2).reshape(6144, 6144, 3), 0.62


def section(mpp: float, side: int) -> np.ndarray:
    """Whole fields side by side at any resolution: `side` pixels square, or all that there are."""
    image, own = _whole_fields()
    needed = round(side * mpp / own)
    if needed > 1.25 * len(image):
        side, needed = round(len(image) * own / mpp), len(image)
    method = cv2.INTER_AREA if mpp > own else cv2.INTER_CUBIC
    return cv2.resize(
        cut_repeating(image, 0, 0, (needed, needed)), (side, side), None, 0, 0, method
    )
