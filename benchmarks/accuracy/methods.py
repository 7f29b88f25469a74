"""The three methods, each giving the scores of slides whose patients it was not trained on."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import braffast as bf
from benchmarks.accuracy.cohorts import working_pixels
from braffast.cohort.options import RunOptions
from braffast.cohort.running import described_cohort
from braffast.learn.fitting import fit_model
from braffast.learn.train import training_of

# The paper's 15 x 15 window is larger than these fields.
SMALL_PAPER = bf.load_recipe("paper").changed(window=3)


def paper_scores(
    cohort: bf.Cohort, tests: Sequence[np.ndarray], seed: int, store: Path
) -> np.ndarray:
    """The scores of `evaluate`, without the refits that only calibrate them. NaN if not tested."""
    options, scores = RunOptions(threads=1, store=store), np.full(len(cohort), np.nan)
    with described_cohort(cohort, SMALL_PAPER, options) as (slides, _):
        training = training_of(cohort, slides, SMALL_PAPER, seed, None, options)
        for test in tests:
            model = fit_model(training.subset(~test), 1, calibrated=False)
            scores[test] = [model.predict_stored(slide).score for slide in compress(slides, test)]
    return scores


def resnet_features(slides: Sequence[Path], mpp: float) -> np.ndarray:
    from benchmarks.accuracy.resnet import ResNet50

    network = ResNet50()
    return np.vstack([network.features(working_pixels(slide, mpp)[None]) for slide in slides])


def resnet_scores(
    features: np.ndarray, labels: np.ndarray, tests: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """The scores of several classifiers, of which the baseline may keep the best."""
    scores: dict[str, np.ndarray] = {}
    for test in tests:
        standardised = StandardScaler().fit(features[~test]).transform(features)
        for scaling, values in {"raw": features, "standardised": standardised}.items():
            values = values / values[~test].std()
            kernel = rbf_kernel(values, values[~test])
            for name, (classifier, inputs) in _classifiers(values, kernel).items():
                classifier.fit(inputs[~test], labels[~test])
                found = scores.setdefault(f"{scaling}, {name}", np.full(len(labels), np.nan))
                found[test] = classifier.decision_function(inputs[test])
    return scores


def _classifiers(values: np.ndarray, kernel: np.ndarray) -> dict[str, tuple[Any, np.ndarray]]:
    return {
        f"RBF SVM, C = {cost}": (SVC(C=cost, kernel="precomputed", class_weight="balanced"), kernel)
        for cost in (1, 10, 100)
    } | {
        f"logistic, C = {cost}": (
            LogisticRegression(C=cost, class_weight="balanced", max_iter=1000),
            values,
        )
        for cost in (0.001, 0.01, 0.1, 1)
    }
