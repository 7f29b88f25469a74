"""A small part of benchmarks.accuracy: one split of GlaS, by patient."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import braffast as bf
from tests.robustness.scenes import FOREIGN, MILD, predict
from tests.shared_data import real_file


@pytest.fixture(scope="module")
def split():
    cohort = bf.read_cohort(real_file("glas/cohort.csv"), positive="malignant")
    test = np.array([int(patient) % 3 == 0 for patient in cohort.patients])
    unseen = cohort.subset(test)
    images = []
    for path, mpp in zip(unseen.slides, unseen.mpps, strict=True):
        with bf.open_slide(path, mpp) as slide:
            images.append(slide.read(2.0))
    return bf.train(cohort.subset(~test), threads=1), images, unseen.labels


@pytest.mark.parametrize("change", [None, "more eosin", "redder", "compressed", "smaller"])
def test_unseen_patients_are_ranked_and_labelled(split, change):
    model, images, labels = split
    found = [predict(model, MILD.get(change, np.asarray)(image)) for image in images]
    assert roc_auc_score(labels, [each.score for each in found]) >= 0.96
    # One split has too few fields to hold to the benchmark's 5%.
    assert np.mean([not each.label for each in found]) <= 0.1


@pytest.mark.parametrize("change", FOREIGN)
def test_foreign_copies_get_no_label(split, change):
    model, images, _ = split
    assert sum(bool(predict(model, FOREIGN[change](image)).label) for image in images) <= 1
