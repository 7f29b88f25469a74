"""Learning the limits outside which a slide gets no label."""

import numpy as np

from braffast.learn.whitening import inverse_root
from braffast.model.augment import CHANGES
from braffast.model.familiarity import (
    SHAPE_VALUES,
    Familiarity,
    brownness,
    contrast,
    smoothness,
    texture_distance,
)

_FOLDS = 5


def fit_familiarity(
    pooled: np.ndarray,
    shifts: np.ndarray,
    patches: np.ndarray,
    patients: np.ndarray,
    scan_pixel: float,
) -> Familiarity:
    """Medians and their spreads set the limits, so that a few odd training slides do not.

    `scan_pixel` is a scanner's pixel in working pixels: a blur of that size is still ordinary.
    """
    blurred = (
        np.median(smoothness(shifts[:, list(CHANGES).index("blur")])) * min(scan_pixel, 1) ** 2
    )
    fold = patients % _FOLDS
    unseen = np.concatenate(
        [
            texture_distance(
                pooled[fold == each], *_spread(pooled[fold != each], shifts[fold != each])
            )
            for each in np.unique(fold)
        ]
    )
    usual, contrasts = np.median(unseen), contrast(pooled)
    return Familiarity(
        float(min(16, patches.min() / 4)),
        float(min(0.5 * np.median(contrasts), 0.9 * np.quantile(contrasts, 0.02))),
        _upper_limit(brownness(pooled), deviations=3.5, least=0.14),
        _upper_limit(smoothness(pooled), deviations=2.5, least=0.16) + float(blurred),
        float(np.clip(np.quantile(unseen, 0.98), 1.55 * usual, 1.8 * usual)),
        *_spread(pooled, shifts),
    )


def _upper_limit(values: np.ndarray, deviations: float, least: float) -> float:
    median = np.median(values)
    return float(median + max(least, deviations * 1.4826 * np.median(np.abs(values - median))))


def _spread(pooled: np.ndarray, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and whitening of the slides and their changed copies."""
    own = pooled[:, None, :SHAPE_VALUES]
    copies = np.hstack([own, own + shifts[..., :SHAPE_VALUES]]).reshape(-1, SHAPE_VALUES)
    centre, scale = copies.mean(0), np.sqrt(copies.var(0) + 1e-6)
    scaled = (copies - centre) / scale
    covariance = scaled.T @ scaled / len(scaled) + 0.01 * np.eye(SHAPE_VALUES)
    return centre, inverse_root(covariance) / scale[:, None]
