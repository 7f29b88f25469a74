"""A pretrained network's features, learnt from in the same folds as ours."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.accuracy.cohorts import Fields, fields
from benchmarks.accuracy.work import kept


def methods(name: str, work: Path) -> Iterator[tuple]:
    cohort = fields(name, work)

    def describe() -> np.ndarray:
        from benchmarks.accuracy.resnet import ResNet50

        network = ResNet50()
        return np.vstack([network.features(image[None]) for image in cohort.images])

    yield "ResNet-50", cohort, partial(_scores, kept(work, f"resnet-{name}", describe))


def _scores(features: np.ndarray, cohort: Fields, test: np.ndarray, _seed: int) -> np.ndarray:
    """For each slide and target, the scores of 14 classifiers, of which the peer keeps the best."""
    scores = []
    for values in (features, StandardScaler().fit(features[~test]).transform(features)):
        values = values / values[~test].std()
        kernel = rbf_kernel(values, values[~test])
        scores += [
            np.transpose([_fit(classifier, inputs, cohort, truth, test) for truth in cohort.truths])
            for classifier, inputs in (
                *((SVC(C=cost, kernel="precomputed"), kernel) for cost in (1, 10, 100)),
                *(
                    (LogisticRegression(C=cost, max_iter=300), values)
                    for cost in (1e-3, 1e-2, 0.1, 1)
                ),
            )
        ]
    return np.stack(scores, axis=-1)


def _fit(classifier, inputs: np.ndarray, cohort: Fields, truth: np.ndarray, test: np.ndarray):
    """Patients weigh equally, and so do classes, as they do for us."""
    known = np.isfinite(truth) & ~test
    _, patient, tiles = np.unique(cohort.patients[known], return_inverse=True, return_counts=True)
    labels, weights = truth[known].astype(int), 1 / tiles[patient]
    weights /= np.bincount(labels, weights)[labels]
    if isinstance(classifier, SVC):
        inputs = inputs[:, known[~test]]
    classifier.fit(inputs[known], labels, sample_weight=weights / weights.mean())
    return classifier.decision_function(inputs[test])
