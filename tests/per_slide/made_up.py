"""Predictions whose evidence is set by hand."""

import numpy as np

from braffast.model.prediction import Evidence, Prediction
from braffast.model.target import Target
from braffast.regions.causes import Cause

MSI = Target("MSI", "binary", ("MSS", "MSI-H"))
PINK = (230, 150, 200)


def predicted(scores, causes=None, *, side=2, patch=(100.0, 100.0), weights=None, **changes):
    """A grid of windows of `side` patches, NaN where there is none; `causes` is by patch."""
    scores = np.array(scores, float)
    if causes is None:
        causes = np.where(np.isnan(scores), -1, 0).repeat(side, 0).repeat(side, 1)
    causes = np.asarray(causes, np.int8)
    blocks = causes.reshape(len(scores), side, -1, side)
    y, x = places = np.nonzero(~np.isnan(scores))
    weights = np.array((blocks == 0).mean((1, 3)) if weights is None else weights, float)[places]
    boxes = np.rint(np.stack([y, x, y + 1, x + 1], 1) * side * np.tile(patch, 2)).astype(int)
    why = np.where(weights > 0, 0, blocks.max((1, 3))[places]).astype(np.int8)
    shares = np.bincount(causes[causes >= 0]) / np.count_nonzero(causes >= 0)
    score = np.average(scores[places], weights=weights) if weights.any() else np.nan
    fields = {
        "target": MSI,
        "label": MSI.classes[int(score > 0)],
        "score": score,
        "probability": 0.7,
        "reason": "",
        "threshold": 0.0,
        "threshold_probability": 0.5,
        "value": np.nan,
        "scores": (score,),
        "thresholds": (0.0,),
        "probabilities": (0.3, 0.7),
        "patches": np.count_nonzero(causes == 0),
        "usable": shares[0],
        "lost": {Cause(n).text: share for n, share in enumerate(shares) if n and share},
        "standard_error": 0.0,
        "evidence": Evidence(boxes, scores[places], weights, why, causes, patch),
        "windows": None,
    }
    return Prediction(**fields | changes)
