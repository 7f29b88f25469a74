"""Hand-made held-out results."""

import numpy as np

from braffast.learn.cases import Cases


def slide_cases(labels, scores, patients=None, *, flagged=None, probabilities=None, threshold=0.0):
    count, scores = len(labels), np.array(scores, float)
    return Cases(
        "slide",
        patients=np.array(list(patients or (f"P{index:03}" for index in range(count)))),
        folds=np.full(count, "1"),
        labels=np.array(labels, bool),
        scores=scores,
        thresholds=np.full(count, threshold),
        probabilities=np.array(probabilities or 1 / (1 + np.exp(-scores))),
        flagged=np.array(flagged or [0] * count, bool),
    )
