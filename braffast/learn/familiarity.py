"""Learning the limits outside which a slide gets no label."""

import numpy as np
from scipy.spatial.distance import cdist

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
_MOST_PAIRS = 100
# A slide this many times further than usual from other patients' slides resembles none of them.
_STRAY = 4


def fit_familiarity(
    pooled: np.ndarray,
    shifts: np.ndarray,
    patches: np.ndarray,
    patients: np.ndarray,
    scan_pixel: float,
) -> Familiarity:
    """Each limit holds the bulk of the slides and any real minority, but not a few odd slides.

    `scan_pixel` is a scanner's pixel in working pixels: a blur of that size is still ordinary.
    """
    own = pooled[:, None, :SHAPE_VALUES]
    copies = np.hstack([own, own + shifts[..., :SHAPE_VALUES]])
    distances = _held_out_distances(copies, patients)
    unseen, usual = distances[:, 0], np.median(distances[:, 0])
    # Where slides are nearly alike, another lab moves one further than they lie apart.
    other_lab = np.median(distances, axis=0).max()
    shared = unseen <= _STRAY * other_lab

    def minority(values: np.ndarray, share: float) -> float:
        return _reached_by(share, values[shared], patients[shared])

    def upper_limit(values: np.ndarray, deviations: float, margin: float) -> float:
        median = np.median(values)
        spread = deviations * 1.4826 * np.median(np.abs(values - median))
        return float(max(median + max(margin, spread), minority(values, 0.05) + margin / 2))

    blur, softness = list(CHANGES).index("blur"), min(scan_pixel, 1) ** 2
    smoother = softness * np.median(smoothness(shifts[:, blur]))
    softened = unseen + softness * np.maximum(distances[:, 1 + blur] - unseen, 0)
    bulk = np.clip(np.quantile(softened, 0.98), 1.55 * usual, 1.8 * usual)
    contrasts = contrast(pooled)
    return Familiarity(
        float(max(min(16, patches.min() / 4), patches.min() / 20)),
        float(min(0.5 * np.median(contrasts), 0.9 * np.quantile(contrasts, 0.02))),
        upper_limit(brownness(pooled), deviations=3.5, margin=0.14),
        upper_limit(smoothness(pooled), deviations=2.5, margin=0.16) + float(smoother),
        float(max(bulk, 1.25 * minority(unseen, 0.15), 1.15 * other_lab)),
        float(np.median(patches)),
        float(bulk**2 * _chance_share(pooled, patches)),
        *_spread(copies),
    )


def _chance_share(pooled: np.ndarray, patches: np.ndarray) -> float:
    """How much of the difference between the most alike slides is due to having few patches."""
    means, deviations = (half[:, :SHAPE_VALUES] for half in np.hsplit(pooled, 2))
    scaled, some = _standardised(means), slice(None, None, len(means) // _MOST_PAIRS + 1)
    nearest = cdist(scaled[some], scaled).argsort(1)[:, 1]
    between = ((means[some] - means[nearest]) ** 2).mean(0) / 2
    chance = (deviations**2 / patches[:, None]).mean(0)
    return float(np.minimum(chance / (between + 1e-12), 1).mean())


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(0)) / np.sqrt(values.var(0) + 1e-6)


def _reached_by(share: float, values: np.ndarray, patients: np.ndarray) -> float:
    """The highest value that `share` of the slides reach, and more than one patient."""
    order = np.argsort(-values)
    second_patient = int(np.argmax(patients[order] != patients[order[0]]))
    return float(values[order[max(second_patient, int(np.ceil(share * len(values))) - 1)]])


def _held_out_distances(copies: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Of each slide and its changed copies, from other patients' slides."""
    # Dealing patients in order of their looks keeps a minority from falling in one fold.
    scaled = _standardised(copies[:, 0])
    axis = np.linalg.eigh(scaled.T @ scaled).eigenvectors[:, -1]
    looks = np.bincount(patients, scaled @ axis) / np.bincount(patients)
    fold = np.argsort(np.argsort(looks))[patients] % _FOLDS
    distances = np.empty(copies.shape[:2])
    for each in np.unique(fold):
        distances[fold == each] = texture_distance(
            copies[fold == each], *_spread(copies[fold != each])
        )
    return distances


def _spread(copies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and whitening of the slides and their changed copies."""
    rows = copies.reshape(-1, SHAPE_VALUES)
    centre, scale = rows.mean(0), np.sqrt(rows.var(0) + 1e-6)
    scaled = (rows - centre) / scale
    covariance = scaled.T @ scaled / len(scaled) + 0.01 * np.eye(SHAPE_VALUES)
    return centre, inverse_root(covariance) / scale[:, None]
