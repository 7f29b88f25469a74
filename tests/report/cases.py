"""Hand-made held-out results."""

import numpy as np

from braffast.evaluation.cases import TargetCases
from braffast.model.head import Head
from braffast.model.target import Target

BINARY = Target("label", "binary", ("no", "yes"))
TARGETS = {
    "binary": BINARY,
    "classes": Target("type", "classes", ("x", "y", "z")),
    "number": Target("level", "number"),
    "outcome": Target("months", "outcome"),
}


def held_out(
    truths, scores, patients=None, *, kind="binary", flagged=None, threshold=0.0, folds=None
):
    count, head = len(truths), Head(TARGETS[kind], 1.0, (0.0,) * TARGETS[kind].outputs, threshold)
    reasons = ["blur" * each for each in flagged or [0] * count]
    names = np.full(count, "1") if folds is None else np.array(folds, str)
    return TargetCases.of_calls(
        head.target,
        np.array(truths, float),
        list(map(head.call, np.reshape(scores, (count, -1)), reasons)),
        patients=np.array(list(patients or (f"P{index:03}" for index in range(count)))),
        folds=names,
        heads=dict.fromkeys(names, head),
        cross_validated=folds is not None,
    )


def random_truths(kind, signal, random):
    """Truths of a kind, which rise with `signal`."""
    count = len(signal)
    noisy = signal + random.normal(size=count)
    if kind == "outcome":
        return np.column_stack([np.exp(-noisy).round(2), random.random(count) < 0.7])
    cuts = {"binary": [0.7], "classes": [1 / 3, 2 / 3]}.get(kind)
    return noisy if cuts is None else np.searchsorted(np.quantile(noisy, cuts), noisy).astype(float)


def as_scores(kind, signal):
    return np.outer(signal, [-1, 0, 1] if kind == "classes" else [1])
