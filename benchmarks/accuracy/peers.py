"""A pretrained network's features, learnt from in the same folds as ours."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.accuracy.cohorts import Fields, fields
from benchmarks.accuracy.work import kept


def network(title: str):
    """Load "ResNet-50" or "DINOv2-small", and only then PyTorch."""
    if title == "ResNet-50":
        from benchmarks.accuracy.resnet import ResNet50

        return ResNet50()
    from benchmarks.accuracy.dinov2 import Dinov2

    return Dinov2()


def _features(title: str, name: str, work: Path) -> np.ndarray:
    def describe() -> np.ndarray:
        loaded = network(title)
        return np.vstack([loaded.features(image[None]) for image in fields(name, work).images])

    return kept(work, f"{title}-{name}", describe)


def methods(title: str, name: str, work: Path) -> Iterator[tuple]:
    yield title, fields(name, work), partial(_scores, _features(title, name, work))


def across_labs(title: str, name: str, other: str, work: Path) -> tuple[Fields, np.ndarray]:
    """Return the cohort `other`, and its scores by classifiers that learnt from `name`."""
    known, new = fields(name, work), fields(other, work)
    both = replace(
        known,
        truths=(np.r_[known.truths[0], new.truths[0]],),
        patients=np.r_[known.patients, new.patients],
    )
    features = np.vstack([_features(title, each, work) for each in (name, other)])
    return new, _scores(features, both, np.arange(len(features)) >= len(known.slides), 0)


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
